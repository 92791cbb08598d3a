"""Simulate a suite of trajectories into a store."""

import atexit
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from pdetext_lib.data import store
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN, family
from pdetext_lib.equations.custom import Equation
from pdetext_lib.equations.solving import BACKENDS, check_size, solve_batch
from pdetext_lib.equations.system import SUITES, Family, Job, System
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.files import as_path, check_settings, holds_other_files, locked
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.workers import on_cluster, on_cores, ranks_in_turn

WORTH_COMPILING = 150  # trajectories of one equation
GPU_BATCH = 128
MAX_SAMPLES = 1_000_000


@dataclass(frozen=True)
class Plan:
    """Everything a worker needs. The equations take turns: row r is sample r // n of equation r % n."""

    families: list[Family]
    settings: dict[str, Any]
    chunks: store.Chunks
    device: str | None
    compile: bool

    def draw(self, row: int) -> tuple[System, np.random.Generator]:
        index, turn = divmod(row, len(self.families))
        suite, kind = self.settings["suite"], self.families[turn]
        rng = np.random.default_rng([self.settings["seed"], zlib.crc32(f"{suite} {kind.name}".encode()), index])
        return kind.draw(rng, suite), rng

    def __call__(self, rows: list[int]) -> int:
        """Solve and store some rows of one equation."""
        drawn = list(map(self.draw, rows))
        systems = [system for system, _ in drawn]
        initials = [system.draw_initial(rng, self.settings["suite"]) for system, rng in drawn]
        times = np.linspace(0, systems[0].duration, self.settings["frames"])
        job = Job(times, self.settings["resolution"], compile=self.compile)
        solutions = solve_batch(systems, initials, job, backend=self.settings["backend"], device=self.device)
        for row, frames in zip(rows, solutions, strict=True):
            self.chunks.write(row, frames)
        return len(rows)


def generate(
    suite: str = "paper",
    equations: Sequence[str | Equation] | str | Equation | None = None,
    samples: int = 1000,
    seed: int = 0,
    path: str | Path | None = None,
    *,
    resolution: int = 64,
    frames: int = 101,
    backend: str = "torch",
    device: str | None = None,
    cluster: Any = None,
    progress: bool = True,
) -> Dataset:
    """Simulate `samples` trajectories of each equation (by default, all four) into the folder `path`.

    A finished store is reused and an interrupted one resumed. Without `path`, the data last until Python exits.
    `cluster` is a Dask client or a scheduler's address; its workers must see the same `path`.
    """
    families = _families(equations)
    if check_count("samples", samples) > MAX_SAMPLES:
        raise PdeTextError(f"samples is limited to {MAX_SAMPLES:,} an equation, not {samples:,}.")
    if check_choice("backend", backend, BACKENDS) == "py-pde":
        for kind in families:
            check_choice("equation for the py-pde backend", kind.name, ("heat", "burgers"))
    settings = {
        "pdetext_format": store.FORMAT_VERSION,
        "suite": check_choice("suite", suite, SUITES),
        "equations": [kind.name for kind in families],
        "samples": int(samples),
        "seed": check_count("seed", seed, at_least=0),
        "frames": check_count("frames", frames, at_least=2),
        "resolution": int(check_size(resolution, frames)),
        "channels": list(families[0].channels),
        "backend": backend,
        "definitions": {kind.name: kind.definition for kind in families if isinstance(kind, Equation)},
    }
    on_gpu = cluster is None and choose_device(device).type == "cuda"
    folder = _scratch_folder() if path is None else as_path(path)
    chunks = store.chunks_of(folder, settings)
    with ranks_in_turn(folder):
        if _needs_work(folder, settings):
            with locked(folder):
                if _needs_work(folder, settings):
                    missing = chunks.missing()
                    _check_space(folder, len(missing) * chunks.chunk_bytes)
                    store.begin(folder, settings)
                    plan = Plan(families, settings, chunks, device, len(missing) >= WORTH_COMPILING * len(families))
                    _fill(plan, missing, on_gpu, cluster, progress)
                    rows = [plan.draw(row)[0].values for row in range(chunks.shape[0])]
                    store.finish(folder, settings, pd.DataFrame(rows))
    return store.open_store(folder)


def _families(equations: Any) -> list[Family]:
    if equations is None:
        equations = list(BUILT_IN)
    listed = equations if isinstance(equations, list | tuple) else [equations]
    families: list[Any] = [entry if isinstance(entry, Equation) else family(entry) for entry in listed]
    names = [kind.name for kind in families]
    if not names or len(set(names)) < len(names):
        raise PdeTextError(f"equations must name at least one equation, each once; got {names}.")
    if len({kind.channels for kind in families}) > 1:
        raise PdeTextError(f"The equations {names} have different fields. Generate them into separate stores.")
    return families


def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="pdetext-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _needs_work(folder: Path, settings: dict[str, Any]) -> bool:
    stored = store.stored_settings(folder)
    if stored is None:
        if holds_other_files(folder):
            raise PdeTextError(f"{folder} already holds something that is not a pdetext store. Choose another path.")
        return True
    check_settings(folder, stored, settings)
    return (folder / store.PENDING).exists() or bool(store.chunks_of(folder, settings).missing())


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise PdeTextError(f"These data need {needed / 1e9:.3g} GB, but the disk of {folder} has {free / 1e9:.3g} GB.")


def _fill(plan: Plan, rows: list[int], on_gpu: bool, cluster: Any, progress: bool) -> None:
    count = len(plan.families)
    size = max(1, min(GPU_BATCH, 2**28 // plan.chunks.chunk_bytes)) if on_gpu else 1
    by_equation = [[row for row in rows if row % count == turn] for turn in range(count)]
    batches = sorted(own[start : start + size] for own in by_equation for start in range(0, len(own), size))
    if cluster is not None:
        done = on_cluster(plan, batches, cluster)
    elif on_gpu or plan.settings["definitions"] or plan.settings["backend"] == "py-pde":
        done = (plan(batch) for batch in batches)
    else:
        done = on_cores(plan, batches, serial=count * plan.compile)
    total = plan.chunks.shape[0]
    with tqdm(total=total, initial=total - len(rows), desc="Simulating", unit="run", disable=not progress) as bar:
        for solved in done:
            bar.update(solved)
