"""The figure of the study of a language model's knowledge."""

from typing import TYPE_CHECKING

import pandas as pd

from pdetext_lib.studies.knowledge import CONTROLS, summarise
from pdetext_lib.viz.style import BASELINE, colour, escape, new_figure

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def plot_arms(errors: pd.DataFrame) -> Figure:
    """A panel for each test of a `compare` table: each arm's mean error and its interval. The controls are grey."""
    tests = dict(list(summarise(errors).groupby("test", sort=False)))
    title = "Mean spread error, with its 95% interval over seeds and samples"
    figure = new_figure(title, list(tests), shared_yaxes=True, shared_xaxes="all", horizontal_spacing=0.03)
    for column, (test, rows) in enumerate(tests.items(), 1):
        bars = {"array": rows["high"] - rows["error"], "arrayminus": rows["error"] - rows["low"], "color": BASELINE}
        marker = {"color": [BASELINE if arm in CONTROLS else colour(0) for arm in rows["arm"]], "size": 9}
        points = {"x": rows["error"], "y": rows["arm"].map(escape), "error_x": bars, "marker": marker}
        figure.add_scatter(**points, mode="markers", name=escape(test), row=1, col=column)
    figure.update_xaxes(rangemode="tozero").update_yaxes(autorange="reversed")
    return figure.update_layout(showlegend=False, height=180 + 24 * len(errors.index.unique("arm")))
