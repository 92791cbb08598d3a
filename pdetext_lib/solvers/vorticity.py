"""w_t + v·∇w = viscosity ∇²w + forcing on a periodic square, where v = (ψ_y, −ψ_x) and −∇²ψ = w.

Pseudo-spectral with 2/3 dealiasing, stepping exponentially. Advection is in the form of Basdevant (1983),
v·∇w = (∂xx − ∂yy)(v_x v_y) + ∂xy (v_y² − v_x²), which takes four transforms instead of five. Values are at points, not
averages. It breaks where filaments grow thinner than the finest grid allowed.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.fft import fft, ifft, irfft, rfft

from pdetext_lib.problems.terms import DiagonalForcing, Forcing, Viscosity
from pdetext_lib.solvers import exponential
from pdetext_lib.solvers.sampling import evaluated, spread_of
from pdetext_lib.solvers.scheme import Case, Field, Output, Scheme, Solution

GRIDS = (32, 48, 64, 96, 128, 192, 256, 384, 512)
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

    def lost(self, grid: int) -> float:
        """The size, in the first frame, of the modes that this grid is too coarse to hold."""
        time, top = self.case.times[1], _top_mode(grid)
        decay = self.viscosity * (2 * np.pi * top / self.side) ** 2 + 1e-300
        return _beyond(self.initial, top) * math.exp(-decay * time) + _beyond(self.forcing, top) * min(time, 1 / decay)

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
        size = _beyond(flow.initial, 0) + _beyond(flow.forcing, 0) * flow.case.times[1]
        too_coarse = sum(flow.lost(grid) > self.tolerance * size for grid in GRIDS[1:-1])
        return GRIDS[too_coarse:]

    def solve(self, indices: Sequence[int], grid: int) -> list[Solution]:
        flows = [self.flows[index] for index in indices]
        solutions = []
        for flow, later in zip(flows, _evolved(flows, grid, self.output).cpu().numpy(), strict=True):
            frames = np.concatenate([flow.start[None], later[..., None]], dtype=later.dtype)
            solutions.append(Solution(frames, flow.lost(grid) / spread_of(frames[:2].astype(float))[1].item()))
        return solutions


def _evolved(flows: list[Flow], grid: int, output: Output) -> Tensor:
    top = _top_mode(grid)
    kx = 2 * np.pi * np.r_[0 : top + 1, -top:0][:, None]  # on a unit square: advection does not depend on the side
    ky = 2 * np.pi * np.arange(top + 1)
    k2 = kx**2 + ky**2

    def tensor(values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.complex64)).to(output.device)

    to_velocity = tensor(np.array([1j * ky / np.maximum(k2, 1), -1j * kx / np.maximum(k2, 1)]))
    from_product, from_squares = tensor(kx**2 - ky**2), tensor(kx * ky)
    forcing = tensor(np.array([_kept(flow.forcing, top) for flow in flows]))
    dropped = forcing.new_zeros(len(flows), 2, grid - 2 * top - 1, top + 1)

    def tendency(w: Tensor) -> Tensor:
        modes = to_velocity * w[:, None]
        modes = torch.cat([modes[:, :, : top + 1], dropped, modes[:, :, top + 1 :]], 2)
        v_x, v_y = irfft(ifft(modes, dim=2, norm="forward"), grid, norm="forward").unbind(1)
        products = torch.stack([v_x * v_y, v_y * v_y - v_x * v_x], 1)
        modes = fft(rfft(products, norm="forward")[..., : top + 1], dim=2, norm="forward")
        product, squares = torch.cat([modes[:, :, : top + 1], modes[:, :, -top:]], 2).unbind(1)
        return forcing + from_product * product + from_squares * squares

    nx, ny = output.resolution
    waves_x = tensor(np.exp(1j * np.arange(nx)[:, None] / nx * kx.T))
    waves_y = tensor(np.exp(1j * ky[:, None] * np.arange(ny) / ny) * np.where(ky, 2, 1)[:, None])

    def spread(w: Tensor) -> Tensor:
        return torch.linalg.vector_norm(torch.view_as_real(w).flatten(1)[:, 2:], dim=1)

    start = tensor(np.array([_kept(flow.initial, top) for flow in flows]))
    least = 0.1 * spread(start) + 1e-30
    return exponential.integrate(
        start,
        torch.from_numpy(np.array([-flow.viscosity / flow.side**2 * k2 for flow in flows])).to(output.device),
        tendency,
        np.array([flow.case.times[1:] for flow in flows]),
        allowance=lambda w: STEP_ERROR / top * torch.maximum(spread(w), least),
        observe=lambda w, _: (waves_x @ w @ waves_y).real,
        may_explode=False,
    )


def _top_mode(grid: int) -> int:
    return (grid - 1) // 3


def _kept(series: np.ndarray, top: int) -> np.ndarray:
    """The modes up to `top`, with zeros for those that the series lacks."""
    along_x, along_y = min(top, len(series) // 2), min(top + 1, series.shape[1])
    kept = np.zeros((2 * top + 1, top + 1), complex)
    rows = np.arange(-along_x, along_x + 1)
    kept[rows, :along_y] = series[rows, :along_y]
    return kept


def _beyond(series: np.ndarray, top: int) -> float:
    """The root mean square of the modes above `top`."""
    beside, above = series[top + 1 : len(series) - top, : top + 1], series[:, top + 1 :]
    return math.sqrt(2 * (np.linalg.norm(beside) ** 2 + np.linalg.norm(above) ** 2))
