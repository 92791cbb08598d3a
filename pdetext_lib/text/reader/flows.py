"""A uniform velocity, from its components or from a speed and a direction in words."""

import ast
import math
import re
from collections import defaultdict
from dataclasses import replace

from pdetext_lib.text.reader.laws import Coefficients
from pdetext_lib.text.reader.mentions import Account, Mention, agreed, missing, outside, unclear
from pdetext_lib.text.reader.pieces import Kind
from pdetext_lib.text.reader.reactions import polynomial_of
from pdetext_lib.text.reader.roles import OUTSIDE
from pdetext_lib.text.reader.values import Values

HEADINGS = {  # the first of each axis to match counts, and "from" or "-erly" turns it round
    (-1, 0): r"left|west|(?:negative|decreasing|minus|[-−–]) ?\$?x",
    (1, 0): r"right|east|x\b|downstream|along the|horizont",
    (0, -1): r"down(?!stream)|south|bottom|below|lower|settl|sink|fall|(?:negative|decreasing|minus|[-−–]) ?\$?y",
    (0, 1): r"\bup|north|top|above|rise|\by\b",
}
AXIS = re.compile(r"(?:\b|_|\b[acv])[xy]\b|horizont|vertical|streamwise|zonal|meridional|sideways", re.I)
CARRIER = re.compile(  # in a text with both, which of the two a vector is
    r"(?P<velocity>uniform (?:flow|advection|velocity)|\blinear advection|wind|current|stream|background|mean flow)"
    r"|(?P<advection>Burgers|nonlinear|self.advect|steepen|advection coefficient)",
    re.I,
)
INWARD = {"left": (1, 0), "right": (-1, 0), "bottom": (0, 1), "top": (0, -1)}


def read_flow(account: Account, values: Values, found: Coefficients) -> None:
    """A uniform velocity or, in Burgers' equation, the coefficients of its own term."""
    mentions = account.take("flow", "without.flow", "without.flow_x", "without.flow_y")
    fluxes = [each for each in mentions if each.part in ("x", "y", "velocity") and _is_flux(account, each)]
    for mention in fluxes:
        _read_flux(values, found, mention)
    mentions = [mention for mention in mentions if mention not in fluxes]
    is_burgers = account.find("law.burgers") or found.mentions("advection_x")
    groups: dict[str, list[Mention]] = defaultdict(list)
    name = "advection" if is_burgers else "velocity"
    vectors = sum(mention.part in ("velocity", "x") for mention in mentions) + bool(found.mentions("advection_x"))
    for mention in mentions:
        cues = list(CARRIER.finditer(re.split(r"\. |;", account.before(mention, 80))[-1]))
        if is_burgers and mention.part == "extra":
            name = "velocity"
        elif is_burgers and cues and (vectors > 1 or cues[-1][0] == "uniform flow"):
            name = cues[-1].lastgroup or name
        groups[name].append(mention)
    for name, group in groups.items():
        _read_vector(account, values, found, group, name)


def _is_flux(account: Account, mention: Mention) -> bool:
    return "u" in mention.piece.names and bool(account.words("flux", beside=mention))


def _read_flux(values: Values, found: Coefficients, mention: Mention) -> None:
    """The F of u_t + ∇·F = ..., or one of its components."""
    tree = mention.piece.tree
    parts = dict(zip("xy", tree.elts, strict=False)) if isinstance(tree, ast.Tuple) else {mention.part: tree}
    for axis, part in parts.items():
        linear, quadratic, *others = polynomial_of(replace(mention, piece=mention.piece.holding(part)), values).values()
        if any(others) or axis == "velocity":
            unclear(mention, "Write the equation out")
        found.claim(mention, **{f"advection_{axis}": 2 * quadratic}, **({f"velocity_{axis}": linear} if linear else {}))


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
            start, end = mention.piece.span
            is_aimed = AXIS.search(account.text[max(0, start - 45) : end + 30]) or mention.piece.name
            if not sign and len(speeds) == 1 and (any(signs) or not is_aimed):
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
        r"|\b\w+[ -]to[ -](?:the )?|(?:negative |\bout |[-−–] ?))$",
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
