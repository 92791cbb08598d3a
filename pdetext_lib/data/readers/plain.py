"""Arrays whose axes have no names: alone, or several in one container beside their times and grid."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.data.axes import guessed_axes, named_axes, not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers.base import Request
from pdetext_lib.data.readers.labelled import read_labelled
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.labels import axis_name

COORDINATES = {
    "time": r"t|tt|ts|tspan|t[-_](coordinate|eval|star)|(sim_)?[Tt]imes?",
    "x": r"(?i)x|xx|xs|x[-_](coord\w*|grid|hash_\w+)|lon|longitude",
    "y": r"(?i)y|yy|ys|y[-_](coord\w*|grid|hash_\w+)|lat|latitude",
    "z": r"z|z[-_](coord\w*|grid|hash_\w+)",
}
# The axes that a field may lack beside the widest one, the likeliest first.
ABSENT_AXES = ("", "channel", "time", "time channel", "sample time", "sample time channel", "sample", "sample channel")


def coordinate_of(name: str) -> str | None:
    leaf = name.rpartition("/")[2]
    return next((axis for axis, pattern in COORDINATES.items() if re.fullmatch(pattern, leaf)), None)


def whole(array: Any) -> np.ndarray:
    return np.asarray(array[(slice(None),) * len(array.shape)])


def read_array(request: Request, array: Any) -> Dataset:
    request.refuse_options("variables")
    if array.dtype.kind not in "biuf":
        raise PdeTextError(f"{request.name} holds values of type {array.dtype}, and fields must be real numbers.")
    return read_arrays(request, {"u": array})


def read_arrays(request: Request, arrays: Mapping[str, Any], attrs: Mapping[str, Any] | None = None) -> Dataset:
    """Gives the arrays dimensions, by their shapes, and reads them as labelled ones. Names may be paths in groups."""
    arrays = {path: array for path, array in arrays.items() if array.dtype.kind in "biufc" and math.prod(array.shape)}
    leaves = Counter(path.rpartition("/")[2] for path in arrays)
    short = {path: path.rpartition("/")[2] for path in arrays if leaves[path.rpartition("/")[2]] == 1}
    arrays = {short.get(path, path): array for path, array in arrays.items()}
    chosen = [check_choice("variable", short.get(name.strip("/"), name), arrays) for name in request.variables or ()]
    small = {name: array for name, array in arrays.items() if name not in chosen and _long_axes(array) <= 2}
    points, space = _coordinates(small)
    vectors = {name: array for name, array in small.items() if _long_axes(array) <= 1 and len(array.shape) <= 2}
    names = chosen or [name for name in arrays if name not in vectors and not (name in small and coordinate_of(name))]
    if not names:
        raise PdeTextError(f"{request.name} holds 1D data or none, and pdetext models 2D fields only.")
    widest = max((arrays[name] for name in names), key=lambda array: (len(array.shape), math.prod(array.shape)))
    if "t-coordinate" in arrays and points["time"].size - 1 in widest.shape[1:2]:
        points["time"] = points["time"][:-1]  # PDEBench's flat files list one time too many
    axes = _axes(request, widest, points, space)
    sizes = dict(zip(axes, widest.shape, strict=True))
    fields = _fields(request, {name: arrays[name] for name in names}, axes, widest.shape)
    variables = fields | _along_axes(request, points, sizes)
    for name, array in vectors.items():
        length = math.prod(array.shape)
        if not coordinate_of(name) and array.dtype.kind != "c" and length in (1, sizes.get("sample")):
            values = whole(array).ravel()
            variables[name] = xr.Variable("sample", values) if length > 1 else xr.Variable((), values[0])
    for name, array in small.items():  # a table of parameters, unless it is a series in time
        is_table = len(array.shape) == 2 and name not in vectors and name not in variables and not coordinate_of(name)
        if is_table and array.shape[0] == sizes.get("sample") and array.shape[1] != sizes.get("time"):
            for place, column in enumerate(whole(array).T):
                variables[f"{name}_{place}"] = xr.Variable("sample", column)
    content = xr.Dataset(variables, attrs=attrs)
    return read_labelled(replace(request, axes=None, variables=list(fields)), content, arrays)


def _long_axes(array: Any) -> int:
    return sum(size > 1 for size in array.shape)


def _coordinates(arrays: Mapping[str, Any]) -> tuple[dict[str, xr.Variable], str]:
    """Times and points, as vectors where they are such, and the order of x and y if they come as a mesh."""
    points: dict[str, xr.Variable] = {}
    space = ""
    for name, array in arrays.items():
        if axis := coordinate_of(name):
            values = np.atleast_1d(whole(array).squeeze())
            if axis != "time" and values.ndim == 2:
                varies = [along for along in (0, 1) if np.ptp(values, axis=along).any()]
                if len(varies) != 1:
                    continue  # a curvilinear grid
                space = "xy" if (axis == "x") == (varies == [0]) else "yx"
                values = values[:, 0] if varies == [0] else values[0]
            dims = ("sample", "time") if values.ndim == 2 else (axis,)
            if axis == "time" or values.size > 1:
                points[axis] = xr.Variable(dims, values, _attrs(array))
    if "z" in points and "y" not in points:
        points["y"] = points.pop("z")
    return points, space


def _axes(request: Request, array: Any, points: Mapping[str, xr.Variable], space: str) -> tuple[str, ...]:
    if request.axes is not None:
        axes = named_axes(request.name, array.shape, request.axes)
        if space and space != "".join(axis for axis in axes if axis in ("x", "y")):
            raise PdeTextError(f"The mesh in {request.name} has {space[0]} before {space[1]}. Swap them in axes=.")
        return axes
    labels = getattr(array, "labels", ())
    if "x" in map(axis_name, labels):
        return named_axes(request.name, array.shape, [label or "channel" for label in labels])
    if {"x", "y", "z"} <= points.keys() and len(array.shape) > 3:
        raise not_2d(request.name, 3)
    if "x" in points and "y" not in points and len(array.shape) <= 3 and array.shape.count(points["x"].size) < 2:
        raise not_2d(request.name, 1)
    lengths = {axis: each.shape[-1] for axis, each in points.items() if each.size > 1 and axis != "z"}
    return guessed_axes(request.name, array.shape, lengths, space)


def _fields(
    request: Request, arrays: Mapping[str, Any], axes: Sequence[str], shape: Sequence[int]
) -> dict[str, xr.Variable]:
    """Stand-ins that have the fields' dimensions and attributes, and take no memory."""
    fields = {}
    strays = []
    sides = Counter(size for axis, size in zip(axes, shape, strict=True) if axis in ("x", "y"))
    for name, array in arrays.items():
        if dims := _dimensions(array.shape, axes, shape):
            fields[name] = xr.Variable(dims, np.broadcast_to(np.zeros((), array.dtype), array.shape), _attrs(array))
        elif request.variables or _long_axes(array) > 2 or min(array.shape) >= min(sides) - 1:
            strays.append(f"{name} {array.shape}")
    if strays:
        raise PdeTextError(
            f"{request.name} holds {', '.join(strays[:8])} beside fields of shape {tuple(shape)}. "
            f"Choose fields of one grid, as in variables={list(fields)}."
        )
    return fields


