"""How py-pde solves a user's equation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import Labels
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import OwnTerms
from pdetext_lib.solvers.pypde import PyPde
from pdetext_lib.solvers.sampling import cell_averages, reconstructed, sampled
from pdetext_lib.solvers.scheme import ALL, BlowUp, Case, Frames, Output, Solution

if TYPE_CHECKING:
    from pdetext_lib.equations.custom import Equation


class OwnScheme(PyPde):
    """`maps` are the equation's inputs, as (x, y, input) on the cells asked for."""

    def __init__(self, cases: Sequence[Case], output: Output, maps: np.ndarray | None = None) -> None:
        super().__init__(cases, output)
        self.maps = maps

    def channels(self, problem: Problem) -> tuple[str, ...]:
        return _equation_of(problem).evolving

    def equation(self, problem: Problem, grid: Any) -> Any:
        maps = self.maps
        if maps is not None and grid.shape[0] < len(maps):
            maps = cell_averages(maps, grid.shape)
        elif maps is not None:
            maps = reconstructed(maps, grid.shape, problem.walls.periodic)
        return _equation_of(problem).right_side.on(problem, grid, maps)

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        try:
            return super().solve(indices, grid, frames)
        except BlowUp as blow_up:
            problem = self.cases[indices[0]].problem
            if problem.initial is not None or _equation_of(problem).initial is not None:
                raise
            raise BlowUp(
                blow_up.time,
                "If it began from the default initial states, mind that they take both signs. Give the Equation its "
                "own, as in initial=lambda rng, x, y: rng.uniform(0.2, 1) * np.exp(-50 * (x**2 + y**2)).",
            ) from None


class InputScheme(PyPde):
    """For an equation whose last channels are inputs. py-pde takes them as constants, which no wall acts on."""

    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        super().__init__(cases, output)
        self.schemes = list(map(self._alone, cases))

    def grids(self, index: int) -> Sequence[int]:
        return self.schemes[index].grids(0)

    def solve(self, indices: Sequence[int], grid: int, frames: Frames = ALL) -> list[Solution]:
        solutions = []
        for index in indices:
            scheme = self.schemes[index]
            fields = scheme.solve([0], grid, frames)[0].frames
            maps = np.repeat(cast(np.ndarray, scheme.maps)[None], len(fields), 0)
            solutions.append(Solution(np.concatenate([fields, maps], -1, dtype=fields.dtype)))
        return solutions

    def _alone(self, case: Case) -> OwnScheme:
        problem, initial = case.problem, case.initial
        equation = _equation_of(problem)
        if problem.initial is not None:
            raise PdeTextError(
                f"{equation.name} has inputs, so its initial state is no number or formula. Pass an array or a "
                f"function with {equation.channels} along its last axis."
            )
        count = len(equation.evolving)
        start = sampled(initial, problem.domain, self.output, problem.walls.periodic, channels=equation.channels)

        def evolving(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            return Labels(None, None, equation.channels).array(cast(Any, initial)(x, y), "the problem")[..., :count]

        own = Case(problem, evolving if callable(initial) else start.averages[..., :count], case.times)
        return OwnScheme([own], self.output, start.averages[..., count:])


def _equation_of(problem: Problem) -> Equation:
    return cast("Equation", cast(OwnTerms, problem.term(OwnTerms)).family)
