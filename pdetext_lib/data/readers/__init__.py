"""One module per file format, each with `matches(path)` and `read(request)`."""

from dataclasses import replace
from types import ModuleType

from pdetext_lib.data.array_source import reading
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers import (
    comsol,
    hdf5,
    matlab,
    netcdf,
    neuraloperator,
    numpy_files,
    pdebench,
    pdebench_flow,
    pypde,
    well,
    zarr_store,
)
from pdetext_lib.data.readers.base import Request
from pdetext_lib.data.watch import Watch
from pdetext_lib.errors import PdeTextError

# The first match reads the file, so the general formats come last.
READERS: dict[str, ModuleType] = {
    "NumPy .npy or .npz": numpy_files,
    "MATLAB .mat": matlab,
    "COMSOL spreadsheet": comsol,
    "neuraloperator .pt": neuraloperator,
    "Zarr": zarr_store,
    "netCDF": netcdf,
    "PDEBench HDF5": pdebench,
    "PDEBench incompressible-flow HDF5": pdebench_flow,
    "The Well HDF5": well,
    "py-pde storage": pypde,
    "plain HDF5": hdf5,
}


def find_format(request: Request) -> str | None:
    with reading(request.name, "HDF5"):
        return next((kind for kind, reader in READERS.items() if reader.matches(request.path)), None)


def read_file(request: Request) -> Dataset:
    kind = find_format(request)
    if kind is None:
        raise PdeTextError(
            f"{request.name} is in none of the formats that load_data reads: {', '.join(READERS)}. "
            "Unpack a compressed file first, and convert GRIB to netCDF, as with: cdo -f nc copy in.grib out.nc"
        )
    with reading(request.name, kind):
        watch = Watch(request.path)
        return replace(READERS[kind].read(request), watches=(watch,))
