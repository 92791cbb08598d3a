"""u_t = β∇²u on [-0.5, 0.5]², solved mode by mode: exact in time, so there is no step to choose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.equations.boundaries import BOUNDARIES, Boundary, Periodic
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry
from pdetext_lib.equations.system import Job, System, Values, dihedral
from pdetext_lib.errors import check_number
from pdetext_lib.numerics.grids import Domain, cell_averages, per_sample
from pdetext_lib.numerics.modes import diffuse
from pdetext_lib.numerics.random_fields import Field, varied_field


def central_bump(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The `paper` suite's one initial state, exp(−100(x² + y²))."""
    return np.maximum(np.exp(-100 * x[:, :1] ** 2), 1e-8) * np.maximum(np.exp(-100 * y[:1] ** 2), 1e-8)


class Diffusing(System):
    """What heat and Burgers share."""

    domain = Domain(-0.5, 0.5)
    diffusivity: float

    def wall_grid(self, initial: np.ndarray) -> float:
        """Cells that central differences need for the thin layer where the state jumps to a fixed wall value."""
        if self.boundary.name != "dirichlet":
            return 0
        jump = np.mean((np.array([initial[0], initial[-1], initial[:, 0], initial[:, -1]]) - self.boundary.value) ** 2)
        share = jump / (np.mean(initial**2) + 0.01 * jump + 1e-30)
        return 387 * (share * 0.001 / max(self.diffusivity, 5e-4)) ** 0.25

    def draw_initial(self, rng: np.random.Generator, suite: str) -> Field:
        return central_bump if suite == "paper" else varied_field(rng, self.boundary.name == "periodic")

    @staticmethod
    def symmetric(values: Values, frames: np.ndarray, rng: np.random.Generator) -> tuple[Values, np.ndarray]:
        flip_x, flip_y, swap, negate = rng.random(4) < 0.5
        sign, changed = -1 if negate else 1, dict(values)
        if "boundary_value" in values:
            changed["boundary_value"] *= sign
        if "advection_x" in values:
            along = values["advection_x"] * sign * (-1) ** flip_x, values["advection_y"] * sign * (-1) ** flip_y
            changed["advection_x"], changed["advection_y"] = map(float, along[::-1] if swap else along)
        return changed, sign * dihedral(frames, flip_x, flip_y, swap)


@dataclass(frozen=True)
class Heat(Diffusing):
    diffusivity: float
    boundary: Boundary = field(default_factory=Periodic)

    name = "heat"
    entry = Entry({"boundary_value": Range(-0.1, 0.1), "diffusivity": Range(0.001, 0.01)}, tuple(BOUNDARIES))

    def __post_init__(self) -> None:
        check_number("diffusivity", self.diffusivity, at_least=0)
        self.check_boundary()

    def sentences(self) -> dict[str, str]:
        return {
            "": "The heat equation is a linear, parabolic law for a quantity that spreads through a region.",
            "B": self.boundary.sentence(),
            "C": f"The diffusivity is {self.diffusivity:.6g}.",
            "Q": f"Diffusion is {'strong' if self.diffusivity > 0.005 else 'weak'} here, "
            "and the field grows smoother with time.",
        }

    def grid(self, initial: np.ndarray) -> int:
        return max(192, round(0.7 * self.wall_grid(initial)))

    @classmethod
    def integrate(cls, systems: Sequence[Self], states: Tensor, job: Job) -> Tensor:
        kind = systems[0].boundary.name
        spreads = per_sample([s.diffusivity for s in systems], states, 1) * states.new_tensor(job.times[1:])
        if kind == "periodic":
            return diffuse(states, kind, spreads, job.resolution)
        # Take away a solution that meets the wall condition: v for a value, v(x² + y² + 4βt) for a gradient.
        value = per_sample([s.boundary.value for s in systems], states, 2)
        if kind == "dirichlet":
            return diffuse(states - value, kind, spreads, job.resolution).add_(value[:, None])
        squares = torch.as_tensor(cls.domain.axis(states.shape[-1]) ** 2).to(states)
        bowl = value * (squares[:, None] + squares)
        frames = diffuse(states - bowl, kind, spreads, job.resolution)
        return frames.add_(cell_averages(bowl, job.resolution)[:, None]).add_(
            (4 * value * spreads[..., None])[..., None]
        )
