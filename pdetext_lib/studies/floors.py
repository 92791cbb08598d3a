"""The lowest fixed-future error that each level of detail allows.

Where every trajectory starts alike, a model can only tell them apart by their text. Its best answer to a description
minimises the mean of ‖p − y‖ / ‖y‖ over the outcomes y that fit it: their geometric median, weighted by 1 / ‖y‖.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import DETAILS
from pdetext_lib.training.assembly import is_built_in
from pdetext_lib.training.fitness import check_dataset

NEIGHBOURS = 30
ITERATIONS = 100


def lowest_errors(data: Dataset) -> pd.DataFrame:
    """The test error of that median, taken over the other splits, for each equation with one initial state.

    No two descriptions state the same number, so where one number is stated, the `NEIGHBOURS` nearest in it stand in.
    Where several are, too few are near, and `value` is NaN. Finite samples make these slight overestimates.
    """
    check_dataset(data)
    if data.captions is not None or not is_built_in(data):
        raise PdeTextError("lowest_errors needs generated data of the built-in equations, in the kit's own words.")
    rows = []
    for equation in data.parameters["equation"].unique():
        part = data.select(equations=equation)
        start = part.frames(0, [0])
        # Each sample is solved on a grid of its own, so one initial state gives slightly different cell averages.
        alike = all(abs(part.frames(i, [0]) - start).max() < 0.01 * abs(start).max() for i in range(len(part)))
        if alike and len(part.split("test")):
            rows += [[equation, *row] for row in _levels(part)]
    return pd.DataFrame(rows, columns=["equation", "detail", "value", "method"])


def best_guess(outcomes: np.ndarray) -> np.ndarray:
    """The vector with the least mean relative distance to the rows of `outcomes`, by Weiszfeld's iteration."""
    products = outcomes @ outcomes.T
    squares = products.diagonal()
    shares = np.full(len(outcomes), 1 / len(outcomes))  # the guess is always a blend of the rows
    for _ in range(ITERATIONS):
        along = products @ shares
        pulls = (squares * np.maximum(squares - 2 * along + shares @ along, 1e-12 * squares)) ** -0.5
        shares = pulls / pulls.sum()
    return shares @ outcomes


def _levels(data: Dataset) -> Iterator[tuple[str, float, str]]:
    outcomes = np.array([data.frames(sample, [-1]).ravel() for sample in range(len(data))], float)
    guess = cache(lambda peers: best_guess(outcomes[list(peers)]))
    table, tested = data.parameters, data.split("test")
    coefficients = list(table.columns.difference(["equation", "boundary", "boundary_value"]))
    for detail in DETAILS:
        stated = coefficients * ("C" in detail) + ["boundary_value"] * ("B" in detail)
        if "BC" in detail:
            yield detail, 0.0, "the text fixes the outcome"
        elif len(stated) > 1:
            yield detail, np.nan, "too many stated numbers"
        else:
            words = pd.Series(data.descriptions("Q" if "Q" in detail else ""))
            kinds = (words + table["boundary"] if "B" in detail else words).to_numpy()
            numbers = table.reindex(columns=stated).sum(axis=1, min_count=1).to_numpy(float)
            groups = [_peers(sample, kinds, numbers, data.splits != "test") for sample in tested]
            if not all(groups):
                yield detail, np.nan, "too few samples"
                continue
            misses = np.linalg.norm([guess(peers) for peers in groups] - outcomes[tested], axis=1)
            method = f"nearest {NEIGHBOURS} in {stated[0]}" if stated else "same description"
            yield detail, float(np.mean(misses / np.linalg.norm(outcomes[tested], axis=1))), method


def _peers(sample: int, kinds: np.ndarray, numbers: np.ndarray, known: np.ndarray) -> tuple[int, ...]:
    peers = np.flatnonzero(known & (kinds == kinds[sample]))
    if np.isfinite(numbers[sample]):
        peers = peers[np.argsort(abs(numbers[peers] - numbers[sample]))[:NEIGHBOURS]]
    return tuple(peers)
