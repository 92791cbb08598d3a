"""From each sample's error to the columns of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset

CONFIDENCE = 0.95


def welch_margin(variances: Sequence[float], counts: Sequence[int]) -> float:
    """Half the confidence interval of a sum of independent means, each of `counts` values with these `variances`.

    For one mean, this is Student's interval.
    """
    from scipy.special import stdtrit  # Student's quantile. SciPy is slow to import

    shares = np.divide(variances, counts)
    if not shares.any():
        return 0.0
    freedom = 1 / ((shares / shares.sum()) ** 2 / np.subtract(counts, 1)).sum()
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(shares.sum()))


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's interval for the mean. A single value gives none, and nor does one that is not finite."""
    if len(values) < 2 or not np.isfinite(values).all():
        return np.nan, np.nan
    margin = welch_margin([values.var(ddof=1)], [len(values)])
    return float(values.mean() - margin), float(values.mean() + margin)


def summarised(table: pd.DataFrame) -> pd.DataFrame:
    """A table with a row for each `sample`, reduced over the samples. A diverged one makes its mean NaN."""
    keys = [name for name in table if name not in ("value", "persistence", "sample")]
    rows = []
    for labels, group in table.groupby(keys, sort=False, dropna=False):
        values = group["value"].to_numpy()
        low, high = mean_interval(values)
        summary = {
            "value": values.mean(),
            "persistence": group["persistence"].to_numpy().mean(),
            "samples": len(values),
            "median": np.median(np.where(np.isnan(values), np.inf, values)),
            "ci_low": low,
            "ci_high": high,
        }
        rows.append(dict(zip(keys, labels, strict=True)) | summary)
    return pd.DataFrame(rows)


def with_parameters(table: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """A parameter that has a column's name, such as "value", becomes "value_parameter"."""
    parameters = data.parameters.drop(columns="equation")
    return table.join(parameters, on="sample", suffixes=("", "_parameter"))
