"""`load_data`: one way in for every store, file and array."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.inputs import with_inputs
from pdetext_lib.data.joining import join_files
from pdetext_lib.data.labelling import with_parameters, with_template
from pdetext_lib.data.masks import Masked
from pdetext_lib.data.readers import find_format, read_file
from pdetext_lib.data.readers.base import Request, as_written, per_sample_times
from pdetext_lib.data.readers.labelled import read_data_array, read_labelled
from pdetext_lib.data.readers.plain import read_array
from pdetext_lib.data.source import frame_runs
from pdetext_lib.data.store import is_store, open_store
from pdetext_lib.data.tables import sample_captions, sample_table
from pdetext_lib.data.watch import Watch
from pdetext_lib.errors import PdeTextError, check_number
from pdetext_lib.labels import in_seconds

# Up to these sizes every value is checked for NaN at once. Larger data are probed, then checked as they are read.
SCANNED_VALUES = 2**26
SCANNED_SAMPLES = 2000
PROBED_SAMPLES = 8


def load_data(
    source: Any,
    *,
    axes: str | Sequence[str] | None = None,
    variables: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    times: Any = None,
    parameters: Any = None,
    captions: Any = None,
    template: str | None = None,
    equation: str | None = None,
    gaps: bool = False,
    check: bool = True,
) -> Dataset:
    """Open trajectories lazily.

    source: a store from `generate`, a data file, a list or folder of such files, or an array, tensor or xarray object.
    axes: the array's axes in order, such as "sample x y time", where the source leaves them open.
    variables: which of a file's fields become channels.
    inputs: the channels that never change, which a model is given and does not predict. By default, those that have
        no time axis in the file. Data of a single frame become pairs, from these to the rest.
    times: the step between frames, the frames' times, or a (sample, time) table, as numbers, durations or dates.
        By default the file's, or 0, 1, 2...
    parameters: a CSV path, DataFrame or dict, with one row per sample. By default a CSV named like the file, if any.
    captions: one description per sample, as a list or a CSV path.
    template: a sentence over the parameters, such as "Diffusion at rate {diffusivity:.3g}."
    equation: the system's name.
    gaps: take every NaN for a masked cell. By default only land and values declared missing are masks.
    check: look for blow-ups and absent Zarr chunks now. A blow-up is refused in any case when it is read.
    """
    if captions is not None and template is not None:
        raise PdeTextError("Pass captions= or template=, not both.")
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    variables = [variables] if isinstance(variables, str) else variables
    request = Request(str(path or "in-memory array"), axes, variables, check, own_times=times is None)
    files: list[str] = []
    if path and is_store(path):
        if any(option is not None for option in (axes, variables, inputs, times, parameters, equation)):
            raise PdeTextError(f"{path} was made by generate and knows its layout. Pass only captions= or template=.")
        data = open_store(path)
        check = False
    else:
        paths = _paths(path, source)
        parts = [read_file(replace(request, name=str(each))) for each in paths] or [_read_memory(request, source)]
        data = parts[0]
        if len(parts) > 1:
            data = join_files(parts, f"{paths[0]} and {len(paths) - 1} more", request.own_times)
        data = replace(data, source=Masked(data.source, gaps))
        if inputs is not None:
            data = with_inputs(data, inputs)
        if len(paths) == len({each.name for each in paths}) == len(data) > 1:
            files = [each.name for each in paths]
        beside = path.parent / f"{path.stem}.csv" if path else None
        if parameters is None and captions is None and beside and beside != path and beside.is_file():
            parameters = beside
        table = sample_table({} if parameters is None else parameters, data.name, len(data), files)
        if equation is not None:
            table["equation"] = [equation] * len(data)
        data = with_parameters(
            _with_times(data, times), table, _system_names([path] if path else paths, parts, len(data))
        )
    if template is not None:
        data = with_template(data, template)
    if captions is not None:
        data = data.with_captions(sample_captions(captions, data.name, len(data), files))
    if check:
        _look_for_nan(data)
    return data


def _paths(path: Path | None, source: Any) -> list[Path]:
    """The files to read, if any. A folder's come in natural order: run2 before run10."""
    if path and path.is_dir() and not find_format(Request(str(path))):
        inside = [each for each in path.iterdir() if not each.name.startswith(".") and find_format(Request(str(each)))]
        if not inside:
            raise PdeTextError(f"The folder {path} is not a store and holds no data files.")
        return sorted(inside, key=_natural_order)
    listed = isinstance(source, list | tuple) and all(isinstance(each, str | os.PathLike) for each in source)
    paths = [path] if path else [Path(each).expanduser() for each in source] if listed else []
    for each in paths:
        if not each.exists():
            raise PdeTextError(f"{each} does not exist. Check the path; the working folder is {Path.cwd()}.")
        if len(paths) > 1 and is_store(each):
            raise PdeTextError(f"{each} was made by generate. Load it alone, then join datasets with concat.")
    return paths


