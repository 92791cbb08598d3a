"""Each kind of model that can be scored, behind one call: `advance`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.views import Windows
from pdetext_lib.equations import problem_in
from pdetext_lib.errors import PdeTextError
from pdetext_lib.evaluation.samples import is_format_1_data
from pdetext_lib.labels import Labels
from pdetext_lib.problems.problem import DEFAULTS, Problem
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.surrogate.tasks import AnyTime
from pdetext_lib.text.encoders.encoder import Features
from pdetext_lib.training.fitness import check_ranges
from pdetext_lib.training.survey import survey

AS_FUNCTION = "To score it anyway, pass a function(text, initial, time) that calls it."


class Evolving(Protocol):
    def evolve(self, problems: list[Problem], states: Tensor, times: np.ndarray) -> Tensor:
        """States (batch, x, y, channel) after elapsed times (batch, time), as (batch, time, x, y, channel)."""


type Model = Surrogate | Evolving | Callable[[str, np.ndarray, float], Any]


class Predictor:
    """A model, on some samples of one equation. Fields are laid out as the data's are."""

    tasks: tuple[str, ...] = AnyTime.measures
    kind = "model"
    restarts = True  # whether it can go on from any frame, or only from the first

    def __init__(self, data: Dataset, equation: str, samples: np.ndarray) -> None:
        self.data = data
        self.equation = equation
        self.samples = samples

    def advance(self, states: Tensor, rows: np.ndarray, times: np.ndarray) -> Tensor:
        """As `Evolving.evolve`, where `rows` are places among the samples."""
        raise NotImplementedError


class SurrogatePredictor(Predictor):
    def __init__(self, model: Surrogate, data: Dataset, equation: str, samples: np.ndarray, extrapolate: bool) -> None:
        super().__init__(data, equation, samples)
        if equation not in model.scopes and _were_held_out(model, data, samples):
            scopes, *_ = survey(data, samples)
            model = replace(model, config=replace(model.config, scopes=model.scopes | scopes))
        check_ranges(model, data, equation, samples, extrapolate or is_format_1_data(model, data))
        self.model = model
        self.tasks = model.task.measures
        self.kind = f"{model.task.name} model"

    @cached_property
    def _features(self) -> Features:
        return self.model.features_of(self.data, self.samples.tolist())[0]

    def advance(self, states: Tensor, rows: np.ndarray, times: np.ndarray) -> Tensor:
        model, data = self.model, self.data
        scope = model.scopes[self.equation]
        order = [data.channels.index(name) for name in model.config.channels] if len(data.channels) > 1 else [0]
        rising = [points is not None and points[0] < points[-1] for points in (data.x, data.y)]
        flips = [axis - 3 for axis in scope.flips() if rising[axis]]
        states = states[..., order].flip(flips).float()
        leads = model.task.leads(times, scope)
        fields = model.evolve(
            states, rows_of(self._features, rows), leads, [self.equation] * len(rows), (data.x, data.y)
        )
        return fields.flip(flips)[..., np.argsort(order)]


class ProblemPredictor(Predictor):
    """A model that is given each sample's `Problem`, and no text."""

    def __init__(self, model: Evolving, data: Dataset, equation: str, samples: np.ndarray) -> None:
        super().__init__(data, equation, samples)
        self.model = model
        self.problems = [_problem_of(data, sample) for sample in samples]
        if equation == "shallow_water":
            _check_at_rest(data, samples)
            self.tasks = ("fixed_future", "rollout")
            self.kind = "model on shallow water, whose frames lack the velocities,"
            self.restarts = False

    @torch.no_grad()
    def advance(self, states: Tensor, rows: np.ndarray, times: np.ndarray) -> Tensor:
        fields = torch.as_tensor(self.model.evolve([self.problems[row] for row in rows], states.clone(), times))
        wanted = (*times.shape, *states.shape[1:])
        if fields.shape != wanted:
            raise PdeTextError(f"evolve must return (batch, time, x, y, channel), {wanted}, not {tuple(fields.shape)}.")
        return fields.cpu()


