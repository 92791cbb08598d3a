"""h_t + ∇·(h v) = 0 and (h v)_t + ∇·(h v v) + ∇(gravity h² / 2) = 0 over a flat bed, from rest.

MUSCL-Hancock finite volumes with the monotonised-central limiter and HLL fluxes (Toro, 2001), one axis at a time and in
turn first. Frames between steps are interpolated. The bed must stay wet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.terms import Gravity
from pdetext_lib.problems.walls import Periodic, Reflecting, Wall
from pdetext_lib.solvers.sampling import cell_averages, evaluated, multiple_of, sampled
from pdetext_lib.solvers.scheme import ALL, Case, Frames, Output, Scheme, Solution, too_many_steps

GRIDS = (64, 128, 256, 512, 1024)
COURANT = 0.85  # leaves room for the waves that a breaking dam speeds up within one step
MAX_CELL_STEPS = 2**32  # a few minutes of one core
SAMPLES_PER_CELL = 4
FLOAT32_WAVES = 0.01  # the least height of waves, as a share of the depth, that single precision follows


class Ghosts(NamedTuple):
    """Two more cells beyond each wall of an axis, for each sample."""

    sources: Tensor  # (sample, 1, cell, 1): the cell that each copies
    signs: Tensor  # (sample, 1, cell, 1): −1 where a wall reflects the flow


class FiniteVolumes(Scheme):
    tolerance = 0.055  # doubling the grid cuts a dam break's error about 2.4-fold, which leaves the finer within 4%

    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        super().__init__(cases, output)
        self.starts = [sampled(c.initial, c.problem.domain, output, c.problem.walls.periodic) for c in cases]

    def grids(self, index: int) -> Sequence[int]:
        sizes = dict.fromkeys(min(multiple_of(self.output.resolution, grid)) for grid in GRIDS)
        return list(sizes) if len(sizes) > 1 else [*sizes, 2 * min(sizes)]

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        cases = [self.cases[index].at(frames) for index in indices]
        depths = np.array([self._depth(index, grid) for index in indices])
        small_waves = (np.ptp(depths, axis=(1, 2)) < FLOAT32_WAVES * depths.max((1, 2))).any()
        depth = torch.from_numpy(depths).to(self.output.device, torch.float64 if small_waves else torch.float32)
        return [Solution(film) for film in _evolved(cases, depth, self.output).movedim(2, -1).cpu().numpy()]

    def _depth(self, index: int, grid: int) -> np.ndarray:
        """Averages on this grid, which add up to those of the cells asked for."""
        case, start = self.cases[index], self.starts[index].averages
        shape = multiple_of(self.output.resolution, grid)
        factors = (shape[0] // start.shape[0], shape[1] // start.shape[1], 1)
        depth = np.kron(start, np.ones(factors))  # for an array: a spline would ring at a dam
        if callable(case.initial):
            points = multiple_of(shape, min(2048, SAMPLES_PER_CELL * grid))
            depth = cell_averages(evaluated(case.initial, *case.problem.domain.axes(points), "initial state"), shape)
        if depth.min() <= 0:
            raise PdeTextError(f"The water's height must be positive everywhere, but falls to {depth.min():.3g}.")
        return depth[..., 0]


def _evolved(cases: list[Case], depth: Tensor, output: Output) -> Tensor:
    """(sample, time, channel, x, y)"""

    def each(values: Sequence[float] | np.ndarray) -> Tensor:
        return torch.as_tensor(np.array(values)).to(depth).view(-1, 1, 1)

    def observed(state: Tensor) -> Tensor:
        return torch.nn.functional.adaptive_avg_pool2d(state if output.velocities else state[:, :1], output.resolution)

    # Nothing ever moves along an axis on which the depth starts uniform, so two cells are enough there.
    if (depth == depth[:, :1]).all():
        depth = depth[:, :2]
    if (depth == depth[:, :, :1]).all():
        depth = depth[:, :, :2]
    problems = [case.problem for case in cases]
    gravity = each([(problem.term(Gravity) or Gravity(1)).gravity for problem in problems])
    dx = each([problem.domain.width / depth.shape[1] for problem in problems])
    dy = each([problem.domain.height / depth.shape[2] for problem in problems])
    ghosts_x = _ghosts([(problem.walls.left, problem.walls.right) for problem in problems], depth)
    ghosts_y = _ghosts([(problem.walls.bottom, problem.walls.top) for problem in problems], depth.mT)
    times = np.array([case.times for case in cases])
    now, end = np.zeros(len(cases)), times[:, -1]

    state = torch.stack([depth, torch.zeros_like(depth), torch.zeros_like(depth)], 1)  # h, h v_x and h v_y
    before = observed(state)
    frames = before[:, None].repeat(1, times.shape[1], 1, 1, 1)
    x_first = True
    while (now < end).any():
        h, flow_x, flow_y = state.unbind(1)
        celerity = torch.sqrt(gravity * h)
        crossings = torch.maximum((flow_x.abs() / h + celerity) / dx, (flow_y.abs() / h + celerity) / dy)
        step = _checked_step(COURANT / crossings.amax((1, 2)).cpu().numpy(), now, end, depth[0].numel())
        for along_x in (x_first, not x_first):
            if along_x:
                state = _swept(state, ghosts_x, gravity, each(step) / dx)
            else:
                state = _turned(_swept(_turned(state), ghosts_y, gravity, each(step) / dy))
        x_first = not x_first

        after, later = observed(state), np.where(step < end - now, now + step, end)
        rows, due = np.nonzero((times > now[:, None]) & (times <= later[:, None]))
        frames[rows, due] = torch.lerp(
            before[rows], after[rows], each((times[rows, due] - now[rows]) / step[rows])[..., None]
        )
        before, now = after, later
    frames[:, :, 1:] /= frames[:, :, :1]
    return frames


def _swept(state: Tensor, ghosts: Ghosts, gravity: Tensor, ratio: Tensor) -> Tensor:
    """One step along x of (sample, [h, h u, h v], x, y), where `ratio` is the step over the cell's size."""
    cells = torch.cat([state[:, :1], state[:, 1:] / state[:, :1]], 1)
    beyond = cells.gather(2, ghosts.sources.expand(-1, 3, -1, state.shape[3]))
    beyond[:, 1:2] *= ghosts.signs
    cells = torch.cat([beyond[:, :, :2], cells, beyond[:, :, 2:]], 2)
    jumps = cells.diff(dim=2)
    half_slope = _limited(jumps[:, :, :-1], jumps[:, :, 1:])

    # Hancock's half step, in h, u and v.
    centre = cells[:, :, 1:-1]
    h, u, _ = centre.unbind(1)
    h_slope, u_slope, v_slope = half_slope.unbind(1)
    drift = torch.stack([u * h_slope + h * u_slope, u * u_slope + gravity * h_slope, u * v_slope], 1)
    middle = centre - ratio[:, None] * drift

    flux = _hll_flux((middle + half_slope)[:, :, :-1], (middle - half_slope)[:, :, 1:], gravity)
    return state - ratio[:, None] * flux.diff(dim=2)


