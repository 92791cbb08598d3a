"""Variables with named dimensions: xarray objects, netCDF and Zarr, and plain arrays once their axes are known."""

import re
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import CURVED, ask_for_axes, guessed_axes, named_axes, not_2d, not_cartesian
from pdetext_lib.data.conventions import LIMITS, MISSING, PACKING, Clock, Decoder, axis_of, clock_of
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers.base import Request, as_written, channel_names, make_dataset, text
from pdetext_lib.data.source import Source
from pdetext_lib.data.views import JoinedChannels, Overlaid
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.labels import axis_name

type Roles = dict[Any, str]  # the axis that each dimension stands for

# The name of a coordinate in degrees, which wraps around at 360.
LONGITUDE = ("lon", "longitude", "degrees_east")
MESH = re.compile(r"(?i)(nav_|[txu])?(lon|long|longitude|lat|latitude)(_(rho|u|v|psi))?")
USUAL_COORDINATES = ("time", "valid_time", "t", "x", "y", "lon", "lat", "longitude", "latitude", "sample", "channel")
COUNTERS = ("step", "frame", "frames", "T")  # may be times, unless the file has better ones


def read_data_array(request: Request, array: xr.DataArray) -> Dataset:
    name = "u" if array.name in (None, "fields") else str(array.name)
    return read_labelled(request, array.to_dataset(name=name))


def read_labelled(request: Request, raw: xr.Dataset, stored: Mapping[Any, Any] | None = None) -> Dataset:
    """Variables over x and y are the fields; those with one value per sample are parameters.

    `stored` holds the arrays to read the fields from, where `raw` only describes them.
    """
    with warnings.catch_warnings(action="ignore"):  # of two fill values, or of cell areas kept in another file
        content = xr.decode_cf(raw, decode_coords="all", decode_times=False, decode_timedelta=False)
    content = content.set_coords([name for name, array in content.items() if _is_mesh(name, array)])
    names, roles = _fields(request, content)
    dims = {roles[dim]: dim for name in names for dim in content[name].dims}
    sizes = {axis: content.sizes[dims[axis]] for axis in ("sample", "time") if axis in dims}
    clock = _clock(request, content, dims)
    if clock and "time" in dims:
        sizes["time"] = clock.times.shape[-1]
    parts: list[Source] = []
    channels = []
    for name in names:
        variable = raw[name].variable
        axes = [roles[dim].replace("version", "channel") for dim in variable.dims]
        decoder = Decoder(variable, stored is not None)
        source = ArraySource(stored[name] if stored else variable, axes, request.name, decoder, **sizes)
        parts.append(Overlaid(source) if "version" in map(roles.get, variable.dims) else source)
        channels += _channels(content[name], roles, parts[-1].shape[4], alone=len(names) == 1)
    return make_dataset(
        request,
        JoinedChannels(parts),
        times=clock,
        x=_points(content, dims["x"], "x"),
        y=_points(content, dims["y"], "y"),
        channels=channels,
        parameters=_parameters(content, content[names[0]], dims),
    )


def _fields(request: Request, content: xr.Dataset) -> tuple[list[Any], Roles]:
    """The variables asked for. By default all that span a plane, provided that they share one grid."""
    if request.variables:
        names = [check_choice("variable", name, list(map(str, content.variables))) for name in request.variables]
    else:
        names = [str(name) for name, array in content.data_vars.items() if _is_field(content, array)]
    known = {dim: _role(content, dim) for dim in content.dims}
    if not request.variables:
        planes = [name for name in names if _spans_plane(content[name], known)]
        evolving = {name for name, array in content.items() if array.ndim > 1 and "time" in map(known.get, array.dims)}
        if not names or (evolving and not planes and evolving.isdisjoint(names)):
            raise PdeTextError(f"{request.name} holds 1D data, a mesh's nodes or nothing. pdetext needs a 2D grid.")
        names = planes or names
        _require_one_grid(request, [content[name] for name in names], known)
    widest = max((content[name] for name in names), key=lambda array: array.ndim)
    roles = {dim: role for dim, role in known.items() if role} | _roles(request, widest, known)
    for name in names:
        for dim, size in content[name].sizes.items():
            if size == 1 and dim not in widest.dims:
                roles[dim] = "channel"
        outside = [dim for dim in content[name].dims if dim not in widest.dims and roles.get(dim) != "channel"]
        if outside:
            raise PdeTextError(
                f"{request.name}: {name} {content[name].dims} and {widest.name} {widest.dims} are on different "
                f"grids. Choose fields of one, as in variables={[widest.name]}."
            )
        if not {"x", "y"} <= {roles[dim] for dim in content[name].dims}:
            raise PdeTextError(f"{request.name}: {name} has the axes {content[name].dims}, so it is no 2D field.")
    evolving = {name for name in names if "time" in map(roles.get, content[name].dims)}
    return sorted(names, key=lambda name: name not in evolving), roles


def _is_mesh(name: Any, array: xr.DataArray) -> bool:
    """Whether it holds the positions of a curvilinear grid's points."""
    if any(axis_of(dim, {}) == "time" for dim in array.dims):
        return array.ndim == 3 and str(name).startswith(("XLAT", "XLONG"))  # WRF repeats them in every frame
    named = MESH.fullmatch(str(name)) or (array.ndim == 2 and axis_name(name) in ("x", "y"))
    return array.ndim > 1 and bool(named or axis_of("", array.attrs) in ("x", "y"))


