"""What `Surrogate.predict` does: pair the texts with states, run the network, and label the result."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import xarray as xr

from pdetext_lib.equations.solving import MAX_VALUES, check_size
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import elapsed_times, moment_of, tidied
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.surrogate.bounds import distances, error_bounds
from pdetext_lib.surrogate.novelty import unlike_in
from pdetext_lib.surrogate.regridding import Regridding
from pdetext_lib.surrogate.scope import REMEDY, SOLVE_INSTEAD, Scope
from pdetext_lib.surrogate.stated import shifted, stated_state, stated_time
from pdetext_lib.surrogate.states import State, batch_of, state_of
from pdetext_lib.surrogate.understanding import Understood

if TYPE_CHECKING:
    from pdetext_lib.surrogate.model import Surrogate


class Case(NamedTuple):
    """One row of a prediction."""

    text: Understood
    scope: Scope
    initial: Any


def predict(model: Surrogate, text: Any, initial: Any, time: Any, extrapolate: bool, grid: Any) -> xr.DataArray:
    several = isinstance(text, list | tuple | np.ndarray | pd.Series)
    given = list(text) if several else [text]
    batch = batch_of(initial, (len(model.config.channels), len(model.config.given_channels)))
    if not given or batch == []:
        raise PdeTextError(f"The list of {'states' if given else 'texts'} is empty.")
    if batch and several and len(batch) != len(given):
        raise PdeTextError(f"Give one text for all {len(batch)} states, or one for each, not {len(given)}.")
    texts = model.interpreter.understood(given, extrapolate)
    scopes = [model.scope_of(one.values) for one in texts]
    shifts = {scope.shift_to(one.reading.domain) for one, scope in zip(texts, scopes, strict=True)}
    if len(shifts) > 1:
        raise PdeTextError("These texts place their rectangles differently. Predict them one at a time.")
    shift = shifts.pop()
    times = elapsed_times(stated_time([one.reading for one in texts], scopes) if time is None else time)
    starts = batch or [initial] * len(texts)
    rows = range(len(starts)) if several else [0] * len(starts)
    cases = [Case(texts[row], scopes[row], start) for row, start in zip(rows, starts, strict=True)]

    shape = None if grid is None else check_size(grid, 1)
    states = _states(model, cases, shift, shape, len(times))
    fields, bounds = _evolved(model, cases, states, times, extrapolate)

    axis = "sample" if batch else "text"
    coords = {"time": times, "channel": model.config.channels} | _place(starts[0], states, shift)
    result = xr.DataArray(fields, coords, (axis, "time", "x", "y", "channel"), name="u")
    result = result.assign_coords(error_bound=((axis, "time"), bounds))
    if batch:
        labelled = isinstance(initial, xr.DataArray | xr.Dataset) and "sample" in initial.indexes
        result = result.assign_coords(sample=initial["sample"].values if labelled else np.arange(len(batch)))
    if several:
        written = [str(one.text) for one in texts]
        result = result.assign_coords(text=(axis, written), assumed=(axis, [one.assumed for one in texts]))
    else:
        result = result.assign_attrs(texts[0].values, assumed=texts[0].assumed)
    result = result if batch or several else result.isel(text=0)
    result = result if np.ndim(time) else result.isel(time=0)
    if not result["error_bound"].ndim:
        result = result.drop_vars("error_bound").assign_attrs(error_bound=bounds.item())
    return result if model.shape[2] > 1 else result.isel(channel=0, drop=True)


def _states(model: Surrogate, cases: list[Case], shift: Any, shape: Shape | None, times: int) -> list[State]:
    """Each case's state. One that several share is read and checked once."""
    known: dict[Hashable, State] = {}
    states = []
    for text, scope, initial in cases:
        start = stated_state(text.reading) if initial is None else initial
        problem = None
        if start is None or callable(start):
            problem = model.solvable(model.assume(replace(text.reading, values=text.values)))
        # Of a problem, only these bear on its state.
        setting = problem and (problem.equation, problem.domain, problem.walls.periodic)
        key = start if initial is None else id(start), text.values["equation"], text.reading.domain, setting
        if key not in known:
            known[key] = state_of(shifted(start, shift), model.config, scope, problem, shape)
        states.append(known[key])
        if states[-1].values.shape != states[0].values.shape:
            raise PdeTextError("The states of a batch must all be on one grid.")
        if len(cases) * times * max(states[0].values.size, math.prod(model.shape)) > MAX_VALUES:
            raise PdeTextError(f"{len(cases)} cases at {times} times are past the limit of {MAX_VALUES:,} values.")
    return states


def _evolved(
    model: Surrogate, cases: list[Case], states: list[State], times: np.ndarray, extrapolate: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The fields (case, time, x, y, channel) on the states' grid, and their error bounds."""
    leads = np.array([model.leads(times, case.scope, extrapolate) for case in cases])
    equations = [case.text.values["equation"] for case in cases]
    grid: Regridding = states[0].grid
    given = np.array([state.values for state in states], np.float32)
    starts = torch.from_numpy(grid.to_model(given))
    features = model.features([case.text.text for case in cases])
    fields = model.evolve(starts, features, leads, equations)
    if not (fields.isfinite() | starts[:, None].isnan()).all():
        raise PdeTextError("The prediction diverged. Stay nearer the trained values, amplitudes and times.")
    bounds = error_bounds(model, starts, fields, features, leads, equations)
    if not extrapolate:
        _refuse_large(model, bounds, starts, equations)
    return grid.from_model(fields.numpy(), given[:, None], model.unchanged(leads)), bounds


def _refuse_large(model: Surrogate, bounds: np.ndarray, starts: torch.Tensor, equations: list[str]) -> None:
    for row, (equation, bound) in enumerate(zip(equations, bounds.max(1), strict=True)):
        calibration = model.calibrations.get(equation)
        if calibration and bound > calibration.limit:
            unlike = unlike_in(distances(model, starts[row : row + 1], equation))[0]
            cause = f" The initial state is unlike those in training in its {unlike}." if unlike else ""
            which = f"Case {row} of the batch" if len(equations) > 1 else "This prediction"
            solvable = model.config.built_in or model.scopes[equation].whole or equation in model.config.definitions
            raise PdeTextError(
                f"{which} has an error bound of {bound:.2g}, while in validation nine in ten errors were under "
                f"{calibration.usual:.2g}.{cause} {REMEDY}{' ' + SOLVE_INSTEAD if solvable else ''}"
            )


def _place(initial: Any, states: list[State], shift: tuple[float, float]) -> dict[str, Any]:
    """A prediction's x and y: the model's, or else the initial state's. `start` is that state's time, if not 0."""
    given = tidied(initial).coords if isinstance(initial, xr.DataArray) else {}
    coords = {axis: given[axis].to_numpy() for axis in "xy" if axis in given}
    grids = list({id(state): state.grid.axes for state in states}.values())
    for index, axis in enumerate("xy"):
        points = grids[0][index]
        if points is not None and all(np.array_equal(axes[index], points) for axes in grids):  # type: ignore[arg-type]
            if len(points) == states[0].grid.own[index] or axis not in coords:
                coords[axis] = points + shift[index]
            elif points[0] > points[-1]:
                coords[axis] = coords[axis][::-1]
    if "time" in given and given["time"].dtype.kind in "fMO":
        start = moment_of(tidied(initial)).flat[0]
        coords |= {"start": start} if start else {}
    return coords
