"""The shipped model, as users meet it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import as_path, holds_other_files, locked
from pdetext_lib.general.answers import Case, Networks, answers
from pdetext_lib.general.filling import filled
from pdetext_lib.general.grids import seen
from pdetext_lib.general.prediction import check_known, predict
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.filling import Filled
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text.reader import Reading, read

WEIGHTS = "general.safetensors"
SHIPPED = Path(__file__).parents[1] / "shipped"


@dataclass(eq=False, repr=False)
class GeneralModel:
    """One network for every problem that `solve` takes, but for users' own equations. `load_model()` gives it."""

    networks: Networks
    notes: dict[str, Any]  # how it was trained

    @classmethod
    def load(cls, folder: Path = SHIPPED, device: str | None = None) -> Self:
        weights, notes = load_tensors(folder / WEIGHTS, "Restore it.")
        with torch.random.fork_rng(devices=[]):
            networks = Networks()
        try:
            networks.load_state_dict(weights)
        except RuntimeError as error:
            raise PdeTextError(f"{folder / WEIGHTS} does not hold this model's weights: {error!r:.200}") from error
        return cls(networks.requires_grad_(False).to(choose_device(device)), notes)

    def save(self, path: str | Path) -> None:
        """Write the model to a new folder that `load_model` reads."""
        folder = as_path(path)
        if holds_other_files(folder):
            raise PdeTextError(f"{folder} is not empty. Choose another path.")
        with locked(folder):
            save_tensors(folder / WEIGHTS, self.networks.state_dict(), self.notes)

    def __repr__(self) -> str:
        return f"GeneralModel({self.notes['steps']:,} steps on {self.notes['trajectories']:,} problems)"

    @property
    def history(self) -> pd.DataFrame:
        """The median spread errors in training and validation, and the seconds spent, at each validation."""
        return pd.DataFrame(self.notes["history"], dtype=float)

    def read(self, text: str) -> Reading:
        return read(text)

    def assume(self, reading: Reading) -> Row:
        """The values that `predict` uses: those read, and typical ones for the rest."""
        return reading.problem.to_row()

    def system(self, values: Row) -> Problem:
        """The problem with these values, to hand to `solve`."""
        return Problem.from_row(values)

    def predict(
        self,
        text: str | Problem | Sequence[str | Problem],
        initial: Any = None,
        time: Any = None,
        *,
        extrapolate: bool = False,
        grid: int | Shape | None = None,
    ) -> xr.DataArray:
        """The field (x, y) on the problem's own rectangle, at its own time, in its own units.

        `attrs["error_bound"]` is the spread error that nine in ten such predictions stay under. Where that is large,
        or the problem is unlike those trained on, this raises unless `extrapolate` is set.

        text: a description or a `Problem`. A list adds a leading `text` axis.
        initial: a number, formula, function of (x, y) or array in place of the text's. A batch adds a `sample` axis.
        time: in place of the text's. A list adds a `time` axis.
        grid: the cells returned, a side or as (nx, ny); by default 64, or those of `initial`.
        """
        return predict(self.networks, text, initial, time, extrapolate, grid)

    def fill(self, text: str, *, before: Any, after: Any, time: Any = None, extrapolate: bool = False) -> Filled:
        """The numbers that belong at each "[??]" for `before` to become `after` in this `time`, or the text's."""
        return filled(self.networks, read(text), before, after, time, extrapolate)

    def evolve(self, problems: list[Problem], states: Tensor, times: np.ndarray) -> Tensor:
        """For `evaluate`: states (batch, x, y, 1) after the times (batch, time), with none declined."""
        cases = []
        for problem, state, elapsed in zip(problems, states.double().cpu().numpy(), times, strict=True):
            problem = check_known(problem).overridden(time=elapsed.max())
            cases.append(Case(problem, seen(problem, state), elapsed))
        results = answers(self.networks, cases, (states.shape[1], states.shape[2]), extrapolate=True)
        return torch.from_numpy(np.array([answer.fields for answer in results]))[..., None].to(states.dtype)
