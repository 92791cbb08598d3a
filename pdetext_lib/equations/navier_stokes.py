"""w_t + (u, v)·∇w = ν∇²w + A(sin 2π(x+y) + cos 2π(x+y)) on the periodic [0, 1)², with (u, v) = (ψ_y, −ψ_x), −∇²ψ = w.

Pseudo-spectral with 2/3 dealiasing, and integrating-factor RK4 at a step chosen from the flow. With W = u + iv the
advection term is Im((∂x − i∂y)² W²) / 2, which costs two transforms instead of five.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.equations.boundaries import Periodic
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry
from pdetext_lib.equations.system import Job, System, Values
from pdetext_lib.errors import check_number
from pdetext_lib.numerics.grids import Domain, per_sample
from pdetext_lib.numerics.marching import march
from pdetext_lib.numerics.random_fields import Field, gaussian_field

PAPER_VISCOSITIES = (1e-8, 5e-8, 1e-7, 1e-6, 5e-6, 1e-5, 5e-5)
PAPER_AMPLITUDES = (0.001, 0.005, 0.01, 0.05, 0.1)
COURANT = 2.8  # RK4 is stable to 2.83
LONGEST_STEP = 0.1


@dataclass(frozen=True)
class NavierStokes(System):
    viscosity: float
    forcing_amplitude: float

    name = "navier_stokes"
    entry = Entry(
        {"viscosity": Range(1e-8, 5e-5, log=True), "forcing_amplitude": Range(0.001, 0.1, log=True)}, ("periodic",)
    )
    domain = Domain(0, 1, "points")
    duration = 10.0
    boundary = Periodic()

    def __post_init__(self) -> None:
        check_number("viscosity", self.viscosity, at_least=0)
        check_number("forcing_amplitude", self.forcing_amplitude)

    @classmethod
    def draw(cls, rng: np.random.Generator, suite: str) -> Self:
        if suite == "paper":
            return cls(float(rng.choice(PAPER_VISCOSITIES)), float(rng.choice(PAPER_AMPLITUDES)))
        return super().draw(rng, suite)

    def draw_initial(self, rng: np.random.Generator, suite: str) -> Field:
        return gaussian_field(rng, 85, lambda k2: math.sqrt(2) * 7**1.5 * (4 * np.pi**2 * k2 + 7**2) ** -1.25)

    def sentences(self) -> dict[str, str]:
        viscous = (
            "Viscosity is low, so the flow turns chaotic and fills with fine filaments.",
            "Viscosity is moderate, so some fine structure appears.",
            "Viscosity is high, so fine structure is smoothed away.",
        )[(self.viscosity >= 1e-7) + (self.viscosity > 2e-6)]
        forced = (
            "The forcing is weak and barely steers the flow.",
            "The forcing is moderate and partly steers the flow.",
            "The forcing is strong and largely steers the flow.",
        )[(abs(self.forcing_amplitude) > 0.004) + (abs(self.forcing_amplitude) > 0.02)]
        return {
            "": "The incompressible Navier-Stokes equations govern a viscous fluid of uniform density, "
            "and the field shown is its vorticity, the local rate of spin.",
            "B": self.boundary.sentence(),
            "C": f"The viscosity is {self.viscosity:.6g}, and a steady sinusoidal forcing along the diagonal "
            f"has amplitude {self.forcing_amplitude:.6g}.",
            "Q": f"{viscous} {forced}",
        }

    @staticmethod
    def symmetric(values: Values, frames: np.ndarray, rng: np.random.Generator) -> tuple[Values, np.ndarray]:
        # The forcing is √2 sin 2π(x + y + 1/8). Reflections negate vorticity, and so does half a period's shift.
        size = frames.shape[1]
        if size % 4:
            return values, frames
        shift, total = int(rng.integers(size)), 0
        if rng.random() < 0.5:
            frames, total = -frames.swapaxes(1, 2), size // 2
        if rng.random() < 0.5:
            frames, total = frames[:, ::-1, ::-1], total + size // 4 + 2
        return values, np.roll(frames, (shift, total - shift), (1, 2))

    @classmethod
    def integrate(cls, systems: Sequence[Self], states: Tensor, job: Job) -> Tensor:
        # The state holds modes −top..top. Transforming it uncentred only multiplies the field by a known phase,
        # and the modes of a square then lie at top..3·top, so nothing has to be shuffled.
        size = states.shape[-1]
        top = (size - 1) // 3
        k = 2 * torch.pi * torch.arange(-top, top + 1).to(states)
        kx, ky = k[:, None], k[None, :]
        k2 = kx**2 + ky**2
        to_velocity = (kx + 1j * ky) / k2.clamp(min=1)
        to_tendency = -0.25j * (kx - 1j * ky) ** 2 / size**2
        turn = torch.exp(-2j * torch.pi * (top * torch.arange(size, dtype=torch.float64) % size) / size)
        phase = (turn[:, None] * turn).to(to_velocity)
        viscosity = per_sample([s.viscosity for s in systems], states, 2)
        amplitude = per_sample([s.forcing_amplitude for s in systems], states, 0)
        padded = to_velocity.new_zeros(states.shape)

        def in_space(modes: Tensor, factor: Tensor) -> Tensor:
            torch.mul(modes, factor, out=padded[:, : len(k), : len(k)])
            return torch.fft.ifft2(padded, norm="forward")

        def tendency(w: Tensor) -> Tensor:
            velocity = in_space(w, to_velocity)
            half = torch.fft.fft2(velocity.mul_(velocity))[:, top : 3 * top + 1, top : 3 * top + 1] * to_tendency
            half[:, top + 1, top + 1] += forcing
            return half.flip(1, 2).conj_physical_().add_(half)

        def rate(w: Tensor) -> Tensor:
            velocity = torch.view_as_real(in_space(w, to_velocity).mul_(phase)).abs_()
            speed = (velocity[..., 0] + velocity[..., 1]).amax((1, 2)) + amplitude.abs() * LONGEST_STEP
            return job.refinement * (speed * k[-1] / COURANT).clamp(min=0.999 / LONGEST_STEP)

        def stepper(steps: Tensor) -> Callable[[Tensor], Tensor]:
            dt = steps.view(-1, 1, 1)
            decay = torch.exp(-viscosity * dt / 2 * k2).to(phase.dtype)

            def step(w: Tensor) -> Tensor:
                middle, first = decay * w, tendency(w).mul_(decay)
                second = tendency(torch.addcmul(middle, first, half_dt))
                third = tendency(torch.addcmul(middle, second, half_dt))
                fourth = tendency(torch.addcmul(middle, third, half_dt, value=2).mul_(decay))
                inner = middle.addcmul_(first.add_(second.add_(third), alpha=2), half_dt, value=1 / 3)
                return inner.mul_(decay).addcmul_(fourth, half_dt, value=1 / 3)

            half_dt = (dt / 2).to(phase.dtype)
            return step

        def observe(w: Tensor) -> Tensor:
            field = cls.domain.coarsen(in_space(w, phase.new_ones(())), job.resolution)
            return (field * cls.domain.coarsen(phase, job.resolution)).real

        forcing = amplitude * (0.5 - 0.5j)
        start = torch.fft.fft2(states * phase.conj(), norm="forward")[:, : len(k), : len(k)]
        return march((start + start.flip(1, 2).conj()) / 2, job.times, rate, stepper, observe)
