"""From a user's text or problem to the values that a model works with, refusing what it never learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN, problem_in
from pdetext_lib.equations.family import Family
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import DEFINED, Problem
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.config import ModelConfig
from pdetext_lib.surrogate.scope import SETTING, SOLVE_INSTEAD
from pdetext_lib.text.encoders.encoder import Description, Encoder, check_texts
from pdetext_lib.text.reader import Reader, Reading

UNREAD = "all of the text (not read)"  # among what is assumed


class Understood(NamedTuple):
    text: Description  # as the encoder takes it
    reading: Reading
    values: Row  # those read, and typical ones for the rest
    assumed: str = ""  # the names of the latter


@dataclass(frozen=True)
class Interpreter:
    config: ModelConfig
    encoder: Encoder
    reader: Reader | None

    def understood(self, given: Sequence[str | Problem], extrapolate: bool) -> list[Understood]:
        scopes = self.config.scopes
        texts = [describe(one) if isinstance(one, Problem) else one for one in given]
        ignores_text = len(scopes) == 1 and not self.config.layout.text_width
        if not ignores_text:
            check_texts(texts)
        if not ignores_text and (self.reader or self.encoder.needs_values):
            return [self._checked(reading, extrapolate) for reading in self._readings_of(given)]
        if len({(scope.horizon, scope.step) for scope in scopes.values()}) > 1:
            raise PdeTextError(
                "This model's equations differ in their times, and its encoder cannot tell which is meant."
            )
        descriptions = list(map(Description, texts))
        if not extrapolate:
            self.encoder.check(descriptions)
        unread = []
        for one, text in zip(given, descriptions, strict=True):
            values = self._named_in(text)
            if not isinstance(one, Problem):
                unread.append(Understood(text, Reading(text, values), values))
            elif any(scope.whole for scope in scopes.values()):
                unread.append(self._checked(self._learned(_stating(one)), extrapolate))
            else:
                unread.append(Understood(text, replace(_stating(one), values=values), values))
        return unread

    def of_samples(self, data: Dataset, samples: Sequence[int]) -> list[Description]:
        """An encoder of values that needs the text too gets those read from it, and any other the true ones."""
        texts = data.descriptions(self.config.settings.detail) if self.encoder.needs_text else [""] * len(data)
        texts = [texts[sample] for sample in samples]
        rows = [data.rows[sample] for sample in samples]
        if self.encoder.needs_text and self.encoder.needs_values:
            # A held-out sample is scored even if training lacked its boundary.
            rows = [self.assume(reading) for reading in self.readings(texts, any_boundary=True)]
        return [self.described(text, row) for text, row in zip(texts, rows, strict=True)]

    def described(self, text: str, values: Row) -> Description:
        return Description(text, values if self.encoder.needs_values else None, self.config.definitions)

    def readings(self, texts: list[str], any_boundary: bool = False) -> list[Reading]:
        if not self.reader:
            raise PdeTextError(
                "This model has no reader of values. Train with encoder='numeric' on data described by an equation "
                "or a template."
            )
        return [self._learned(reading, any_boundary) for reading in self.reader.read_many(texts)]

    def reading_of(self, text: str) -> Reading:
        """An encoder of raw text takes any text."""
        if not self.reader or self.encoder.needs_values:
            return self.readings([text])[0]
        try:
            reading = self.reader.read(text)
        except PdeTextError:
            return Reading(text, self._named_in(text), assumed={UNREAD: ""})
        return self._learned(reading)

    def assume(self, reading: Reading) -> Row:
        return self.config.scopes[reading.values["equation"]].completed(reading)

    def checked_values(self, reading: Reading, extrapolate: bool) -> Row:
        values = self.assume(reading)
        for name, gap in reading.gaps.items():
            if name in values and self.config.built_in:
                raise PdeTextError(gap)
        self.system(values)  # refuses what no extrapolation can mean, such as a negative diffusivity
        if not extrapolate:
            self.config.scopes[values["equation"]].check_values(values)
        return values

    def system(self, values: Row) -> Problem | None:
        name = values["equation"]
        own = DEFINED.get(name)
        if isinstance(own, Family) and own.to_json() == self.config.definitions.get(name):
            return own.problem(values)
        scope = self.config.scopes.get(name)
        is_whole = scope and scope.whole and values.keys() - {"equation", "boundary"}
        return problem_in(values) if is_whole or (name in BUILT_IN and self.config.built_in) else None

    def _named_in(self, text: str) -> Row:
        """For a text that goes unread, the equation that it names, or else the first."""
        named = [name for name in self.config.scopes if name.partition("_")[0].lower() in text.lower()]
        return {"equation": [*named, *self.config.scopes][0]}

    def _readings_of(self, given: Sequence[str | Problem]) -> list[Reading]:
        """A problem needs no reader."""
        written = [one for one in given if isinstance(one, str)]
        read = iter(self.readings(written) if written and self.encoder.needs_values else map(self.reading_of, written))
        return [self._learned(_stating(one)) if isinstance(one, Problem) else next(read) for one in given]

    def _checked(self, reading: Reading, extrapolate: bool) -> Understood:
        if reading.blanks:
            raise PdeTextError("The text has a blank, [??]. Write a number there, or find it with fill.")
        values = self.checked_values(reading, extrapolate)
        text = self.described(reading.text, values)
        if self.encoder.needs_values:
            self.encoder.check([text])
        if self.config.scopes[values["equation"]].whole:
            assumed = [name for name in reading.assumed if name not in ("initial", "time")]
        else:
            assumed = [name for name in values if name not in reading.values]
            assumed += [name for name in reading.assumed if name not in (*values, "domain", "initial", "time")]
        return Understood(text, reading, values, ", ".join(assumed))

    def _learned(self, reading: Reading, any_boundary: bool = False) -> Reading:
        scopes, equation = self.config.scopes, reading.values["equation"]
        if equation in ("heat", "burgers") and "transport" in scopes and scopes["transport"].whole:
            equation = "transport"
            reading = replace(reading, values=reading.values | {"equation": equation})
        if equation not in scopes:
            raise PdeTextError(f"This model never learned {equation}, only: {', '.join(scopes)}. {SOLVE_INSTEAD}")
        if not (any_boundary or scopes[equation].whole):
            wall_sets = self.config.definitions.get(equation, {}).get("walls", [])
            scopes[equation].check_learned(self.assume(reading), wall_sets)
        return reading


def _stating(problem: Problem) -> Reading:
    """The reading of a text that says all of the problem."""
    values = {name: value for name, value in problem.to_row().items() if name not in SETTING} | problem.walls.to_row()
    for term in problem.terms:  # a user's coefficient may have the name of a setting
        values |= term.to_row()
    return Reading(
        describe(problem), values, domain=problem.domain, initial=problem.initial, time=problem.time, outline=problem
    )
