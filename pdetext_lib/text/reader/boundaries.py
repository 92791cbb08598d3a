"""The condition on each wall, from the statements about walls."""

import ast
import math
import re
from dataclasses import dataclass, replace
from itertools import groupby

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
    named_sides,
    outside,
    unclear,
)
from pdetext_lib.text.reader.pieces import Kind, fields_in, places
from pdetext_lib.text.reader.roles import GRADIENT, LENGTH, SPEED, Measure
from pdetext_lib.text.reader.trees import names_in
from pdetext_lib.text.reader.values import Values

NORMALS = {"left": (-1, 0), "right": (1, 0), "bottom": (0, -1), "top": (0, 1)}
OPPOSITE = {"left": "right", "right": "left", "bottom": "top", "top": "bottom"}
PAIRS = {"x": {"left", "right"}, "y": {"bottom", "top"}}
HEAT_FLUX = Measure("heat flux", si="watt / meter ** 2")
FILM = Measure("film coefficient", si="watt / meter ** 2 / kelvin")
KINDS: dict[str, type[Wall]] = {"periodic": Periodic, "solid": Neumann, "insulated": Neumann, "open": Neumann}
KINDS |= dict.fromkeys(("value", "fixed", "zero", "no_slip", "unchanged"), Dirichlet)
KINDS |= dict.fromkeys(("gradient", "flux", "neumann"), Neumann) | dict.fromkeys(("film", "ambient", "robin"), Robin)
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
        said = self._by_side(self.account.statements("wall", "side"))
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
            self.account.cite(side, said[side])
            self.account.cite(
                f"{side}_value", [each for each in said[side] if each.piece.kind != Kind.WORD] or said[side]
            )
        self.account.cite("boundary", [each for each in said["left"] if each.piece.kind == Kind.WORD] or said["left"])
        self.account.spans["boundary_value"] = self.account.spans["left_value"]
        return walls

    def _by_side(self, statements: list[list[Mention]]) -> dict[str, list[Mention]]:
        """The conditions of each side. "The rest" waits for the others, and so does a statement that names no side."""
        said: dict[str, list[Mention]] = {side: [] for side in SIDES}
        waiting: list[tuple[set[str], list[Mention]]] = []
        latest: set[str] = set()
        for statement in self._repaired(statements):
            conditions = [mention for mention in statement if mention.topic == "wall"]
            parts = {mention.part for mention in statement}
            sides = self._sides(statement, latest)
            latest = sides or latest
            if {"all", "except"} <= parts:
                sides = set()
            elif "all" in parts and "rest" not in parts and not sides:
                sides = set(SIDES)
            for side in sides:
                said[side] += conditions
            if parts & {"rest", "vague"} or not sides:
                waiting.append((sides, statement))
        free = [side for side in SIDES if not said[side]]
        for sides, statement in sorted(
            waiting, key=lambda each: not any(m.part in ("rest", "except") for m in each[1])
        ):
            conditions = [mention for mention in statement if mention.topic == "wall"]
            parts = {mention.part for mention in statement}
            kinds = {KINDS.get(mention.part) for mention in conditions} - {None}
            lacking = [
                side for side in SIDES if kinds and kinds == {KINDS.get(each.part) for each in said[side]} - {None}
            ]
            if "vague" in parts and not sides and (len(free) != 1 or "rest" in parts):
                vague = next(mention for mention in statement if mention.part == "vague")
                missing(self.account.quoted(vague), "which side that is: left, right, bottom or top")
            if (
                "vague" in parts
                and "rest" not in parts
                and (len(free) != 1 or (sides and not self._lists_vague(statement)))
            ):
                continue
            if (
                lacking
                and not parts & {"rest", "except", "vague"}
                and (not free or parts <= {"film", "ambient", "robin"})
            ):
                targets = [
                    side
                    for side in lacking
                    if not parts & {each.part for each in said[side]} - {"fixed", "neumann", "robin"}
                ] or lacking
            else:
                targets = free or ([] if sides or parts <= {"fixed", "neumann"} else list(SIDES))
            for side in targets:
                said[side] += conditions
            if parts & {"rest", "except", "vague"}:
                free = []
        return said

    def _lists_vague(self, statement: list[Mention]) -> bool:
        """ "The tip and the bottom" are two walls, and "the root, x = 0," is one."""
        ends = [end for mention in statement if mention.topic == "side" for end in mention.piece.span]
        return " and " in self.account.text[min(ends) : max(ends)]

    def _share_surroundings(self, said: dict[str, list[Mention]]) -> None:
        """A film coefficient or an ambient value that is given once holds for every wall that exchanges."""
        for part in ("film", "ambient"):
            given = self.account.find(f"wall.{part}")
            for mentions in said.values():
                parts = {mention.part for mention in mentions}
                if len(given) == 1 and parts & {"film", "ambient", "robin"} and not parts & {part, "law", "value"}:
                    mentions += given

    def _repaired(self, statements: list[list[Mention]]) -> list[list[Mention]]:
        """Statements that each hold a condition, with "10 and 20 respectively" taken apart."""
        whole: list[list[Mention]] = []
        pending: list[Mention] = []
        for statement in (part for joined in statements for part in _divided(joined)):
            conditions = [mention for mention in statement if mention.topic == "wall"]
            sides = [mention for mention in statement if mention.topic == "side"]
            levels = [mention for mention in conditions if mention.part in ("value", "gradient", "flux")]
            if not conditions and {mention.part for mention in sides} <= {"inlet", "outlet", "all", "vague"}:
                continue
            if self.is_water:  # all of whose walls are vertical
                statement = [
                    each
                    for each in statement
                    if each.part != "x" or "vertical" not in self.account.quoted(each, 1).piece.text
                ]
            if not conditions and any(mention.part == "except" for mention in sides) and whole:
                whole[-1] += sides
            elif not conditions:
                pending += sides
            elif len(levels) == len(sides) > 1 and len({level.part for level in levels}) == 1:
                words = [mention for mention in conditions if mention not in levels]
                whole += [[side, level, *words] for side, level in zip(sides, levels, strict=True)]
            else:
                whole.append(statement)
        for mention in pending:  # "the inlet is on the left" may only repeat what another statement says
            if not any(each.part == mention.part for statement in whole for each in statement) and mention.part not in (
                "inlet",
                "outlet",
            ):
                unclear(self.account.quoted(mention), "Say which condition holds on this wall")
        denied = [statement for statement in whole if any(each.part == "denied" for each in statement)]
        for statement in denied:
            conditions = [each for each in statement if each.part in KINDS or each.part == "law"]
            if not conditions and len(whole) == 1:
                missing(next(each for each in statement if each.part == "denied"), "the condition that holds instead")
            if not conditions:
                whole.remove(statement)
        return whole

    def _sides(self, statement: list[Mention], latest: set[str]) -> set[str]:
        sides: set[str] = set()
        for mention in statement:
            part, piece = mention.part, mention.piece
            if part in SIDES or part in PAIRS:
                sides |= PAIRS.get(part, {part})
            elif part in ("long", "short"):
                sides |= PAIRS["y" if (part == "long") == (self.domain.width >= self.domain.height) else "x"]
            elif part == "at" and piece.kind != Kind.WORD:
                sides.add(self._side_at(mention, piece.name, piece.tree))
            elif piece.kind == Kind.EDGE:
                sides |= {self._side_at(mention, axis, value) for axis, value in places(piece.tree) if axis != "t"}
            elif mention.topic == "wall":
                sides |= named_sides(piece)
        for mention in statement:
            if mention.part == "opposite" and not sides:
                sides = {OPPOSITE[side] for side in latest} or missing(mention, "what it lies opposite to")
        ends = [mention for mention in statement if mention.part in ("inlet", "outlet")]
        for mention in ends:
            if self.velocity.count(0) == 1 and not (
                mention.part == "outlet" and len(sides) == 1 and "outflow" in mention.piece.text
            ):
                sign = 1 if mention.part == "outlet" else -1
                side = max(SIDES, key=lambda side: sign * math.sumprod(NORMALS[side], self.velocity))
                if len(sides) == 1 and sides == {OPPOSITE[side]} and len(ends) == 1:
                    contradiction("which way the flow runs", mention, self.account.find("flow", "law.written")[0])
                sides.add(side)
            elif not sides and not any(each.part in ("rest", "all") for each in statement):
                missing(mention, "which side that is: left, right, bottom or top")
        return sides

    def _side_at(self, mention: Mention, axis: str, tree: ast.expr) -> str:
        if axis not in PAIRS:
            unclear(mention, "Name a wall by its side, or as in x = 0")
        position = self.values.number(mention, LENGTH, tree)
        for side, bound in zip(SIDES, self.domain.bounds, strict=True):
            if side in PAIRS[axis] and abs(position - bound) < 1e-6 * self.domain.width:
                return side
        outside(mention, f"is not on a wall of the rectangle {self.domain.bounds}")

    def _wall(self, side: str, mentions: list[Mention], alike: bool) -> Wall:
        written = [
            each for each in mentions if each.part == "law" or re.fullmatch(r"(?:\w|theta|phi)_[xyn]", each.piece.name)
        ]
        words = [mention for mention in mentions if mention not in written and mention.part in KINDS]
        if self.is_water:
            return self._water_wall(mentions)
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
        kinds = {KINDS[mention.part] for mention in words}
        if {each.part for each in words} == {"neumann", "value"} or (
            Robin in kinds
            and not kinds & {Neumann, Periodic}
            and not any(each.part in ("ambient", "fixed") for each in words)
        ):
            kind = Robin if Robin in kinds else Neumann  # a plain "value" is that of the named condition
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
            elif not (is_zero and len(mentions) > 1) and text != "zero" and part != "out":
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
            return self._times(mention, self.values.quantity(mention, GRADIENT), sign or 1.0)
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
        if has_unit(mention, self.values, FILM.si):
            return self.values.number(mention, FILM) / (
                self.material.conductivity or missing(mention, "the conductivity")
            )
        if has_unit(mention, self.values, "meter / second"):
            return self.values.number(mention, SPEED) / (
                self.material.diffusivity or missing(mention, "the diffusivity")
            )
        if self.material.conductivity and not self.values.units_of(mention.piece.tree):
            return self.values.number(mention) / self.material.conductivity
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
                known |= dict.fromkeys(("h", "h_m", "k_m", "k_c", "beta"), self._transfer(word) * (carrier or 1))
            elif word.part == "ambient":
                known |= dict.fromkeys(
                    [name for name in names_in(tree) if re.search("_(?:inf|a|amb|ext|f)$", name)],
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


def _divided(statement: list[Mention]) -> list[list[Mention]]:
    """Take apart "sides, condition, sides, other condition", or the reverse, where the tagger has run them together."""
    runs = [list(run) for _, run in groupby(statement, lambda mention: mention.topic)]
    if len(runs) == 5 and all(each.part in ("ambient", "robin") for each in runs[0]):  # "air at 20 cools ..."
        runs = [runs[0] + runs[1], *runs[2:]]
    if len(runs) != 4:
        return [statement]
    halves = [runs[0] + runs[1], runs[2] + runs[3]]
    first, second = (
        {KINDS.get(each.part, Wall) for each in half if each.topic == "wall" and each.part not in ("in", "out")}
        for half in halves
    )
    repeated = any(
        all(any(each.part == part for each in half) for half in halves)
        for part in ("value", "film", "flux", "gradient")
    )
    return (
        halves
        if first and second and ((not first & second and Robin not in first | second) or repeated)
        else [statement]
    )
