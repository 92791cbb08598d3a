"""What every scheme is asked and what it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Shape

# A number, a `Formula`, a NumPy function of (x, y), or an array (x, y[, channel]) at the resolution asked for.
type Field = float | Callable[[np.ndarray, np.ndarray], np.ndarray] | np.ndarray
type Frames = slice | np.ndarray
ALL = slice(None)


@dataclass(frozen=True)
class Output:
    """What is wanted of a whole batch."""

    resolution: Shape = (64, 64)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    velocities: bool = False  # of shallow water, as two more channels
    smooth: bool = False  # the initial states are known to hide nothing fine, so they are sampled more coarsely


@dataclass(frozen=True, eq=False)
class Case:
    """One problem, ready to solve."""

    problem: Problem
    initial: Field
    times: np.ndarray  # rising from 0; infinite for a steady state. A batch's cases have equally many

    def at(self, frames: Frames) -> Case:
        return Case(self.problem, self.initial, self.times[frames])


class Solution(NamedTuple):
    frames: np.ndarray  # (time, x, y, channel), from the initial state on
    lost: np.ndarray | float = 0.0  # the root mean square, in each frame, of the input that the grid could not hold
    error: float = math.nan  # the spread error, as estimated by refinement
    grid: int = 0  # the finest that refinement took


class Scheme:
    """Made once for a batch, then solved on one grid after another until two agree."""

    tolerance = 0.004  # between two grids, which leaves the finer one within 0.5%
    offset = 0.5  # of each value's place in its cell: 0.5 for an average, 0 for a point at the corner

    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        self.cases = cases
        self.output = output

    def grids(self, index: int) -> Sequence[int]:
        """The cells or modes a side to try for one case, coarsest first."""
        raise NotImplementedError

    def may_blow_up(self, index: int) -> bool:
        """Whether the true solution can. If not, a blow-up only shows that the grid was too coarse."""
        return True

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        """These cases at these of their times, which include the first."""
        raise NotImplementedError


class BlowUp(PdeTextError):
    """The state grew without bound on this grid, which a finer one may or may not confirm."""

    def __init__(self, time: float, advice: str = "Ask for an earlier time, or check the terms' signs.") -> None:
        super().__init__(time, advice)
        self.time = time
        self.advice = advice

    def __str__(self) -> str:
        return f"The solution blew up near t = {self.time:.3g}. {self.advice}"


def too_many_steps(needed: float, limit: float) -> PdeTextError:
    return PdeTextError(
        f"This problem would need about {needed:.2g} time steps, and the limit on this grid is {limit:,.0f}. "
        "Use a shorter time, smaller coefficients or a smaller initial state."
    )
