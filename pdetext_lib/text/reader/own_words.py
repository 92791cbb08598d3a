"""The words of a user's own equation: its sentences, learned from the values behind them, and its names."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from pdetext_lib.equations.family import Family
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import DETAILS
from pdetext_lib.problems.walls import Row
from pdetext_lib.text.numbers import Number, mask_numbers
from pdetext_lib.text.reader.units import match_unit

type Describe = Callable[[Row, str], str]

ROWS = 200  # from which sentences are learned
SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.S)
FILLERS = {"a", "an", "the", "its", "of", "is", "are", "at", "with", "and", "has", "to", "by", "in", "value", "equals"}


class Slot(NamedTuple):
    """A number in a sentence: `factor` times a parameter or, without a name, always `factor`."""

    name: str
    factor: float


class Use(NamedTuple):
    row: Row
    text: str
    numbers: list[Number]


@dataclass
class OwnWords:
    sentences: dict[str, list[Slot]] = field(default_factory=dict)  # by their text, with the numbers masked
    boundaries: dict[str, str] = field(default_factory=dict)  # that a sentence implies
    names: dict[str, str] = field(default_factory=dict)  # each way to call a parameter
    units: dict[str, str] = field(default_factory=dict)  # in which the sentences give a parameter

    @classmethod
    def learned(cls, name: str, family: Family, describe: Describe, rows: Sequence[Row], seed: int = 0) -> Self:
        rng = np.random.default_rng(seed)
        given = [row for row in rows if row.get("equation", name) == name]
        chosen = [given[index] for index in rng.permutation(len(given))[:ROWS]] or [
            family.draw(rng) for _ in range(ROWS)
        ]
        uses: dict[str, list[Use]] = defaultdict(list)
        for row in chosen:
            for text in dict.fromkeys(_sentences(describe, {"equation": name} | row)):
                masked, numbers = mask_numbers(text)
                uses[masked].append(Use(row, text, numbers))
        if not uses:
            raise PdeTextError(f"describe(values, detail) gave only empty text for {name}. Return a sentence.")
        words = cls()
        for masked, used in uses.items():
            words._learn(masked, used, family)
        words.names |= cls.named(family).names
        return words

    @classmethod
    def named(cls, family: Family) -> Self:
        """Only the parameters' names and aliases."""
        return cls(names={name.replace("_", " "): name for name in family.coefficients} | dict(family.aliases))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        sentences = {masked: [Slot(*slot) for slot in slots] for masked, slots in stored["sentences"].items()}
        return cls(sentences, stored["boundaries"], stored["names"], stored["units"])

    def _learn(self, masked: str, uses: list[Use], family: Family) -> None:
        text, numbers = uses[0].text, uses[0].numbers
        slots: list[Slot] = []
        for index, number in enumerate(numbers):
            before = text[numbers[index - 1].end if index else 0 : number.start]
            fitting = [Slot(name, sign) for sign in (1, -1) for name in family.parameters]
            fitting = [slot for slot in fitting if all(_shows(use, index, slot) for use in uses)]
            if not fitting:
                varies = len({use.numbers[index].value for use in uses}) > 1
                slots.append(Slot("", math.inf if varies else number.value))
                continue
            # Where values coincide, prefer the name that stands just before, then one not yet used.
            slot = max(fitting, key=lambda fit: (fit.name.replace("_", " ") in before, fit not in slots))
            slots.append(slot)
            if unit := match_unit(text, number.end):
                self.units[slot.name] = unit[0]
            if slot.name != "boundary_value" and slot.factor == 1:
                for called in _nouns(before):
                    self.names[called] = slot.name if self.names.get(called, slot.name) == slot.name else ""
        self.sentences[masked] = slots
        kinds = {use.row.get("boundary") for use in uses}
        is_telling = len(uses) > 5 or any(str(kind) in masked.lower() for kind in kinds)
        if len(kinds) == 1 and kinds <= set(family.boundaries) and is_telling:
            self.boundaries[masked] = str(kinds.pop())


def _sentences(describe: Describe, row: Row) -> Iterator[str]:
    for detail in DETAILS:
        text = describe(dict(row), detail)
        if not isinstance(text, str):
            raise PdeTextError(f"describe(values, detail) must return a string, not {type(text).__name__}.")
        yield from SENTENCE.findall(text)


def _nouns(before: str) -> list[str]:
    """ "Rate" and "bleaching rate", from "at a bleaching rate of "."""
    words = re.findall(r"[^\W\d]\w*|[,;:]", before)
    while words and words[-1].lower() in (*FILLERS, ":"):
        words.pop()
    nouns = []
    for count in range(1, min(len(words), 2) + 1):
        if words[-count].lower() in FILLERS or not words[-count][0].isalpha():
            break
        nouns.append(" ".join(words[-count:]))
    return nouns


def _shows(use: Use, index: int, slot: Slot) -> bool:
    """Whether this number is the slot's value, rounded to the digits that it shows."""
    number, value = use.numbers[index], use.row.get(slot.name)
    if value is None:
        return False
    digits = re.fullmatch(r"[-+]?\d*\.?(\d*)(?:e([-+]?\d+))?", use.text[number.start : number.end], re.I)
    step = 10.0 ** (int(digits[2] or 0) - len(digits[1])) if digits else 0
    if step >= 1 and abs(value) < 10:  # a small whole number is more often a count than a rounded value
        step = 0
    return math.isclose(number.value, slot.factor * value, rel_tol=6e-3, abs_tol=0.51 * step)
