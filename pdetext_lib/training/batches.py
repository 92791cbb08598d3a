"""Pairs of frames to learn from. A batch depends only on the seed and the step, so a run resumes exactly."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.text.encoders.encoder import Features


class Batch(NamedTuple):
    before: Tensor
    after: Tensor
    lead: Tensor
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

    def draw(self, key: tuple[int, ...], places: range) -> Batch:
        """The pairs at these places of the batch that `key` names."""
        chosen, pairs, leads, texts = [], [], [], []
        for place in places:
            rng = np.random.default_rng([*key, place])
            index = min(int(np.searchsorted(self.thresholds, rng.random())), len(self.samples) - 1)
            sample, text = self.samples[index], self.texts[index]
            frames = self.model.task.pair(self.data.source.shape[1] - 1, rng.random(), rng)
            pair = self.data.frames(sample, frames)
            if self.augment:
                row = self.data.rows[sample]
                row, pair = BUILT_IN[row["equation"]].symmetric(row, pair, rng)
                text = self.model.interpreter.described(text, row)
            chosen.append(index)
            pairs.append(pair)
            texts.append(text)
            leads.append(np.ptp(self.data.times[sample, frames]) / self.horizons[index])
        features = self.model.features(texts) if self.augment else rows_of(self.features, chosen)
        before, after = (
            torch.from_numpy(np.stack(pairs, 1, dtype=np.float32)).contiguous().to(self.model.network.device)
        )
        return Batch(before, after, torch.tensor(leads, dtype=torch.float32), features)
