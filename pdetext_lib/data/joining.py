"""Several datasets as one: sample after sample, or as the pieces of one run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.sentences import ByEquation, Describer, describer_of
from pdetext_lib.data.splits import reunite_twins
from pdetext_lib.data.views import JoinedFrames, JoinedSamples, Reordered
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import check_points, same_points
from pdetext_lib.templates import Template

LONGEST_PAUSE = 1.5  # in steps, between two files of one run


def concat(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset after another. Each keeps its splits, times and text."""
    if not isinstance(datasets, Sequence) or not datasets or not all(isinstance(d, Dataset) for d in datasets):
        raise PdeTextError("concat takes a list of one or more datasets, from generate or load_data.")
    if len(datasets) == 1:
        return datasets[0]
    parts = _aligned(datasets)
    joined = _as_samples(parts, " + ".join(dict.fromkeys(part.name for part in parts)))
    labels = np.concatenate([part.splits for part in datasets])
    fingerprints = [fingerprint for part in parts for fingerprint in part.fingerprints]
    captions = None
    if all(part.has_text for part in parts) and any(part.captions is not None for part in parts):
        captions = tuple(text for part in parts for text in part.descriptions())
    return replace(
        joined,
        split_labels=reunite_twins(labels, fingerprints),
        describe_row=_joint_describer(parts),
        captions=captions,
    )


def join_files(parts: Sequence[Dataset], name: str, own_times: bool) -> Dataset:
    """Single frames, and runs that continue one another, make one trajectory. Other files are separate samples."""
    first = parts[0]
    for part in parts:
        if sorted(part.channels) != sorted(first.channels):
            raise PdeTextError(
                f"{first.name} holds {', '.join(first.channels)}, but {part.name} holds {', '.join(part.channels)}. "
                "Choose fields that they share with variables=, or merge them with xarray and load the result."
            )
        if own_times and part.time_unit != first.time_unit:
            raise PdeTextError(
                f"{first.name} has {_kind_of_times(first)}, but {part.name} has {_kind_of_times(part)}. "
                "Give the step between frames with times=, or load each with its own and use concat."
            )
    parts = _aligned(parts)
    pieces = _in_time_order(parts)
    return _as_frames(pieces, name) if pieces else _as_samples(parts, name)


def _kind_of_times(data: Dataset) -> str:
    return {None: "no times", "": "times with no unit"}.get(data.time_unit, f"times in {data.time_unit}")


def _aligned(parts: Sequence[Dataset]) -> list[Dataset]:
    """The parts with their channels in one order. Only different equations may differ in extent or quantity."""
    first = parts[0]
    aligned = []
    grids: dict[tuple[str, str], Dataset] = {}
    measured: dict[tuple[str, str], Dataset] = {}
    named: dict[str, Dataset] = {}
    for part in parts:
        if _layout(part) != _layout(first):
            raise _unlike(first, part, _layout(first), _layout(part))
        for equation in set(part.parameters.get("equation", [""])):
            if part.channels != ("u",) and set(named.setdefault(equation, part).channels) != set(part.channels):
                raise PdeTextError(
                    f"{named[equation].name} holds {named[equation].channels[0]}, but {part.name} holds "
                    f"{part.channels[0]}. Give the fields one name, or load each under its own equation=."
                )
            for channel in part.units:
                _check_units(measured.setdefault((equation, channel), part), part, channel)
            for axis, points in (("x", part.x), ("y", part.y)):
                if points is not None:
                    earlier = grids.setdefault((equation, axis), part)
                    advice = "Interpolate them onto one grid, or load each under its own equation= and use concat."
                    check_points(axis, getattr(earlier, axis), earlier.name, points, part.name, advice)
        if len(first.channels) > 1 and part.channels != first.channels:
            order = np.array([part.channels.index(channel) for channel in first.channels])
            part = replace(part, source=Reordered(part.source, "channel", order), channels=first.channels)
        aligned.append(part)
    return aligned


def _layout(data: Dataset) -> str:
    nx, ny, count = data.source.shape[2:]
    channels = "one channel" if count == 1 else f"channels {', '.join(sorted(data.channels))}"
    return f"{'pairs of ' if data.paired else ''}{nx}x{ny}, {channels}"


def _unlike(first: Dataset, other: Dataset, has: str, other_has: str) -> PdeTextError:
    return PdeTextError(
        f"{first.name} ({has}) cannot be joined with {other.name} ({other_has}). "
        "Load them one by one and make them agree with select(), coarsen() and windows()."
    )


