"""One text under one model and initial state: what the model and the solver are each asked."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pdetext_lib.equations import family_of
from pdetext_lib.equations.solving import axes_of, first_frame, solve, start_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import tidied
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.stated import stated_time
from pdetext_lib.surrogate.understanding import UNREAD
from pdetext_lib.text.reader import Reading, read
from pdetext_lib.viz.explorer.choices import DEFAULT, OWN, Model, fractions, is_general, random_state
from pdetext_lib.viz.explorer.frames import Frames, Recent

USUAL_SHAPE = (64, 64)


@dataclass(frozen=True, kw_only=True)
class Posed:
    """A text as a model takes it. The solver answers only where there are both a reading and a problem."""

    reading: Reading | None
    problem: Problem | None
    values: Row
    assumed: dict[str, str]
    duration: float
    x: np.ndarray
    y: np.ndarray
    channels: tuple[str, ...]
    grid: int | None = None  # the solver's, where the model learned the answers of one grid
    is_whole: bool = False  # whether the problem is simply that of `read`

    @property
    def shape(self) -> Shape:
        return len(self.x), len(self.y)


@dataclass(frozen=True, kw_only=True, eq=False)
class Case(Posed):
    text: str
    state: str  # the name of the initial state
    start: np.ndarray | None  # that state as (x, y, channel); a steady problem has none
    times: np.ndarray  # one for each stop of the slider
    predictions: Frames
    solution: Frames | None


class Cases:
    """Makes cases. Those that pose the same problem share a solution, and those that start alike share a state."""

    def __init__(self, own: Any) -> None:
        self.own = own
        self._cases = Recent[Case]()
        self._solutions = Recent[Frames]()
        self._starts = Recent[tuple[Any, np.ndarray]]()

    def get(self, model: Model, text: str, state: str, extrapolate: bool) -> Case:
        request = model, text, state, extrapolate
        return self._cases.get((id(model), *request[1:]), partial(self._new_case, *request))

    def _new_case(self, model: Model, text: str, state: str, extrapolate: bool) -> Case:
        posed = _posed(model, text, given=() if state == DEFAULT else ("initial",))
        if state == OWN and posed.problem and not callable(self.own):  # an array brings its own grid
            x, y = axes_of(posed.problem, _shape_of(self.own))
            posed = replace(posed, x=x, y=y)
        initial, start = self._start(model, posed, state)
        steady = math.isinf(posed.duration)
        shares = fractions(model, extrapolate)
        options: dict[str, Any] = {"extrapolate": extrapolate}
        if not isinstance(model, Surrogate) and posed.shape != USUAL_SHAPE:
            options["grid"] = posed.shape

        def predicted(times: list[float]) -> xr.DataArray:
            when = None if steady else times if len(times) > 1 else times[0]
            if isinstance(model, Surrogate):
                return model.predict(text, start, when, **options)
            return model.predict(posed.problem, initial, when, **options)

        def solved(times: list[float]) -> xr.DataArray:
            assert posed.problem
            when = None if steady else times
            return solve(posed.problem, initial, times=when, resolution=posed.shape, grid=posed.grid)

        solution = None
        if posed.reading and posed.problem:
            solution = self._solutions.get((posed.problem, state, posed.shape, posed.grid), partial(Frames, solved))
        return Case(
            **vars(posed),
            text=text,
            state=state,
            start=None if steady else start,
            times=np.full(len(shares), np.inf) if steady else shares * posed.duration,
            predictions=Frames(predicted),
            solution=solution,
        )

    def _start(self, model: Model, posed: Posed, state: str) -> tuple[Any, np.ndarray]:
        """The initial state as `solve` takes it, and on the grid."""
        problem = posed.problem
        if not problem and state == OWN and isinstance(model, Surrogate):
            start = model.checked_state(self.own, posed.values)
            return start, start
        if not problem:
            equation = posed.values["equation"]
            raise PdeTextError(f"There is no solver for {equation} to draw a state from. Pass initial= to explore.")

        def sampled() -> tuple[Any, np.ndarray]:
            initial = None if state == DEFAULT else self.own if state == OWN else random_state(problem, state)
            return initial, first_frame(problem, start_of(problem, initial), posed.shape)

        place = problem.domain, problem.walls.periodic, posed.shape, math.isinf(posed.duration)
        return self._starts.get((family_of(problem), state, problem.initial, place), sampled)


def _posed(model: Model, text: str, given: tuple[str, ...]) -> Posed:
    """`given` names the parts that the text need not state. What a `Surrogate` never learned is still solved."""
    if not isinstance(model, Surrogate):
        return _whole(model.read(text), given, USUAL_SHAPE)
    if is_general(model):
        return _whole(read(text), given, model.shape[:2])
    try:
        return _trained(model, text, given)
    except PdeTextError as refusal:
        try:
            reading = read(text)
        except PdeTextError:
            raise refusal from None
        return _whole(reading, given, USUAL_SHAPE)


def _whole(reading: Reading, given: tuple[str, ...], shape: Shape) -> Posed:
    problem = reading.completed(*given)
    x, y = axes_of(problem, shape)
    return Posed(
        reading=reading,
        problem=problem,
        values=reading.values,
        assumed={name: value for name, value in reading.assumed.items() if name not in given},
        duration=problem.duration,
        x=x,
        y=y,
        channels=family_of(problem).channels,
        is_whole=True,
    )


def _trained(model: Surrogate, text: str, given: tuple[str, ...]) -> Posed:
    """What the text leaves open comes from the model's training data."""
    reading = model.reading_of(text) if model.reader else None
    values = model.assume(reading) if reading else {"equation": next(iter(model.scopes))}
    scope = model.scopes[values["equation"]]
    posed = Posed(
        reading=None,
        problem=model.solvable(values) if reading else None,
        values=values,
        assumed={},
        duration=scope.horizon,
        x=np.array(scope.x or range(model.shape[0])),
        y=np.array(scope.y or range(model.shape[1])),
        channels=tuple(model.config.channels),
    )
    if not reading or UNREAD in reading.assumed:
        return posed
    for name, gap in reading.gaps.items():
        if name not in given and (model.config.built_in or name not in values):
            raise PdeTextError(gap)
    shift_x, shift_y = scope.shift_to(reading.domain)
    duration = stated_time([reading], [scope])
    assumed = {name: value for name, value in reading.assumed.items() if name not in given}
    assumed |= dict.fromkeys(assumed.keys() & {"time"}, f"{duration:g}")
    for name in values.keys() - reading.values.keys():
        assumed[name] = f"{values[name]:g}" if isinstance(values[name], float) else str(values[name])
    posed = replace(posed, reading=reading, assumed=assumed, duration=duration)
    posed = replace(posed, x=posed.x + shift_x, y=posed.y + shift_y)
    if system := posed.problem:
        problem = Problem(system.terms, system.walls, reading.domain or system.domain, reading.initial, duration)
        return replace(posed, problem=problem, grid=family_of(problem).suite_grid)
    return posed


def _shape_of(state: Any) -> Shape:
    if isinstance(state, np.ndarray):
        return state.shape[0], state.shape[1]
    sizes = tidied(state if isinstance(state, xr.DataArray) else state.to_dataarray("channel")).sizes
    return sizes["x"], sizes["y"]
