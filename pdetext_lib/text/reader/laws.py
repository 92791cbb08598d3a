"""Which equation a text states, and its coefficients, whether it is written out or told in words."""

import ast
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from pdetext_lib.problems.formulas import Quantity
from pdetext_lib.text.reader import units
from pdetext_lib.text.reader.mentions import Account, Mention, Missing, agreed, missing, outside, unclear
from pdetext_lib.text.reader.pieces import Kind, fields_in
from pdetext_lib.text.reader.roles import DIFFUSIVITY, OUTSIDE, RATE, SPEED, SUPPLY, Measure
from pdetext_lib.text.reader.trees import calls_in, names_in
from pdetext_lib.text.reader.values import Values

HEADINGS = {  # the first of each axis to match counts, and "from" or "-erly" turns it round
    (-1, 0): r"left|west|(?:negative|decreasing|minus|[-−–]) ?\$?x",
    (1, 0): r"right|east|x\b|downstream|along the|horizont",
    (0, -1): r"down(?!stream)|south|bottom|below|lower|settl|sink|fall|(?:negative|decreasing|minus|[-−–]) ?\$?y",
    (0, 1): r"\bup|north|top|above|rise|\by\b",
}
INWARD = {"left": (1, 0), "right": (-1, 0), "bottom": (0, 1), "top": (0, -1)}
REACTION = ("linear", "quadratic", "cubic")
MEASURES = {"diffusivity": DIFFUSIVITY, "source": SUPPLY} | dict.fromkeys(REACTION, RATE)
MEASURES |= dict.fromkeys(("velocity_x", "velocity_y", "advection_x", "advection_y"), SPEED)
WATER_SYMBOLS = re.compile(r"(?:h?[uvU]|h|g|I|eta|H|x|y|t)(?:_[xyt])?")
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
    if not evidence and re.search(r"\b(?:hot|cold|warm|temperature|concentration)\b", account.text, re.I):
        evidence = account.find("wall")
    if not evidence:
        raise Missing(
            "Missing: the text does not seem to describe a physical system. Name its equation, or write it out."
        )
    account.cite("equation", evidence[:1])
    if account.find("source.amplitude") and not account.find("law"):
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
                not (name.startswith("advection") and abs(value) == 1)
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


def read_flow(account: Account, values: Values, found: Coefficients) -> None:
    """A uniform velocity or, in Burgers' equation, the coefficients of its own term."""
    mentions = account.take("flow", "without.flow", "without.flow_x", "without.flow_y")
    is_burgers = account.find("law.burgers") or found.mentions("advection_x")
    groups: dict[str, list[Mention]] = defaultdict(list)
    name = "advection" if is_burgers else "velocity"
    for mention in mentions:
        lead = re.split(r"\. |;", account.before(mention, 70))[-1]
        if is_burgers and (mention.part == "extra" or "uniform flow" in lead):
            name = "velocity"
        elif is_burgers and (re.search("advection|Burgers", lead) or not account.find("flow.extra")):
            name = "advection"
        groups[name].append(mention)
    for name, group in groups.items():
        _read_vector(account, values, found, group, name)


