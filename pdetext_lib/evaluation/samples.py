"""Which samples to score, so that none that a model has seen counts as a test."""

import warnings
from itertools import islice
from pathlib import Path

import numpy as np

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.provenance import FORMAT_1, format_1_digest


def chosen_samples(models: list[Surrogate], data: Dataset, split: str, limit: int | None) -> dict[str, np.ndarray]:
    """Each equation's samples to score."""
    seen = []

    def is_new(sample: int) -> bool:
        if any(model.samples and model.samples.has_seen(data, sample) for model in models):
            seen.append(sample)
            return False
        return True

    members, chosen = data.split(split), {}
    equations = data.parameters["equation"].to_numpy()[members]
    for equation in dict.fromkeys(equations):
        own = members[equations == equation]
        kept = list(islice(filter(is_new, own) if split == "test" else own, limit))
        if kept:
            chosen[equation] = np.array(kept)
    if not chosen:
        cause = f"the model trained or validated on all {len(seen)} there" if seen else "its trajectories are too few"
        raise PdeTextError(
            f"{data.name} has no sample to score in its {split} split: {cause}. Score new data with split='all'. Cut "
            "one long trajectory into samples with data.windows(frames), and train on those."
        )
    if split == "all":
        for sample in np.concatenate(list(chosen.values())):
            is_new(sample)
    if seen and split == "all":
        _warn(f"This is no test: the model trained or validated on {len(seen)} samples scored.")
    elif seen:
        _warn(f"Left out {len(seen)} test samples that the model trained or validated on.")
    if split in ("test", "all") and not all(model.samples or is_format_1_data(model, data) for model in models):
        _warn("This format 1 model has no record of its samples. Make sure that it did not train on those scored.")
    return chosen


def is_format_1_data(model: Surrogate, data: Dataset) -> bool:
    """Whether a model that has no record of its samples was trained on just these data, split just so."""
    return model.samples is None and model.config.digests[FORMAT_1] == format_1_digest(data, model.settings)


def _warn(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parent),))
