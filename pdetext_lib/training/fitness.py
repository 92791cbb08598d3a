"""Whether a dataset suits a trained model."""

import numpy as np
import torch

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import is_whole_problem
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import differences
from pdetext_lib.labels import check_points
from pdetext_lib.surrogate.bounds import distances
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.novelty import unlike_in
from pdetext_lib.surrogate.regridding import Regridding
from pdetext_lib.surrogate.scope import REMEDY
from pdetext_lib.training.survey import axes_of

FAR = 4  # times the distance between training states


def check_dataset(data: Dataset) -> None:
    if not isinstance(data, Dataset):
        raise PdeTextError(f"Expected a dataset from generate or load_data, not {type(data).__name__}.")


def check_layout(model: Surrogate, data: Dataset) -> None:
    count, channels = data.source.shape[4], model.config.channels
    if count != len(channels):
        raise PdeTextError(
            f"The model takes fields of shape {model.shape}, but {data.name} has {data.source.shape[2:]}."
        )
    if len(channels) > 1 and sorted(channels) != sorted(data.channels):
        raise PdeTextError(f"The model has the channels {channels}, but {data.name} has {list(data.channels)}.")
    model.task.check(data)


def check_ranges(model: Surrogate, data: Dataset, equation: str, samples: np.ndarray, extrapolate: bool) -> None:
    """Refuse another equation or domain, and unless `extrapolate`, samples unlike those of the training data."""
    if equation not in model.scopes:
        raise PdeTextError(
            f"The model never learned {equation}, only: {', '.join(model.scopes)}. Use data.select(equations=...)."
        )
    if model.config.built_in and any(is_whole_problem(data.rows[sample]) for sample in samples):
        raise PdeTextError(f"{data.name} has rectangles, walls or terms that the model never learned.")
    check_same_problem(model, data, equation)
    scope = model.scopes[equation]
    new = [sample for sample in samples if not (model.samples and model.samples.is_familiar(data, sample))]
    try:
        scope.check_time(np.ptp(data.times[samples], axis=1).max(), extrapolate or not new)
    except PdeTextError as error:
        raise PdeTextError(f"{data.name} runs too long; was it loaded without its times=? {error}") from None
    for sample in new:
        scope.check_finite(data.frames(sample, [0]))
    if extrapolate or not new:
        return
    times = data.times[new[0]]
    if np.allclose(np.diff(times), 1) != np.isclose(scope.step, 1) and not np.isclose(np.ptp(times), scope.horizon):
        raise PdeTextError(
            f"{data.name} steps by {times[1] - times[0]:g} and the training data by {scope.step:g}, so one of them "
            f"seems to count frames in place of time. Load both with times=, or both without. {REMEDY}"
        )
    for sample in new:
        scope.check_values(data.rows[sample])
    if equation in model.calibrations:
        unlike = [views for sample in new if (views := _unlike_in(model, data, equation, sample))]
        if len(unlike) > len(samples) / 2:  # a few unusual states are part of an honest test
            raise PdeTextError(f"The states of {data.name} are unlike those in training in their {unlike[0]}. {REMEDY}")


def _unlike_in(model: Surrogate, data: Dataset, equation: str, sample: int) -> str:
    order = list(map(data.channels.index, model.config.channels)) if len(data.channels) > 1 else [0]
    state = data.frames(sample, [0])[..., order].astype(np.float32)
    grid = Regridding.between(model.scopes[equation], model.shape[:2], state.shape[1:3], (data.x, data.y))
    return unlike_in(distances(model, torch.from_numpy(grid.to_model(state)), equation), FAR)[0]


def check_same_problem(model: Surrogate, data: Dataset, equation: str) -> None:
    scope, learned, given = model.scopes[equation], model.config.definitions, data.definitions
    if equation in learned and equation in given:
        any_ranges = {"parameters": None}
        if changes := list(differences(learned[equation] | any_ranges, given[equation] | any_ranges)):
            raise PdeTextError(f"The model learned another equation named {equation!r} ({'; '.join(changes)}).")
    axes = axes_of(data, equation)
    Regridding.between(scope, model.shape[:2], data.source.shape[2:4], axes, data.name)
    for axis, trained, points in zip("xy", (scope.x, scope.y), axes, strict=True):
        if trained and points and len(trained) == len(points):
            advice = "A model knows only its own domain."
            check_points(axis, sorted(points), data.name, sorted(trained), "the training data", advice)