def _check_units(first: Dataset, other: Dataset, channel: str) -> None:
    if len({re.sub(r"[\s*^_]", "", part.units[channel].lower()) for part in (first, other)}) > 1:
        raise PdeTextError(
            f"{channel} is in {first.units[channel]!r} in {first.name}, but in {other.units[channel]!r} in "
            f"{other.name}. Bring them to one unit with xarray, and load the result of xarray.concat."
        )


def _in_time_order(parts: Sequence[Dataset]) -> list[Dataset] | None:
    """The parts in order, if they are pieces of one run."""
    if any(len(part) > 1 or part.paired for part in parts):
        return None
    pieces = sorted(parts, key=lambda part: _clock_times(part)[0])
    times = [_clock_times(piece) for piece in pieces]
    pauses = np.array([later[0] - earlier[-1] for earlier, later in pairwise(times)])
    if all(len(each) == 1 for each in times):
        if all(piece.time_unit is None for piece in pieces):
            return sorted(pieces, key=lambda piece: numbers_in(piece.name))
        return pieces if (pauses > 0).all() else None
    step = max(np.diff(each).max(initial=0) for each in times)
    alike = all(piece.rows == pieces[0].rows for piece in pieces)
    return pieces if alike and ((pauses > 0) & (pauses <= LONGEST_PAUSE * step)).all() else None


def numbers_in(name: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", name)]


def _clock_times(part: Dataset, since: float | None = None) -> np.ndarray:
    return part.times[0] + ((part.start or 0) - (since or 0))


def _as_frames(pieces: Sequence[Dataset], name: str) -> Dataset:
    """Numbers that change from file to file, such as a step count, are no parameters."""
    first = pieces[0]
    times = np.concatenate([_clock_times(piece, first.start) for piece in pieces])
    table = pd.concat([piece.parameters for piece in pieces])
    return replace(
        first,
        source=JoinedFrames([piece.source for piece in pieces]),
        times=(np.arange(len(times), dtype=float) if first.time_unit is None else times)[None],
        parameters=first.parameters[[column for column in first.parameters if table[column].nunique() == 1]],
        name=name,
        watches=tuple(watch for piece in pieces for watch in piece.watches),
    )


def _as_samples(parts: Sequence[Dataset], name: str) -> Dataset:
    """The parts' fields, times and parameters as one dataset, without text or splits."""
    first = parts[0]
    definitions: dict[str, dict[str, Any]] = {}
    for part in parts:
        if part.source.shape[1] != first.source.shape[1]:
            raise _unlike(first, part, f"{first.source.shape[1]} frames", f"{part.source.shape[1]} frames")
        for equation, definition in part.definitions.items():
            if definitions.setdefault(equation, definition) != definition:
                raise PdeTextError(f"{name} holds two different equations named {equation!r}. Rename one.")
    return Dataset(
        source=JoinedSamples([part.source for part in parts]),
        times=np.concatenate([part.times for part in parts]),
        parameters=pd.concat([part.parameters for part in parts], ignore_index=True),
        name=name,
        x=_shared([part.x for part in parts]),
        y=_shared([part.y for part in parts]),
        channels=first.channels if all(part.channels == first.channels for part in parts) else ("u",),
        definitions=definitions,
        paired=first.paired,
        inputs=tuple(name for name in first.inputs if all(name in part.inputs for part in parts)),
        watches=tuple(watch for part in parts for watch in part.watches),
        time_unit=first.time_unit if all(part.time_unit == first.time_unit for part in parts) else None,
    )


def _shared(coordinates: list[np.ndarray | None]) -> np.ndarray | None:
    """The joined dataset has coordinates only if all parts agree on them."""
    first = coordinates[0]
    if first is None or any(other is None or not same_points(other, first) for other in coordinates):
        return None
    return first


def _joint_describer(parts: Sequence[Dataset]) -> Describer | None:
    """An equation's sentences come from a template or from its definition, and all parts must agree on which."""
    describers: dict[str, Describer] = {}
    wordings: dict[str, Any] = {}
    for part in parts:
        for equation in part.parameters["equation"].unique():
            describer = describer_of(part.describe_row, equation)
            if describer is None:
                return None
            wording = describer if isinstance(describer, Template) else part.definitions.get(equation)
            if wordings.setdefault(equation, wording) != wording:
                raise PdeTextError(
                    f"{part.name} describes {equation!r} in other sentences than an earlier dataset does. "
                    "Load both with the same template=, or give one another name with equation=."
                )
            describers.setdefault(equation, describer)
    return ByEquation(describers)
