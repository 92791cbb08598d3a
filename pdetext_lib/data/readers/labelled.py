"""xarray objects, in memory or opened lazily from netCDF and Zarr."""

from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import CURVED, axis_name, guessed_axes, named_axes, not_cartesian
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import BackendArray
from pdetext_lib.data.readers.base import Request, as_written, channel_names, make_dataset, text
from pdetext_lib.data.views import JoinedChannels

# Times stay numbers, and nothing that was read is kept in memory.
OPEN_OPTIONS: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}


def read_data_array(request: Request, array: xr.DataArray) -> Dataset:
    name = "u" if array.name in (None, "fields") else str(array.name)
    return read_labelled(request, array.to_dataset(name=name).assign_attrs(array.attrs))


def read_labelled(request: Request, content: xr.Dataset, store: Any = None) -> Dataset:
    """The variables with the most axes are the fields; those with one value per sample are parameters.

    `store` is the xarray backend that `content` reads from, if it is on disk.
    """
    content = content.rename({name: "u" for name in content.data_vars if name == "__xarray_dataarray_variable__"})
    shapes = {str(name): variable.shape for name, variable in content.data_vars.items()}
    most = max(map(len, shapes.values()), default=0)
    variables = request.choose_variables(shapes, [name for name, shape in shapes.items() if len(shape) == most])
    first = content[variables[0]]
    dims = dict(zip(_axes(request, first), first.dims, strict=True))
    axis_of = {dim: axis for axis, dim in dims.items()}
    parts = []
    for name in variables:
        variable = content[name].variable
        chunks = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
        array = BackendArray(request.path, variable, chunks, store.close) if store else variable
        parts.append(ArraySource(array, [axis_of[dim] for dim in variable.dims], request.name))

    def points(axis: str) -> np.ndarray | None:
        return content[dims[axis]].values if dims.get(axis) in content.coords else None

    labels = points("channel")
    if labels is None or labels.dtype.kind in "iuf":
        channels = [channel for name in variables for channel in channel_names(name, parts[0].shape[4])]
    else:
        channels = [text(c) if len(variables) == 1 else f"{name}_{text(c)}" for name in variables for c in labels]
    return make_dataset(
        request,
        JoinedChannels(parts),
        times=_times(content, dims),
        x=points("x"),
        y=points("y"),
        channels=channels,
        parameters=_parameters(content, first, dims),
    )


def _axes(request: Request, field: xr.DataArray) -> tuple[str, ...]:
    if request.axes is not None:
        return named_axes(request.name, field.shape, request.axes)
    curved = [str(name) for name, points in field.coords.items() if points.ndim == 2 and axis_name(name) in CURVED]
    if curved:
        raise not_cartesian(request.name, f"curvilinear in {', '.join(curved)}")
    if all(str(dim).startswith(("dim_", "phony_dim_")) for dim in field.dims):
        return guessed_axes(request.name, field.shape)
    return named_axes(request.name, field.shape, field.dims)


def _times(content: xr.Dataset, dims: dict[str, Any]) -> np.ndarray | None:
    """A (sample, time) table wins over a vector, which may only count the frames."""
    along = [dims[axis] for axis in ("sample", "time") if axis in dims]
    found = [
        variable
        for name, variable in content.variables.items()
        if (axis_name(name) == "time" or name == dims.get("time"))
        and dims.get("time") in variable.dims
        and set(variable.dims) <= set(along)
    ]
    if not found:
        return None
    times = max(found, key=lambda variable: variable.ndim).transpose(*along, missing_dims="ignore").values
    return (times - times[..., :1]) / np.timedelta64(1, "s") if times.dtype.kind in "mM" else times


def _parameters(content: xr.Dataset, field: xr.DataArray, dims: dict[str, Any]) -> dict[str, Any]:
    attributes = content.attrs | field.attrs
    columns: dict[str, Any] = {name: text(attributes[name]) for name in ("equation", "boundary") if name in attributes}
    for name, variable in content.variables.items():
        if variable.dims in ((), (dims.get("sample"),)) and axis_name(name) not in ("sample", "time", "channel"):
            values = np.broadcast_to(variable.values, field.sizes.get(dims.get("sample"), 1))
            columns[str(name)] = as_written(values) if values.dtype.kind in "biuf" else list(map(text, values))
    return columns
