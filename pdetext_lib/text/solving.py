"""`solve`, for texts as well as problems."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from pdetext_lib.equations import solving
from pdetext_lib.problems.problem import Problem
from pdetext_lib.text.reader import read


def solve(problem: Problem | str | Sequence[Problem | str], initial: Any = None, **options: Any) -> xr.DataArray:
    several = isinstance(problem, list | tuple)
    given = {"initial": initial, "time": options.get("time") if options.get("times") is None else options["times"]}
    overridden = [name for name, value in given.items() if value is not None]
    problems, assumed = [], []
    for each in problem if isinstance(problem, list | tuple) else [problem]:
        reading = read(each) if isinstance(each, str) else None
        problems.append(reading.completed(*overridden) if reading else each)
        assumed.append(", ".join(name for name in reading.assumed if name not in overridden) if reading else None)
    solution = solving.solve(problems if several else problems[0], initial, **options)  # type: ignore[arg-type]
    if assumed.count(None) == len(assumed):
        return solution
    if several:
        return solution.assign_coords(assumed=("problem", [names or "" for names in assumed]))
    return solution.assign_attrs(assumed=assumed[0])


solve.__doc__ = f"""{solving.solve.__doc__}
A text may stand for a problem. `assumed` then lists what it left open, and `initial` and `time` override it.
"""
