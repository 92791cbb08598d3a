"""What is chosen on the validation split once the weights are final."""

import numpy as np
import torch

from pdetext_lib.metrics import relative_l2
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.training.batches import Pairs

HOPS = (1, 2, 3, 4, 6)
GAIN = 0.93  # more hops must lower the error by this factor to be worth their time


def choose_strides(model: Surrogate, validation: Pairs, limit: int) -> None:
    """For each equation, find in how many hops an `any_time` model best crosses a whole trajectory."""
    data, strides = validation.data, model.notes.setdefault("strides", {})
    equations, last = data.parameters["equation"].to_numpy()[validation.samples], data.source.shape[1] - 1
    for equation in dict.fromkeys(equations):
        own = np.flatnonzero(equations == equation)
        own = own[:: -(-len(own) // limit)]
        samples = validation.samples[own]
        before, after = torch.from_numpy(np.stack([data.frames(s, [0, last]) for s in samples], 1, dtype=np.float32))
        leads = np.ptp(data.times[samples], axis=1, keepdims=True) / model.scopes[equation].horizon
        best, lowest = 1, np.inf
        for hops in (hops for hops in HOPS if hops <= last):
            strides[equation] = 1 / hops
            predicted = model.evolve(before, rows_of(validation.features, own), leads, equations[own])[:, 0]
            if (error := relative_l2(predicted, after).nanmean().item()) < GAIN * lowest:
                best, lowest = hops, error
        strides[equation] = 1 / best
