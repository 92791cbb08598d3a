"""Pairs of frames to learn from. A batch depends only on the seed and the step, so a run resumes exactly."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.text.encoders.encoder import Features

RESIDENT_SHARE = 0.25  # of a GPU's free memory: the most that one dataset's frames may take

_resident: WeakKeyDictionary[Dataset, Tensor] = WeakKeyDictionary()


class Batch(NamedTuple):
    before: Tensor
    after: Tensor  # (batch, hop, x, y, channel)
    lead: Tensor  # (batch, hop)
    features: Features


class Picks(NamedTuple):
    """The pairs of several batches, in one row."""

    batches: int
    samples: Tensor
    pairs: Tensor  # (pair, frame, x, y, channel), or only the frames' numbers if they are resident
    leads: Tensor
    features: Features


class Pairs:
    def __init__(self, model: Surrogate, data: Dataset, samples: np.ndarray, augment: bool = False) -> None:
        self.model, self.data, self.samples, self.augment = model, data, samples, augment
        self.features, self.texts = model.features_of(data, samples.tolist())
        equations = data.parameters["equation"].iloc[samples]
        self.horizons = equations.map(lambda name: model.scopes[name].horizon).to_numpy(float)
        mix = model.settings.mix
        weights = np.ones(len(samples))
        if mix:
            weights = (equations.map(mix) / equations.map(equations.value_counts())).to_numpy(float)
        self.thresholds = np.cumsum(weights) / weights.sum()
        self.resident = None if augment else resident_frames(data, model.network.device)

    def draw(self, key: tuple[int, ...], places: range) -> Batch:
        """The pairs at these places of the batch that `key` names."""
        return tree_map(lambda values: values[0], self.gather(self.pick([key], places)))

    def pick(self, keys: Sequence[tuple[int, ...]], places: range) -> Picks:
        """The part of drawing that leaves the device alone, so that another thread can do it ahead."""
        chosen, pairs, leads, texts = [], [], [], []
        for key, place in itertools.product(keys, places):
            rng = np.random.default_rng([*key, place])
            index = min(int(self.thresholds.searchsorted(rng.random())), len(self.samples) - 1)
            sample, text = self.samples[index], self.texts[index]
            frames = self.model.task.chain(self.data.source.shape[1] - 1, self.model.settings.unroll, rng)
            pair = self.data.frames(sample, frames) if self.resident is None else np.array(frames)
            if self.augment:
                row = self.data.rows[sample]
                row, pair = BUILT_IN[row["equation"]].symmetric(row, pair, rng)
                text = self.model.interpreter.described(text, row)
            chosen.append(index)
            pairs.append(pair)
            texts.append(text)
            times = self.data.times[sample].take(frames)
            leads.append((times[1:] - times[:-1]) / self.horizons[index])
        features = self.model.features(texts) if self.augment else rows_of(self.features, chosen)
        samples = torch.from_numpy(self.samples[chosen])
        return Picks(
            len(keys),
            samples,
            torch.from_numpy(np.stack(pairs)),
            torch.from_numpy(np.array(leads, np.float32)),
            features,
        )

    def gather(self, picks: Picks) -> Batch:
        """The batches, stacked along a first axis."""
        if self.resident is None:
            pairs = picks.pairs.to(self.model.network.device, torch.float32)
        else:
            pairs = self.resident[picks.samples[:, None], picks.pairs]
        joined = Batch(pairs[:, 0].contiguous(), pairs[:, 1:].contiguous(), picks.leads, picks.features)
        return tree_map(lambda values: values.unflatten(0, (picks.batches, len(values) // picks.batches)), joined)


def resident_frames(data: Dataset, device: torch.device) -> Tensor | None:
    """All the frames on a GPU that has room for them. They stay for later runs, as long as the dataset lasts."""
    if data in _resident and _resident[data].device == device:
        return _resident[data]
    shape = data.source.shape
    if device.type != "cuda" or 4 * math.prod(shape) > RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
        return None
    frames = torch.empty(shape, device=device)
    for sample in range(len(data)):
        frames[sample] = torch.from_numpy(data.frames(sample, range(shape[1])))
    _resident[data] = frames
    return frames
