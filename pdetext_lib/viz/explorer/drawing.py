"""A picture as a plotly dictionary and as HTML."""

from itertools import pairwise
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.viz.explorer.case import Case
from pdetext_lib.viz.explorer.session import Picture, Row
from pdetext_lib.viz.fields import phrase
from pdetext_lib.viz.panels import Panel, error_title, limits_of, panel_figure
from pdetext_lib.viz.style import escape

WORDS = ("equation", "boundary")


def figure(picture: Picture) -> dict[str, Any]:
    """For each text and channel: the prediction and, where there is a solver, its answer and their difference."""
    labelled = [("Prediction", picture.typed), ("Pinned", picture.pinned)]
    shown = [(label, row.case, row.solution) for label, row in labelled if row and row.case and not row.error]
    columns = 3 if any(case.system for _, case, _ in shown) else 1
    rows = []
    for label, case, solution in shown:
        alike = [other for _, other, _ in shown if other.values["equation"] == case.values["equation"]]
        known = np.array([frame for other in alike for frame in other.frames.copy().values()])
        each = [
            _panels(label, case, solution, picture.step, channel, limits_of(known[..., channel]))
            for channel in range(case.model.shape[2])
        ]
        rows += each if columns == 3 else [[panels[0] for panels in each]]
    return panel_figure(rows)


def _panels(label: str, case: Case, solution: Any, step: int, channel: int, limits: tuple[float, float]) -> list[Panel]:
    stored = case.scope.x, case.scope.y
    x, y = (np.array(axis or range(size)) for axis, size in zip(stored, case.model.shape, strict=False))
    which = f" {escape(case.model.config.channels[channel])}" if case.model.shape[2] > 1 else ""
    frames = {at: frame[..., channel] for at, frame in case.frames.copy().items()}
    predicted = Panel(f"{label}{which}, t = {case.times[step]:.4g}", frames[step], x, y, limits, bar=not case.system)
    if isinstance(solution, np.ndarray):
        truth = solution[..., channel]
        span = limits_of(*(frame - truth[at] for at, frame in frames.items()), signed=True)
        return [
            predicted,
            Panel("Solver", truth[step], x, y, limits),
            Panel(error_title(frames[step], truth[step]), frames[step] - truth[step], x, y, span, signed=True),
        ]
    note = "No solver" if not case.system else "Solving…" if solution is None else _explained(solution)
    return [predicted, Panel("Solver", None, x, y, limits, note=note), Panel("Error", None, x, y, limits)]


def report(picture: Picture) -> str:
    """What was read and assumed, and any error."""
    pinned = picture.pinned and _section("Pinned", picture.scene.pinned or "", picture.pinned)
    return f'<div class="pdetext-report">{_section("Read", picture.scene.text, picture.typed)}{pinned or ""}</div>'


def _section(label: str, text: str, row: Row) -> str:
    lines, case = [], row.case
    if case and case.reading:
        stated = [phrase(name, value) for name, value in case.reading.values.items()]
        assumed = [phrase(name, value) for name, value in case.values.items() if name not in case.reading.values]
        lines += [f"<b>{label}:</b> {_highlighted(text, case.reading.spans)}", f"→ {escape(', '.join(stated))}"]
        if assumed and not case.reading.blanks:
            lines[-1] += f'; <span class="pdetext-assumed">assumed: {escape(", ".join(assumed))}</span>'
    elif label == "Pinned":
        lines.append(f"<b>{label}:</b> {escape(text)}")
    elif case:
        lines.append("This model has no reader of values, so there is no reading and no solver to compare with.")
    if row.error:
        lines.append(f'<span class="pdetext-error" role="alert">{escape(_explained(row.error))}</span>')
    return "".join(f"<div>{line}</div>" for line in lines)


def _highlighted(text: str, spans: dict[str, tuple[int, int]]) -> str:
    """Spans may overlap, as when one number sets two values."""
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(edge for span in spans.values() for edge in span)})):
        names = [name for name, span in spans.items() if span[0] <= start < span[1]]
        kind = "word" if set(names) <= set(WORDS) else "number"
        piece = escape(text[start:end])
        pieces.append(f'<mark class="pdetext-{kind}">{piece}</mark>' if names else piece)
    return "".join(pieces)


def _explained(error: Exception) -> str:
    if isinstance(error, PdeTextError):
        return str(error).replace("Pass extrapolate=True", "Tick “Extrapolate”")
    return f"{type(error).__name__}: {error}"
