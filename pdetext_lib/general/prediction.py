"""What `GeneralModel.predict` does: pair each text with its state and times, and label the result."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pdetext_lib.equations.solving import axes_of, check_size, first_frame, narrowed, start_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.general.answers import Answer, Case, Networks, answers
from pdetext_lib.general.grids import CELLS, Seen, seen, shape_of
from pdetext_lib.labels import elapsed_times, moment_of, tidied
from pdetext_lib.problems.descriptions import check_problem, describe
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.problems.terms import OwnTerms
from pdetext_lib.surrogate.scope import SOLVE_INSTEAD
from pdetext_lib.surrogate.states import batch_of
from pdetext_lib.text.encoders.encoder import check_texts
from pdetext_lib.text.reader import shipped_reader


class Stated(NamedTuple):
    problem: Problem
    assumed: str


def predict(networks: Networks, text: Any, initial: Any, time: Any, extrapolate: bool, grid: Any) -> xr.DataArray:
    several = isinstance(text, list | tuple | np.ndarray | pd.Series)
    given = list(text) if several else [text]
    batch = batch_of(initial, channel_counts=(1,))
    if not given or batch == []:
        raise PdeTextError(f"The list of {'states' if given else 'texts'} is empty.")
    if batch and several and len(batch) != len(given):
        raise PdeTextError(f"Give one text for all {len(batch)} states, or one for each, not {len(given)}.")
    starts = batch or [initial] * len(given)
    times = None if time is None else elapsed_times(time)
    overridden = [name for name, value in (("initial", initial), ("time", time)) if value is not None]
    shapes = set(map(shape_of, batch or [initial])) - {None}
    if grid is None and len(shapes) > 1:
        raise PdeTextError("The states of a batch must all be on one grid, unless you ask for a grid.")
    shape = check_size(next(iter(shapes), CELLS) if grid is None else grid, len(starts) * np.size(time))
    stated = _stated(given, overridden) * (1 if several else len(starts))

    known: dict[Any, Seen] = {}
    cases = []
    for (problem, _), start in zip(stated, starts, strict=True):
        problem = problem.overridden(start, None if times is None or problem.time != STEADY else times.max())
        key = id(start), problem.initial, problem.domain, problem.equation, problem.walls.periodic, problem.time
        if key not in known:
            known[key] = seen(problem, start_of(problem, start))
        cases.append(Case(problem, known[key], np.array([problem.duration]) if times is None else times))
    results = _grouped_answers(networks, cases, shape, extrapolate)
    for case, start, answer in zip(cases, starts, results, strict=True):
        if not case.times.all() and shape_of(start) in (None, shape):
            answer.fields[case.times == 0] = first_frame(case.problem, start_of(case.problem, start), shape)[..., 0]
            answer.bounds[case.times == 0] = 0

    result = _labelled(cases, results, "sample" if batch else "text", shape)
    if isinstance(starts[0], xr.DataArray) and "time" in tidied(starts[0]).coords:
        start = moment_of(tidied(starts[0])).flat[0]
        result = result.assign_coords(start=start) if start else result
    if batch:
        labelled = isinstance(initial, xr.DataArray | xr.Dataset) and "sample" in initial.indexes
        result = result.assign_coords(sample=initial["sample"].values if labelled else np.arange(len(batch)))
    if several:
        written = [one if isinstance(one, str) else describe(one) for one in given]
        axis = result.dims[0]
        result = result.assign_coords(text=(axis, written), assumed=(axis, [one.assumed for one in stated]))
    else:
        row = cases[0].problem.overridden(time=None if times is None or not times.any() else times.max()).to_row()
        result = result.assign_attrs(row, assumed=stated[0].assumed)
    result = result if batch or several else result.isel(text=0)
    result = result if np.ndim(time) else result.isel(time=0)
    result.attrs["error_bound"] = result["error_bound"].max().item()
    return result if result["error_bound"].ndim else result.drop_vars("error_bound")


def check_known(problem: Problem) -> Problem:
    if problem.term(OwnTerms):
        raise PdeTextError(f"This model never learned {problem.equation}. {SOLVE_INSTEAD} Or train one on it.")
    return problem


def _stated(given: list[Any], overridden: list[str]) -> list[Stated]:
    texts = [one for one in given if not isinstance(one, Problem)]
    check_texts(texts)
    readings = iter(shipped_reader().read_many(texts) if texts else ())
    stated = []
    for one in given:
        if isinstance(one, Problem):
            stated.append(Stated(check_known(check_problem(one)), ""))
            continue
        reading = next(readings)
        if reading.blanks:
            raise PdeTextError("The text has a blank, [??]. Write a number there, or find it with fill.")
        assumed = ", ".join(name for name in reading.assumed if name not in overridden)
        stated.append(Stated(check_known(reading.completed(*overridden)), assumed))
    return stated


def _grouped_answers(networks: Networks, cases: list[Case], shape: Shape, extrapolate: bool) -> list[Answer]:
    """Steady problems go apart from the rest."""
    results: dict[int, Answer] = {}
    for steady in (False, True):
        if rows := [row for row, case in enumerate(cases) if (case.problem.time == STEADY) == steady]:
            results.update(zip(rows, answers(networks, [cases[row] for row in rows], shape, extrapolate), strict=True))
    return [results[row] for row in range(len(cases))]


def _labelled(cases: list[Case], results: list[Answer], axis: str, shape: Shape) -> xr.DataArray:
    """Where the cases differ in their time, x or y, that coordinate becomes a table named, say, `text_x`."""
    coords: dict[str, Any] = {"error_bound": ((axis, "time"), [answer.bounds for answer in results])}
    points = [(case.times, *axes_of(case.problem, shape)) for case in cases]
    for name, rows in zip(("time", "x", "y"), zip(*points, strict=True), strict=True):
        table = np.array(rows)
        if (table == table[0]).all():
            coords[name] = table[0]
        else:
            coords[f"{axis}_{name}"] = ((axis, name), table)
    fields = np.array([narrowed(answer.fields[..., None])[..., 0] for answer in results])
    return xr.DataArray(fields, coords, (axis, "time", "x", "y"), name="u")
