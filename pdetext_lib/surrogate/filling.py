"""Recover the masked numbers of a description from two frames, by fitting them through the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from pdetext_lib.equations.family import Family
from pdetext_lib.equations.ranges import Range
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import elapsed_times, in_seconds, moment_of, tidied
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.scope import allowed
from pdetext_lib.surrogate.tasks import TIME_TOLERANCE
from pdetext_lib.text.numbers import BLANK
from pdetext_lib.text.reader import Reading

# An interval holds every value that moves the prediction by less than this share of the best fit's own error.
TOLERANCE = 0.7
OFFSETS = np.array([0, 0.002, 0.01, 0.03, 0.08, 0.18, 0.35, 0.6, 1])  # at which an interval's ends are sought
NUDGE = 0.005  # the step of a finite difference
ITERATIONS = 12
DAMPINGS = (0.01, 1, 20)
STALLED = 0.998  # of the last misfit
TRUSTED_MARGIN = 1 / 3  # of the way from a trained range's end to the furthest value allowed

# Points in the unit cube (point, unknown) to prediction minus truth (point, cell), relative to the frames' difference.
Residuals = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Filled:
    """`values` and `intervals` (low, high) by parameter, and the completed `text`. `misfit` is what the best values
    leave unexplained, as a share of the change between the frames. An open end is infinite, or 0 for a positive value.
    """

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


class Unknown(NamedTuple):
    name: str
    signs: dict[str, int]  # of each parameter that it sets, relative to `name`
    trained: Range

    def values(self, value: float) -> Row:
        return {name: sign * value for name, sign in self.signs.items()}

    def bounds(self, best: float, low: float, high: float) -> tuple[float, float]:
        """An interval of the unit cube as values. The model cannot bound a value beyond what it was trained on."""
        searched = allowed(self.trained)
        least = self.trained.low + TRUSTED_MARGIN * (searched.low - self.trained.low)
        most = self.trained.high + TRUSTED_MARGIN * (searched.high - self.trained.high)
        floor = 0.0 if self.trained.low > 0 else -np.inf
        return (
            floor if low == 0 or searched.at(best) < least else searched.at(low),
            np.inf if high == 1 or searched.at(best) > most else searched.at(high),
        )


class Inversion:
    """The unknowns are the blanks and whatever else the text leaves unstated, each scaled to [0, 1]."""

    def __init__(self, reading: Reading, walls: Row, entry: Family, misses: Callable[[list[Row]], np.ndarray]) -> None:
        self.known = reading.values | walls
        self.misses = misses
        self.blanks: list[Unknown] = []
        covered = set(self.known)
        for role in reading.blanks:
            name, lead_sign = role[0]
            if name not in covered:
                signs = {other: sign * lead_sign for other, sign in role}
                self.blanks.append(Unknown(name, signs, entry.parameters[name]))
                covered.update(signs)
        unstated = [name for name in entry.names(self.known.get("boundary")) if name not in covered]
        self.unknowns = self.blanks + [Unknown(name, {name: 1}, entry.parameters[name]) for name in unstated]
        self.fit = best_fit(self.residuals, len(self.unknowns))

    def values(self, point: np.ndarray) -> Row:
        values = dict(self.known)
        for unknown, place in zip(self.unknowns, point.tolist(), strict=True):
            values |= unknown.values(allowed(unknown.trained).at(place))
        return values

    def residuals(self, points: np.ndarray) -> np.ndarray:
        return self.misses([self.values(point) for point in points])


def fill(
    reading: Reading,
    entry: Family,
    predicted: Callable[[list[Row]], np.ndarray],
    before: np.ndarray,
    after: np.ndarray,
    usual_misfit: float,
    error_at: Callable[[Row], float] = lambda values: 0.0,
) -> Filled:
    """`predicted` gives what becomes of `before` under each set of values.

    `error_at` bounds the root mean square of the model's error there, part of which a fit would hide.
    """
    if not reading.blanks or not all(role and set(dict(role)) & set(entry.parameters) for role in reading.blanks):
        raise PdeTextError(f"Put {BLANK} in place of each number to find, among: {', '.join(entry.parameters)}.")
    unmasked = np.isfinite(after - before)
    change = np.linalg.norm((after - before)[unmasked])
    if not change:
        raise PdeTextError("before and after are the same, so they say nothing about the coefficients.")

    def misses(rows: list[Row]) -> np.ndarray:
        return (predicted(rows) - after)[:, unmasked] / change

    kinds = () if "boundary" in reading.values else entry.boundaries
    inversions = [Inversion(reading, walls, entry, misses) for walls in [{"boundary": kind} for kind in kinds] or [{}]]
    best = min(inversions, key=lambda inversion: inversion.fit.misfit)
    _check(best.fit, best.unknowns, usual_misfit)

    found = best.values(best.fit.point)
    allowance = TOLERANCE * max(best.fit.misfit, error_at(found) * unmasked.sum() ** 0.5 / change)
    intervals: dict[str, tuple[float, float]] = {}
    for index, unknown in enumerate(best.blanks):
        low, high = unknown.bounds(float(best.fit.point[index]), *interval(best.residuals, best.fit, index, allowance))
        intervals |= {name: (low, high) if sign > 0 else (-high, -low) for name, sign in unknown.signs.items()}
    text = reading.text
    for (name, sign), *_ in reading.blanks:
        text = text.replace(BLANK, f"{sign * found[name]:.3g}", 1)
    return Filled({name: float(found[name]) for name in intervals}, intervals, text, best.fit.misfit)


def check_frames(before: Any, after: Any, time: Any) -> None:
    """Frames that carry their times must be `time` apart. A prediction counts from its `start`."""
    if before is None or after is None or time is None or np.ndim(time) or not elapsed_times(time).all():
        raise PdeTextError("fill needs both frames, before and after, and one time between them greater than 0.")
    time = elapsed_times(time).item()
    timed = all(isinstance(frame, xr.DataArray) and "time" in frame.coords for frame in (before, after))
    if timed and not before.equals(after):
        first, last = (moment_of(tidied(frame)).flat[0] for frame in (before, after))
        apart = np.diff(in_seconds([first, last])).item() if type(first) is type(last) else time
        if not np.isclose(apart, time, rtol=TIME_TOLERANCE):
            raise PdeTextError(
                f"The frames are {apart:g} apart, but time is {time:g}. If after counts from before, pass its .values."
            )


def best_fit(residuals: Residuals, unknowns: int) -> Fit:
    """Levenberg-Marquardt from the best of a quasi-random spread, trying several dampings in one batch."""
    points = torch.quasirandom.SobolEngine(unknowns, scramble=True, seed=0).draw(8 * min(unknowns, 4)).double().numpy()
    fit = None
    for _ in range(ITERATIONS):
        errors = residuals(points)
        best = np.linalg.norm(errors, axis=1).argmin()
        if fit and np.linalg.norm(errors[best]) > STALLED * fit.misfit:
            break
        nudges = np.where(points[best] < 0.5, NUDGE, -NUDGE)
        fit = Fit(points[best], errors[best], (residuals(points[best] + np.diag(nudges)) - errors[best]).T / nudges)
        gradient = fit.slopes.T @ fit.residual
        free = ~(((fit.point == 0) & (gradient > 0)) | ((fit.point == 1) & (gradient < 0)))
        normal = (fit.slopes * free).T @ (fit.slopes * free)
        dampings = [(damping * fit.misfit**2 + 1e-12) * np.eye(unknowns) for damping in DAMPINGS]
        points = np.array([fit.point - np.linalg.solve(normal + d, gradient * free) for d in dampings]).clip(0, 1)
    assert fit
    return fit


def interval(residuals: Residuals, fit: Fit, index: int, allowance: float) -> list[float]:
    """The places at which one unknown, moved either way, changes the prediction more than the others can undo."""
    others = np.delete(fit.slopes, index, 1)
    ends = []
    for direction in (-1, 1):
        places = np.unique((fit.point[index] + direction * OFFSETS).clip(0, 1))[::direction]
        points = np.tile(fit.point, (len(places), 1))
        points[:, index] = places
        moves = (residuals(points) - fit.residual).T
        distances = np.linalg.norm(moves - others @ np.linalg.lstsq(others, moves, rcond=1e-4)[0], axis=0)
        distances[0] = 0
        last = np.flatnonzero(distances <= allowance)[-1]
        ends.append(float(np.interp(allowance, distances[last : last + 2], places[last : last + 2])))
    return ends


def _check(fit: Fit, unknowns: list[Unknown], usual: float) -> None:
    step = np.linalg.lstsq(fit.slopes, -fit.residual, rcond=1e-4)[0]
    beyond = (abs(fit.point + step - 0.5) > 0.55) & (abs(fit.point - 0.5) == 0.5)
    if beyond.any() and np.linalg.norm(fit.slopes @ step) > 0.6 * fit.misfit and fit.misfit > 2 * usual:
        name = unknowns[beyond.argmax()].name
        raise PdeTextError(f"The frames call for a {name} outside the trained range. Check the time and the text.")
    if fit.misfit > max(0.6, 3 * usual):
        raise PdeTextError(
            f"No trained values turn before into after: the best leave {fit.misfit:.0%} of the change unexplained. "
            "Check the equation, the boundary, the time and the order of the frames."
        )
