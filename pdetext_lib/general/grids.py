"""Between the network's cells and any other grid over the same rectangle."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pdetext_lib.equations.solving import check_size, first_frame
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import Labels
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Rectangle, Shape
from pdetext_lib.problems.terms import Diffusion, Viscosity
from pdetext_lib.solvers.sampling import cell_averages, interpolated
from pdetext_lib.solvers.scheme import Field

CELLS = 64
OWN = (CELLS, CELLS)


class Seen(NamedTuple):
    """A field on the network's cells."""

    values: np.ndarray
    lost: float  # the root mean square of its finer detail, over its standard deviation


def seen(problem: Problem, field: Field) -> Seen:
    if isinstance(field, float | Formula):
        return _seen_formula(problem.domain, bool(problem.term(Viscosity)), field)
    return _seen(problem, field)


def shape_of(state: Any) -> Shape | None:
    """The grid of an array; None for a function, a formula or a number."""
    if state is None or callable(state) or isinstance(state, str):
        return None
    shape = Labels(None, None, ("u",)).array(state, "the problem").shape
    if shape and (len(shape) not in (2, 3) or shape[2:] not in ((), (1,))):
        raise PdeTextError(f"The state has shape {shape}, but one field (x, y) is needed.")
    return check_size(shape[:2], 1) if shape else None


def resampled(problem: Problem, fields: np.ndarray, shape: Shape) -> np.ndarray:
    """Of (..., x, y). Vorticity is at points, and all else in cell averages."""
    if fields.shape[-2:] == shape:
        return fields
    if problem.term(Viscosity):
        return _waves(fields.shape[-2], shape[0]) @ fields @ _waves(fields.shape[-1], shape[1]).T
    channels = np.moveaxis(fields.reshape(-1, *fields.shape[-2:]), 0, -1)
    return np.moveaxis(interpolated(channels, shape, problem.walls.periodic), -1, 0).reshape(*fields.shape[:-2], *shape)


def detail(problem: Problem, fields: np.ndarray, shape: Shape) -> np.ndarray:
    """The root mean square of what the fields would lose on a coarser grid."""
    smooth = resampled(problem, resampled(problem, fields, shape), fields.shape[-2:])
    return np.sqrt(np.square(fields - smooth).mean((-2, -1)))


@lru_cache(maxsize=32)
def _seen_formula(domain: Rectangle, is_vorticity: bool, field: float | Formula) -> Seen:
    return _seen(Problem(Viscosity(0) if is_vorticity else Diffusion(0), domain=domain), field)


def _seen(problem: Problem, field: Field) -> Seen:
    is_vorticity = bool(problem.term(Viscosity))
    if not callable(field):
        fine = first_frame(problem, field, shape_of(field) or OWN)[..., 0]
        values = resampled(problem, fine, OWN)
        lost = detail(problem, fine, OWN) if max(fine.shape) > CELLS else 0
    elif is_vorticity:
        fine = first_frame(problem, field, (3 * CELLS, 3 * CELLS))[..., 0]
        values = fine[::3, ::3]
        lost = np.sqrt(np.square(fine - resampled(problem, values, fine.shape)).mean())
    else:
        fine = first_frame(problem, field, (2 * CELLS, 2 * CELLS))[..., 0]
        values = cell_averages(fine[..., None], OWN)[..., 0]
        lost = np.sqrt(max(fine.var() - values.var(), 0))
    return Seen(values, float(lost / (fine.std() + 1e-9 * abs(fine).max() + 1e-300)))


@lru_cache(maxsize=16)
def _waves(given: int, wanted: int) -> np.ndarray:
    """Trigonometric interpolation from one set of evenly spaced, periodic points to another."""
    k = np.fft.fftfreq(given, 1 / given)
    return (np.exp(2j * np.pi * np.outer(np.arange(wanted) / wanted, k)) @ np.fft.fft(np.eye(given)) / given).real
