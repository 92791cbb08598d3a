"""Solve on finer and finer grids, until two in a row agree."""

import math
from collections import defaultdict

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.solvers.sampling import spread_of
from pdetext_lib.solvers.scheme import BlowUp, Frames, Scheme, Solution

COMPARED_FRAMES = 12
NEGLIGIBLE = 1e-6  # of the largest spread: a frame before a source sets in is not measured against less
SAME_BLOW_UP = 0.03  # two grids that blow up at times this close show a real blow-up


def refined(scheme: Scheme) -> list[Solution]:
    """Each case's solution, with its error estimated from the grid before. Cases on the same grid go together."""
    ladders = [Ladder(scheme, index) for index in range(len(scheme.cases))]
    while waiting := [ladder for ladder in ladders if ladder.last_open]:
        groups = defaultdict(list)
        for ladder in waiting:
            groups[ladder.grids[0], tuple(ladder.wanted())].append(ladder)
        for (grid, frames), members in groups.items():
            outcomes = _attempt(scheme, [ladder.index for ladder in members], grid, np.array(frames))
            for ladder, outcome in zip(members, outcomes, strict=True):
                ladder.take(outcome)
    return [ladder.solution for ladder in ladders]


class Ladder:
    """One case's way up its grids. Early frames have the thinnest layers, so finer grids often need only those."""

    def __init__(self, scheme: Scheme, index: int) -> None:
        self.scheme = scheme
        self.index = index
        self.grids = list(scheme.grids(index))
        self.last_open = len(scheme.cases[index].times) - 1  # every later frame is settled
        self.compared = np.unique([1, *(self.last_open * np.linspace(0, 1, COMPARED_FRAMES) ** 2).round().astype(int)])
        self.coarser: np.ndarray | BlowUp | None = None  # at the compared frames
        self.gap = math.inf
        self.least_spread: np.ndarray | float = 0.0
        self.solution = Solution(np.empty(0), error=0)

    def wanted(self) -> np.ndarray:
        """The frames to solve for next. With nothing to compare them with, none can be final."""
        return np.arange(self.last_open + 1) if isinstance(self.coarser, np.ndarray) else self.compared

    def take(self, outcome: Solution | BlowUp) -> None:
        if isinstance(outcome, BlowUp):
            self._take_blow_up(outcome)
        elif not isinstance(self.coarser, np.ndarray):
            self._climb(outcome.frames)
        else:
            frames = outcome.frames[self.compared]
            lost = np.broadcast_to(outcome.lost, len(outcome.frames))[self.compared]
            self.least_spread = np.maximum(self.least_spread, NEGLIGIBLE * frames.std((1, 2)).max(0))
            self._settle(outcome.frames, spread_errors(self.coarser, frames, lost, self.least_spread))
            if self.last_open:
                self._climb(frames[: len(self.compared)])

    def _settle(self, frames: np.ndarray, gaps: np.ndarray) -> None:
        """Keep the frames from the first compared one after which the two grids always agree."""
        gaps[0] = 0
        self.gap = gaps.max()
        apart = np.flatnonzero(gaps > self.scheme.tolerance)
        agreed = apart[-1] + 1 if len(apart) else 0  # a place among the compared frames
        if agreed == len(gaps):
            return
        film = self.solution.frames if self.solution.frames.size else frames
        film[: len(frames)] = frames
        self.solution = Solution(film, error=max(self.solution.error, gaps[agreed:].max()), grid=self.grids[0])
        if self.compared[agreed] > self.compared[max(agreed - 1, 0)] + 1:
            agreed += 1  # the frames before it are open too
        self.compared = self.compared[:agreed]
        self.last_open = self.compared[-1] if agreed else 0

    def _take_blow_up(self, blow_up: BlowUp) -> None:
        earlier = self.coarser.time if isinstance(self.coarser, BlowUp) else math.inf
        confirmed = math.isclose(earlier, blow_up.time, rel_tol=SAME_BLOW_UP) or len(self.grids) == 1
        if confirmed and self.scheme.may_blow_up(self.index):
            raise blow_up
        self._climb(blow_up)

    def _climb(self, outcome: np.ndarray | BlowUp) -> None:
        self.coarser = outcome
        grid = self.grids.pop(0)
        if not self.grids:
            size = f"about {self.gap:.1%}" if self.gap < 1 else "large"
            raise PdeTextError(
                f"The solution has fronts or layers too thin to resolve: on the finest grid allowed, {grid} a side, "
                f"its error is still {size}. Use more diffusion, a smoother state or a lower resolution, or pass "
                "grid= to accept one grid's answer unchecked."
            )


def spread_errors(
    frames: np.ndarray, truth: np.ndarray, least: np.ndarray | float = 0.0, least_spread: np.ndarray | float = 0.0
) -> np.ndarray:
    """Each frame's, in its worst channel. Both are (time, x, y, channel), from the initial state on."""
    truth = truth.astype(float)
    error = np.maximum(np.sqrt(np.square(frames - truth).mean((1, 2))), np.reshape(least, (-1, 1)))
    return np.nan_to_num(error / np.maximum(spread_of(truth), least_spread), nan=np.inf).max(1)


def spread_error(frames: np.ndarray, truth: np.ndarray) -> float:
    return float(spread_errors(frames, truth).max())


def _attempt(scheme: Scheme, indices: list[int], grid: int, frames: Frames) -> list[Solution | BlowUp]:
    try:
        return list(scheme.solve(indices, grid, frames))
    except BlowUp as blow_up:
        if len(indices) == 1:
            return [blow_up]
        return [_attempt(scheme, [index], grid, frames)[0] for index in indices]
