"""A dataset's descriptions differ mostly in their coefficients, so one reading can serve for many."""

from dataclasses import replace
from typing import NamedTuple

from pdetext_lib.problems.problem import Problem
from pdetext_lib.text.numbers import Number, mask_numbers
from pdetext_lib.text.reader.reading import Reading


class Wording(NamedTuple):
    """What two texts must share to be read alike."""

    masked: str
    forms: tuple[tuple[bool, bool, bool], ...]  # whether each number is positive, negative and whole


def wording_of(text: str) -> tuple[Wording, list[Number]]:
    masked, numbers = mask_numbers(text)
    return Wording(
        masked, tuple((each.value > 0, each.value < 0, each.value.is_integer()) for each in numbers)
    ), numbers


def reused(reading: Reading, old: list[Number], text: str, new: list[Number]) -> Reading | None:
    """The reading with the numbers of another text of its wording, if all that changed are plain coefficients."""
    if not reading.outline or reading.domain or reading.time or reading.initial is not None or reading.gaps:
        return None
    values = dict(reading.values)
    for before, after in zip(old, new, strict=True):
        if before.value == after.value:
            continue
        names = [name for name in values if reading.spans[name] == (before.start, before.end)]
        is_alone = [number.value for number in old].count(before.value) == 1
        if len(names) != 1 or reading.values[names[0]] != before.value or not is_alone:
            return None
        values[names[0]] = after.value

    def moved(position: int) -> int:
        return position + next(
            (
                after.end - before.end
                for before, after in zip(old[::-1], new[::-1], strict=True)
                if before.end <= position
            ),
            0,
        )

    spans = {name: (moved(start), moved(end)) for name, (start, end) in reading.spans.items()}
    return replace(
        reading, text=text, values=values, spans=spans, outline=Problem.from_row(reading.outline.to_row() | values)
    )
