"""Generated data on disk: a Zarr (format 2) group that `xarray.open_zarr` reads.

Each trajectory is one uncompressed chunk, so it is written atomically and any frame is one read away. Zarr's own
metadata comes last: until then the folder holds `pending.json`, and no reader takes it for a dataset.
"""

import json
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.source import AXES, Shape
from pdetext_lib.equations import describe_values, domain_of, duration_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import check_version, write_whole, writing

FORMAT_VERSION = 1
PENDING = "pending.json"


@dataclass(frozen=True)
class Chunks:
    folder: Path
    shape: Shape

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return self.shape if self.shape[-1] > 1 else self.shape[:-1]

    @property
    def chunk_bytes(self) -> int:
        return 4 * math.prod(self.shape[1:])

    def file(self, sample: int) -> Path:
        return self.folder / "fields" / (str(sample) + ".0" * (len(self.stored_shape) - 1))

    def missing(self) -> list[int]:
        files = map(self.file, range(self.shape[0]))
        return [i for i, file in enumerate(files) if not (file.exists() and file.stat().st_size == self.chunk_bytes)]

    def write(self, sample: int, frames: np.ndarray) -> None:
        write_whole(self.file(sample), np.ascontiguousarray(frames, "<f4").data)

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        values = np.empty((len(frames), *self.shape[2:]), "<f4")
        with self.file(sample).open("rb", buffering=0) as file:
            for frame, target in zip(frames, values, strict=True):
                file.seek(range(self.shape[1])[frame] * target.nbytes)
                if file.readinto(target.data) != target.nbytes:
                    raise PdeTextError(f"{file.name} is truncated. Run generate again to restore it.")
        return values


def stored_settings(folder: Path) -> dict[str, Any] | None:
    """What a store, whole or not, was made with; None for anything else."""
    for file in (folder / PENDING, folder / ".zattrs"):
        if file.is_file():
            try:
                attributes = json.loads(file.read_bytes())
            except ValueError as error:
                raise PdeTextError(f"{file} is damaged: {error}") from error
            if "pdetext_format" in attributes:
                check_version(folder, attributes["pdetext_format"], FORMAT_VERSION)
                return {key: value for key, value in attributes.items() if key != "coordinates"}  # xarray adds it
    return None


def is_store(path: str | Path) -> bool:
    return stored_settings(Path(path)) is not None


def chunks_of(folder: Path, settings: dict[str, Any]) -> Chunks:
    count, size = settings["samples"] * len(settings["equations"]), settings["resolution"]
    return Chunks(folder.absolute(), (count, settings["frames"], size, size, len(settings["channels"])))


def begin(folder: Path, settings: dict[str, Any]) -> None:
    write_whole(folder / PENDING, json.dumps(settings).encode())


def finish(folder: Path, settings: dict[str, Any], parameters: pd.DataFrame) -> None:
    import zarr

    chunks, definitions = chunks_of(folder, settings), settings["definitions"]
    durations = parameters["equation"].map(partial(duration_of, definitions=definitions)).to_numpy(float)
    times = np.linspace(0, durations, settings["frames"], axis=1)
    coords: dict[str, Any] = {"t": (("sample", "time"), times)}
    if (times == times[0]).all():
        coords["time"] = times[0]
    if len(domains := {domain_of(name, definitions) for name in settings["equations"]}) == 1:
        coords["x"] = coords["y"] = domains.pop().axis(settings["resolution"])
    table = xr.Dataset({name: ("sample", np.array(list(parameters[name]))) for name in parameters}, coords, settings)
    with writing(folder), tempfile.TemporaryDirectory() as draft:
        table.to_zarr(draft, zarr_format=2, consolidated=False)
        shape = chunks.stored_shape
        zarr.open_group(draft).create_array(
            "fields",
            shape=shape,
            chunks=(1, *shape[1:]),
            dtype="<f4",
            compressors=None,
            fill_value=np.nan,
            attributes={"_ARRAY_DIMENSIONS": AXES[: len(shape)]},
        )
        zarr.consolidate_metadata(draft)
        shutil.copymode(folder, draft)
        shutil.copytree(draft, folder, dirs_exist_ok=True)
        (folder / PENDING).unlink()


def open_store(path: str | Path) -> Dataset:
    folder = Path(path)
    settings = stored_settings(folder)
    if settings is None:
        raise PdeTextError(f"{folder} is not a store made by generate.")
    chunks = chunks_of(folder, settings)
    if (missing := chunks.missing()) or (folder / PENDING).exists():
        raise PdeTextError(
            f"{folder} is unfinished: {len(missing)} of {chunks.shape[0]} trajectories are missing or truncated. "
            "Run the same generate call again to complete it."
        )
    stored = xr.open_zarr(folder, chunks=None, drop_variables="fields")
    present = sorted(map(str, stored.data_vars), key=lambda name: (name != "equation", name != "boundary", name))
    x, y = (stored[axis].to_numpy() if axis in stored.coords else None for axis in "xy")
    return Dataset(
        source=chunks,
        times=stored["t"].to_numpy(),
        parameters=pd.DataFrame({name: stored[name].to_numpy() for name in present}),
        name=str(folder),
        x=x,
        y=y,
        channels=tuple(settings["channels"]),
        describe_row=partial(describe_values, definitions=settings["definitions"]),
        definitions=settings["definitions"],
    )
