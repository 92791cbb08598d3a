"""The model card's errors, refusals and calibration plot: python -m benchmarks.shipped

The solver's answers are kept in data/, so the command carries on where it stopped.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import torch

import pdetext_lib as pt
from benchmarks.cases import GRIDS, SETS, Name, case, truth
from pdetext_lib.metrics import relative_l2, spread_error

TRUTHS = Path("data/shipped-truths")
FIGURE = Path("docs/images/calibration.png")


def main(*, samples: int = 30, model: Path | None = None, workers: int = 1, device: str = "cpu") -> None:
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
    import plotly.io

    labels = {"bound": "Stated bound", "error": "True spread error", "set": ""}
    figure = px.scatter(table, "bound", "error", "set", log_x=True, log_y=True, labels=labels, opacity=0.6)
    figure.update_traces(marker_size=4)
    figure.add_scatter(x=[2e-4, 1], y=[2e-4, 1], mode="lines", line_color="gray", name="error = bound")
    figure.update_layout(template="simple_white", width=640, height=420, margin={"t": 10, "r": 10})
    figure.update_xaxes(range=[-3.7, 0.3], dtick=1).update_yaxes(range=[-4.3, 0.3], dtick=1)
    plotly.io.defaults.mathjax = None  # which would be fetched from the network
    figure.write_image(FIGURE)


if __name__ == "__main__":
    cyclopts.run(main)
