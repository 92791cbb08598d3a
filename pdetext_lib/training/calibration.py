"""What is chosen and measured on the validation split once the weights are final."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.metrics import relative_l2
from pdetext_lib.surrogate.bounds import Calibration, Doubts, doubts_of, errors_of, standardised
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.surrogate.novelty import Familiar
from pdetext_lib.surrogate.provenance import is_generated
from pdetext_lib.surrogate.tasks import FixedFuture
from pdetext_lib.training.batches import Pairs

HOPS = (1, 2, 3, 4, 6)
GAIN = 0.93  # more hops must lower the error by this factor to be worth their time
OUTLIER = 3  # times the median error: the most that one sample counts for
MOST_SAMPLES, PAIRS_PER_SAMPLE = 100, 1000  # a longer run affords more samples of each equation
REMEMBERED = 300  # training trajectories of each equation, whose states a new one is compared with
COVERAGE = 0.9
CALIBRATED_SAMPLES = (10, 200)  # the fewest and the most; between them, as many as a twentieth of the run's work buys
VALUES_AT_ONCE = 2**22
ROUNDING = 1e-6
FLOOR = 0.02  # of the median error
LARGE = 4  # times the usual validation error, with many samples; a larger bound is refused
NEVER_LARGE = 0.02


def choose_strides(model: Surrogate, validation: Pairs) -> None:
    """For each equation, find in how many hops an `any_time` model best crosses a whole trajectory."""
    data = validation.data
    strides = model.notes.setdefault("strides", {})
    limit = min(MOST_SAMPLES, 4 + model.settings.steps * model.settings.batch_size // PAIRS_PER_SAMPLE)
    equations = data.parameters["equation"].to_numpy()[validation.samples]
    last = data.source.shape[1] - 1
    is_suite = model.config.built_in and is_generated(data)
    for equation in dict.fromkeys(equations):
        own = _thinned(np.flatnonzero(equations == equation), limit)
        samples = validation.samples[own]
        frames = _frames(data, samples, [0, last])
        before, after = frames[:, 0], frames[:, 1:]
        leads = np.ptp(data.times[samples], axis=1, keepdims=True) / model.scopes[equation].horizon
        best, lowest = 1, np.inf
        for hops in sorted({max(hops, model.settings.unroll) for hops in HOPS if hops <= last}):
            strides[equation] = 1 / hops
            predicted = model.evolve(before, rows_of(validation.features, own), leads, equations[own])
            if is_suite:
                errors = relative_l2(predicted, after)
            else:
                errors = torch.from_numpy(errors_of(model, predicted, after, before))
                errors = errors.clamp(max=OUTLIER * errors.nanmedian())
            if (error := errors.nanmean().item()) < GAIN * lowest:
                best, lowest = hops, error
        strides[equation] = 1 / best


def calibrate_bounds(model: Surrogate, validation: Pairs) -> None:
    """An equation without validation samples gets no bound, since training samples would flatter it."""
    data = validation.data
    equations = data.parameters["equation"].to_numpy()
    is_held_out = data.splits[validation.samples] == "validation"
    for equation in model.scopes:
        training = np.flatnonzero((equations == equation) & (data.splits == "train"))
        model.calibrations[equation] = Calibration(_familiar(model, data, training))
        own = np.flatnonzero((equations[validation.samples] == equation) & is_held_out)
        if len(own):
            model.calibrations[equation] = _measured(model, validation, own, equation)


def _familiar(model: Surrogate, data: Dataset, samples: np.ndarray) -> Familiar:
    last = data.source.shape[1] - 1
    starts = [0] if isinstance(model.task, FixedFuture) else sorted({0, last // 4, last})
    chosen = _thinned(samples, REMEMBERED)
    return Familiar.of(standardised(model, _frames(data, [sample], starts)[0]) for sample in chosen)


def _measured(model: Surrogate, validation: Pairs, own: np.ndarray, equation: str) -> Calibration:
    """From each sample's first frame to its last and to a few between."""
    data, settings = validation.data, model.settings
    last = data.source.shape[1] - 1
    ends = [last] if isinstance(model.task, FixedFuture) else sorted({math.ceil(last / part) for part in (10, 3, 1)})
    passes = 2 * len(ends) + 1 / model.stride(equation)
    affordable = 3 * settings.steps * settings.batch_size / len(model.scopes) / passes / 20  # a step costs three passes
    own = _thinned(own, np.clip(affordable, *CALIBRATED_SAMPLES))
    times = data.times[validation.samples[own]]
    leads = model.task.leads(times[:, ends] - times[:, :1], model.scopes[equation])
    errors, doubts = np.empty(leads.shape), np.empty((len(Doubts._fields), *leads.shape))
    batches = math.ceil(leads.size * math.prod(model.shape) / VALUES_AT_ONCE)
    for rows in np.array_split(np.arange(len(own)), min(len(own), batches)):
        frames = _frames(data, validation.samples[own[rows]], [0, *ends])
        asked = rows_of(validation.features, own[rows]), leads[rows], [equation] * len(rows)
        fields = model.evolve(frames[:, 0], *asked)
        errors[rows] = errors_of(model, fields, frames[:, 1:], frames[:, 0])
        doubts[:, rows] = doubts_of(model, frames[:, 0], fields, *asked)
    sound = np.isfinite(errors) & np.isfinite(doubts).all(0)  # a rollout may diverge, and a frame be wholly masked
    if not sound.any():
        return model.calibrations[equation]
    familiar = model.calibrations[equation].familiar
    return _fitted(familiar, errors[sound] + ROUNDING, Doubts(*doubts[:, sound]), leads[sound], len(own))


def _fitted(familiar: Familiar, errors: np.ndarray, doubts: Doubts, leads: np.ndarray, samples: int) -> Calibration:
    """Split conformal prediction. The errors of one sample go together, so the samples set the level."""
    calibration = Calibration(familiar, 1.0, float(FLOOR * np.median(errors)), shortest=float(leads.min()))
    if leads.max() > 1.5 * leads.min():
        slope = np.polyfit(np.log(leads), np.log(errors / calibration.familiar_bounds(doubts, leads)), 1)[0]
        calibration = replace(calibration, power=float(np.clip(slope, -0.5, 1)))
    level = min(1, COVERAGE * (samples + 1) / samples)
    factor = float(np.quantile(errors / calibration.familiar_bounds(doubts, leads), level))
    usual = float(np.quantile(errors[leads > leads.max() / 2], COVERAGE))
    large = LARGE * (1 + 4 / samples)  # a few samples say little of how large errors get
    return replace(calibration, factor=factor, usual=usual, limit=max(large * usual, NEVER_LARGE))


def _thinned(samples: np.ndarray, most: float) -> np.ndarray:
    return samples[np.unique(np.linspace(0, len(samples) - 1, min(len(samples), int(most))).round().astype(int))]


def _frames(data: Dataset, samples: np.ndarray | list[int], frames: list[int]) -> Tensor:
    """(sample, frame, x, y, channel)"""
    return torch.from_numpy(np.stack([data.frames(sample, frames) for sample in samples], dtype=np.float32))
