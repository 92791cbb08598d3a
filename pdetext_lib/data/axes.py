"""Which axis of an array is which: as the user says, from the axes' names, or from a shape that leaves no doubt."""

import re
from collections.abc import Sequence
from typing import Any

from pdetext_lib.data.source import AXES
from pdetext_lib.errors import PdeTextError

ALIASES = {
    "sample": ("samples", "n", "batch", "trajectory", "run", "case", "simulation", "realization", "member"),
    "time": ("times", "t", "frame", "frames", "step"),
    "channel": ("channels", "c", "component", "field", "variable"),
}
CURVED = {"r", "radius", "theta", "phi", "lat", "latitude", "lon", "longitude"}
MOST_UNNAMED_CHANNELS = 3  # more might be the third axis of a 3D grid
FEWEST_UNNAMED_POINTS = 4  # fewer might be channels


def axis_name(label: Any) -> str:
    label = str(label).lower()
    return next((axis for axis, others in ALIASES.items() if label in others), label)


def not_2d(name: str, dimensions: int) -> PdeTextError:
    return PdeTextError(f"{name} holds {dimensions}D data, and pdetext models 2D fields only.")


def not_cartesian(name: str, grid: str) -> PdeTextError:
    return PdeTextError(f"{name} is on a non-Cartesian grid ({grid}). Interpolate it onto a Cartesian (x, y) grid.")


def ask_for_axes(name: str, shape: Sequence[int], doubt: str) -> PdeTextError:
    example = {2: "x y", 3: "time x y", 4: "sample time x y"}.get(len(shape), "sample time x y channel")
    return PdeTextError(
        f"{name}: the axes of shape {tuple(shape)} are ambiguous, since {doubt}. "
        f"Name them in order, as in axes={example!r}. 1D and 3D data are not supported."
    )


def named_axes(name: str, shape: Sequence[int], labels: str | Sequence[Any]) -> tuple[str, ...]:
    labels = re.findall(r"\w+", labels) if isinstance(labels, str) else list(labels)
    axes = tuple(map(axis_name, labels))
    if len(axes) != len(shape):
        raise PdeTextError(f"{name} has shape {tuple(shape)}, so axes= needs {len(shape)} names, not {labels}.")
    if CURVED.intersection(axes):
        raise not_cartesian(name, f"axes {', '.join(map(str, labels))}")
    space = {"x", "y", "z"}.intersection(axes)
    if len(space) == 3 or (len(space) == 1 and set(axes) <= {*AXES, "z"}):
        raise not_2d(name, len(space))
    if len(set(axes)) < len(axes) or not {"x", "y"} <= set(axes) <= set(AXES):
        raise ask_for_axes(name, shape, f"{labels} are not x, y and any of sample, time and channel, once each")
    return axes


def guessed_axes(name: str, shape: Sequence[int]) -> tuple[str, ...]:
    """(sample, time, x, y[, channel]), unless the shape suggests another reading."""
    if len(shape) > 5:
        raise PdeTextError(f"{name} has shape {tuple(shape)}: too many axes for 2D fields. 3D data are not supported.")
    if len(shape) < 4:
        raise ask_for_axes(name, shape, "it could be one trajectory, still images or 1D trajectories")
    if len(shape) == 5 and shape[4] > MOST_UNNAMED_CHANNELS:
        raise ask_for_axes(name, shape, "the last axis could be channels or a direction in space")
    if min(shape[2:4]) < FEWEST_UNNAMED_POINTS:
        raise ask_for_axes(name, shape, "the third or fourth axis is short enough to be channels")
    if shape[1] == shape[2] != shape[3]:
        raise ask_for_axes(name, shape, "it could be a square grid with time last")
    return AXES[: len(shape)]
