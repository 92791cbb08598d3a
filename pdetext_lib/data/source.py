"""Where a dataset's numbers come from, and how xarray reads them lazily."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

Shape = tuple[int, int, int, int, int]
AXES = ("sample", "time", "x", "y", "channel")
VALUES_PER_READ = 2**23


class Source(Protocol):
    """Frames on demand. Sources are picklable, so that cluster workers can reopen them."""

    @property
    def shape(self) -> Shape:
        """Sizes along `AXES`."""

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        """A float array (frame, x, y, channel); `frames` may come in any order and repeat."""


def frame_runs(shape: Shape, frames: Sequence[int]) -> Iterator[Sequence[int]]:
    """`frames` in runs short enough to read at once: a single trajectory can take gigabytes."""
    length = max(1, VALUES_PER_READ // math.prod(shape[2:]))
    return (frames[start : start + length] for start in range(0, len(frames), length))


class _LazyFields(BackendArray):
    def __init__(self, shape: Shape, read: Callable[[int, Sequence[int]], np.ndarray]) -> None:
        self.shape = shape
        self.read = read
        self.dtype = read(0, [0]).dtype

    def __deepcopy__(self, memo: Any) -> _LazyFields:
        return self  # it cannot be written to

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._gather)

    def _gather(self, key: tuple[Any, ...]) -> np.ndarray:
        picks = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        samples, frames, *within = map(np.atleast_1d, picks)
        values = np.empty([pick.size for pick in picks], self.dtype)
        for row, sample in enumerate(samples if values.size else ()):
            for run in frame_runs(self.shape, range(len(frames))):
                block = self.read(int(sample), frames[run].tolist())
                for axis, pick in enumerate(within, 1):
                    if not np.array_equal(pick, np.arange(block.shape[axis])):
                        block = block.take(pick, axis)
                values[row, run] = block
        return values.reshape([pick.size for pick in picks if pick.ndim])


def lazy_fields(shape: Shape, read: Callable[[int, Sequence[int]], np.ndarray]) -> xr.DataArray:
    return xr.DataArray(xr.Variable(AXES, indexing.LazilyIndexedArray(_LazyFields(shape, read))), name="fields")
