"""Fields given as numbers, formulas, functions or arrays, on the grids that the schemes need."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import Labels
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Rectangle, Shape
from pdetext_lib.solvers.scheme import Field, Output

# Points a side. No two grids share their lines, so they cannot agree by misplacing an edge alike.
SAMPLINGS = (320, 512, 832, 1344, 2176, 3520)
SMOOTH_SAMPLING = 192
SETTLED = 0.002  # the spread error between two samplings at which they stop
USABLE = 0.02  # and the most that is let through, since the last is finer than any that it is compared with
ARRAY_REFINEMENT = 4  # so that the steps between cells are too fine to matter


class Sampled(NamedTuple):
    fine: np.ndarray  # (x, y, channel), on a multiple of the resolution
    averages: np.ndarray  # at the resolution


def spread_of(frames: np.ndarray) -> np.ndarray:
    """What the spread error divides by, as (time, channel): a frame's standard deviation, or a tenth of the first's.

    A frame that has gone flat is measured against the spread that it had, or else against how far it has moved.
    """
    deviation = frames.std((1, 2))
    earlier = np.maximum(0.1 * deviation[0], 0.03 * np.maximum.accumulate(deviation))
    moved = abs(frames.mean((1, 2)) - frames[0].mean((0, 1)))
    rounding = 1e-8 * abs(frames[0]).max((0, 1)) + 1e-150
    return np.maximum(np.maximum(deviation, earlier), 1e-3 * moved + rounding)


def evaluated(field: Field, x: np.ndarray, y: np.ndarray, name: str, channels: tuple[str, ...] = ("u",)) -> np.ndarray:
    """The checked values on the grid `x` by `y`, as (x, y, channel)."""
    shape = (len(x), len(y), len(channels))
    if isinstance(field, Formula):
        field = field.on_cells(x, y)
    elif callable(field):
        try:
            field = field(*np.meshgrid(x, y, indexing="ij", copy=False))
        except TypeError as error:
            raise PdeTextError(f"The {name} must be a NumPy function of the two arrays x and y: {error}") from error
    values = Labels(x, y, channels).array(field, "the problem")
    if values.shape not in ((), shape, shape[:2] if len(channels) == 1 else shape):
        needed = shape[:2] if len(channels) == 1 else shape
        remedy = "Several fields go along the last axis, and an array on another grid needs its size as resolution."
        raise PdeTextError(f"The {name} has shape {values.shape}, but {needed} is needed. {remedy}")
    if not np.isfinite(values).all():
        raise PdeTextError(f"The {name} holds NaN, infinite or masked values.")
    return values.reshape(shape) if values.ndim else np.broadcast_to(values, shape)


def sampled(
    field: Field,
    domain: Rectangle,
    output: Output,
    periodic: tuple[bool, bool],
    name: str = "initial state",
    channels: tuple[str, ...] = ("u",),
) -> Sampled:
    """The field on a grid so fine that its averages over the cells asked for have settled."""
    resolution = output.resolution
    if not callable(field):
        averages = evaluated(field, *domain.axes(resolution), name, channels)
        shape = (
            multiple_of(resolution, min(ARRAY_REFINEMENT * max(64, *resolution), 2048))
            if np.ndim(field)
            else resolution
        )
        return Sampled(reconstructed(averages, shape, periodic), averages)

    def on(shape: Shape) -> Sampled:
        fine = evaluated(field, *domain.axes(shape), name, channels)
        return Sampled(fine, cell_averages(fine, resolution))

    if output.smooth:
        return on(multiple_of(resolution, SMOOTH_SAMPLING))
    latest, gap = on(multiple_of(resolution, SAMPLINGS[0])), 0.0
    for points in SAMPLINGS[1:]:
        if points <= max(latest.fine.shape):
            continue
        earlier, latest = latest, on(multiple_of(resolution, points))
        difference = np.sqrt(np.square(latest.averages - earlier.averages).mean((0, 1)))
        gap = (difference / spread_of(latest.averages[None])).max()
        # A field that looks flat may hide a spike between the points.
        if gap <= SETTLED and (np.ptp(latest.averages) or not any(latest.fine.strides)):
            break
    if gap > USABLE:
        raise PdeTextError(
            f"The {name} has detail too fine to sample: its cell averages still change by {gap:.0%} at "
            f"{len(latest.fine):,} points a side. Widen its features, or pass an initial state as an array of averages."
        )
    return latest


def along_wall(problem: Problem, side: str, cells: int) -> np.ndarray:
    """A wall's value on this many cells along it, or on one if it is uniform."""
    value, domain = getattr(problem.walls, side).value, problem.domain
    if not isinstance(value, Formula):
        return np.array([value])
    x, y = domain.axes((cells, cells))
    x = {"left": np.array([domain.x0]), "right": np.array([domain.x1])}.get(side, x)
    y = {"bottom": np.array([domain.y0]), "top": np.array([domain.y1])}.get(side, y)
    return evaluated(value, x, y, f"value on the {side} wall").ravel()


