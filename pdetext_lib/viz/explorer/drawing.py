"""A picture as HTML. Each field in it is a slot that holds a heatmap's data, which `canvas.js` hands to plotly."""

import base64
import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.surrogate.scope import SOLVE_INSTEAD
from pdetext_lib.viz.explorer import typesetting
from pdetext_lib.viz.explorer.case import Case
from pdetext_lib.viz.explorer.choices import DEFAULT
from pdetext_lib.viz.explorer.dials import SWEEP, dials_of
from pdetext_lib.viz.explorer.frames import Frame
from pdetext_lib.viz.explorer.session import Picture, Row, swept_texts
from pdetext_lib.viz.fields import phrase
from pdetext_lib.viz.panels import (
    LONG,
    Limits,
    Panel,
    aspect_of,
    bound_text,
    heatmap,
    limits_of,
    relative_error_text,
    spread_error_text,
)

FADED = 0.1  # of the range of all times
LOADER = jinja2.FileSystemLoader(Path(__file__).parent)
PAGES = jinja2.Environment(loader=LOADER, autoescape=True, trim_blocks=True, lstrip_blocks=True)


type Member = tuple[Row, Case, int]  # a row, its case, and one of its channels


class Scales(NamedTuple):
    start: Limits
    field: Limits
    error: Limits


@dataclass(frozen=True)
class Section:
    """One text. If it cannot be read, `shown` is the last one that could."""

    label: str
    row: Row
    shown: Row | None


def page(picture: Picture, last_read: Row | None) -> str:
    typed, pinned = picture.typed, picture.pinned
    sections = [Section("Read", typed, typed if typed.case else last_read)]
    if pinned:
        sections.append(Section("Pinned", pinned, pinned if pinned.case else None))
    scales = _shared_scales([section.shown for section in sections if section.shown])
    return PAGES.get_template("picture.html").render(
        sections=sections, lines_of=lambda row: _lines(row, scales), strip=_strip(picture), swept=picture.scene.swept
    )


def _quantity(case: Case, channel: int) -> str:
    """Fields of one quantity are compared, and so share their colours."""
    return f"{case.problem.defaults.symbol if case.problem else ''} {case.channels[channel]}"


def _shared_scales(rows: Sequence[Row]) -> dict[str, Scales]:
    groups = defaultdict(list)
    for row in rows:
        assert row.case
        for channel in range(len(row.case.channels)):
            groups[_quantity(row.case, channel)].append((row, row.case, channel))
    return {quantity: _scales(members) for quantity, members in groups.items()}


def _scales(members: list[Member]) -> Scales:
    """The solver sets the colours where it can, so that a prediction that blows up hides nothing else."""
    starts, solved, predicted, solved_now, predicted_now, errors = [], [], [], [], [], []
    for row, case, channel in members:
        predicted += [field[..., channel] for field in case.predictions.fields()]
        if case.solution:
            solved += [field[..., channel] for field in case.solution.fields()]
        if case.start is not None:
            starts.append(case.start[..., channel])
        if isinstance(row.predicted, Frame):
            predicted_now.append(row.predicted.values[..., channel])
        if isinstance(row.solved, Frame):
            solved_now.append(row.solved.values[..., channel])
            if isinstance(row.predicted, Frame):
                errors.append(predicted_now[-1] - solved_now[-1])
    whole = _rounded(limits_of(*starts, *(solved or predicted)))
    largest = min(limits_of(*errors, signed=True)[1], whole[1] - whole[0])
    return Scales(whole, _zoomed(whole, solved_now or predicted_now), _rounded((-largest, largest)))


def _zoomed(whole: Limits, fields: list[np.ndarray]) -> Limits:
    """Fields that have faded get a range of their own, though never so narrow a one that it shows rounding."""
    low, high = limits_of(*fields)
    if not fields or high - low > FADED * np.ptp(whole):
        return whole
    half = max(high - low, FADED**2 * np.ptp(whole)) / 2
    return _rounded(((low + high) / 2 - half, (low + high) / 2 + half))


def _rounded(limits: Limits) -> Limits:
    """To two digits of their distance. A panel whose limits stay the same need not be drawn again."""
    decimals = 1 - math.floor(math.log10((limits[1] - limits[0]) / 1.5))
    return round(limits[0], decimals) or 0.0, round(limits[1], decimals) or 0.0