def _limited(behind: Tensor, ahead: Tensor) -> Tensor:
    """Half the central slope, but no more than either jump, and none at a peak."""
    lowest = torch.maximum(behind, ahead).clamp_(max=0)
    highest = torch.minimum(behind, ahead).clamp_(min=0)
    return ((behind + ahead) / 4).clamp_(lowest, highest)


def _hll_flux(left: Tensor, right: Tensor, gravity: Tensor) -> Tensor:
    h_left, u_left, v_left = left.unbind(1)
    h_right, u_right, v_right = right.unbind(1)
    celerity_left = (gravity * h_left).clamp_(min=0).sqrt_()
    celerity_right = (gravity * h_right).clamp_(min=0).sqrt_()
    slow = torch.minimum(u_left - celerity_left, u_right - celerity_right).clamp_(max=0)
    fast = torch.maximum(u_left + celerity_left, u_right + celerity_right).clamp_(min=0)
    weight = fast / (fast - slow)
    share_left, share_right = weight * h_left, (1 - weight) * h_right
    mass_left, mass_right = share_left * (u_left - slow), share_right * (u_right - fast)
    pressure = gravity / 2 * (share_left * h_left + share_right * h_right)
    along = mass_left * u_left + mass_right * u_right + pressure
    across = mass_left * v_left + mass_right * v_right
    return torch.stack([mass_left + mass_right, along, across], 1)


def _turned(state: Tensor) -> Tensor:
    """With x and y exchanged."""
    h, flow_x, flow_y = state.mT.unbind(1)
    return torch.stack([h, flow_y, flow_x], 1)


def _ghosts(pairs: list[tuple[Wall, Wall]], depth: Tensor) -> Ghosts:
    last = depth.shape[1] - 1
    below: dict[type, list[int]] = {Periodic: [last - 1, last], Reflecting: [1, 0]}
    above: dict[type, list[int]] = {Periodic: [0, 1], Reflecting: [last, last - 1]}
    sources = [below.get(type(low), [0, 0]) + above.get(type(high), [last, last]) for low, high in pairs]
    reflects = np.repeat([[low == Reflecting(), high == Reflecting()] for low, high in pairs], 2, axis=1)
    signs = torch.tensor(np.where(reflects, -1, 1)).to(depth)
    return Ghosts(torch.tensor(sources, device=depth.device).view(-1, 1, 4, 1), signs.view(-1, 1, 4, 1))


def _checked_step(stable: np.ndarray, now: np.ndarray, end: np.ndarray, cells: int) -> np.ndarray:
    if not np.isfinite(stable).all():
        raise PdeTextError(f"The bed runs dry near t = {now.min():.3g}, and it must stay wet. Use deeper water.")
    limit = min(MAX_CELL_STEPS / cells, 200_000)
    if (needed := ((end - now) / stable).max()) > limit:
        raise too_many_steps(needed, limit)
    return np.minimum(stable, end - now)
