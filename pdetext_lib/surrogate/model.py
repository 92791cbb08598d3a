"""The trained object: text and a state in, a later state out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN, family_of, problem_in
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.solving import MAX_VALUES, axes_of, first_frame, start_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import as_path, holds_other_files, locked, write_whole
from pdetext_lib.labels import Labels, elapsed_times, in_seconds, moment_of, tidied
from pdetext_lib.numerics.device import default_device
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import DEFINED, Problem
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.config import ModelConfig, RunConfig
from pdetext_lib.surrogate.filling import Filled, fill
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.provenance import Samples
from pdetext_lib.surrogate.scope import SOLVE_INSTEAD, Scope
from pdetext_lib.surrogate.stated import shifted, stated_state, stated_time
from pdetext_lib.surrogate.tasks import TASKS, TIME_TOLERANCE, Task
from pdetext_lib.tensor_files import checksum, load_tensors, save_tensors
from pdetext_lib.text.encoders.encoder import Features, check_texts
from pdetext_lib.text.encoders.values import Parameters
from pdetext_lib.text.reader import Reader, Reading, shipped_reader
from pdetext_lib.workers import rank_count, ranks_in_turn

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
READER = "reader.safetensors"
SAMPLES = "samples.safetensors"
UNREAD = "all of the text (not read)"  # among what is assumed
NO_LEAD = 1e-6  # of a trajectory; less is rounding


class Understood(NamedTuple):
    """Of each of some texts: the encoder's input, the checked values, the names of those assumed, and the reading."""

    features: Features
    values: list[Row]
    assumed: list[str]
    readings: list[Reading]


