"""Arrays that stay in their files.

Each read opens the file anew. That is cheap, and nothing is left locked, mapped or shared with a forked process.
"""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.data.watch import Watch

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
        self.watch = Watch(path)

    def __getitem__(self, key: Key) -> np.ndarray:
        self.watch.check()
        return self._read(key)

    def _read(self, key: Key) -> np.ndarray:
        raise NotImplementedError


def packed_strides(shape: tuple[int, ...], dtype: np.dtype, fortran: bool = False) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[:i] if fortran else shape[i + 1 :]) for i in range(len(shape)))


def open_hdf5(file: Any, mode: str = "r") -> Any:
    import h5py

    return h5py.File(file, mode)


def is_hdf5(path: Path) -> bool:
    import h5py

    return h5py.is_hdf5(path)


def plain_attributes(owner: Any) -> dict[str, Any]:
    """An HDF5 object's text and numbers, without its references."""
    attributes: dict[str, Any] = {}
    for name in owner.attrs:
        if owner.attrs.get_id(name).dtype.kind not in "biufSO" or name == "DIMENSION_LIST":
            continue
        value = owner.attrs[name]
        if isinstance(value, str | bytes):
            attributes[name] = value.decode(errors="replace") if isinstance(value, bytes) else value
        elif np.asarray(value).dtype.kind in "biuf":
            attributes[name] = value
    return attributes


class HdfArray(DiskArray):
    """`transposed` reverses the axes, which MATLAB and Fortran store last to first."""

    def __init__(self, path: Path, dataset: Any, transposed: bool = False) -> None:
        super().__init__(path)
        self.key = dataset.name
        self.direction = -1 if transposed else 1
        self.shape = dataset.shape[:: self.direction]
        self.dtype = dataset.dtype
        self.chunks = dataset.chunks and dataset.chunks[:: self.direction]
        self.strides = packed_strides(self.shape, self.dtype, transposed)
        self.attrs = plain_attributes(dataset)
        self.labels = [dimension.label for dimension in dataset.dims] if "DIMENSION_LABELS" in dataset.attrs else []

    def _read(self, key: Key) -> np.ndarray:
        with open_hdf5(self.path) as file:
            values = np.asarray(file[self.key][key[:: self.direction]])
        return values.T if self.direction < 0 else values


class RawArray(DiskArray):
    """Uncompressed values at a known place in a file."""

    def __init__(
        self, path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> None:
        super().__init__(path)
        self.offset = offset
        self.dtype = dtype
        self.shape = shape
        self.strides = strides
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


class NetcdfArray(DiskArray):
    """A variable of an xarray backend, `store`, as the file holds it."""

    def __init__(self, path: Path, variable: Any, store: Any) -> None:
        super().__init__(path)
        self.variable = variable
        self.store = store
        self.shape = variable.shape
        self.dtype = variable.dtype
        self.chunks = variable.encoding.get("chunksizes")
        self.strides = packed_strides(self.shape, self.dtype)

    def _read(self, key: Key) -> np.ndarray:
        with self.store:
            return np.array(self.variable[key])


class ZarrArray(DiskArray):
    """A read checks only the chunks that it touches, for a folder may hold very many."""

    def __init__(self, path: Path, array: Any) -> None:
        super().__init__(path / array.path)
        self.array = array
        self.shape = array.shape
        self.dtype = array.dtype
        self.chunks = array.chunks

    def __getitem__(self, key: Key) -> np.ndarray:
        touched = []
        for part, size, extent in zip(key, self.shape, self.array.shards or self.array.chunks, strict=True):
            start, stop, _ = part.indices(size)
            touched.append(range(start // extent, math.ceil(stop / extent)))
        self.watch.check(self.path / self.array.metadata.encode_chunk_key(at) for at in itertools.product(*touched))
        return np.asarray(self.array[key])
