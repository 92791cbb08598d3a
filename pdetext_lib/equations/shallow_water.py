"""The shallow-water equations on [-2.5, 2.5]² over a flat bed, from rest, with zero-gradient outflow walls.

MUSCL-Hancock finite volumes with the monotonised-central limiter and HLL fluxes. Only the height is returned.
The bed must stay wet.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.equations.boundaries import Neumann
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry
from pdetext_lib.equations.system import Job, System, Values, dihedral
from pdetext_lib.errors import PdeTextError, check_number
from pdetext_lib.numerics.grids import Domain, cell_averages, per_sample
from pdetext_lib.numerics.marching import march
from pdetext_lib.numerics.random_fields import Field

COURANT = 0.95  # summed over both axes
SAMPLES_PER_CELL = 4
EDGE_WIDTH = 5 / 512  # one sample, so that a cell's average moves smoothly with the radius


def dam(radius: float, height: float = 2.0, centre: Sequence[float] = (0.0, 0.0)) -> Field:
    def field(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        distance = np.sqrt((x[:, :1] - centre[0]) ** 2 + (y[:1] - centre[1]) ** 2)
        return 1 + (height - 1) * np.clip(0.5 + (radius - distance) / EDGE_WIDTH, 0, 1)

    return field


@dataclass(frozen=True)
class ShallowWater(System):
    gravity: float = 1.0

    name = "shallow_water"
    entry = Entry({"gravity": Range(0.5, 1.5)}, ("neumann",))
    domain = Domain(-2.5, 2.5)
    boundary = Neumann(0.0)

    def __post_init__(self) -> None:
        check_number("gravity", self.gravity, above=0)

    @classmethod
    def draw(cls, rng: np.random.Generator, suite: str) -> Self:
        return cls() if suite == "paper" else super().draw(rng, suite)

    def draw_initial(self, rng: np.random.Generator, suite: str) -> Field:
        radius = rng.uniform(0.3, 0.7)
        return dam(radius) if suite == "paper" else dam(radius, rng.uniform(1.5, 2.5), list(rng.uniform(-1, 1, 2)))

    def sentences(self) -> dict[str, str]:
        return {
            "": "The shallow-water equations are a hyperbolic system for a thin layer of fluid with a free surface.",
            "B": "The walls follow a homogeneous Neumann condition, so waves flow out freely.",
            "C": f"The gravitational acceleration is {self.gravity:.6g}.",
            "Q": "A round dam breaks, and a ring of waves travels outward.",
        }

    def grid(self, initial: np.ndarray) -> int:
        return 128

    def on_grid(self, initial: Field | np.ndarray, size: int) -> np.ndarray:
        if isinstance(initial, np.ndarray):
            height = np.kron(initial, np.ones((size // len(initial),) * 2))  # a spline would ring at a dam
        else:
            height = cell_averages(torch.tensor(initial(*self.domain.mesh(size * SAMPLES_PER_CELL))), size).numpy()
        if height.min() <= 0:
            raise PdeTextError(f"The water's height must be positive everywhere, but falls to {height.min():.3g}.")
        return height

    @staticmethod
    def symmetric(values: Values, frames: np.ndarray, rng: np.random.Generator) -> tuple[Values, np.ndarray]:
        return values, dihedral(frames, *rng.random(3) < 0.5)

    @classmethod
    def integrate(cls, systems: Sequence[Self], states: Tensor, job: Job) -> Tensor:
        gravity = per_sample([s.gravity for s in systems], states, 2)
        spacing = (cls.domain.high - cls.domain.low) / states.shape[-1]

        def rate(state: Tensor) -> Tensor:
            height, along_x, along_y = state.unbind(1)
            speed = (along_x.abs() + along_y.abs()) / height + 2 * torch.sqrt(gravity * height)
            return job.refinement * speed.amax((1, 2)) / (COURANT * spacing)

        def stepper(dt: Tensor) -> Callable[[Tensor], Tensor]:
            ratio = dt.view(-1, 1, 1) / spacing
            return lambda state: _step(torch.nn.functional.pad(state, (2, 2, 2, 2), "replicate"), gravity, ratio)

        at_rest = torch.stack([states, torch.zeros_like(states), torch.zeros_like(states)], 1)
        return march(at_rest, job.times, rate, stepper, lambda state: cell_averages(state[:, 0], job.resolution), 4)


def _step(padded: Tensor, gravity: Tensor, ratio: Tensor) -> Tensor:
    cells = torch.cat([padded[:, :1], padded[:, 1:] / padded[:, :1]], 1)
    centre = cells[..., 1:-1, 1:-1]
    half_x = _half_slope(centre - cells[..., :-2, 1:-1], cells[..., 2:, 1:-1] - centre)
    half_y = _half_slope(centre - cells[..., 1:-1, :-2], cells[..., 1:-1, 2:] - centre)
    (h, u, v), (hx, ux, vx), (hy, uy, vy) = centre.unbind(1), half_x.unbind(1), half_y.unbind(1)
    drift = [u * hx + v * hy + h * (ux + vy), u * ux + v * uy + gravity * hx, u * vx + v * vy + gravity * hy]
    middle = centre - ratio[:, None] * torch.stack(drift, 1)
    across_x = _flux((middle + half_x)[..., :-1, 1:-1], (middle - half_x)[..., 1:, 1:-1], gravity, 1)
    across_y = _flux((middle + half_y)[..., 1:-1, :-1], (middle - half_y)[..., 1:-1, 1:], gravity, 2)
    outflow = (across_x[..., 1:, :] - across_x[..., :-1, :]) + (across_y[..., 1:] - across_y[..., :-1])
    return padded[..., 2:-2, 2:-2] - ratio[:, None] * outflow


def _half_slope(behind: Tensor, ahead: Tensor) -> Tensor:
    low, high = torch.maximum(behind, ahead).clamp_(max=0), torch.minimum(behind, ahead).clamp_(min=0)
    return (behind + ahead).mul_(0.25).clamp_(low, high)


def _flux(left: Tensor, right: Tensor, gravity: Tensor, normal: int) -> Tensor:
    """The HLL flux between states (height, u, v), through faces whose normal is velocity component `normal`."""
    h_left, h_right, u_left, u_right = left[:, 0], right[:, 0], left[:, normal], right[:, normal]
    c_left, c_right = torch.sqrt(gravity * h_left), torch.sqrt(gravity * h_right)
    slow = torch.minimum(u_left - c_left, u_right - c_right).clamp_(max=0)
    fast = torch.maximum(u_left + c_left, u_right + c_right).clamp_(min=0)
    share_left, share_right = fast / (fast - slow) * h_left, slow / (slow - fast) * h_right
    mass_left, mass_right = share_left * (u_left - slow), share_right * (u_right - fast)
    fluxes = [mass_left + mass_right] + [mass_left * left[:, i] + mass_right * right[:, i] for i in (1, 2)]
    fluxes[normal] = fluxes[normal] + 0.5 * gravity * (share_left * h_left + share_right * h_right)
    return torch.stack(fluxes, 1)