def multiple_of(resolution: Shape, least: int) -> Shape:
    """The coarsest grid with at least this many cells a side, that divides the cells of `resolution` evenly."""
    nx, ny = resolution
    return nx * math.ceil(least / nx), ny * math.ceil(least / ny)


def cell_averages(field: np.ndarray, shape: Shape) -> np.ndarray:
    """From (..., x, y, channel) to a coarser grid that divides it."""
    *leading, nx, ny, channels = field.shape
    rows = field.reshape(*leading, shape[0], nx // shape[0], ny, channels).sum(-3)
    parts = [rows[..., start :: ny // shape[1], :] for start in range(ny // shape[1])]
    return sum(parts[1:], parts[0]) * (shape[0] * shape[1] / (nx * ny))


def reconstructed(averages: np.ndarray, shape: Shape, periodic: tuple[bool, bool]) -> np.ndarray:
    """Like `interpolated`, but flattened in any cell where it would overshoot its neighbours (Zhang and Shu, 2010)."""
    nx, ny, channels = averages.shape
    if (nx, ny) == shape:
        return averages
    centre = averages[:, None, :, None]
    detail = interpolated(averages, shape, periodic).reshape(nx, shape[0] // nx, ny, -1, channels) - centre
    padded = np.pad(averages, [(1, 1), (1, 1), (0, 0)], "reflect", reflect_type="odd")
    around = np.array([padded[i : i + nx, j : j + ny] for i in range(3) for j in range(3)]) - averages
    room_above = around.max(0) / np.maximum(detail.max(1).max(2), 1e-300)
    room_below = around.min(0) / np.minimum(detail.min(1).min(2), -1e-300)
    share = np.minimum(np.minimum(room_above, room_below), 1)
    return (centre + share[:, None, :, None] * detail).reshape(*shape, channels)


def interpolated(averages: np.ndarray, shape: Shape, periodic: tuple[bool, bool]) -> np.ndarray:
    """A smooth field (x, y, channel) on a finer grid, with the same average in every coarse cell."""
    if averages.shape[:2] == shape:
        return averages
    along_x = _spline(averages.shape[0], shape[0], periodic[0])
    along_y = _spline(averages.shape[1], shape[1], periodic[1])
    return np.moveaxis(along_x @ np.moveaxis(averages, -1, 0) @ along_y.T, 0, -1)


@lru_cache(maxsize=32)
def _spline(coarse: int, fine: int, periodic: bool) -> np.ndarray:
    """Differences of a cubic spline through the running integral."""
    from scipy.interpolate import CubicSpline

    edges = np.linspace(0, 1, coarse + 1)
    integrals = (np.tri(coarse + 1, coarse, -1) - edges[:, None]) / coarse
    spline = CubicSpline(edges, integrals, bc_type="periodic" if periodic else "not-a-knot")
    return np.diff(spline(np.linspace(0, 1, fine + 1)), axis=0) * fine + 1 / coarse
