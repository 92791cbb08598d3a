"""Solve on finer and finer grids, until two in a row agree."""

import math
from collections import defaultdict

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.solvers.sampling import spread_of
from pdetext_lib.solvers.scheme import BlowUp, Scheme, Solution

COMPARED_FRAMES = 12
SAME_BLOW_UP = 0.03  # two grids that blow up at times this close show a real blow-up


def refined(scheme: Scheme) -> list[Solution]:
    """Each case's solution, with its error estimated from the grid before. Cases on the same grid go together."""
    ladders = {index: list(scheme.grids(index)) for index in range(len(scheme.cases))}
    coarser: dict[int, Solution | BlowUp] = {}
    done: dict[int, Solution] = {}
    while waiting := [index for index in ladders if index not in done]:
        by_grid = defaultdict(list)
        for index in waiting:
            by_grid[ladders[index].pop(0)].append(index)
        for grid, indices in by_grid.items():
            for index, outcome in zip(indices, _attempt(scheme, indices, grid), strict=True):
                earlier = coarser.get(index)
                error = _error(earlier, outcome)
                if isinstance(outcome, BlowUp):
                    confirmed = isinstance(earlier, BlowUp) and math.isclose(
                        earlier.time, outcome.time, rel_tol=SAME_BLOW_UP
                    )
                    if scheme.may_blow_up(index) and (confirmed or not ladders[index]):
                        raise outcome
                elif error <= scheme.tolerance:
                    done[index] = Solution(outcome.frames, error)
                if index not in done and not ladders[index]:
                    raise _unresolved(grid, error)
                coarser[index] = outcome
    return [done[index] for index in ladders]


def spread_error(frames: np.ndarray, truth: np.ndarray) -> float:
    """The worst of any frame and channel. Both are (time, x, y, channel), from the initial state on."""
    truth = truth.astype(float)
    error = np.sqrt(np.square(frames - truth).mean((1, 2)))
    return float((error / spread_of(truth)).max())


def _attempt(scheme: Scheme, indices: list[int], grid: int) -> list[Solution | BlowUp]:
    try:
        return list(scheme.solve(indices, grid))
    except BlowUp as blow_up:
        if len(indices) == 1:
            return [blow_up]
        return [_attempt(scheme, [index], grid)[0] for index in indices]


def _error(coarse: Solution | BlowUp | None, fine: Solution | BlowUp) -> float:
    if not (isinstance(coarse, Solution) and isinstance(fine, Solution)):
        return math.inf
    # Early frames have the thinnest layers, so they are compared most closely.
    last = len(fine.frames) - 1
    frames = np.unique((last * np.linspace(0, 1, COMPARED_FRAMES) ** 2).round().astype(int))
    return max(spread_error(coarse.frames[frames], fine.frames[frames]), fine.error)


def _unresolved(grid: int, error: float) -> PdeTextError:
    size = f"about {error:.1%}" if error < 1 else "large"
    return PdeTextError(
        f"The solution has fronts or layers too thin to resolve: on the finest grid allowed, {grid} a side, its error "
        f"is still {size}. Use more diffusion, a smoother state or a lower resolution, or pass grid= to accept one "
        "grid's answer unchecked."
    )
