"""u_t = β∇²u − u(αx u_x + αy u_y) on [-0.5, 0.5]².

Second-order central differences in skew-symmetric form, and a three-stage, second-order Runge-Kutta step whose
stability region is stretched along the real axis. Central differences must resolve each shock, so the grid follows
the Péclet number, and a system too close to inviscid is refused.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.equations.boundaries import Boundary, Periodic
from pdetext_lib.equations.heat import Diffusing, Heat
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry
from pdetext_lib.equations.system import Job
from pdetext_lib.errors import PdeTextError, check_number
from pdetext_lib.numerics.device import fused
from pdetext_lib.numerics.grids import cell_averages, per_sample
from pdetext_lib.numerics.marching import march

STAGES = (1 / 6, 1 / 2, 1.0)
REAL_LIMIT = 4.2  # the stages are stable to 4.52
COURANT = 0.9
MAX_PECLET = 4000


@dataclass(frozen=True)
class Burgers(Diffusing):
    diffusivity: float
    advection_x: float
    advection_y: float
    boundary: Boundary = field(default_factory=Periodic)

    name = "burgers"
    entry = Entry(
        Heat.entry.parameters | {"advection_x": Range(-1, 1), "advection_y": Range(-1, 1)}, Heat.entry.boundaries
    )

    def __post_init__(self) -> None:
        check_number("diffusivity", self.diffusivity, above=0)
        check_number("advection_x", self.advection_x)
        check_number("advection_y", self.advection_y)
        self.check_boundary()

    def sentences(self) -> dict[str, str]:
        advective = math.hypot(self.advection_x, self.advection_y) > 200 * self.diffusivity
        return {
            "": "Burgers' equation is a second-order conservation law whose solutions can steepen into shocks.",
            "B": self.boundary.sentence(),
            "C": f"The advection coefficient is {self.advection_x:.6g} along x and {self.advection_y:.6g} along y, "
            f"and the diffusivity is {self.diffusivity:.6g}.",
            "Q": "Advection dominates, so unlike in the heat equation, sharp fronts will form."
            if advective
            else "Diffusion dominates, so much as in the heat equation, the field grows smoother.",
        }

    def grid(self, initial: np.ndarray) -> int:
        peak = max(abs(initial).max(), abs(self.boundary.value))
        peclet = peak * math.hypot(self.advection_x, self.advection_y) / self.diffusivity
        if peclet > MAX_PECLET:
            raise PdeTextError(
                f"Amplitude × advection / diffusivity is {peclet:.3g}; above {MAX_PECLET} the shocks are too thin "
                "to resolve. Raise the diffusivity, or lower the advection or the initial amplitude."
            )
        return round(max(128, 13.5 * math.sqrt(peclet), self.wall_grid(initial)))

    @classmethod
    def integrate(cls, systems: Sequence[Self], states: Tensor, job: Job) -> Tensor:
        size, kind = states.shape[-1], systems[0].boundary.name
        rows = [[s.diffusivity * size**2, s.advection_x * size / 6, s.advection_y * size / 6] for s in systems]
        weights = states.new_tensor(rows)
        diffusive, advective = 8 * weights[:, 0] / REAL_LIMIT, 6 * weights[:, 1:].abs().sum(1) / COURANT

        # The state is flat, with a ring of ghost cells: ghost = sign × source + offset.
        cell = torch.arange((size + 2) ** 2, device=states.device).view(size + 2, -1)
        ghosts, sources = (_ring(cell, *at) for at in ((0, -1), (-2, 1) if kind == "periodic" else (1, -2)))
        sign = per_sample([-1 if kind == "dirichlet" else 1] * len(systems), states, 1)
        offset = per_sample([s.boundary.value * (2 if kind == "dirichlet" else 1 / size) for s in systems], states, 1)
        padded = torch.nn.functional.pad(states, (1, 1, 1, 1)).flatten(1)
        padded[:, ghosts] = sign * padded[:, sources] + offset
        wall = offset[:, 0].abs() / 2
        step = fused(_step) if job.compile else _step

        def interior(state: Tensor) -> Tensor:
            return state.view(-1, size + 2, size + 2)[:, 1:-1, 1:-1]

        def rate(state: Tensor) -> Tensor:
            peak = torch.maximum(interior(state).abs().amax((1, 2)), wall)
            return job.refinement * torch.hypot(diffusive, advective * peak)

        def stepper(dt: Tensor) -> Callable[[Tensor], Tensor]:
            scaled = weights * dt[:, None]
            return lambda state: step(state, size + 2, scaled, ghosts, sources, sign, offset)

        return march(padded, job.times, rate, stepper, lambda state: cell_averages(interior(state), job.resolution))


def _ring(cell: Tensor, low: int, high: int) -> Tensor:
    return torch.cat([cell[low, 1:-1], cell[high, 1:-1], cell[1:-1, low], cell[1:-1, high]])


def _step(
    start: Tensor, row: int, weights: Tensor, ghosts: Tensor, sources: Tensor, sign: Tensor, offset: Tensor
) -> Tensor:
    u = start
    for fraction in STAGES:
        diffusion, along_x, along_y = (fraction * weights[:, i, None] for i in range(3))
        here, west, east = u[:, row:-row], u[:, : -2 * row], u[:, 2 * row :]
        south, north = u[:, row - 1 : -row - 1], u[:, row + 1 : 1 - row]
        sum_x, sum_y = (east + west).add_(here), (north + south).add_(here)
        change = (sum_x + sum_y).sub_(6 * here).mul_(diffusion)
        change -= sum_x.mul_(east - west).mul_(along_x)
        change -= sum_y.mul_(north - south).mul_(along_y)
        u = torch.cat([start[:, :row], change.add_(start[:, row:-row]), start[:, -row:]], 1)
        u[:, ghosts] = sign * u[:, sources] + offset
    return u
