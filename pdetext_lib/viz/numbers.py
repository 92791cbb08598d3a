"""Figures of the number study."""

from typing import TYPE_CHECKING

import pandas as pd

from pdetext_lib.studies.numbers import BEYOND, CONTROLS, GAP, REGIONS
from pdetext_lib.viz.style import BASELINE, colour, escape, new_figure, trace_place

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

PLACES = ["Inside the training range", "In the held-out gap", "Beyond the range"]
LOG_AXIS = {"type": "log", "dtick": 1, "minor_showgrid": True}


def plot_errors(errors: pd.DataFrame) -> Figure:
    """A dot for each run. The controls are grey."""
    figure = new_figure("Relative L2 error of each run", PLACES, shared_yaxes=True, shared_xaxes="all")
    marker = {"color": [BASELINE if name in CONTROLS else colour(0) for name in errors["encoding"]], "size": 9}
    names = errors["encoding"].map(escape)
    for column, region in enumerate(REGIONS, 1):
        figure.add_scatter(
            x=errors[region], y=names, mode="markers", marker=marker, opacity=0.7, name=region, row=1, col=column
        )
    figure.update_xaxes(**LOG_AXIS).update_yaxes(autorange="reversed")
    return figure.update_layout(showlegend=False, height=180 + 24 * names.nunique())


def plot_sweep(sweep: pd.DataFrame) -> Figure:
    """Each encoding's prediction over the solver's. Shaded diffusivities were not trained on."""
    names, x = list(sweep.columns.drop(["diffusivity", "solver"])), sweep["diffusivity"]
    title = "Peak of the final field against diffusivity (grey: the solver; shaded: not trained on)"
    figure = new_figure(title, names, shared_xaxes="all", shared_yaxes="all", horizontal_spacing=0.02)
    for index, name in enumerate(names):
        place = {"row": index // 4 + 1, "col": index % 4 + 1}
        figure.add_scatter(x=x, y=sweep["solver"], name="solver", line={"color": BASELINE, "width": 4}, **place)
        figure.add_scatter(x=x, y=sweep[name], name=escape(name), line={"color": colour(1), "width": 1.5}, **place)
        for low, high in (GAP, (BEYOND, x.max())):
            figure.add_vrect(low, high, fillcolor=colour(5), opacity=0.15, line_width=0, **place)
    return figure.update_layout(showlegend=False, height=130 + 200 * -(-len(names) // 4))


def plot_speed(speed: pd.DataFrame) -> Figure:
    """Lower and further left is better. The solver's points are labelled with their grid, if it gained anything."""
    equations = list(speed["equation"].unique())
    figure = new_figure("Error against time for one prediction", equations, shared_xaxes="all", shared_yaxes="all")
    for index, equation in enumerate(equations):
        own = speed[speed["equation"] == equation]
        solver, model = own[own["method"] != "model"], own[own["method"] == "model"]
        no_better = solver["error"] > 0.7 * solver["error"].shift()  # its label would lie on the last one
        grids = solver["method"].str.removeprefix("solver ").map(escape).mask(no_better, "")
        styles = {
            "solver": (solver, {"mode": "lines+markers+text", "text": grids, "line_color": BASELINE}),
            "model": (model, {"mode": "markers", "marker": {"color": colour(1), "size": 12, "symbol": "star"}}),
        }
        for name, (points, style) in styles.items():
            style |= trace_place(figure, name, index) | {"textposition": "top right", "cliponaxis": False}
            figure.add_scatter(x=points["milliseconds"], y=points["error"], **style)
    figure.update_xaxes(type="log", dtick=1, title="CPU milliseconds").update_yaxes(**LOG_AXIS)
    return figure.update_yaxes(title="Relative L2 error", col=1)
