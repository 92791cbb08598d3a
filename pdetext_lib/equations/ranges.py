"""The interval that a parameter is drawn from."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pdetext_lib.errors import PdeTextError, check_number


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False

    @classmethod
    def of(cls, name: str, span: Any) -> Self:
        """A user's `Range`, (low, high) or single value, checked."""
        if not isinstance(span, Range):
            if np.shape(span) not in ((), (2,)):
                raise PdeTextError(f"The range of {name} must be (low, high), not {span!r}.")
            span = Range(*span) if np.ndim(span) else Range(span, span)
        low = check_number(f"The low end of {name}", span.low, above=0 if span.log else -math.inf)
        return cls(low, check_number(f"The high end of {name}", span.high, at_least=low), span.log)

    def draw(self, rng: np.random.Generator) -> float:
        """Rounded to the six digits that a description shows."""
        return float(f"{self.at(rng.random()):.6g}")

    def at(self, fraction: float) -> float:
        """The value this far from `low` (0) to `high` (1), on the range's own scale."""
        if self.log:
            return self.low * (self.high / self.low) ** fraction
        return self.low + (self.high - self.low) * fraction

    def fraction(self, value: float) -> float:
        """The inverse of `at`."""
        if self.low == self.high:
            return 0.5
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low) if value > 0 else -math.inf
        return (value - self.low) / (self.high - self.low)
