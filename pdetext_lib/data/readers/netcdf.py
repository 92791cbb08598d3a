"""netCDF 3 and 4."""

from pathlib import Path

import xarray as xr
from xarray.backends import H5NetCDFStore, ScipyDataStore

from pdetext_lib.data.conventions import NEVER_WRITTEN
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import NetcdfArray
from pdetext_lib.data.readers.base import Request, hdf5_arrays, hdf5_keys
from pdetext_lib.data.readers.labelled import read_labelled
from pdetext_lib.errors import PdeTextError


def matches(path: Path) -> bool:
    return path.suffix.lower() in (".nc", ".nc4", ".cdf") or _version(path) > 0 or "_NCProperties" in hdf5_keys(path)


def _version(path: Path) -> int:
    """That of a classic file, which need have no suffix, or else 0."""
    if not path.is_file():
        return 0
    with path.open("rb") as file:
        return {b"CDF\x01": 1, b"CDF\x02": 2, b"CDF\x05": 5}.get(file.read(4), 0)


def read(request: Request) -> Dataset:
    path = str(request.path.absolute())
    version = _version(request.path)
    if version == 5:
        raise PdeTextError(f"{request.name} is in the CDF-5 format. Convert it: nccopy -k nc4 old.nc new.nc")
    with (
        ScipyDataStore(path) if version else H5NetCDFStore.open(path, group=_group(request), phony_dims="sort") as store
    ):
        raw = xr.open_dataset(store, decode_cf=False, cache=False)
        for variable in raw.variables.values():
            if fill := NEVER_WRITTEN.get(variable.dtype.str[1:]):
                variable.attrs.setdefault("_FillValue", variable.dtype.type(fill))
        arrays = {name: NetcdfArray(request.path, variable, store) for name, variable in raw.variables.items()}
        return read_labelled(request, raw, arrays)


def _group(request: Request) -> str | None:
    """The root, unless the fields are in a group."""
    groups = set()
    for path, array in hdf5_arrays(request.path).items():
        group, _, name = path.rpartition("/")
        if name in request.variables if request.variables else len(array.shape) > 2:
            groups.add(group)
    if len(groups) > 1:
        raise PdeTextError(
            f"{request.name} holds fields in the groups {sorted(groups)}. Name those of one with variables=, or "
            "load xarray.open_dataset(path, group=...)."
        )
    return next(iter(groups), None) or None
