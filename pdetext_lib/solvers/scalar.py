"""u_t + (velocity + u advection)·∇u = diffusivity ∇²u + linear u + quadratic u² + cubic u³ + source.

The field is a sum of products of each axis's own eigenmodes, in which diffusion and the walls are diagonal. A linear
problem is then solved exactly in time; any other steps exponentially, with its nonlinear terms taken at quadrature
points. It breaks where a front or layer is thinner than the finest modes allowed.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import STEADY
from pdetext_lib.problems.terms import Reaction
from pdetext_lib.solvers import exponential, linear
from pdetext_lib.solvers.galerkin import Galerkin, Inputs
from pdetext_lib.solvers.scheme import ALL, BlowUp, Case, Frames, Output, Scheme, Solution

MODES = (24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
MOST_NONLINEAR_MODES = 384
MAX_PECLET = 4000  # a shock this sharp takes all of those modes
STEP_ERROR = 0.2  # of the spread, over the number of modes a side: a finer grid also takes finer steps
NOISE = 1e-6  # of the largest value, on the coarsest grid: less does not grow
RUN_VALUES = 2**22


class Scalar(Scheme):
    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        super().__init__(cases, output)
        self.inputs = [Inputs(case, output) for case in cases]

    def grids(self, index: int) -> Sequence[int]:
        if self.cases[index].problem.is_linear:
            return MODES
        if (peclet := self.inputs[index].burgers_peclet()) > MAX_PECLET:
            raise PdeTextError(
                f"Amplitude × advection × side / diffusivity is {peclet:.3g}; above {MAX_PECLET} the shocks are too "
                "thin to resolve. Raise the diffusivity, or lower the advection or the initial amplitude."
            )
        return [modes for modes in MODES if modes <= MOST_NONLINEAR_MODES]

    def may_blow_up(self, index: int) -> bool:
        problem = self.cases[index].problem
        reaction = problem.term(Reaction) or Reaction()
        if problem.is_linear or reaction.cubic:
            return reaction.cubic >= 0
        # u² runs away only on its own side of zero, which the data must reach.
        return any((reaction.quadratic * values > 0).any() for values in self.inputs[index].data())

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        systems = [Galerkin(self.inputs[index], grid) for index in indices]
        solutions = {}
        for method in {self._method(system) for system in systems}:
            members = [system for system in systems if self._method(system) == method]
            batch = Batch(members, frames, self.output.device)
            method(batch)
            for system, film in zip(members, batch.film.cpu().numpy(), strict=True):
                solutions[system] = _solution(system, film[..., None], frames)
        return [solutions[system] for system in systems]

    @staticmethod
    def _method(system: Galerkin) -> Callable[[Batch], None]:
        if system.problem.time == STEADY:
            return _steady
        if not system.problem.is_linear:
            return _nonlinear
        return _advected if system.x.velocity or system.y.velocity else _diffused


class Batch:
    """Several problems' matrices, stacked on the device, and the `film` (sample, time, x, y) that is filled in."""

    def __init__(self, systems: list[Galerkin], frames: Frames, device: torch.device) -> None:
        self.systems = systems
        self.device = device
        self.times = np.array([system.inputs.case.times[frames][1:] for system in systems])
        self.state = self.stacked(system.state for system in systems)
        self.forcing = self.stacked(system.forcing for system in systems)
        self.dtype = torch.float32 if all(system.inputs.suits_float32 for system in systems) else torch.float64
        nx, ny = systems[0].inputs.resolution
        self.averages_x = self.stacked((system.x.modes.averages(nx) for system in systems), self.dtype)
        self.averages_y = self.stacked((system.y.modes.averages(ny) for system in systems), self.dtype)
        self.film = self.averages_x.new_empty(len(systems), 1 + self.times.shape[1], nx, ny)
        self.film[:, 0] = self.stacked(system.inputs.initial.averages[..., 0] for system in systems)

    def stacked(self, parts: Iterable[Any], dtype: torch.dtype = torch.float64) -> Tensor:
        return torch.from_numpy(np.array(list(parts))).to(self.device, dtype)

    def operators(self) -> tuple[Tensor, Tensor]:
        """Ax and Ay of dU/dt = Ax U + U Ayᵀ + F."""
        along_x = self.stacked(
            np.diag(system.x.rates + system.reaction.linear) + system.x.drift for system in self.systems
        )
        along_y = self.stacked(np.diag(system.y.rates) + system.y.drift for system in self.systems)
        return along_x, along_y

    def record(self, run: slice, states: Tensor) -> None:
        """Put the amplitudes (sample, time, mode, mode) at `times[:, run]` into the film, as cell averages."""
        samples, times, modes, _ = states.shape
        along_x = self.averages_x.bmm(states.to(self.dtype).transpose(1, 2).reshape(samples, modes, -1))
        frames = along_x.view(samples, -1, modes).bmm(self.averages_y.mT)
        self.film[:, 1:][:, run] = frames.unflatten(1, (-1, times)).transpose(1, 2)

    def runs(self) -> list[slice]:
        """The times, in runs short enough to work on at once."""
        length = max(1, RUN_VALUES // max(self.state.numel(), self.film[:, 0].numel()))
        return [slice(start, start + length) for start in range(0, self.times.shape[1], length)]


def _diffused(batch: Batch) -> None:
    rate_x = batch.stacked(system.x.rates + system.reaction.linear for system in batch.systems)
    rate_y = batch.stacked(system.y.rates for system in batch.systems)
    for run in batch.runs():
        times = batch.stacked(batch.times[:, run])
        batch.record(run, linear.diagonal_solution(batch.state, rate_x, rate_y, batch.forcing, times))


def _advected(batch: Batch) -> None:
    state = batch.state
    now = np.zeros(1)
    for run in batch.runs():
        states = linear.general_solution(state, *batch.operators(), batch.forcing, batch.times[:, run] - now)
        batch.record(run, states)
        state = states[:, -1]
        now = batch.times[:, run][:, -1:]


def _steady(batch: Batch) -> None:
    states = []
    for along_x, along_y, state, forcing in zip(*batch.operators(), batch.state, batch.forcing, strict=True):
        states.append(linear.steady_state(state, along_x, along_y, forcing))
    batch.record(slice(1), torch.stack(states)[:, None])


def _nonlinear(batch: Batch) -> None:
    systems, dtype = batch.systems, batch.dtype

    def each(values: Iterable[float]) -> Tensor:
        return batch.stacked(values, dtype)[:, None, None]

    forcing = batch.forcing.to(dtype)
    values_x = batch.stacked((system.at_points(system.x) for system in systems), dtype)
    values_y = batch.stacked((system.at_points(system.y) for system in systems), dtype)
    project_x = batch.stacked((system.x.modes.projection for system in systems), dtype)
    project_y = batch.stacked((system.y.modes.projection for system in systems), dtype)
    drift_x = batch.stacked((system.x.drift for system in systems), dtype)
    drift_y = batch.stacked((system.y.drift for system in systems), dtype)
    steepen_x = batch.stacked((system.x.steepening for system in systems), dtype)
    steepen_y = batch.stacked((system.y.steepening for system in systems), dtype)
    growth = each(max(system.reaction.linear, 0) for system in systems)
    quadratic = each(system.reaction.quadratic for system in systems)
    cubic = each(system.reaction.cubic for system in systems)
    # Growth would amplify rounding ahead of a front. This floor falls with the grid, so refining shows its effect.
    noise = each(NOISE * (MODES[0] / len(system.state)) ** 4 * system.inputs.peak for system in systems)
    drifts = bool(drift_x.any() or drift_y.any())
    steepens = bool(steepen_x.any() or steepen_y.any())
    reacts = bool(growth.any() or quadratic.any() or cubic.any())

    def tendency(state: Tensor) -> Tensor:
        u = values_x.bmm(state).bmm(values_y.mT)
        total = forcing.clone()
        if drifts:
            total.baddbmm_(drift_x, state).baddbmm_(state, drift_y.mT)
        if steepens:
            squared = u * u
            total.baddbmm_(steepen_x.bmm(squared), project_y.mT).baddbmm_(project_x.bmm(squared), steepen_y.mT)
        if reacts:
            reaction = u * (growth * (u.abs() > noise) + u * (quadratic + u * cubic))
            total.baddbmm_(project_x.bmm(reaction), project_y.mT)
        return total

    flat = project_x.sum(2)[:, :, None] * project_y.sum(2)[:, None, :]  # the amplitudes of u = 1

    def spread(state: Tensor) -> Tensor:
        mean = (state * flat).sum((1, 2), keepdim=True)
        return torch.linalg.matrix_norm(state - mean * flat) + 1e-3 * (mean - start_mean).abs().flatten()

    start = batch.state.to(dtype)
    start_mean = (start * flat).sum((1, 2), keepdim=True)
    least = 0.1 * spread(start) + 1e-11 * start_mean.abs().flatten() + 1e-30
    decay = [system.x.rates[:, None] + system.y.rates + min(system.reaction.linear, 0) for system in systems]
    batch.film[:, 1:] = exponential.integrate(
        start,
        batch.stacked(decay),
        tendency,
        batch.times,
        allowance=lambda state: STEP_ERROR / state.shape[-1] * torch.maximum(spread(state), least),
        observe=lambda states, rows: batch.averages_x[rows] @ states @ batch.averages_y[rows].mT,
    )


def _solution(system: Galerkin, film: np.ndarray, frames: Frames) -> Solution:
    times = system.inputs.case.times[frames]
    if not np.isfinite(film[-1]).all():
        raise BlowUp(times[np.isfinite(film).all((1, 2, 3)).argmin()])
    return Solution(film, system.lost(times))
