"""Finding duplicate trajectories, and splits that never separate them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pdetext_lib.data.source import Source, frame_runs

SPLITS = ("train", "validation", "test")


def digest(source: Source, sample: int, frames: Sequence[int]) -> str:
    """Equal values give equal digests, whatever their precision or the sign of their zeros."""
    result = hashlib.sha1()
    for run in frame_runs(source.shape, frames):
        values = np.add(source.read(sample, run), 0.0, dtype=float, order="C")
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns
        result.update(values.data)
    return result.hexdigest()


def twins(keys: Iterable[tuple[int, str]]) -> list[list[int]]:
    """The groups of two or more samples that share a key."""
    groups = defaultdict(list)
    for sample, key in keys:
        groups[key].append(sample)
    return sorted(group for group in groups.values() if len(group) > 1)


def find_duplicates(source: Source, fingerprints: Sequence[str]) -> list[list[int]]:
    """Fingerprints cover three frames, so their matches are only suspects until every frame is compared."""
    suspects = [sample for group in twins(enumerate(fingerprints)) for sample in group]
    return twins((sample, digest(source, sample, range(source.shape[1]))) for sample in suspects)


def assign_splits(equations: pd.Series, fingerprints: Sequence[str]) -> np.ndarray:
    """The first distinct trajectory of an equation trains, so that even a tiny dataset can."""
    table = pd.DataFrame({"equation": equations, "fingerprint": fingerprints})
    distinct = table.drop_duplicates("fingerprint")
    rank = pd.Series(distinct.groupby("equation").cumcount().to_numpy(), index=distinct["fingerprint"])
    place = rank[table["fingerprint"]].to_numpy() % 10
    return np.select([place == 1, place == 2], ["test", "validation"], "train")


def hold_out_latest(labels: np.ndarray, equations: pd.Series) -> np.ndarray:
    """Where an equation has no test or no validation samples, the last tenth of its training samples become them."""
    labels = labels.astype(np.array(SPLITS).dtype)
    for equation in equations.unique():
        own = (equations == equation).to_numpy()
        for split in ("test", "validation"):
            training = np.flatnonzero(own & (labels == "train"))
            if split not in labels[own] and len(training) > 1:
                labels[training[-max(1, own.sum() // 10) :]] = split
    return labels


def reunite_twins(labels: np.ndarray, fingerprints: Sequence[str]) -> np.ndarray:
    """Move twins that straddle splits to the earliest of them: the twin of a training sample tests nothing."""
    labels = labels.copy()
    for group in twins(enumerate(fingerprints)):
        labels[group] = min(labels[group], key=SPLITS.index)
    return labels
