"""A whole problem as one vector: its terms, each of its walls, its rectangle, and coarse views of its formulas."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import Formula, as_quantity
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.walls import Periodic, Robin
from pdetext_lib.solvers.sampling import along_wall, cell_averages, evaluated

CELLS = 8  # along a wall, and along each side of a source
SAMPLING = 4  # points along each such cell
CELL_WEIGHT = 0.25  # so that a formula's many cells do not drown the coefficients
POSITIVE = ("diffusivity", "viscosity", "gravity", "transfer", "width", "height")  # these have a log scale too
LOG, CELL = "log of ", " in cell "


class ProblemTable:
    """`scales` holds the centre and size of each number that the training problems had. What is absent is 0."""

    def __init__(self, scales: dict[str, list[float]]) -> None:
        self.scales = scales

    @classmethod
    def fit(cls, problems: Iterable[Problem]) -> Self:
        columns = defaultdict(list)
        for problem in problems:
            for name, value in numbers_of(problem).items():
                columns[name].append(value)
        scales = {}
        for name, values in sorted(columns.items()):
            centre = np.mean(values) if name.startswith(LOG) else 0.0
            size = np.sqrt(np.mean(np.square(np.subtract(values, centre))))
            size = max(size, 0.1) if name.startswith(LOG) else size
            scales[name] = [float(centre), float(size / CELL_WEIGHT if CELL in name else size)]
        return cls(scales)

    def check(self, problem: Problem) -> None:
        for name in numbers_of(problem):
            if name not in self.scales and not name.startswith(LOG):
                raise PdeTextError(f"This model never learned a problem with this {name.partition(CELL)[0]}.")

    def vector(self, problem: Problem) -> list[float]:
        numbers = numbers_of(problem)
        return [(numbers.get(name, centre) - centre) / size for name, (centre, size) in self.scales.items()]


def numbers_of(problem: Problem) -> dict[str, float]:
    """All that decides how a state evolves, without the zeros."""
    numbers = {"width": problem.domain.width, "height": problem.domain.height}
    for term in problem.terms:
        for name, value in term.to_row().items():
            numbers |= _source(name, value, problem) if isinstance(value, str) else {name: value}
    for side, wall in problem.walls.items():
        numbers[f"{side} {wall.name} wall"] = 1.0
        if isinstance(wall, Robin):
            numbers[f"{side} transfer"] = wall.transfer
        if not isinstance(wall, Periodic):
            values = along_wall(problem, side, CELLS)
            numbers[f"{side} {wall.name} value"] = float(values.mean())
            numbers |= _cells(f"{side} {wall.name} profile", values - values.mean())
    for name, value in list(numbers.items()):
        if name.endswith(POSITIVE) and value > 0:
            numbers[LOG + name] = math.log(value)
    return {name: value for name, value in numbers.items() if value or name.startswith(LOG)}


def _source(name: str, text: str, problem: Problem) -> dict[str, float]:
    quantity = as_quantity(name, text)
    formula = quantity if isinstance(quantity, Formula) else Formula(text)
    fine = evaluated(formula, *problem.domain.axes((SAMPLING * CELLS,) * 2), name)
    return _cells(name, cell_averages(fine, (CELLS, CELLS)))


def _cells(name: str, values: np.ndarray) -> dict[str, float]:
    return {f"{name}{CELL}{index}": value for index, value in enumerate(values.ravel().tolist())}
