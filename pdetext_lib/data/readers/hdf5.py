"""Any other HDF5 file, with its arrays at the top level."""

from pathlib import Path

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray
from pdetext_lib.data.readers.base import Request, hdf5_keys
from pdetext_lib.data.readers.plain import read_arrays


def matches(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf", ".hdf5") or bool(hdf5_keys(path))


def read(request: Request) -> Dataset:
    import h5py

    with h5py.File(request.path, "r") as file:
        arrays = {name: HdfArray(request.path, item) for name, item in file.items() if isinstance(item, h5py.Dataset)}
    return read_arrays(request, arrays)
