"""The trained object: text and a state in, a later state out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN, family
from pdetext_lib.equations.custom import DEFINED
from pdetext_lib.equations.solving import MAX_VALUES, as_field, check_times, on_solver_grid
from pdetext_lib.equations.system import System, Values
from pdetext_lib.errors import PdeTextError
from pdetext_lib.surrogate.filling import Filled, fill
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.scope import Scope
from pdetext_lib.text.encoders.encoder import Features, check_texts
from pdetext_lib.text.encoders.values import Parameters
from pdetext_lib.text.reader import Reader, Reading, shipped_reader


@dataclass(eq=False, repr=False)
class Surrogate:
    """Get one from `train` or `load_model`."""

    network: Network
    config: dict[str, Any]  # fixed when training starts: "settings", "layout", "scopes" and so on
    notes: dict[str, Any] = field(default_factory=dict)  # learned in training: "history", "strides" and so on
    own_reader: Reader | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return self.config["settings"]

    @property
    def history(self) -> pd.DataFrame:
        """Training and validation loss, and the seconds spent, at each validation."""
        return pd.DataFrame(
            self.notes.get("history", []), columns=["step", "train", "validation", "seconds"], dtype=float
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        layout = self.config["layout"]
        return layout["x"], layout["y"], layout["channels"]

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return {equation: Scope.from_json(scope) for equation, scope in self.config["scopes"].items()}

    @property
    def reader(self) -> Reader | None:
        return self.own_reader or (shipped_reader() if self.config["built_in"] else None)

    def __repr__(self) -> str:
        parts = [f"{key}={self.settings[key]!r}" for key in ("model", "encoder", "task", "steps")]
        unfinished = "" if self.notes.get("finished") else f", unfinished: best so far is step {self.notes.get('step')}"
        return f"Surrogate({', '.join(parts)}, equations={list(self.scopes)}{unfinished})"

    def save(self, path: str | Path) -> None:
        """Write the model to a new folder that `load_model` reads."""
        from pdetext_lib.surrogate.storage import save_copy

        save_copy(self, path)

    def read(self, text: str) -> Reading:
        """The equation, boundary and values in the text, where each stands, and what is left unstated."""
        return self._readings([text])[0]

    def assume(self, reading: Reading) -> Values:
        """The values that `predict` uses: those read, and typical ones for the rest."""
        return self.scopes[reading.values["equation"]].completed(reading)

    def system(self, values: Values) -> System | None:
        """The system with these values, to hand to `solve`; None where this process has no solver for it."""
        name = values["equation"]
        defined = name in DEFINED and DEFINED[name].definition == self.config["definitions"].get(name)
        return family(name).from_values(values) if defined or (name in BUILT_IN and self.config["built_in"]) else None

    def predict(
        self, text: str | Sequence[str], initial: Any = None, time: Any = None, *, extrapolate: bool = False
    ) -> xr.DataArray:
        """The field (x, y[, channel]) a physical `time` after `initial`; by default, a whole trajectory later.

        A list of texts adds a leading `text` axis, and a list of times a `time` axis. `initial` is an array or a
        function of (x, y); left out, it is `solve`'s default. `attrs` holds the values used and those assumed.
        """
        several = isinstance(text, list | tuple | np.ndarray | pd.Series)
        texts = list(text) if several else [text]
        if not texts:
            raise PdeTextError("The list of texts is empty.")
        features, used, assumed = self.understand(texts, extrapolate)  # type: ignore[arg-type]
        scopes = [self.scopes[values["equation"]] for values in used]
        if time is None and len({scope.horizon for scope in scopes}) > 1:
            raise PdeTextError("These texts' equations run for different times. Give a time.")
        times = check_times(scopes[0].horizon if time is None else time)
        if len(texts) * len(times) * np.prod(self.shape) > MAX_VALUES:
            raise PdeTextError(f"{len(texts)} texts at {len(times)} times are past the limit of {MAX_VALUES:,} values.")
        leads = np.array([scope.leads(times, self.settings["task"], extrapolate) for scope in scopes])
        states = np.array([self.checked_state(initial, values, extrapolate) for values in used], np.float32)
        with torch.inference_mode():
            fields = self.evolve(torch.from_numpy(states), features, leads, [values["equation"] for values in used])
        if not torch.isfinite(fields).all():
            raise PdeTextError("The prediction diverged. Stay nearer the trained values, amplitudes and times.")

        coords = {"text": texts, "time": times, "channel": self.config["channels"]}
        for axis in "xy":
            if getattr(scopes[0], axis) and all(getattr(s, axis) == getattr(scopes[0], axis) for s in scopes):
                coords[axis] = getattr(scopes[0], axis)
        result = xr.DataArray(fields.numpy(), coords, ("text", "time", "x", "y", "channel"), name="u")
        if not several:
            result = result.isel(text=0, drop=True).assign_attrs(used[0], assumed=", ".join(assumed[0]))
        else:
            result = result.assign_coords(assumed=("text", [", ".join(names) for names in assumed]))
        result = result if np.ndim(time) else result.isel(time=0)
        return result if self.shape[2] > 1 else result.isel(channel=0, drop=True)

    def fill(self, text: str, *, before: Any, after: Any, time: float, extrapolate: bool = False) -> Filled:
        """The numbers that belong at each "[??]" for `before` to become `after` in this `time`."""
        return fill(self, text, before, after, time, extrapolate)

    def understand(self, texts: list[str], extrapolate: bool) -> tuple[Features, list[Values], list[list[str]]]:
        """The encoder's input for each text, the checked values behind it, and the names of those assumed."""
        encoder = self.network.encoder
        if len(self.scopes) == 1 and not encoder.width:
            return encoder.prepare(texts), [{"equation": next(iter(self.scopes))}] * len(texts), [[]] * len(texts)
        check_texts(texts)
        if not self.reader and not isinstance(encoder, Parameters):
            if len({(scope.horizon, scope.step) for scope in self.scopes.values()}) > 1:
                raise PdeTextError(
                    "This model's equations differ in their times, and its encoder cannot tell which is meant."
                )
            if not extrapolate:
                encoder.check(texts)
            return encoder.prepare(texts), [{"equation": next(iter(self.scopes))}] * len(texts), [[]] * len(texts)
        readings = self._readings(texts)
        if any(reading.blanks for reading in readings):
            raise PdeTextError("The text has a blank, [??]. Write a number there, or find it with fill.")
        used = [self.checked_values(reading, extrapolate) for reading in readings]
        assumed = [[name for name in values if name not in r.values] for values, r in zip(used, readings, strict=True)]
        return encoder.tabulate(used) if isinstance(encoder, Parameters) else encoder.prepare(texts), used, assumed

    def checked_values(self, reading: Reading, extrapolate: bool) -> Values:
        values = self.assume(reading)
        self.system(values)  # refuses what no extrapolation can mean, such as a negative diffusivity
        if not extrapolate:
            self.scopes[values["equation"]].check_values(values)
        return values

    def checked_state(self, state: Any, values: Values, extrapolate: bool) -> np.ndarray:
        """A user's state as (x, y, channel)."""
        scope = self.scopes[values["equation"]]
        if state is None or callable(state):
            state = self._evaluated(state, values)
        array = as_field(state)
        if array.shape != self.shape and (*array.shape, 1) != self.shape:
            needed = self.shape if self.shape[2] > 1 else self.shape[:2]
            raise PdeTextError(f"The state has shape {array.shape}, but this model was trained on {needed}.")
        array = array.reshape(self.shape)
        if not extrapolate:
            scope.check_state(array)
        return array

    def features_of(self, data: Dataset, samples: Sequence[int]) -> tuple[Features, list[Values]]:
        """The encoder's input for some samples, and the values that it rests on."""
        encoder, rows = self.network.encoder, [data.rows[sample] for sample in samples]
        texts = data.descriptions(self.settings["detail"]) if encoder.needs_text else [""] * len(data)
        texts = [texts[sample] for sample in samples]
        if not isinstance(encoder, Parameters):
            return encoder.prepare(texts), rows
        if encoder.needs_text:  # a held-out sample is scored even if training lacked its boundary
            rows = [self.assume(reading) for reading in self._readings(texts, any_boundary=True)]
        return encoder.tabulate(rows), rows

    def stride(self, equation: str) -> float:
        """The longest lead that the model takes in one hop."""
        scope = self.scopes[equation]
        if self.settings["task"] == "next_step":
            return scope.step / scope.horizon
        return self.notes.get("strides", {}).get(equation, 1.0)

    @torch.no_grad()
    def evolve(self, states: Tensor, features: Features, leads: np.ndarray, equations: Sequence[str]) -> Tensor:
        """Each state at each of its `leads` (state, time). Times share whole hops, and never affect one another."""
        strides = np.array([self.stride(equation) for equation in equations])
        hops = np.floor(leads / strides[:, None] + 1e-6).astype(int)
        rest = leads - hops * strides[:, None]
        condition = self.network.condition(features, torch.zeros(len(states)))
        fields = torch.empty(*leads.shape, *states.shape[1:])
        for hop in range(hops.max() + 1):
            if hop:
                states = self.network.hop(states, condition.at(strides * (hops.max(1) >= hop)))
            rows, columns = np.nonzero(hops == hop)
            if not len(rows):
                continue
            last = np.where(rest[rows, columns] > 1e-6, rest[rows, columns], 0)
            fields[rows, columns] = self.network.hop(states[rows], condition.rows(rows).at(last)).cpu()
        return fields

    def _readings(self, texts: list[str], any_boundary: bool = False) -> list[Reading]:
        if not self.reader:
            raise PdeTextError(
                "This model has no reader of values. Train with encoder='numeric' on data described by an equation "
                "or a template."
            )
        readings = self.reader.read_many(texts)
        for reading in readings:
            if (equation := reading.values["equation"]) not in self.scopes:
                raise PdeTextError(f"This model never learned {equation}, only: {', '.join(self.scopes)}.")
            if not any_boundary:
                self.scopes[equation].check_boundary(self.assume(reading))
        return readings

    def _evaluated(self, function: Any, values: Values) -> np.ndarray:
        scope, system = self.scopes[values["equation"]], self.system(self.assume(Reading("", values, {}, (), {}, ())))
        if system and self.shape[0] == self.shape[1] and scope.x == list(system.domain.axis(self.shape[0])):
            function = function or system.draw_initial(np.random.default_rng(0), "paper")
            fine = torch.tensor(on_solver_grid(system, function, self.shape[0]))
            return system.domain.coarsen(fine, self.shape[0]).reshape(-1, *self.shape[:2]).permute(1, 2, 0).numpy()
        if function is None or not (scope.x and scope.y):
            raise PdeTextError(f"This model needs its initial state as an array of shape {self.shape}.")
        return function(*np.meshgrid(scope.x, scope.y, indexing="ij"))
