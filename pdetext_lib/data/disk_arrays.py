"""Arrays that stay in their files.

Each read opens the file anew. That is cheap, and nothing is left locked, mapped or shared with a forked process.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError

Key = tuple[slice, ...]
MAPPED_BYTES = 2**26  # pages of a memory map count as the process's own memory until it is closed


class DiskArray:
    """`chunks` or `strides` says how the values lie in the file."""

    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...] | None = None
    strides: tuple[int, ...]

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.stamp = self._stamp()

    def __getitem__(self, key: Key) -> np.ndarray:
        if self._stamp() != self.stamp:
            raise PdeTextError(f"{self.path} has changed since it was loaded. Call load_data again.")
        return self._read(key)

    def _stamp(self) -> tuple[int, int] | None:
        status = self.path.stat()
        return None if self.path.is_dir() else (status.st_size, status.st_mtime_ns)

    def _read(self, key: Key) -> np.ndarray:
        raise NotImplementedError


def packed_strides(shape: tuple[int, ...], dtype: np.dtype, fortran: bool = False) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[:i] if fortran else shape[i + 1 :]) for i in range(len(shape)))


class HdfArray(DiskArray):
    def __init__(self, path: Path, dataset: Any) -> None:
        super().__init__(path)
        self.key, self.shape, self.dtype, self.chunks = dataset.name, dataset.shape, dataset.dtype, dataset.chunks
        self.strides = packed_strides(self.shape, self.dtype)

    def _read(self, key: Key) -> np.ndarray:
        import h5py

        with h5py.File(self.path, "r") as file:
            return file[self.key][key]


class RawArray(DiskArray):
    """Uncompressed values at a known place in a file."""

    def __init__(
        self, path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> None:
        super().__init__(path)
        self.offset, self.dtype, self.shape, self.strides = offset, dtype, shape, strides
        end = offset + dtype.itemsize + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if math.prod(shape) and end > path.stat().st_size:
            raise EOFError(f"it has {path.stat().st_size} bytes, and its header promises {end}")

    def _mapped(self) -> np.ndarray:
        return np.ndarray(self.shape, self.dtype, np.memmap(self.path, mode="r"), self.offset, self.strides)

    def _read(self, key: Key) -> np.ndarray:
        view = self._mapped()[key]
        if not view.ndim:
            return np.array(view)
        outer = int(np.argmax(np.multiply(view.strides, np.greater(view.shape, 1))))
        step = max(1, MAPPED_BYTES // max(1, view.strides[outer]))
        values = np.empty_like(view)
        for start in range(0, view.shape[outer], step):
            piece = (slice(None),) * outer + (slice(start, start + step),)
            values[piece] = (self._mapped()[key] if start else view)[piece]
        return values


class BackendArray(DiskArray):
    """A Zarr array, or a variable that xarray decodes as it reads. `close` releases its file."""

    def __init__(self, path: Path, array: Any, chunks: tuple[int, ...] | None, close: Any = None) -> None:
        super().__init__(path)
        self.array, self.shape, self.dtype, self.chunks, self.close = array, array.shape, array.dtype, chunks, close
        self.strides = packed_strides(self.shape, self.dtype)

    def _read(self, key: Key) -> np.ndarray:
        values = np.array(self.array[key])
        if self.close:
            self.close()
        return values
