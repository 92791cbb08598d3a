"""What a model came from: digests of its data and code, and marks by which it knows its samples again."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.source import Source, frame_runs
from pdetext_lib.data.store import Chunks
from pdetext_lib.data.views import Coarse, JoinedSamples, Subset
from pdetext_lib.digests import code_digest
from pdetext_lib.models import BACKBONES
from pdetext_lib.surrogate.config import RunConfig
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text.encoders import ENCODERS

FORMAT_1 = "format 1"  # the key, among a model's digests, of the one that format 1 kept


def classes_of(settings: RunConfig) -> dict[str, type]:
    return {"backbone's code": BACKBONES[settings.model], "encoder's code": ENCODERS[settings.encoder]}


def own_code(settings: RunConfig) -> list[str]:
    """Which of those classes are the user's own."""
    return [part for part, kind in classes_of(settings).items() if not kind.__module__.startswith("pdetext_lib.")]


def data_digests(data: Dataset, detail: str | None) -> dict[str, str]:
    """Without a level of `detail`, the text does not count."""
    return {
        "data": data.digest,
        "splits": code_digest(data.splits.tolist()),
        "text": code_digest(None if detail is None else data.descriptions(detail)),
        "equations": code_digest(json.dumps(data.definitions, sort_keys=True)),
    }


def format_1_digest(data: Dataset, settings: RunConfig) -> str:
    """It covers each trajectory's first, middle and last frame, and no coordinates."""
    words = data.descriptions(settings.detail) if ENCODERS[settings.encoder].needs_text else data.rows
    content = data.fingerprints, data.splits.tolist(), data.source.shape, words
    return hashlib.sha256(json.dumps(content, default=float).encode() + data.times.tobytes()).hexdigest()[:16]


@dataclass(frozen=True)
class Samples:
    """A model's memory of its data, as sorted 64-bit marks."""

    seen: np.ndarray  # of the trajectories that it, or a model that it started from, trained or validated on
    familiar: np.ndarray  # of every sample in its own training data, the test split included

    @classmethod
    def of(cls, data: Dataset, inherited: Samples | None) -> Samples:
        distinct = {data.fingerprints[sample]: sample for sample in np.flatnonzero(data.splits != "test").tolist()}
        counts: Counter[int] = Counter()
        for sample in distinct.values():
            counts.update(_content_marks(data, sample))
        # A frame that several trajectories share, such as a steady state, identifies none of them.
        seen = np.array([mark for mark, count in counts.items() if count == 1], np.int64)
        familiar = np.unique([_exact_mark(data, sample) for sample in range(len(data))])
        return cls(np.union1d(seen, inherited.seen if inherited else seen), familiar)

    @classmethod
    def load(cls, path: Path) -> Samples:
        marks, _ = load_tensors(path, "Restore it, or train again on another path.")
        return cls(marks["seen"].numpy(), marks["familiar"].numpy())

    def save(self, path: Path) -> None:
        save_tensors(path, {"seen": torch.tensor(self.seen), "familiar": torch.tensor(self.familiar)}, {})

    def has_seen(self, data: Dataset, sample: int) -> bool:
        return _holds(self.seen, list(_content_marks(data, sample)))

    def is_familiar(self, data: Dataset, sample: int) -> bool:
        return _holds(self.familiar, [_exact_mark(data, sample)])


def _exact_mark(data: Dataset, sample: int) -> int:
    row = json.dumps(data.rows[sample], sort_keys=True, default=str)
    return _mark(f"{data.fingerprints[sample]} {row}".encode() + data.times[sample].tobytes())


def _content_marks(data: Dataset, sample: int) -> set[int]:
    """A mark for each frame but the first, which other trajectories may start from too.

    Any part of a trajectory so shares a mark with the whole. A coarsened one also has its original's marks.
    """
    frames = list(range(1, data.source.shape[1]))
    marks = {_mark(data.fingerprints[sample].encode()), *_frame_marks(data.source, sample, frames)}
    original, place, steps = _original(data.source, sample, frames)
    if original.shape[2:] != data.source.shape[2:]:
        marks.update(_frame_marks(original, place, steps))
    return marks


def is_generated(data: Dataset) -> bool:
    """Whether every sample comes from `generate`."""
    sources = (_original(data.source, sample, []) for sample in range(len(data)))
    return all(isinstance(source, Chunks) for source, _, _ in sources)


def _original(source: Source, sample: int, frames: Sequence[int]) -> tuple[Source, int, Sequence[int]]:
    match source:
        case Subset():
            return _original(source.source, int(source.samples[sample]), source.frames[list(frames)].tolist())
        case Coarse():
            return _original(source.source, sample, frames)
        case JoinedSamples():
            return _original(*source._locate(sample), frames)
    return source, sample, frames


def _frame_marks(source: Source, sample: int, frames: Sequence[int]) -> Iterator[int]:
    """Neither the precision, the sign of zero nor the order of the channels counts."""
    for run in frame_runs(source.shape, frames):
        values = np.add(np.moveaxis(source.read(sample, run), -1, 1), 0.0, dtype=np.float32, order="C")
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns
        for planes in values:
            yield _mark(b"".join(sorted(hashlib.sha1(plane.data).digest() for plane in planes)))


def _mark(content: bytes) -> int:
    return int.from_bytes(hashlib.sha1(content).digest()[:8], signed=True)


def _holds(marks: np.ndarray, wanted: list[int]) -> bool:
    return bool((np.searchsorted(marks, wanted, "right") > np.searchsorted(marks, wanted, "left")).any())
