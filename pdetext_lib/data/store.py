"""Generated data on disk: a Zarr (format 2) group that `xarray.open_zarr` reads.

Each trajectory is one uncompressed chunk, so it is written atomically and any frame is one read away. Zarr's own
metadata comes last: until then the folder holds `pending.json`, and no reader takes it for a dataset.
"""

import json
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.sentences import ProblemSentences
from pdetext_lib.data.source import AXES, Shape
from pdetext_lib.equations import migrated_definitions
from pdetext_lib.equations.solving import axes_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import Record, migrated, write_whole, writing
from pdetext_lib.problems.problem import Problem

FORMAT_VERSION = 2
PENDING = "pending.json"


@dataclass(frozen=True)
class Chunks:
    folder: Path
    shape: Shape
    settings: Record
    stamp: int | None = None  # when the settings were written, for a store that has been opened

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
        try:
            if _stamp(self.folder) != self.stamp and stored_settings(self.folder) != self.settings:
                raise PdeTextError(f"{self.folder} has been generated anew since it was loaded. Load it again.")
            with self.file(sample).open("rb", buffering=0) as file:
                for frame, target in zip(frames, values, strict=True):
                    file.seek(range(self.shape[1])[frame] * target.nbytes)
                    if file.readinto(target.data) != target.nbytes:
                        raise PdeTextError(f"{file.name} is truncated. Run generate again to restore it.")
        except OSError as error:
            raise PdeTextError(f"{self.folder} has changed since loading ({error}). Generate it again.") from error
        if not np.isfinite(values).all():
            raise PdeTextError(
                f"{self.file(sample)} is damaged: it holds NaN or infinity. Delete it and generate again."
            )
        return values


def _stamp(folder: Path) -> int:
    return (folder / ".zattrs").stat().st_mtime_ns


def _from_format_1(settings: Record) -> Record:
    definitions = migrated_definitions(settings["definitions"])
    return settings | {
        "resolution": [settings["resolution"]] * 2,
        "grid": None,
        "ranges": {},
        "definitions": definitions,
    }


MIGRATIONS = {1: _from_format_1}


def stored_settings(folder: Path) -> dict[str, Any] | None:
    """What a store, whole or not, was made with; None for anything else."""
    for file in (folder / PENDING, folder / ".zattrs"):
        if file.is_file():
            try:
                attributes = json.loads(file.read_bytes())
            except ValueError as error:
                raise PdeTextError(f"{file} is damaged: {error}") from error
            if "pdetext_format" in attributes:
                attributes.pop("coordinates", None)  # xarray adds it
                return migrated(folder, attributes, MIGRATIONS)
    return None


def is_store(path: str | Path) -> bool:
    return stored_settings(Path(path)) is not None


def chunks_of(folder: Path, settings: dict[str, Any]) -> Chunks:
    count = settings["samples"] * len(settings["equations"])
    nx, ny = settings["resolution"]
    return Chunks(folder.absolute(), (count, settings["frames"], nx, ny, len(settings["channels"])), settings)


def begin(folder: Path, settings: dict[str, Any]) -> None:
    write_whole(folder / PENDING, json.dumps(settings).encode())


def finish(folder: Path, settings: Record, problems: list[Problem]) -> None:
    import zarr

    chunks = chunks_of(folder, settings)
    times = np.linspace(0, [problem.duration for problem in problems], settings["frames"], axis=1)
    coords: dict[str, Any] = {"t": (("sample", "time"), times)}
    if (times == times[0]).all():
        coords["time"] = times[0]
    grids = np.array([np.concatenate(axes_of(problem, chunks.shape[2:4])) for problem in _one_of_each(problems)])
    if (grids == grids[0]).all():
        coords["x"], coords["y"] = axes_of(problems[0], chunks.shape[2:4])
    rows = pd.DataFrame(problem.to_row() for problem in problems)
    if settings["suite"] == "family":  # one name for all mixes of terms
        rows["equation"] = settings["equations"] * settings["samples"]
    rows = rows.fillna(dict.fromkeys(rows.select_dtypes(exclude="number"), ""))
    table = xr.Dataset({name: ("sample", np.array(list(rows[name]))) for name in rows}, coords, settings)
    with writing(folder), tempfile.TemporaryDirectory() as draft:
        table.to_zarr(draft, zarr_format=2, consolidated=False, write_empty_chunks=True)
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


def fault_in(folder: Path, settings: Record) -> str | None:
    """What `generate` has to make or restore, if anything."""
    chunks = chunks_of(folder, settings)
    if (missing := chunks.missing()) or (folder / PENDING).exists():
        return f"unfinished: {len(missing)} of {chunks.shape[0]} trajectories are missing or truncated"
    try:
        table = _table(folder)
    except Exception as error:  # each codec has its own
        return f"damaged: its times or parameters cannot be read ({error})"
    # Zarr reads a chunk that is absent as NaN or empty text, with no error.
    for name, variable in table.variables.items():
        counts = np.ceil(np.divide(variable.shape, variable.encoding["chunks"]))
        if len(list((folder / str(name)).glob("[0-9]*"))) < counts.prod():
            return f"damaged: part of {name!r} is missing"
    return None


def open_store(path: str | Path) -> Dataset:
    folder = Path(path)
    settings = stored_settings(folder)
    if settings is None:
        raise PdeTextError(f"{folder} is not a store made by generate.")
    if fault := fault_in(folder, settings):
        raise PdeTextError(f"{folder} is {fault}. Run the same generate call again to complete it.")
    stored = _table(folder)
    present = sorted(map(str, stored.data_vars), key=lambda name: (name != "equation", name != "boundary", name))
    x, y = (stored[axis].to_numpy() if axis in stored.coords else None for axis in "xy")
    return Dataset(
        source=replace(chunks_of(folder, settings), stamp=_stamp(folder)),
        times=stored["t"].to_numpy(),
        parameters=pd.DataFrame({name: stored[name].to_numpy() for name in present}).replace("", None),
        name=str(folder),
        x=x,
        y=y,
        channels=tuple(settings["channels"]),
        inputs=tuple(settings.get("inputs", ())),
        describe_row=ProblemSentences(settings["definitions"]),
        definitions=settings["definitions"],
    )


def _table(folder: Path) -> xr.Dataset:
    return xr.open_zarr(folder, chunks=None, drop_variables="fields", consolidated=True).load()


def _one_of_each(problems: list[Problem]) -> list[Problem]:
    return list({(problem.equation, problem.domain): problem for problem in problems}.values())
