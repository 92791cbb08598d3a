"""A study's results beside the paper's."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdetext_lib.errors import PdeTextError
from pdetext_lib.viz.style import BASELINE, colour, escape, new_figure, rollout_title, trace_place

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

NOT_RUN = "not run"
COLUMNS = 3


def format_table(comparison: pd.DataFrame) -> pd.DataFrame:
    """A `beside_paper` table laid out as the paper does: mean ± standard deviation, with our seeds in brackets."""
    rows = {}
    for data, part in comparison.set_index("variant").groupby("data", sort=False):
        if part["paper"].notna().any():
            rows[data, "published"] = part.apply(lambda row: _spread(row["paper"], row["paper_std"]), axis=1)
        rows[data, "ours"] = part.apply(_ours, axis=1)
        if part["seeds"].any():
            rows[data, "persistence"] = part["persistence"].map("{:.3g}".format).where(part["seeds"] > 0, "")
    return pd.DataFrame(rows).T.rename_axis(columns=None)


def format_claims(judged: pd.DataFrame) -> pd.DataFrame:
    """A `judge_claims` table with each ratio beside its interval."""
    shown = judged[["claim", "ratio", "needs", "data"]].assign(
        published=list(map(_ratio, judged["paper"], judged["paper_low"], judged["paper_high"], strict=True)),
        ours=list(map(_ratio, judged["ours"], judged["low"], judged["high"], strict=True)),
        seeds=judged["seeds"],
        verdict=judged["verdict"],
    )
    return shown.set_index(["claim", "ratio", "needs", "data"])


def plot_table(comparison: pd.DataFrame, title: str = "", floors: pd.DataFrame | None = None) -> Figure:
    """A `beside_paper` table as bars, a panel for each dataset. `floors`, from `lowest_errors`, marks an ablation."""
    parts = dict(list(comparison.groupby("data", sort=False)))
    figure = new_figure(title, list(parts), COLUMNS, vertical_spacing=0.28)
    for panel, (data, part) in enumerate(parts.items()):
        labels, missing = part["variant"].map(escape), part["seeds"] == 0
        for name, legend, fill in (("paper", "published", BASELINE), ("ours", "ours", colour(0))):
            if part[name].notna().any():
                spread = {"array": part[f"{name}_std"], "thickness": 1, "width": 2}
                figure.add_bar(
                    x=labels,
                    y=part[name],
                    error_y=spread,
                    marker_color=fill,
                    offsetgroup=name,
                    **trace_place(figure, legend, panel),
                )
        figure.add_bar(
            x=labels,
            y=np.where(missing, 0, np.nan),
            text=np.where(missing, NOT_RUN, ""),
            textposition="outside",
            textangle=-90,
            constraintext="none",
            textfont={"size": 10, "color": colour(0)},
            hoverinfo="skip",
            offsetgroup="ours",
            **trace_place(figure, "ours", panel) | {"showlegend": False},
        )
        in_reach = part["persistence"] < 2 * part[["paper", "ours"]].max(axis=None)  # or it would flatten the bars
        marks = {"persistence": (labels, part["persistence"].where(in_reach), "#202124")}
        if floors is not None:
            own = floors[floors["equation"] == data]
            marks["lowest possible"] = (own["detail"].replace("", "equation"), own["value"], colour(1))
        for name, (x, y, ink) in marks.items():
            if y.notna().any():
                marker = {"symbol": "line-ew", "size": 18, "line": {"width": 2, "color": ink}}
                entry = trace_place(figure, name, panel)
                figure.add_scatter(x=x, y=y, mode="markers", marker=marker, cliponaxis=False, **entry)
    figure.update_xaxes(type="category", tickangle=90).update_yaxes(rangemode="nonnegative")
    return figure.update_layout(height=860)


def plot_study_rollouts(curves: pd.DataFrame) -> Figure:
    """`Study.rollouts()` as the paper's Figure 13: the mean over seeds, in a band of one standard deviation."""
    if curves.empty:
        return new_figure("Rollout error", [NOT_RUN]).update_layout(
            height=130, xaxis_visible=False, yaxis_visible=False
        )
    if curves.duplicated(["data", "encoder", "pretrain", "seed", "equation", "step"]).any():
        raise PdeTextError("These runs differ in more than data, encoder, pretrain and seed. Keep one setting's rows.")
    curves = curves.assign(variant=curves["encoder"].replace("none", "no text"))
    curves["variant"] += np.where(curves["pretrain"] == "", "", " + transfer")
    parts, variants = dict(list(curves.groupby("data", sort=False))), list(curves["variant"].unique())
    figure = new_figure("Rollout error", list(parts), COLUMNS)
    for panel, part in enumerate(parts.values()):
        for name, rows in part.groupby("variant", sort=False):
            seeds = rows.groupby(["step", "seed"])["value"].mean(skipna=False).groupby("step")
            mean, spread, ink = seeds.mean(skipna=False), seeds.std().fillna(0), colour(variants.index(name))
            entry = trace_place(figure, name, panel)
            figure.add_scatter(x=mean.index, y=mean, mode="lines", line_color=ink, **entry)
            edges = pd.concat([mean + spread, (mean - spread).clip(lower=mean / 100)[::-1]])
            band = {"mode": "none", "fill": "toself", "fillcolor": ink, "opacity": 0.15, "hoverinfo": "skip"}
            figure.add_scatter(x=edges.index, y=edges, **band, **entry | {"showlegend": False})
        still, dashes = part.groupby("step")["persistence"].mean(), {"color": BASELINE, "dash": "dash"}
        figure.add_scatter(
            x=still.index, y=still, mode="lines", line=dashes, **trace_place(figure, "persistence", panel)
        )
    figure.update_xaxes(title="step").update_yaxes(title=rollout_title(curves), col=1)
    return figure.update_yaxes(type="log")


def _spread(mean: float, std: float) -> str:
    return "diverged" if np.isnan(mean) else f"{mean:.3g}" if np.isnan(std) else f"{mean:.3g} ± {std:.2g}"


def _ratio(ratio: float, low: float, high: float) -> str:
    if np.isnan(ratio):
        return "–"
    return f"{ratio:.2f}" if np.isnan(low) else f"{ratio:.2f} ({low:.2f} to {high:.2f})"


def _ours(row: pd.Series) -> str:
    return f"{_spread(row['ours'], row['ours_std'])} ({row['seeds']})" if row["seeds"] else NOT_RUN