def _read_vector(account: Account, values: Values, found: Coefficients, mentions: list[Mention], name: str) -> None:
    x, y = f"{name}_x", f"{name}_y"
    parts = {mention.part: mention for mention in mentions}
    headings = [
        mention
        for mention in mentions
        if mention.part == "heading" and not re.search(r"\d ?[kc]?m \(?$", account.before(mention, 8))
    ]
    pointed = [(_heading(account, mention), mention) for mention in headings]
    signs = [
        agreed("the flow's direction", [(way[axis], each) for way, each in pointed if way[axis]]) or 0
        for axis in (0, 1)
    ]
    speeds = [mention for mention in mentions if mention.part in ("velocity", "x", "y")]
    if len(speeds) == 2 == len(pointed) and all(way.count(0) == 1 for way, _ in pointed) and all(signs):
        # "0.3 east and 0.1 south"
        mentions = [
            replace(speed, role="flow.x" if way[0] else "flow.y")
            for speed, (way, _) in zip(speeds, pointed, strict=True)
        ]
    for mention in mentions:
        quoted = account.quoted(mention)
        if mention.topic == "without":
            silent = mention.part == "flow" and name == "velocity" and not found.mentions(x, y)
            found.claim(
                mention,
                **dict.fromkeys([] if silent else {"flow_x": [x], "flow_y": [y]}.get(mention.part, [x, y]), 0.0),
            )
        elif mention.part in ("x", "y"):
            value, sign = values.number(mention), signs["xy".index(mention.part)]
            if not sign and any(signs) and len(speeds) == 1:
                unclear(quoted, "Give the velocity as a pair")
            value = -abs(value) if sign < 0 else value
            found.claim(quoted, **{f"{name}_{mention.part}": value})
            if len(parts.keys() & {"x", "y"}) == 1 and parts.keys() & {"both", "opposite"}:
                found.claim(quoted, **{y if mention.part == "x" else x: -value if "opposite" in parts else value})
        elif mention.part == "velocity":
            if mention.piece.kind in (Kind.FORMULA, Kind.UNSTEADY):
                outside(quoted, OUTSIDE["space" if mention.piece.kind == Kind.FORMULA else "time"])
            if mention.piece.kind == Kind.INTERVAL and " to " in mention.piece.text:
                unclear(quoted, "Give one velocity")
            vector = values.numbers(mention)
            if len(vector) == 1:
                vector = [vector[0] * part for part in _direction(account, values, quoted, parts, signs, name)]
            found.claim(quoted, **{x: vector[0], y: vector[1]})
    moves = headings and re.search(
        r"wind|flow|current|travel|mov|drift|carri|blow|veloc|advect", account.before(headings[0], 40)
    )
    if moves and not found.claims.keys() & {x, y}:
        missing(account.quoted(headings[0]), "the speed")
    if name == "velocity" and (stated := found.claims.keys() & {x, y}) and len(stated) == 1:
        other = y if x in stated else x
        found.claim(mentions[0], **{other: 0.0})
        account.assumed[other] = "0"


def _heading(account: Account, mention: Mention) -> tuple[int, int]:
    """Where "to the left", "from the north-west" or "left to right" points."""
    start, end = mention.piece.span
    lead = re.search(
        r"(?:\b(?:from|out of) (?:the |due )?(?:\w+[ -]to[ -](?:the )?|(?:north|south)[- ])?"
        r"|\b\w+[ -]to[ -](?:the )?|(?:negative |[-−–] ?))$",
        account.text[max(0, start - 30) : start],
    )
    tail = re.match(
        r"(?:[ -](?:to|towards?)[ -](?:the )?(?:left|right|top|bottom|east|west|north|south)\b)?", account.text[end:]
    )
    words = f"{lead[0] if lead else ''}{mention.piece.text}{tail[0] if tail else ''}".lower()
    goal = re.split(r"\b(?:to|towards?)\b", words)[-1]
    words = goal if any(re.search(pattern, goal) for pattern in HEADINGS.values()) else words
    turn = (
        -1
        if re.search(r"from|out of|erly", words) and not re.search(r"erly direction", account.text[start : end + 10])
        else 1
    )
    ways = [way for way, pattern in HEADINGS.items() if re.search(pattern, re.sub(r"(?<=[a-z])-(?=[xy])", " ", words))]
    along_x, along_y = (next((way[axis] for way in ways if way[axis]), 0) for axis in (0, 1))
    return turn * along_x, turn * along_y


def _direction(
    account: Account, values: Values, speed: Mention, parts: dict[str, Mention], signs: list[int], name: str
) -> tuple[float, float]:
    if "angle" in parts:
        if any(sign < 0 for sign in signs) or re.search(
            r"below|clockwise|north|south|bearing|vertical|y.axis",
            re.sub(
                r"(?:counter|anti)-?clockwise|north of east", "", account.text[parts["angle"].piece.span[0] - 12 :][:60]
            ),
        ):
            unclear(account.quoted(parts["angle"]), "Give the angle from the x axis, or the velocity as a pair")
        angle = math.radians(values.number(parts["angle"]))
        return math.cos(angle), math.sin(angle)
    if "both" in parts:
        return signs[0] or 1, signs[1] or 1
    if any(signs):
        return signs[0] / math.hypot(*signs), signs[1] / math.hypot(*signs)
    if parts.keys() & {"flow_x", "flow_y"}:
        return float("flow_y" in parts), float("flow_x" in parts)
    if name == "advection":
        return 1, 1
    for statement in {mention.statement for mention in account.find("side.inlet")}:
        for side in account.find("side.left", "side.right", "side.bottom", "side.top"):
            if side.statement == statement:
                return INWARD[side.part]
    missing(speed, "the direction of the flow")


