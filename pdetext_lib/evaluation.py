"""Score a model on held-out trajectories, with persistence (predicting no change) beside it."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.metrics import mean_squared_error, relative_l2, spread, spread_error
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.surrogate.provenance import FORMAT_1, format_1_digest, is_generated
from pdetext_lib.text.encoders.encoder import Features
from pdetext_lib.training.assembly import is_built_in
from pdetext_lib.training.fitness import check_dataset, check_layout, check_ranges

ROLLOUT_STEPS = 40
PAPER, SPREAD = METRICS = ("relative_l2", "spread_error")

Metric = Callable[[Tensor, Tensor], Tensor]


class Hop(NamedTuple):
    row: int  # among a trial's samples
    start: int  # frame
    end: int


@dataclass
class Trial:
    """One equation's samples. Each measure gives errors as (model or persistence, case[, step])."""

    model: Surrogate
    data: Dataset
    equation: str
    samples: np.ndarray
    metric: str
    batch_size: int

    def fixed_future(self) -> Tensor:
        return self._pairs([Hop(row, 0, self._last) for row in range(len(self.samples))])

    def next_step(self) -> Tensor:
        return self._pairs([Hop(row, frame, frame + 1) for row, frame in np.ndindex(len(self.samples), self._last)])

    def curves(self, steps: int) -> Tensor:
        """The error after each step, feeding the model its own output from frame 0."""
        errors = []
        for rows in batched(range(len(self.samples)), self.batch_size, strict=False):
            state = start = torch.stack([self._frame(row, 0) for row in rows])
            curve = []
            for step in range(min(steps, self._last)):
                hops = [Hop(row, step, step + 1) for row in rows]
                state = self._advanced(state, hops)
                curve.append(self._errors(state, start, hops, mean_squared_error))
            errors.append(torch.stack(curve, -1))
        return torch.cat(errors, 1)

    def score(self, task: str) -> dict[str, Any]:
        if task != "rollout":
            return {"metric": self.metric} | _means(getattr(self, task)())
        curves = self.curves(ROLLOUT_STEPS)
        if self.metric == PAPER:
            return {"metric": "accumulated_mse"} | _means(curves.sum(-1))
        return {"metric": SPREAD} | _means(curves.flatten(1))

    @property
    def _last(self) -> int:
        return self.data.source.shape[1] - 1

    @cached_property
    def _features(self) -> Features:
        return self.model.features_of(self.data, self.samples.tolist())[0]

    def _pairs(self, pairs: list[Hop]) -> Tensor:
        errors = []
        for hops in batched(pairs, self.batch_size, strict=False):
            before = torch.stack([self._frame(hop.row, hop.start) for hop in hops])
            errors.append(self._errors(self._advanced(before, hops), before, hops, relative_l2))
        return torch.cat(errors, 1)

    def _errors(self, predicted: Tensor, start: Tensor, hops: Sequence[Hop], paper_metric: Metric) -> Tensor:
        truth = torch.stack([self._frame(hop.row, hop.end) for hop in hops]).masked_fill(start.isnan(), torch.nan)
        guesses = torch.stack([predicted, start])
        if self.metric == SPREAD:
            initial = {row: self._initial(row) for row in {hop.row for hop in hops}}
            return spread_error(guesses, truth, torch.stack([initial[hop.row] for hop in hops]))
        if paper_metric is relative_l2 and not truth.nan_to_num().flatten(1).any(1).all():
            raise PdeTextError(f"{self.data.name} has a frame that is zero everywhere. Pass metric={SPREAD!r}.")
        return paper_metric(guesses, truth)

    def _initial(self, row: int) -> Tensor:
        """The state beside which a field has faded: the first, or the middle one in a channel that starts flat."""
        first = self._frame(row, self._last if self.data.paired else 0)
        flat = spread(first) == 0
        return first.where(~flat, self._frame(row, self._last // 2)) if flat.any() and not self.data.paired else first

    def _advanced(self, states: Tensor, hops: Sequence[Hop]) -> Tensor:
        rows, starts, ends = np.array(hops).T
        times = self.data.times[self.samples[rows], ends] - self.data.times[self.samples[rows], starts]
        leads = self.model.task.leads(times, self.model.scopes[self.equation])
        features = rows_of(self._features, rows)
        return self.model.evolve(states, features, leads[:, None], [self.equation] * len(rows))[:, 0]

    def _frame(self, row: int, frame: int) -> Tensor:
        return torch.from_numpy(self.model.frame_of(self.data, self.samples[row], frame))


def evaluate(
    model: Surrogate | Mapping[str, Surrogate],
    data: Dataset,
    *,
    tasks: Sequence[str] | str | None = None,
    split: str = "test",
    samples: int | None = None,
    batch_size: int = 64,
    metric: str | None = None,
    extrapolate: bool = False,
    unfinished: bool = False,
) -> pd.DataFrame:
    """One row for each equation and task: the `metric`, its mean `value`, and `persistence`.

    model: one, or several by name. These are scored on the same samples, and the table gains a `model` column.
    tasks: by default, all that the model and data serve.
    split: from "test", samples that a model trained or validated on are left out, with a warning.
    samples: a limit on each equation's trajectories.
    metric: "relative_l2", the default for the built-in equations' suites, or "spread_error", that for other data.
    extrapolate: also score data outside the trained values, amplitudes and times.
    unfinished: also score the best weights so far of a run that has not finished.
    """
    named = model if isinstance(model, Mapping) else {"": model}
    rows = []
    for name, trial in _trials(named, data, split, samples, batch_size, metric, extrapolate, unfinished):
        for task in _tasks(trial.model, data, tasks):
            about = {"model": name, "equation": trial.equation, "task": task}
            rows.append(about | trial.score(task) | {"samples": len(trial.samples)})
    return pd.DataFrame(rows) if isinstance(model, Mapping) else pd.DataFrame(rows).drop(columns="model")


def rollout_errors(
    model: Surrogate,
    data: Dataset,
    *,
    steps: int = ROLLOUT_STEPS,
    split: str = "test",
    samples: int | None = None,
    metric: str | None = None,
    extrapolate: bool = False,
    unfinished: bool = False,
) -> pd.DataFrame:
    """The error after each autoregressive step: equation, step, value, persistence, metric.

    The options are `evaluate`'s. Where that gives the paper's metrics, this gives the mean squared error.
    """
    rows = []
    for _, trial in _trials({"": model}, data, split, samples, 64, metric, extrapolate, unfinished):
        _tasks(model, data, "rollout")
        name = "mse" if trial.metric == PAPER else SPREAD
        for step, errors in enumerate(trial.curves(check_count("steps", steps)).unbind(-1), 1):
            rows.append({"equation": trial.equation, "step": step} | _means(errors) | {"metric": name})
    return pd.DataFrame(rows)


def _means(errors: Tensor) -> dict[str, float]:
    """Over the cases that have an unmasked cell; only without one is persistence NaN."""
    value, persistence = errors[:, ~errors[1].isnan()].mean(1).tolist()
    return {"value": value, "persistence": persistence}


def _tasks(model: Surrogate, data: Dataset, tasks: Sequence[str] | str | None) -> list[str]:
    if tasks is None:
        tasks = ["fixed_future"] if data.paired else model.task.measures
    listed = list(tasks) if np.iterable(tasks) and not isinstance(tasks, str) else [tasks]
    if not listed:
        raise PdeTextError(f"Give at least one of the tasks {model.task.measures}.")
    return [check_choice(f"task for this {model.task.name} model", task, model.task.measures) for task in listed]


def _trials(
    models: Mapping[str, Surrogate],
    data: Dataset,
    split: str,
    limit: int | None,
    batch_size: int,
    metric: str | None,
    extrapolate: bool,
    unfinished: bool,
) -> Iterator[tuple[str, Trial]]:
    check_dataset(data)
    if not models or not all(isinstance(model, Surrogate) for model in models.values()):
        raise PdeTextError("Expected a model from train or load_model, or a dict of one or more by name.")
    default = PAPER if is_generated(data) and is_built_in(data) else SPREAD
    metric = check_choice("metric", default if metric is None else metric, METRICS)
    for model in models.values():
        if not (unfinished or model.notes.get("finished")):
            raise PdeTextError(
                "This model's run has not finished. Call train again to resume it, or pass unfinished=True to score "
                f"its best weights so far, from step {model.notes.get('step')}."
            )
        check_layout(model, data)
    chosen = _chosen(list(models.values()), data, split, None if limit is None else check_count("samples", limit))
    for name, model in models.items():
        for equation, samples in chosen.items():
            check_ranges(model, data, equation, samples, extrapolate or _is_format_1_data(model, data))
            yield name, Trial(model, data, equation, samples, metric, check_count("batch_size", batch_size))


def _chosen(models: list[Surrogate], data: Dataset, split: str, limit: int | None) -> dict[str, np.ndarray]:
    """Each equation's samples to score."""
    seen = []

    def is_new(sample: int) -> bool:
        if any(model.samples and model.samples.has_seen(data, sample) for model in models):
            seen.append(sample)
            return False
        return True

    members, chosen = data.split(split), {}
    equations = data.parameters["equation"].to_numpy()[members]
    for equation in dict.fromkeys(equations):
        own = members[equations == equation]
        kept = list(islice(filter(is_new, own) if split == "test" else own, limit))
        if kept:
            chosen[equation] = np.array(kept)
    if not chosen:
        cause = f"the model trained or validated on all {len(seen)} there" if seen else "its trajectories are too few"
        raise PdeTextError(
            f"{data.name} has no sample to score in its {split} split: {cause}. Score new data with split='all'. Cut "
            "one long trajectory into samples with data.windows(frames), and train on those."
        )
    if split == "all":
        for sample in np.concatenate(list(chosen.values())):
            is_new(sample)
    if seen and split == "all":
        warnings.warn(f"This is no test: the model trained or validated on {len(seen)} samples scored.", stacklevel=4)
    elif seen:
        warnings.warn(f"Left out {len(seen)} test samples that the model trained or validated on.", stacklevel=4)
    if split in ("test", "all") and not all(model.samples or _is_format_1_data(model, data) for model in models):
        unknown = "This format 1 model has no record of its samples. Make sure that it did not train on those scored."
        warnings.warn(unknown, stacklevel=4)
    return chosen


def _is_format_1_data(model: Surrogate, data: Dataset) -> bool:
    """Whether a model that has no record of its samples was trained on just these data, split just so."""
    return model.samples is None and model.config.digests[FORMAT_1] == format_1_digest(data, model.settings)
