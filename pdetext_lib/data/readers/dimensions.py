"""Which labelled variables are fields, and which axis each of their dimensions stands for."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import xarray as xr

from pdetext_lib.data.axes import CURVED, ask_for_axes, guessed_axes, named_axes, not_2d, not_cartesian
from pdetext_lib.data.readers.base import Request
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.labels import VERTICAL, axis_name, axis_of

type Roles = dict[Any, str]  # the axis that each dimension stands for

MESH = re.compile(r"(?i)(nav_|[txu])?(lon|long|longitude|lat|latitude)(_(rho|u|v|psi))?")
USUAL_COORDINATES = ("time", "valid_time", "t", "x", "y", "lon", "lat", "longitude", "latitude", "sample", "channel")


def choose_fields(request: Request, content: xr.Dataset) -> tuple[list[Any], Roles]:
    """The variables asked for. By default all that span a plane, provided that they share one grid."""
    known = {dim: _role(content, dim) for dim in content.dims}
    if request.variables:
        names = [check_choice("variable", name, list(map(str, content.variables))) for name in request.variables]
    else:
        names = [str(name) for name, array in content.data_vars.items() if _is_field(array, known)]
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
        if not _spans_plane(content[name], roles):
            raise PdeTextError(f"{request.name}: {name} has the axes {content[name].dims}, so it is no 2D field.")
    evolving = {name for name in names if "time" in map(roles.get, content[name].dims)}
    return sorted(names, key=lambda name: name not in evolving), roles


def is_mesh(name: Any, array: xr.DataArray) -> bool:
    """Whether it holds the positions of a curvilinear grid's points."""
    if any(axis_of(dim, {}) == "time" for dim in array.dims):
        return array.ndim == 3 and str(name).startswith(("XLAT", "XLONG"))  # WRF repeats them in every frame
    named = MESH.fullmatch(str(name)) or (array.ndim == 2 and axis_name(name) in ("x", "y"))
    return array.ndim > 1 and bool(named or axis_of("", array.attrs) in ("x", "y"))


def _is_field(array: xr.DataArray, known: Mapping[Any, str | None]) -> bool:
    """Not text, bounds, or a series in time."""
    spatial = [dim for dim in array.dims if known[dim] not in ("time", "sample")]
    return array.dtype.kind in "biufc" and len(spatial) > 1 and not str(array.name).endswith(("_bnds", "_bounds"))


def _spans_plane(array: xr.DataArray, known: Mapping[Any, str | None]) -> bool:
    return {"x", "y"} <= {known[dim] for dim in array.dims}


def _role(content: xr.Dataset, dim: Any) -> str | None:
    """By the dimension's name or attributes, or else by a coordinate that runs along it."""
    role = axis_of(dim, content[dim].attrs)
    for name, variable in content.variables.items():
        if role is None and variable.dims == (dim,) and (name in content.coords or name in USUAL_COORDINATES):
            role = coordinate_axis(name, variable)
    return role


def coordinate_axis(name: Any, variable: xr.Variable) -> str | None:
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
    upright = [dim for dim in field.dims if not known[dim] and field.sizes[dim] > 1 and VERTICAL.fullmatch(str(dim))]
    backwards = field.dims[::-1]  # of two that claim one axis, such as a forecast's time and step, the later gets it
    for dim in sorted(backwards, key=lambda dim: field.sizes[dim] == 1):
        role = known[dim]
        if upright and role in ("x", "y") and field.sizes[dim] == 1:  # a vertical section
            role = "channel"
        if role and (role == "channel" or role not in roles.values()):
            roles[dim] = role
        elif field.sizes[dim] == 1:
            roles[dim] = "channel"
    unknown = [dim for dim in field.dims if dim not in roles]
    absent = [axis for axis in ("y", "x") if axis not in roles.values()]  # in CF's order
    if len(unknown) < len(absent):
        raise not_2d(request.name, 1)
    mapped = any(points.ndim >= 2 and axis_of(name, points.attrs) == "x" for name, points in field.coords.items())
    if len(unknown) == len(absent) and (mapped or unknown in ([], upright)):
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
