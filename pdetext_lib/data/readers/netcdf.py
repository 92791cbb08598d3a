"""netCDF 3 and 4."""

from pathlib import Path

import xarray as xr
from xarray.backends import H5NetCDFStore, ScipyDataStore

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers.base import Request, hdf5_keys
from pdetext_lib.data.readers.labelled import OPEN_OPTIONS, read_labelled


def matches(path: Path) -> bool:
    return path.suffix.lower() in (".nc", ".nc4", ".cdf") or "_NCProperties" in hdf5_keys(path)


def read(request: Request) -> Dataset:
    import h5py

    path = str(request.path.absolute())
    with H5NetCDFStore.open(path) if h5py.is_hdf5(path) else ScipyDataStore(path) as store:
        return read_labelled(request, xr.open_dataset(store, **OPEN_OPTIONS), store)
