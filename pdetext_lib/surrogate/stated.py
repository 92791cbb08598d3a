"""The time, the initial state and the rectangle that a text states, as a model needs them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import tidied
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.surrogate.scope import SOLVE_INSTEAD, Scope
from pdetext_lib.text.reader import Reading


def stated_time(readings: list[Reading], scopes: list[Scope]) -> float:
    times = {
        scope.horizon if reading.time is None else reading.time for reading, scope in zip(readings, scopes, strict=True)
    }
    if len(times) > 1:
        raise PdeTextError("These texts run for different times. Give a time.")
    time = times.pop()
    if isinstance(time, str):
        raise PdeTextError(f"This model never learned steady states. {SOLVE_INSTEAD}")
    return time


def stated_state(reading: Reading) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
    if "initial" in reading.gaps:
        raise PdeTextError(f"{reading.gaps['initial']} Or pass the state as initial.")
    if isinstance(reading.initial, float):
        return Formula(repr(reading.initial))
    return reading.initial


def shifted(state: Any, shift: tuple[float, float]) -> Any:
    """A state on the text's rectangle, moved to the model's."""
    if not any(shift):
        return state
    if isinstance(state, xr.DataArray | xr.Dataset):
        labelled = tidied(state) if isinstance(state, xr.DataArray) else state
        moved = {axis: labelled[axis] - by for axis, by in zip("xy", shift, strict=True) if axis in labelled.coords}
        return labelled.assign_coords(moved)
    return (lambda x, y: state(x + shift[0], y + shift[1])) if callable(state) else state