class FunctionPredictor(Predictor):
    def __init__(self, function: Callable[..., Any], data: Dataset, equation: str, samples: np.ndarray) -> None:
        super().__init__(data, equation, samples)
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.texts = data.descriptions() if data.has_text else [""] * len(data)

    def advance(self, states: Tensor, rows: np.ndarray, times: np.ndarray) -> Tensor:
        fields = np.empty((*times.shape, *states.shape[1:]))
        for case, step in np.ndindex(times.shape):
            sample = int(self.samples[rows[case]])
            fields[case, step] = self._predicted(sample, as_users_see(states[case]), float(times[case, step]))
        return torch.from_numpy(fields)

    def _predicted(self, sample: int, initial: np.ndarray, time: float) -> np.ndarray:
        call = f"{self.name}(text, initial, time)"
        try:
            returned = self.function(self.texts[sample], initial, time)
            field = Labels(None, None, self.data.channels).array(returned, "the data")
        except Exception as error:
            raise PdeTextError(f"{call} failed on sample {sample}. {type(error).__name__}: {error}") from error
        if np.squeeze(field).shape != initial.shape:
            raise PdeTextError(
                f"{call} returned the shape {field.shape}. Return the one field at `time`, shaped {initial.shape} as "
                "`initial` is."
            )
        return field.reshape(self.data.source.shape[2:])


def predictor_of(model: Any, data: Dataset, equation: str, samples: np.ndarray, extrapolate: bool) -> Predictor:
    if isinstance(model, Surrogate):
        return SurrogatePredictor(model, data, equation, samples, extrapolate)
    if hasattr(model, "evolve"):
        return ProblemPredictor(model, data, equation, samples)
    return FunctionPredictor(model, data, equation, samples)


def check_models(models: Sequence[Any]) -> None:
    if not models or not all(hasattr(model, "evolve") or callable(model) for model in models):
        raise PdeTextError(
            "Expected a model from train or load_model, a function(text, initial, time), or a dict of one or more "
            "by name."
        )


def as_users_see(field: Tensor) -> np.ndarray:
    """A copy as (x, y), or as (x, y, channel) if there are several."""
    return field.squeeze(-1).numpy().copy()


def _were_held_out(model: Surrogate, data: Dataset, samples: np.ndarray) -> bool:
    return all(model.samples and model.samples.is_familiar(data, sample) for sample in samples)


def _problem_of(data: Dataset, sample: int) -> Problem:
    row = data.rows[sample]
    equation = row["equation"]
    if equation in data.definitions:
        raise PdeTextError(f"This model knows the kit's equations only, not your own {equation!r}. Train one on it.")
    if equation not in DEFAULTS or len(data.channels) > 1:
        raise PdeTextError(
            f"This model needs each sample's Problem, and {data.name} has none for {equation!r}. Use data from "
            f"generate, or load with equation= one of {', '.join(DEFAULTS)} and its parameters. {AS_FUNCTION}"
        )
    try:
        problem = problem_in(row)
    except PdeTextError as error:
        raise PdeTextError(f"Sample {sample} of {data.name} states no whole Problem. {error}") from error
    for axis, points, size in (("x", data.x, problem.domain.width), ("y", data.y, problem.domain.height)):
        if points is not None and not np.allclose(abs(np.diff(points)), size / len(points), rtol=1.5 / len(points)):
            raise PdeTextError(
                f"In {data.name}, {axis} runs from {points[0]:.4g} to {points[-1]:.4g}, which is no even grid over "
                f"its problem's rectangle, {problem.domain.bounds}. Give the parameters x0, x1, y0 and y1."
            )
    if np.isnan(data.frames(sample, [0])).any():
        raise PdeTextError(f"{data.name} has masked cells, and a Problem fills its rectangle. Train a model on it.")
    return problem


def _check_at_rest(data: Dataset, samples: np.ndarray) -> None:
    source: Any = data.source
    while hasattr(source, "source") and not isinstance(source, Windows):
        source = source.source
    if isinstance(source, Windows) or data.times[samples, 0].any():
        raise PdeTextError(
            f"The shallow water of {data.name} is already moving in its first frame, and frames lack the velocities. "
            "Score whole trajectories, from time 0."
        )
