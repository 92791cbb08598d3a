"""Which equation a text states, and the coefficients of one that is written out."""

import ast
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from pdetext_lib.problems.formulas import Quantity
from pdetext_lib.text.reader import units
from pdetext_lib.text.reader.mentions import Account, Mention, Missing, agreed, outside, unclear
from pdetext_lib.text.reader.pieces import fields_in
from pdetext_lib.text.reader.roles import DIFFUSIVITY, OUTSIDE, RATE, SPEED, SUPPLY
from pdetext_lib.text.reader.trees import calls_in, names_in
from pdetext_lib.text.reader.values import Values, has_units

REACTION = ("linear", "quadratic", "cubic")
MEASURES = {"diffusivity": DIFFUSIVITY, "source": SUPPLY} | dict.fromkeys(REACTION, RATE)
MEASURES |= dict.fromkeys(("velocity_x", "velocity_y", "advection_x", "advection_y"), SPEED)
WATER_SYMBOLS = re.compile(r"(?:h?[uvU]|h|g|I|eta|H|x|y|t)(?:_[xyt])?")
PHYSICAL = re.compile(  # a text that names no equation and has no units needs one of these
    r"dif+us|visc|conduc|grav|heat|therm|spread|smooth|reynolds|laplac|poisson|steady|periodic|dirichlet|neumann|insul"
    r"|dispers|mix|smear|blur|temperat|boundar|wall|edge|alpha|beta|kappa|\b(?:nu|[Dkg])\b|[ανκβ=]",
    re.I,
)
STRETCH = {"[length]": 2.0, "[time]": 3.0, "[mass]": 5.0}  # other base units, in which a sound equation reads alike


@dataclass
class Coefficients:
    """What is claimed of each coefficient, under its column's name. `open` ones are symbols without a value."""

    claims: dict[str, list[tuple[Quantity, Mention]]] = field(default_factory=lambda: defaultdict(list))
    open: dict[str, Mention] = field(default_factory=dict)

    def claim(self, mention: Mention, **values: Quantity) -> None:
        for name, value in values.items():
            self.claims[name].append((value + 0.0 if isinstance(value, float) else value, mention))

    def __getitem__(self, name: str) -> Quantity | None:
        return agreed(name.replace("_", " "), self.claims.get(name, []))

    def mentions(self, *names: str) -> list[Mention]:
        return [mention for name in names for _, mention in self.claims.get(name, [])] + [
            self.open[name] for name in names if name in self.open
        ]


def which_equation(account: Account) -> str:
    """ "navier_stokes", "shallow_water" or "scalar"."""
    claims = [(mention.part, mention) for mention in account.find("law.navier_stokes", "law.shallow_water")]
    claims += [
        ("scalar", each) for each in account.find("law.burgers", "law.logistic", "law.allen_cahn", "law.bistable")
    ]
    claims += [("shallow_water", mention) for mention in account.find("law.water")]
    for mention in account.find("law.written"):
        tree = mention.piece.tree
        names, fields = names_in(tree), fields_in(tree)
        if ("p" in names and "grad" in calls_in(tree)) or (
            fields[:1] in (["omega"], ["w"], ["zeta"]) and names & {"u", "J", "psi", "v"} and not account.find("flow")
        ):
            claims.append(("navier_stokes", mention))
        elif fields[:1] == ["h"] and "lap" not in calls_in(tree) and not names & {"h_xx"}:
            claims.append(("shallow_water", mention))
    if equation := agreed("the equation", claims):
        account.cite("equation", [claims[0][1]])
        return equation
    gravity = account.find("material.gravity")
    evidence = account.find("law", "material") or (account.find("time.steady") and account.find("wall"))
    if account.find("law") == account.find("law.heat") and not has_units(account) and not PHYSICAL.search(account.text):
        evidence = []
    if not evidence and re.search(r"\b(?:hot|cold|warm|temperature|concentration)\b", account.text, re.I):
        evidence = account.find("wall")
    if not evidence:
        raise Missing(
            "Missing: the text does not seem to describe a physical system. Name its equation, or write it out."
        )
    account.cite("equation", evidence[:1])
    is_spinning = account.find("source.amplitude") or account.words(r"\bvort(?:icity|ex|ices)\b")
    if is_spinning and account.find("law") == account.find("law.identity"):
        return "navier_stokes"
    return "shallow_water" if gravity and len(gravity) == len(evidence) else "scalar"


def is_steady(account: Account) -> bool:
    """Whether an equation is written without a rate of change."""
    trees = [
        mention.piece.tree for mention in account.find("law.written") if isinstance(mention.piece.tree, ast.Compare)
    ]
    changes = any(
        re.fullmatch(r"d_t+|\w+_t+|[uTcCw]t", name) for tree in trees for name in names_in(tree) | calls_in(tree)
    )
    return bool(trees) and not changes


