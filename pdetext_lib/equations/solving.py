"""Solve one problem, or a batch."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.equations import family_of
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.labels import elapsed_times
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.problems.descriptions import check_problem
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.problems.terms import Diffusion, Gravity
from pdetext_lib.solvers.pypde import PyPde
from pdetext_lib.solvers.refinement import refined
from pdetext_lib.solvers.sampling import evaluated, sampled, spread_of
from pdetext_lib.solvers.scheme import Case, Field, Output, Scheme, Solution

BACKENDS = ("torch", "py-pde")
FRAMES = 101
MAX_GRID = 2048
MAX_VALUES = 2**28  # in one call's result: 1 GB
ROUNDING_ERROR = 1e-4  # the spread error that float32 may add; beyond it, the result is float64
WATER_CHANNELS = ("h", "velocity_x", "velocity_y")


def solve(
    problem: Problem | Sequence[Problem],
    initial: Any = None,
    *,
    times: Any = None,
    time: Any = None,
    resolution: int | Shape = 64,
    grid: int | None = None,
    velocities: bool = False,
    seed: int = 0,
    backend: str = "torch",
    device: str | None = None,
) -> xr.DataArray:
    """The solution as (time, x, y[, channel]): 101 frames up to the problem's time, or one if that is "steady".

    A list of problems adds a leading `problem` axis. `attrs` holds the problem's row, and the estimated spread `error`.

    initial: a number, a formula, a NumPy function of (x, y) or an array, in place of the problem's own. If neither has
        one, it is the `paper` suite's, drawn with `seed` where that is random.
    times: the times to return. `time` instead replaces the problem's own.
    resolution: the cells returned, a side or as (nx, ny).
    grid: the modes or cells a side to solve on. The error is then not estimated.
    velocities: add shallow water's as two more channels.
    """
    several = isinstance(problem, list | tuple)
    problems = [check_problem(one) for one in (problem if several else [problem])]  # type: ignore[union-attr, arg-type]
    if not problems or (time is not None and times is not None):
        raise PdeTextError("solve takes at least one problem, and either time or times.")
    problems = [one.overridden(initial, time) for one in problems]
    wanted = np.array([_wanted_times(one, times) for one in _alike(problems, velocities)])
    shape = check_size(resolution, wanted.size * (3 if velocities else len(family_of(problems[0]).channels)))
    cases = [
        Case(one, start_of(one, initial, seed), np.union1d(0, own)) for one, own in zip(problems, wanted, strict=True)
    ]
    try:
        solutions = solve_cases(cases, Output(shape, choose_device(device), velocities), grid, backend)
        results = [_labelled(*parts, velocities) for parts in zip(cases, solutions, wanted, strict=True)]
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):  # torch has no class for it on a CPU
            raise
        raise PdeTextError("There is too little free memory. Ask for fewer times or a lower resolution.") from error
    return _stacked(results) if several else results[0]


def solve_cases(
    cases: Sequence[Case], output: Output, grid: int | None = None, backend: str = "torch"
) -> list[Solution]:
    """Cases that share a scheme and a number of frames go together."""
    if grid is not None and check_count("grid", grid, at_least=8) > MAX_GRID:
        raise PdeTextError(f"grid is limited to {MAX_GRID} a side, not {grid}.")
    if output.device.type == "mps":
        raise PdeTextError("The solver needs double precision, which Apple's GPU lacks. Leave device out.")
    groups = defaultdict(list)
    for index, case in enumerate(cases):
        groups[scheme_of(case.problem, backend), len(case.times)].append(index)
    solutions: dict[int, Solution] = {}
    for (kind, frames), indices in groups.items():
        members = [cases[index] if output.smooth else _pinned(cases[index], output.resolution) for index in indices]
        if frames == 1:
            solved = [Solution(_unmoved(case, output), error=0) for case in members]
        elif grid is None:
            solved = refined(kind(members, output))
        else:
            solved = kind(members, output).solve(range(len(members)), grid)
        solutions.update(zip(indices, solved, strict=True))
    return [solutions[index] for index in range(len(cases))]


def scheme_of(problem: Problem, backend: str = "torch") -> type[Scheme]:
    scheme = getattr(family_of(problem), "scheme", None)
    if scheme is None:
        raise PdeTextError(f"Stored files hold no code, so define the Equation {problem.equation!r} again to solve it.")
    if check_choice("backend", backend, BACKENDS) == "torch" or issubclass(scheme, PyPde):
        return scheme
    if not problem.term(Diffusion):
        raise PdeTextError(f"The py-pde backend solves scalars such as heat and burgers, not {problem.equation}.")
    return PyPde


def start_of(problem: Problem, initial: Any = None, seed: int = 0) -> Field:
    if initial is not None and not isinstance(initial, str):
        return initial
    if problem.initial is not None:
        return problem.initial
    rng = np.random.default_rng(check_count("seed", seed, at_least=0))
    return family_of(problem).draw_initial(problem, rng, "paper")


def first_frame(problem: Problem, initial: Field, resolution: Shape, smooth: bool = False) -> np.ndarray:
    """A state as `solve` would return it at time 0: (x, y, channel). `smooth` is `Output`'s."""
    channels = family_of(problem).channels
    if scheme_of(problem).offset == 0:
        return evaluated(initial, *problem.domain.axes(resolution, 0), "initial state", channels)
    output = Output(resolution, smooth=smooth)
    return sampled(initial, problem.domain, output, problem.walls.periodic, channels=channels).averages