@dataclass(eq=False, repr=False)
class Surrogate:
    """Get one from `train` or `load_model`."""

    network: Network
    config: ModelConfig
    notes: dict[str, Any] = field(default_factory=dict)  # learned in training: "history", "strides" and so on
    own_reader: Reader | None = None
    samples: Samples | None = None  # format 1 kept no record of them

    @property
    def settings(self) -> RunConfig:
        return self.config.settings

    @property
    def task(self) -> Task:
        return TASKS[self.settings.task]

    @property
    def scopes(self) -> dict[str, Scope]:
        return self.config.scopes

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.config.layout.x, self.config.layout.y, self.config.layout.channels

    @property
    def history(self) -> pd.DataFrame:
        """Training and validation loss, and the seconds spent, at each validation."""
        columns = ["step", "train", "validation", "seconds"]
        return pd.DataFrame(self.notes.get("history", []), columns=columns, dtype=float)

    @property
    def reader(self) -> Reader | None:
        return self.own_reader or (shipped_reader() if self.config.built_in else None)

    def __repr__(self) -> str:
        parts = [f"{name}={getattr(self.settings, name)!r}" for name in ("model", "encoder", "task", "steps")]
        if self.settings.encoder != self.config.requested_encoder:
            parts[1] += f" (no reader knows this text, as {self.config.requested_encoder!r} needs)"
        unfinished = "" if self.notes.get("finished") else f", unfinished: best so far is step {self.notes.get('step')}"
        return f"Surrogate({', '.join(parts)}, equations={list(self.scopes)}{unfinished})"

    def save(self, path: str | Path) -> None:
        """Write the model to a new folder that `load_model` reads."""
        folder = as_path(path)
        with ranks_in_turn(folder):
            saved_by_peer = rank_count() > 1 and (folder / WEIGHTS).exists()
            if saved_by_peer and checksum(load_tensors(folder / WEIGHTS)[0]) == checksum(self.network.state_dict()):
                return
            if holds_other_files(folder):
                raise PdeTextError(f"{folder} is not empty. Choose another path.")
            with locked(folder):
                self.save_structure(folder)
                save_tensors(folder / WEIGHTS, self.network.state_dict(), self.notes)

    def save_structure(self, folder: Path) -> None:
        """All but the weights: the config, the reader, and the marks of the samples."""
        write_whole(folder / CONFIG, json.dumps(self.config.to_json(), indent=1).encode())
        if self.samples:
            self.samples.save(folder / SAMPLES)
        if self.own_reader:
            self.own_reader.save(folder / READER)

    def read(self, text: str) -> Reading:
        """The equation, boundary and values in the text, where each stands, and what is left unstated."""
        return self._readings([text])[0]

    def assume(self, reading: Reading) -> Row:
        """The values that `predict` uses: those read, and typical ones for the rest."""
        return self.scopes[reading.values["equation"]].completed(reading)

    def system(self, values: Row) -> Problem | None:
        """The problem with these values, to hand to `solve`; None where this process has no solver for it."""
        name = values["equation"]
        own = DEFINED.get(name)
        if isinstance(own, Family) and own.to_json() == self.config.definitions.get(name):
            return own.problem(values)
        return problem_in(values) if name in BUILT_IN and self.config.built_in else None

    def solvable(self, values: Row) -> Problem | None:
        """That problem, if the solver's grid and channels are also the model's."""
        problem, scope = self.system(values), self.scopes[values["equation"]]
        if problem is None or len(family_of(problem).channels) != self.shape[2]:
            return None
        x, y = axes_of(problem, self.shape[:2])
        return problem if (scope.x, scope.y) == (x.tolist(), y.tolist()) else None

    def predict(
        self,
        text: str | Problem | Sequence[str | Problem],
        initial: Any = None,
        time: Any = None,
        *,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """The field (x, y[, channel]) a physical `time` after `initial`; by default, a whole trajectory later.

        A list of texts adds a leading `text` axis, and a list of times a `time` axis. `initial` is an array or a
        function of (x, y). It and `time` override the text's; if neither gives one, it is `solve`'s default.
        A `Problem` stands for its description. `attrs` holds the values used and those assumed.
        """
        several = isinstance(text, list | tuple | np.ndarray | pd.Series)
        given: list[Any] = list(text) if several else [text]  # type: ignore[arg-type]
        texts = [describe(one) if isinstance(one, Problem) else one for one in given]
        if not texts:
            raise PdeTextError("The list of texts is empty.")
        features, used, assumed, readings = self.understand(texts, extrapolate)
        for index, one in enumerate(given):
            if isinstance(one, Problem):  # even a model without a reader knows this much of it
                readings[index] = replace(readings[index], domain=one.domain, initial=one.initial, time=one.time)
        equations = [values["equation"] for values in used]
        scopes = [self.scopes[equation] for equation in equations]
        times = elapsed_times(stated_time(readings, scopes) if time is None else time)
        if len(texts) * len(times) * np.prod(self.shape) > MAX_VALUES:
            raise PdeTextError(f"{len(texts)} texts at {len(times)} times are past the limit of {MAX_VALUES:,} values.")
        leads = np.array([self._leads(times, scope, extrapolate) for scope in scopes])
        shifts = [scope.shift_to(reading.domain) for scope, reading in zip(scopes, readings, strict=True)]
        if len(set(shifts)) > 1:
            raise PdeTextError("These texts place their rectangles differently. Predict them one at a time.")
        starts = [shifted(stated_state(reading) if initial is None else initial, shifts[0]) for reading in readings]
        states = np.array(
            [self.checked_state(*pair, extrapolate) for pair in zip(starts, used, strict=True)], np.float32
        )
        with torch.inference_mode():
            fields = self.evolve(torch.from_numpy(states), features, leads, equations).numpy()
        if not (np.isfinite(fields) | np.isnan(states[:, None])).all():
            raise PdeTextError("The prediction diverged. Stay nearer the trained values, amplitudes and times.")

        coords = {"text": texts, "time": times, "channel": self.config.channels} | _place(initial, scopes)
        coords |= {axis: np.add(coords[axis], shift) for axis, shift in zip("xy", shifts[0], strict=True) if shift}
        result = xr.DataArray(fields, coords, ("text", "time", "x", "y", "channel"), name="u")
        if several:
            result = result.assign_coords(assumed=("text", assumed))
        else:
            result = result.isel(text=0, drop=True).assign_attrs(used[0], assumed=assumed[0])
        result = result if np.ndim(time) else result.isel(time=0)
        return result if self.shape[2] > 1 else result.isel(channel=0, drop=True)

    def fill(self, text: str, *, before: Any, after: Any, time: Any, extrapolate: bool = False) -> Filled:
        """The numbers that belong at each "[??]" for `before` to become `after` in this `time`."""
        encoder = self.network.encoder
        if not isinstance(encoder, Parameters):
            raise PdeTextError("fill needs a model that reads values: train with encoder='numeric' on described data.")
        if before is None or after is None or np.ndim(time) or not elapsed_times(time).all():
            raise PdeTextError("fill needs both frames, before and after, and one time between them greater than 0.")
        reading = self.read(text)
        values = self.checked_values(reading, extrapolate)
        scope = self.scopes[values["equation"]]
        lead = self._leads(elapsed_times(time), scope, extrapolate)
        shift = scope.shift_to(reading.domain)
        start = self.checked_state(shifted(before, shift), values, extrapolate)
        end = self.checked_state(shifted(after, shift), values, extrapolate=True)
        if not np.array_equal(start, end):
            _check_elapsed(before, after, elapsed_times(time).item())
        scale = self.network.scale[1].cpu().numpy()

        def predicted(rows: list[Row]) -> np.ndarray:
            states = torch.tensor(start, dtype=torch.float32).expand(len(rows), *start.shape)
            equations = [values["equation"]] * len(rows)
            fields = self.evolve(states, encoder.tabulate(rows), np.tile(lead, (len(rows), 1)), equations)
            return fields[:, 0].numpy() / scale

        return fill(reading, scope, predicted, start / scale, end / scale, self.history["validation"].min())

    def understand(self, texts: list[str], extrapolate: bool) -> Understood:
        encoder = self.network.encoder
        unknown = {"equation": next(iter(self.scopes))}
        unread = [unknown] * len(texts), [""] * len(texts), [Reading(text, unknown) for text in texts]
        if len(self.scopes) == 1 and not encoder.width:
            return Understood(self._prepared(texts), *unread)
        check_texts(texts)
        if not self.reader and not isinstance(encoder, Parameters):
            if len({(scope.horizon, scope.step) for scope in self.scopes.values()}) > 1:
                raise PdeTextError(
                    "This model's equations differ in their times, and its encoder cannot tell which is meant."
                )
            if not extrapolate:
                encoder.check(texts)
            return Understood(self._prepared(texts), *unread)
        used, assumed = [], []
        readings = self._readings(texts) if isinstance(encoder, Parameters) else list(map(self.reading_of, texts))
        for reading in readings:
            if reading.blanks:
                raise PdeTextError("The text has a blank, [??]. Write a number there, or find it with fill.")
            used.append(self.checked_values(reading, extrapolate))
            guessed = [name for name in reading.assumed if name not in (*used[-1], "domain", "initial", "time")]
            assumed.append(", ".join([*(name for name in used[-1] if name not in reading.values), *guessed]))
        features = encoder.tabulate(used) if isinstance(encoder, Parameters) else self._prepared(texts)
        return Understood(features, used, assumed, readings)

    def checked_values(self, reading: Reading, extrapolate: bool) -> Row:
        values = self.assume(reading)
        for name, gap in reading.gaps.items():
            if name in values and self.config.built_in:
                raise PdeTextError(gap)
        self.system(values)  # refuses what no extrapolation can mean, such as a negative diffusivity
        if not extrapolate:
            self.scopes[values["equation"]].check_values(values)
        return values

    def checked_state(self, state: Any, values: Row, extrapolate: bool) -> np.ndarray:
        """A user's state as (x, y, channel)."""
        scope = self.scopes[values["equation"]]
        if state is None or callable(state):
            state = self._evaluated(state, values)
        axes = [None if points is None else np.sort(points) for points in (scope.x, scope.y)]
        array = Labels(axes[0], axes[1], self.config.channels).array(state, "this model")
        if array.shape != self.shape and (*array.shape, 1) != self.shape:
            needed = self.shape if self.shape[2] > 1 else self.shape[:2]
            raise PdeTextError(f"The state has shape {array.shape}, but this model was trained on {needed}.")
        array = array.reshape(self.shape)
        if isinstance(state, xr.DataArray | xr.Dataset):
            array = np.flip(array, scope.flips()).copy()
        scope.check_finite(array)
        if not extrapolate:
            scope.check_state(array)
        return array

    def frame_of(self, data: Dataset, sample: int, frame: int) -> np.ndarray:
        """One frame as float32, with its channels and axes in the model's order."""
        scope = self.scopes[data.rows[sample]["equation"]]
        state = data.frames(sample, [frame])[0]
        if len(data.channels) > 1:
            state = state[..., [data.channels.index(name) for name in self.config.channels]]
        rising = [points is not None and points[0] < points[-1] for points in (data.x, data.y)]
        return np.flip(state, tuple(axis for axis in scope.flips() if rising[axis])).astype(np.float32)

    def features_of(self, data: Dataset, samples: Sequence[int]) -> tuple[Features, list[Row]]:
        """The encoder's input for some samples, and the values that it rests on."""
        encoder, rows = self.network.encoder, [data.rows[sample] for sample in samples]
        texts = data.descriptions(self.settings.detail) if encoder.needs_text else [""] * len(data)
        texts = [texts[sample] for sample in samples]
        if not isinstance(encoder, Parameters):
            return self._prepared(texts), rows
        if encoder.needs_text:  # a held-out sample is scored even if training lacked its boundary
            rows = [self.assume(reading) for reading in self._readings(texts, any_boundary=True)]
        return encoder.tabulate(rows), rows

    def stride(self, equation: str) -> float:
        """The longest lead that the model takes in one hop."""
        scope = self.scopes[equation]
        hop = self.task.hop(scope)
        return self.notes.get("strides", {}).get(equation, 1.0) if hop is None else hop / scope.horizon

    @torch.no_grad()
    def evolve(self, states: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str]) -> Tensor:
        """Each state at each of its `leads` (state, time). Times share whole hops, and never affect one another."""
        strides = np.array([self.stride(equation) for equation in equations])
        hops = np.floor(leads / strides[:, None] + NO_LEAD).astype(int)
        rest = leads - hops * strides[:, None]
        condition = self.network.condition(features, torch.zeros(len(states)))
        fields = torch.empty(*leads.shape, *states.shape[1:])
        for hop in range(hops.max() + 1):
            if hop:
                states = self.network.hop(states, condition.at(strides * (hops.max(1) >= hop)))
            rows, columns = np.nonzero(hops == hop)
            if not len(rows):
                continue
            last = np.where(rest[rows, columns] > NO_LEAD, rest[rows, columns], 0)
            fields[rows, columns] = self.network.hop(states[rows], condition.rows(rows).at(last)).cpu()
        return fields

    def _leads(self, times: np.ndarray, scope: Scope, extrapolate: bool) -> np.ndarray:
        scope.check_time(times.max(), extrapolate)
        return self.task.leads(times, scope)

    def _prepared(self, texts: list[str]) -> Features:
        with default_device(self.network.device):
            return self.network.encoder.prepare(texts)

    def _readings(self, texts: list[str], any_boundary: bool = False) -> list[Reading]:
        if not self.reader:
            raise PdeTextError(
                "This model has no reader of values. Train with encoder='numeric' on data described by an equation "
                "or a template."
            )
        return [self._learned(reading, any_boundary) for reading in self.reader.read_many(texts)]

    def reading_of(self, text: str) -> Reading:
        """Like `read`, but an encoder of raw text takes any text. If unread, a name in it picks the scope."""
        if not self.reader or isinstance(self.network.encoder, Parameters):
            return self.read(text)
        try:
            reading = self.reader.read(text)
        except PdeTextError:
            named = [name for name in self.scopes if name.partition("_")[0] in text.lower()]
            return Reading(text, {"equation": [*named, *self.scopes][0]}, assumed={UNREAD: ""})
        return self._learned(reading)

    def _learned(self, reading: Reading, any_boundary: bool = False) -> Reading:
        if (equation := reading.values["equation"]) not in self.scopes:
            known = ", ".join(self.scopes)
            raise PdeTextError(f"This model never learned {equation}, only: {known}. {SOLVE_INSTEAD}")
        if not any_boundary:
            wall_sets = self.config.definitions.get(equation, {}).get("walls", [])
            self.scopes[equation].check_learned(self.assume(reading), wall_sets)
        return reading

    def _evaluated(self, function: Any, values: Row) -> np.ndarray:
        scope = self.scopes[values["equation"]]
        if problem := self.solvable(self.assume(Reading("", values))):
            return first_frame(problem, start_of(problem, function), self.shape[:2])
        if function is None or not (scope.x and scope.y):
            raise PdeTextError(f"This model needs its initial state as an array of shape {self.shape}.")
        return function(*np.meshgrid(scope.x, scope.y, indexing="ij"))


