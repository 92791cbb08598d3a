"""A grid of runs that can be stopped, resumed, extended and spread over a cluster."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice, check_count, check_number
from pdetext_lib.evaluation import METRICS
from pdetext_lib.files import as_path, writing
from pdetext_lib.studies.cells import CONFIG, Cell
from pdetext_lib.studies.jobs import FAILED, FINISHED, CellJob
from pdetext_lib.surrogate.provenance import data_digests
from pdetext_lib.training.fitness import check_dataset
from pdetext_lib.workers import on_cluster, rank_count

SCORES = ["equation", "measure", "metric", "value", "persistence", "samples"]
BUDGET = ["train_samples", "weights", "seconds", "hardware"]
CURVES = ["equation", "step", "value", "persistence"]
MOST_AT_ONCE = 16


class Study:
    """`cells` come from `grid`, and name their data among `datasets`. Each run gets a folder under `path`.

    A run that others start from is added ahead of them. `test_samples` limits the trajectories of each equation
    that score next steps and rollouts, which take 100 and 40 predictions each. `metric` is `evaluate`'s.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        datasets: Mapping[str, Dataset],
        path: str | Path,
        *,
        test_samples: int | None = None,
        metric: str | None = None,
    ) -> None:
        if not isinstance(cells, Sequence) or not all(isinstance(cell, Cell) for cell in cells):
            raise PdeTextError("A study takes a list of cells, such as grid('heat', encoder=['none', 'sentence']).")
        if not isinstance(datasets, Mapping):
            raise PdeTextError("Give the datasets by name, such as {'heat': data}.")
        self.path = as_path(path).absolute()
        scoring = {
            "samples": None if test_samples is None else check_count("test_samples", test_samples),
            "metric": None if metric is None else check_choice("metric", metric, METRICS),
        }
        ordered = dict.fromkeys(one for cell in cells for one in (cell.parent, cell) if one)
        digests = {}
        for name in dict.fromkeys(cell.data for cell in ordered):
            data = datasets[check_choice("dataset", name, datasets)]
            check_dataset(data)
            digests[name] = data_digests(data, "BCQ" if data.captions or data.describe_row else None)
        self.jobs: dict[Cell, CellJob] = {}
        for cell in ordered:
            parent = self.jobs[cell.parent] if cell.parent else None
            self.jobs[cell] = CellJob(cell, datasets[cell.data], digests[cell.data], self.path, scoring, parent)

    def run(
        self,
        cluster: Any = None,
        *,
        minutes: float | None = None,
        at_once: int = 1,
        progress: bool = True,
        watch: Callable[[Study], None] | None = None,
    ) -> pd.DataFrame:
        """Do, in order, every run that has not finished, and return `results()`.

        cluster: a Dask client or a scheduler's address. Its workers must see the same data and `path`.
        minutes: stop at the first validation after this long.
        at_once: how many runs share this process's GPU. Small models leave most of one idle.
        watch: called with the study after each run.
        """
        if cluster is None and rank_count() > 1:
            raise PdeTextError("torchrun cannot share a study. Start it with python; cluster= spreads its runs.")
        if check_count("at_once", at_once) > (MOST_AT_ONCE if cluster is None else 1):
            raise PdeTextError(f"at_once is limited to {MOST_AT_ONCE}. On a cluster, give the workers threads instead.")
        deadline = math.inf if minutes is None else time.time() + 60 * check_number("minutes", minutes, at_least=0)
        waiting = [job for job in self.jobs.values() if job.record()["status"] != FINISHED]
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        total = len(self.jobs)
        with tqdm(total=total, initial=total - len(waiting), desc="Study", unit="run", disable=not progress) as bar:
            for _ in _executed(waiting, deadline, cluster, at_once):
                if watch:
                    watch(self)
                if time.time() > deadline and cluster is None and at_once == 1:
                    break
                bar.update()
        if failed := [job for job in waiting if job.record()["status"] == FAILED]:
            first = f"{failed[0].cell.name}, with {failed[0].record()['error']}"
            warnings.warn(f"{len(failed)} of {total} runs failed; the first is {first}", stacklevel=2)
        return self.results()

    def results(self) -> pd.DataFrame:
        """A row for each run, equation and measure. A run that failed or was not run has one row, with no value."""
        rows = []
        for cell, job in self.jobs.items():
            record = job.record()
            about = {"run": cell.name, "status": record["status"], "error": record.get("error")}
            rows += [cell.config | about | record.get("budget", {}) | score for score in record.get("scores", [{}])]
        return pd.DataFrame(rows, columns=[*CONFIG, "status", *SCORES, *BUDGET, "run", "error"])

    def rollouts(self) -> pd.DataFrame:
        """The error after each autoregressive step, for the finished runs that take steps."""
        rows = [
            cell.config | {"run": cell.name} | point
            for cell, job in self.jobs.items()
            for point in job.record().get("curves", [])
        ]
        return pd.DataFrame(rows, columns=[*CONFIG, *CURVES, "run", "metric"])


def _executed(jobs: list[CellJob], deadline: float, cluster: Any, at_once: int) -> Iterator[None]:
    run = partial(CellJob.run, deadline=deadline)
    if cluster is None:
        yield from map(run, jobs) if at_once == 1 else _in_threads(run, jobs, at_once)
        return
    for transferring in (False, True):
        if wave := [job for job in jobs if bool(job.parent) == transferring]:
            yield from on_cluster(run, wave, cluster, lost=CellJob.fail)


def _in_threads(run: Callable[[CellJob], None], jobs: list[CellJob], count: int) -> Iterator[None]:
    futures: dict[Cell, Future[None]] = {}

    def after_its_parent(job: CellJob) -> None:
        if job.cell.parent in futures:
            futures[job.cell.parent].result()
        run(job)

    pool = ThreadPoolExecutor(count)
    try:
        for job in jobs:
            futures[job.cell] = pool.submit(after_its_parent, job)
        for future in as_completed(futures.values()):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
