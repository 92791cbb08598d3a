"""What a model was trained on, and so what it may be asked."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry, schema_from_json
from pdetext_lib.equations.system import Values
from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.reader import Reading

MARGIN = 0.15  # of a range, on its own scale, beyond which a value is well outside it
HINTS = {"low": 0.15, "moderate": 0.5, "high": 0.85}
REMEDY = "Pass extrapolate=True to try it anyway."


def statistics(frames: np.ndarray) -> np.ndarray:
    """The lowest and highest value, spread, roughness and asymmetry of (..., x, y, channel), as (..., 5, channel)."""
    spread = frames.std((-3, -2), dtype=float)
    steps = sum(np.square(np.diff(frames, axis=axis), dtype=float).mean((-3, -2)) for axis in (-3, -2))
    roughness = np.sqrt(steps) / np.maximum(spread, 1e-30)
    return np.stack([frames.min((-3, -2)), frames.max((-3, -2)), spread, roughness, asymmetry(frames)], -2)


def asymmetry(frames: np.ndarray) -> np.ndarray:
    """The share of the squared slope that does not point at the best common centre: 0 for a round shape."""
    planes = np.moveaxis(frames, -1, -3).astype(float)
    along_x, along_y = np.gradient(planes, axis=(-2, -1))
    x, y = (index - index.mean() for index in np.indices(planes.shape[-2:]))

    def total(field: np.ndarray) -> np.ndarray:
        return field.sum((-2, -1), keepdims=True)

    xx, xy, yy, turn = total(along_x**2), total(along_x * along_y), total(along_y**2), along_x * y - along_y * x
    first, second = total(along_x * turn), -total(along_y * turn)
    determinant = xx * yy - xy**2 + 1e-6 * (xx + yy) ** 2 + 1e-300  # a straight front has no centre
    x, y = x - (xy * first + xx * second) / determinant, y - (yy * first + xy * second) / determinant
    across = (along_x * y - along_y * x) ** 2 / (x**2 + y**2 + 1e-9)
    return (total(across) / (xx + yy + 1e-300))[..., 0, 0]


def allowed(span: Range) -> Range:
    """A trained range with its margin."""
    if span.low == span.high:
        return Range(span.low - 0.02 * abs(span.low), span.high + 0.02 * abs(span.high), span.log)
    low, high = span.at(-MARGIN), span.at(1 + MARGIN)
    return Range(
        max(low, span.low / 1.5) if span.low > 0 else low, min(high, span.high * 1.25) if span.log else high, span.log
    )


@dataclass(frozen=True)
class Scope:
    """One equation's share of the training data."""

    entry: Entry
    horizon: float  # the length of a trajectory
    step: float  # the time between frames
    least: list[list[float]]  # of `statistics`
    most: list[list[float]]
    x: list[float] | None
    y: list[float] | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Scope:
        fields: dict[str, Any] = stored | schema_from_json({"entry": stored["entry"]})
        return cls(**fields)

    def completed(self, reading: Reading) -> Values:
        """The reading's values, with a typical one for whatever the text leaves open."""
        values = dict(reading.values)
        if self.entry.boundaries and "boundary" not in values:
            walls = [kind for kind in self.entry.boundaries if kind != "periodic" or "boundary_value" not in values]
            values["boundary"] = (walls or self.entry.boundaries)[0]
        for name in self.entry.names(values.get("boundary")):
            span, hint = self.entry.parameters[name], reading.hints.get(name)
            if span.low < 0 < span.high:
                values.setdefault(name, float(f"{HINTS[hint] * span.high:.2g}") if hint else 0.0)
            else:
                values.setdefault(name, float(f"{span.at(HINTS[hint or 'moderate']):.3g}"))
        return values

    def check_boundary(self, values: Values) -> None:
        if self.entry.boundaries and values["boundary"] not in self.entry.boundaries:
            raise PdeTextError(
                f"This model never learned {values['equation']} with a {values['boundary']} boundary, "
                f"only: {', '.join(self.entry.boundaries)}."
            )

    def check_values(self, values: Values) -> None:
        for name, span in self.entry.parameters.items():
            if name in values and not allowed(span).low <= values[name] <= allowed(span).high:
                raise PdeTextError(
                    f"{name} {values[name]:g} is well outside the trained range, {span.low:.3g} to {span.high:.3g}. "
                    f"{REMEDY}"
                )

    def check_state(self, state: np.ndarray) -> None:
        low, high, spread, roughness, unround = statistics(state)
        least, most = np.array(self.least), np.array(self.most)
        slack = 0.25 * (most[1] - least[0]) + 1e-6 * abs(most[1])
        if (outside := (low < least[0] - slack) | (high > most[1] + slack)).any():
            i = outside.argmax()
            raise PdeTextError(
                f"The state's amplitude, {low[i]:.3g} to {high[i]:.3g}, is well outside the trained range, "
                f"{least[0, i]:.3g} to {most[1, i]:.3g}. {REMEDY}"
            )
        if (outside := (spread < least[2] / 4) | (spread > 1.5 * most[2] + slack / 100)).any():
            i = outside.argmax()
            raise PdeTextError(
                f"The state's amplitude (standard deviation {spread[i]:.3g}) is well outside the trained range, "
                f"{least[2, i]:.3g} to {most[2, i]:.3g}. {REMEDY}"
            )
        if (roughness > 2.5 * most[3] + 0.1).any():
            raise PdeTextError(f"The state is far rougher from cell to cell than any in training. Smooth it. {REMEDY}")
        if (unround > 2 * most[4] + 0.05).any():
            raise PdeTextError(f"Every state in training was round about one centre, and this one is not. {REMEDY}")

    def leads(self, times: np.ndarray, task: str, extrapolate: bool) -> np.ndarray:
        """Times as fractions of a trajectory, if a model of this task can reach them."""
        if times.max() > (limit := 100 * self.horizon):
            raise PdeTextError(f"The time {times.max():g} is past the limit of {limit:g}, 100 trained trajectories.")
        if times.max() > (1 + MARGIN) * self.horizon and not extrapolate:
            raise PdeTextError(
                f"The time {times.max():g} is well outside the trained range, 0 to {self.horizon:g}. {REMEDY}"
            )
        if task == "any_time":
            return times / self.horizon
        unit = self.step if task == "next_step" else self.horizon
        if (off := abs(times / unit - np.round(times / unit)) > 1e-3).any():
            raise PdeTextError(
                f"This {task} model advances by {unit:g} at a time, so it cannot reach {times[off][0]:g}. "
                "Ask for a multiple of that, or train with task='any_time'."
            )
        return np.round(times / unit) * unit / self.horizon
