"""Incompressible flow on a periodic square, as its vorticity."""

import math
from typing import Any

import numpy as np

from pdetext_lib.equations.family import Family
from pdetext_lib.equations.random_fields import gaussian_field, stretched
from pdetext_lib.equations.ranges import Range
from pdetext_lib.problems.problem import DEFAULTS, Problem
from pdetext_lib.problems.terms import DiagonalForcing, Viscosity
from pdetext_lib.problems.walls import Row
from pdetext_lib.solvers.scheme import Field
from pdetext_lib.solvers.vorticity import Vorticity

PAPER_VISCOSITIES = (1e-8, 5e-8, 1e-7, 1e-6, 5e-6, 1e-5, 5e-5)
PAPER_AMPLITUDES = (0.001, 0.005, 0.01, 0.05, 0.1)
CORRELATION = 7.0  # τ of the random field in Li et al., arXiv 2010.08895
TOP_MODE = 85  # the finest that the benchmark's grid keeps
USUAL = DEFAULTS["navier_stokes"]


def NavierStokes(viscosity: float, forcing_amplitude: float, **setting: Any) -> Problem:
    """w_t + v·∇w = viscosity ∇²w + forcing_amplitude (sin 2π(x + y) + cos 2π(x + y)), with w = ∂v_y/∂x − ∂v_x/∂y.

    By default it runs on the periodic [0, 1)² until t = 10; `setting` is `Problem`'s `domain`, `initial` and `time`.
    For another forcing, give `Problem` a `Forcing`.
    """
    return Problem([Viscosity(viscosity), DiagonalForcing(forcing_amplitude)], **setting)


def random_spectrum(k2: np.ndarray) -> np.ndarray:
    return math.sqrt(2) * CORRELATION**1.5 * (4 * np.pi**2 * k2 + CORRELATION**2) ** -1.25


class FlowFamily(Family):
    scheme = Vorticity
    suite_grid = 256

    def draw(self, rng: np.random.Generator, suite: str = "varied") -> Row:
        if suite != "paper" or self.parameters != NAVIER_STOKES.parameters:
            return super().draw(rng)
        viscosity = float(rng.choice(PAPER_VISCOSITIES))
        amplitude = float(rng.choice(PAPER_AMPLITUDES))
        return {"boundary": "periodic", "viscosity": viscosity, "forcing_amplitude": amplitude}

    def draw_initial(self, problem: Problem, rng: np.random.Generator, suite: str) -> Field:
        return stretched(gaussian_field(rng, TOP_MODE, random_spectrum), USUAL.domain, problem.domain)

    def symmetric(self, row: Row, frames: np.ndarray, rng: np.random.Generator) -> tuple[Row, np.ndarray]:
        # The forcing is √2 sin 2π(x + y + 1/8). Reflections negate vorticity, and so does half a period's shift.
        size = frames.shape[1]
        if size % 4:
            return row, frames
        shift = int(rng.integers(size))
        diagonal = 0  # the shifts along x and y together
        if rng.random() < 0.5:
            frames = -frames.swapaxes(1, 2)
            diagonal += size // 2
        if rng.random() < 0.5:
            frames = frames[:, ::-1, ::-1]
            diagonal += size // 4 + 2
        return row, np.roll(frames, (shift, diagonal - shift), (1, 2))


NAVIER_STOKES = FlowFamily(
    {"viscosity": Range(1e-8, 5e-5, log=True), "forcing_amplitude": Range(0.001, 0.1, log=True)},
    ("periodic",),
    name="navier_stokes",
    domain=USUAL.domain,
    duration=USUAL.time,
)
