"""Ways to turn a row of parameters into a sentence. All are picklable."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pdetext_lib.equations import BUILT_IN, Definitions, describe_values
from pdetext_lib.errors import check_choice
from pdetext_lib.problems.descriptions import check_detail
from pdetext_lib.problems.problem import COLUMNS
from pdetext_lib.templates import Template, column_key

Describer = Callable[[dict[str, Any], str], str]  # (parameters, detail) -> description


def describe_columns(row: dict[str, Any], detail: str) -> str:
    """The kit's sentences for a built-in equation; for any other, its name, boundary and other columns."""
    if row["equation"] in BUILT_IN:
        return describe_values(row, detail)
    detail = check_detail(detail)
    sentences = [f"The system is {row['equation'].replace('_', ' ')}."]
    if "B" in detail and "boundary" in row:
        sentences.append(f"The boundary condition is {row['boundary']}.")
    for name, value in row.items():
        if isinstance(value, Real) and ("B" if name == "boundary_value" else "C") in detail:
            sentences.append(f"The value of {name.replace('_', ' ')} is {value:.6g}.")
        elif not isinstance(value, Real) and "C" in detail and name not in ("equation", "boundary", "file"):
            sentences.append(f"The {name.replace('_', ' ')} is {value}.")
    return " ".join(sentences)


@dataclass(frozen=True)
class ProblemSentences:
    """The kit's sentences, for rows that each hold a problem."""

    definitions: Definitions

    def __call__(self, row: dict[str, Any], detail: str) -> str:
        return describe_values(row, detail, self.definitions)


@dataclass(frozen=True)
class ByEquation:
    """Each equation of a joined dataset keeps its own sentences."""

    describers: dict[str, Describer]

    def __call__(self, row: dict[str, Any], detail: str) -> str:
        return self.describers[check_choice("equation", row["equation"], self.describers)](row, detail)


def describer_of(describer: Describer | None, equation: str) -> Describer | None:
    return describer.describers[equation] if isinstance(describer, ByEquation) else describer


def in_kit_words(describer: Describer | None, equation: str) -> bool:
    """Whether the equation's rows are described as `describe` would their problems."""
    own = describer_of(describer, equation)
    return isinstance(own, ProblemSentences) or (own is describe_columns and equation in BUILT_IN)


def states(describer: Describer | None, equation: str, column: str) -> bool:
    """Whether a column of the table may show in the equation's descriptions."""
    own = describer_of(describer, equation)
    if isinstance(own, Template):
        return any(column_key(name) == column_key(column) for name, _ in own.fields)
    return column in COLUMNS if equation in BUILT_IN and in_kit_words(own, equation) else True
