"""Datasets made from datasets: a part of one, a coarser one, several joined."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.sentences import ByEquation, Describer
from pdetext_lib.data.spacing import evenly_spaced
from pdetext_lib.data.splits import reunite_twins
from pdetext_lib.data.views import Coarse, JoinedSamples, Subset
from pdetext_lib.errors import PdeTextError, check_choice, check_count


def select(data: Dataset, samples: Any, frames: Any, channels: Any, equations: Any) -> Dataset:
    rows = _positions(data, "samples", samples, len(data))
    if equations is not None:
        present = data.parameters["equation"]
        wanted = [check_choice("equation", name, list(present.unique())) for name in _listed(equations)]
        rows = rows[present.isin(wanted).to_numpy()[rows]]
        if not rows.size:
            raise PdeTextError(f"{data.name}: none of the selected samples belongs to the equations {wanted}.")
    steps = _positions(data, "frames", frames, data.source.shape[1])
    if (np.diff(steps) <= 0).any():
        raise PdeTextError(f"{data.name}: frames must be selected in increasing order, each once.")
    if channels is not None and not isinstance(channels, slice):
        channels = [
            data.channels.index(check_choice("channel", name, data.channels)) if isinstance(name, str) else name
            for name in _listed(channels)
        ]
    layers = _positions(data, "channels", channels, len(data.channels))
    if len(set(layers)) < len(layers):
        raise PdeTextError(f"{data.name}: select each channel once.")
    part = replace(
        data,
        source=Subset(data.source, rows, steps, layers),
        times=data.times[np.ix_(rows, steps)],
        parameters=data.parameters.iloc[rows].dropna(axis="columns", how="all").reset_index(drop=True),
        channels=tuple(data.channels[layer] for layer in layers),
        captions=None if data.captions is None else tuple(data.captions[row] for row in rows),
        split_labels=data.splits[rows],
    )
    return part if frames is None and channels is None else _with_twins_reunited(part)


def coarsen(data: Dataset, factor: int, average: bool) -> Dataset:
    factor = check_count("factor", factor)
    nx, ny = data.source.shape[2:4]
    if nx % factor or ny % factor or factor >= min(nx, ny):
        raise PdeTextError(
            f"{data.name}: the factor must divide both sides of the {nx}x{ny} grid and leave at least 2x2 points; "
            f"{factor} does not."
        )

    def thin(points: np.ndarray | None) -> np.ndarray | None:
        if points is None:
            return None
        if average and not evenly_spaced(points):
            raise PdeTextError(f"{data.name}: means over an unevenly spaced grid would be wrong. Pass average=False.")
        return points.reshape(-1, factor).mean(axis=1) if average else points[::factor]

    x, y = thin(data.x), thin(data.y)
    source = Coarse(data.source, factor, average)
    return _with_twins_reunited(replace(data, source=source, x=x, y=y, split_labels=data.splits))


def concat(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset after another. Each keeps its splits, times and text."""
    if not isinstance(datasets, Sequence) or not datasets or not all(isinstance(d, Dataset) for d in datasets):
        raise PdeTextError("concat takes a list of one or more datasets, from generate or load_data.")
    if len(datasets) == 1:
        return datasets[0]
    joined = join(datasets, " + ".join(dict.fromkeys(part.name for part in datasets)))
    labels = np.concatenate([part.splits for part in datasets])
    fingerprints = [fingerprint for part in datasets for fingerprint in part.fingerprints]
    has_text = all(part.captions is not None or part.describe_row is not None for part in datasets)
    captioned = has_text and any(part.captions is not None for part in datasets)
    return replace(
        joined,
        split_labels=reunite_twins(labels, fingerprints),
        describe_row=_joint_describer(datasets),
        captions=tuple(text for part in datasets for text in part.descriptions()) if captioned else None,
    )


def join(parts: Sequence[Dataset], name: str) -> Dataset:
    """The parts' fields, times and parameters as one dataset, without text or splits."""
    first = parts[0]
    definitions: dict[str, dict[str, Any]] = {}
    for part in parts:
        if _layout(part) != _layout(first):
            raise PdeTextError(
                f"{first.name} ({_layout(first)}) cannot be joined with {part.name} ({_layout(part)}). "
                "Load them one by one and make them agree with select() and coarsen()."
            )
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
    )


def _layout(data: Dataset) -> str:
    _, frames, nx, ny, count = data.source.shape
    channels = "one channel" if count == 1 else f"channels {', '.join(data.channels)}"
    return f"{'pairs' if data.paired else f'{frames} frames'} of {nx}x{ny}, {channels}"


def _shared(coordinates: list[np.ndarray | None]) -> np.ndarray | None:
    """Equations live on different domains; the joined dataset has coordinates only if all parts agree on them."""
    first = coordinates[0]
    if first is None or any(other is None or not np.allclose(other, first, 1e-6, 0) for other in coordinates):
        return None
    return first


def _joint_describer(parts: Sequence[Dataset]) -> Describer | None:
    describers: dict[str, Describer] = {}
    for part in parts:
        if part.describe_row is None:
            return None
        for equation, row in {row["equation"]: row for row in part.rows}.items():
            known = describers.setdefault(equation, part.describe_row)
            try:
                agree = known(row, "BCQ") == part.describe_row(row, "BCQ")
            except PdeTextError:
                agree = False
            if not agree:
                raise PdeTextError(
                    f"{part.name} describes {equation!r} in other sentences than an earlier dataset does. "
                    "Load both with the same template=, or give one another name with equation=."
                )
    return ByEquation(describers)


def _with_twins_reunited(data: Dataset) -> Dataset:
    """Trajectories that differed only in what was dropped have become duplicates."""
    return replace(data, split_labels=reunite_twins(data.splits, data.fingerprints))


def _listed(value: Any) -> list[Any]:
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def _positions(data: Dataset, kind: str, pick: Any, size: int) -> np.ndarray:
    everything = np.arange(size)
    if pick is None:
        return everything
    try:
        positions = everything[pick if isinstance(pick, slice) else _listed(pick)]
    except (IndexError, TypeError, ValueError) as error:
        raise PdeTextError(
            f"{data.name} has {size} {kind}. Select them by a slice, by whole numbers from 0 to {size - 1}, "
            f"or by {size} booleans ({error})."
        ) from error
    if positions.ndim != 1 or not positions.size:
        raise PdeTextError(f"{data.name}: select at least one of its {size} {kind}, in a flat list or a slice.")
    return positions
