"""The Python that draws what the explorer shows. Whatever the user typed enters it through `repr` alone."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pdetext_lib.viz.explorer.case import USUAL_SHAPE, Case
from pdetext_lib.viz.explorer.choices import DEFAULT, OWN
from pdetext_lib.viz.explorer.frames import Frame
from pdetext_lib.viz.explorer.session import Picture, Row


class Names(NamedTuple):
    """An expression for each model, and one for the user's own state."""

    models: dict[str, str]
    initial: str

    @classmethod
    def of(cls, model: Any, initial: Any) -> Self:
        if model is None:
            return cls({"": "pt.load_model()"}, _variable(initial, "state"))
        named = model if isinstance(model, Mapping) else {"": model}
        models = {}
        for key, one in named.items():
            holder = _holder(model) if isinstance(model, Mapping) else None
            models[str(key)] = f"{holder}[{key!r}]" if holder else _variable(one, "model")
        return cls(models, _variable(initial, "state"))


def _holder(value: Any) -> str | None:
    """A variable of the notebook that holds the value."""
    variables = vars(sys.modules["__main__"]).copy()
    return next((name for name, held in variables.items() if held is value and not name.startswith("_")), None)


def _variable(value: Any, what: str) -> str:
    return _holder(value) or f"...  # the {what} that you gave to explore"


def script(picture: Picture, names: Names) -> str:
    scene = picture.scene
    head = ["import pdetext_lib as pt"]
    if scene.initial not in (DEFAULT, OWN):
        head.append("from pdetext_lib.viz.explorer import random_state")
    if names.models[scene.model] != "model":
        head += ["", f"model = {names.models[scene.model]}"]
    blocks = ["\n".join(head)]
    for row in (picture.typed, picture.pinned, *picture.strip):
        if row and row.case:
            compare = row in (picture.typed, picture.pinned)
            blocks.append("\n".join(_lines(row, row.case, names, scene.extrapolate, compare)))
    return "\n\n".join(blocks) + "\n"


def _lines(row: Row, case: Case, names: Names, extrapolate: bool, compare: bool) -> list[str]:
    lines = [f"text = {row.text!r}"]
    if case.problem:
        as_read = case.is_whole and case.reading and not case.reading.gaps
        problem = "pt.read(text).problem" if as_read else f"pt.Problem.from_row({case.problem.to_row()!r})"
        lines.append(f"problem = {problem}")
    initial = ""
    if case.state != DEFAULT:
        initial = ", initial"
        lines.append(f"initial = {names.initial if case.state == OWN else f'random_state(problem, {case.state!r})'}")

    steady, usual = math.isinf(row.time), case.shape == USUAL_SHAPE
    predicts = isinstance(row.predicted, Frame)
    solves = case.solution is not None and (compare or not predicts)
    if predicts:
        options = "" if steady else f", time={row.time:.12g}"
        options += ", extrapolate=True" if extrapolate else ""
        options += f", grid={case.shape}" if case.is_whole and case.state == OWN and not usual else ""
        lines.append(f"prediction = model.predict(text{initial}{options})")
    if solves:
        options = "" if steady else f", times=[0, {row.time:.12g}]" if row.time else ", times=[0]"
        options += "" if usual else f", resolution={case.shape}"
        options += f", grid={case.grid}" if case.grid else ""
        lines.append(f"truth = pt.solve(problem{initial}{options})")

    if predicts and solves:
        lines.append(f"pt.plot_comparison(truth{'[-1]' if steady else ''}, prediction).show()")
    elif predicts or solves:
        lines.append(f"pt.plot({'prediction' if predicts else 'truth[-1]'}).show()")
    return lines
