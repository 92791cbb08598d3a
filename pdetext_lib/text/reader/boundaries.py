"""The condition on each wall, from the statements about walls."""

import ast
import re
from dataclasses import dataclass, replace

from pdetext_lib.problems.formulas import Quantity
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.walls import SIDES, Dirichlet, Neumann, Periodic, Reflecting, Robin, Wall
from pdetext_lib.text.reader.material import Material, has_unit
from pdetext_lib.text.reader.mentions import (
    Account,
    Mention,
    agreed,
    contradiction,
    missing,
    outside,
    unclear,
)
from pdetext_lib.text.reader.pieces import Kind, fields_in, places
from pdetext_lib.text.reader.roles import GRADIENT, LENGTH, SPEED, Measure
from pdetext_lib.text.reader.sides import KINDS, NORMALS, OPPOSITE, Sides
from pdetext_lib.text.reader.trees import names_in
from pdetext_lib.text.reader.values import Values
from pdetext_lib.text.reader.wall_profiles import VARYING, profile

HEAT_FLUX = Measure("heat flux", si="watt / meter ** 2")
FILM = Measure("film coefficient", si="watt / meter ** 2 / kelvin")
ZERO = ("insulated", "open", "solid", "zero", "no_slip")


@dataclass
class Boundaries:
    """Reads the walls of one problem. `velocity` tells the inlet from the outlet."""

    account: Account
    values: Values
    material: Material
    domain: Rectangle
    velocity: tuple[float, float]
    initial: Quantity | None
    is_water: bool

    def read(self) -> dict[str, Wall] | None:
        if self.is_water:  # where "outflow" is a condition, and names no side
            self.account.mentions = [
                replace(each, role="wall.open") if each.role == "side.outlet" else each
                for each in self.account.mentions
            ]
        sides = Sides(self.account, self.values, self.domain, self.velocity, self.is_water)
        said = sides.conditions(self.account.statements("wall", "side"))
        if not any(said.values()):
            return None
        for side in SIDES:  # a wall's opposite follows it in being periodic
            said[side] = said[side] or [each for each in said[OPPOSITE[side]] if each.part == "periodic"]
        if absent := [side for side in SIDES if not said[side]]:
            first = next(mention for side in SIDES for mention in said[side])
            missing(self.account.quoted(first), f"a condition for the {' and '.join(absent)} wall")
        self._share_surroundings(said)
        alike = all(said[side] == said["left"] for side in SIDES)
        walls = {side: self._wall(side, said[side], alike) for side in SIDES}
        for side in SIDES:
            if isinstance(walls[side], Periodic) and not isinstance(walls[OPPOSITE[side]], Periodic):
                first, second = (self.account.quoted(said[each][0]) for each in (side, OPPOSITE[side]))
                contradiction(
                    f"the {side} and {OPPOSITE[side]} walls, since periodic walls come in pairs", first, second
                )
            self._cite(side, said[side])
        self._cite("boundary", said["left"])
        return walls

    def _cite(self, name: str, mentions: list[Mention]) -> None:
        words = [each for each in mentions if each.piece.kind == Kind.WORD]
        films = [each for each in mentions if each.part == "film"]
        levels = [each for each in mentions if each not in words + films]
        self.account.cite(name, words if name == "boundary" and words else mentions)
        self.account.cite(f"{name}_transfer", films or levels)
        for column in ("value", "profile"):
            self.account.cite(f"{name}_{column}", levels or mentions)

    def _share_surroundings(self, said: dict[str, list[Mention]]) -> None:
        """A film coefficient or an ambient value that is given once holds for every wall that exchanges."""
        for part in ("film", "ambient"):
            given = self.account.find(f"wall.{part}")
            for mentions in said.values():
                parts = {mention.part for mention in mentions}
                if len(given) == 1 and parts & {"film", "ambient", "robin"} and not parts & {part, "law", "value"}:
                    mentions += given

    def _wall(self, side: str, mentions: list[Mention], alike: bool) -> Wall:
        written = [
            each for each in mentions if each.part == "law" or re.fullmatch(r"(?:\w|theta|phi)_[xyn]", each.piece.name)
        ]
        words = [mention for mention in mentions if mention not in written and mention.part in KINDS]
        if self.is_water:
            return self._water_wall(mentions)
        if any(each.part in VARYING for each in mentions):
            return Dirichlet(profile(self.values, self.domain, side, mentions))
        if any(each.part == "value" for each in words):  # "open to a drain, so u = 0"
            words = [each for each in words if each.part != "open" or "outflow" in each.piece.text]
        if written:
            wall = agreed(f"the {side} wall", [(self._written(side, each, words), each) for each in written])
            for mention in words:
                fits = KINDS[mention.part] is type(wall) or (mention.part == "neumann" and isinstance(wall, Robin))
                stated = mention.part in (*ZERO, "value", "gradient") and self._level(mention, type(wall), mentions)
                if not fits or (stated is not False and stated != wall.value):  # type: ignore[union-attr]
                    contradiction(f"the {side} wall", written[0], self.account.quoted(mention))
            assert wall
            return wall
        if not words:
            missing(self.account.quoted(mentions[0]), "the flux through that wall")
        if not self.account.find("wall.film", "wall.ambient"):  # "in contact with a bath at 3" holds the wall there
            words = [each for each in words if "contact" not in each.piece.text] or words
        if {each.part for each in words} >= {"flux", "film", "ambient"}:
            return self._heated(side, mentions)
        kinds = {KINDS[mention.part] for mention in words}
        if {each.part for each in words} == {"neumann", "value"} or (
            Robin in kinds
            and not kinds & {Neumann, Periodic}
            and not any(each.part in ("ambient", "fixed") for each in words)
        ):
            kind: type[Wall] = Robin if Robin in kinds else Neumann  # a plain "value" is that of the named condition
        else:
            kind = (
                agreed(f"the {side} wall", [(KINDS[each.part], self.account.quoted(each)) for each in words])
                or Periodic
            )
        if kind is Periodic:
            return Periodic()
        levels = [each for each in words if each.part in (*ZERO, "value", "gradient", "flux", "ambient", "unchanged")]
        level = agreed(
            f"the {side} wall", [(self._level(each, kind, mentions), self.account.quoted(each)) for each in levels]
        )
        if level is None:
            if not alike or kind is Robin or any(each.part in ("in", "out") for each in mentions):
                missing(self.account.quoted(words[0]), f"the {'ambient ' * (kind is Robin)}value for the {side} wall")
            self.account.assumed["boundary_value"] = "0"
        if kind is Robin:
            films = [(self._transfer(each), self.account.quoted(each)) for each in words if each.part == "film"]
            transfer = agreed(f"the {side} wall", films)
            return Robin(
                missing(words[0], f"the transfer coefficient of the {side} wall") if transfer is None else transfer,
                level or 0.0,
            )
        return Dirichlet(level or 0.0) if kind is Dirichlet else Neumann(level or 0.0)

    def _heated(self, side: str, mentions: list[Mention]) -> Wall:
        """A flux into a wall that also exchanges acts as warmer surroundings."""
        fluxes = [each for each in mentions if each.part == "flux"]
        wall = self._wall(side, [each for each in mentions if each not in fluxes], alike=False)
        gradient = self._level(fluxes[0], Neumann, mentions)
        if len(fluxes) > 1 or not isinstance(wall, Robin) or not self.account.words("also|both|while", fluxes[0]):
            contradiction(f"the {side} wall", fluxes[0], next(each for each in mentions if each.part == "film"))
        return Robin(wall.transfer, self.values.evaluated(fluxes[0], f"{wall.value} + ({gradient}) / {wall.transfer}"))

    def _water_wall(self, mentions: list[Mention]) -> Wall:
        claims: list[tuple[Wall, Mention]] = []
        for mention in mentions:
            part, text = mention.part, mention.piece.text.lower()
            is_zero = part in ("gradient", "value") and self.values.quantity(mention) == 0
            if part == "periodic":
                claims.append((Periodic(), mention))
            elif part == "solid" or (
                part == "insulated" and not re.search("gradient|neumann|derivative", text) and text != "zero"
            ):
                claims.append((Reflecting(), mention))
            elif (
                part in ("open", "neumann")
                or "absorb" in text
                or (part == "insulated" and text != "zero")
                or re.search(r"h.*n.*= *0$", text)
            ):
                claims.append((Neumann(0.0), mention))
            elif not (is_zero and len(mentions) > 1) and text != "zero" and part not in ("out", "denied"):
                outside(
                    self.account.quoted(mention),
                    "is not a wall of shallow water, which is reflecting, open or periodic",
                )
        return agreed("a wall", claims) or unclear(self.account.quoted(mentions[0]))

    def _level(self, mention: Mention, kind: type, others: list[Mention]) -> Quantity:
        """The value, the outward gradient or the ambient value that a mention gives."""
        if mention.part in ZERO:
            return 0.0
        if mention.part == "unchanged":
            return missing(mention, "the initial state") if self.initial is None else self.initial
        if kind is not Neumann:
            return self.values.quantity(mention)
        directions = [(1.0 if each.part == "in" else -1.0, each) for each in others if each.part in ("in", "out")]
        sign = agreed("the direction of the flux", directions)
        if mention.part != "flux":
            gradient = self.values.quantity(mention, GRADIENT)
            is_inward = any("inward" in each.piece.text for _, each in directions)
            is_signed = isinstance(gradient, float) and gradient < 0 and not is_inward  # "leaves, with gradient -3"
            if is_signed and sign == 1:
                unclear(self.account.quoted(mention), "Give the outward gradient alone")
            return gradient if is_signed else self._times(mention, gradient, sign or 1.0)
        has_units = self.values.units_of(mention.piece.tree)
        is_heat = has_unit(mention, self.values, HEAT_FLUX.si)
        flux = self.values.quantity(mention, HEAT_FLUX if is_heat else None)
        if flux == 0:
            return 0.0
        if sign is None and (has_units or self.material.conductivity):
            missing(self.account.quoted(mention), "whether this flux goes into the domain or out of it")
        if is_heat:
            resistance = self.values.degree / (self.material.conductivity or missing(mention, "the conductivity"))
        elif has_units:
            resistance = 1 / (self.material.diffusivity or missing(mention, "the diffusivity"))
        elif self.account.find("material.density", "material.capacity") and self.material.conductivity:
            resistance = 1 / self.material.conductivity
        else:
            resistance = 1.0
            self.account.assumed["flux"] = "a flux without units is the gradient at the wall"
        return self._times(mention, flux, (sign or 1.0) * resistance)

    def _times(self, mention: Mention, value: Quantity, factor: float) -> Quantity:
        if isinstance(value, float) or factor == 1:
            return value * factor if isinstance(value, float) else value
        return self.values.evaluated(mention, f"{factor!r} * ({value})")

    def _transfer(self, mention: Mention) -> float:
        if re.search(r"Biot\D*$|Bi$", self.account.before(mention, 20) + mention.piece.name):
            if (self.domain.width, self.domain.height) != (1, 1) and not self.account.find("wall.law"):
                missing(self.account.quoted(mention), "the length on which it is based")
            return self.values.number(mention)
        if has_unit(mention, self.values, FILM.si):
            return self.values.number(mention, FILM) / (
                self.material.conductivity or missing(mention, "the conductivity")
            )
        if has_unit(mention, self.values, "meter / second"):
            return self.values.number(mention, SPEED) / (
                self.material.diffusivity or missing(mention, "the diffusivity")
            )
        if self.material.conductivity and not self.values.units_of(mention.piece.tree):
            return self.values.number(mention, FILM) / self.material.conductivity
        return self.values.number(mention)

    def _written(self, side: str, mention: Mention, words: list[Mention]) -> Wall:
        from pdetext_lib.text.reader.algebra import U_X, U_Y, Expansion, U  # SymPy is slow to import

        tree = mention.piece.tree
        if mention.piece.name:
            tree = ast.Compare(ast.Name(mention.piece.name), [ast.Eq()], [tree])
        if not isinstance(tree, ast.Compare):
            unclear(self.account.quoted(mention), "Write the wall's condition as an equation")
        if (
            places(tree.left)
            and places(tree.comparators[0])
            and type(tree.left) is type(tree.comparators[0]) is ast.Subscript
        ):
            return Periodic()
        known = dict.fromkeys(("D", "kappa", "alpha", "nu"), self.material.diffusivity)
        for word in words:
            if word.part == "film":
                carrier = (
                    self.material.conductivity
                    if "k" in names_in(tree)
                    else self.material.diffusivity
                    if "D" in names_in(tree)
                    else 1
                )
                known |= dict.fromkeys(("h", "h_m", "k_m", "k_c", "beta", "Bi"), self._transfer(word) * (carrier or 1))
            elif word.part == "ambient":
                known |= dict.fromkeys(
                    [name for name in names_in(tree) if re.search("_(?:inf|a|amb|ext|f)$|^ambient$", name)],
                    self.values.number(word),
                )
        self.values.known |= {name: value for name, value in known.items() if value is not None}
        normal_x, normal_y = NORMALS[side]
        placed = [
            node.value.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
        ]
        field = next(iter(fields_in(tree) + placed), None) or unclear(self.account.quoted(mention))
        expansion = Expansion(
            mention,
            self.values,
            field,
            {"n": (normal_x, normal_y)} if field != "n" else {"normal": (normal_x, normal_y)},
        )
        terms = expansion.terms(tree)
        slope = terms.pop(U_X if normal_x else U_Y, 0) * (normal_x + normal_y)
        level, rest = terms.pop(U, 0), terms.pop(1, 0)
        if terms or not (slope or level):
            outside(mention, f"is not a linear condition on the field and its derivative across the {side} wall")
        value = expansion.value(-rest / (level or slope))
        transfer = expansion.value(level / slope) if slope and level else 0.0
        if value is None or transfer is None:
            missing(mention, "a value for each of its symbols")
        if not isinstance(transfer, float) or transfer < 0:
            outside(mention, f"makes the {side} wall's transfer coefficient negative or uneven")
        if (
            slope
            and not self.values.units_of(tree)
            and (level or value != 0)
            and self.values.bare(mention, LENGTH) != 1
        ):
            scale = 1 / self.values.bare(mention, LENGTH)
            return Robin(transfer * scale, value) if level else Neumann(self._times(mention, value, scale))
        return Robin(transfer, value) if slope and level else Neumann(value) if slope else Dirichlet(value)
