"""`.npy` and `.npz`. Only compressed members of an `.npz` are read into memory."""

import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import RawArray, packed_strides
from pdetext_lib.data.readers.base import Request
from pdetext_lib.data.readers.plain import read_array, read_arrays
from pdetext_lib.errors import PdeTextError

LARGEST_COMPRESSED_BYTES = 2**31
ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra field that follow it


def matches(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read(request: Request) -> Dataset:
    with request.path.open("rb") as file:
        if request.path.suffix.lower() == ".npy":
            return read_array(request, _raw(request.path, file, 0))
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members if member.compress_type) > LARGEST_COMPRESSED_BYTES:
                raise PdeTextError(
                    f"{request.name} unpacks to more than 2 GiB and cannot be read in pieces. "
                    "Save it with numpy.save or numpy.savez instead of savez_compressed."
                )
            arrays = {Path(member.filename).stem: _member(request.path, file, archive, member) for member in members}
    return read_arrays(request, arrays)


def _member(path: Path, file: IO[bytes], archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with archive.open(member) as stream:
        if member.compress_type:
            _header(path, stream)
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
        file.seek(member.header_offset)
        start = member.header_offset + ZIP_HEADER.size + sum(ZIP_HEADER.unpack(file.read(ZIP_HEADER.size)))
        return _raw(path, stream, start)


def _raw(path: Path, stream: IO[bytes], start: int) -> RawArray:
    shape, fortran, dtype = _header(path, stream)
    return RawArray(path, start + stream.tell(), dtype, shape, packed_strides(shape, dtype, fortran))


def _header(path: Path, stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first_version = npy.read_magic(stream) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise PdeTextError(f"{path} holds pickled objects, which could run code and are not loaded. Save plain arrays.")
    return shape, fortran, dtype
