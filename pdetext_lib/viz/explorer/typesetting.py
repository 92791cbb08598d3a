"""A reading as the page shows it: the text with its parts marked, and the problem as MathML."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from latex2mathml.converter import convert
from markupsafe import Markup

from pdetext_lib.problems.latex import latex, latex_sum, latex_text
from pdetext_lib.problems.problem import OPEN, STEADY, Problem
from pdetext_lib.problems.terms import Gravity, OwnTerms
from pdetext_lib.problems.walls import WALL_COLUMNS
from pdetext_lib.text.reader import Reading
from pdetext_lib.viz.explorer.dials import dials_of, parts_at


class Mark(NamedTuple):
    """A piece of the text. `kind` is "equation", "walls", "domain", "initial" or "time", or empty if it set nothing."""

    text: str
    kind: str
    parts: str
    dial: int | None


class WallLabel(NamedTuple):
    side: str
    kind: str
    condition: Markup


def marks(text: str, reading: Reading | None) -> list[Mark]:
    dials = dials_of(text, reading)
    edges = {0, len(text)}.union(*(reading.spans.values() if reading else ()))
    for dial in dials:
        edges = {edge for edge in edges if not dial.start < edge < dial.end} | {dial.start, dial.end}
    places = {dial.start: index for index, dial in enumerate(dials)}
    made = []
    for start, end in pairwise(sorted(edges)):
        parts = parts_at(reading, end - 1)
        made.append(Mark(text[start:end], _kind(parts), ", ".join(parts).replace("_", " "), places.get(start)))
    return made


def _kind(parts: list[str]) -> str:
    if not parts:
        return ""
    if parts[0] in WALL_COLUMNS or any(part.endswith("_profile") for part in parts):
        return "walls"
    return parts[0] if parts[0] in ("domain", "initial", "time") else "equation"


def facts(problem: Problem, own_initial: bool) -> dict[str, Markup]:
    """All but the walls, by kind. `own_initial` says that the problem starts from its own state."""
    symbol = problem.defaults.symbol
    if own := problem.term(OwnTerms):
        values = [f"{latex_text(name)} = {latex(value)}" for name, value in own.to_row().items()]
        law = r",\quad ".join([latex_text(problem.equation), *values])
    else:
        rate = latex_sum(product for term in problem.terms for product in term.products())
        law = f"0 = {rate}" if problem.time == STEADY else f"{symbol}_t = {rate}"
    x0, x1, y0, y1 = map(latex, problem.domain.bounds)
    parts = {"equation": law, "domain": rf"[{x0}, {x1}] \times [{y0}, {y1}]"}
    if own_initial and problem.initial is not None:
        parts["initial"] = f"{symbol}_0 = {latex(problem.initial)}"
    parts["time"] = r"\text{steady}" if problem.time == STEADY else f"t = {latex(problem.time)}"
    return {kind: _mathml(formula) for kind, formula in parts.items()}


def wall_labels(problem: Problem) -> list[WallLabel]:
    labels = []
    for side, wall in problem.walls.items():
        if problem.term(Gravity) and wall == OPEN:
            labels.append(WallLabel(side, "open", _mathml(r"\text{open}")))
        else:
            labels.append(WallLabel(side, wall.name, _mathml(wall.latex())))
    return labels


@lru_cache(maxsize=256)
def _mathml(formula: str) -> Markup:
    """A problem's LaTeX is written from its numbers and parsed formulas, so none of it is the user's own text."""
    return Markup(convert(formula.replace(r"\left", "").replace(r"\right", "")))
