"""Any study's results as a figure and as a LaTeX table, both with the spread over seeds."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.studies.seeds import SETTINGS, by_seed
from pdetext_lib.viz.style import BASELINE, colour, escape, metric_title, new_figure, trace_place

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

COLUMNS = 3
MOST_PANELS = 60
OFTEN_IMPLIED = ("language_model", "learning_rate")  # by the encoder and the model
SELF_EVIDENT = ("data", "model", "encoder", "task", "loss")  # their values need no name beside them
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"}
LATEX |= {sign: "{" + sign + "}" for sign in "[]*("}  # first in a row, they would be options of the line before


def plot_study(results: pd.DataFrame, by: str | Sequence[str] | None = None, title: str = "") -> Figure:
    """Each setting's mean error, with a dot for each seed and a bar of one standard deviation.

    by: the settings to compare; by default, all that vary. The others that vary, and the measures, each get a panel.
    """
    runs, _ = _labelled(results, by)
    panels = dict(list(runs.groupby(["group", "measure", "metric"], sort=False)))
    if len(panels) > MOST_PANELS:
        raise PdeTextError(f"That would be {len(panels)} panels, and the limit is {MOST_PANELS}. Keep fewer rows.")
    titles = [f"{group}: {_spoken(measure)}" for group, measure, _ in panels]
    rows = math.ceil(len(panels) / COLUMNS)
    figure = new_figure(title, titles, COLUMNS, horizontal_spacing=0.1, vertical_spacing=0.35 / rows)
    first_alike: dict[tuple[str, ...], int] = {}  # panels of the same data and measure share a scale
    for panel, ((_, measure, metric), part) in enumerate(panels.items()):
        _draw_panel(figure, panel, part)
        axis = figure.layout[f"yaxis{panel + 1}"].update(title=escape(metric_title(metric)), rangemode="tozero")
        first = first_alike.setdefault((measure, metric, *part["data"].unique()), panel)
        if first != panel:
            axis.matches = f"y{first + 1}"
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "yref": "container"}
    return figure.update_layout(height=80 + 340 * rows, legend=legend)


def latex_table(results: pd.DataFrame, by: str | Sequence[str] | None = None) -> str:
    """A `tabular` of the mean ± standard deviation over seeds, each column's lowest in bold. It needs booktabs.

    by: the settings that make the rows; by default, all that vary. The others, and the measures, make the columns.
    """
    runs, compared = _labelled(results, by)
    seeds = runs.groupby(["setting", "group", "measure", "metric"]).size()
    measures = [""]
    columns: list[pd.DataFrame] = []
    for (measure, metric), part in runs.groupby(["measure", "metric"], sort=False):
        columns += [column for _, column in part.groupby("group", sort=False)]
        heading = _latex(f"{_spoken(measure)}, {metric_title(metric)}")
        measures.append(rf"\multicolumn{{{part['group'].nunique()}}}{{c}}{{{heading}}}")
    rows = {setting: [_latex(setting)] for setting in runs["setting"].unique()}
    persistence = ["persistence"]
    for part in columns:
        values = dict(list(part.groupby("setting")["value"]))
        lowest = part.groupby("setting")["value"].mean(skipna=False).min()
        for setting, row in rows.items():
            row.append(_entry(values[setting], lowest, seeds.max()) if setting in values else "--")
        persistence.append(f"${_number(part['persistence'].mean())}$")
    groups = [_latex(column["group"].iloc[0]) for column in columns]
    lines = [
        f"% Mean and standard deviation over seeds: {seeds.max()}, or as many as stand in brackets.",
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        _line(measures),
        _line([_latex(", ".join(map(_spoken, compared))), *groups]),
        r"\midrule",
        *map(_line, rows.values()),
        r"\midrule",
        _line(persistence),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _labelled(results: pd.DataFrame, by: str | Sequence[str] | None) -> tuple[pd.DataFrame, list[str]]:
    """The runs, with a `setting` that names what is compared and a `group` that names all else that varies."""
    runs = by_seed(results)
    if runs.empty:
        raise PdeTextError("No run in this table has finished.")
    varying = _varying(runs)
    if by is None:
        compared = [name for name in varying if name not in ("data", "task")] or ["model"]
    else:
        listed = by if isinstance(by, list | tuple) and by else [by]
        compared = [check_choice("setting", name, [one for one in SETTINGS if one in runs]) for name in listed]
    others = [name for name in dict.fromkeys(["data", *varying]) if name not in compared]
    if runs.groupby("measure")["task"].nunique().max() == 1:  # the measures tell the tasks apart
        others = [name for name in others if name != "task"]
    elif by is None:
        compared.append(others.pop(others.index("task")))
    labels = {"setting": _labels(runs, compared), "group": _labels(runs, others)}
    return runs.assign(**labels), compared


def _varying(runs: pd.DataFrame) -> list[str]:
    names = [name for name in SETTINGS if name in runs and runs[name].nunique(dropna=False) > 1]
    for implied in OFTEN_IMPLIED:
        rest = [name for name in names if name != implied]
        if rest and len(runs.drop_duplicates(rest)) == len(runs.drop_duplicates(names)):
            names = rest
    return names


def _labels(runs: pd.DataFrame, names: list[str]) -> list[str]:
    labels = []
    for run in runs.to_dict("records"):
        words = [_words(name, run[name]) for name in names]
        labels.append(", ".join(filter(None, words)) or "default")
    return labels


def _words(name: str, value: Any) -> str:
    if (name, value) == ("encoder", "none"):
        return "no text"
    if (name, value) == ("detail", ""):
        return "equation only"
    if pd.isna(value) or value in ("", "{}"):
        return ""
    return str(value) if name in SELF_EVIDENT else f"{_spoken(name)} {value}"


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def _draw_panel(figure: Figure, panel: int, runs: pd.DataFrame) -> None:
    values = runs.groupby("setting", sort=False)["value"]
    means = values.mean(skipna=False)
    places = list(range(len(means)))
    figure.add_scatter(
        x=places,
        y=means,
        error_y={"array": values.std(skipna=False), "thickness": 1.5, "width": 5},
        mode="markers",
        marker={"color": colour(0), "size": 9},
        **trace_place(figure, "mean ± standard deviation", panel),
    )
    figure.add_scatter(
        x=values.ngroup() + 0.15,
        y=runs["value"],
        hovertext=[f"seed {seed}" for seed in runs["seed"]],
        mode="markers",
        marker={"color": colour(1), "size": 5},
        **trace_place(figure, "one seed", panel),
    )
    ends = [-0.5, len(means) - 0.5]
    persistence = runs["persistence"].mean()
    in_reach = persistence < 2 * runs["value"].max()  # or it would flatten the rest
    if in_reach:
        line = {"color": BASELINE, "dash": "dash"}
        entry = trace_place(figure, "persistence", panel)
        figure.add_scatter(x=ends, y=[persistence] * 2, mode="lines", line=line, **entry)
    ticks = [escape(setting) + ("" if math.isfinite(mean) else " (diverged)") for setting, mean in means.items()]
    figure.layout[f"xaxis{panel + 1}"].update(tickvals=places, ticktext=ticks, range=ends, showgrid=False)


def _entry(values: pd.Series, lowest: float, seeds: int) -> str:
    mean = values.mean(skipna=False)
    if not math.isfinite(mean):
        return "diverged"
    text = _number(mean)
    if text == _number(lowest):
        text = rf"\mathbf{{{text}}}"
    if len(values) > 1:
        text += rf" \pm {_number(values.std(), 2)}"
    return f"${text}$" if len(values) == seeds else f"${text}$ ({len(values)})"


def _number(value: float, digits: int = 3) -> str:
    mantissa, _, exponent = f"{value:#.{digits}g}".partition("e")
    mantissa = mantissa.removesuffix(".")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def _latex(text: str) -> str:
    """Text that LaTeX prints as typed."""
    printable = "".join(LATEX.get(sign, sign) if sign.isprintable() else " " for sign in text)
    return re.sub("-(?=-)", "-{}", printable)


def _line(entries: list[str]) -> str:
    return " & ".join(entries) + r" \\"
