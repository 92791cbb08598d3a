"""Zarr arrays and groups, with or without dimension names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import ZarrArray
from pdetext_lib.data.readers.base import Request
from pdetext_lib.data.readers.labelled import read_labelled
from pdetext_lib.data.readers.plain import read_array, read_arrays
from pdetext_lib.errors import PdeTextError


def matches(path: Path) -> bool:
    return any((path / marker).is_file() for marker in ("zarr.json", ".zarray", ".zgroup"))


def read(request: Request) -> Dataset:
    import zarr

    path = request.path.absolute()
    root = zarr.open(path, mode="r")
    arrays = {"u": root} if isinstance(root, zarr.Array) else dict(sorted(root.arrays()))
    for array in arrays.values():
        if request.check and array.ndim > 2 and array.nchunks_initialized < array.nchunks:
            raise PdeTextError(
                f"{request.name} may be truncated: some chunks are absent, and would read as {array.fill_value}. "
                "Copy it again, or pass check=False if that is what they hold."
            )
    if isinstance(root, zarr.Array):
        named = replace(request, axes=_dimension_names(root)) if request.axes is None else request
        return read_array(named, ZarrArray(path, root))
    stored = {name: ZarrArray(path, array) for name, array in arrays.items()}
    if all(_dimension_names(array) or not array.shape for array in arrays.values()):
        raw = xr.open_zarr(path, chunks=None, decode_cf=False, consolidated=False)
        return read_labelled(request, raw[sorted(map(str, raw.variables))], stored)
    return read_arrays(request, stored, dict(root.attrs))


def _dimension_names(array: Any) -> Any:
    return array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
