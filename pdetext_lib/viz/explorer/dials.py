"""The numbers in a text, as things to drag and to sweep."""

import math
from typing import NamedTuple

from pdetext_lib.text.numbers import find_numbers
from pdetext_lib.text.reader import Reading

SWEEP = (-2, -1, 0, 1, 2)  # turns
SIGNED = ("velocity", "advection", "value", "linear", "quadratic", "cubic", "amplitude")  # words in a part's name


class Dial(NamedTuple):
    """A number at `text[start:end]`. One turn doubles it or, if it may change its sign, adds half its size."""

    text: str
    start: int
    end: int
    value: float
    signed: bool

    def written(self, turns: float) -> str:
        if not turns:
            return self.text[self.start : self.end]
        size = abs(self.value) or 1.0
        value = self.value + turns * size / 2 if self.signed else self.value * 2**turns
        digits = 2 if float(f"{size:.2g}") == size else 3
        decimals = digits - 1 - math.floor(math.log10(size if self.signed else abs(value)))
        return f"{round(value, decimals) or 0:g}"

    def turned(self, turns: float) -> str:
        return self.text[: self.start] + self.written(turns) + self.text[self.end :]


def dials_of(text: str, reading: Reading | None) -> list[Dial]:
    """Those written in figures. In words, a number is as often a count, or "a half" of the rectangle."""
    dials = []
    for number in find_numbers(text):
        if any(map(str.isdigit, text[number.start : number.end])) and 1e-100 < (abs(number.value) or 1) < 1e100:
            words = {word for name in parts_at(reading, number.end - 1) for word in name.split("_")}
            signed = not number.value or not words.isdisjoint(SIGNED)
            dials.append(Dial(text, number.start, number.end, number.value, signed))
    return dials


def parts_at(reading: Reading | None, position: int) -> list[str]:
    """The parts of the problem that were read from the narrowest span around a character."""
    spans = reading.spans if reading else {}
    widths = {name: end - start for name, (start, end) in spans.items() if start <= position < end}
    return [name for name, width in widths.items() if width == min(widths.values())]
