"""The model card's tables and figures.

python -m benchmarks.shipped score     # errors, refusals and the bound; resumable
python -m benchmarks.shipped speed     # error against time, beside the solver on coarse grids
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cyclopts import App

import pdetext_lib as pt
from benchmarks.cases import SETS, Name, case, ends, truth
from pdetext_lib.metrics import relative_l2, spread_error

app = App(help=__doc__)
TRUTHS, IMAGES = Path("data/shipped-truths"), Path("docs/images")
GRIDS = {"navier_stokes": (24, 32, 48, 64, 96, 128), "shallow_water": (64, 128)}
MODES = (8, 12, 16, 24, 32, 48)


@app.command
def score(*, samples: int = 100, model: Path | None = None, workers: int = 1, device: str = "cpu") -> None:
    """`samples` of each kind in each set. The `workers` and the `device` are the solver's."""
    names = [Name(name, kind, number) for number in range(samples) for name, kinds in SETS.items() for kind in kinds]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        truths = list(pool.map(partial(truth, folder=TRUTHS, device=device), names))
    shipped = pt.load_model(model, device="cpu")
    rows = []
    for name, frames in zip(names, truths, strict=True):
        if frames is not None:
            rows.append(name._asdict() | _scores(shipped, name, frames))
    table = pd.DataFrame(rows)
    table.to_csv(TRUTHS / "scores.csv", index=False)
    print(table.groupby(["set", "kind"], sort=False).apply(_summary).round(4).to_string())
    print(table.groupby("set", sort=False).apply(_summary).round(4).to_string())
    scalars = table[(table["set"] == "held out") & ~table["kind"].isin(GRIDS)]
    print("Held-out scalars:", _summary(scalars).round(4).to_dict())
    _plot_calibration(table[table["set"] != "paper suite"])


@app.command
def speed(*, samples: int = 15) -> None:
    """Medians over held-out problems, in CPU time on one thread, each from a new `Problem` to its last frame."""
    torch.set_num_threads(1)
    shipped, rows = pt.load_model(device="cpu"), []
    for kind in SETS["held out"]:
        for name in (Name("held out", kind, number) for number in range(samples)):
            if (frames := truth(name, TRUTHS)) is None:
                continue
            drawn = case(name)
            methods = {"model": partial(shipped.predict, *drawn, extrapolate=True)}
            methods |= {str(grid): partial(ends, drawn, grid) for grid in GRIDS.get(kind, MODES)}  # type: ignore[misc]
            for label, method in methods.items():
                started = time.process_time()
                try:
                    field = np.asarray(method()).reshape(-1, *frames.shape[1:])[-1]
                except pt.PdeTextError:
                    field = np.full_like(frames[0], np.inf)
                rows.append([kind, label, 1000 * (time.process_time() - started), _errors(field, frames)["error"]])
    table = pd.DataFrame(rows, columns=["kind", "method", "milliseconds", "error"])
    medians = table.groupby(["kind", "method"], sort=False).median().reset_index()
    print(medians.round(4).to_string(index=False))
    _plot_speed(medians)


def _scores(model: pt.GeneralModel | pt.Surrogate, name: Name, frames: np.ndarray) -> dict[str, float]:
    """A declined problem is scored too, as `extrapolate` answers it."""
    for extrapolate in (False, True):
        try:
            field = model.predict(*case(name), extrapolate=extrapolate)
        except pt.PdeTextError:
            continue
        return _errors(field.to_numpy(), frames) | {"bound": field.attrs["error_bound"], "answered": not extrapolate}
    return {"error": np.inf, "relative_l2": np.inf, "bound": np.inf, "answered": False}


def _errors(field: np.ndarray, frames: np.ndarray) -> dict[str, float]:
    predicted, first, last = (torch.tensor(each, dtype=torch.float64)[..., None] for each in (field, *frames))
    return {"error": spread_error(predicted, last, first).item(), "relative_l2": relative_l2(predicted, last).item()}


def _summary(table: pd.DataFrame) -> pd.Series:
    answers = table[table["answered"]]
    return pd.Series(
        {
            "problems": len(table),
            "median": table["error"].median(),
            "nine in ten": table["error"].quantile(0.9, interpolation="higher"),
            "answered": table["answered"].mean(),
            "answers over 0.25": (answers["error"] > 0.25).mean(),
            "bound holds": (answers["error"] <= answers["bound"]).mean(),
            "bound / error": (answers["bound"] / answers["error"]).median(),
            "mean relative L2": table["relative_l2"].mean(),
        }
    )


def _plot_calibration(table: pd.DataFrame) -> None:
    import plotly.express as px

    labels = {"bound": "Stated bound", "error": "True spread error", "set": ""}
    figure = px.scatter(table, "bound", "error", "set", log_x=True, log_y=True, labels=labels, opacity=0.6)
    figure.update_traces(marker_size=4)
    figure.add_scatter(x=[2e-4, 1], y=[2e-4, 1], mode="lines", line_color="gray", name="error = bound")
    figure.update_layout(template="simple_white", width=640, height=420, margin={"t": 10, "r": 10})
    figure.update_xaxes(range=[-3.7, 0.3], dtick=1).update_yaxes(range=[-4.3, 0.3], dtick=1)
    _save(figure, "calibration.png")


def _plot_speed(medians: pd.DataFrame) -> None:
    import plotly.express as px

    medians = medians.assign(who=np.where(medians["method"] == "model", "The model", "The solver, on coarse grids"))
    labels = {"milliseconds": "CPU ms", "error": "Spread error", "who": ""}
    options = {"facet_col": "kind", "facet_col_wrap": 4, "log_x": True, "log_y": True, "markers": True}
    figure = px.line(medians, "milliseconds", "error", color="who", labels=labels, **options)
    figure.for_each_annotation(lambda title: title.update(text=title.text.partition("=")[2].replace("_", " ")))
    legend = {"orientation": "h", "y": -0.18}
    figure.update_layout(template="simple_white", width=860, height=460, margin={"t": 30, "r": 10}, legend=legend)
    figure.update_xaxes(dtick=1).update_yaxes(dtick=1, range=[-4, 0])
    _save(figure, "error-against-time.png")


def _save(figure: object, name: str) -> None:
    import plotly.io

    plotly.io.defaults.mathjax = None  # which would be fetched from the network
    plotly.io.write_image(figure, IMAGES / name)


if __name__ == "__main__":
    app()
