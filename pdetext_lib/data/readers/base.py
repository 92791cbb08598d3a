"""What every reader is given, and how it builds its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.conventions import Clock
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray, is_hdf5, open_hdf5
from pdetext_lib.data.inputs import lacks_time
from pdetext_lib.data.source import Source
from pdetext_lib.data.views import Reordered, Subset
from pdetext_lib.errors import PdeTextError


@dataclass(frozen=True)
class Request:
    """A file or array, and what the user said about its layout."""

    name: str
    axes: str | Sequence[str] | None = None
    variables: Sequence[str] | None = None
    check: bool = True
    own_times: bool = True  # False where the user gives others

    @property
    def path(self) -> Path:
        return Path(self.name)

    def refuse_options(self, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise PdeTextError(f"{option}= does not apply to {self.name}: its format settles that. Leave it out.")


def hdf5_keys(path: Path) -> set[str]:
    """The names of an HDF5 file's top-level members and attributes; none for any other file."""
    if not path.is_file() or not is_hdf5(path):
        return set()
    with open_hdf5(path) as file:
        return {*file, *file.attrs}


def hdf5_arrays(path: Path, transposed: bool = False) -> dict[str, HdfArray]:
    """Every array in every group, by its path."""
    arrays = {}

    def add(name: str, item: Any) -> None:
        if getattr(item, "shape", None) is not None:
            arrays[name] = HdfArray(path, item, transposed)

    with open_hdf5(path) as file:
        file.visititems(add)
    return arrays


def text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def as_written(values: Any) -> np.ndarray:
    """Double precision, in which a single-precision 0.01 is still 0.01 and not 0.0099999998."""
    values = np.asarray(values)
    return (values.astype(str) if values.dtype == np.float32 else values).astype(float)


def channel_names(variable: str, count: int) -> list[str]:
    return [variable] if count == 1 else [f"{variable}_{index}" for index in range(count)]


def per_sample_times(name: str, times: Any, samples: int, frames: int) -> np.ndarray:
    times = as_written(times)
    if times.shape not in ((frames,), (1, frames), (samples, frames)):
        raise PdeTextError(f"{name} has {samples} samples of {frames} frames, but times of shape {times.shape}.")
    return np.broadcast_to(times, (samples, frames))


def make_dataset(
    request: Request,
    source: Source,
    *,
    times: Any = None,
    x: Any = None,
    y: Any = None,
    channels: Sequence[str] | None = None,
    parameters: Mapping[str, Any] | pd.DataFrame | None = None,
    paired: bool = False,
) -> Dataset:
    """With rising x, y and dates. Without `times`, frames are one unit apart. `load_data` adds the text."""
    samples, frames, nx, ny, count = source.shape
    names = tuple(channels or channel_names("u", count))
    inputs = tuple(compress(names, lacks_time(source)))
    grid: dict[str, Any] = {}
    for axis, points, size in (("x", x, nx), ("y", y, ny)):
        if points is None:
            continue
        points = as_written(points)
        if points.shape != (size,) or len(np.unique(points[np.isfinite(points)])) < size:
            raise PdeTextError(
                f"{request.name} has {size} points along {axis}, but its {axis} coordinates, of shape {points.shape}, "
                f"are not {size} different numbers."
            )
        grid[axis] = np.sort(points)
        if (grid[axis] != points).any():
            source = Reordered(source, axis, np.argsort(points))
    clock = times if isinstance(times, Clock) else Clock(np.arange(frames) if times is None else times)
    if clock.start is not None and clock.times.ndim == 1 and (np.diff(clock.times) < 0).any():
        order = np.argsort(clock.times)
        source = Subset(source, np.arange(samples), order, np.arange(count))
        clock = Clock(clock.times[order] - clock.times.min(), clock.unit, clock.start + clock.times.min())
    return Dataset(
        source=source,
        times=per_sample_times(request.name, clock.times, samples, frames),
        time_unit=None if times is None else clock.unit,
        start=clock.start,
        parameters=pd.DataFrame(parameters, index=pd.RangeIndex(samples)),
        name=request.name,
        **grid,
        channels=names,
        inputs=() if inputs == names else inputs,
        paired=paired,
    )
