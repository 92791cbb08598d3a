"""The rectangle and the time that a text states."""

import ast
import re
from collections import defaultdict
from typing import Literal

from pdetext_lib.problems.problem import STEADY
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.text.reader.mentions import Account, Mention, agreed, contradiction, missing, outside, unclear
from pdetext_lib.text.reader.pieces import COORDINATES, Kind
from pdetext_lib.text.reader.roles import LENGTH, OUTSIDE, TIME
from pdetext_lib.text.reader.trees import call, names_in, split_unit
from pdetext_lib.text.reader.values import Values

RANGES = (Kind.REGION, Kind.RANGE_X, Kind.RANGE_Y, Kind.RANGE_T)
SQUARE = re.compile(r"squar|side|box|cell|torus|each|both|size|domain|\bL\b", re.I)  # a lone size needs such a word
SIZES = {"x": "width", "y": "height"}


def read_domain(account: Account, values: Values) -> Rectangle | None:
    mentions = account.take("domain")
    claims: dict[str, list[tuple[float, Mention]]] = defaultdict(list)
    periods = [mention for mention in mentions if mention.part == "period"]  # "2π-periodic" yields to any other extent
    for mention in [each for each in mentions if each not in periods] or periods:
        for name, value in _claims(mention, values).items():
            claims[name].append((value, mention))
    if corners := account.find("domain.corner"):
        points = [values.numbers(each) for each in corners]
        if any(len(point) != 2 for point in points) or len(points) not in (2, 4):
            outside(account.quoted(corners[-1]), OUTSIDE["shape"])
        for axis, places in zip("xy", zip(*points, strict=True), strict=True):
            if len(set(places)) != 2:
                outside(account.quoted(corners[-1]), OUTSIDE["shape"])
            claims[f"{axis}0"].append((min(places), corners[0]))
            claims[f"{axis}1"].append((max(places), corners[0]))
    if not claims:
        return None
    stated = {name: agreed(f"the domain's {name}", each) for name, each in claims.items()}
    spans = {}
    for axis, size in SIZES.items():
        low, high, length = stated.get(f"{axis}0"), stated.get(f"{axis}1"), stated.get(size)
        if high is None and length is not None:
            middle = stated.get(f"middle {axis}", 0.0 if account.find("domain.centred") else None)
            if low is None:
                low = 0.0 if middle is None else middle - length / 2
            high = low + length
        if high is not None:
            spans[axis] = low or 0.0, high
            if length is not None and abs(high - (low or 0.0) - length) > 1e-6 * abs(length):
                contradiction(f"the domain's {size}", claims[size][0][1], claims[f"{axis}1"][0][1])
    for axis in SIZES.keys() - spans.keys():  # "between the walls y = 0 and y = 1"
        walls = {values.number(each) for each in account.find("side.at") if each.piece.name == axis}
        spans |= {axis: (min(walls), max(walls))} if len(walls) == 2 else {}
    if len(spans) == 1 and re.search(r"\bsquare\b", account.text, re.I):
        spans = dict.fromkeys(SIZES, *spans.values())
    if len(spans) < 2:
        missing(account.quoted(mentions[0]), "the rectangle's extent along both x and y")
    account.cite("domain", mentions)
    domain = Rectangle(*spans["x"], *spans["y"])
    values.known |= {"Lx": domain.width, "L_x": domain.width, "Ly": domain.height, "L_y": domain.height}
    values.known |= {"L": domain.width} if domain.width == domain.height else {}
    return domain


def _claims(mention: Mention, values: Values) -> dict[str, float]:
    part, kind = mention.part, mention.piece.kind
    if part in ("unit", "centred", "corner"):
        return dict.fromkeys(SIZES.values(), 1.0) if part == "unit" else {}
    if kind in RANGES:
        return limits(mention, values)
    numbers = values.numbers(mention, LENGTH)
    if part == "centre":
        return {"middle x": numbers[0], "middle y": numbers[-1]}
    if len(numbers) == 4:
        return dict(zip(("x0", "x1", "y0", "y1"), numbers, strict=True))
    text = values.account.text
    is_one_way = re.match(r"\W{0,2} (?:long|wide|high|tall)", text[mention.piece.span[1] :]) and not re.search(
        "square|side", text
    )
    if part in ("size", "both") and len(numbers) == 1 and (is_one_way or not SQUARE.search(text)):
        missing(values.account.quoted(mention), "the rectangle's extent along both x and y")
    if kind == Kind.SIZE or (part == "size" and numbers[0] > 0):
        return {"width": numbers[0], "height": numbers[-1]}
    if len(numbers) == 2 and part in ("x0", "x1"):  # a corner
        return {part: numbers[0], f"y{part[1]}": numbers[1]}
    if len(numbers) == 2:
        axes = {"x": "x", "width": "x", "y": "y", "height": "y"}.get(
            mention.piece.name or part, part if part in SIZES else "xy"
        )
        return {f"{axis}{end}": number for axis in axes for end, number in enumerate(numbers)}
    if part in ("both", "period"):
        return dict.fromkeys(SIZES.values(), numbers[0])
    return {SIZES.get(part, part): numbers[0]}


