"""Any py-pde equation: its second-order finite differences, with the adaptive steps of `runge_kutta`."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.rectangles import Rectangle, Shape
from pdetext_lib.problems.terms import Advection, Diffusion, Reaction, SelfAdvection, Source
from pdetext_lib.problems.walls import Dirichlet, Neumann, Periodic, Robin, Wall
from pdetext_lib.solvers import ghost_cells, runge_kutta
from pdetext_lib.solvers.sampling import along_wall, cell_averages, multiple_of, reconstructed, sampled
from pdetext_lib.solvers.scheme import ALL, Case, Frames, Output, Scheme, Solution

COARSEST = 16
FINEST = 512
MISSED_SOURCE = 0.1  # a grid that sees all but this share of a source will show, beside the next, what is left
FACES = {"left": "x-", "right": "x+", "bottom": "y-", "top": "y+"}
TRANSPORT = (
    "diffusivity * laplace(u) - (velocity_x + advection_x * u) * d_dx(u) - (velocity_y + advection_y * u) * d_dy(u)"
    " + linear * u + quadratic * u**2 + cubic * u**3 + source"
)


class PyPde(Scheme):
    """Solves the kit's scalar problems, as the paper did. A subclass gives another `equation`."""

    tolerance = 0.01  # at second order, the finer grid's error is a third of the gap

    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        super().__init__(cases, output)
        if any(case.problem.time == STEADY for case in cases):
            raise PdeTextError("The py-pde backend finds no steady states. Leave backend out.")

    def channels(self, problem: Problem) -> tuple[str, ...]:
        return ("u",)

    def equation(self, problem: Problem, grid: Any) -> Any:
        pde = require("pde", "pde")
        constants = Diffusion(0).to_row() | Advection().to_row() | SelfAdvection().to_row() | Reaction().to_row()
        constants |= {name: value for name, value in problem.to_row().items() if name in constants}
        source = (problem.term(Source) or Source(0)).source
        constants["source"] = pde.ScalarField(grid, _on_grid(source, problem, self.output, grid.shape)[..., 0])
        return pde.PDE({"u": TRANSPORT}, bc=conditions(problem, grid.shape), consts=constants)

    def grids(self, index: int) -> Sequence[int]:
        """Each has twice the cells of the one before, and the second sees every source that the finest does."""
        case, resolution = self.cases[index], self.output.resolution
        first = min(multiple_of(resolution, COARSEST))
        grids = [first * 2**level for level in range(6) if level < 2 or first * 2**level <= FINEST]
        if first >= 2 * COARSEST and resolution[0] % 2 == resolution[1] % 2 == 0:
            grids.insert(0, first // 2)  # a smooth solution then needs nothing finer than what is returned
        equation = self.equation(case.problem, grid_of(case.problem.domain, resolution, case.problem.walls.periodic))
        if not _depends_on_place(equation):
            return grids
        finest = self._forcing(case, multiple_of(resolution, grids[-1]))
        while len(grids) > 2:
            missed = self._forcing(case, multiple_of(resolution, grids[1])) - finest
            if (abs(missed).sum((0, 1)) <= MISSED_SOURCE * finest.sum((0, 1))).all():
                break
            grids.pop(0)
        return grids

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        nx, ny = self.output.resolution
        shape = (nx // 2, ny // 2) if 2 * grid == min(nx, ny) and max(nx, ny) % 2 == 0 else multiple_of((nx, ny), grid)
        return [self._solved(self.cases[index].at(frames), shape) for index in indices]

    def _solved(self, case: Case, shape: Shape) -> Solution:
        problem, channels = case.problem, self.channels(case.problem)
        start = _on_grid(case.initial, problem, self.output, shape, channels)
        equation = self.equation(problem, grid_of(problem.domain, shape, problem.walls.periodic))
        frames = runge_kutta.integrate(
            self._rate(equation, problem, shape),
            np.moveaxis(start, -1, 0),
            case.times,
            observe=lambda fields: _regridded(np.moveaxis(fields, 0, -1), self.output.resolution, problem),
            autonomous=_is_autonomous(equation),
        )
        return Solution(frames)

    def _rate(self, equation: Any, problem: Problem, shape: Shape) -> runge_kutta.Rate:
        channels = self.channels(problem)
        if not ghost_cells.needs_ghost_cells(equation, problem):
            return rate_of(equation, grid_of(problem.domain, shape, problem.walls.periodic), channels, problem.equation)
        grid = grid_of(*ghost_cells.widened(problem.domain, shape), (True, True))
        rate = rate_of(ghost_cells.without_walls(equation, grid), grid, channels, problem.equation)
        return lambda time, fields: rate(time, ghost_cells.continued(fields, problem))[ghost_cells.INSIDE]

    def _forcing(self, case: Case, shape: Shape) -> np.ndarray:
        """What an expression in x and y adds to a uniform state, averaged over the cells asked for."""
        problem, channels = case.problem, self.channels(case.problem)
        grid = grid_of(problem.domain, shape, (True, True))
        equation = self.equation(problem, grid_of(problem.domain, shape, problem.walls.periodic))
        rate = rate_of(ghost_cells.without_walls(equation, grid), grid, channels, problem.equation)
        level = _on_grid(case.initial, problem, self.output, self.output.resolution, channels).mean((0, 1))
        state = np.ones((1, *shape)) * level[:, None, None]
        total = np.sum([abs(rate(time, state)) for time in np.linspace(0, case.times[-1], 7)], axis=0)
        return cell_averages(np.moveaxis(total, 0, -1), self.output.resolution)


def conditions(problem: Problem, shape: Shape) -> Any:
    """The walls as py-pde's `bc`."""

    def condition(side: str, wall: Wall) -> Any:
        value = along_wall(problem, side, shape[side in ("left", "right")])
        value = value.item() if len(value) == 1 else value
        match wall:
            case Dirichlet():
                return {"value": value}
            case Neumann():
                return {"derivative": value}
            case Robin(transfer=transfer):
                return {"type": "mixed", "value": transfer + 0 * value, "const": transfer * value}
        return "periodic"

    walls = problem.walls
    if walls.alike and isinstance(walls.left.value, float):
        return condition("left", walls.left)
    by_face = {}
    for side, wall in walls.items():
        face = FACES[side][0] if isinstance(wall, Periodic) else FACES[side]
        by_face[face] = condition(side, wall)
    return by_face


@lru_cache(maxsize=32)
def grid_of(domain: Rectangle, shape: Shape, periodic: tuple[bool, bool]) -> Any:
    """Kept, since a grid holds its compiled stencils."""
    return _grid_class()([(domain.x0, domain.x1), (domain.y0, domain.y1)], shape, periodic=periodic)


def rate_of(equation: Any, grid: Any, channels: Sequence[str], name: str) -> runge_kutta.Rate:
    """The rate of change of (channel, x, y)."""
    pde = require("pde", "pde")
    fields = [pde.ScalarField(grid) for _ in channels]
    state = fields[0] if len(fields) == 1 else pde.FieldCollection(fields, labels=channels)

    def rate(time: float, values: np.ndarray) -> np.ndarray:
        state.data = values.reshape(state.data.shape)
        try:
            change = equation.evolution_rate(state, time).data
        except Exception as error:
            grid = "×".join(map(str, state.grid.shape))
            raise PdeTextError(f"py-pde could not evaluate the equation {name!r} on {grid} cells: {error}") from error
        if np.iscomplexobj(change):
            raise PdeTextError(f"{name!r} is complex. Write its real and imaginary parts as two fields.")
        return change.reshape(values.shape).copy()

    return rate


@cache
def _grid_class() -> type:
    pde = require("pde", "pde")

    class PlainGrid(pde.CartesianGrid):  # type: ignore[name-defined]
        """py-pde compiles an operator for each wall value, and 0.60 caches it under a key that omits the wall's kind.

        These operators fill the ghost cells in Python instead, and share one compiled stencil.
        """

        def make_operator_no_bc(self, *arguments: Any, **options: Any) -> Any:
            # numba shares OpenMP with torch, and would set its thread count to all the cores for good.
            with pde.config({"backend.numba.multithreading": "never"}):
                return super().make_operator_no_bc(*arguments, **options)

        def make_operator(self, operator: str, bc: Any, **options: Any) -> Callable[..., np.ndarray]:
            about = pde.backends.get_backend("numba").get_operator_info(self, operator)
            stencil = self.make_operator_no_bc(about, backend="numba")
            walls = self.get_boundary_conditions(bc, rank=about.rank_in)

            def apply(values: np.ndarray, out: None = None, args: Any = None) -> np.ndarray:
                padded = np.empty((2,) * about.rank_in + tuple(size + 2 for size in self.shape))
                padded[..., 1:-1, 1:-1] = values
                walls.set_ghost_cells(padded, args=args)
                result = np.empty((2,) * about.rank_out + self.shape)
                stencil(padded, result)
                return result

            return apply

    return PlainGrid


def _on_grid(
    field: Any, problem: Problem, output: Output, shape: Shape, channels: tuple[str, ...] = ("u",)
) -> np.ndarray:
    """Averages on the solver's grid."""
    domain, periodic = problem.domain, problem.walls.periodic
    if callable(field):
        return sampled(field, domain, Output(shape, smooth=output.smooth), periodic, channels=channels).averages
    return _regridded(sampled(field, domain, output, periodic, channels=channels).averages, shape, problem)


def _regridded(averages: np.ndarray, shape: Shape, problem: Problem) -> np.ndarray:
    if shape[0] < len(averages):
        return cell_averages(averages, shape)
    return reconstructed(averages, shape, problem.walls.periodic)


def _depends_on_place(equation: Any) -> bool:
    is_expression = type(equation) is require("pde", "pde").PDE
    return is_expression and bool(re.search(r"\b[xy]\b", " ".join(equation.expressions.values())))


def _is_autonomous(equation: Any) -> bool:
    """Whether the rate surely does not depend on time. Only an expression says so, and its walls may still."""
    if type(equation) is not require("pde", "pde").PDE or equation.explicit_time_dependence:
        return False
    return "expression" not in repr(equation.bcs)
