"""Datasets made from datasets: a part of one, a coarser one, one cut into windows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdetext_lib.data.sentences import in_kit_words
from pdetext_lib.data.spacing import evenly_spaced
from pdetext_lib.data.splits import hold_out_latest, reunite_twins
from pdetext_lib.data.views import Coarse, Subset, Windows
from pdetext_lib.equations import problem_in
from pdetext_lib.equations.solving import axes_of
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.problems.problem import BOUNDS

if TYPE_CHECKING:
    from pdetext_lib.data.dataset import Dataset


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
    inputs = tuple(name for name in part.channels if name in data.inputs)
    part = replace(part, inputs=() if inputs == part.channels else inputs)
    if part.x is None and part.parameters["equation"].nunique() == 1:
        x, y = own_axes(part, part.parameters["equation"][0])
        part = replace(part, x=x, y=y)
    return part if frames is None and channels is None else _with_twins_reunited(part)


def own_axes(data: Dataset, equation: str) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The x and y of one equation's samples. Those of a store of several have none in common, but each has its own."""
    if data.x is None and (equation in data.definitions or in_kit_words(data.describe_row, equation)):
        rows = {tuple(row.get(bound) for bound in BOUNDS): row for row in data.rows if row["equation"] == equation}
        if len(rows) == 1:
            return axes_of(problem_in(rows.popitem()[1], data.definitions), data.source.shape[2:4])
    return data.x, data.y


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


def windows(data: Dataset, frames: int) -> Dataset:
    frames = check_count("frames", frames, at_least=2)
    length = data.source.shape[1]
    if frames > length or data.paired:
        raise PdeTextError(f"{data.name} has no trajectories of {frames} frames or more, so no windows of them.")
    source = Windows(data.source, frames)
    rows = np.repeat(np.arange(len(data)), source.count)
    times = data.times[:, : source.count * frames].reshape(-1, frames)
    parameters = data.parameters.iloc[rows].reset_index(drop=True)
    cut = replace(
        data,
        source=source,
        times=times - times[:, :1],
        parameters=parameters,
        captions=None if data.captions is None else tuple(data.captions[row] for row in rows),
        split_labels=hold_out_latest(data.splits[rows], parameters["equation"]),
    )
    return _with_twins_reunited(cut)


def _with_twins_reunited(data: Dataset) -> Dataset:
    """Trajectories that differed only in what was dropped have become duplicates."""
    return replace(data, split_labels=reunite_twins(data.splits, data.fingerprints))


def _listed(value: Any) -> list[Any]:
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def _positions(data: Dataset, kind: str, pick: Any, size: int) -> np.ndarray:
    everything = np.arange(size)
    if pick is None:
        return everything
    if isinstance(pick, pd.Series) and pick.dtype == bool and set(pick.index) == set(everything):
        pick = pick.sort_index()  # as pandas does, since it may come from a sorted table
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
