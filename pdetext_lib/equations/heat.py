"""The heat equation, and what the benchmark's scalar families share."""

from typing import Any

import numpy as np

from pdetext_lib.equations.family import Family, dihedral
from pdetext_lib.equations.random_fields import stretched, varied_field
from pdetext_lib.equations.ranges import Range
from pdetext_lib.problems.problem import SCALAR, STEADY, Problem
from pdetext_lib.problems.terms import Diffusion
from pdetext_lib.problems.walls import Row
from pdetext_lib.solvers.scalar import Scalar
from pdetext_lib.solvers.scheme import Field


def Heat(diffusivity: float, boundary: Any = None, **setting: Any) -> Problem:
    """u_t = diffusivity ∇²u, by default between periodic walls on [-0.5, 0.5]² until t = 1.

    `boundary` is `Problem`'s `walls`, and `setting` its `domain`, `initial` and `time`.
    """
    return Problem(Diffusion(diffusivity), boundary, **setting)


def central_bump(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The `paper` suite's one initial state, exp(−100(x² + y²)), without tails so small that they compute slowly."""
    return np.maximum(np.exp(-100 * x[:, :1] ** 2), 1e-8) * np.maximum(np.exp(-100 * y[:1] ** 2), 1e-8)


class ScalarFamily(Family):
    scheme = Scalar

    def draw_initial(self, problem: Problem, rng: np.random.Generator, suite: str) -> Field:
        if problem.time == STEADY:
            return 0.0
        field = central_bump if suite == "paper" else varied_field(rng, any(problem.walls.periodic))
        return stretched(field, SCALAR.domain, problem.domain)

    def symmetric(self, row: Row, frames: np.ndarray, rng: np.random.Generator) -> tuple[Row, np.ndarray]:
        flip_x, flip_y, swap, negate = rng.random(4) < 0.5
        sign = -1 if negate else 1
        changed = dict(row)
        if "boundary_value" in row:
            changed["boundary_value"] *= sign
        if "advection_x" in row:
            along_x = row["advection_x"] * (-sign if flip_x else sign)
            along_y = row["advection_y"] * (-sign if flip_y else sign)
            changed["advection_x"], changed["advection_y"] = (along_y, along_x) if swap else (along_x, along_y)
        return changed, sign * dihedral(frames, flip_x, flip_y, swap)


HEAT = ScalarFamily(
    {"boundary_value": Range(-0.1, 0.1), "diffusivity": Range(0.001, 0.01)},
    ("periodic", "neumann", "dirichlet"),
    name="heat",
)
