"""PDEBench's incompressible flow: `velocity`, `particles` and a steady `force`, each for all samples."""

from pathlib import Path
from typing import Any

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray, open_hdf5
from pdetext_lib.data.readers.base import Request, hdf5_keys, make_dataset, text
from pdetext_lib.data.readers.pdebench import parse_config
from pdetext_lib.data.source import AXES
from pdetext_lib.data.views import JoinedChannels
from pdetext_lib.errors import PdeTextError, check_choice

FIELDS = {"velocity": AXES, "particles": AXES, "force": ("sample", "x", "y", "channel")}
BOUNDARIES = {"ZERO": "no-slip", "PERIODIC": "periodic"}


def matches(path: Path) -> bool:
    keys = hdf5_keys(path)
    return {"velocity", "t"} <= keys and bool({"latestIndex", "particles"} & keys)


def read(request: Request) -> Dataset:
    request.refuse_options("axes")
    with open_hdf5(request.path) as file:
        shape = file["velocity"].shape
        if len(shape) != 5:
            raise not_2d(request.name, len(shape) - 3)
        frames = int(file.attrs.get("latestIndex", shape[1] - 1)) + 1
        if frames < 1:
            raise PdeTextError(f"{request.name} is incomplete: its latestIndex says that no frame was written.")
        present = [name for name in FIELDS if name in file]
        parts = []
        channels = []
        for name in request.variables or present:
            array = HdfArray(request.path, file[check_choice("variable", name, present)])
            parts.append(ArraySource(array, FIELDS[name], request.name, time=frames))
            channels += [name] if array.shape[-1] == 1 else [f"{name}_x", f"{name}_y"]
        times = file["t"][..., :frames]
        config = parse_config(text(file.attrs.get("config", "")))
    parameters: dict[str, Any] = {"equation": "incompressible_flow"}
    if config.get("velocity_extrapolation") in BOUNDARIES:
        parameters["boundary"] = BOUNDARIES[config["velocity_extrapolation"]]
    if "NU" in config:
        parameters["viscosity"] = float(config["NU"])
    return make_dataset(request, JoinedChannels(parts), times=times, channels=channels, parameters=parameters)
