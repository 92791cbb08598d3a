"""Arrays whose axes have no names: alone, or several in one container beside their times and grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import ask_for_axes, guessed_axes, named_axes, not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers.base import Request, as_written, channel_names, make_dataset
from pdetext_lib.data.views import JoinedChannels

COORDINATES = {
    "time": ("t", "time", "times", "t-coordinate"),
    **{axis: (axis, f"{axis}-coordinate") for axis in "xyz"},
}


def read_array(request: Request, array: Any) -> Dataset:
    request.refuse_options("variables")
    return read_arrays(request, {"u": array})


def read_arrays(request: Request, arrays: Mapping[str, Any]) -> Dataset:
    """The arrays with the most axes are the fields; vectors with one number per sample are parameters."""
    shapes = {name: array.shape for name, array in arrays.items()}
    vectors = {
        name: as_written(array[(slice(None),) * len(array.shape)]).ravel()
        for name, array in arrays.items()
        if array.dtype.kind in "biuf" and sum(size > 1 for size in array.shape) <= 1
    }
    points = {axis: vectors.pop(name) for axis, names in COORDINATES.items() for name in names if name in vectors}
    most = max(map(len, shapes.values()), default=0)
    variables = request.choose_variables(shapes, [name for name, shape in shapes.items() if len(shape) == most])
    shape = shapes[variables[0]]
    if request.axes is not None:
        axes = named_axes(request.name, shape, request.axes)
    elif {"x", "y", "z"} <= points.keys() or ("x" in points and "y" not in points and len(shape) <= 3):
        raise not_2d(request.name, 3 if "z" in points else 1)
    else:
        axes = _axes_fitting(request, shape, points)
    parts = [ArraySource(arrays[name], axes, request.name) for name in variables]
    samples, frames = parts[0].shape[:2]
    times = points.get("time")
    if "t-coordinate" in arrays and times is not None and len(times) == frames + 1:
        times = times[:-1]  # PDEBench's flat files list one time too many
    elif times is None:
        table = next((arrays[name] for name in COORDINATES["time"] if shapes.get(name) == (samples, frames)), None)
        times = None if table is None else table[slice(None), slice(None)]
    return make_dataset(
        request,
        JoinedChannels(parts),
        times=times,
        x=points.get("x"),
        y=points.get("y"),
        channels=[channel for name in variables for channel in channel_names(name, parts[0].shape[4])],
        parameters={name: np.resize(row, samples) for name, row in vectors.items() if len(row) in (1, samples)},
    )


def _axes_fitting(request: Request, shape: tuple[int, ...], points: dict[str, np.ndarray]) -> tuple[str, ...]:
    axes = guessed_axes(request.name, shape)
    for axis in ("x", "y"):
        if axis in points and len(points[axis]) != shape[axes.index(axis)]:
            raise ask_for_axes(request.name, shape, f"the file lists {len(points[axis])} points along {axis}")
    return axes
