"""The reader: texts in, readings out."""

import json
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import safetensors.torch

from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.schema import Schema, schema_from_json, schema_to_json
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import as_path, migrated, write_whole
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import DEFINED
from pdetext_lib.problems.walls import Row
from pdetext_lib.text.numbers import BLANK, Number
from pdetext_lib.text.reader.assembly import assemble
from pdetext_lib.text.reader.doubts import interpreted
from pdetext_lib.text.reader.notation import blank_value
from pdetext_lib.text.reader.oversights import check_finished
from pdetext_lib.text.reader.own import OwnText
from pdetext_lib.text.reader.own_words import Describe, OwnWords
from pdetext_lib.text.reader.pieces import cut
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.reuse import Wording, reused, wording_of
from pdetext_lib.text.reader.tagger import SHIPPED

MAX_CHARACTERS = 6000


@dataclass(repr=False)
class Reader:
    """Get one from `shipped_reader`, `train_reader` or `Reader.load`. All share the shipped tagger."""

    schema: Schema
    own: dict[str, OwnWords] = field(default_factory=dict)  # for each equation that has words of its own

    def __repr__(self) -> str:
        return f"Reader({', '.join(self.schema)})"

    def read(self, text: str) -> Reading:
        try:
            reading = self._read(_checked(text))
            return _with_blanks(reading, self._read) if BLANK in text else reading
        except RecursionError:
            raise PdeTextError("A formula in the text is too long or too deeply nested. Simplify it.") from None

    def read_many(self, texts: Iterable[str]) -> list[Reading]:
        """The network runs once for each distinct wording, whatever its values."""
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise PdeTextError(f"read_many takes a list of texts, not {type(texts).__name__}. For one, use read.")
        texts = list(texts)
        readings = []
        latest: dict[Wording, tuple[Reading, list[Number]]] = {}
        for index, text in enumerate(texts):
            try:
                wording, numbers = wording_of(_checked(text))
                reading = reused(*latest[wording], text, numbers) if wording in latest else None
                readings.append(reading or self.read(text))
                latest[wording] = readings[-1], numbers
            except PdeTextError as error:
                raise PdeTextError(f"Text {index} ({text!r:.60}): {error}" if len(texts) > 1 else str(error)) from None
        return readings

    def save(self, path: str | Path) -> None:
        """One small safetensors file, which holds words and no weights."""
        own = {name: words.to_json() for name, words in self.own.items()}
        stored = {"pdetext_format": len(MIGRATIONS) + 1, "schema": schema_to_json(self.schema), "own": own}
        write_whole(as_path(path), safetensors.torch.save({}, {"reader": json.dumps(stored)}))

    @classmethod
    def load(cls, path: str | Path, families: Iterable[Family] = ()) -> Self:
        """`families` supplies the sentences of users' equations, which a file of format 1 lacks."""
        file = as_path(path)
        if file.resolve() == SHIPPED.resolve():
            return cls(BUILT_IN)
        try:
            with safetensors.safe_open(file, "pt") as opened:
                stored = json.loads(opened.metadata()["reader"])
            stored = migrated(file, {"pdetext_format": stored.get("format")} | stored, MIGRATIONS)
            reader = cls(
                schema_from_json(stored["schema"]),
                {name: OwnWords.from_json(words) for name, words in stored["own"].items()},
            )
        except (OSError, KeyError, TypeError, ValueError, AttributeError, safetensors.SafetensorError) as error:
            raise PdeTextError(f"{path} is not a whole saved reader ({error!r}). Save or train it again.") from error
        for family in families:
            if family.name in reader.own and not reader.own[family.name].sentences:
                reader.own[family.name] = _words_of(family)
        return reader

    def _read(self, text: str) -> Reading:
        candidates = [OwnText(text, name, self.schema[name], words) for name, words in self.own.items()]
        candidates.sort(key=lambda candidate: candidate.evidence, reverse=True)
        if not candidates:
            return interpreted(text, cut(text), assemble)
        best = candidates[0]
        is_own = best.name not in BUILT_IN and (best.named or self.schema.keys().isdisjoint(BUILT_IN))
        if is_own or (best.known_sentences and not best.pieces):
            is_tied = len(candidates) > 1 and candidates[1].evidence == best.evidence
            if is_tied or (best.words.sentences and not any(best.evidence)):
                known = ", ".join(self.schema)
                raise PdeTextError(f"Missing: the text does not say which of these it describes: {known}.")
            return best.read()
        try:
            return interpreted(text, cut(text), assemble)
        except PdeTextError:
            if best.name in BUILT_IN or best.known_sentences:  # it may be in the user's words after all
                with suppress(PdeTextError):
                    reading = best.read()
                    if reading.values.keys() & best.family.coefficients:
                        return reading
            raise


