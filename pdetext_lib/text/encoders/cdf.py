"""The empirical distribution of the training text's numbers, on which each kind has room, whatever its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.numbers import find_numbers, mask_numbers

CDF_KEY = "ruler"  # its name in stored configs
MAX_KNOTS = 40
OVERHANG = 3  # how many stretches the two outermost ones continue for


@dataclass(frozen=True)
class EmpiricalCdf:
    """The numbers' cumulative distribution, as a few straight stretches between `knots`."""

    knots: list[float]
    ranks: list[float]  # at each knot, from 0 to 1
    filled: list[bool]  # whether a training number lies inside each stretch

    @classmethod
    def fit(cls, texts: Sequence[str]) -> EmpiricalCdf:
        """Add a knot where the fit is worst, until what is left is sampling noise. Clusters' edges come first."""
        found = [number.value for text in texts for number in find_numbers(text) if math.isfinite(number.value)]
        values, counts = np.unique(found, return_counts=True)
        if len(values) < 2:
            only = float(values.sum())
            return cls([only, only + max(abs(only), 1)], [0.0, 1.0], [False])
        ranks = (np.cumsum(counts) - counts / 2) / len(found)
        chosen = [0, len(values) - 1]
        noise = 0.7 * math.sqrt(len(texts)) / len(found)
        while len(chosen) < MAX_KNOTS:
            misfit = abs(np.interp(values, values[chosen], ranks[chosen]) - ranks)
            if misfit.max() < noise:
                break
            chosen = sorted([*chosen, int(misfit.argmax())])
        return cls(values[chosen].tolist(), ranks[chosen].tolist(), (np.diff(chosen) > 1).tolist())

    def weights(self, values: Sequence[float]) -> np.ndarray:
        """(value, knot): each value as a mixture of the two knots around it."""
        knots = np.array(self.knots)
        rows = np.arange(len(values))
        left = np.clip(np.searchsorted(knots, values) - 1, 0, len(knots) - 2)
        along = np.clip((values - knots[left]) / np.diff(knots)[left], -OVERHANG, 1 + OVERHANG)
        weights = np.zeros((len(values), len(knots)), np.float32)
        weights[rows, left] = 1 - along
        weights[rows, left + 1] = along
        return weights

    def check(self, texts: Sequence[str]) -> None:
        """Refuse a number that is neither near a filled stretch nor within a factor of two of a lone value."""
        knots, filled = np.array(self.knots), np.array(self.filled)
        middles = (knots[1:] + knots[:-1])[filled] / 2
        widths = np.diff(knots)[filled]
        lone = knots[~(np.r_[filled, False] | np.r_[False, filled])]
        for text in texts:
            for number in find_numbers(text):
                value = number.value
                near = (abs(value - middles) <= widths).any() or (abs(value - lone) <= abs(value + lone) / 3).any()
                if math.isfinite(value) and not near:
                    raise PdeTextError(
                        f"The number {text[number.start : number.end]!r:.40} is far from every number in the training "
                        "text. Change it, or pass extrapolate=True."
                    )


def masked_values(text: str, blanks: bool = False) -> tuple[str, list[float]]:
    """The text with a placeholder for each number, and the values. A blank, where allowed, is NaN."""
    masked, numbers = mask_numbers(text)
    for number in numbers:
        if math.isinf(number.value):
            raise PdeTextError(f"The number {text[number.start : number.end]!r:.40} is too large to hold. Change it.")
        if math.isnan(number.value) and not blanks:
            raise PdeTextError(f"The text {text[:40]!r}… has a blank, [??]. Write a number there.")
    return masked, [number.value for number in numbers]
