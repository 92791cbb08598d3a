"""PDEBench's files with one group per sample: shallow water and diffusion-reaction."""

import io
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import named_axes, not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray, open_hdf5
from pdetext_lib.data.inputs import with_inputs
from pdetext_lib.data.readers.base import Request, hdf5_keys, make_dataset, text
from pdetext_lib.data.source import frame_runs
from pdetext_lib.data.views import JoinedSamples
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import as_path, writing

X_FIRST = ("time", "x", "y", "channel")
Y_FIRST = ("time", "y", "x", "channel")


def matches(path: Path) -> bool:
    groups = [key for key in hdf5_keys(path) if key.isdecimal()]
    if not groups:
        return False
    with open_hdf5(path) as file:
        return any(f"{key}/grid/t" in file and f"{key}/data" in file for key in groups)


@lru_cache(maxsize=4)
def parse_config(content: str | bytes) -> dict[str, Any]:
    config = yaml.load(content, yaml.CSafeLoader)
    return config if isinstance(config, dict) else {}


def read(request: Request) -> Dataset:
    request.refuse_options("variables")
    parts = []
    times = []
    rows = []
    with open_hdf5(request.path) as file:
        keys = sorted((key for key in file if key.isdecimal()), key=int)
        first = file[keys[0]]
        shape = first["data"].shape
        if "y" not in first["grid"] or "z" in first["grid"]:
            raise not_2d(request.name, 3 if "z" in first["grid"] else 1)
        x, y = first["grid/x"][()], first["grid/y"][()]
        axes = _axes(shape, len(x), len(y)) if request.axes is None else named_axes(request.name, shape, request.axes)
        for key in keys:
            group = file[key]
            array = HdfArray(request.path, group["data"])
            if array.shape != shape:
                raise PdeTextError(f"{request.name}: group {key} has shape {array.shape}, but {keys[0]} has {shape}.")
            places = ((group.attrs, "config"), (file.attrs, f"{key}/config"), (file.attrs, "config"))
            config = parse_config(next((text(attrs[name]) for attrs, name in places if name in attrs), ""))
            parts.append(ArraySource(array, axes, request.name))
            times.append(group["grid/t"][()])
            rows.append(_row(config))
    source = JoinedSamples(parts)
    if not any(rows) and _is_published_dam_break(request.path, parts[0], x):
        rows = [_row({"sim": {"gravity": 1.0}})] * len(rows)
    known = {"shallow_water": ["h"], "diffusion_reaction": ["u", "v"]}.get(rows[0].get("equation", ""), [])
    channels = config.get("channels", known)
    channels = channels if len(channels) == source.shape[4] else None
    data = make_dataset(request, source, times=times, x=x, y=y, channels=channels, parameters=pd.DataFrame(rows))
    return with_inputs(data, config.get("inputs", []))


def _axes(shape: tuple[int, ...], nx: int, ny: int) -> tuple[str, ...]:
    """The diffusion-reaction writer, the only one with two channels, stores y before x."""
    y_first = shape[1:3] == (ny, nx) if nx != ny else shape[3:] == (2,)
    return (Y_FIRST if y_first else X_FIRST)[: len(shape)]


def _row(config: dict[str, Any]) -> dict[str, Any]:
    """`float` is needed because YAML takes 1E-3 for a string."""
    settings = config.get("sim", {})
    if "parameters" in config:
        return config["parameters"]
    if "gravity" in settings or "dam_radius" in settings:
        return {"equation": "shallow_water", "boundary": "neumann", "gravity": float(settings.get("gravity", 1))}
    if "Du" in settings:
        numbers = {name: float(settings[name]) for name in ("Du", "Dv", "k") if name in settings}
        return {"equation": "diffusion_reaction", "boundary": "neumann"} | numbers
    return {}


def _is_published_dam_break(path: Path, sample: ArraySource, x: np.ndarray) -> bool:
    """Without a config: by its exact name, or by heights of 1 and 2 on [-2.5, 2.5]."""
    heights = set(np.unique(sample.read(0, [0])))
    looks_right = heights == {1, 2} and np.allclose(x, np.linspace(-2.5, 2.5, 2 * len(x) + 1)[1::2], atol=1e-4)
    return sample.shape[4] == 1 and (path.stem == "2D_rdb_NA_NA" or looks_right)


def write_pdebench(data: Dataset, path: str | os.PathLike[str]) -> None:
    """Write `data` in this layout, with its parameters but not its text. An existing file is never replaced."""
    path = as_path(path)
    if data.paired:
        raise PdeTextError(f"{data.name} holds input/output pairs, and PDEBench files hold trajectories.")
    if path.exists():
        raise PdeTextError(f"{path} already exists. Choose another path.")
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _Shielded(partial, "w+") as stream, open_hdf5(stream, "w") as file:
                for sample in range(len(data)):
                    if stream.failure is None:
                        _write_sample(data, sample, file.create_group(f"{sample:04d}"))
            if stream.failure:
                raise stream.failure
            path.touch(exist_ok=False)  # fails if another process has taken the name meanwhile
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class _Shielded(io.FileIO):
    """Keeps a full disk from HDF5, which crashes the process when it closes a file after a failed write."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        size = len(rest)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error.with_traceback(None)
            return 0


def _write_sample(data: Dataset, sample: int, group: Any) -> None:
    _, frames, nx, ny, channels = data.source.shape
    order = (0, 2, 1, 3) if channels == 2 else (0, 1, 2, 3)
    for run in frame_runs(data.source.shape, range(frames)):
        values = data.frames(sample, run).transpose(order)
        group.require_dataset("data", (frames, *values.shape[1:]), values.dtype)[run[0] : run[-1] + 1] = values
    group["grid/x"] = np.arange(nx) if data.x is None else data.x
    group["grid/y"] = np.arange(ny) if data.y is None else data.y
    group["grid/t"] = data.times[sample]
    config = {"parameters": data.rows[sample], "channels": list(data.channels), "inputs": list(data.inputs)}
    group.attrs["config"] = yaml.safe_dump(config, sort_keys=False)
