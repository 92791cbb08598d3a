"""Mean errors and their ratios, with intervals that cover both the training seeds and the test samples."""

from pathlib import Path

import numpy as np
import pandas as pd

from pdetext_lib.errors import check_choice
from pdetext_lib.evaluation.summaries import welch_margin

RESULTS = Path(__file__).parents[2] / "results"
INDEX = {"errors": ["arm", "seed", "test"], "readings": ["test"]}


def published(name: str = "errors") -> pd.DataFrame:
    """A table made by `benchmarks.knowledge`: that of `compare` ("errors") or of `reading_outcomes` ("readings")."""
    return pd.read_csv(file_of(name), index_col=INDEX[name])


def file_of(name: str) -> Path:
    return RESULTS / f"knowledge_{check_choice('table', name, INDEX)}.csv"


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """Each arm's mean `error` on each test, with its interval."""
    rows = []
    for (arm, test), runs in _by_arm_and_test(errors).items():
        low, high = runs.mean() * _factors([runs], runs.mean(0) / runs.mean())
        rows.append({"arm": arm, "test": test, "error": runs.mean(), "low": low, "high": high, "seeds": len(runs)})
    return pd.DataFrame(rows)


def ratios(errors: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each arm's mean error over that of the `reference` arm, on the same samples. An interval around 1 is a tie."""
    table = _by_arm_and_test(errors)
    check_choice("arm", reference, list(errors.index.unique("arm")))
    rows = []
    for (arm, test), runs in table.items():
        if arm == reference:
            continue
        others = table[reference, test]
        ratio = runs.mean() / others.mean()
        low, high = ratio * _factors([runs, others], runs.mean(0) / runs.mean() - others.mean(0) / others.mean())
        verdict = "untested" if np.isnan(low) else "better" if high < 1 else "worse" if low > 1 else "tie"
        rows.append({"arm": arm, "test": test, "ratio": ratio, "low": low, "high": high, "verdict": verdict})
    return pd.DataFrame(rows)


def _by_arm_and_test(errors: pd.DataFrame) -> dict[tuple[str, str], np.ndarray]:
    """As (seed, sample). A test may have fewer samples than the table has columns."""
    groups = errors.groupby(["arm", "test"], sort=False)
    return {key: runs.dropna(axis="columns", how="all").to_numpy() for key, runs in groups}


def _factors(arms: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """The interval's ends over its estimate: Welch's interval on a log scale. One seed gives none.

    `shares` is what each sample adds to the logarithm, to first order.
    """
    sources = [np.log(runs.mean(1)) for runs in arms] + [shares]
    counts = [len(values) for values in sources]
    if min(counts) < 2:
        return np.full(2, np.nan)
    margin = welch_margin([values.var(ddof=1) for values in sources], counts)
    return np.exp([-margin, margin])
