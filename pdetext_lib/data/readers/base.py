"""What every reader is given, and how it builds its result."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.source import Source
from pdetext_lib.errors import PdeTextError, check_choice


@dataclass(frozen=True)
class Request:
    """A file or array, and what the user said about its layout."""

    name: str
    axes: str | Sequence[str] | None = None
    variables: Sequence[str] | None = None
    check: bool = True

    @property
    def path(self) -> Path:
        return Path(self.name)

    def refuse_options(self, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise PdeTextError(f"{option}= does not apply to {self.name}: its format settles that. Leave it out.")

    def choose_variables(self, shapes: Mapping[str, Sequence[int]], fields: Collection[str]) -> list[str]:
        """The variables asked for, or else `fields`. They become channels, so their shapes must agree."""
        chosen = [check_choice("variable", name, shapes) for name in self.variables or fields]
        if len({tuple(shapes[name]) for name in chosen}) != 1:
            held = ", ".join(f"{name} {tuple(shape)}" for name, shape in list(shapes.items())[:12]) or "no arrays"
            raise PdeTextError(f"{self.name} holds {held}. Choose fields of one shape with variables=.")
        return chosen


def hdf5_keys(path: Path) -> set[str]:
    """The names of an HDF5 file's top-level members and attributes; none for any other file."""
    import h5py

    if not path.is_file() or not h5py.is_hdf5(path):
        return set()
    with h5py.File(path, "r") as file:
        return {*file, *file.attrs}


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
    """Without `times`, frames are one unit apart. `load_data` adds the text, and an equation if there is none."""
    samples, frames, nx, ny, count = source.shape
    x, y = (None if points is None else as_written(points) for points in (x, y))
    for axis, points, size in (("x", x, nx), ("y", y, ny)):
        if points is not None and points.shape != (size,):
            raise PdeTextError(
                f"{request.name} has {size} points along {axis}, but {axis} coordinates of shape {points.shape}."
            )
    return Dataset(
        source=source,
        times=per_sample_times(request.name, np.arange(frames) if times is None else times, samples, frames),
        parameters=pd.DataFrame(parameters, index=pd.RangeIndex(samples)),
        name=request.name,
        x=x,
        y=y,
        channels=tuple(channels or channel_names("u", count)),
        paired=paired,
    )