def axes_of(problem: Problem, resolution: Shape) -> tuple[np.ndarray, np.ndarray]:
    return problem.domain.axes(resolution, getattr(family_of(problem), "scheme", Scheme).offset)


def check_size(resolution: Any, fields: int) -> Shape:
    sides = resolution if isinstance(resolution, list | tuple) and len(resolution) == 2 else (resolution, resolution)
    nx, ny = (check_count("resolution", side, at_least=8) for side in sides)
    if max(nx, ny) > MAX_GRID or fields * nx * ny > MAX_VALUES:
        raise PdeTextError(
            f"{fields} frames of {nx}×{ny} are past the limits of {MAX_GRID} cells a side and {MAX_VALUES:,} values."
        )
    return nx, ny


def _pinned(case: Case, resolution: Shape) -> Case:
    """A function that changes with its grid, as noise does, stands for the array that it gives at the resolution."""
    if not callable(case.initial) or isinstance(case.initial, Formula):
        return case
    problem, channels = case.problem, family_of(case.problem).channels
    x, y = axes_of(problem, resolution)
    state = evaluated(case.initial, x, y, "initial state", channels)
    with suppress(PdeTextError):
        finer_x, finer_y = np.sort(np.r_[x, (x[1:] + x[:-1]) / 2]), np.sort(np.r_[y, (y[1:] + y[:-1]) / 2])
        again = evaluated(case.initial, finer_x, finer_y, "initial state", channels)[::2, ::2]
        if abs(again - state).max() <= ROUNDING_ERROR * np.ptp(state):
            return case
    return Case(problem, state, case.times)


def _alike(problems: list[Problem], velocities: bool) -> list[Problem]:
    if velocities and not all(problem.term(Gravity) for problem in problems):
        raise PdeTextError("velocities is for shallow water.")
    if len({(family_of(problem).channels, problem.time == STEADY) for problem in problems}) > 1:
        raise PdeTextError("The problems of one batch need the same fields, and all or none may be steady.")
    return problems


def _wanted_times(problem: Problem, times: Any) -> np.ndarray:
    if problem.time != STEADY:
        return np.linspace(0, problem.time, FRAMES) if times is None else elapsed_times(times)
    if times is not None:
        raise PdeTextError("A steady state has no times. For the way there, pass time= instead.")
    return np.array([np.inf])


def _unmoved(case: Case, output: Output) -> np.ndarray:
    frame = first_frame(case.problem, case.initial, output.resolution)
    return np.pad(frame, [(0, 0), (0, 0), (0, 2 * output.velocities)])[None]


def narrowed(frames: np.ndarray) -> np.ndarray:
    """Frames (time, x, y, channel) in float32, unless its rounding would show against their spread."""
    ends = frames[[0, -1]].astype(float)
    if (np.finfo(np.float32).eps * abs(ends).max((1, 2)) < ROUNDING_ERROR * spread_of(ends))[-1].all():
        return frames.astype(np.float32, copy=False)
    return frames


def _labelled(case: Case, solution: Solution, wanted: np.ndarray, velocities: bool) -> xr.DataArray:
    frames = narrowed(solution.frames)
    if not np.array_equal(case.times, wanted):
        frames = frames[np.searchsorted(case.times, wanted)]
    x, y = axes_of(case.problem, frames.shape[1:3])
    attrs = case.problem.to_row() | ({} if np.isnan(solution.error) else {"error": solution.error})
    coords = {"time": wanted, "x": x, "y": y}
    channels = WATER_CHANNELS if velocities else family_of(case.problem).channels
    if len(channels) == 1:
        return xr.DataArray(frames[..., 0], coords, tuple(coords), name="u", attrs=attrs)
    return xr.DataArray(frames, coords | {"channel": list(channels)}, (*coords, "channel"), name="u", attrs=attrs)


def _stacked(results: list[xr.DataArray]) -> xr.DataArray:
    """Where the problems differ in their time, x or y, that coordinate becomes a table named, say, `problem_x`."""
    coords: dict[Any, Any] = {"error": ("problem", [result.attrs.get("error", np.nan) for result in results])}
    for axis in results[0].dims:
        table = np.array([result[axis] for result in results])
        if (table == table[0]).all():
            coords[axis] = table[0]
        else:
            coords[f"problem_{axis}"] = (("problem", axis), table)
    return xr.DataArray(np.array(results), coords, ("problem", *results[0].dims), name="u")
