"""Score a model on held-out trajectories, with persistence (predicting no change) beside it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.metrics import mean_squared_error, relative_l2
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.text.encoders.encoder import Features
from pdetext_lib.training.train import check_dataset, check_times

ROLLOUT_STEPS = 40
SERVES = {
    "fixed_future": ("fixed_future",),
    "next_step": ("next_step", "rollout"),
    "any_time": ("fixed_future", "next_step", "rollout"),
}


class Trial:
    """One equation's held-out samples. Each method gives errors as (model or persistence, sample, ...)."""

    def __init__(self, model: Surrogate, data: Dataset, equation: str, samples: np.ndarray, batch_size: int) -> None:
        if equation not in model.scopes:
            raise PdeTextError(
                f"The model never learned {equation}, only: {', '.join(model.scopes)}. Use data.select(equations=...)."
            )
        self.model, self.data, self.equation, self.samples, self.batch_size = model, data, equation, samples, batch_size
        self.features, self.last = model.features_of(data, samples.tolist())[0], data.source.shape[1] - 1

    def fixed_future(self) -> Tensor:
        return self._pairs([(row, 0, self.last) for row in range(len(self.samples))])

    def next_step(self) -> Tensor:
        return self._pairs([(row, frame, frame + 1) for row in range(len(self.samples)) for frame in range(self.last)])

    def rollout(self, steps: int = ROLLOUT_STEPS) -> Tensor:
        """The mean squared error after each step, feeding the model its own output from frame 0."""
        errors = []
        for rows in self._batches(list(range(len(self.samples)))):
            state = start = self._frames([(row, 0) for row in rows])
            curve = []
            for step in range(1, min(steps, self.last) + 1):
                state = self._advanced(state, [(row, step - 1, step) for row in rows])
                truth = self._frames([(row, step) for row in rows])
                curve.append(mean_squared_error(torch.stack([state, start]), truth))
            errors.append(torch.stack(curve, -1))
        return torch.cat(errors, 1)

    def _pairs(self, pairs: list[tuple[int, int, int]]) -> Tensor:
        errors = []
        for batch in self._batches(pairs):
            before, after = (self._frames([(pair[0], pair[end]) for pair in batch]) for end in (1, 2))
            if not after.flatten(1).any(1).all():
                raise PdeTextError(
                    f"{self.data.name} has a frame that is zero everywhere, so it has no relative error."
                )
            errors.append(relative_l2(torch.stack([self._advanced(before, batch), before]), after))
        return torch.cat(errors, 1)

    def _advanced(self, states: Tensor, pairs: list[tuple[int, int, int]]) -> Tensor:
        rows, starts, ends = np.array(pairs).T
        times = self.data.times[self.samples[rows], ends] - self.data.times[self.samples[rows], starts]
        leads = self.model.scopes[self.equation].leads(times, self.model.settings["task"], extrapolate=True)
        features: Features = rows_of(self.features, rows)
        return self.model.evolve(states, features, leads[:, None], [self.equation] * len(rows))[:, 0]

    def _frames(self, places: list[tuple[int, int]]) -> Tensor:
        frames = [self.data.frames(self.samples[row], [frame])[0] for row, frame in places]
        return torch.from_numpy(np.array(frames, np.float32))

    def _batches(self, items: list) -> Iterator[list]:
        return (items[start : start + self.batch_size] for start in range(0, len(items), self.batch_size))


def evaluate(
    model: Surrogate | Mapping[str, Surrogate],
    data: Dataset,
    *,
    tasks: Sequence[str] | str | None = None,
    split: str = "test",
    samples: int | None = None,
    batch_size: int = 64,
) -> pd.DataFrame:
    """One row for each equation and task: the metric, its mean `value`, and `persistence`.

    `tasks` defaults to all that the model and data serve; `samples` limits each equation's trajectories. Given
    several models by name, the table gains a `model` column.
    """
    if isinstance(model, Mapping):
        options = {"tasks": tasks, "split": split, "samples": samples, "batch_size": batch_size}
        tables = {name: evaluate(one, data, **options) for name, one in model.items()}  # type: ignore[arg-type]
        return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
    rows = []
    for trial in _trials(model, data, split, samples, batch_size):
        for task in _tasks(model, data, tasks):
            errors = trial.rollout().sum(-1) if task == "rollout" else getattr(trial, task)()
            metric = "accumulated_mse" if task == "rollout" else "relative_l2"
            rows.append([trial.equation, task, metric, *errors.mean(1).tolist(), len(trial.samples)])
    return pd.DataFrame(rows, columns=["equation", "task", "metric", "value", "persistence", "samples"])


def rollout_errors(
    model: Surrogate, data: Dataset, *, steps: int = ROLLOUT_STEPS, split: str = "test", samples: int | None = None
) -> pd.DataFrame:
    """The mean squared error after each autoregressive step: equation, step, value, persistence."""
    rows = []
    for trial in _trials(model, data, split, samples, 64):
        _tasks(model, data, "rollout")
        curves = trial.rollout(check_count("steps", steps)).mean(1).T.tolist()
        rows += [[trial.equation, step, *errors] for step, errors in enumerate(curves, 1)]
    return pd.DataFrame(rows, columns=["equation", "step", "value", "persistence"])


def _tasks(model: Surrogate, data: Dataset, tasks: Sequence[str] | str | None) -> list[str]:
    served = SERVES[model.settings["task"]]
    if tasks is None:
        tasks = ["fixed_future"] if data.paired else served
    listed = [tasks] if isinstance(tasks, str) else list(tasks)
    for task in listed:
        check_choice(f"task for this {model.settings['task']} model", task, served)
    check_times(data, model.settings["task"])
    return listed


def _trials(model: Surrogate, data: Dataset, split: str, samples: int | None, batch_size: int) -> list[Trial]:
    check_dataset(data)
    if not isinstance(model, Surrogate):
        raise PdeTextError(f"Expected a model from train or load_model, not {type(model).__name__}.")
    if tuple(data.source.shape[2:]) != model.shape:
        raise PdeTextError(
            f"The model takes fields of shape {model.shape}, but {data.name} has {data.source.shape[2:]}."
        )
    chosen = data.split(split)
    if not len(chosen):
        raise PdeTextError(f"{data.name} has too few distinct samples for a {split} split. Pass split='all'.")
    limit = None if samples is None else check_count("samples", samples)
    equations = data.parameters["equation"].to_numpy()[chosen]
    size = check_count("batch_size", batch_size)
    return [Trial(model, data, name, chosen[equations == name][:limit], size) for name in dict.fromkeys(equations)]
