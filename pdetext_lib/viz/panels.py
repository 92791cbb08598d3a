"""Heatmaps in rows, as a plain plotly dictionary: the explorer has no time for plotly's validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdetext_lib.viz.style import TEMPLATE, wrapped

SIDE, LEFT, BELOW, BAR, LINE = 220, 40, 34, 62, 16  # pixels
MAX_CELLS = 256  # drawn along an axis
LARGEST = 1e30  # leaves room to subtract in float32
FIELD_COLOURS = "Viridis"
ERROR_COLOURS = [[0, "#2166AC"], [0.25, "#92C5DE"], [0.5, "#F7F7F7"], [0.75, "#F4A582"], [1, "#B2182B"]]

Limits = tuple[float, float]


@dataclass(frozen=True)
class Panel:
    """`title` is already escaped. Without `values` (x, y), the panel is an empty frame that holds `note`."""

    title: str
    values: np.ndarray | None
    x: np.ndarray
    y: np.ndarray
    limits: Limits
    signed: bool = False
    bar: bool = True
    note: str = ""


def limits_of(*fields: np.ndarray, signed: bool = False) -> Limits:
    """A colour range that holds every finite value, and is never empty."""
    values = np.concatenate([np.ravel(field) for field in fields])
    values = values[abs(values) < LARGEST]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if signed:
        low, high = -max(-low, high), max(-low, high)
    return (low, high) if low < high else (low - (abs(low) or 1), high + (abs(high) or 1))


def error_title(predicted: np.ndarray, truth: np.ndarray) -> str:
    """Cells where the truth is NaN are masked."""
    unmasked = ~np.isnan(truth)
    with np.errstate(all="ignore"):
        error = np.linalg.norm((predicted - truth.astype(float))[unmasked])
        size = np.linalg.norm(truth[unmasked].astype(float))
    if not np.isfinite(error):
        return "Error: diverged"
    return f"Error: relative L2 {error / size:.3g}" if size else f"Error: L2 {error:.3g}; the truth is zero"


def _image(values: np.ndarray) -> np.ndarray:
    """Plotly's rows run along y. Whatever has blown up becomes a gap."""
    return np.ascontiguousarray(np.where(abs(values) < LARGEST, values, np.nan).T, np.float32)


def panel_figure(rows: Sequence[Sequence[Panel | None]], title: str = "", footer: int = 0) -> dict[str, Any]:
    """The figure, with `footer` pixels left free below. Panels keep the proportions of the first one's domain."""
    first = next(panel for panel in rows[0] if panel)
    aspect = np.clip((np.ptp(first.x) or 1) / (np.ptp(first.y) or 1), 1 / 3, 3)
    side = SIDE * (1.5 if len(rows) == len(rows[0]) == 1 else 1)
    wide, tall = side * min(1, aspect), side * min(1, 1 / aspect)
    barred = [any(panel and panel.bar for panel in column) for column in zip(*rows, strict=True)]
    lefts = np.cumsum([0] + [LEFT + max(wide, SIDE) + BAR * bar for bar in barred])
    width = max(lefts[-1], 560 if title or footer else 0)
    heading = wrapped(title, int(width / 7.5), lines=4)
    heads = [max(_height(panel.title) for panel in row if panel) for row in rows]
    tops = np.cumsum([_height(heading) * 1.25] + [head + tall + BELOW for head in heads])
    height = tops[-1]
    layout: dict[str, Any] = {
        "template": TEMPLATE,
        "width": int(width),
        "height": int(height + footer),
        "margin": {"l": 0, "r": 0, "t": 0, "b": footer, "autoexpand": False},
        "plot_bgcolor": "#E8EAED",
        "annotations": [_label(heading, 4 / width, 1 - 4 / height, xanchor="left", yanchor="top", size=14)],
    }
    data: list[dict[str, Any]] = []
    placed = [(i, j, panel) for i, row in enumerate(rows) for j, panel in enumerate(row) if panel]
    for number, (i, j, panel) in enumerate(placed, 1):
        left, top = lefts[j] + LEFT + max(0, SIDE - wide) / 2, tops[i] + heads[i]
        across = [float(left / width), float(min(1, (left + wide) / width))]
        up = [float(1 - (top + tall) / height), float(1 - top / height)]
        n = number if number > 1 else ""
        layout[f"xaxis{n}"] = _axis(panel.x, across, f"y{n}")
        layout[f"yaxis{n}"] = _axis(panel.y, up, f"x{n}")
        layout["annotations"].append(_label(panel.title, sum(across) / 2, up[1], yanchor="bottom"))
        if panel.note:
            layout["annotations"].append(_label(wrapped(panel.note, 32, lines=12), sum(across) / 2, sum(up) / 2))
        data.append(_heatmap(panel, across[1], up) | {"xaxis": f"x{n}", "yaxis": f"y{n}"})
    return {"data": data, "layout": layout}


def _height(text: str) -> int:
    return 10 + LINE * (text.count("<br>") + 1) if text else 8


def _label(text: str, x: float, y: float, xanchor: str = "center", yanchor: str = "middle", size: int = 12) -> dict:
    place = {"x": float(x), "y": float(y), "xref": "paper", "yref": "paper", "xanchor": xanchor, "yanchor": yanchor}
    return place | {"text": text or " ", "align": xanchor, "font": {"size": size}}


def _axis(points: np.ndarray, domain: list[float], anchor: str) -> dict[str, Any]:
    half = np.ptp(points) / (2 * len(points) - 2) if len(points) > 1 else 0.5
    span = [float(points.min() - half), float(points.max() + half)]
    ticks = {"nticks": 5, "tickfont": {"size": 10}, "tickangle": 0, "showgrid": False, "automargin": False}
    return {"domain": domain, "anchor": anchor, "range": span, "type": "linear"} | ticks


def _heatmap(panel: Panel, right: float, up: list[float]) -> dict[str, Any]:
    every_x, every_y = (slice(None, None, -(-len(axis) // MAX_CELLS)) for axis in (panel.x, panel.y))
    bar = {"x": right, "y": up[0], "yanchor": "bottom", "len": up[1] - up[0], "xpad": 6, "ypad": 0, "thickness": 10}
    return {
        "type": "heatmap",
        "z": [[None]] if panel.values is None else _image(panel.values[every_x, every_y]),
        "x": panel.x[every_x].astype(float),
        "y": panel.y[every_y].astype(float),
        "zmin": panel.limits[0],
        "zmax": panel.limits[1],
        "colorscale": ERROR_COLOURS if panel.signed else FIELD_COLOURS,
        "showscale": panel.bar and panel.values is not None,
        "colorbar": bar | {"outlinewidth": 0, "exponentformat": "e", "tickfont": {"size": 10}},
        "hovertemplate": "x %{x:.3g}, y %{y:.3g}: %{z:.4g}<extra></extra>",
    }
