"""w_t + (u, v)·∇w = ν∇²w + A(sin 2π(x+y) + cos 2π(x+y)) on the periodic [0, 1)², with (u, v) = (ψ_y, −ψ_x), −∇²ψ = w.

Pseudo-spectral with 2/3 dealiasing, and integrating-factor RK4 at a step chosen from the flow. With W = u + iv the
advection term is Im((∂x − i∂y)² W²) / 2, which costs two transforms instead of five.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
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
from pdetext_lib.numerics.marching import Outlook, march_past
from pdetext_lib.numerics.random_fields import Field, gaussian_field

PAPER_VISCOSITIES = (1e-8, 5e-8, 1e-7, 1e-6, 5e-6, 1e-5, 5e-5)
PAPER_AMPLITUDES = (0.001, 0.005, 0.01, 0.05, 0.1)
COURANT = 2.8  # RK4 is stable to 2.83
LONGEST_STEP = (0.1, 0.25)  # for viscous flows, and for the rest
SMOOTH = 1.5  # viscous e-foldings of the finest mode that a frame may be interpolated across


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
        forcing, damping = amplitude * (0.5 - 0.5j), -viscosity * k2
        complex_damping = damping.to(phase.dtype)
        # Each axis is transformed only where it holds modes. Rows a power of two apart would contend for the cache.
        modes = phase.new_zeros(len(states), len(k), size)
        rows = phase.new_zeros(len(states), size, size + 8)[..., :size]
        smooth_for = np.array([SMOOTH / max(s.viscosity * (2 * np.pi * top) ** 2, 1e-9) for s in systems])
        longest = states.new_tensor(smooth_for.clip(*LONGEST_STEP))

        def velocity_of(w: Tensor) -> Tensor:
            torch.mul(w, to_velocity, out=modes[..., : len(k)])
            rows[:, : len(k)] = torch.fft.ifft(modes, norm="forward")
            return torch.fft.ifft(rows, dim=1, norm="forward")

        def tendency(velocity: Tensor) -> Tensor:
            kept = slice(top, 3 * top + 1)
            half = torch.fft.fft(torch.fft.fft(velocity.mul_(velocity), dim=1)[:, kept])[..., kept] * to_tendency
            half[:, top + 1, top + 1] += forcing
            return half.flip(1, 2).conj_physical_().add_(half)

        def look(w: Tensor) -> Outlook:
            velocity = velocity_of(w)
            parts = torch.view_as_real(velocity.mT * phase).abs_()  # the transform leaves its result transposed
            speed = (parts[..., 0] + parts[..., 1]).amax((1, 2)) + amplitude.abs() * longest / 4
            rate, first = torch.maximum(speed * k[-1] / COURANT, 1 / longest), tendency(velocity)
            return Outlook(torch.addcmul(first, complex_damping, w), job.refinement * rate, partial(step, w, first))

        def step(w: Tensor, first: Tensor, dt: Tensor) -> Tensor:
            half_dt = dt.view(-1, 1, 1) / 2
            decay, half_dt = torch.exp(half_dt * damping).to(phase.dtype), half_dt.to(phase.dtype)
            middle, first = decay * w, decay * first
            second = tendency(velocity_of(torch.addcmul(middle, first, half_dt)))
            third = tendency(velocity_of(torch.addcmul(middle, second, half_dt)))
            fourth = tendency(velocity_of(torch.addcmul(middle, third, half_dt, value=2).mul_(decay)))
            inner = middle.addcmul_(first.add_(second.add_(third), alpha=2), half_dt, value=1 / 3)
            return inner.mul_(decay).addcmul_(fourth, half_dt, value=1 / 3)

        start = torch.fft.fft2(states * phase.conj(), norm="forward")[:, : len(k), : len(k)]
        observe = partial(_at_points, size=job.resolution)
        return march_past((start + start.flip(1, 2).conj()) / 2, job.times, look, observe, smooth_for)


def _at_points(modes: Tensor, size: int) -> Tensor:
    """Centred modes as a field on `size` points a side, where modes that differ by `size` coincide."""
    top = modes.shape[-1] // 2
    aligned = torch.nn.functional.pad(modes, (-top % size, -(top + 1) % size) * 2)
    folded = torch.view_as_real(aligned).unflatten(1, (-1, size)).sum(1).unflatten(2, (-1, size)).sum(2)
    return torch.fft.ifft2(torch.view_as_complex(folded), norm="forward").real
