"""Any py-pde equation: its second-order finite differences, with the adaptive steps of `runge_kutta`."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.rectangles import Rectangle, Shape
from pdetext_lib.problems.terms import Advection, Diffusion, Reaction, SelfAdvection, Source
from pdetext_lib.problems.walls import Dirichlet, Neumann, Periodic, Robin, Wall
from pdetext_lib.solvers import runge_kutta
from pdetext_lib.solvers.sampling import along_wall, cell_averages, interpolated, multiple_of, sampled
from pdetext_lib.solvers.scheme import ALL, Case, Frames, Output, Scheme, Solution

GRIDS = (16, 32, 64, 128, 256, 512)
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
        """Each has twice the cells of the one before."""
        least = min(self.output.resolution)
        first = min(multiple_of(self.output.resolution, GRIDS[0]))
        return [first * 2**level for level in range(len(GRIDS)) if first * 2**level <= max(GRIDS[-1], 2 * least)]

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        shape = multiple_of(self.output.resolution, grid)
        return [self._solved(self.cases[index].at(frames), shape) for index in indices]

    def _solved(self, case: Case, shape: Shape) -> Solution:
        problem, channels = case.problem, self.channels(case.problem)
        grid = grid_of(problem.domain, shape, problem.walls.periodic)
        start = _on_grid(case.initial, problem, self.output, shape, channels)
        equation = self.equation(problem, grid)
        state = state_of(grid, start, channels)
        frames = runge_kutta.integrate(
            rate_of(equation, state, problem.equation),
            np.moveaxis(start, -1, 0),
            case.times,
            observe=lambda fields: cell_averages(np.moveaxis(fields, 0, -1), self.output.resolution),
            autonomous=_is_autonomous(equation),
        )
        return Solution(frames)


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
                return {"type": "mixed", "value": transfer, "const": transfer * value}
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


def state_of(grid: Any, values: np.ndarray, channels: Sequence[str]) -> Any:
    pde = require("pde", "pde")
    fields = [pde.ScalarField(grid, part) for part in np.moveaxis(values, -1, 0)]
    return fields[0] if len(fields) == 1 else pde.FieldCollection(fields, labels=channels)


def rate_of(equation: Any, state: Any, name: str) -> Callable[[float, np.ndarray], np.ndarray]:
    """The rate of change of (channel, x, y)."""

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
    return interpolated(sampled(field, domain, output, periodic, channels=channels).averages, shape, periodic)


def _is_autonomous(equation: Any) -> bool:
    """Whether the rate surely does not depend on time. Only an expression says so, and its walls may still."""
    if type(equation) is not require("pde", "pde").PDE or equation.explicit_time_dependence:
        return False
    return "expression" not in repr(equation.bcs)
