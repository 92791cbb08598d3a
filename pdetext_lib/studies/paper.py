"""The study of Lorsung and Barati Farimani (arXiv 2410.01137): its tables, their runs, and its figures beside ours."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.problems.descriptions import DETAILS
from pdetext_lib.studies.cells import Cell
from pdetext_lib.studies.seeds import summarise

RESULTS = Path(__file__).parents[1] / "results"
STORED = ("paper_published", "paper_runs", "paper_rollouts", "paper_floors", "probe_coefficients", "probe_near_heat")
COMBINED = ["heat", "burgers", "navier_stokes"]
DATA = [*COMBINED, "shallow_water", "combined"]
PAPER_METRICS = {"relative_l2", "accumulated_mse"}
BUDGET = ("steps", "batch_size")


class Table(NamedTuple):
    measure: str
    variants: dict[str, dict[str, Any]]  # each one's label, and how its cell differs from the default
    data: list[str] = DATA

    def cell(self, data: str, variant: str, **settings: Any) -> Cell:
        task = "next_step" if self.measure == "rollout" else self.measure
        return Cell(data, task=task, **self.variants[variant], **settings)


ENCODINGS = {
    f"{'no text' if encoder == 'none' else encoder}{suffix}": {"encoder": encoder, "pretrain": pretrain}
    for suffix, pretrain in (("", ""), (" + transfer", "combined"))
    for encoder in ("none", "constant", "sentence", "tokenizer", "llm")
}
LEVELS = {detail or "equation": detail for detail in DETAILS}
TABLES = {
    **{measure: Table(measure, ENCODINGS) for measure in ("fixed_future", "next_step", "rollout")},
    **{
        f"ablation_{encoder}": Table("fixed_future", {k: {"encoder": encoder, "detail": v} for k, v in LEVELS.items()})
        for encoder in ("sentence", "llm", "numeric")
    },
    "backbones": Table(
        "fixed_future",
        {
            f"{name}, {text}": {"model": model, **ENCODINGS[text]}
            for model, name in (("paper", "FactFormer"), ("fno", "FNO"), ("deeponet", "DeepONet"))
            for text in ("no text", "sentence")
        },
        COMBINED,
    ),
    "lora": Table("fixed_future", {"frozen": {"encoder": "sentence"}, "lora": {"encoder": "lora"}}, COMBINED),
}


def paper_datasets(suite: Dataset) -> dict[str, Dataset]:
    """Each equation of a generated suite on its own, and "combined": all but shallow water."""
    present = list(suite.parameters["equation"].unique())
    parts = {name: [name] for name in present} | {"combined": [name for name in COMBINED if name in present]}
    return {name: suite.select(equations=equations) for name, equations in parts.items() if equations}


def stored(name: str, folder: Path = RESULTS) -> pd.DataFrame:
    """One of the tables that ship with the kit; see `STORED`. `benchmarks/paper_study.py` writes ours."""
    file = folder / f"{check_choice('stored table', name, STORED)}.csv"
    return pd.read_csv(file, dtype={"detail": str, "pretrain": str}).fillna({"detail": "", "pretrain": ""})


def beside_paper(table: str, results: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each cell of one of `TABLES`: the paper's mean and spread, and ours. By default, ours are the stored ones."""
    layout = TABLES[check_choice("table", table, TABLES)]
    summary = summarise(stored("paper_runs") if results is None else results)
    if not set(summary.get("metric", ())) <= PAPER_METRICS:
        raise PdeTextError("The paper's tables need its own metric. Give the Study metric='relative_l2'.")
    keys = ["data", "model", "encoder", "detail", "task", "pretrain"]
    cells = pd.DataFrame(
        {"variant": variant} | layout.cell(data, variant).config for data in layout.data for variant in layout.variants
    )
    ours = cells[["variant", *keys]].merge(summary[summary["measure"] == layout.measure], on=keys)
    if len(ours.drop_duplicates(list(BUDGET))) > 1 or ours.duplicated(["data", "variant"]).any():
        raise PdeTextError("These results mix budgets, sizes or language models. Keep the rows of one of each.")
    published = stored("paper_published").query("table == @table").rename(columns={"mean": "paper", "std": "paper_std"})
    ours = ours.rename(columns={"mean": "ours", "std": "ours_std"})
    return (
        cells[["data", "variant"]]
        .merge(published[["data", "variant", "paper", "paper_std"]], how="left")
        .merge(ours[["data", "variant", "ours", "ours_std", "seeds", "persistence"]], how="left")
        .fillna({"seeds": 0})
        .astype({"ours": float, "ours_std": float, "seeds": int, "persistence": float})
    )


def budget_of(results: pd.DataFrame) -> str:
    """A sentence on what the finished runs cost."""
    runs = results[results["status"] == "finished"].drop_duplicates("run")
    if runs.empty:
        return "No run has finished."
    budgets = " or ".join(f"{steps:,} steps of batch {size}" for steps, size in runs.groupby(list(BUDGET)).groups)
    machines = "; ".join(runs["hardware"].unique())
    return f"{len(runs)} runs of {budgets}, which took a median of {runs['seconds'].median():.0f} s each ({machines})."
