"""What a model was trained on, and so what it may be asked."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pdetext_lib.equations.family import Family
from pdetext_lib.equations.ranges import Range
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import BOUNDS, STEADY
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.walls import SIDES, Row
from pdetext_lib.text.reader import Reading

MARGIN = 0.15  # of a range, on its own scale, beyond which a value is well outside it
MAX_TRAJECTORIES = 100  # the furthest that even extrapolation goes
HINTS = {"low": 0.15, "moderate": 0.5, "high": 0.85}
COURSE = ("initial", "duration", STEADY)  # the columns that `predict` takes as arguments
SETTING = (*COURSE, *BOUNDS)
SOLVE_INSTEAD = "pt.solve(text) solves the problem without a model."
REMEDY = "Pass extrapolate=True to try it anyway."


def allowed(span: Range) -> Range:
    """A trained range with its margin."""
    if span.low == span.high:
        return Range(span.low - 0.02 * abs(span.low), span.high + 0.02 * abs(span.high), span.log)
    low = max(span.at(-MARGIN), span.low / 1.5) if span.low > 0 else span.at(-MARGIN)
    high = min(span.at(1 + MARGIN), span.high * 1.25) if span.log else span.at(1 + MARGIN)
    return Range(low, high, span.log)


@dataclass(frozen=True)
class Scope:
    """One equation's share of the training data."""

    entry: Family
    horizon: float  # the length of a trajectory
    step: float  # the time between frames
    x: list[float] | None
    y: list[float] | None
    masked: bool = False  # whether any state had masked cells
    whole: bool = False  # whether its problems have their own rectangles, terms, walls or formulas

    @property
    def offset(self) -> float:
        """Of the grid's points in their cells. Navier-Stokes is solved at the corners."""
        is_flow = "forcing_amplitude" in self.entry.parameters or (self.whole and "viscosity" in self.entry.parameters)
        return 0.0 if is_flow else 0.5

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"entry": self.entry.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Scope:
        """Format 1 also kept statistics of the states."""
        kept = {name: value for name, value in stored.items() if name in cls.__dataclass_fields__}
        kept["entry"] = Family.from_json(stored["entry"])
        return cls(**kept)

    def completed(self, reading: Reading) -> Row:
        """The reading's values, with a typical one for whatever the text leaves open."""
        if self.whole and reading.outline:
            row = reading.completed("initial", "time").to_row() | {"equation": reading.values["equation"]}
            return {name: value for name, value in row.items() if name not in COURSE}
        values = dict(reading.values)
        if self.whole:  # no mix of terms and walls is typical
            return values
        if self.entry.boundaries and not values.keys() & {"boundary", *SIDES}:
            walls = [kind for kind in self.entry.boundaries if kind != "periodic" or "boundary_value" not in values]
            values["boundary"] = (walls or self.entry.boundaries)[0]
        for name in self.entry.names(values.get("boundary")):
            span, hint = self.entry.parameters[name], reading.hints.get(name)
            if name in values or (name == "boundary_value" and values.keys() & {"boundary_profile", *SIDES}):
                continue
            if name.startswith("advection") and name in reading.assumed and not hint:
                values[name] = float(np.clip(float(reading.assumed[name]), span.low, span.high))
            elif span.low < 0 < span.high:
                values[name] = float(f"{HINTS[hint] * span.high:.2g}") if hint else 0.0
            else:
                values[name] = float(f"{span.at(HINTS[hint or 'moderate']):.3g}")
        return values

    def check_learned(self, values: Row, wall_sets: list[Row]) -> None:
        """Refuse walls and terms that no extrapolation could mean. `wall_sets` are those of a user's equation."""
        entry, equation = self.entry, values["equation"]
        walls = {name: value for name, value in values.items() if name.partition("_")[0] in (*SIDES, "boundary")}
        if walls in wall_sets:
            values = {name: value for name, value in values.items() if name not in walls}
        elif entry.boundaries and values.get("boundary") not in entry.boundaries:
            given = f"a {values['boundary']} boundary" if "boundary" in values else "walls that differ"
            known = ", ".join(entry.boundaries)
            raise PdeTextError(f"This model never learned {equation} with {given}, only: {known}. {SOLVE_INSTEAD}")
        for name, value in values.items():
            if name not in (*entry.parameters, "equation", "boundary") and value != 0:
                raise PdeTextError(f"This model never learned {equation} with {name} {value}. {SOLVE_INSTEAD}")

    def shift_to(self, domain: Rectangle | None) -> tuple[float, float]:
        """How far a rectangle of the trained size lies from the trained one."""
        if domain is None or self.whole:
            return 0.0, 0.0
        shifts = []
        for points, low, size in ((self.x, domain.x0, domain.width), (self.y, domain.y0, domain.height)):
            step = abs(points[1] - points[0]) if points else 0
            if not points or not math.isclose(step * len(points), size, rel_tol=1e-4):
                raise PdeTextError(f"This model never learned the rectangle {domain.bounds}. {SOLVE_INSTEAD}")
            shifts.append(round(low + self.offset * step - min(points), 9))
        if "forcing_amplitude" in self.entry.parameters and sum(shifts) % domain.width:  # the forcing would move
            raise PdeTextError(f"This model never learned the rectangle {domain.bounds}. {SOLVE_INSTEAD}")
        return shifts[0], shifts[1]

    def check_values(self, values: Row) -> None:
        for name, span in self.entry.parameters.items():
            if isinstance(values.get(name), Real) and not allowed(span).low <= values[name] <= allowed(span).high:
                raise PdeTextError(
                    f"{name} {values[name]:g} is well outside the trained range, {span.low:.3g} to {span.high:.3g}. "
                    f"{REMEDY}"
                )

    def check_finite(self, state: np.ndarray) -> None:
        if np.isinf(state).any():
            raise PdeTextError("The state holds infinite values.")
        if np.isnan(state).any() and not self.masked:
            raise PdeTextError("The state holds NaN or masked values, and this model was trained without masks.")

    def check_time(self, time: float, extrapolate: bool) -> None:
        if time > (limit := MAX_TRAJECTORIES * self.horizon):
            raise PdeTextError(f"The time {time:g} is past the limit of {limit:g}, {MAX_TRAJECTORIES} trajectories.")
        if time > (1 + MARGIN) * self.horizon and not extrapolate:
            raise PdeTextError(f"The time {time:g} is well outside the trained range, 0 to {self.horizon:g}. {REMEDY}")

    def flips(self) -> tuple[int, ...]:
        """The axes along which the training data's coordinates fall, as they may in a model of format 1."""
        return tuple(axis for axis, points in enumerate((self.x, self.y)) if points and points[0] > points[-1])
