"""Heatmaps in rows, and what is written above them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from pdetext_lib.errors import require
from pdetext_lib.metrics import spread_error
from pdetext_lib.viz.style import TEMPLATE, wrapped

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

SIDE, LONG_SIDE, LEFT, BAR, BELOW, LINE = 190, 600, 40, 56, 34, 16  # pixels
LONG = 2.2  # a rectangle this many times as wide as it is high gets a row of its own
MAX_ASPECT = 20  # beyond this, the axes are hardly in one unit
MAX_CELLS = 256  # drawn along an axis
LARGEST = 1e30  # leaves room to subtract in float32
ERROR_COLOURS = ("#2166AC", "#92C5DE", "#F7F7F7", "#F4A582", "#B2182B")

Limits = tuple[float, float]


@dataclass(frozen=True)
class Panel:
    """`values` is (x, y), or None for an empty frame. `note` is a second line for the title."""

    title: str
    values: np.ndarray | None
    x: np.ndarray
    y: np.ndarray
    limits: Limits
    signed: bool = False
    note: str = ""

    @property
    def caption(self) -> str:
        return "<br>".join(filter(None, (self.title, self.note))) or " "


type Rows = Sequence[Sequence[Panel | None]]


def limits_of(*fields: np.ndarray, signed: bool = False) -> Limits:
    """A colour range that holds every finite value, and is never empty."""
    values = np.concatenate([np.empty(0, np.float32), *map(np.ravel, fields)])
    values = values[abs(values) < LARGEST]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if signed:
        low, high = -max(-low, high), max(-low, high)
    return (low, high) if low < high else (low - (abs(low) or 1), high + (abs(high) or 1))


def relative_error_text(predicted: np.ndarray, truth: np.ndarray) -> str:
    """Cells where the truth is NaN are masked."""
    unmasked = ~np.isnan(truth)
    with np.errstate(all="ignore"):
        error = np.linalg.norm((predicted - truth.astype(float))[unmasked])
        size = np.linalg.norm(truth[unmasked].astype(float))
    if not np.isfinite(error):
        return "diverged"
    return f"relative L2 {error / size:.3g}" if size else f"L2 {error:.3g}; the truth is zero"


def spread_error_text(predicted: np.ndarray, truth: np.ndarray, initial: np.ndarray) -> str:
    fields = torch.from_numpy(np.array([predicted, truth, initial], float))
    return f"spread error {spread_error(*fields[..., None]).item():.2g}"


def bound_text(bound: float | None) -> str:
    """A model that was stored without a calibration states NaN."""
    return "" if bound is None or np.isnan(bound) else f"error bound {bound:.2g}"


def aspect_of(panel: Panel) -> float:
    """The rectangle's width over its height."""
    width, height = (np.ptp(axis) * len(axis) / (len(axis) - 1) if len(axis) > 1 else 1 for axis in (panel.x, panel.y))
    return float(np.clip((width or 1) / (height or 1), 1 / MAX_ASPECT, MAX_ASPECT))


def heatmap(panel: Panel) -> dict[str, Any]:
    """A plain dictionary, since the explorer has no time for plotly's validation."""
    assert panel.values is not None
    every_x, every_y = (slice(None, None, -(-len(axis) // MAX_CELLS)) for axis in (panel.x, panel.y))
    values = panel.values[every_x, every_y]
    colours = ERROR_COLOURS if panel.signed else require("plotly.colors", "notebooks").sequential.Viridis
    return {
        "type": "heatmap",
        # Plotly's rows run along y. Whatever has blown up becomes a gap.
        "z": np.ascontiguousarray(np.where(abs(values) < LARGEST, values, np.nan).T, np.float32),
        "x": panel.x[every_x].astype(float),
        "y": panel.y[every_y].astype(float),
        "zmin": panel.limits[0],
        "zmax": panel.limits[1],
        "colorscale": [[index / (len(colours) - 1), colour] for index, colour in enumerate(colours)],
        "hovertemplate": "x %{x:.3g}, y %{y:.3g}: %{z:.4g}<extra></extra>",
    }


def panel_figure(rows: Rows, title: str, footer: int = 0) -> Figure:
    """Titles are already escaped, but for the figure's. Its annotations are that title and then each panel's."""
    panels = [panel for row in rows for panel in row if panel]
    aspect = aspect_of(panels[0])
    if aspect > LONG:
        rows = [[panel] for panel in panels]
    side = LONG_SIDE if aspect > LONG else SIDE * (1.7 if len(panels) == 1 else 1)
    wide, tall = side * min(1, aspect), side * min(1, 1 / aspect)
    gap_x = LEFT + BAR + max(0, SIDE - wide)
    gap_y = BELOW + LINE * max(panel.caption.count("<br>") + 1 for panel in panels)
    inner_x, inner_y = len(rows[0]) * (wide + gap_x) - gap_x, len(rows) * (tall + gap_y) - gap_y
    width = max(inner_x + gap_x, 560 if title or footer else 0)
    heading = wrapped(title, int(width / 7.5), lines=4)
    top = gap_y - BELOW + 8 + (20 * (heading.count("<br>") + 1) if heading else 0)
    left = LEFT + max(0, SIDE - wide) / 2

    figure = require("plotly.subplots", "notebooks").make_subplots(
        specs=[[{} if panel else None for panel in row] for row in rows],
        rows=len(rows),
        cols=len(rows[0]),
        subplot_titles=[panel.caption for panel in panels],
        horizontal_spacing=gap_x / inner_x if len(rows[0]) > 1 else 0,
        vertical_spacing=gap_y / inner_y if len(rows) > 1 else 0,
    )
    for (i, j), panel in np.ndenumerate(np.array(rows, object)):
        if panel:
            axes = figure.get_subplot(i + 1, j + 1)
            bar = {"x": axes.xaxis.domain[1], "y": axes.yaxis.domain[0], "len": tall / inner_y, "yanchor": "bottom"}
            bar |= {
                "xpad": 6,
                "ypad": 0,
                "thickness": 10,
                "outlinewidth": 0,
                "exponentformat": "e",
                "tickfont_size": 10,
            }
            figure.add_trace(heatmap(panel) | {"colorbar": bar}, i + 1, j + 1)
    ticks: dict[str, object] = {
        "nticks": 5,
        "tickfont_size": 10,
        "tickangle": 0,
        "showgrid": False,
        "automargin": False,
    }
    ticks |= {"ticks": "outside", "ticklen": 3}
    figure.update_xaxes(ticks).update_yaxes(ticks).update_annotations(font_size=12)
    corner = {"xref": "paper", "yref": "paper", "x": 0, "y": 1, "xanchor": "left", "yanchor": "top", "align": "left"}
    corner |= {"text": heading or " ", "xshift": 4 - left, "yshift": top - 4, "font_size": 14}
    figure.layout.annotations = (corner, *figure.layout.annotations)
    margin = {"l": left, "r": width - inner_x - left, "t": top, "b": BELOW + footer, "autoexpand": False}
    size = {"width": width, "height": top + inner_y + BELOW + footer, "margin": margin}
    return figure.update_layout(size, template=TEMPLATE, plot_bgcolor="#E8EAED")
