"""The FNO paper's `.mat` files: `a` (sample, x, y) at time 0, then `u` (sample, x, y, time) at the times `t`."""

from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray
from pdetext_lib.data.readers.base import Request, as_written, make_dataset
from pdetext_lib.data.source import Source
from pdetext_lib.data.views import JoinedFrames
from pdetext_lib.errors import PdeTextError

AXES = ("sample", "x", "y", "time")


def matches(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def read(request: Request) -> Dataset:
    request.refuse_options("axes", "variables")
    arrays, direction = _open(request.path)
    if not {"a", "u"} <= arrays.keys():
        raise PdeTextError(
            f"{request.name} lacks the FNO layout's variables a and u. Read it yourself and pass the array, with axes=."
        )
    start, shape = arrays["a"].shape[::direction], arrays["u"].shape[::direction]
    if len(start) != 3:
        raise not_2d(request.name, len(start) - 1)
    if shape[:3] != start or len(shape) > 4:
        raise PdeTextError(f"{request.name}: a {start} and u {shape} are not (sample, x, y) and (sample, x, y, time).")
    # MATLAB drops a last axis of length 1, so a single frame has three axes.
    a, u = (ArraySource(arrays[k], AXES[: len(arrays[k].shape)][::direction], request.name) for k in "au")
    times = as_written(arrays["t"][()]).ravel() if "t" in arrays else np.arange(1, u.shape[1] + 1)
    source: Source = u
    if times[0] != 0:
        source, times = JoinedFrames([a, u]), np.append(0, times)
    return make_dataset(request, source, times=times)


def _open(path: Path) -> tuple[dict[str, Any], int]:
    """The variables, and -1 if their axes are reversed, as in version 7.3. Version 5 is read whole."""
    import h5py
    from scipy.io import loadmat

    if not h5py.is_hdf5(path):
        return loadmat(path, variable_names=("a", "u", "t"), appendmat=False), 1
    with h5py.File(path, "r") as file:
        return {name: HdfArray(path, file[name]) for name in ("a", "u", "t") if name in file}, -1