def limits(mention: Mention, values: Values) -> dict[str, float]:
    """The x0, x1, y0 and y1, or t0 and t1, that an inequality sets."""
    tree = mention.piece.tree
    if not isinstance(tree, ast.Compare):
        outside(mention, OUTSIDE["shape"])
    sides = [tree.left, *tree.comparators]
    if isinstance(tree.ops[0], ast.In):
        ends = values.numbers(
            Mention(mention.role, mention.piece.holding(sides[1])), TIME if mention.topic == "time" else LENGTH
        )
        axes = getattr(sides[0], "id", "").split("_")
        return {
            f"{axis}{end}": ends[(2 * index + end) % len(ends)] for index, axis in enumerate(axes) for end in (0, 1)
        }
    if isinstance(tree.ops[0], ast.Gt | ast.GtE):
        sides.reverse()
    unit = split_unit(sides[-1])[1]
    for index, side in enumerate(sides):
        name = ast.unparse(side)
        if not re.fullmatch(r"x_y|[xyt]|abs\([xy]\)", name):
            continue
        found: dict[str, float] = {}
        for end, bounds in enumerate((sides[:index][-1:], sides[index + 1 :][:1])):
            for bound in bounds:
                shared = call("quantity", bound, ast.Constant(unit)) if unit and not values.units_of(bound) else bound
                value = values.number(mention, TIME if name == "t" else LENGTH, shared)
                found |= {f"{axis}{end}": value for axis in re.findall("[xyt]", name)}
        return found | ({f"{name[4]}0": -found[f"{name[4]}1"]} if name.startswith("abs") and index == 0 else {})
    outside(mention, OUTSIDE["shape"])


def condition(mention: Mention, values: Values) -> str:
    """An inequality in x and y, in a formula's notation."""
    tree = mention.piece.tree
    sides = [tree.left, *tree.comparators] if isinstance(tree, ast.Compare) else []
    placed = [side for side in sides if names_in(side) & COORDINATES or values.places(side)]
    if len(placed) == 1 and re.fullmatch(r"x_y|[xy]|abs\([xy]\)", ast.unparse(placed[0])):
        bounds = limits(mention, values)
        return " & ".join(f"({name[0]} {'<' if name[1] == '1' else '>'} {value!r})" for name, value in bounds.items())
    return ast.unparse(values.plain(mention, tree))


def _stepped_time(account: Account, values: Values, steps: Mention) -> float:
    for piece in account.pieces:
        step = Mention("time.end", piece)
        is_step = piece.name == "dt" or re.search(r"steps? (?:size )?(?:of |is |= ?)?$", account.before(step, 20))
        if is_step and piece.kind == Kind.NUMBER:
            return values.number(steps) * values.number(step)
    missing(account.quoted(steps), "the length of a step")


def read_time(account: Account, values: Values) -> float | Literal["steady"] | None:
    claims: list[tuple[float | Literal["steady"], Mention]] = [(STEADY, each) for each in account.take("time.steady")]
    for mention in account.take("time.start", "time.end"):
        if mention.piece.kind == Kind.RANGE_T:
            ends = limits(mention, values)
            start, end = ends.get("t0", 0.0), ends.get("t1")
        else:
            *starts, last = values.numbers(mention)
            is_start = mention.part == "start" and not starts
            start, end = (last, None) if is_start else (sum(starts), last)
        if start:
            unclear(account.quoted(mention), "A problem starts at time 0, and is solved to one final time")
        if end is not None:
            claims.append((end, mention))
    claims = [claim for claim in claims if claim[0] != 0] or claims  # "at t = 0" is the start, if there is an end
    for mention in account.take("time.steps"):
        claims = claims or [(_stepped_time(account, values, mention), mention)]
    account.cite("time", [mention for _, mention in claims[:1]])
    return agreed("the time", claims)
