"""Ways to turn a row of parameters into a sentence. All are picklable."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from pdetext_lib.errors import PdeTextError, check_choice

Describer = Callable[[dict[str, Any], str], str]  # (parameters, detail) -> description
NUMBER_FORMAT = re.compile(r"[+ ]?(0?\d{1,2})?((\.\d{1,2})?[eEfFgG%]?|d)")
HOW_TO_WRITE = "Write fields as {name} or {name:.3g}, and double any other brace."


def column_key(name: Any) -> str:
    """The form in which column names are compared: "Boundary Value" is boundary_value."""
    return re.sub(r"\W+", "_", str(name).lower()).strip("_")


def describe_columns(row: dict[str, Any], detail: str) -> str:
    """The kit's sentences for a built-in equation; for any other, its name, boundary and numbers."""
    from pdetext_lib.equations import BUILT_IN, check_detail, describe_values

    if row["equation"] in BUILT_IN:
        return describe_values(row, detail)
    detail = check_detail(detail)
    sentences = [f"The system is {row['equation'].replace('_', ' ')}."]
    if "B" in detail and "boundary" in row:
        sentences.append(f"The boundary condition is {row['boundary']}.")
    for name, value in row.items():
        if isinstance(value, Real) and ("B" if name == "boundary_value" else "C") in detail:
            sentences.append(f"The value of {name.replace('_', ' ')} is {value:.6g}.")
    return " ".join(sentences)


@dataclass(frozen=True)
class Template:
    """A sentence with {name} fields, the same at every level of detail. A field can only name a column."""

    sentence: str
    defaults: dict[str, str] = field(default_factory=dict)  # text columns, for rows made up of numbers alone

    def __post_init__(self) -> None:
        if not isinstance(self.sentence, str) or not self.sentence.strip():
            raise PdeTextError(f"template must be a sentence such as 'Diffusivity {{d}}.', not {self.sentence!r}.")
        try:
            pieces = list(string.Formatter().parse(self.sentence))
        except ValueError as error:
            raise PdeTextError(f"The template is malformed: {error}. {HOW_TO_WRITE}") from error
        for _, name, spec, conversion in pieces:
            if name is None:
                continue
            if not re.fullmatch(r"[^\W\d][\w ]*", name) or conversion or not NUMBER_FORMAT.fullmatch(spec or ""):
                raise PdeTextError(f"The template's field {name!r} is not a plain name and format. {HOW_TO_WRITE}")

    @property
    def fields(self) -> list[tuple[str, str]]:
        return [(name, spec or "") for _, name, spec, _ in string.Formatter().parse(self.sentence) if name]

    def fill_field(self, row: dict[str, Any], name: str, spec: str) -> str:
        row = self.defaults | row
        column = name if name in row else next((key for key in row if column_key(key) == column_key(name)), None)
        if column is None:
            raise PdeTextError(f"The template's {{{name}}} has no value among {', '.join(row)}. {HOW_TO_WRITE}")
        value = row[column]
        if isinstance(value, Real):
            return format(float(value), spec.replace("d", ".0f") or ".6g")
        if spec:
            raise PdeTextError(f"The template formats {{{name}}} as a number, but it holds the text {value!r}.")
        return str(value)

    def __call__(self, row: dict[str, Any], detail: str) -> str:
        pieces = string.Formatter().parse(self.sentence)
        return "".join(
            words + (self.fill_field(row, name, spec or "") if name else "") for words, name, spec, _ in pieces
        )


@dataclass(frozen=True)
class ByEquation:
    """Each equation of a joined dataset keeps its own sentences."""

    describers: dict[str, Describer]

    def __call__(self, row: dict[str, Any], detail: str) -> str:
        return self.describers[check_choice("equation", row["equation"], self.describers)](row, detail)
