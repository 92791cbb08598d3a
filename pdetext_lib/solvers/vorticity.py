"""w_t + v·∇w = viscosity ∇²w + forcing on a periodic square, where v = (ψ_y, −ψ_x) and −∇²ψ = w.

Pseudo-spectral with 2/3 dealiasing, stepping exponentially. With V = v_x + i v_y, advection is
v·∇w = Im((∂x − i∂y)² V²) / 2, which takes one complex transform each way. Values are at points, not averages. It breaks
where filaments grow thinner than the finest grid allowed.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.fft import fft, ifft

from pdetext_lib.problems.terms import DiagonalForcing, Forcing, Viscosity
from pdetext_lib.solvers import exponential
from pdetext_lib.solvers.sampling import evaluated
from pdetext_lib.solvers.scheme import ALL, Case, Field, Frames, Output, Scheme, Solution

GRIDS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 768)
SAMPLING = 625  # points a side for a function; no mode looks the same on these as on the grids or the output
SMOOTH_SAMPLING = 256
STEP_ERROR = 0.03  # of the spread, over the modes a side: a finer grid also takes finer steps


class Flow:
    """A case's fields as Fourier series, in `rfft2`'s order."""

    def __init__(self, case: Case, output: Output) -> None:
        problem = case.problem
        self.case = case
        self.output = output
        self.side = problem.domain.width
        self.viscosity = (problem.term(Viscosity) or Viscosity(0)).viscosity
        self.start = evaluated(case.initial, *problem.domain.axes(output.resolution, offset=0), "initial state")
        self.initial = self._series(case.initial, "initial state")
        if forcing := problem.term(Forcing):
            self.forcing = self._series(forcing.forcing, "forcing", SAMPLING)
        else:
            diagonal = problem.term(DiagonalForcing) or DiagonalForcing(0)
            self.forcing = self._series(diagonal.formula(self.side), "forcing", 4)

    def lost(self, grid: int, times: np.ndarray) -> np.ndarray:
        """The size at each time of the modes that this grid is too coarse to hold."""
        top = _top_mode(grid)
        decay = self.viscosity * (2 * np.pi * top / self.side) ** 2 + 1e-300
        fading = _beyond(self.initial, top) * np.exp(-decay * times)
        return fading + _beyond(self.forcing, top) * np.minimum(times, 1 / decay)

    def _series(self, field: Field, name: str, points: int | None = None) -> np.ndarray:
        points = points or (SMOOTH_SAMPLING if self.output.smooth else SAMPLING)
        shape = (points, points) if callable(field) else self.output.resolution
        values = evaluated(field, *self.case.problem.domain.axes(shape, offset=0), name)[..., 0]
        series = np.fft.rfft2(values, norm="forward")
        # An even grid's last mode stands for two on a finer one.
        if shape[1] % 2 == 0:
            series[:, -1] /= 2
        if shape[0] % 2 == 0:
            series[shape[0] // 2] /= 2
            series = np.insert(series, shape[0] // 2, series[shape[0] // 2], axis=0)
        return series


class Vorticity(Scheme):
    offset = 0.0

    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        super().__init__(cases, output)
        self.flows = [Flow(case, output) for case in cases]

    def grids(self, index: int) -> Sequence[int]:
        """From the one before the first that holds the initial state and the forcing."""
        flow = self.flows[index]
        size = _beyond(flow.initial, 0) + _beyond(flow.forcing, 0) * flow.case.times[-1]
        too_coarse = sum(flow.lost(grid, flow.case.times[-1]) > self.tolerance * size for grid in GRIDS[1:-1])
        return GRIDS[too_coarse:]

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        flows = [self.flows[index] for index in indices]
        solutions = []
        times = np.array([flow.case.times[frames] for flow in flows])
        for flow, later in zip(flows, _evolved(flows, times, grid, self.output).cpu().numpy(), strict=True):
            film = np.concatenate([flow.start[None], later[..., None]], dtype=later.dtype)
            solutions.append(Solution(film, flow.lost(grid, flow.case.times[frames])))
        return solutions


def _evolved(flows: list[Flow], times: np.ndarray, grid: int, output: Output) -> Tensor:
    top = _top_mode(grid)
    k = 2 * np.pi * np.arange(-top, top + 1)  # on a unit square: advection does not depend on the side
    kx, ky = k[:, None], k[None, :]
    k2 = kx**2 + ky**2

    def tensor(values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.complex64)).to(output.device)

    to_velocity = tensor(np.pad((kx + 1j * ky) / np.maximum(k2, 1), [(0, 0), (0, grid - len(k))]))
    to_advection = tensor(0.25j * (kx - 1j * ky) ** 2 / grid**2)
    forcing = tensor(np.array([_kept(flow.forcing, top) for flow in flows]))
    # Transforming modes −top..top as if they began at 0 only turns V by a phase, which puts those of V² here.
    kept = slice(top, 3 * top + 1)
    # Each axis is transformed only where it holds modes. Rows a power of two apart would contend for the cache.
    modes = forcing.new_zeros(len(flows), len(k), grid)
    rows = forcing.new_zeros(len(flows), grid, grid + 8)[..., :grid]

    def tendency(w: Tensor) -> Tensor:
        """The state holds the modes with ky ≥ 0; the rest are their mirror images."""
        modes[..., :top] = _mirrored(w[..., 1:])
        modes[..., top : 2 * top + 1] = w
        rows[:, : 2 * top + 1] = ifft(modes.mul_(to_velocity), norm="forward")
        velocity = ifft(rows, dim=1, norm="forward")
        half = fft(fft(velocity.mul_(velocity), dim=1)[:, kept])[..., kept] * to_advection
        return (forcing - half[..., top:]).sub_(_mirrored(half[..., : top + 1]))

    nx, ny = output.resolution
    waves_x = tensor(np.exp(1j * np.outer(np.arange(nx) / nx, k)))
    waves_y = tensor(np.exp(1j * np.outer(k[top:], np.arange(ny) / ny)) * np.where(k[top:, None], 2, 1))
    varying = tensor(k2[:, top:] > 0)

    def spread(w: Tensor) -> Tensor:
        return torch.linalg.vector_norm(torch.view_as_real(w * varying).flatten(1), dim=1)

    start = tensor(np.array([_kept(flow.initial, top) for flow in flows]))
    least = 0.1 * spread(start) + 1e-30
    return exponential.integrate(
        start,
        torch.from_numpy(np.array([-flow.viscosity / flow.side**2 * k2[:, top:] for flow in flows])).to(output.device),
        tendency,
        times[:, 1:],
        allowance=lambda w: STEP_ERROR / top * torch.maximum(spread(w), least),
        observe=lambda w, _: (waves_x @ w @ waves_y).real,
        may_explode=False,
    )


def _mirrored(modes: Tensor) -> Tensor:
    return modes.flip(1, 2).conj_physical_()


def _top_mode(grid: int) -> int:
    return (grid - 1) // 3


def _kept(series: np.ndarray, top: int) -> np.ndarray:
    """The modes from −top to `top` along x and 0 to `top` along y, with zeros for those that the series lacks."""
    along_x, along_y = min(top, len(series) // 2), min(top + 1, series.shape[1])
    kept = np.zeros((2 * top + 1, top + 1), complex)
    rows = np.arange(-along_x, along_x + 1)
    kept[top + rows, :along_y] = series[rows, :along_y]
    return kept


def _beyond(series: np.ndarray, top: int) -> float:
    """The root mean square of the modes above `top`."""
    beside, above = series[top + 1 : len(series) - top, : top + 1], series[:, top + 1 :]
    return math.sqrt(2 * (np.linalg.norm(beside) ** 2 + np.linalg.norm(above) ** 2))
