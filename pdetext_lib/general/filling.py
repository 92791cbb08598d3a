"""Where `fill` looks for each number of a problem, in that problem's own units."""

from typing import Any

import numpy as np

from pdetext_lib.equations.family import Family
from pdetext_lib.equations.ranges import Range
from pdetext_lib.errors import PdeTextError
from pdetext_lib.general.answers import Case, Networks, answers
from pdetext_lib.general.grids import OWN, seen
from pdetext_lib.general.prediction import check_known
from pdetext_lib.labels import elapsed_times
from pdetext_lib.metrics import FADED
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.terms import Diffusion
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.filling import Filled, check_frames, fill
from pdetext_lib.text.reader import Reading

USUAL_MISFIT = 0.03
KINDS_OF_WALL = ("periodic", "neumann", "dirichlet")  # tried where a scalar's text gives none


def filled(networks: Networks, reading: Reading, before: Any, after: Any, time: Any, extrapolate: bool) -> Filled:
    if reading.outline is None:
        raise PdeTextError(f"This model never learned {reading.values['equation']}. Train one on it.")
    blanks = [name for blank in reading.blanks for name, _ in blank]
    problem = check_known(reading.completed("initial", "time", "blanks", *blanks, *reading.unstated))
    time = reading.time if time is None and reading.time != STEADY else time
    check_frames(before, after, time)
    times = elapsed_times(time)
    problem = problem.overridden(time=times.item())
    start, end = seen(problem, before), seen(problem, after)
    ranges = _ranges(problem, np.array([start.values, end.values]))
    guesses_walls = "boundary" in reading.unstated and bool(problem.term(Diffusion))
    if guesses_walls:
        ranges["boundary_value"] = _wall_range(np.array([start.values, end.values]))
    sought = [*blanks, *reading.unstated, *["boundary_value"] * guesses_walls]
    family = Family({name: ranges[name] for name in sought if name in ranges}, KINDS_OF_WALL * guesses_walls)

    def case(row: Row) -> Case:
        return Case(Problem.from_row(problem.to_row() | row), start, times)

    def predicted(rows: list[Row]) -> np.ndarray:
        return np.array([answer.fields[0] for answer in answers(networks, list(map(case, rows)), OWN, True)])

    def error_at(row: Row) -> float:
        """Declines wherever `predict` would."""
        (answer,) = answers(networks, [case(row)], OWN, extrapolate)
        return answer.bounds[0] * max(end.values.std(), FADED * start.values.std())

    return fill(reading, family, predicted, start.values, end.values, USUAL_MISFIT, error_at)


def _ranges(problem: Problem, frames: np.ndarray) -> dict[str, Range]:
    """Those that were trained on, scaled by the rectangle, the time and the frames."""
    width, height, time = problem.domain.width, problem.domain.height, problem.duration
    size = abs(frames).max() or 1.0
    span = np.ptp(frames) or 1.0

    def either_way(most: float) -> Range:
        return Range(-most, most)

    ranges = {
        "diffusivity": Range(1e-4 * width * height / time, width * height / time, log=True),
        "velocity_x": either_way(1.5 * width / time),
        "velocity_y": either_way(1.5 * height / time),
        "advection_x": either_way(1.1 * width / time / size),
        "advection_y": either_way(1.1 * height / time / size),
        "linear": either_way(10 / time),
        "quadratic": Range(-12 / time / size, 12 / time / size),
        "cubic": Range(-12 / time / size**2, 0),
        "source": either_way(10 * span / time),
        "viscosity": Range(1e-8 * width**2 / time, 0.03 * width**2 / time, log=True),
        "forcing": either_way(span / time),
        "forcing_amplitude": either_way(span / time),
    }
    if frames.mean() > 0:
        crossing = width * height / time**2 / frames.mean()  # the gravity at which a wave crosses the rectangle
        ranges["gravity"] = Range(1e-4 * crossing, crossing, log=True)
    for side, wall in [*problem.walls.items(), ("boundary", problem.walls.left)]:
        flux = either_way(10 * span / min(width, height))
        ranges[f"{side}_value"] = (
            flux if wall.name == "neumann" else _wall_range(frames, 3 if wall.name == "robin" else 1)
        )
        ranges[f"{side}_transfer"] = Range(0.1 / max(width, height), 200 / min(width, height), log=True)
    return ranges


def _wall_range(frames: np.ndarray, margin: float = 1) -> Range:
    return Range(frames.min() - margin * np.ptp(frames), frames.max() + margin * np.ptp(frames))
