"""What is chosen on the validation split once the weights are final."""

import math

import numpy as np
import torch

from pdetext_lib.metrics import relative_l2, spread_error
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.surrogate.provenance import is_generated
from pdetext_lib.training.batches import Pairs

HOPS = (1, 2, 3, 4, 6)
GAIN = 0.93  # more hops must lower the error by this factor to be worth their time
OUTLIER = 3  # times the median error: the most that one sample counts for
MOST_SAMPLES, PAIRS_PER_SAMPLE = 100, 1000  # a longer run affords more samples of each equation


def choose_strides(model: Surrogate, validation: Pairs) -> None:
    """For each equation, find in how many hops an `any_time` model best crosses a whole trajectory."""
    data = validation.data
    strides = model.notes.setdefault("strides", {})
    limit = min(MOST_SAMPLES, 4 + model.settings.steps * model.settings.batch_size // PAIRS_PER_SAMPLE)
    equations = data.parameters["equation"].to_numpy()[validation.samples]
    last = data.source.shape[1] - 1
    is_suite = model.config.built_in and is_generated(data)
    for equation in dict.fromkeys(equations):
        own = np.flatnonzero(equations == equation)
        own = own[:: math.ceil(len(own) / limit)]
        samples = validation.samples[own]
        before, after = torch.from_numpy(np.stack([data.frames(s, [0, last]) for s in samples], 1, dtype=np.float32))
        after = after.masked_fill(before.isnan(), torch.nan)
        leads = np.ptp(data.times[samples], axis=1, keepdims=True) / model.scopes[equation].horizon
        best, lowest = 1, np.inf
        for hops in (hops for hops in HOPS if hops <= last):
            strides[equation] = 1 / hops
            predicted = model.evolve(before, rows_of(validation.features, own), leads, equations[own])[:, 0]
            if is_suite:
                errors = relative_l2(predicted, after)
            else:
                errors = spread_error(predicted, after, before)
                errors = errors.clamp(max=OUTLIER * errors.nanmedian())
            if (error := errors.nanmean().item()) < GAIN * lowest:
                best, lowest = hops, error
        strides[equation] = 1 / best
