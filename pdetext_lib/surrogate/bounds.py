"""The error bound of a trained model's predictions.

Three doubts need no truth: how much the field changes, the gap to the same prediction made in shorter hops, and how
unlike the training states the initial one is. The validation split turns the first two into the spread error that nine
in ten predictions stay under. It says nothing of stranger states, so the growth with the third is a rule of thumb,
which `benchmarks.trained_bounds` measures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.metrics import spread_error
from pdetext_lib.surrogate.novelty import UNLIKE, Familiar
from pdetext_lib.surrogate.stepping import NO_LEAD, advance
from pdetext_lib.surrogate.tasks import AnyTime
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text.encoders.encoder import Features

if TYPE_CHECKING:
    from pdetext_lib.surrogate.model import Surrogate

SHORTER = 0.7  # the second route's stride, as a share of the first's
MOST_GROWTH = 0.5  # in spread error for each radius of novelty: a rough model has little left to lose


class Doubts(NamedTuple):
    """Each as (state, time). The first two are spread errors, or 1 where the task has no such thing."""

    change: np.ndarray
    gap: np.ndarray
    novelty: np.ndarray  # in radii, and at least 1


@dataclass(frozen=True)
class Calibration:
    """Of one equation."""

    familiar: Familiar
    factor: float = np.nan  # until it is measured, which takes a validation sample
    floor: float = 0.0  # a change or gap far below the model's errors tells nothing
    power: float = 0.0  # of the lead
    shortest: float = 1.0  # of the leads measured
    usual: float = np.nan  # the error after a whole trajectory that nine in ten validation samples stay under
    limit: float = np.inf  # the largest bound that `predict` accepts

    def familiar_bounds(self, doubts: Doubts, leads: np.ndarray) -> np.ndarray:
        doubt = np.sqrt((doubts.change + self.floor) * (doubts.gap + self.floor))
        return self.factor * doubt * np.maximum(leads, self.shortest) ** self.power

    def bounds(self, doubts: Doubts, leads: np.ndarray) -> np.ndarray:
        """These grow in step with the novelty, and far out a share of the whole change is taken to be wrong too."""
        familiar = self.familiar_bounds(doubts, leads)
        growth = np.minimum(familiar, MOST_GROWTH) * (doubts.novelty - 1)
        return familiar + growth + doubts.change * np.maximum(1 - UNLIKE / doubts.novelty, 0)


def error_bounds(
    model: Surrogate, states: Tensor, fields: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str]
) -> np.ndarray:
    """For `fields`, which `model.evolve` made of the rest, as (state, time). NaN without a calibration."""
    bounds = np.full(leads.shape, np.nan)
    if model.calibrations:
        doubts = doubts_of(model, states, fields, features, leads, equations)
        for row, equation in enumerate(equations):
            own = Doubts(*(doubt[row] for doubt in doubts))
            bounds[row] = model.calibrations[equation].bounds(own, leads[row])
    return np.where(leads > NO_LEAD, bounds, 0)


def doubts_of(
    model: Surrogate, states: Tensor, fields: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str]
) -> Doubts:
    novelty = np.ones(leads.shape)
    for equation in set(equations):
        rows = np.equal(equations, equation)
        novelty[rows] = distances(model, states[rows], equation).amax(1, keepdim=True).clamp(min=1)
    change = gap = np.ones(leads.shape)
    if not model.config.paired:
        change = errors_of(model, states[:, None], fields, states)
    if isinstance(model.task, AnyTime):
        strides = SHORTER * np.array([model.stride(equation) for equation in equations])
        second = advance(model.network, states, features, leads, strides, pieces=2)
        gap = np.nan_to_num(errors_of(model, second, fields, states), nan=np.inf)
    return Doubts(change, gap, novelty)


def distances(model: Surrogate, states: Tensor, equation: str) -> Tensor:
    return model.calibrations[equation].familiar.distances(standardised(model, states))


def standardised(model: Surrogate, states: Tensor) -> Tensor:
    return model.network.standardised(states.to(model.network.device)).cpu()


def errors_of(model: Surrogate, predicted: Tensor, truth: Tensor, states: Tensor) -> np.ndarray:
    """The spread errors of (state, time, x, y, channel), without the inputs."""
    initial = truth if model.config.paired else states[:, None]
    truth = truth.masked_fill(states[:, None].isnan(), torch.nan)
    scored = ~model.config.is_input
    return spread_error(predicted[..., scored], truth[..., scored], initial[..., scored]).numpy()


def save_calibrations(path: Path, calibrations: dict[str, Calibration]) -> None:
    tensors: dict[str, Tensor] = {}
    notes = {}
    for equation, calibration in calibrations.items():
        tensors |= {f"{name} {equation}": view for name, view in calibration.familiar.views.items()}
        notes[equation] = vars(calibration) | {"familiar": calibration.familiar.radii}
    save_tensors(path, tensors, notes)


def load_calibrations(path: Path) -> dict[str, Calibration]:
    tensors, notes = load_tensors(path, "Restore it, or train again on another path.")
    calibrations = {}
    for equation, numbers in notes.items():
        radii = numbers.pop("familiar")
        views = {name: tensors[f"{name} {equation}"] for name in radii}
        calibrations[equation] = Calibration(Familiar(views, radii), **numbers)
    return calibrations
