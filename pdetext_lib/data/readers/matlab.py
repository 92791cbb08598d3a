"""MATLAB files. In the FNO paper's, `a` (sample, x, y) is at time 0 and `u` (sample, x, y, time) at the times `t`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import named_axes, not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import is_hdf5
from pdetext_lib.data.readers.base import Request, as_written, hdf5_arrays, make_dataset
from pdetext_lib.data.readers.plain import read_arrays, whole
from pdetext_lib.data.source import Source
from pdetext_lib.data.views import JoinedFrames

FNO_AXES = ("sample", "x", "y", "time")


def matches(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def read(request: Request) -> Dataset:
    arrays = {name: _stacked(request, array) for name, array in _arrays(request.path)}
    start, rest = (arrays[name].shape if name in arrays else () for name in "au")
    if request.axes or request.variables or len(start) != 3 or rest[:3] != start or len(rest) > 4:
        if len(start) == 2 and start == rest[:2] and len(rest) == 2 and not request.axes:
            raise not_2d(request.name, 1)
        return read_arrays(request, arrays)
    # MATLAB drops a last axis of length 1, so a single frame has three axes.
    a, u = (ArraySource(arrays[name], FNO_AXES[: len(arrays[name].shape)], request.name) for name in "au")
    times = as_written(whole(arrays["t"])).ravel() if "t" in arrays else np.arange(1, u.shape[1] + 1)
    source: Source = u
    if times[0] != 0:
        source = JoinedFrames([a, u])
        times = np.append(0, times)
    scalars = {name: array for name, array in arrays.items() if array.shape == (1, 1) and name != "t"}
    parameters = {name: as_written(whole(array)).item() for name, array in scalars.items() if array.dtype.kind in "iuf"}
    return make_dataset(request, source, times=times, parameters=parameters)


def _arrays(path: Path) -> Iterator[tuple[str, Any]]:
    """The variables and the members of structs, with their axes as MATLAB shows them. Version 5 is read whole."""
    from scipy.io import loadmat

    if not is_hdf5(path):
        yield from _members("", loadmat(path, appendmat=False))
        return
    for name, array in hdf5_arrays(path, transposed=True).items():
        if not name.startswith("#") and array.attrs.get("MATLAB_class") != "char" and "MATLAB_empty" not in array.attrs:
            yield name, array


def _members(prefix: str, struct: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if not isinstance(value, np.ndarray) or name.startswith("__"):
            continue
        if value.dtype.names and value.size == 1:
            yield from _members(f"{prefix}{name}/", dict(zip(value.dtype.names, value.item(), strict=True)))
        else:
            yield prefix + name, value


def _stacked(request: Request, cells: Any) -> Any:
    """A list of equally large matrices as one array: along the samples, or else the times, or by default last."""
    if not isinstance(cells, np.ndarray) or cells.dtype != object or 1 not in cells.shape:
        return cells
    shapes = {np.shape(cell) for cell in cells.flat}
    if len(shapes) != 1 or min(*shapes, default=0) < 2:
        return cells
    stack = np.stack(list(cells.flat), axis=-1)
    axes = named_axes(request.name, stack.shape, request.axes) if request.axes else ()
    place = next((axes.index(axis) for axis in ("sample", "time", "channel") if axis in axes), -1)
    return np.moveaxis(stack, -1, place)
