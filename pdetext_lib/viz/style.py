"""What every figure shares: colours, fonts, and the escaping of users' text."""

import html
import textwrap
from typing import TYPE_CHECKING, Any

from pdetext_lib.errors import PdeTextError, require

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#B8A900")
BASELINE = "#9AA0A6"
METRICS = {
    "relative_l2": "relative L2",
    "mse": "mean squared error",
    "accumulated_mse": "summed MSE",
    "spread_error": "spread error",
}
AXIS = {
    "gridcolor": "#E8EAED",
    "zeroline": False,
    "exponentformat": "e",
    "minorloglabels": "complete",
    "automargin": True,
}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#202124"},
        "title": {"x": 0.01, "font": {"size": 15}},
        "annotationdefaults": {"showarrow": False},
        "colorway": COLOURS,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 60, "r": 20, "t": 70, "b": 50},
        "xaxis": AXIS,
        "yaxis": AXIS,
    }
}


def as_output(figure: Figure) -> dict[str, Any]:
    """A notebook's output with the figure as data alone, which no renderer turns into a copy of plotly.js."""
    return require("plotly.io.base_renderers", "notebooks").PlotlyRenderer().to_mimebundle(figure.to_dict())


def metric_title(metric: str) -> str:
    return METRICS.get(metric, metric)


def rollout_title(curves: Any) -> str:
    """The name of a rollout table's metric."""
    metrics = set(curves["metric"].dropna()) if "metric" in curves else set()
    if len(metrics) > 1:
        raise PdeTextError(f"These rollouts are in different metrics, {sorted(metrics)}. Score them with one metric=.")
    metric = metrics.pop() if metrics else "mse"
    return escape(metric_title(metric))


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def escape(text: Any) -> str:
    """Text that plotly and browsers show as typed: never as HTML, as $LaTeX$ or as a %{template}."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def wrapped(text: Any, width: int, lines: int | None = None) -> str:
    """Escaped text in lines of `width` characters, ending in "…" if it needs more than `lines`."""
    return "<br>".join(map(escape, textwrap.wrap(str(text), width, max_lines=lines, placeholder=" …")))


def trace_place(figure: Figure, name: str, panel: int) -> dict[str, Any]:
    """Where a trace goes in a `new_figure`, and one legend entry for its name however many panels it is in."""
    name = escape(name)
    new = not any(trace.name == name and trace.showlegend for trace in figure.data)
    axes = {"xaxis": f"x{panel + 1}", "yaxis": f"y{panel + 1}"}
    return {"name": name, "legendgroup": name, "showlegend": new} | axes


def new_figure(title: str | None = None, panels: list[str] | None = None, columns: int = 4, **options: Any) -> Figure:
    """An empty figure, with a subplot for each of `panels`. Titles are escaped; `options` go to `make_subplots`."""
    names = panels or [""]
    columns = min(columns, len(names))
    rows = -(-len(names) // columns)
    subplots = require("plotly.subplots", "notebooks")
    figure = subplots.make_subplots(rows, columns, subplot_titles=[escape(name) for name in names], **options)
    figure.update_annotations(font_size=13)
    return figure.update_layout(template=TEMPLATE, title=title and escape(title), height=100 + 280 * rows)
