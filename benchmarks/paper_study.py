"""Run the paper's study, the most telling cells first, and bring the stored tables and docs/paper-claims.md up to date.

python benchmarks/paper_study.py --minutes 180          # stop it at any time; the same command carries on
python benchmarks/paper_study.py --minutes 0 --probes   # no training: the floors and the embedding probes
"""

import time
from pathlib import Path

import cyclopts
import pandas as pd

import pdetext_lib as pt
from pdetext_lib import studies
from pdetext_lib.files import write_whole
from pdetext_lib.studies.embeddings import UNTRAINED
from pdetext_lib.studies.paper import BUDGET, COMBINED, LEVELS, RESULTS
from pdetext_lib.viz.studies import format_claims

ROOT = Path(__file__).parents[1]
PROBED = 150  # samples of each equation
PUBLISH_SECONDS = 60


def main(
    *,
    minutes: float,
    probes: bool = False,
    steps: int = 1000,
    batch_size: int = 8,
    at_once: int = 1,
    cluster: str | None = None,
    data: Path = ROOT / "data/paper-suite",
    runs: Path = ROOT / "runs/paper-study",
    results: Path = RESULTS,
    page: Path = ROOT / "docs/paper-claims.md",
) -> None:
    """Train the cells that have no stored result.

    Parameters
    ----------
    minutes: Stop at the first validation after this long, by the clock.
    probes: First recompute the floors and the embedding probes.
    at_once: How many runs share the GPU.
    cluster: A Dask scheduler's address.
    data: The paper suite, generated there if need be.
    results: The folder of the tables. It holds one budget, so give another budget a folder and a page of its own.
    page: The Markdown page whose marked tables are rewritten.
    """
    suite = pt.generate("paper", samples=1000, seed=0, path=data, cluster=cluster)
    if probes or read("paper_floors", results).empty:
        write(studies.lowest_errors(suite), "paper_floors", results)
    if probes:
        measure_probes(suite, results)
    done = read("paper_runs", results)
    if len(done) and (done[list(BUDGET)] != [steps, batch_size]).any(axis=None):
        raise pt.PdeTextError(f"{results} holds runs of another budget. Pass --results, or delete its paper_r*.csv.")
    cells, known = studies.paper_cells(steps=steps, batch_size=batch_size), set(done.get("run", ()))
    waiting = [cell for cell in cells if cell.name not in known]
    study = studies.Study(waiting, studies.paper_datasets(suite), runs)
    published = time.monotonic()

    def publish_when_due(study: studies.Study) -> None:
        nonlocal published
        if time.monotonic() > published + PUBLISH_SECONDS:
            update(study, results, page, len(cells))
            published = time.monotonic()

    try:
        study.run(cluster, minutes=minutes, at_once=at_once, watch=publish_when_due)
    finally:
        update(study, results, page, len(cells))
    print(studies.budget_of(read("paper_runs", results)))


def measure_probes(suite: pt.Dataset, results: Path) -> None:
    data = suite.select(equations=COMBINED).select(samples=slice(PROBED * len(COMBINED)))
    coefficients, near_heat = [], []
    for encoder in UNTRAINED:
        for detail in ("BC", "BCQ"):
            embeddings, about = studies.embed(data, encoder, detail), {"encoder": encoder, "detail": detail}
            coefficients += [about | row for row in embeddings.probe().to_dict("records")]
            near_heat.append(about | embeddings.near_heat())
    write(pd.DataFrame(coefficients), "probe_coefficients", results)
    write(pd.DataFrame(near_heat), "probe_near_heat", results)


def update(study: studies.Study, results: Path, page: Path, total: int) -> None:
    """Add the newly finished runs to the tables; stored rows stay as they are."""
    scores = study.results().query("status == 'finished'").drop(columns="error")
    curves = study.rollouts()[
        ["run", "data", "encoder", "pretrain", "seed", "equation", "step", "value", "persistence"]
    ]
    for name, new in (("paper_rollouts", curves), ("paper_runs", scores)):
        old = read(name, results)
        write(pd.concat([old, new[~new["run"].isin(old["run"])]]) if len(old) else new, name, results)
    text = page.read_text() if page.exists() else ""
    for name, content in sections(results, total).items():
        start, end = f"<!-- {name}: written by benchmarks/paper_study.py -->\n", f"<!-- end of {name} -->\n"
        before, _, rest = text.partition(start)
        text = f"{before}{start}{content}\n{end}{rest.partition(end)[2]}"
    write_whole(page, text.encode())


def sections(results: Path, total: int) -> dict[str, str]:
    runs = read("paper_runs", results)
    claims = format_claims(studies.judge_claims(runs)).reset_index()
    claims["claim"] += " (" + claims.pop("ratio") + ": " + claims.pop("needs") + ")"
    claims["claim"] = claims["claim"].mask(claims["claim"].duplicated(), "")
    count = f"The grid has {total} runs. Stored are {studies.budget_of(runs)}" if len(runs) else "No run is stored."
    parts = {"claims": f"{count}\n\n{markdown(claims.rename(columns=str.capitalize))}"}
    if len(floors := read("paper_floors", results)):
        wide = floors.pivot(index="equation", columns="detail", values="value")[list(LEVELS.values())]
        parts["floors"] = markdown(wide.set_axis(list(LEVELS), axis=1).rename_axis("data").reset_index())
    if len(probes := read("probe_coefficients", results)):
        wide = probes.query("detail == 'BCQ'").pivot_table("r2", ["equation", "parameter"], "encoder", sort=False)
        parts["probes"] = markdown(wide.reset_index())
        parts["near heat"] = markdown(read("probe_near_heat", results))
    return parts


def markdown(table: pd.DataFrame) -> str:
    cells = table.map(lambda value: "–" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else value)
    lines = [cells.columns, ["---"] * cells.shape[1], *cells.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def read(name: str, results: Path) -> pd.DataFrame:
    return studies.stored(name, results) if (results / f"{name}.csv").exists() else pd.DataFrame()


def write(table: pd.DataFrame, name: str, results: Path) -> None:
    write_whole(results / f"{name}.csv", table.to_csv(index=False, float_format="%.5g").encode())


if __name__ == "__main__":
    cyclopts.run(main)
