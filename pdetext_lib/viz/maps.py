"""Embedding maps: as a figure, and as a widget in which a typed sentence appears on the map."""

import html
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice, require
from pdetext_lib.studies.embeddings import UNTRAINED, embed
from pdetext_lib.studies.maps import EmbeddingMap
from pdetext_lib.studies.paper import LEVELS
from pdetext_lib.viz.style import BASELINE, as_output, colour, escape, new_figure, wrapped

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def plot_map(chart: EmbeddingMap, colour_by: str = "equation", typed: Sequence[str] | str = ()) -> Figure:
    """Coloured by any column of the data's parameters, with each sentence on hover and a star for each typed one."""
    points, settings = chart.points, chart.embeddings.model.settings
    values = points[check_choice("column to colour by", colour_by, list(chart.embeddings.parameters))]
    figure = new_figure(f"{settings.encoder}, detail {settings.detail or 'equation'}")

    def draw(rows: pd.DataFrame, name: Any, marker: dict[str, Any], **options: Any) -> None:
        hover = {"hovertext": [wrapped(text, 60, 12) for text in rows["text"]], "hoverinfo": "text"}
        figure.add_scatter(
            x=rows["x"], y=rows["y"], mode="markers", name=escape(name), marker=marker, **hover, **options
        )

    if values.isna().any():
        draw(points[values.isna()], f"no {colour_by}", {"color": BASELINE, "opacity": 0.4})
    if pd.api.types.is_float_dtype(values):
        known = values.dropna()
        wide = known.max() > 50 * known.min() > 0
        bar = {"title": {"text": escape(f"log₁₀ {colour_by}" if wide else colour_by), "side": "right"}}
        marker = {"color": np.log10(known) if wide else known, "colorscale": "Viridis", "colorbar": bar}
        draw(points.loc[known.index], colour_by, marker, showlegend=False)
    else:
        for index, (name, rows) in enumerate(points.groupby(colour_by, sort=False)):
            draw(rows, name, {"color": colour(index), "opacity": 0.8})
    if typed:
        placed = pd.DataFrame([chart.place(text) for text in ([typed] if isinstance(typed, str) else typed)])
        draw(placed, "typed", {"symbol": "star", "size": 18, "color": "black", "line": {"color": "white", "width": 1}})
    figure.update_xaxes(visible=False).update_yaxes(visible=False, scaleanchor="x")
    return figure.update_layout(height=520, legend={"orientation": "h", "y": 0})


def explore_maps(data: Dataset, backend: str = "opentsne") -> Any:
    """Choose an encoder, a level of detail and a colouring; type a sentence and press Enter to place it."""
    widgets = require("ipywidgets", "notebooks")
    encoder = widgets.Dropdown(options=UNTRAINED, description="Encoder")
    detail = widgets.Dropdown(options=LEVELS, value="BCQ", description="Detail")
    colour_by = widgets.Dropdown(options=list(data.parameters), value="equation", description="Colour")
    text = widgets.Text(placeholder="Type a sentence and press Enter", continuous_update=False, layout={"width": "98%"})
    chart_of = cache(lambda name, level: EmbeddingMap(embed(data, name, level), backend))
    # A FigureWidget is sometimes blank at first. This holds the figure as a cell's output does.
    figure, note = widgets.Output(), widgets.HTML()

    def draw(typed: str = "") -> None:
        drawn = plot_map(chart_of(encoder.value, detail.value), colour_by.value, typed)
        figure.outputs = ({"output_type": "display_data", "data": as_output(drawn), "metadata": {}},)

    def redraw(_: Any) -> None:
        note.value, typed = "Embedding…", text.value.strip()
        try:
            chart = chart_of(encoder.value, detail.value)
            try:
                said = typed and f"Nearest description: {chart.place(typed).nearest}"
            except PdeTextError as refusal:
                said, typed = f"This sentence has no place on the map. {refusal}", ""
            draw(typed)
        except Exception as error:  # in a callback, nobody would see it
            said = f"The map below is the earlier one. {error if isinstance(error, PdeTextError) else repr(error)}"
        note.value = html.escape(said)

    draw()
    for control in (encoder, detail, colour_by, text):
        control.observe(redraw, "value")
    return widgets.VBox([widgets.HBox([encoder, detail, colour_by]), text, note, figure])
