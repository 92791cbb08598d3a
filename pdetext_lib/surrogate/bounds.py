"""The error bound of a trained model's predictions.

A prediction's doubt needs no truth. It grows with how much the field changes, with the gap to the same prediction made
in shorter hops, and with how unlike the training states the initial one is. The validation split gives the factor that
turns doubt into the spread error that nine in ten predictions stay under. That split says nothing of far stranger
states, so for those a share of the predicted change is taken to be wrong besides.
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
ROUNDING = 1e-5  # keeps a doubt above zero


class Doubts(NamedTuple):
    """Each as (state, time)."""

    relative: np.ndarray
    added: np.ndarray  # in spread error


@dataclass(frozen=True)
class Calibration:
    """Of one equation. The bound is `factor` × doubt × lead ** `power`, for leads down to the `shortest`."""

    familiar: Familiar
    factor: float = np.nan  # until it is measured, which takes a validation sample
    power: float = 0.0
    shortest: float = 1.0
    usual: float = np.nan  # the error after a whole trajectory that nine in ten validation samples stay under
    limit: float = np.inf  # the largest bound that `predict` accepts

    def bounds(self, doubts: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return self.factor * doubts * np.maximum(leads, self.shortest) ** self.power


def error_bounds(
    model: Surrogate, states: Tensor, fields: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str]
) -> np.ndarray:
    """For `fields`, which `model.evolve` made of the rest, as (state, time). NaN without a calibration."""
    bounds = np.full(leads.shape, np.nan)
    if model.calibrations:
        doubts = doubts_of(model, states, fields, features, leads, equations)
        for row, equation in enumerate(equations):
            bounds[row] = model.calibrations[equation].bounds(doubts.relative[row], leads[row]) + doubts.added[row]
    return np.where(leads > NO_LEAD, bounds, 0)


def doubts_of(
    model: Surrogate, states: Tensor, fields: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str]
) -> Doubts:
    novelty = np.ones((len(states), 1))
    for equation in set(equations):
        rows = np.equal(equations, equation)
        novelty[rows, 0] = distances(model, states[rows], equation).amax(1).clamp(min=1)
    change = gap = np.ones(leads.shape)
    if not model.config.paired:
        change = errors_of(model, states[:, None], fields, states) + ROUNDING
    if isinstance(model.task, AnyTime):
        strides = SHORTER * np.array([model.stride(equation) for equation in equations])
        second = advance(model.network, states, features, leads, strides, pieces=2)
        gap = np.nan_to_num(errors_of(model, second, fields, states), nan=np.inf) + ROUNDING
    return Doubts(np.sqrt(change * gap) * novelty, change * np.maximum(1 - UNLIKE / novelty, 0))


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