def read(text: str) -> Reading:
    """What a text says. Its `problem` is of the built-in family, or of an `Equation` of yours that it names."""
    own = {name: family for name, family in DEFINED.items() if isinstance(family, Family)}
    return Reader(BUILT_IN | own, {name: _words_of(family) for name, family in own.items()}).read(text)


@cache
def shipped_reader() -> Reader:
    """The reader of the built-in family."""
    return Reader(BUILT_IN)


def train_reader(
    schema: Schema, describe: Describe, *, rows: Sequence[Row] | None = None, language_model: Any = None, seed: int = 0
) -> Reader:
    """A reader for your own equations and sentences, `describe(values, detail)`, and for rewordings of them.

    `rows` are real sets of values; without them, values are drawn from the schema. No network is trained, so
    a `language_model` is passed over with a warning.
    """
    if not schema:
        raise PdeTextError("A reader needs at least one equation in its schema.")
    if language_model is not None:
        warnings.warn(
            f"train_reader does not use language_model={language_model!r}: every reader shares the shipped tagger. "
            "Give other names for a coefficient as the equation's aliases.",
            stacklevel=2,
        )
    return Reader(
        schema, {name: OwnWords.learned(name, family, describe, rows or [], seed) for name, family in schema.items()}
    )


@cache
def _words_of(family: Family) -> OwnWords:
    return OwnWords.learned(family.name, family, lambda row, detail: describe(family.problem(row), detail), [])


def _with_blanks(reading: Reading, read: Callable[[str], Reading]) -> Reading:
    """Each blank was read as a number of its own. Find where that number went."""
    blanks, values = [], dict(reading.values)
    count = reading.text.count(BLANK)
    for index in range(count):
        names = [name for name, value in values.items() if str(value).lstrip("-") == repr(blank_value(index))]
        if not names:
            raise PdeTextError(
                f"Could not tell which coefficient blank {index + 1} stands for. Write its name before it, and no unit."
            )
        blanks.append(tuple((name, int(math.copysign(1, float(values.pop(name))))) for name in names))
    text = reading.text
    for index in range(count):
        text = text.replace(BLANK, repr(blank_value(count + index)), 1)
    other = read(text)
    changed = [name for name, value in values.items() if other.values.get(name) != value]
    changed += [name for name in ("domain", "initial", "time") if getattr(other, name) != getattr(reading, name)]
    if changed:
        raise PdeTextError(f"Not understood: a blank also changes {changed[0]}. Let it stand for one coefficient.")
    gap = f"Missing: the text has a blank, {BLANK}. Give its value, or let a model's `fill` find it."
    return replace(reading, values=values, blanks=tuple(blanks), gaps=reading.gaps | {"blanks": gap})


def _checked(text: Any) -> str:
    if not isinstance(text, str):
        raise PdeTextError(f"A description must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise PdeTextError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if not any(map(str.isalpha, text)):
        raise PdeTextError("The text is empty, or has no words. Name an equation, its boundary and its values.")
    if text.encode(errors="replace").decode() != text:
        raise PdeTextError("The text holds broken Unicode (a lone surrogate). Type it again.")
    check_finished(text)
    return text


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Its network is dropped. What remains is each equation's names and ranges."""
    schema = schema_from_json(stored["schema"])
    return {
        "schema": stored["schema"],
        "own": {name: OwnWords.named(family).to_json() for name, family in schema.items()},
    }


MIGRATIONS = {1: _from_format_1}
