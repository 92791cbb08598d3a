"""The metrics that a table reports, built in or a user's own, by name."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdetext_lib import metrics
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.evaluation.predictors import as_users_see

RELATIVE, SPREAD, SQUARED = "relative_l2", "spread_error", "mse"


@dataclass
class Comparison:
    """Some cases, as (case, x, y, channel). The truth is NaN where a cell is masked."""

    guesses: Tensor  # the model's and persistence's, along a first axis
    truth: Tensor
    read_initial: Callable[[], Tensor]  # the states beside which a field has faded

    @cached_property
    def counted(self) -> Tensor:
        """Which cases have an unmasked cell."""
        return self.truth.isfinite().flatten(1).any(1)


type Score = Callable[[Comparison], Tensor]  # as (model or persistence, case)
type Wanted = Mapping[str, Callable[[np.ndarray, np.ndarray], float] | str] | Sequence[str] | str | None


def _relative_l2(cases: Comparison) -> Tensor:
    if not cases.truth[cases.counted].nan_to_num().flatten(1).any(1).all():
        raise PdeTextError(
            f"The data have a frame that is zero everywhere, where {RELATIVE} has no value. Pass metric={SPREAD!r}, "
            f"and leave {RELATIVE} out of metrics."
        )
    return metrics.relative_l2(cases.guesses, cases.truth)


def _spread_error(cases: Comparison) -> Tensor:
    return metrics.spread_error(cases.guesses, cases.truth, cases.read_initial())


def _plain(metric: Callable[..., Tensor], *options: Any) -> Score:
    return lambda cases: metric(cases.guesses, cases.truth, *options)


METRICS: dict[str, Score] = {
    RELATIVE: _relative_l2,
    SPREAD: _spread_error,
    SQUARED: _plain(metrics.mean_squared_error),
    "max_error": _plain(metrics.max_error),
    "wall_error": _plain(metrics.wall_error),
    "long_wave_error": _plain(metrics.band_error, metrics.LONG_WAVES),
    "medium_wave_error": _plain(metrics.band_error, metrics.MEDIUM_WAVES),
    "short_wave_error": _plain(metrics.band_error, metrics.SHORT_WAVES),
    "drift": _plain(metrics.drift),
}


def scores_of(wanted: Wanted) -> dict[str, Score]:
    """What `metrics=` asks for."""
    if wanted is None:
        return {}
    if isinstance(wanted, str):
        wanted = list(METRICS) if wanted == "all" else [wanted]
    if isinstance(wanted, Sequence) and all(isinstance(name, str) for name in wanted):
        wanted = {name: name for name in wanted}
    if not isinstance(wanted, Mapping) or not all(isinstance(name, str) for name in wanted):
        raise PdeTextError(
            f"metrics is 'all', a list of names, or a dict such as {{'name': function}}, not {wanted!r:.80}."
        )
    scores: dict[str, Score] = {}
    for name, metric in wanted.items():
        if callable(metric):
            scores[name] = partial(_own_score, name, metric)
        else:
            scores[name] = METRICS[check_choice("metric", metric, METRICS)]
    return scores


def _own_score(name: str, function: Callable[..., Any], cases: Comparison) -> Tensor:
    values = torch.full(cases.guesses.shape[:2], torch.nan, dtype=torch.float64)
    for case in cases.counted.nonzero()[:, 0].tolist():
        for guess, field in enumerate(cases.guesses[:, case]):
            values[guess, case] = _own_value(name, function, field, cases.truth[case])
    return values


def _own_value(name: str, function: Callable[..., Any], guess: Tensor, truth: Tensor) -> float:
    """Masked cells are masked and NaN too, so a function either skips them or gives NaN."""
    masked = truth.isnan()
    fields = guess.masked_fill(masked, torch.nan), truth
    if not masked.any():
        return _number(name, function, [as_users_see(field) for field in fields])
    with warnings.catch_warnings(record=True, action="always") as complaints:
        value = _number(name, function, [np.ma.array(as_users_see(one), mask=as_users_see(masked)) for one in fields])
    ignored = any("ignore the 'mask'" in str(complaint.message) for complaint in complaints)
    if ignored or np.isnan(value):  # np.nanmedian, for one, skips NaN in plain arrays only
        value = _number(name, function, [as_users_see(field) for field in fields])
    if np.isnan(value) and guess[~masked].isfinite().all():
        raise PdeTextError(
            f"The metric {name!r} gave NaN on a field with masked cells. Skip them, with functions such as np.nanmean "
            "or the methods of masked arrays."
        )
    return value


def _number(name: str, function: Callable[..., Any], arrays: list[Any]) -> float:
    try:
        value = np.ma.asarray(function(*arrays))
    except Exception as error:
        raise PdeTextError(f"The metric {name!r} failed. {type(error).__name__}: {error}") from error
    if value.size != 1 or value.dtype.kind not in "biuf":
        raise PdeTextError(f"The metric {name!r} must return one real number, not {value.data!r:.80}.")
    return np.ma.filled(value.astype(float), np.nan).item()
