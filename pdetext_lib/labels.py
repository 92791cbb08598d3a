"""The door for labelled fields: whatever names, order and direction a field arrives in, it leaves in the kit's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import xarray as xr

from pdetext_lib.errors import PdeTextError

AXIS_NAMES = {
    "sample": ("samples", "n", "batch", "trajectory", "run", "case", "simulation", "realization", "member"),
    "time": ("times", "t", "frame", "frames", "step", "valid_time", "ocean_time", "time_counter"),
    "x": ("lon", "longitude"),
    "y": ("lat", "latitude"),
    "channel": ("channels", "c", "component", "field", "variable"),
}
# CF's standard names and units, then the dimensions of ROMS, WRF, MOM, MITgcm, POP and CMIP's ocean grids.
AXIS_PATTERNS = {
    "x": r"(grid_)?longitude|projection_x_coordinate|degrees?_?e(ast)?"
    r"|xi_\w+|west_east\w*|x[cghqtu](_ocean)?|(nav_|[nrt])?lon(_\w+)?|xlong\w*|n[xi]|i|x_\w+",
    "y": r"(grid_)?latitude|projection_y_coordinate|degrees?_?n(orth)?"
    r"|eta_(rho|u|v|psi)|south_north\w*|y[cghqtu](_ocean)?|(nav_|[nrt])?lat(_\w+)?|xlat\w*|n[yj]|j|y_\w+",
    "time": r"time|\w+ since .+|time_?\d+|xtime|date",
    "sample": r"realization|number",
    "channel": r"channel_\d+",
    "version": r"expver",  # ERA5's final and preliminary data, each missing where the other is present
}
VERTICAL = re.compile(r"(?i)z[cfl]?|depth\w*|lev|level|height|altitude")
LONGITUDE = ("lon", "longitude", "degrees_east")  # names and units of a coordinate that wraps around at 360
# Tools label a cell by its centre or by a corner, so labels may be off by half a cell, and a little for rounding.
LABEL_TOLERANCE = 0.51
DAY = 86400.0
SECONDS = {
    r"ns|nanosec(ond)?s?": 1e-9,
    r"[uµ]s|microsec(ond)?s?": 1e-6,
    r"ms|msecs?|millisec(ond)?s?": 1e-3,
    r"s|sec(ond)?s?": 1.0,
    r"min(ute)?s?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"d|days?": DAY,
    r"weeks?": 7 * DAY,
}
MEAN_YEAR_DAYS = 365.2425


def axis_name(label: Any) -> str:
    """The kit's name for an axis, such as "time" for "T". An unknown one is returned in lower case."""
    label = str(label).lower()
    return next((axis for axis, others in AXIS_NAMES.items() if label in others), label)


def axis_of(name: Any, attrs: Mapping[str, Any]) -> str | None:
    """The axis that a dimension or coordinate stands for, if its name or attributes tell."""
    for clue in (name, attrs.get("axis"), attrs.get("standard_name"), attrs.get("units")):
        for axis, pattern in AXIS_PATTERNS.items():
            named = clue is not attrs.get("units") and axis_name(clue) == axis
            if named or re.fullmatch(pattern, str(clue).lower()):
                return axis
    return None


def unwrapped(name: Any, points: xr.Variable) -> np.ndarray:
    """Longitudes run on past the date line or Greenwich."""
    wraps = str(name).lower() in LONGITUDE or points.attrs.get("units") in LONGITUDE
    return np.unwrap(points, period=360) if wraps else points.to_numpy()


def _kit_names(field: xr.DataArray) -> dict[Any, str]:
    """For the field's dimensions and a frame's own time. In a vertical plane, depth stands for the absent axis."""
    if all(str(dim).startswith(("dim_", "phony_dim_")) for dim in field.dims) and field.ndim in (2, 3):
        return dict(zip(field.dims, ("x", "y", "channel"), strict=False))
    names = {dim: axis_name(dim) for dim in field.dims if axis_name(dim) in AXIS_NAMES}
    for dim in field.dims:
        axis = axis_of(dim, field[dim].attrs)
        if axis in AXIS_NAMES and axis not in names.values():
            names.setdefault(dim, axis)
    absent = {"x", "y"}.difference(names.values())
    upright = [dim for dim in field.dims if VERTICAL.fullmatch(str(dim))]
    if len(absent) == len(upright) == 1:
        names[upright[0]] = absent.pop()
    for name, stamp in field.coords.items():
        is_time = not stamp.ndim and "time" in str(name).lower() and axis_of(name, stamp.attrs) == "time"
        if is_time and "time" not in (*names.values(), *field.coords):
            names[name] = "time"
    return names


def tidied(field: xr.DataArray) -> xr.DataArray:
    """The field as (..., x, y[, channel]) with rising x and y, and durations in seconds. It stays lazy if it was."""
    names = _kit_names(field)
    if not {"x", "y"} <= set(names.values()) or len(set(names.values())) < len(names):
        raise PdeTextError(f"The field needs one axis named x and one named y, but has {field.dims}. Use .rename.")
    taken = [name for dim, name in names.items() if dim != name and name in field.coords]
    plane = [dim for dim in field.indexes if names.get(dim) in ("x", "y") and field[dim].dtype.kind in "iuf"]
    field = field.assign_coords({dim: unwrapped(dim, field[dim].variable) for dim in plane})
    field = field.drop_vars(taken).rename(names)
    for axis in ("x", "y"):
        if axis in field.coords and field[axis].dtype.kind not in "iuf":
            raise PdeTextError(f"The field's {axis} coordinate must hold numbers, not {field[axis].dtype}.")
        if axis in field.coords and not field[axis].to_index().is_monotonic_increasing:
            field = field.sortby(axis)
    if "time" in field.coords and field["time"].dtype.kind in "iufm":
        field = field.assign_coords(time=(field["time"].dims, in_seconds(field["time"])))
    return field.transpose(..., "x", "y", "channel", missing_dims="ignore")


