"""Solve on finer and finer grids, until two in a row agree."""

import math
from collections import defaultdict
from typing import cast

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.solvers.sampling import spread_of
from pdetext_lib.solvers.scheme import ALL, BlowUp, Frames, Scheme, Solution

COMPARED_FRAMES = 12
SAME_BLOW_UP = 0.03  # two grids that blow up at times this close show a real blow-up


def refined(scheme: Scheme) -> list[Solution]:
    """Each case's solution, with its error estimated from the grid before. Cases on the same grid go together."""
    last = len(scheme.cases[0].times) - 1
    # Early frames have the thinnest layers, so they are compared most closely.
    compared = np.unique([1, *(last * np.linspace(0, 1, COMPARED_FRAMES) ** 2).round().astype(int)])
    ladders = [Ladder(scheme, index, compared) for index in range(len(scheme.cases))]
    while waiting := [ladder for ladder in ladders if ladder.solution is None]:
        groups = defaultdict(list)
        for ladder in waiting:
            groups[ladder.grids[0], ladder.needs_every_frame()].append(ladder)
        for (grid, every_frame), members in groups.items():
            outcomes = _attempt(scheme, [ladder.index for ladder in members], grid, ALL if every_frame else compared)
            for ladder, outcome in zip(members, outcomes, strict=True):
                ladder.take(outcome)
    return [cast(Solution, ladder.solution) for ladder in ladders]


class Ladder:
    """One case's way up its grids."""

    def __init__(self, scheme: Scheme, index: int, compared: np.ndarray) -> None:
        self.scheme = scheme
        self.index = index
        self.compared = compared
        self.grids = list(scheme.grids(index))
        self.coarser: Solution | BlowUp | None = None  # at the compared frames
        self.error = math.inf
        self.solution: Solution | None = None

    def needs_every_frame(self) -> bool:
        """If the next solve may be the last, and is dear to repeat."""
        if self.error <= self.scheme.tolerance:
            return True
        return isinstance(self.coarser, Solution) and not self.scheme.is_exact_in_time(self.index)

    def take(self, outcome: Solution | BlowUp) -> None:
        if isinstance(outcome, BlowUp):
            self._take_blow_up(outcome)
            return
        whole = len(outcome.frames) == len(self.scheme.cases[self.index].times)
        frames = outcome.frames[self.compared] if whole else outcome.frames
        if self.error > self.scheme.tolerance and isinstance(self.coarser, Solution):
            self.error = max(spread_error(self.coarser.frames, frames), outcome.error)
        if not self.error <= self.scheme.tolerance:
            self._climb(Solution(frames))
        elif whole:
            self.solution = Solution(outcome.frames, self.error, self.grids[0])

    def _take_blow_up(self, blow_up: BlowUp) -> None:
        earlier = self.coarser.time if isinstance(self.coarser, BlowUp) else math.inf
        confirmed = math.isclose(earlier, blow_up.time, rel_tol=SAME_BLOW_UP) or len(self.grids) == 1
        if confirmed and self.scheme.may_blow_up(self.index):
            raise blow_up
        self.error = math.inf
        self._climb(blow_up)

    def _climb(self, outcome: Solution | BlowUp) -> None:
        self.coarser = outcome
        grid = self.grids.pop(0)
        if not self.grids:
            size = f"about {self.error:.1%}" if self.error < 1 else "large"
            raise PdeTextError(
                f"The solution has fronts or layers too thin to resolve: on the finest grid allowed, {grid} a side, "
                f"its error is still {size}. Use more diffusion, a smoother state or a lower resolution, or pass "
                "grid= to accept one grid's answer unchecked."
            )


def spread_error(frames: np.ndarray, truth: np.ndarray) -> float:
    """The worst of any frame and channel. Both are (time, x, y, channel), from the initial state on."""
    truth = truth.astype(float)
    error = np.sqrt(np.square(frames - truth).mean((1, 2)))
    return float(np.nan_to_num(error / spread_of(truth), nan=np.inf).max())


def _attempt(scheme: Scheme, indices: list[int], grid: int, frames: Frames) -> list[Solution | BlowUp]:
    try:
        return list(scheme.solve(indices, grid, frames))
    except BlowUp as blow_up:
        if len(indices) == 1:
            return [blow_up]
        return [_attempt(scheme, [index], grid, frames)[0] for index in indices]
