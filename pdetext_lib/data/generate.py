"""Simulate a suite of trajectories into a store."""

import atexit
import shutil
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from tqdm.auto import tqdm

from pdetext_lib.data import store
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.custom import Equation
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.solving import check_size, scheme_of, solve_cases
from pdetext_lib.equations.whole_problems import WHOLE, WholeFamily
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.files import as_path, check_settings, holds_other_files, locked
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.problems.problem import DEFINED, Problem
from pdetext_lib.solvers.pypde import PyPde
from pdetext_lib.solvers.scheme import Case, Field, Output
from pdetext_lib.workers import on_cluster, on_cores, ranks_in_turn

SUITES: dict[str, Mapping[str, Family]] = {"paper": BUILT_IN, "varied": BUILT_IN, "family": WHOLE}
GPU_BATCH = 128
BATCH_BYTES = 2**28
MAX_SAMPLES = 1_000_000


@dataclass(frozen=True)
class Plan:
    """Everything a worker needs. The equations take turns: row r is sample r // n of equation r % n."""

    families: list[Family]
    settings: dict[str, Any]
    chunks: store.Chunks
    device: str | None

    def draw(self, row: int) -> tuple[Problem, np.random.Generator]:
        index, turn = divmod(row, len(self.families))
        suite, family = self.settings["suite"], self.families[turn]
        rng = np.random.default_rng([self.settings["seed"], zlib.crc32(f"{suite} {family.name}".encode()), index])
        return family.problem(family.draw(rng, suite)), rng

    def case(self, row: int) -> Case:
        problem, rng = self.draw(row)
        initial: Field | None = problem.initial
        if initial is None:
            initial = self.families[row % len(self.families)].draw_initial(problem, rng, self.settings["suite"])
        return Case(problem, initial, np.linspace(0, problem.duration, self.settings["frames"]))

    def __call__(self, rows: list[int]) -> int:
        """Solve and store some rows of one equation."""
        family = self.families[rows[0] % len(self.families)]
        benchmark = family == BUILT_IN.get(family.name)
        output = Output(self.chunks.shape[2:4], choose_device(self.device), smooth=benchmark)
        grid = self.settings["grid"] or (family.suite_grid if benchmark else None)
        try:
            solutions = solve_cases([self.case(row) for row in rows], output, grid, self.settings["backend"])
        except PdeTextError as error:
            if len(rows) > 1:
                return sum(self([row]) for row in rows)
            raise PdeTextError(f"Sample {rows[0]}, {self.draw(rows[0])[0].to_json():.400}: {error}") from error
        for row, solution in zip(rows, solutions, strict=True):
            self.chunks.write(row, solution.frames)
        return len(rows)


def generate(
    suite: str = "paper",
    equations: Sequence[str | Equation] | str | Equation | None = None,
    samples: int = 1000,
    seed: int = 0,
    path: str | Path | None = None,
    *,
    ranges: Mapping[str, Any] | None = None,
    resolution: int | tuple[int, int] = 64,
    frames: int = 101,
    grid: int | None = None,
    backend: str = "torch",
    device: str | None = None,
    cluster: Any = None,
    progress: bool = True,
) -> Dataset:
    """Simulate `samples` trajectories of each equation (by default, all of the suite's) into the folder `path`.

    A finished store is reused and an interrupted one resumed. Without `path`, the data last until Python exits.

    suite: "paper", "varied", or "family" for whole problems.
    ranges: a value, (low, high) or `Range` for any of the suite's parameters, and the kinds of wall as "boundaries".
    grid: as in `solve`.
    cluster: a Dask client or a scheduler's address; its workers must see the same `path`.
    """
    families = _families(check_choice("suite", suite, SUITES), equations)
    families = _with_ranges(families, ranges or {})
    if check_count("samples", samples) > MAX_SAMPLES:
        raise PdeTextError(f"samples is limited to {MAX_SAMPLES:,} an equation, not {samples:,}.")
    schemes = [scheme_of(family.problem(family.draw(np.random.default_rng(0))), backend) for family in families]
    for family in families:
        if isinstance(family, Equation):
            family.refresh_digest()
    settings = {
        "pdetext_format": store.FORMAT_VERSION,
        "suite": suite,
        "equations": [family.name for family in families],
        "samples": int(samples),
        "seed": check_count("seed", seed, at_least=0),
        "frames": check_count("frames", frames, at_least=2),
        "resolution": list(check_size(resolution, frames)),
        "grid": None if grid is None else check_count("grid", grid),
        "channels": list(families[0].channels),
        "backend": backend,
        "ranges": {family.name: family.to_json() for family in families if ranges},
        "definitions": {family.name: family.to_json() for family in families if isinstance(family, Equation)},
    }
    if inputs := _inputs_of(families[0]):
        settings["inputs"] = inputs
    folder = _scratch_folder() if path is None else as_path(path)
    plan = Plan(families, settings, store.chunks_of(folder, settings), device)
    with ranks_in_turn(folder):
        if _needs_work(folder, settings):
            with locked(folder):
                if _needs_work(folder, settings):
                    missing = plan.chunks.missing()
                    _check_space(folder, len(missing) * plan.chunks.chunk_bytes)
                    store.begin(folder, settings)
                    _fill(plan, missing, cluster, progress, in_threads=not any(issubclass(s, PyPde) for s in schemes))
                    store.finish(folder, settings, [plan.draw(row)[0] for row in range(plan.chunks.shape[0])])
    return store.open_store(folder)


