"""Running one predictor through a task, and measuring its errors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.evaluation.predictors import Predictor
from pdetext_lib.evaluation.scores import Comparison, Score
from pdetext_lib.metrics import spread


class Errors(NamedTuple):
    values: dict[str, np.ndarray]  # for each metric, (model or persistence, sample, step)
    counted: np.ndarray  # (sample, step): whether any cell is unmasked


class Forecast(NamedTuple):
    """For a batch of cases."""

    rows: np.ndarray  # places among the predictor's samples
    steps: np.ndarray  # places among the task's steps
    ends: np.ndarray  # the frames reached
    start: Tensor
    predicted: Tensor


@dataclass
class Trial:
    predictor: Predictor
    batch_size: int

    def __post_init__(self) -> None:
        self.data = self.predictor.data
        self.samples = self.predictor.samples
        self.last = self.data.source.shape[1] - 1

    def errors(self, task: str, scores: Mapping[str, Score], rollout_steps: int) -> Errors:
        if task == "rollout":
            steps = min(rollout_steps, self.last)
            forecasts = self._rollouts(steps)
        else:
            steps = self.last if task == "next_step" else 1
            forecasts = self._hops(steps, self.last // steps)
        counted = np.zeros((len(self.samples), steps), bool)
        values = {name: np.empty((2, *counted.shape)) for name in scores}
        for forecast in forecasts:
            cases = self._compared(forecast)
            counted[forecast.rows, forecast.steps] = cases.counted.numpy()
            for name, score in scores.items():
                values[name][:, forecast.rows, forecast.steps] = score(cases).numpy()
        return Errors(values, counted)

    def _hops(self, count: int, length: int) -> Iterator[Forecast]:
        """From the true state, `length` frames ahead, `count` times along each trajectory."""
        for cases in batched(np.ndindex(len(self.samples), count), self.batch_size, strict=False):
            rows, steps = np.array(cases).T
            starts, ends = steps * length, (steps + 1) * length
            start = self._frames(rows, starts)
            yield Forecast(rows, steps, ends, start, self._advanced(start, rows, starts, ends))

    def _rollouts(self, steps: int) -> Iterator[Forecast]:
        """Feeding the model its own output from frame 0, or if it cannot restart, asking for all times at once."""
        for batch in batched(range(len(self.samples)), self.batch_size, strict=False):
            rows = np.array(batch)
            state = start = self._frames(rows, np.zeros_like(rows))
            if not self.predictor.restarts:
                times = self.data.times[self.samples[rows]]
                states = self.predictor.advance(start, rows, times[:, 1 : steps + 1] - times[:, :1])
            for step in range(steps):
                frames = np.full_like(rows, step)
                state = self._advanced(state, rows, frames, frames + 1) if self.predictor.restarts else states[:, step]
                yield Forecast(rows, frames, frames + 1, start, state)

    def _advanced(self, states: Tensor, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Tensor:
        samples = self.samples[rows]
        times = self.data.times[samples, ends] - self.data.times[samples, starts]
        return self.predictor.advance(states, rows, times[:, None])[:, 0].masked_fill(states.isnan(), torch.nan)

    def _compared(self, forecast: Forecast) -> Comparison:
        truth = self._frames(forecast.rows, forecast.ends).masked_fill(forecast.start.isnan(), torch.nan)
        guesses = torch.stack([forecast.predicted, forecast.start])
        scored = ~self.data.is_input
        return Comparison(
            guesses[..., scored].double(),
            truth[..., scored].double(),
            lambda: self._initial_states(forecast.rows)[..., scored],
        )

    def _initial_states(self, rows: np.ndarray) -> Tensor:
        """The first frame, or the middle one in a channel that starts flat. An output stands beside itself."""
        distinct, places = np.unique(rows, return_inverse=True)
        if self.data.paired:
            return self._frames(distinct, np.full_like(distinct, self.last))[places]
        first = self._frames(distinct, np.zeros_like(distinct))
        flat = (spread(first) == 0)[:, None, None]
        if flat.any():
            first = first.where(~flat, self._frames(distinct, np.full_like(distinct, self.last // 2)))
        return first[places]

    def _frames(self, rows: np.ndarray, frames: np.ndarray) -> Tensor:
        pairs = zip(self.samples[rows], frames, strict=True)
        return torch.from_numpy(np.concatenate([self.data.frames(sample, [frame]) for sample, frame in pairs]))