def _check_elapsed(before: Any, after: Any, time: float) -> None:
    """Frames that carry their times must be `time` apart. A prediction counts from its `start`."""
    if all(isinstance(frame, xr.DataArray) and "time" in frame.coords for frame in (before, after)):
        first, last = (moment_of(tidied(frame)).flat[0] for frame in (before, after))
        apart = np.diff(in_seconds([first, last])).item() if type(first) is type(last) else time
        if not np.isclose(apart, time, rtol=TIME_TOLERANCE):
            raise PdeTextError(
                f"The frames are {apart:g} apart, but time is {time:g}. If after counts from before, pass its .values."
            )


def _place(initial: Any, scopes: list[Scope]) -> dict[str, Any]:
    """A prediction's x and y: the model's, or else the initial state's. `start` is that state's time, if not 0."""
    given = tidied(initial).coords if isinstance(initial, xr.DataArray) else {}
    coords = {axis: given[axis].to_numpy() for axis in "xy" if axis in given}
    for axis in "xy":
        points = getattr(scopes[0], axis)
        if points and all(getattr(scope, axis) == points for scope in scopes):
            coords[axis] = points
    if "time" in given and given["time"].dtype.kind in "fMO":
        start = moment_of(tidied(initial)).flat[0]
        coords |= {"start": start} if start else {}
    return coords