def _lines(row: Row, scales: dict[str, Scales]) -> list[list[Panel]]:
    """For each channel: the start, the prediction and, where there is a solver, its answer and their difference."""
    case = row.case
    assert case
    lines = []
    for channel, name in enumerate(case.channels):
        scale = scales[_quantity(case, channel)]
        which = f" {name}" if len(case.channels) > 1 else ""
        start = None if case.start is None else case.start[..., channel]
        predicted, solved = (_channel(outcome, channel) for outcome in (row.predicted, row.solved))
        when = "steady" if math.isinf(row.time) else f"t = {row.time:.4g}"
        bound = bound_text(row.predicted.bound) if isinstance(row.predicted, Frame) else ""
        first = (
            "Walls" if start is None else f"Start{which}" if case.state == DEFAULT else f"Start{which}: {case.state}"
        )
        panels = [
            Panel(first, start, case.x, case.y, scale.start),
            Panel(f"Prediction{which}, {when}", predicted, case.x, case.y, scale.field, note=bound),
        ]
        if predicted is None:
            panels[1] = Panel(panels[1].title, None, case.x, case.y, scale.field, note="No prediction")
        if case.solution:
            note = "Solving…" if row.solved is None else "No solution" if solved is None else ""
            panels.append(Panel("Solver", solved, case.x, case.y, scale.field, note=note))
            panels.append(_error_panel(case, predicted, solved, start, scale.error))
        lines.append(panels)
    return lines


def _channel(outcome: Frame | Exception | None, channel: int) -> np.ndarray | None:
    return outcome.values[..., channel] if isinstance(outcome, Frame) else None


def _error_panel(
    case: Case, predicted: np.ndarray | None, solved: np.ndarray | None, start: np.ndarray | None, limits: Limits
) -> Panel:
    if predicted is None or solved is None:
        return Panel("Error", None, case.x, case.y, limits)
    title = f"Error: {relative_error_text(predicted, solved)}"
    note = spread_error_text(predicted, solved, solved if start is None else start)
    return Panel(title, predicted.astype(float) - solved, case.x, case.y, limits, signed=True, note=note)


def _strip(picture: Picture) -> list[tuple[int, Panel]]:
    """Each of the sweep's turns, with the first channel of its outcome."""
    case, index = picture.typed.case, picture.scene.swept
    if not (case and swept_texts(picture)) or index is None:
        return []
    dial = dials_of(case.text, case.reading)[index]
    outcomes = [row.predicted if isinstance(row.predicted, Frame) else row.solved for row in picture.strip]
    fields = [_channel(outcome, 0) for outcome in outcomes]
    limits = _rounded(limits_of(*(field for field in fields if field is not None)))
    panels = [Panel(dial.written(turns), None, case.x, case.y, limits, note="…") for turns in SWEEP]
    for place, (row, field) in enumerate(zip(picture.strip, fields, strict=True)):
        if field is None:
            note = explained(row.errors[-1])
        else:
            note = bound_text(row.predicted.bound) or "model" if isinstance(row.predicted, Frame) else "solver"
        own = row.case or case
        panels[place] = Panel(panels[place].title, field, own.x, own.y, limits, note=note)
    return list(zip(SWEEP, panels, strict=True))


def explained(error: Exception) -> str:
    """The explorer has a tick box for `extrapolate`, and runs the solver by itself."""
    if not isinstance(error, PdeTextError):
        return f"{type(error).__name__}: {error}"
    return re.sub(r"([Pp])ass extrapolate=True", _tick, str(error).replace(SOLVE_INSTEAD, "")).strip()


def _tick(found: re.Match) -> str:
    return f"{'T' if found[1].isupper() else 't'}ick “Extrapolate”"


def _trace(panel: Panel) -> str:
    return json.dumps(heatmap(panel), default=_typed_array)


def _typed_array(array: np.ndarray) -> dict[str, str]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str[1:], "bdata": data, "shape": ",".join(map(str, array.shape))}


PAGES.filters |= {"explained": explained, "trace": _trace, "aspect": aspect_of}
PAGES.tests["exception"] = lambda value: isinstance(value, Exception)
PAGES.globals |= {"typesetting": typesetting, "phrase": phrase, "DEFAULT": DEFAULT, "LONG": LONG}
