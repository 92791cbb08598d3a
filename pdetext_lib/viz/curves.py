"""Losses, rollout errors and scores."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.viz.style import (
    BASELINE,
    as_output,
    colour,
    escape,
    metric_title,
    new_figure,
    rollout_title,
    trace_place,
)

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def plot_loss(models: Surrogate | Mapping[str, Surrogate]) -> Figure:
    """Validation loss (solid) and training loss (dotted) of a model, or of several by name."""
    named = by_name(models, Surrogate, "a model from train or load_model")
    return _losses({name: model.history for name, model in named.items()})


def live_loss(name: str = "") -> Callable[[pd.DataFrame], None]:
    """For `train(watch=live_loss())`: one loss figure, redrawn in place after each validation. `name` labels it."""
    display, handle = require("IPython.display", "notebooks").display, None

    def watch(history: pd.DataFrame) -> None:
        nonlocal handle
        bundle = as_output(_losses({name: history}))
        bundle["text/plain"] = f"Validation loss {history['validation'].iloc[-1]:.3g}"
        if handle:
            handle.update(bundle, raw=True)
        else:
            handle = display(bundle, raw=True, display_id=True)

    return watch


def plot_rollout(errors: pd.DataFrame | Mapping[str, pd.DataFrame]) -> Figure:
    """A `rollout_errors` table, or several by name: a panel for each equation, with persistence dashed."""
    tables = by_name(errors, pd.DataFrame, "a table from rollout_errors")
    for table in tables.values():
        _check_table(table, ["equation", "step", "value", "persistence"], "rollout_errors")
    equations = list(pd.concat(tables.values())["equation"].unique())
    figure = new_figure("Rollout error", equations)
    for panel, equation in enumerate(equations):
        parts = {name: table[table["equation"] == equation] for name, table in tables.items()}
        for index, (name, part) in enumerate(parts.items()):
            _line(figure, part["step"], part["value"], name or "model", {"color": colour(index)}, panel)
        longest = max(parts.values(), key=len)
        _line(
            figure, longest["step"], longest["persistence"], "persistence", {"color": BASELINE, "dash": "dash"}, panel
        )
    figure.update_xaxes(title="step").update_yaxes(title=rollout_title(pd.concat(tables.values())), col=1)
    return figure.update_yaxes(type="log")


def plot_scores(table: pd.DataFrame) -> Figure:
    """An `evaluate` table as bars: a panel for each task and metric, with persistence in grey. Lower is better."""
    _check_table(table, ["equation", "task", "metric", "value", "persistence"], "evaluate")
    table = table if "model" in table else table.assign(model="model")
    if table.duplicated(["model", "equation", "task", "metric"]).any():
        raise PdeTextError("The table scores one model, equation and task twice. Name each run in a `model` column.")
    parts, models = dict(list(table.groupby(["task", "metric"], sort=False))), list(table["model"].unique())
    titles = [f"{task.replace('_', ' ')}: {metric_title(metric)}" for task, metric in parts]
    figure = new_figure("Error, lower is better", titles)
    for panel, part in enumerate(parts.values()):
        for name, rows in part.groupby("model", sort=False):
            _bars(figure, rows, "value", name, colour(models.index(name)), panel)
        _bars(figure, part.drop_duplicates("equation"), "persistence", "persistence", BASELINE, panel)
        if not (part[["value", "persistence"]] <= 0).any(axis=None):
            figure.layout[f"yaxis{panel + 1}"].update(type="log", dtick=1)
    return figure.update_xaxes(type="category")


def by_name(given: Any, kind: Any, wanted: str) -> dict[str, Any]:
    named = {str(name): one for name, one in given.items()} if isinstance(given, Mapping) else {"": given}
    if not named or not all(isinstance(one, kind) for one in named.values()):
        raise PdeTextError(f"Expected {wanted}, or a dict of them by name, not {given!r:.80}.")
    return named


def _check_table(table: Any, columns: list[str], source: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns) or table.empty:
        raise PdeTextError(f"Expected a table from {source}, with at least one row and the columns {columns}.")


def _losses(histories: Mapping[str, pd.DataFrame]) -> Figure:
    figure = new_figure("Loss")
    for index, (name, history) in enumerate(histories.items()):
        for column, dash in (("validation", "solid"), ("train", "dot")):
            label = f"{name}, {column}" if name else column
            _line(figure, history["step"], history[column], label, {"color": colour(index), "dash": dash})
    return figure.update_xaxes(title="step").update_yaxes(title="loss", type="log", dtick="D2")


def _line(figure: Figure, x: pd.Series, y: pd.Series, name: str, line: dict[str, str], panel: int = 0) -> None:
    """A diverged curve ends in a cross at its last finite value."""
    values = y.to_numpy(float)
    finite = np.isfinite(values)
    crossed = np.append(finite[:-1] & ~finite[1:], False)
    marker = {"symbol": "x", "size": (10 * crossed).tolist(), "opacity": 1}
    shape = {"mode": "lines+markers", "marker": marker} if crossed.any() else {"mode": "lines"}
    figure.add_scatter(x=x, y=np.where(finite, values, np.nan), line=line, **shape, **trace_place(figure, name, panel))


def _bars(figure: Figure, rows: pd.DataFrame, column: str, name: str, fill: str, panel: int) -> None:
    equations, values = rows["equation"], rows[column]
    finite = np.isfinite(values.to_numpy(float))
    interval = None
    if column == "value" and "ci_low" in rows:
        interval = {"array": rows["ci_high"] - values, "arrayminus": values - rows["ci_low"]}
        interval |= {"color": "rgba(0, 0, 0, 0.25)", "thickness": 4, "width": 0}
    figure.add_bar(
        error_y=interval,
        x=[escape(name) + ("" if ok else "<br>(diverged)") for name, ok in zip(equations, finite, strict=True)],
        y=values.where(finite),
        text=[f"{value:.2g}" for value in values],
        textposition="outside",
        cliponaxis=False,
        marker_color=fill,
        **trace_place(figure, name, panel),
    )