def same_points(given: np.ndarray, wanted: np.ndarray) -> bool:
    """Whether two rising coordinates label the same cells."""
    if len(given) != len(wanted):
        return False
    return bool((abs(given - wanted) <= LABEL_TOLERANCE * np.gradient(wanted)).all())


def check_points(axis: str, given: Any, holder: str, wanted: Any, owner: str, advice: str) -> None:
    if not same_points(np.asarray(given, float), np.asarray(wanted)):
        raise PdeTextError(
            f"In {holder}, {axis} runs from {given[0]:.4g} to {given[-1]:.4g}, but in {owner} from {wanted[0]:.4g} "
            f"to {wanted[-1]:.4g}, at other points. {advice}"
        )


@dataclass(frozen=True)
class Labels:
    """Where a field is wanted. An axis without coordinates (None) accepts any."""

    x: np.ndarray | None
    y: np.ndarray | None
    channels: Sequence[str]

    def align(self, field: xr.DataArray, owner: str) -> xr.DataArray:
        """The field, tidied and with its channels in order. `owner` says in a message whose labels these are."""
        field = tidied(field)
        for axis, wanted in (("x", self.x), ("y", self.y)):
            if wanted is not None and axis in field.coords and field.sizes[axis] == len(wanted):
                advice = "Interpolate it onto those, or pass its .values if it is meant to be stretched over them."
                check_points(axis, field[axis].to_numpy(), "the field", wanted, owner, advice)
        if "channel" in field.coords and len(self.channels) > 1 and field["channel"].dtype.kind not in "iu":
            names = [str(name) for name in np.atleast_1d(field["channel"])]
            if sorted(names) != sorted(self.channels):
                raise PdeTextError(f"The field has the channels {names}, but {owner} has {list(self.channels)}.")
            field = field.isel(channel=[names.index(name) for name in self.channels])
        return field

    def array(self, field: Any, owner: str) -> np.ndarray:
        """Any user's state as floats, NaN where it is masked. A labelled one is aligned first."""
        if isinstance(field, xr.Dataset):
            field = field.to_dataarray("channel")
        if isinstance(field, xr.DataArray):
            field = self.align(field, owner)
            field = field.squeeze([dim for dim in field.dims if dim not in ("x", "y") and field.sizes[dim] == 1])
        return real_array(field)


def real_array(field: Any) -> np.ndarray:
    if isinstance(field, torch.Tensor):
        field = field.detach().cpu()
        field = field.double() if field.is_floating_point() else field
    try:
        values = np.asanyarray(field)
    except ValueError as error:
        raise PdeTextError("The field's rows differ in length; it must be a rectangular array.") from error
    if values.dtype.kind not in "biuf":
        raise PdeTextError(f"The field must be an array of real numbers, not {type(field).__name__} ({values.dtype}).")
    return np.asarray(np.ma.filled(values.astype(float, copy=False), np.nan))


def unit_seconds(units: str, year_days: float = MEAN_YEAR_DAYS) -> float | None:
    """The length of a unit such as "hours" or "days since 2000-01-01", if it is one of time."""
    unit = units.lower().partition(" since ")[0].strip()
    lengths = SECONDS | {r"months?": year_days * DAY / 12, r"yrs?|years?": year_days * DAY}
    return next((length for pattern, length in lengths.items() if re.fullmatch(pattern, unit)), None)


def in_seconds(times: Any) -> np.ndarray:
    """Times as plain numbers. Durations become seconds, and dates the seconds since the first along the last axis."""
    values = np.asarray(times)
    if values.dtype.kind in "biufUS" or not values.size:
        units = times.attrs.get("units", "") if isinstance(times, xr.DataArray) else ""
        return values.astype(float) * (unit_seconds(str(units)) or 1)
    if is_date(values):
        if not values.ndim:
            raise ValueError("one date is no length of time; subtract the starting date")
        values = values - values[..., :1]
    if values.dtype.kind == "O" and not isinstance(values.flat[0], timedelta):
        return values.astype(float)
    if values.dtype.kind == "O":
        values = values.astype("timedelta64[us]")
    return np.asarray(values / np.timedelta64(1, "s"))


def is_date(times: Any) -> bool:
    values = np.asarray(times)
    return values.dtype.kind == "M" or hasattr(values.flat[0], "timetuple")


def later(start: Any, seconds: Any) -> np.ndarray:
    """The times or dates that many seconds after `start`."""
    start = np.asarray(start)
    if not is_date(start):
        return start + np.asarray(seconds)
    durations = np.round(np.asarray(seconds) * 1e6).astype("timedelta64[us]")
    return np.asarray(start + (durations if start.dtype.kind == "M" else durations.astype(timedelta)))


def moment_of(field: xr.DataArray) -> np.ndarray:
    """A tidied field's times or dates. Those of a prediction count from its `start`."""
    return later(field["start"], field["time"]) if "start" in field.coords else field["time"].to_numpy()


def elapsed_times(times: Any) -> np.ndarray:
    """A user's time, or list of times, since the initial state."""
    problem = f"Times must be numbers or durations since the start, finite and not negative; got {times!r:.200}."
    try:
        dates = is_date(times)
        values = np.atleast_1d(in_seconds(times))
    except (TypeError, ValueError, IndexError) as error:
        raise PdeTextError(problem) from error
    if dates or values.ndim != 1 or not (np.isfinite(values) & (values >= 0)).all():
        raise PdeTextError(problem)
    return values
