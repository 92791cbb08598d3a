"""Several datasets as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.sentences import ByEquation, Describer
from pdetext_lib.data.splits import reunite_twins
from pdetext_lib.data.views import JoinedSamples
from pdetext_lib.errors import PdeTextError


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
        watches=sum((part.watches for part in parts), ()),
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