def _families(suite: str, equations: Any) -> list[Family]:
    known = {**SUITES[suite], **cast(dict[str, Family], DEFINED)}
    if equations is None:
        equations = list(SUITES[suite])
    listed = equations if isinstance(equations, list | tuple) else [equations]
    families = [one if isinstance(one, Equation) else known[check_choice("equation", one, known)] for one in listed]
    names = [family.name for family in families]
    if not names or len(set(names)) < len(names):
        raise PdeTextError(f"equations must name at least one equation, each once; got {names}.")
    if len({(family.channels, *_inputs_of(family)) for family in families}) > 1:
        raise PdeTextError(f"The equations {names} have different fields. Generate them into separate stores.")
    return families


def _inputs_of(family: Family) -> list[str]:
    return list(family.inputs) if isinstance(family, Equation) else []


def _with_ranges(families: list[Family], ranges: Mapping[str, Any]) -> list[Family]:
    """Each range goes to every family that has its parameter."""
    if not ranges:
        return families
    if not isinstance(ranges, Mapping) or any(isinstance(family, Equation) for family in families):
        raise PdeTextError("ranges is a dict by parameter, for the kit's equations. An Equation has its own.")
    names = {name: None for family in families for name in (*family.parameters, "boundaries")}
    spans = {check_choice("parameter", name, names): span for name, span in ranges.items()}
    kinds = spans.pop("boundaries", None)
    changed = []
    for family in families:
        own = {name: Range.of(name, span) for name, span in spans.items() if name in family.parameters}
        boundaries = family.boundaries
        if kinds is not None:
            boundaries = (kinds,) if isinstance(kinds, str) else tuple(kinds)
            if not boundaries or not set(boundaries) <= set(family.boundaries):
                raise PdeTextError(
                    f"The boundaries of {family.name} are among {family.boundaries}, unlike {boundaries}. "
                    "Choose from those, or name other equations."
                )
        family = replace(family, parameters=family.parameters | own, boundaries=boundaries)
        changed.append(replace(family, required=tuple(own)) if isinstance(family, WholeFamily) else family)
    return changed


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
    return store.fault_in(folder, settings) is not None


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise PdeTextError(f"These data need {needed / 1e9:.3g} GB, but the disk of {folder} has {free / 1e9:.3g} GB.")


def _fill(plan: Plan, rows: list[int], cluster: Any, progress: bool, in_threads: bool) -> None:
    on_gpu = cluster is None and choose_device(plan.device).type == "cuda"
    size = max(1, min(GPU_BATCH, BATCH_BYTES // plan.chunks.chunk_bytes)) if on_gpu else 1
    batches = []
    for turn in range(len(plan.families)):
        own = [row for row in rows if row % len(plan.families) == turn]
        batches += [own[start : start + size] for start in range(0, len(own), size)]
    batches.sort()
    if cluster is not None:
        done = on_cluster(plan, batches, cluster)
    elif in_threads and not on_gpu:
        done = on_cores(plan, batches)
    else:
        done = (plan(batch) for batch in batches)
    total = plan.chunks.shape[0]
    with tqdm(total=total, initial=total - len(rows), desc="Simulating", unit="run", disable=not progress) as bar:
        for solved in done:
            bar.update(solved)