def read_reaction(account: Account, values: Values, found: Coefficients) -> None:
    def stated(part: str, measure: Measure | None = None) -> float | None:
        return agreed(
            f"the {part}",
            [(values.number(each, measure), account.quoted(each)) for each in account.find(f"reaction.{part}")],
        )

    mentions = account.take("reaction")
    named = account.take("law.logistic", "law.allen_cahn", "law.bistable", "law.reaction")
    for mention in account.find("reaction.formula"):
        found.claim(mention, **_polynomial(mention, values))
    rates = [mention for mention in mentions if mention.part != "formula"]
    if not rates and (not named or found.mentions(*REACTION)):
        return
    growth, capacity, threshold = stated("growth"), stated("capacity"), stated("threshold")
    if doubling := stated("doubling"):
        growth = math.log(2) / doubling
    losses = [(abs(_rate(each, values)), each) for each in account.find("reaction.decay")]
    for mention in account.find("reaction.half_life", "reaction.lifetime"):
        time = values.number(mention) or unclear(mention, "A lifetime must be above 0")
        losses.append(((math.log(2) if mention.part == "half_life" else 1) / time, mention))
    decay = agreed("the decay rate", losses)
    kinds = {mention.part for mention in named}
    first = account.quoted((rates + named)[0])
    if growth is None and (decay is None or kinds - {"reaction"} or capacity or threshold):
        if not found.claims.keys() & REACTION:
            missing(first, "the reaction's rate, or its formula")
        return  # the words only repeat part of a written term
    rate = growth or 0.0
    if threshold is not None or "bistable" in kinds:
        if threshold is None or capacity not in (None, 1):
            missing(first, "the reaction's formula")
        polynomial = [-rate * threshold, rate * (1 + threshold), -rate]
        account.assumed["reaction"] = "rate × u (1 − u) (u − threshold)"
    elif "allen_cahn" in kinds or "cubic" in found.open:
        polynomial = [rate, 0.0, -rate]
        account.assumed["reaction"] = "rate × (u − u³)"
    elif capacity or "logistic" in kinds or found.mentions("quadratic"):
        polynomial = [rate, -rate / (capacity or 1), 0.0]
        if not capacity:
            account.assumed["carrying capacity"] = "1"
    else:
        polynomial = [rate, 0.0, 0.0]
    polynomial[0] -= decay or 0.0
    found.claim(first, **dict(zip(REACTION, polynomial, strict=True)))


def _rate(mention: Mention, values: Values) -> float:
    """Of "0.4" or of "0.4 u"."""
    if mention.piece.kind != Kind.SYMBOLIC or mention.piece.names <= values.definitions.keys() - {"u", "c"}:
        return values.number(mention)
    linear, *others = _polynomial(mention, values).values()
    return linear if isinstance(linear, float) and not any(others) else unclear(mention, "Give one rate")


def _polynomial(mention: Mention, values: Values) -> dict[str, Quantity]:
    from pdetext_lib.text.reader.algebra import Expansion, U  # SymPy is slow to import

    unknown = sorted(names_in(mention.piece.tree) - values.definitions.keys() - {"pi", "e", "x", "y", "t"})
    names = [name for name in ("u", "c", "C", "T", "n", "N", "phi", "v", "P") if name in names_in(mention.piece.tree)]
    if not names + unknown:
        unclear(mention, "Write the reaction as a polynomial in u")
    expansion = Expansion(mention, values, ([name for name in names if name in unknown] + names + unknown)[0])
    terms = expansion.terms(mention.piece.tree)
    columns = {U: "linear", U**2: "quadratic", U**3: "cubic", 1: "source"}
    if terms.keys() - columns.keys():
        outside(mention, "is not a polynomial in the field, of the third degree at most")
    polynomial: dict[str, Quantity] = dict.fromkeys(REACTION, 0.0)
    for product, coefficient in terms.items():
        value = expansion.value(coefficient)
        if value is None:
            missing(mention, "a value for each of its symbols")
        if not isinstance(value, float):
            outside(mention, OUTSIDE["space"])
        polynomial[columns[product]] = value * (
            1 if values.units_of(mention.piece.tree) else values.bare(mention, RATE)
        )
    return polynomial
