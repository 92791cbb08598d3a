"""Recover the masked numbers of a description from two frames, by fitting them through the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from pdetext_lib.equations.system import Values
from pdetext_lib.errors import PdeTextError, check_number
from pdetext_lib.surrogate.scope import allowed
from pdetext_lib.text.encoders.values import Parameters
from pdetext_lib.text.numbers import BLANK
from pdetext_lib.text.reader import Reading

if TYPE_CHECKING:
    from pdetext_lib.surrogate.model import Surrogate

# An interval holds every value that moves the prediction by less than this share of the best fit's own error.
TOLERANCE = 0.7
OFFSETS = np.array([0, 0.01, 0.03, 0.08, 0.18, 0.35, 0.6, 1])
NUDGE = 0.005

# Points in the unit cube (point, unknown) to prediction minus truth (point, cell), relative to the frames' difference.
Residuals = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Filled:
    """`values` and `intervals` (low, high) by parameter, and the completed `text`. `misfit` is what the best values
    leave unexplained, as a share of the change between the frames."""

    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    text: str
    misfit: float


@dataclass(frozen=True)
class Fit:
    point: np.ndarray
    residual: np.ndarray
    slopes: np.ndarray  # (cell, unknown)

    @property
    def misfit(self) -> float:
        return float(np.linalg.norm(self.residual))


class Problem:
    """The unknowns are the blanks and whatever else the text leaves unstated, each scaled to [0, 1]."""

    def __init__(self, model: Surrogate, reading: Reading, frames: np.ndarray, lead: np.ndarray) -> None:
        self.model, self.known, self.frames, self.lead = model, reading.values, frames, lead
        entry = model.scopes[self.known["equation"]].entry
        self.roles = list({role[0][0]: role for role in reading.blanks}.values())
        masked = {name for role in self.roles for name, _ in role}
        unstated = [name for name in entry.names(self.known.get("boundary")) if name not in {*self.known, *masked}]
        self.roles += [((name, 1),) for name in unstated]
        self.ranges = [allowed(entry.parameters[role[0][0]]) for role in self.roles]

    def values(self, point: np.ndarray) -> Values:
        unknowns = zip(self.roles, self.ranges, point.tolist(), strict=True)
        return self.known | {
            name: sign * role[0][1] * span.at(at) for role, span, at in unknowns for name, sign in role
        }

    def residuals(self, points: np.ndarray) -> np.ndarray:
        before, after = self.frames
        features = self.model.network.encoder.tabulate([self.values(point) for point in points])  # type: ignore[operator]
        states = torch.tensor(before, dtype=torch.float32).expand(len(points), *before.shape)
        leads, equations = np.tile(self.lead, (len(points), 1)), [self.known["equation"]] * len(points)
        predicted = self.model.evolve(states, features, leads, equations)[:, 0].numpy()
        scale = self.model.network.scale[1].cpu().numpy()
        return ((predicted - after) / scale).reshape(len(points), -1) / np.linalg.norm((after - before) / scale)


def fill(model: Surrogate, text: str, before: Any, after: Any, time: float, extrapolate: bool) -> Filled:
    if not isinstance(model.network.encoder, Parameters):
        raise PdeTextError("fill needs a model that reads values: train with encoder='numeric' on described data.")
    reading = model.read(text)
    values, scope = model.checked_values(reading, extrapolate), model.scopes[reading.values["equation"]]
    if not reading.blanks or not all(role and role[0][0] in scope.entry.parameters for role in reading.blanks):
        raise PdeTextError(f"Put {BLANK} in place of each number to find, among: {', '.join(scope.entry.parameters)}.")
    if before is None or after is None:
        raise PdeTextError("fill needs both frames, before and after.")
    frames = np.array([model.checked_state(before, values, extrapolate), model.checked_state(after, values, True)])
    if np.array_equal(*frames):
        raise PdeTextError("before and after are the same, so they say nothing about the coefficients.")
    elapsed = check_number("time", time.item() if np.ndim(time) == 0 and hasattr(time, "item") else time, above=0)
    lead = scope.leads(np.array([elapsed]), model.settings["task"], extrapolate)

    walls = [{}] if "boundary" in reading.values else [{"boundary": kind} for kind in scope.entry.boundaries] or [{}]
    problems = [Problem(model, replace(reading, values=reading.values | wall), frames, lead) for wall in walls]
    problem, fit = min(((p, best_fit(p.residuals, len(p.roles))) for p in problems), key=lambda pair: pair[1].misfit)
    _check(fit, problem, usual=model.history["validation"].min())

    found = problem.values(fit.point)
    intervals: dict[str, tuple[float, float]] = {}
    for index, role in enumerate(problem.roles):
        if role in reading.blanks:
            ends = [problem.values(end) for end in interval(problem.residuals, fit, index)]
            intervals |= {name: (min(end[name] for end in ends), max(end[name] for end in ends)) for name, _ in role}
    for (name, sign), *_ in reading.blanks:
        text = text.replace(BLANK, f"{sign * found[name]:.3g}", 1)
    return Filled({name: found[name] for name in intervals}, intervals, text, fit.misfit)


def best_fit(residuals: Residuals, unknowns: int) -> Fit:
    """Levenberg-Marquardt from the best of a quasi-random spread, trying several dampings in one batch."""
    points = torch.quasirandom.SobolEngine(unknowns, scramble=True, seed=0).draw(8 * min(unknowns, 4)).double().numpy()
    fit = None
    for _ in range(12):
        errors = residuals(points)
        best = np.linalg.norm(errors, axis=1).argmin()
        if fit and np.linalg.norm(errors[best]) > 0.998 * fit.misfit:
            break
        nudges = np.where(points[best] < 0.5, NUDGE, -NUDGE)
        fit = Fit(points[best], errors[best], (residuals(points[best] + np.diag(nudges)) - errors[best]).T / nudges)
        gradient = fit.slopes.T @ fit.residual
        free = ~(((fit.point == 0) & (gradient > 0)) | ((fit.point == 1) & (gradient < 0)))
        normal = (fit.slopes * free).T @ (fit.slopes * free)
        dampings = [damping * fit.misfit**2 * np.eye(unknowns) + 1e-12 * np.eye(unknowns) for damping in (0.01, 1, 20)]
        points = np.array([fit.point - np.linalg.solve(normal + d, gradient * free) for d in dampings]).clip(0, 1)
    assert fit
    return fit


def interval(residuals: Residuals, fit: Fit, index: int) -> list[np.ndarray]:
    """The points at which one unknown, moved either way, changes the prediction more than the others can undo."""
    others, allowance, ends = np.delete(fit.slopes, index, 1), TOLERANCE * fit.misfit, []
    for direction in (-1, 1):
        places = np.unique((fit.point[index] + direction * OFFSETS).clip(0, 1))[::direction]
        points = np.tile(fit.point, (len(places), 1))
        points[:, index] = places
        moves = (residuals(points) - fit.residual).T
        distances = np.linalg.norm(moves - others @ np.linalg.lstsq(others, moves, rcond=1e-4)[0], axis=0)
        distances[0] = 0
        last = np.flatnonzero(distances <= allowance)[-1]
        points[0, index] = np.interp(allowance, distances[last : last + 2], places[last : last + 2])
        ends.append(points[0])
    return ends


def _check(fit: Fit, problem: Problem, usual: float) -> None:
    step = np.linalg.lstsq(fit.slopes, -fit.residual, rcond=1e-4)[0]
    beyond = (abs(fit.point + step - 0.5) > 0.55) & (abs(fit.point - 0.5) == 0.5)
    if beyond.any() and np.linalg.norm(fit.slopes @ step) > 0.6 * fit.misfit and fit.misfit > 2 * usual:
        name = problem.roles[beyond.argmax()][0][0]
        raise PdeTextError(f"The frames call for a {name} outside the trained range. Check the time and the text.")
    if fit.misfit > max(0.6, 3 * usual):
        raise PdeTextError(
            f"No trained values turn before into after: the best leave {fit.misfit:.0%} of the change unexplained. "
            "Check the equation, the boundary, the time and the order of the frames."
        )
