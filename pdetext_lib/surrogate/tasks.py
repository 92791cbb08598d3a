"""What a model can be trained to do: which pairs of frames it learns from, and which times it then reaches."""

from typing import ClassVar

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError
from pdetext_lib.surrogate.scope import Scope

TIME_TOLERANCE = 1e-3  # relative
# Shares of the `any_time` pairs. The rest have log-uniform leads and start anywhere.
NEXT_STEP_SHARE = 0.2
FROM_START_SHARE = 0.15
WHOLE_SHARE = 0.05


class Task:
    name: ClassVar[str]
    measures: ClassVar[tuple[str, ...]]  # what `evaluate` can score

    def pair(self, last: int, chance: float, rng: np.random.Generator) -> list[int]:
        """Two frames from 0 to `last`. `chance` is uniform in [0, 1)."""
        raise NotImplementedError

    def chain(self, last: int, hops: int, rng: np.random.Generator) -> list[int]:
        """The frames that this many equal hops pass through."""
        first, second = self.pair(last // hops, rng.random(), rng)
        gap = second - first
        if hops > 1:
            first = 0 if rng.random() < FROM_START_SHARE else int(rng.integers(last - hops * gap + 1))
        return list(range(first, first + hops * gap + 1, gap))

    def hop(self, scope: Scope) -> float | None:
        """The time that one pass advances by, or None if that is an input."""
        return None

    def check(self, data: Dataset) -> None:
        """Refuse data whose times do not suit the task."""
        if data.paired:
            raise PdeTextError(f"{data.name} holds input/output pairs, which suit task='fixed_future' only.")
        if data.times.shape[1] < 2:
            data.require_even_times(self.name)

    def leads(self, times: np.ndarray, scope: Scope) -> np.ndarray:
        """Times as fractions of a trajectory, if the task reaches them."""
        hop = self.hop(scope)
        if hop is None:
            return times / scope.horizon
        hops = np.round(times / hop)
        if (between := abs(times / hop - hops) > TIME_TOLERANCE).any():
            raise PdeTextError(
                f"This {self.name} model advances by {hop:g} at a time, so it cannot reach {times[between][0]:g}. "
                "Ask for a multiple of that, or train with task='any_time'."
            )
        return hops * hop / scope.horizon


class NextStep(Task):
    name = "next_step"
    measures = ("next_step", "rollout")

    def pair(self, last: int, chance: float, rng: np.random.Generator) -> list[int]:
        start = int(rng.integers(last))
        return [start, start + 1]

    def hop(self, scope: Scope) -> float:
        return scope.step

    def check(self, data: Dataset) -> None:
        super().check(data)
        data.require_even_times(self.name)


class FixedFuture(Task):
    name = "fixed_future"
    measures = ("fixed_future",)

    def pair(self, last: int, chance: float, rng: np.random.Generator) -> list[int]:
        return [0, last]

    def hop(self, scope: Scope) -> float:
        return scope.horizon

    def check(self, data: Dataset) -> None:
        if not data.paired:
            super().check(data)
        spans = pd.Series(np.ptp(data.times, axis=1)).groupby(data.parameters["equation"])
        if (spans.max() > (1 + TIME_TOLERANCE) * spans.min()).any():
            raise PdeTextError(f"{data.name} has uneven times: its samples differ in length. Use task='any_time'.")


class AnyTime(Task):
    name = "any_time"
    measures = ("fixed_future", "next_step", "rollout")

    def pair(self, last: int, chance: float, rng: np.random.Generator) -> list[int]:
        if chance < WHOLE_SHARE:
            return [0, last]
        gap = 1 if chance > 1 - NEXT_STEP_SHARE else int((last + 1) ** rng.random())
        start = 0 if rng.random() < FROM_START_SHARE else int(rng.integers(last - gap + 1))
        return [start, start + gap]


TASKS = {task.name: task for task in (NextStep(), FixedFuture(), AnyTime())}
