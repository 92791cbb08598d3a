"""What attributes mean under netCDF's CF conventions: axes, times, packing and missing values."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from pdetext_lib.labels import MEAN_YEAR_DAYS, in_seconds, unit_seconds

# What the netCDF library leaves where nothing was written (NC_FILL_* in netcdf.h). Bytes have no such value.
NEVER_WRITTEN = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
MISSING = ("_FillValue", "missing_value")
PACKING = ("scale_factor", "add_offset", "_Unsigned")
LIMITS = ("valid_range", "valid_min", "valid_max")
YEAR_DAYS = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}
EPOCH = "seconds since 1970-01-01"


def is_sea_mask(attrs: Mapping[str, Any]) -> bool:
    """Whether a variable is 0 on land, where its ocean model wrote zeros: by CF's name, or as ROMS and CROCO say."""
    return (
        attrs.get("standard_name") == "sea_binary_mask"
        or attrs.get("flag_meanings") == "land water"
        or attrs.get("option_0") == "land"
    )


@dataclass(frozen=True)
class Clock:
    """Times in `unit`. Dates count from the first frame, which is `start` seconds after 1970."""

    times: np.ndarray
    unit: str = ""
    start: float | None = None


def clock_of(values: np.ndarray, attrs: Mapping[str, Any]) -> Clock:
    """Seconds, wherever the unit is known. A month is a twelfth of the calendar's year."""
    units = str(attrs.get("units", "")).strip()
    if "%Y%m%d" in units:  # CDO's absolute time axis
        days = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d")
        values = (days + pd.to_timedelta(values % 1, "D").round("s")).to_numpy()
    if values.dtype.kind in "SU" or isinstance(values.flat[0], str | bytes):  # WRF's 2000-01-24_12:00:00
        values = np.char.replace(values.astype(str), "_", "T").astype("datetime64[us]")
    first = values.flat[0]
    if isinstance(first, cftime.datetime):
        return Clock(in_seconds(values), "s", float(cftime.date2num(first, EPOCH)))
    if values.dtype.kind == "M":
        return Clock(in_seconds(values), "s", (first - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if values.dtype.kind not in "iuf":
        return Clock(in_seconds(values), "s")
    unit, _, reference = units.lower().partition(" since ")
    calendar = str(attrs.get("calendar", "standard")).lower()
    calendar += "_day" if calendar.isdecimal() else ""
    seconds = unit_seconds(unit, YEAR_DAYS.get(calendar, MEAN_YEAR_DAYS))
    if seconds is None:
        return Clock(values, unit)
    try:
        with warnings.catch_warnings(action="ignore"):  # that CF has no year 0, though climatologies start there
            origin = cftime.num2date(0, f"days since {reference.upper()}", calendar, has_year_zero=True)
            start = float(cftime.date2num(origin, EPOCH)) + first * seconds
    except ValueError:  # a duration, or a time since something like "the start"
        return Clock(values * seconds, "s")
    return Clock((values - values[..., :1]) * seconds, "s", start)


class Decoder:
    """Unpacks blocks of a variable and masks what it declares missing. A stored NaN stays a NaN, and is not masked.

    xarray's own masking would make the two alike. Its default fill value, NaN, declares nothing.
    """

    def __init__(self, variable: xr.Variable, stored: bool, file_attrs: Mapping[Any, Any]) -> None:
        attrs = {key: file_attrs[key] for key in MISSING if key in file_attrs} | variable.attrs
        encoding = variable.encoding
        self.packing = {key: attrs[key] for key in PACKING if key in attrs}
        self.dtype = _unpacked(np.zeros(1, variable.dtype), self.packing).dtype
        fills = [_numbers(attrs[key]) for key in MISSING if key in attrs]
        if variable.dtype.kind == "f" and variable.dtype.itemsize >= 4:
            fills.append(np.array([NEVER_WRITTEN["f4"]]))
        with np.errstate(invalid="ignore", over="ignore"):
            self.fills = [fill for each in fills for fill in each[np.isfinite(each)].astype(variable.dtype)]
        # Where xarray has decoded the variable already, its declared values have become NaN.
        self.masks_nan = any(
            np.isfinite(_numbers(encoding[key])).any() for key in MISSING if encoding.get(key) is not None
        )
        self.limits = None
        # Arithmetic keeps a variable's attributes and drops its encoding, and then the limits no longer apply.
        if any(key in attrs for key in LIMITS) and (stored or "dtype" in encoding):
            self.limits = _limits({**encoding, **attrs}, np.dtype(encoding.get("dtype", variable.dtype)))

    def __call__(self, block: np.ndarray) -> np.ndarray:
        values = _unpacked(np.asarray(block), self.packing)
        masked = np.ma.getmaskarray(block)
        for fill in self.fills:
            masked = masked | (np.asarray(block) == fill)
        if self.masks_nan:
            masked = masked | np.isnan(values)
        if self.limits:
            low, high = self.limits
            masked = masked | (np.isfinite(values) & ((values < low) | (values > high)))
        return np.ma.array(values, mask=masked) if masked.any() else values


def _numbers(attribute: Any) -> np.ndarray:
    """Some files give numbers as text, such as "0, 100" or "N/A"."""
    if isinstance(attribute, str):
        return np.asarray(pd.to_numeric(attribute.split(","), errors="coerce"))
    return np.ravel(attribute)


def _unpacked(values: np.ndarray, packing: Mapping[str, Any]) -> np.ndarray:
    if not packing:
        return values
    packed = xr.Variable("cell", values.ravel(), dict(packing))
    return xr.conventions.decode_cf_variable("field", packed).to_numpy().reshape(values.shape)


def _limits(attrs: Mapping[str, Any], dtype: np.dtype) -> tuple[float, float]:
    """CF gives the valid range in packed units. Where integers have a range of floats, as in NCEP's, it is unpacked."""
    given = [_numbers(attrs.get(key, np.nan))[0] for key in ("valid_min", "valid_max")]
    low, high = _numbers(attrs["valid_range"])[[0, -1]] if "valid_range" in attrs else given
    packing = {key: attrs[key] for key in PACKING if key in attrs}
    scale = float(np.ravel(packing.get("scale_factor", 1))[0])
    ends = []
    for end, open_end in ((low, -np.inf), (high, np.inf)):
        if np.isnan(end):
            ends.append(open_end * scale)
        elif packing and (dtype.kind == "f" or np.asarray(end).dtype.kind in "iu"):
            ends.append(_unpacked(np.asarray(end).astype(dtype), packing).item())
        else:
            ends.append(float(end.astype(dtype) if dtype.kind == "f" else end))
    rounding = abs(scale) / 2 if dtype.kind in "iu" else 0
    return min(ends) - rounding, max(ends) + rounding
