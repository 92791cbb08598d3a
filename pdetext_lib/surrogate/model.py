"""The trained object: text and a state in, a later state out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import family_of
from pdetext_lib.equations.solving import axes_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import as_path, holds_other_files, locked, write_whole
from pdetext_lib.labels import elapsed_times
from pdetext_lib.numerics.device import default_device
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.bounds import Calibration, save_calibrations
from pdetext_lib.surrogate.config import ModelConfig, RunConfig
from pdetext_lib.surrogate.filling import Filled, check_frames, fill
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.prediction import predict
from pdetext_lib.surrogate.provenance import Samples
from pdetext_lib.surrogate.regridding import Regridding
from pdetext_lib.surrogate.scope import Scope
from pdetext_lib.surrogate.stated import shifted
from pdetext_lib.surrogate.states import state_of
from pdetext_lib.surrogate.stepping import NO_LEAD, advance
from pdetext_lib.surrogate.tasks import TASKS, Task
from pdetext_lib.surrogate.understanding import Interpreter
from pdetext_lib.tensor_files import checksum, load_tensors, save_tensors
from pdetext_lib.text.encoders.encoder import Description, Features
from pdetext_lib.text.reader import Reader, Reading, shipped_reader
from pdetext_lib.workers import rank_count, ranks_in_turn

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
READER = "reader.safetensors"
SAMPLES = "samples.safetensors"
CALIBRATION = "calibration.safetensors"


@dataclass(eq=False, repr=False)
class Surrogate:
    """Get one from `train` or `load_model`."""

    network: Network
    config: ModelConfig
    notes: dict[str, Any] = field(default_factory=dict)  # learned in training: "history", "strides" and so on
    own_reader: Reader | None = None
    samples: Samples | None = None  # format 1 kept no record of them
    calibrations: dict[str, Calibration] = field(default_factory=dict)  # by equation; none in format 1, or unfinished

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
        return self.config.layout.x, self.config.layout.y, len(self.config.channels)

    @property
    def history(self) -> pd.DataFrame:
        """Training and validation loss, and the seconds spent, at each validation."""
        columns = ["step", "train", "validation", "seconds"]
        return pd.DataFrame(self.notes.get("history", []), columns=columns, dtype=float)

    @property
    def reader(self) -> Reader | None:
        return self.own_reader or (shipped_reader() if self.config.built_in else None)

    @property
    def interpreter(self) -> Interpreter:
        return Interpreter(self.config, self.network.encoder, self.reader)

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
                self.save_results(folder)

    def save_results(self, folder: Path) -> None:
        """What training found. The weights come last, since their notes say whether it has finished."""
        if self.calibrations:
            save_calibrations(folder / CALIBRATION, self.calibrations)
        notes = self.notes | {"calibrated": bool(self.calibrations)}
        save_tensors(folder / WEIGHTS, self.network.state_dict(), notes)

    def save_structure(self, folder: Path) -> None:
        """What is fixed before training: the config, the reader, and the marks of the samples."""
        write_whole(folder / CONFIG, json.dumps(self.config.to_json(), indent=1).encode())
        if self.samples:
            self.samples.save(folder / SAMPLES)
        if self.own_reader:
            self.own_reader.save(folder / READER)

    def read(self, text: str) -> Reading:
        """The equation, boundary and values in the text, where each stands, and what is left unstated."""
        return self.interpreter.readings([text])[0]

    def reading_of(self, text: str) -> Reading:
        """Like `read`, but an encoder of raw text takes any text."""
        return self.interpreter.reading_of(text)

    def assume(self, reading: Reading) -> Row:
        """The values that `predict` uses: those read, and typical ones for the rest."""
        return self.interpreter.assume(reading)

    def system(self, values: Row) -> Problem | None:
        """The problem with these values, to hand to `solve`; None where this process has no solver for it."""
        return self.interpreter.system(values)

    def scope_of(self, values: Row) -> Scope:
        """Their equation's. A whole problem's has the coordinates of its own rectangle."""
        scope = self.scopes[values["equation"]]
        if scope.whole and (problem := self.system(values)):
            x, y = axes_of(problem, self.shape[:2])
            return replace(scope, x=x.tolist(), y=y.tolist())
        return scope

    def solvable(self, values: Row) -> Problem | None:
        """That problem, if the solver's grid and channels are also the model's."""
        problem, scope = self.system(values), self.scope_of(values)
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
        grid: int | tuple[int, int] | None = None,
    ) -> xr.DataArray:
        """The field (x, y[, channel]) a physical `time` after `initial`; by default, a whole trajectory later.

        text: a `Problem` stands for its description. A list adds a leading `text` axis.
        initial: a function of (x, y), or an array on any grid over the trained domain. A batch of them adds a leading
            `sample` axis, and takes one text for all or one for each.
        time: a list adds a `time` axis. It and `initial` override the text's; the defaults are `solve`'s.
        grid: the cells on which a function or the text's state is taken, and the result given; by default the model's.
        extrapolate: answer even outside the trained values and times, or where the error bound is large.

        `attrs` holds the values used, those `assumed`, and `error_bound`: the spread error that nine in ten such
        predictions stay under. Where there are several fields, that is a coordinate.
        """
        return predict(self, text, initial, time, extrapolate, grid)

    def fill(self, text: str, *, before: Any, after: Any, time: Any, extrapolate: bool = False) -> Filled:
        """The numbers that belong at each "[??]" for `before` to become `after` in this `time`."""
        interpreter = self.interpreter
        if not self.network.encoder.needs_values or any(scope.whole for scope in self.scopes.values()):
            raise PdeTextError(
                "fill needs a model that reads values: train with encoder='numeric' on described data, other than the "
                "suite 'family'."
            )
        check_frames(before, after, time)
        reading = self.read(text)
        values = interpreter.checked_values(reading, extrapolate)
        scope = self.scopes[values["equation"]]
        lead = self.leads(elapsed_times(time), scope, extrapolate)
        shift = scope.shift_to(reading.domain)
        start = self.checked_state(shifted(before, shift), values)
        end = self.checked_state(shifted(after, shift), values)
        scale = self.network.scale[1].cpu().numpy()

        def predicted(rows: list[Row]) -> np.ndarray:
            states = torch.tensor(start, dtype=torch.float32).expand(len(rows), *start.shape)
            equations = [values["equation"]] * len(rows)
            features = self.features([interpreter.described(text, row) for row in rows])
            fields = self.evolve(states, features, np.tile(lead, (len(rows), 1)), equations)
            return fields[:, 0].numpy() / scale

        return fill(reading, scope.entry, predicted, start / scale, end / scale, self.history["validation"].min())

    def checked_state(self, state: Any, values: Row) -> np.ndarray:
        """A user's state as (x, y, channel), on the model's grid."""
        problem = self.solvable(self.assume(Reading("", values))) if state is None or callable(state) else None
        array, grid = state_of(state, self.config, self.scope_of(values), problem, None)
        return grid.to_model(array)

    def features(self, texts: Sequence[Description]) -> Features:
        """What the encoder makes of these texts before its trained part."""
        with default_device(self.network.device):
            return self.network.encoder.prepare(texts)

    def features_of(self, data: Dataset, samples: Sequence[int]) -> tuple[Features, list[Description]]:
        texts = self.interpreter.of_samples(data, samples)
        return self.features(texts), texts

    def leads(self, times: np.ndarray, scope: Scope, extrapolate: bool) -> np.ndarray:
        """Times as fractions of a trajectory."""
        scope.check_time(times.max(), extrapolate)
        return self.task.leads(times, scope)

    def unchanged(self, leads: np.ndarray) -> np.ndarray:
        """Where in (state, time, x, y, channel) a prediction repeats its initial state."""
        return (leads <= NO_LEAD)[..., None, None, None] | self.config.is_input

    def stride(self, equation: str) -> float:
        """The longest lead that the model takes in one hop."""
        scope = self.scopes[equation]
        hop = self.task.hop(scope)
        return self.notes.get("strides", {}).get(equation, 1.0) if hop is None else hop / scope.horizon

    def evolve(
        self, states: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str], axes: Any = (None, None)
    ) -> Tensor:
        """Each state at each of its `leads` (state, time). Those on another grid, with `axes`, pass through its own."""
        if states.shape[1:3] != self.shape[:2]:
            grid = Regridding.between(self.scopes[equations[0]], self.shape[:2], states.shape[1:3], axes)
            given = states.cpu().numpy()
            moved = self.evolve(torch.from_numpy(grid.to_model(given)), features, leads, equations)
            return torch.from_numpy(grid.from_model(moved.numpy(), given[:, None], self.unchanged(leads)))
        strides = np.array([self.stride(equation) for equation in equations])
        return advance(self.network, states, features, leads, strides)
