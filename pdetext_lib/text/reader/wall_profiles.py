"""A wall's value, where words say how it changes along the wall."""

import re

import numpy as np

from pdetext_lib.problems.formulas import Formula, Quantity, written
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.text.reader.extent import condition
from pdetext_lib.text.reader.mentions import Mention, missing, outside, unclear
from pdetext_lib.text.reader.roles import LENGTH
from pdetext_lib.text.reader.values import Values

VARYING = ("region", "elsewhere", "end")
ENDS = {  # the words for the low end of a wall along each axis, and for its high end
    "x": (r"left|west", r"right|east"),
    "y": (r"bottom|lower|base|floor|south|with height", r"top|upper|surface|north|with depth"),
}


def profile(values: Values, domain: Rectangle, side: str, mentions: list[Mention]) -> Quantity:
    for mention in mentions:
        if mention.part not in (*VARYING, "value", "fixed"):
            outside(values.account.quoted(mention), f"holds on only a part of the {side} wall")
    axis = "y" if side in ("left", "right") else "x"
    low, high = domain.bounds[2:] if axis == "y" else domain.bounds[:2]
    if any(mention.part == "end" for mention in mentions):
        ends = [mention for mention in mentions if mention.part != "fixed"]
        return _ramp(values, ends, axis, low, high)
    regions = [mention for mention in mentions if mention.part == "region"]
    levels = [mention for mention in mentions if mention.part in ("value", "elsewhere")]
    levels.sort(key=lambda mention: mention.part == "elsewhere")
    if not regions or len(levels) - len(regions) not in (0, 1):
        unclear(values.account.quoted(mentions[0]), f"Give the {side} wall's value as a formula")

    def drawn(rest: str) -> str:
        for region, level in zip(regions, levels, strict=False):
            if region.piece.names & {"x", "y"} != {axis}:
                unclear(region, f"The {side} wall runs along {axis}")
            rest = f"where({condition(region, values)}, {written(values.quantity(level))}, {rest})"
        return rest

    if len(levels) > len(regions):
        return values.evaluated(regions[0], drawn(written(values.quantity(levels[-1]))))
    along = np.linspace(low, high, 211)[1:-1] + 1e-4 * (high - low)
    if not np.array_equal(Formula(drawn("0"))(along, along), Formula(drawn("1"))(along, along)):
        missing(values.account.quoted(regions[0]), f"the value on the rest of the {side} wall")
    return values.quantity(levels[0]) if len(regions) == 1 else values.evaluated(regions[0], drawn("0"))


def _ramp(values: Values, ends: list[Mention], axis: str, low: float, high: float) -> Quantity:
    """As in "linearly from 20 at the bottom to 80 at the top"."""
    account = values.account
    if len(ends) != 2 or not account.words("linear|uniformly", beside=ends[0]):
        unclear(account.quoted(ends[0]), "Give the wall's value as a formula")
    start, stop = ends[0].piece.span[1], ends[1].piece.span[1]
    places = [each for each in account.pieces if each.name == axis and start <= each.span[0] < stop + 12]
    positions = [values.number(Mention("side.at", each), LENGTH) for each in places]
    if not all(np.isclose(position, (low, high)).any() for position in positions):
        outside(account.quoted(ends[0]), "holds on only a part of the wall")
    words = re.search("|".join(ENDS[axis]), account.text[start : stop + 25])
    if positions:
        is_rising = bool(np.isclose(positions[0], low))
    elif words:
        is_rising = bool(re.fullmatch(ENDS[axis][0], words[0]))
    else:
        missing(account.quoted(ends[0]), "the end of the wall at which that holds")
    first, last = (values.number(each) for each in (ends if is_rising else ends[::-1]))
    return values.evaluated(ends[0], f"{first!r} + {(last - first) / (high - low)!r} * ({axis} - {low!r})")
