"""Variables with named dimensions: xarray objects, netCDF and Zarr, and plain arrays once their axes are known."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.conventions import LIMITS, MISSING, PACKING, Clock, Decoder, clock_of, is_sea_mask
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers.base import Request, as_written, channel_names, make_dataset, text
from pdetext_lib.data.readers.dimensions import Roles, choose_fields, coordinate_axis, is_mesh
from pdetext_lib.data.source import Source
from pdetext_lib.data.views import AtSea, JoinedChannels, Overlaid
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import axis_of, unwrapped

BOOKKEEPING = {"grid_mapping_name", "crs_wkt", "axis", "positive"}  # attributes of map projections and of levels
COUNTERS = ("step", "frame", "frames", "T")  # may be times, unless the file has better ones


def read_data_array(request: Request, array: xr.DataArray) -> Dataset:
    name = "u" if array.name in (None, "fields") else str(array.name)
    return read_labelled(request, array.to_dataset(name=name))


def read_labelled(request: Request, raw: xr.Dataset, stored: Mapping[Any, Any] | None = None) -> Dataset:
    """Variables over x and y are the fields; those with one value per sample are parameters.

    `stored` holds the arrays to read the fields from, where `raw` only describes them.
    """
    foreign = [name for name, each in raw.variables.items() if not isinstance(each.dtype, np.dtype)]
    raw = raw.assign({name: (raw[name].dims, np.asarray(raw[name].data)) for name in foreign})  # such as zoned dates
    with warnings.catch_warnings(action="ignore"):  # of two fill values, or of cell areas kept in another file
        content = xr.decode_cf(raw, decode_coords="all", decode_times=False, decode_timedelta=False)
    content = content.set_coords(
        [name for name, array in content.items() if is_mesh(name, array) or is_sea_mask(array.attrs)]
    )
    names, roles = choose_fields(request, content)
    dims = {roles[dim]: dim for name in names for dim in content[name].dims}
    sizes = {axis: content.sizes[dims[axis]] for axis in ("sample", "time") if axis in dims}
    clock = _clock(request, content, dims)
    if clock and "time" in dims:
        sizes["time"] = clock.times.shape[-1]

    def source_of(name: Any) -> Source:
        variable = raw[name].variable
        axes = [roles[dim].replace("version", "channel") for dim in variable.dims]
        decoder = Decoder(variable, stored is not None, raw.attrs)
        source = ArraySource(stored[name] if stored else variable, axes, request.name, decoder, **sizes)
        return Overlaid(source) if "version" in map(roles.get, variable.dims) else source

    parts = [source_of(name) for name in names]
    channels = []
    units: dict[str, str] = {}
    for name, part in zip(names, parts, strict=True):
        own = _channels(content[name], roles, part.shape[4], alone=len(names) == 1)
        channels += own
        if "units" in content[name].attrs:
            units |= dict.fromkeys(own, str(content[name].attrs["units"]))
    fields: Source = JoinedChannels(parts)
    for name, mask in content.coords.items():
        if (
            is_sea_mask(mask.attrs)
            and name not in names
            and {dims["x"], dims["y"]} <= set(mask.dims) <= {*dims.values()}
        ):
            fields = AtSea(fields, source_of(name))
    data = make_dataset(
        request,
        fields,
        times=clock,
        x=_points(content, dims["x"], "x"),
        y=_points(content, dims["y"], "y"),
        channels=channels,
        parameters=_parameters(content, content[names[0]], dims),
    )
    return replace(data, units=units)


def _channels(field: xr.DataArray, roles: Roles, count: int, alone: bool) -> list[str]:
    name = "u" if field.name == "__xarray_dataarray_variable__" else str(field.name)
    for dim in field.dims:
        if roles[dim] == "channel" and field.sizes[dim] == count and field[dim].dtype.kind in "OSU":
            return [text(label) if alone else f"{name}_{text(label)}" for label in field[dim].values]
    return channel_names(name, count)


def _points(content: xr.Dataset, dim: Any, axis: str) -> np.ndarray | None:
    """The coordinate along a dimension. A curvilinear grid has none."""
    for name in (dim, *content.variables):
        points = content.variables.get(name)
        if points is None or points.dims != (dim,) or points.dtype.kind not in "iuf":
            continue
        if name == dim or coordinate_axis(name, points) == axis:
            return unwrapped(name, xr.Variable(dim, as_written(points), points.attrs))
    return None


def _clock(request: Request, content: xr.Dataset, dims: Mapping[str, Any]) -> Clock | None:
    """Dates win over bare numbers, and a (sample, time) table over a vector, which may only count the frames."""
    along = [dims[axis] for axis in ("sample", "time") if axis in dims]
    found = []
    for name, variable in content.variables.items():
        if "time" in dims:
            fits = dims["time"] in variable.dims and set(variable.dims) <= set(along)
        else:
            fits = variable.size == 1 and name not in COUNTERS
        if fits and variable.size and (name == dims.get("time") or axis_of(name, variable.attrs) == "time"):
            dated = variable.dtype.kind not in "iuf" or " since " in str(variable.attrs.get("units"))
            found.append(((dated, variable.ndim, name == "valid_time", name not in COUNTERS), name))
    if not found:
        stamp = content.attrs.get("time", content.attrs.get("t"))
        return Clock(as_written([stamp])) if "time" not in dims and _is_number(stamp) else None
    _, name = max(found, key=lambda candidate: candidate[0])
    variable = content.variables[name].transpose(..., *along, missing_dims="ignore")
    values = np.atleast_1d(variable.to_numpy())
    if values.dtype.kind == "f":  # frames that were reserved, and never written, have no time
        written = np.flatnonzero(~np.isnan(np.atleast_2d(values)).all(axis=0))
        values = as_written(values[..., : written.max(initial=0) + 1])
    try:
        return clock_of(values, variable.attrs)
    except ValueError as error:
        if request.own_times:
            raise PdeTextError(f"{request.name}: {name} holds no times ({error}). Give the step: times=1.") from error
        return None


def _is_number(value: Any) -> bool:
    return np.size(value) == 1 and np.asarray(value).dtype.kind in "iuf"


def _parameters(content: xr.Dataset, field: xr.DataArray, dims: Mapping[str, Any]) -> dict[str, Any]:
    """What has one value per sample, but for coordinates and CF's bookkeeping, such as a grid mapping."""
    attributes = content.attrs | field.attrs
    columns: dict[str, Any] = {name: text(attributes[name]) for name in ("equation", "boundary") if name in attributes}
    geographic = any(str(each.attrs.get("units")).startswith("degree") for each in content.variables.values())
    if "Conventions" not in attributes and not geographic:
        for name, value in attributes.items():
            if (
                _is_number(value)
                and not name.startswith("_")
                and name not in (*MISSING, *PACKING, *LIMITS, "t", "time")
            ):
                columns[name] = as_written(value).item()
    mappings = {variable.encoding.get("grid_mapping") for variable in content.variables.values()}
    for name, variable in content.variables.items():
        if variable.dims not in ((), (dims.get("sample"),)) or name in ("t", "time", *mappings):
            continue
        if BOOKKEEPING & variable.attrs.keys() or axis_of("", variable.attrs) == "time":
            continue
        if name in content.coords and name != "T":
            numbers_samples = name == dims.get("sample") and axis_of(name, {})
            if numbers_samples or coordinate_axis(name, variable) or (geographic and not variable.dims):
                continue
        values = np.broadcast_to(variable.values, content.sizes.get(dims.get("sample"), 1))
        columns[str(name)] = as_written(values) if values.dtype.kind in "biuf" else list(map(text, values))
    return columns
