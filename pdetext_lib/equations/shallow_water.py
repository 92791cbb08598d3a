"""Shallow water over a flat bed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdetext_lib.equations.family import Family, dihedral
from pdetext_lib.equations.random_fields import Field, stretched
from pdetext_lib.equations.ranges import Range
from pdetext_lib.problems.problem import DEFAULTS, Problem
from pdetext_lib.problems.terms import Gravity
from pdetext_lib.problems.walls import Row
from pdetext_lib.solvers.shallow_water import FiniteVolumes

EDGE_WIDTH = 5 / 512  # one sample of the benchmark's grid, so that a cell's average moves smoothly with the radius
USUAL = DEFAULTS["shallow_water"]


def ShallowWater(gravity: float = 1.0, boundary: Any = None, **setting: Any) -> Problem:
    """h_t + ∇·(h v) = 0 and v_t + v·∇v = −gravity ∇h, from rest. The depth h must stay positive.

    By default it runs on [-2.5, 2.5]² until t = 1, and waves leave through the walls; `Reflecting()` keeps them in.
    `setting` is `Problem`'s `domain`, `initial` and `time`.
    """
    return Problem(Gravity(gravity), boundary, **setting)


def dam(radius: float, height: float = 2.0, centre: Sequence[float] = (0.0, 0.0)) -> Field:
    def field(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        distance = np.sqrt((x[:, :1] - centre[0]) ** 2 + (y[:1] - centre[1]) ** 2)
        return 1 + (height - 1) * np.clip(0.5 + (radius - distance) / EDGE_WIDTH, 0, 1)

    return field


class WaterFamily(Family):
    scheme = FiniteVolumes
    suite_grid = 128

    def draw(self, rng: np.random.Generator, suite: str = "varied") -> Row:
        if suite == "paper" and self == SHALLOW_WATER:
            return {"boundary": "neumann", "gravity": 1.0}
        return super().draw(rng)

    def draw_initial(self, problem: Problem, rng: np.random.Generator, suite: str) -> Field:
        radius = rng.uniform(0.3, 0.7)
        field = dam(radius) if suite == "paper" else dam(radius, rng.uniform(1.5, 2.5), list(rng.uniform(-1, 1, 2)))
        return stretched(field, USUAL.domain, problem.domain)

    def symmetric(self, row: Row, frames: np.ndarray, rng: np.random.Generator) -> tuple[Row, np.ndarray]:
        return row, dihedral(frames, *rng.random(3) < 0.5)


SHALLOW_WATER = WaterFamily({"gravity": Range(0.5, 1.5)}, ("neumann",), name="shallow_water", domain=USUAL.domain)
