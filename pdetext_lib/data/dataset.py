"""Trajectories with their parameters and text, whatever file they came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pdetext_lib.data import display, selection
from pdetext_lib.data.sentences import Describer
from pdetext_lib.data.source import Source, lazy_fields
from pdetext_lib.data.spacing import TOLERANCE, evenly_spaced
from pdetext_lib.data.splits import SPLITS, assign_splits, digest, find_duplicates
from pdetext_lib.data.watch import Watch
from pdetext_lib.errors import PdeTextError, check_choice


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Lazy trajectories. Make one with `generate` or `load_data`."""

    source: Source
    times: np.ndarray  # (sample, time), physical
    parameters: pd.DataFrame  # one row per sample, indexed from 0; always has an "equation" column
    name: str  # the file or folder, for messages
    x: np.ndarray | None = None
    y: np.ndarray | None = None
    channels: tuple[str, ...] = ("u",)
    describe_row: Describer | None = None  # (parameters, detail) -> description
    captions: tuple[str, ...] | None = None  # free text, one per sample; wins over describe_row
    definitions: dict[str, dict[str, Any]] = field(default_factory=dict)  # users' own equations, by name
    paired: bool = False  # two "frames" that are an input and an output, not one field at two times
    split_labels: np.ndarray | None = None  # kept by selections, so that a test sample stays one
    watches: tuple[Watch, ...] = ()  # the files behind the source
    time_unit: str | None = None  # "s", or whatever else the file names, or ""; None where it gives no times
    units: dict[str, str] = field(default_factory=dict)  # by channel, where the file names them
    start: float | None = None  # the first frame's date in seconds since 1970, for putting files in order
    inputs: tuple[str, ...] = ()  # the channels that never change: a model is given them, and no score counts them

    def __len__(self) -> int:
        return self.source.shape[0]

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def frames(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        """Some frames of one trajectory as (frame, x, y, channel). Masked cells are NaN, and the rest are finite."""
        count, length = self.source.shape[:2]
        try:
            sample = range(count)[sample]
            frames = [range(length)[frame] for frame in frames]
        except IndexError:
            raise PdeTextError(
                f"{self.name} has {count} samples of {length} frames, so no frames {list(frames)} of sample {sample}."
            ) from None
        values = self.source.read(sample, frames)
        if not np.isfinite(values).all():
            self._refuse_broken(sample, frames, values)
        return values

    def _refuse_broken(self, sample: int, frames: Sequence[int], values: np.ndarray) -> None:
        for frame, state in zip(frames, values, strict=True):
            empty = ~np.isfinite(state).any(axis=(0, 1))
            if empty.any():
                raise PdeTextError(
                    f"{self.name}: sample {sample} holds NaN, infinite or missing values in all of frame {frame} of "
                    f"{self.channels[empty.argmax()]!r}. Load with check=False, and leave out that frame, sample or "
                    "channel with select()."
                )
            if np.isinf(state).any():
                gaps = "If they, or stand-ins such as -9999, are gaps in the data, load with gaps=True. "
                advice = "" if np.isposinf(state).any() else gaps
                raise PdeTextError(
                    f"{self.name}: sample {sample} holds {'NaN' if advice else 'infinite'} values in frame {frame} "
                    f"that are no fixed mask. {advice}If the run blew up, load with check=False and keep the other "
                    "samples or the earlier frames with select()."
                )

    @cached_property
    def fields(self) -> xr.DataArray:
        """Every field as a lazy (sample, time, x, y[, channel]) array.

        Where samples differ in their times, `time` counts frames and the coordinate `t` holds the physical times.
        """
        coords: dict[str, Any] = {"sample": np.arange(len(self))}
        if (self.times == self.times[0]).all():
            coords["time"] = self.times[0]
        else:
            coords["t"] = (("sample", "time"), self.times)
        coords |= {axis: values for axis, values in (("x", self.x), ("y", self.y)) if values is not None}
        fields = lazy_fields(self.source.shape, self.frames).assign_coords(coords)
        if len(self.channels) == 1:
            return fields.isel(channel=0)
        return fields.assign_coords(channel=list(self.channels))

    @property
    def is_input(self) -> np.ndarray:
        """For each channel."""
        return np.isin(self.channels, self.inputs)

    @property
    def has_text(self) -> bool:
        return self.captions is not None or self.describe_row is not None

    def descriptions(self, detail: str = "BCQ") -> list[str]:
        if self.captions is not None:
            return list(self.captions)
        if self.describe_row is None:
            raise PdeTextError(
                f"{self.name} has no text. Pass captions= or template= to load_data, or train with encoder='none'."
            )
        return [self.describe_row(row, detail) for row in self.rows]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """Each sample's parameters, without those that do not apply to it."""
        return [{k: v for k, v in row.items() if not pd.isna(v)} for row in self.parameters.to_dict("records")]

    @cached_property
    def fingerprints(self) -> list[str]:
        """A digest of each trajectory's first, middle and last frame. Duplicates share one; others rarely do."""
        last = self.source.shape[1] - 1
        probes = sorted({0, last // 2, last})
        return [digest(self.source, sample, probes) for sample in range(len(self))]

    @property
    def digest(self) -> str:
        """Changes with any value, time, coordinate, channel name, parameter or description. Reads all frames."""
        for watch in self.watches:
            watch.check()
        text = self.descriptions() if self.has_text else None
        grid = [None if axis is None else axis.tolist() for axis in (self.x, self.y)]
        labels = (self.source.shape, grid, self.channels, self.paired, self.parameters.to_dict("list"), text)
        content = repr((self._digest_of_frames, labels, *self.inputs))
        return hashlib.sha1(content.encode() + self.times.astype(float).tobytes()).hexdigest()

    @cached_property
    def _digest_of_frames(self) -> str:
        frames = range(self.source.shape[1])
        return "".join(digest(self.source, sample, frames) for sample in range(len(self)))

    @cached_property
    def duplicates(self) -> list[list[int]]:
        """The groups of samples whose fields are equal in every frame."""
        return find_duplicates(self.source, self.fingerprints)

    @cached_property
    def splits(self) -> np.ndarray:
        """Each sample's split. Of every ten distinct trajectories of an equation, one tests and one validates."""
        if self.split_labels is not None:
            return self.split_labels
        return assign_splits(self.parameters["equation"], self.fingerprints)

    def split(self, name: str) -> np.ndarray:
        """The sample numbers of "train", "validation", "test" or "all"."""
        if check_choice("split", name, (*SPLITS, "all")) == "all":
            return np.arange(len(self))
        return np.flatnonzero(self.splits == name)

    def require_even_times(self, task: str) -> None:
        """Refuse data in which "one step" is not one length of time for each equation."""
        if self.times.shape[1] < 2:
            raise PdeTextError(
                f"{self.name} has a single frame per sample, and {task} needs at least two. For a steady problem, "
                "name the given fields with load_data(..., inputs=...)."
            )
        remedy = "Keep evenly spaced frames with select(), use task='any_time', or load with times=1 to count frames."
        first_steps: dict[str, float] = {}
        for sample, (equation, times) in enumerate(zip(self.parameters["equation"], self.times, strict=True)):
            steps = np.diff(times)
            if not evenly_spaced(times):
                raise PdeTextError(
                    f"{self.name} has uneven times: the steps of sample {sample} range from {steps.min():g} to "
                    f"{steps.max():g}, and {task} needs even ones. {remedy}"
                )
            step = first_steps.setdefault(equation, steps.mean())
            if abs(steps.mean() - step) > TOLERANCE * step:
                raise PdeTextError(
                    f"{self.name} has uneven times: sample {sample} steps by {steps.mean():g} but earlier samples of "
                    f"{equation} by {step:g}, and {task} needs one step. {remedy}"
                )

    def select(
        self, *, samples: Any = None, frames: Any = None, channels: Any = None, equations: Any = None
    ) -> Dataset:
        """A lazy part, by numbers, slices or boolean masks; channels also, and equations only, by name.

        Samples keep their splits, unless dropping frames or channels makes twins of samples in different splits.
        """
        return selection.select(self, samples, frames, channels, equations)

    def coarsen(self, factor: int, *, average: bool = True) -> Dataset:
        """A lazy copy on a grid `factor` times coarser: block means, or every `factor`-th point."""
        return selection.coarsen(self, factor, average)

    def windows(self, frames: int) -> Dataset:
        """Long trajectories cut into samples of `frames` frames, each from time 0. No two share a frame.

        Windows keep their trajectory's split. Of a single trajectory, the last tenth tests and the one before
        validates. Frames that do not fill a last window are left out.
        """
        return selection.windows(self, frames)

    def with_captions(self, captions: Sequence[str]) -> Dataset:
        if isinstance(captions, str):
            raise PdeTextError(f"Give a list with one caption for each of the {len(self)} samples of {self.name}.")
        if len(captions) != len(self):
            raise PdeTextError(f"There are {len(captions)} captions for the {len(self)} samples of {self.name}.")
        for sample, caption in enumerate(captions):
            if not isinstance(caption, str) or not caption.strip():
                raise PdeTextError(f"{self.name}: the caption of sample {sample} is blank or not text: {caption!r}.")
        return replace(self, captions=tuple(map(str, captions)))
