"""Sentences with {name} fields. A field can only name a value, so a template never runs code."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from pdetext_lib.errors import PdeTextError

FIELD_NAME = re.compile(r"[^\W\d][\w ]*")
NUMBER_FORMAT = re.compile(r"[+ ]?(0?\d{1,2})?((\.\d{1,2})?[eEfFgG%]?|d)")
HOW_TO_WRITE = "Write fields as {name} or {name:.3g}, and double any other brace."


def column_key(name: Any) -> str:
    """The form in which names are compared: "Boundary Value" is boundary_value."""
    return re.sub(r"\W+", "_", str(name).lower()).strip("_")


@dataclass(frozen=True)
class Template:
    """Call it with a row of values. `defaults` holds text values, for rows made up of numbers alone."""

    sentence: str
    defaults: dict[str, str] = field(default_factory=dict, compare=False)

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
            if not FIELD_NAME.fullmatch(name) or conversion or not NUMBER_FORMAT.fullmatch(spec or ""):
                raise PdeTextError(f"The template's field {name!r} is not a plain name and format. {HOW_TO_WRITE}")

    @property
    def fields(self) -> list[tuple[str, str]]:
        """Each field's name and format."""
        return [(name, spec or "") for _, name, spec, _ in string.Formatter().parse(self.sentence) if name]

    def fill_field(self, row: Mapping[str, Any], name: str, spec: str) -> str:
        values = {**self.defaults, **row}
        column = name if name in values else next((key for key in values if column_key(key) == column_key(name)), None)
        if column is None:
            raise PdeTextError(f"The template's {{{name}}} has no value among {', '.join(values)}. {HOW_TO_WRITE}")
        value = values[column]
        if isinstance(value, Real):
            return format(float(value), spec.replace("d", ".0f") or ".6g")
        if spec:
            raise PdeTextError(f"The template formats {{{name}}} as a number, but it holds the text {value!r}.")
        return str(value)

    def __call__(self, row: Mapping[str, Any], detail: str = "") -> str:
        """The sentence is the same at every level of `detail`."""
        sentence = ""
        for words, name, spec, _ in string.Formatter().parse(self.sentence):
            sentence += words
            if name:
                sentence += self.fill_field(row, name, spec or "")
        return sentence