def read_written(
    account: Account, values: Values, equation: str, found: Coefficients, diffusivity: float | None
) -> None:
    for mention in account.take("law.identity"):
        numbers = {node.value for node in ast.walk(mention.piece.tree) if isinstance(node, ast.Constant)}
        if numbers - {0, 1, 2} or calls_in(mention.piece.tree) & {"sin", "cos", "exp", "tanh"}:
            unclear(mention, "This is more than a definition, so state its values apart")
        if re.fullmatch(r"(?:omega|w|zeta) == (?:u_y|d_y\(u\)) - .*", ast.unparse(mention.piece.tree)):
            outside(mention, "has the opposite sign to the family's vorticity, ∂v/∂x − ∂u/∂y")
    for mention in account.take("law.written"):
        if equation == "shallow_water":
            numbers = {node.value for node in ast.walk(mention.piece.tree) if isinstance(node, ast.Constant)}
            if numbers - {0, 0.5, 1, 2} or not all(map(WATER_SYMBOLS.fullmatch, names_in(mention.piece.tree))):
                outside(mention, "has a term that flat, frictionless shallow water lacks")
            continue
        stated = _written(mention, values, equation, diffusivity)
        if values.units_of(mention.piece.tree) and not is_steady(account):
            _check_dimensions(mention, values, equation, stated)
        for name, value in stated.items():
            if value is None:
                found.open[name] = mention
                continue
            if not isinstance(value, float) and name != "source":
                outside(mention, OUTSIDE["space"])
            if (
                value != 0
                and not values.units_of(mention.piece.tree)
                and (name != "diffusivity" or value != diffusivity)
            ) and (
                not (name.startswith("advection") and value in (1, -1))
                and (scale := values.bare(mention, MEASURES[name])) != 1
            ):  # type: ignore[arg-type]
                value = values.evaluated(mention, f"{scale!r} * ({value})")
            found.claim(mention, **{name: value})


def _written(mention: Mention, values: Values, equation: str, diffusivity: float | None) -> dict[str, Quantity | None]:
    from pdetext_lib.text.reader.algebra import (
        U_T,
        U_X,
        U_XX,
        U_Y,
        U_YY,
        Expansion,
        U,
        sympy,
    )  # SymPy is slow to import

    tree = mention.piece.tree
    fields = fields_in(tree)
    is_flow = equation == "navier_stokes"
    zero = sympy.Integer(0)
    given = {name: sympy.Symbol(name) for name in ("u", "v") if is_flow and [name] != fields[:1]}
    given |= dict.fromkeys(("p", "J", "p_x", "p_y"), zero) if is_flow else {}
    given |= {name: zero for name in "fF" if is_flow and isinstance(values.definitions.get(name), ast.Tuple)}
    expansion = Expansion(mention, values, next(iter(fields), "u"), given)
    terms = expansion.terms(tree)
    if not isinstance(tree, ast.Compare):  # only the right-hand side
        terms[U_T] = sympy.Integer(-1)
    if U_T in terms:
        scale = -terms.pop(U_T)
    else:
        scale = terms.get(U_XX) or outside(mention, "has neither a rate of change nor a Laplacian")
        size = expansion.value(scale)
        scale /= diffusivity or (abs(size) if isinstance(size, float) else 1)
    if sympy.expand(terms.get(U_XX, zero) - terms.pop(U_YY, zero)) != 0:
        outside(
            mention,
            OUTSIDE["dimension"]
            if not terms.keys() & {U_Y, U * U_Y} and "lap" not in calls_in(tree) and "yy" not in ast.unparse(tree)
            else OUTSIDE["space"],
        )
    columns = {U_XX: "diffusivity", U: "linear", U**2: "quadratic", U**3: "cubic", 1: "source"}
    carried = {U_X: "velocity_x", U_Y: "velocity_y", U * U_X: "advection_x", U * U_Y: "advection_y"}
    if terms.keys() - columns.keys() - carried.keys() or (is_flow and terms.keys() & {U, U**2, U**3}):
        outside(mention, OUTSIDE["equation"])
    stated = {name: expansion.value(terms[product] / scale) for product, name in columns.items() if product in terms}
    if is_flow and any(
        not re.fullmatch(r"[fFAgS](?:_\w+)?|\(.*", each.name) for each in terms.get(1, zero).free_symbols
    ):
        outside(mention, OUTSIDE["equation"])
    stated.setdefault("diffusivity", 0.0)
    if isinstance(stated["diffusivity"], float) and stated["diffusivity"] < 0:
        outside(mention, "has a negative diffusivity")
    if is_flow and fields[:1] == ["u"] and stated.get("source"):
        unclear(mention, "Give the forcing of the vorticity, or the body force as a pair")
    for product, name in carried.items():
        if product in terms and not is_flow:
            stated[name] = expansion.value(-terms[product] / scale)
            stated.setdefault(name[:-1] + ("y" if name.endswith("x") else "x"), 0.0)
    return stated


def _check_dimensions(mention: Mention, values: Values, equation: str, stated: dict[str, Quantity | None]) -> None:
    """In other base units, each coefficient must change as its own measure does."""
    values.stretch = lambda unit: math.prod(STRETCH.get(base, 1) ** power for base, power in units.dimension(unit))
    stretched = _written(mention, values, equation, None)
    values.stretch = lambda unit: 1.0
    for name, value in stated.items():
        measure, other = MEASURES[name], stretched.get(name)
        if isinstance(value, float) and isinstance(other, float) and value and name not in ("quadratic", "cubic"):
            expected = STRETCH["[length]"] ** measure.length * STRETCH["[time]"] ** measure.time
            if (
                not any(math.isclose(other / value, ratio) for ratio in (1, expected))
                and not values.known.keys() & names_in(mention.piece.tree) - values.definitions.keys()
            ):
                unclear(mention, f"With these units, its {name.replace('_', ' ')} term has the wrong dimensions")
