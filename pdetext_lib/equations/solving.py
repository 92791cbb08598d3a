"""Solve one system or a batch, from initial states given as functions or arrays."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import xarray as xr

from pdetext_lib.equations import check_system
from pdetext_lib.equations.pypde import integrate_with_pypde
from pdetext_lib.equations.system import Job, System
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.numerics.random_fields import Field

BACKENDS = ("torch", "py-pde")
MAX_GRID = 2048
MAX_VALUES = 2**28  # in one trajectory: 1 GB


def solve(
    system: System,
    initial: Any = None,
    *,
    times: Sequence[float] | np.ndarray | None = None,
    resolution: int = 64,
    grid: int | None = None,
    seed: int = 0,
    backend: str = "torch",
    device: str | None = None,
) -> xr.DataArray:
    """The solution as (time, x, y[, channel]); by default 101 frames over the equation's usual duration.

    `initial` is a NumPy function of (x, y), or an array of `resolution` × `resolution`. Left out, it is the `paper`
    suite's, drawn with `seed` where that is random. `grid` overrides the finer grid that the solver picks itself.
    """
    check_system(system)
    wanted = np.linspace(0, system.duration, 101) if times is None else check_times(times)
    steps = np.union1d(0, wanted)
    job = Job(steps, check_size(resolution, len(steps)))
    if initial is None:
        initial = system.draw_initial(np.random.default_rng(check_count("seed", seed, at_least=0)), "paper")
    frames = solve_batch([system], [initial], job, grid=grid, backend=backend, device=device)[0]
    axis = system.domain.axis(resolution)
    coords = {"time": wanted, "x": axis, "y": axis, "channel": list(system.channels)}
    picked = frames if np.array_equal(steps, wanted) else frames[np.searchsorted(steps, wanted)]
    solution = xr.DataArray(picked, coords, tuple(coords), name="u", attrs=system.values)
    return solution if len(system.channels) > 1 else solution.isel(channel=0, drop=True)


def solve_batch(
    systems: Sequence[System],
    initials: Sequence[Any],
    job: Job,
    *,
    grid: int | None = None,
    backend: str = "torch",
    device: str | None = None,
) -> list[np.ndarray]:
    """A float32 array (time, x, y, channel) for each system. Those that share a scheme and a grid go together."""
    check_choice("backend", backend, BACKENDS)
    if grid is not None and (check_count("grid", grid) % job.resolution or grid > MAX_GRID):
        raise PdeTextError(f"grid must be a multiple of the resolution, {job.resolution}, up to {MAX_GRID}.")
    groups = defaultdict(list)
    for index, (system, initial) in enumerate(zip(systems, initials, strict=True)):
        state = on_solver_grid(system, initial, job.resolution, grid)
        groups[system.name, system.boundary.name, state.shape].append((index, state))
    solutions = {}
    for group in groups.values():
        members = [systems[index] for index, _ in group]
        states = torch.as_tensor(np.array([state for _, state in group], np.float32), device=choose_device(device))
        frames = members[0].domain.coarsen(states, job.resolution)[:, None]
        if len(job.times) > 1:
            integrate = members[0].integrate if backend == "torch" else integrate_with_pypde
            frames = torch.cat([frames, integrate(members, states, job)], 1)
        channels_last = frames[..., None] if frames.ndim == 4 else frames.movedim(2, -1)
        for (index, _), solution in zip(group, channels_last.cpu().numpy(), strict=True):
            if not np.isfinite(solution).all():
                raise PdeTextError(f"The solution of {systems[index]} blew up. Check its coefficients and amplitude.")
            solutions[index] = solution
    return [solutions[index] for index in range(len(systems))]


def on_solver_grid(system: System, initial: Any, resolution: int, grid: int | None = None) -> np.ndarray:
    """The checked initial state, ([channel,] x, y), on the grid that will solve it."""
    channels = len(system.channels)
    state: Field | np.ndarray
    if callable(initial):
        state = lambda x, y: _checked(initial(x, y), len(x), channels, broadcast=True)  # noqa: E731
        coarse = state(*system.domain.mesh(resolution))
    else:
        state = coarse = _checked(initial, resolution, channels, broadcast=False)
    size = grid or -(-system.grid(coarse) // resolution) * resolution
    return system.on_grid(state, size)


def as_field(array: Any) -> np.ndarray:
    """A user's array as finite floats, with named axes put in the order (x, y, channel)."""
    if isinstance(array, xr.DataArray) and {"x", "y"} <= set(array.dims) <= {"x", "y", "channel"}:
        array = array.transpose("x", "y", ...)
    if isinstance(array, torch.Tensor):
        array = array.detach().cpu()
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise PdeTextError("The state's rows differ in length; it must be a rectangular array.") from error
    if values.dtype.kind not in "biuf":
        raise PdeTextError(f"The state must be an array of real numbers, not {type(array).__name__} ({values.dtype}).")
    if np.ma.is_masked(array) or not np.isfinite(values).all():
        raise PdeTextError("The state holds NaN, infinite or masked values.")
    return values.astype(float, copy=False)


def _checked(array: Any, size: int, channels: int, broadcast: bool) -> np.ndarray:
    values = as_field(array)
    shape = (size, size) if channels == 1 else (size, size, channels)
    if broadcast and values.ndim == 0:
        values = np.full(shape, values)
    if values.shape != shape:
        remedy = "" if broadcast else " For another square grid, pass its size as resolution."
        raise PdeTextError(f"The initial state has shape {values.shape}, but {shape} is needed.{remedy}")
    return values if channels == 1 else np.moveaxis(values, -1, 0)


def check_times(times: Any) -> np.ndarray:
    try:
        values = np.atleast_1d(np.asarray(times, float))
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim != 1 or not values.size or not (np.isfinite(values) & (values >= 0)).all():
        raise PdeTextError(f"Times must be a number or a list of numbers, finite and not negative; got {times!r}.")
    return values


def check_size(resolution: int, frames: int) -> int:
    if check_count("resolution", resolution, at_least=8) > MAX_GRID or frames * resolution**2 > MAX_VALUES:
        raise PdeTextError(
            f"{frames} frames of {resolution}×{resolution} are past the limits of {MAX_GRID} cells a side "
            f"and {MAX_VALUES:,} values a trajectory."
        )
    return resolution