def _natural_order(path: Path) -> list[Any]:
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", path.name)]


def _system_names(paths: list[Path], parts: list[Dataset], samples: int) -> list[str]:
    """A name for each sample's system: the words that all files' names begin with, else its file's or folder's."""
    if len(paths) < 2:
        return [paths[0].stem if paths else "array"] * samples
    words = [re.findall(r"\d+[a-zA-Z]+|[^\W\d_]+", path.stem) for path in paths]
    shared = list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False)))
    if shared:
        return ["_".join(words[0][: len(shared)])] * samples
    if all(len(part) > 1 for part in parts):
        return [path.stem for path, part in zip(paths, parts, strict=True) for _ in range(len(part))]
    return [paths[0].absolute().parent.name or "files"] * samples


def _read_memory(request: Request, source: Any) -> Dataset:
    """Arrays are copied, so that nothing goes stale when the user changes them. Files behind them are watched."""
    if isinstance(source, xr.Dataset | xr.DataArray):
        read = read_labelled if isinstance(source, xr.Dataset) else read_data_array
        data = read(request, source.copy(deep=True))  # type: ignore[arg-type]
        file = source.encoding.get("source")
        return replace(data, watches=(Watch(Path(file)),)) if isinstance(file, str) else data
    if isinstance(source, np.memmap) and source.filename and not source.flags.writeable:
        return replace(read_array(request, source), watches=(Watch(Path(source.filename)),))
    if isinstance(source, torch.Tensor):
        source = (source.float() if source.dtype == torch.bfloat16 else source).numpy(force=True)
    if not isinstance(source, np.ndarray):
        raise PdeTextError(
            f"load_data takes a path, a list of paths, an array, a tensor or an xarray object, not this "
            f"{type(source).__name__}. Join separate trajectories with numpy.stack or xarray.concat."
        )
    return read_array(request, source.copy())


def _with_times(data: Dataset, times: Any) -> Dataset:
    samples, frames, nx, ny, _ = data.source.shape
    if min(nx, ny) < 2:
        raise PdeTextError(f"{data.name} is on a {nx}x{ny} grid, which is 1D. pdetext models 2D fields only.")
    if times is not None:
        try:
            values = in_seconds(
                xr.apply_ufunc(as_written, times, keep_attrs=True) if np.asarray(times).dtype == np.float32 else times
            )
        except (TypeError, ValueError) as error:
            raise PdeTextError(f"times must be a step, a list of times or a table of them: {error}.") from error
        if not values.ndim:
            step = times if isinstance(times, bool | str) else float(values)
            values = check_number("The time step", step, above=0) * np.arange(frames)
        data = replace(data, times=per_sample_times(data.name, values, samples, frames), time_unit="")
    rising = np.isfinite(data.times).all(axis=1) & (np.diff(data.times) > 0).all(axis=1)
    if not rising.all():
        raise PdeTextError(
            f"{data.name}: the times of sample {rising.argmin()} are not finite and increasing. "
            "Count the frames with times=1, or pass the right times."
        )
    return data


def _look_for_nan(data: Dataset) -> None:
    shape = data.source.shape
    small = math.prod(shape) <= SCANNED_VALUES and len(data) <= SCANNED_SAMPLES
    for sample in range(0, len(data), 1 if small else math.ceil(len(data) / PROBED_SAMPLES)):
        for run in frame_runs(shape, range(shape[1]) if small else [0, shape[1] - 1]):
            data.frames(sample, run)
