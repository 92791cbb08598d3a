"""The reader's possible conclusions, and a text labelled with them.

A slot is a question about the whole text: "equation", "boundary", or a parameter's name. A parameter's answer is what
words alone say of it: a hint, an implied value such as "0", or `UNCLEAR`. Each written number has a role instead.
"""

from dataclasses import dataclass
from typing import Any

from pdetext_lib.text.reader.reading import Role, Span

UNSTATED = "(unstated)"
OTHER = "(other)"  # an equation or boundary that the schema lacks
MIXED = "(mixed)"  # several boundaries at once
UNCLEAR = "(unclear)"  # a value given only through another, or varying in space or time
HINTS = ("low", "moderate", "high")
UNKNOWN: Role = (("(unknown)", 1),)  # a physical quantity, but none of the equation's parameters


@dataclass(frozen=True)
class Example:
    text: str
    roles: list[Role]
    answers: dict[str, str]
    spans: dict[str, list[Span]]


@dataclass(frozen=True)
class Labels:
    """The head's outputs, in order. `answers` holds (slot, answer) pairs."""

    roles: list[Role]
    answers: list[tuple[str, str]]

    @classmethod
    def of(cls, examples: list[Example]) -> Labels:
        answers = {pair for example in examples for pair in example.answers.items()}
        answers |= {(slot, UNSTATED) for slot, _ in answers}
        return cls(sorted({role for example in examples for role in example.roles}), sorted(answers))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Labels:
        roles = [tuple((name, sign) for name, sign in role) for role in stored["roles"]]
        return cls(roles, [(slot, answer) for slot, answer in stored["answers"]])

    def slots(self) -> dict[str, slice]:
        """Each slot's run of `answers`."""
        names = [slot for slot, _ in self.answers]
        return {slot: slice(names.index(slot), names.index(slot) + names.count(slot)) for slot in dict.fromkeys(names)}