def _is_field(content: xr.Dataset, array: xr.DataArray) -> bool:
    """Not text, bounds, or a series in time."""
    spatial = [dim for dim in array.dims if _role(content, dim) not in ("time", "sample")]
    return array.dtype.kind in "biufc" and len(spatial) > 1 and not str(array.name).endswith(("_bnds", "_bounds"))


def _spans_plane(array: xr.DataArray, known: Mapping[Any, str | None]) -> bool:
    return {"x", "y"} <= {known[dim] for dim in array.dims}


def _role(content: xr.Dataset, dim: Any) -> str | None:
    """By the dimension's name or attributes, or else by a coordinate that runs along it."""
    role = axis_of(dim, content[dim].attrs)
    for name, variable in content.variables.items():
        if role is None and variable.dims == (dim,) and (name in content.coords or name in USUAL_COORDINATES):
            role = _coordinate_axis(name, variable)
    return role


def _coordinate_axis(name: Any, variable: xr.Variable) -> str | None:
    """Stricter than for a dimension: a variable named x_0 or n is a parameter."""
    return axis_name(name) if str(name).lower() in USUAL_COORDINATES else axis_of("", variable.attrs)


def _require_one_grid(request: Request, arrays: list[xr.DataArray], known: Mapping[Any, str | None]) -> None:
    """Staggered fields, or fields with and without levels, cannot be channels of one dataset."""
    grids = defaultdict(list)
    for array in arrays:
        spatial = [dim for dim in array.dims if known[dim] not in ("sample", "time", "channel", "version")]
        grids[frozenset(dim for dim in spatial if array.sizes[dim] > 1)].append(array)
    widest = max(arrays, key=lambda array: array.ndim)
    choices = []
    for grid, members in grids.items():
        evolving = [array.name for array in members if "time" in map(known.get, array.dims)]
        rank = (bool(evolving), len(grid) == 2, len(evolving))
        choices.append((rank, evolving or [array.name for array in members]))
    _, best = max(choices, key=lambda choice: choice[0])
    nested = all(grid <= set(widest.dims) for grid in grids)  # then only the widest one's axes are in doubt
    if len(grids) == 1 or (nested and (request.axes or widest.name in best or not any(map(known.get, widest.dims)))):
        return
    held = "; ".join(f"{members[0].name} on {', '.join(map(str, members[0].dims))}" for members in grids.values())
    raise PdeTextError(
        f"{request.name} holds fields on different grids ({held}). Choose those of one, as in variables={best}."
    )


def _roles(request: Request, field: xr.DataArray, known: Mapping[Any, str | None]) -> Roles:
    if request.axes is not None:
        return dict(zip(field.dims, named_axes(request.name, field.shape, request.axes), strict=True))
    if all(str(dim).startswith(("dim_", "phony_dim_")) for dim in field.dims):
        return dict(zip(field.dims, guessed_axes(request.name, field.shape, {}), strict=True))
    if CURVED.intersection(map(axis_name, field.dims)):
        raise not_cartesian(request.name, f"axes {', '.join(map(str, field.dims))}")
    roles: Roles = {}
    backwards = field.dims[::-1]  # of two that claim one axis, such as a forecast's time and step, the later gets it
    for dim in sorted(backwards, key=lambda dim: field.sizes[dim] == 1):
        role = known[dim]
        if role and (role == "channel" or role not in roles.values()):
            roles[dim] = role
        elif field.sizes[dim] == 1:
            roles[dim] = "channel"
    unknown = [dim for dim in field.dims if dim not in roles]
    absent = [axis for axis in ("y", "x") if axis not in roles.values()]  # in CF's order
    if len(unknown) < len(absent):
        raise not_2d(request.name, 1)
    mapped = any(points.ndim >= 2 and axis_of(name, points.attrs) == "x" for name, points in field.coords.items())
    if len(unknown) == len(absent) and (mapped or list(map(axis_name, unknown)) in ([], ["z"])):
        return roles | dict(zip(unknown, absent, strict=True))
    doubt = f"the meaning of {', '.join(map(str, unknown))} in {field.dims} is not known"
    for axis in reversed(absent):
        roles[unknown.pop()] = axis
    for dim in reversed(unknown):
        if "time" not in roles.values():
            roles[dim] = "time"
        else:
            roles[dim] = "sample" if dim == field.dims[0] and "sample" not in roles.values() else "channel"
    likely = [roles[dim].replace("version", "channel") for dim in field.dims]
    raise ask_for_axes(request.name, field.shape, doubt, likely)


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
        if name == dim or _coordinate_axis(name, points) == axis:
            wraps = str(name).lower() in LONGITUDE or points.attrs.get("units") in LONGITUDE
            return np.unwrap(as_written(points), period=360) if wraps else points.to_numpy()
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
        if fits and (name == dims.get("time") or axis_of(name, variable.attrs) == "time"):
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
        if variable.dims not in ((), (dims.get("sample"),)) or name in mappings or name in ("t", "time"):
            continue
        if {"grid_mapping_name", "crs_wkt", "axis", "positive"} & variable.attrs.keys():
            continue
        if name in content.coords and name != "T" and _coordinate_axis(name, variable):
            continue
        if name == dims.get("sample") and axis_of(name, {}):
            continue
        if axis_of("", variable.attrs) == "time" or (geographic and name in content.coords and not variable.dims):
            continue
        values = np.broadcast_to(variable.values, content.sizes.get(dims.get("sample"), 1))
        columns[str(name)] = as_written(values) if values.dtype.kind in "biuf" else list(map(text, values))
    return columns
