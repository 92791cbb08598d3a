"""Walls for an expression in which an operator acts on more than a field, as in laplace(u**2).

py-pde would impose the field's condition on that inner expression too. Here the fields alone are continued past the
walls, and the whole expression is evaluated on the wider grid.
"""

import copy
import re
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Rectangle, Shape
from pdetext_lib.problems.walls import Dirichlet, Neumann, Robin
from pdetext_lib.solvers.sampling import along_wall

LAYERS = 4  # each operator within another uses one up
POINTWISE = {"dot", "inner", "outer", "integral"}
INSIDE = (..., slice(LAYERS, -LAYERS), slice(LAYERS, -LAYERS))


def needs_ghost_cells(equation: Any, problem: Problem) -> bool:
    """Not if the equation says itself which walls each operator has."""
    if type(equation) is not require("pde", "pde").PDE or len(equation.bcs) > 1 or all(problem.walls.periodic):
        return False
    operators = set(equation.diagnostics["pde"]["operators"])
    text = " ".join(equation.expressions.values())
    fields = "|".join(equation.variables)
    nested = any(re.search(rf"\b{name}\((?!({fields})\))", text) for name in operators - POINTWISE)
    if nested and "integral" in operators:
        raise PdeTextError("Between walls, an equation with an integral may apply operators to bare fields only.")
    return nested


def widened(domain: Rectangle, shape: Shape) -> tuple[Rectangle, Shape]:
    x = LAYERS * domain.width / shape[0]
    y = LAYERS * domain.height / shape[1]
    return Rectangle(domain.x0 - x, domain.x1 + x, domain.y0 - y, domain.y1 + y), (
        shape[0] + 2 * LAYERS,
        shape[1] + 2 * LAYERS,
    )


def without_walls(equation: Any, grid: Any) -> Any:
    """A `pde.PDE` for a periodic grid that has the same cells, and perhaps more around them."""
    pde = require("pde", "pde")
    free = copy.copy(equation)
    free.bcs = {"*:*": "periodic"}
    free.consts = dict(equation.consts)
    for name, field in equation.consts.items():
        if isinstance(field, pde.fields.base.FieldBase):
            layers = (grid.shape[0] - field.grid.shape[0]) // 2
            widths = [(0, 0)] * field.rank + [(layers, layers)] * 2
            free.consts[name] = type(field)(grid, np.pad(field.data, widths, "symmetric"))
    return free


def continued(fields: np.ndarray, problem: Problem) -> np.ndarray:
    """(field, x, y) with ghost cells, each of which meets its wall's condition together with its mirror image."""
    cells = fields.shape[1:]
    for axis, sides in ((1, ("left", "right")), (2, ("bottom", "top"))):
        inner = np.moveaxis(fields, axis, 1)
        spacing = (problem.domain.width, problem.domain.height)[axis - 1] / cells[axis - 1]
        low = _beyond(inner, problem, sides[0], spacing, cells[2 - axis])
        high = _beyond(inner[:, ::-1], problem, sides[1], spacing, cells[2 - axis])
        fields = np.moveaxis(np.concatenate([low[:, ::-1], inner, high], 1), 1, axis)
    return fields


def _beyond(inward: np.ndarray, problem: Problem, side: str, spacing: float, cells: int) -> np.ndarray:
    """The layers outward from a wall, given the cells inward from it."""
    mirror = inward[:, :LAYERS]
    apart = (2 * np.arange(LAYERS)[:, None] + 1) * spacing
    value = along_wall(problem, side, cells)
    value = np.pad(value, (inward.shape[2] - len(value)) // 2, "edge") if len(value) > 1 else value
    match getattr(problem.walls, side):
        case Dirichlet():
            return 2 * value - mirror
        case Neumann():
            return mirror + apart * value
        case Robin(transfer=transfer):
            return mirror + (value - mirror) * transfer * apart / (1 + transfer * apart / 2)
    return inward[:, : -LAYERS - 1 : -1]