def _dimensions(shape: Sequence[int], axes: Sequence[str], widest: Sequence[int]) -> list[str] | None:
    for absent in map(str.split, ABSENT_AXES):
        kept = [(axis, size) for axis, size in zip(axes, widest, strict=True) if axis not in absent]
        if len(kept) != len(shape):
            continue
        dims = []
        for place, ((axis, wanted), size) in enumerate(zip(kept, shape, strict=True)):
            if axis == "channel" or (size == 1 != wanted and axis not in ("x", "y")):
                dims.append(f"channel_{size}{place}")
            elif size == wanted:
                dims.append(axis)
        if len(dims) == len(shape):
            return dims
    return None


def _along_axes(
    request: Request, points: Mapping[str, xr.Variable], sizes: Mapping[str, int]
) -> dict[str, xr.Variable]:
    coordinates = {}
    for axis, variable in points.items():
        dims = variable.dims if variable.ndim == 2 else (axis,)
        wanted = tuple(sizes.get(str(dim), 1) for dim in dims)
        if axis == "z" or (axis == "time" and not request.own_times):
            continue
        if axis != "time" and variable.size == wanted[0] + 1:  # the cells' edges
            variable = (variable[1:] + variable[:-1]) / 2
        if variable.shape != wanted:
            remedy = "Check axes=, or give the step with times=1." if axis == "time" else "Check axes=."
            raise PdeTextError(f"{request.name} lists {variable.shape} values of {axis} for {wanted}. {remedy}")
        coordinates["t" if variable.ndim == 2 else axis] = xr.Variable(dims, variable.data, variable.attrs)
    return coordinates


def _attrs(array: Any) -> dict[str, Any]:
    return dict(getattr(array, "attrs", {}))
