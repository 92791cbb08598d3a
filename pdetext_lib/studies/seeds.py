"""A study's table, reduced over its seeds."""

import math
from typing import NamedTuple

import pandas as pd

from pdetext_lib.errors import PdeTextError
from pdetext_lib.evaluation.summaries import welch_margin
from pdetext_lib.studies.cells import CONFIG
from pdetext_lib.studies.jobs import FINISHED

SETTINGS = [name for name in CONFIG if name != "seed"]


class Spread(NamedTuple):
    mean: float
    std: float
    seeds: int


def by_seed(results: pd.DataFrame) -> pd.DataFrame:
    """Each finished run's `value` and `persistence` for each measure. A dataset's equations count equally."""
    if not isinstance(results, pd.DataFrame) or not {"seed", "status", "measure", "value"} <= set(results):
        raise PdeTextError("Expected a study's table, as Study.run() and Study.results() return it.")
    finished = results[results["status"] == FINISHED]
    groups = finished.groupby([*_keys(results), "seed"], dropna=False, sort=False)
    return groups[["value", "persistence"]].mean(skipna=False).reset_index()


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """The `mean` and `std` over seeds, for each setting and measure. A dataset's equations count equally."""
    groups = by_seed(results).groupby(_keys(results), dropna=False, sort=False)
    columns = {
        "mean": groups["value"].mean(skipna=False),
        "std": groups["value"].std(skipna=False),
        "seeds": groups.size(),
        "persistence": groups["persistence"].mean(),
    }
    return pd.DataFrame(columns).reset_index()


def ratio_interval(first: Spread, second: Spread) -> tuple[float, float]:
    """Welch's interval for the logarithm of the ratio of two means, turned back into a ratio. It needs two seeds."""
    if min(first.seeds, second.seeds) < 2 or not (first.mean > 0 and second.mean > 0):
        return math.nan, math.nan
    ratio = first.mean / second.mean
    variances = [(one.std / one.mean) ** 2 for one in (first, second)]
    margin = welch_margin(variances, [first.seeds, second.seeds])
    return ratio * math.exp(-margin), ratio * math.exp(margin)


def _keys(results: pd.DataFrame) -> list[str]:
    return [name for name in (*SETTINGS, "measure", "metric") if name in results]
