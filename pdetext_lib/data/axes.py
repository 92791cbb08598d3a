"""Which axis of an array is which: as the user says, from the axes' names, or from a shape that leaves no doubt."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pdetext_lib.data.source import AXES
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import axis_name

CURVED = {"r", "radius", "theta", "phi"}
MOST_UNNAMED_CHANNELS = 3  # more might be the third axis of a 3D grid
FEWEST_UNNAMED_POINTS = 4  # fewer might be channels
# The orders that people use, the commonest first. Each also comes with y before x.
LAYOUTS = (
    "x y",
    "time x y",
    "x y time",
    "sample time x y",
    "sample x y time",
    "time x y channel",
    "x y time sample",
    "x y channel time",
    "sample time x y channel",
    "sample time channel x y",
    "sample x y time channel",
    "x y channel time sample",
)


def not_2d(name: str, dimensions: int) -> PdeTextError:
    return PdeTextError(f"{name} holds {dimensions}D data, and pdetext models 2D fields only.")


def not_cartesian(name: str, grid: str) -> PdeTextError:
    return PdeTextError(f"{name} is on a non-Cartesian grid ({grid}). Interpolate it onto a Cartesian (x, y) grid.")


def ask_for_axes(name: str, shape: Sequence[int], doubt: str, likely: Sequence[str]) -> PdeTextError:
    meaning = ", ".join(f"{size} along {axis}" for axis, size in zip(likely, shape, strict=True))
    return PdeTextError(
        f"{name} has the shape {tuple(shape)}, whose axes are ambiguous, since {doubt}. Name them in order: "
        f"axes={' '.join(likely)!r} means {meaning}. 1D and 3D data are not supported."
    )


def named_axes(name: str, shape: Sequence[int], labels: str | Sequence[Any]) -> tuple[str, ...]:
    """Several axes may be channels. In a vertical plane, z stands for the absent one of x and y."""
    labels = re.findall(r"\w+", labels) if isinstance(labels, str) else list(labels)
    axes = tuple(map(axis_name, labels))
    if len(axes) != len(shape):
        raise PdeTextError(f"{name} has shape {tuple(shape)}, so axes= needs {len(shape)} names, not {labels}.")
    if CURVED.intersection(axes):
        raise not_cartesian(name, f"axes {', '.join(map(str, labels))}")
    space = {"x", "y", "z"}.intersection(axes)
    if len(space) == 3 or (len(space) == 1 and set(axes) <= {*AXES, "z"}):
        raise not_2d(name, len(space))
    upright = "y" if "x" in space else "x"
    axes = tuple(upright if axis == "z" else axis for axis in axes)
    if any(axes.count(axis) > 1 for axis in AXES[:-1]) or not {"x", "y"} <= set(axes) <= set(AXES):
        raise PdeTextError(f"{name}: axes= takes x, y and any of sample, time and channel, not {labels}.")
    return axes


def guessed_axes(
    name: str, shape: Sequence[int], lengths: Mapping[str, int], space: Sequence[str] = ()
) -> tuple[str, ...]:
    """The one layout that fits the file's coordinates, or (sample, time, x, y[, channel]) if nothing speaks against it.

    `lengths` are those of the coordinates, and `space` is the order of x and y if a mesh shows it.
    """
    if not 2 <= len(shape) <= len(AXES):
        raise not_2d(name, 1 if len(shape) < 2 else 3)
    layouts = []
    for order in [space] if space else ["xy", "yx"]:
        swap = dict(zip("xy", order, strict=True))
        for layout in map(str.split, LAYOUTS):
            if len(layout) == len(shape):
                layouts.append(tuple(swap.get(axis, axis) for axis in layout))
    fitting = [layout for layout in layouts if _fits(dict(zip(layout, shape, strict=True)), lengths)]
    if len(fitting) == 1 and ("time" in lengths or len(shape) == 2):
        return fitting[0]
    likely = max(fitting or layouts, key=lambda layout: _plausibility(dict(zip(layout, shape, strict=True))))
    if len(shape) < 4:
        doubt = "it could be one trajectory, still images or 1D trajectories"
    elif len(shape) == 5 and shape[4] > MOST_UNNAMED_CHANNELS:
        doubt = "the last axis could be channels or a direction in space"
    elif min(shape[2:4]) < FEWEST_UNNAMED_POINTS:
        doubt = "the third or fourth axis is short enough to be channels"
    elif shape[1] == shape[2] != shape[3] and not ("time" in lengths and layouts[0] in fitting):
        doubt = "it could be a square grid with time last"
    elif not _fits(dict(zip(layouts[0], shape, strict=True)), lengths) and fitting:
        doubt = f"the file's coordinates have the lengths {dict(lengths)}"
    else:
        return layouts[0]
    raise ask_for_axes(name, shape, doubt, likely)


def _fits(sizes: Mapping[str, int], lengths: Mapping[str, int]) -> bool:
    return all(sizes.get(axis, 1) == length for axis, length in lengths.items())


def _plausibility(sizes: Mapping[str, int]) -> tuple[bool, bool]:
    """Grids are wider than their channels are many, and often square."""
    side = min(sizes["x"], sizes["y"])
    return side >= FEWEST_UNNAMED_POINTS and side > sizes.get("channel", 0), sizes["x"] == sizes["y"]
