"""Numbers as numbers: the equation, the boundary and each value, laid out in one vector."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from pdetext_lib.equations import is_whole_problem
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import schema_from_json, schema_to_json
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.walls import Row
from pdetext_lib.text import hub
from pdetext_lib.text.encoders.encoder import Corpus, Description, Encoder, Features
from pdetext_lib.text.encoders.whole_problems import ProblemTable

FURTHEST = 2  # from the middle of a range, in its widths, that the encoding of a value still serves


class Parameters(Encoder):
    """The control that is handed the true values."""

    needs_text = False
    needs_values = True

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.schema = schema_from_json(config["schema"])
        self.boundaries = sorted({boundary for entry in self.schema.values() for boundary in entry.boundaries})
        self.ranges: dict[str, Range] = {}
        for entry in self.schema.values():
            for name, span in entry.parameters.items():
                other = self.ranges.get(name, span)
                self.ranges[name] = Range(min(span.low, other.low), max(span.high, other.high))
        self.whole = ProblemTable(config["whole"]) if "whole" in config else None

    @classmethod
    def fit(cls, corpus: Corpus, language_model: str) -> Encoder:
        config = {"schema": schema_to_json(corpus.schema)}
        if any(map(is_whole_problem, corpus.rows)):
            config["whole"] = ProblemTable.fit(map(_problem_of, corpus.texts)).scales
        return cls(config)

    def check(self, texts: Sequence[Description]) -> None:
        if self.whole:
            for text in texts:
                self.whole.check(_problem_of(text))

    def serves(self, corpus: Corpus) -> bool:
        if bool(self.whole) != any(map(is_whole_problem, corpus.rows)):
            return False
        for name, entry in corpus.schema.items():
            known = self.schema.get(name)
            if not known or set(entry.boundaries) - set(known.boundaries) or entry.parameters.keys() - known.parameters:
                return False
            for key, span in entry.parameters.items():
                if any(abs(self.ranges[key].fraction(end) - 0.5) >= FURTHEST for end in (span.low, span.high)):
                    return False
        return super().serves(corpus)

    def prepare(self, texts: Sequence[Description]) -> Features:
        if self.whole:
            return {"vector": torch.tensor([self.whole.vector(_problem_of(text)) for text in texts])}
        rows = [text.values for text in texts]
        features = {"vector": torch.tensor([self._vector(row) for row in rows])}
        if all(entry.boundaries for entry in self.schema.values()):
            features["periodic"] = torch.tensor([float(row.get("boundary") == "periodic") for row in rows])
        return features

    def _vector(self, row: Row) -> list[float]:
        """Each value on a linear scale and, where its range is positive, on a logarithmic one too."""
        walls = [float(row.get("boundary") == boundary) for boundary in self.boundaries]
        vector = [float(row["equation"] == equation) for equation in self.schema] + walls
        for name, span in self.ranges.items():
            scales = [span, Range(span.low, span.high, log=True)] if span.low > 0 else [span]
            places = [
                math.sqrt(3) * (2 * max(scale.fraction(row[name]), -3) - 1) if name in row else 0.0 for scale in scales
            ]
            # A wall's value means something different for each kind of wall.
            vector += [places[0] * wall for wall in walls] if name == "boundary_value" and walls else places
        return vector


class Numeric(Parameters):
    """The same vector, from the values that the model's reader finds in the text."""

    default_language_model = hub.MINILM
    needs_text = True


def _problem_of(text: Description) -> Problem:
    if problem := text.problem:
        return problem
    raise PdeTextError(f"Whole problems share no vector of values with {text.values['equation']!r}. Use 'captions'.")
