"""The number study: every encoding on one budget, and the shipped model's cost beside the solver's.

Diffusivities in `GAP` and above `BEYOND` are kept out of training. The `paper` suite has one initial state, so all
that tells two samples apart is their text.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.generate import generate
from pdetext_lib.equations import BUILT_IN, problem_in
from pdetext_lib.equations.burgers import Burgers
from pdetext_lib.equations.heat import Heat
from pdetext_lib.equations.solving import solve
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.evaluation import evaluate
from pdetext_lib.metrics import relative_l2
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import Problem
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.training.train import train

RESULTS = Path(__file__).parents[1] / "results"
CONTROLS = ("parameters", "shuffled", "none")
ENCODINGS = ("numeric", "captions", "xval", "prototype", "p10", "p1000", "b1999", "fp15", "sentence", *CONTROLS)
REGIONS = ("inside", "gap", "beyond")
GAP, BEYOND = (0.004, 0.006), 0.008
SWEPT_ADVECTION = (0.5, -0.3)
SWEEP = np.linspace(0.001, 0.012, 111)
DETAIL = "BC"  # the qualitative sentence would give the diffusivity away in words
GRIDS = (16, 32, 64, 128)
DRAW = 1.3  # repeated timings differ by up to this factor
FRESH_SEED = 2027  # no model is trained on this seed's trajectories


def published(name: str) -> pd.DataFrame:
    """A table made by `benchmarks.number_study`: "errors", "sweep" or "speed"."""
    return pd.read_csv(RESULTS / f"number_{check_choice('table', name, ('errors', 'sweep', 'speed'))}.csv")


def split_by_diffusivity(data: Dataset) -> tuple[Dataset, dict[str, Dataset]]:
    """The samples to train and validate on, and unseen ones from each of `REGIONS`."""
    equations = set(data.parameters["equation"])
    if equations not in ({"heat"}, {"burgers"}):
        raise PdeTextError(f"The number study needs data of heat or of burgers alone, not of {sorted(equations)}.")
    diffusivity = data.parameters["diffusivity"]
    gap, beyond = diffusivity.between(*GAP).to_numpy(), (diffusivity > BEYOND).to_numpy()
    covered, tests = ~gap & ~beyond, data.splits == "test"
    masks = dict(zip(REGIONS, (covered & tests, gap, beyond), strict=True))
    if empty := [region for region, mask in masks.items() if not mask.any()]:
        raise PdeTextError(f"{data.name} has no sample to score in the region {empty[0]!r}. Generate more samples.")
    return data.select(samples=covered & ~tests), {region: data.select(samples=mask) for region, mask in masks.items()}


def with_shuffled_text(data: Dataset, seed: int) -> Dataset:
    """Each trajectory with another one's description."""
    return replace(data, parameters=data.parameters.sample(frac=1, random_state=seed, ignore_index=True))


def compare_encodings(
    data: Dataset,
    encodings: Sequence[str] = ENCODINGS,
    seeds: Sequence[int] = (0,),
    *,
    steps: int,
    path: str | Path | None = None,
    progress: bool = True,
    **options: Any,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train each encoding with each seed. `options` go to `train`; under `path`, finished runs are reused.

    Returns the errors, a row for each run, and the first seed's sweep: the final field's peak at each diffusivity.
    `jump` is the largest change between neighbours in the sweep, as a multiple of the solver's change there.
    """
    runs = [(check_choice("encoding", name, ENCODINGS), seed) for seed in seeds for name in encodings]
    if not runs:
        raise PdeTextError("Give at least one encoding and one seed.")
    training, held_out = split_by_diffusivity(data)
    equation, size = data.rows[0]["equation"], data.source.shape[2]
    problems = [Heat(value) if equation == "heat" else Burgers(value, *SWEPT_ADVECTION) for value in SWEEP]
    starts, truth = solve(problems, times=[0, 1], resolution=size).transpose("time", ...).to_numpy()
    texts = [describe(problem, DETAIL) for problem in problems]

    rows, sweep = [], {"diffusivity": SWEEP, "solver": truth.max((1, 2))}
    for name, seed in tqdm(runs, desc="Encodings", disable=not progress):
        model = train(
            with_shuffled_text(training, seed) if name == "shuffled" else training,
            encoder="numeric" if name == "shuffled" else name,
            task="fixed_future",
            steps=steps,
            seed=seed,
            path=None if path is None else Path(path) / f"{equation}-{name}-{seed}",
            detail=DETAIL,
            progress=False,
            **options,
        )
        score = partial(evaluate, model, split="all", metric="relative_l2", extrapolate=True)
        errors = {region: score(part)["value"].item() for region, part in held_out.items()}
        fields = model.predict(texts, starts[0], extrapolate=True).to_numpy()
        sweep.setdefault(name, fields.max((1, 2)))
        budget = {"steps": steps, "batch_size": model.settings.batch_size, "resolution": size}
        rows.append(
            {"equation": equation, "encoding": name, "seed": seed, **errors, "jump": largest_jump(fields, truth)}
            | budget
            | {"trained_on": len(training.split("train")), "hardware": model.notes["hardware"]}
        )
    return pd.DataFrame(rows), pd.DataFrame(sweep)


def largest_jump(fields: np.ndarray, truth: np.ndarray) -> float:
    predicted, true = (np.linalg.norm(np.diff(stack, axis=0), axis=(1, 2)) for stack in (fields, truth))
    return float((predicted / true).max())


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds; with the control `parameters`, also each error as a multiple of that one's."""
    means = errors.groupby("encoding", sort=False)[[*REGIONS, "jump"]].mean()
    if "parameters" not in means.index:
        return means
    return means.join((means / means.loc["parameters"])[list(REGIONS)].add_suffix(" / parameters"))


def error_against_time(
    model: Any, equations: Sequence[str] = tuple(BUILT_IN), samples: int = 10, grids: Sequence[int] = GRIDS
) -> pd.DataFrame:
    """Mean error and median CPU time, on one thread, of one fixed-future prediction from one array.

    The truth is the solver's, on its own fine grid, for fresh samples of the `paper` suite.
    """
    rows, threads = [], torch.get_num_threads()
    methods = {"model": partial(_predicted, model)} | {f"solver {grid}": partial(_solved, grid) for grid in grids}
    resolution = model.shape[0] if isinstance(model, Surrogate) else 64
    for equation in equations:
        data = generate("paper", equation, samples, FRESH_SEED, resolution=resolution, frames=2, progress=False)
        torch.set_num_threads(1)
        try:
            rows += [[equation, name, *_measured(method, data), samples] for name, method in methods.items()]
        finally:
            torch.set_num_threads(threads)
    return pd.DataFrame(rows, columns=["equation", "method", "error", "milliseconds", "samples"])


def verdicts(speed: pd.DataFrame) -> pd.DataFrame:
    """For each equation, the model's time beside the solver's at the same error, and which is quicker."""
    model = speed[speed["method"] == "model"].set_index("equation")[["error", "milliseconds"]]
    table = model.add_prefix("model ")
    for equation, grids in speed[speed["method"] != "model"].groupby("equation"):
        table.loc[equation, "solver milliseconds"] = _time_to_reach(model["error"][equation], grids)
    ratio = table["solver milliseconds"] / table["model milliseconds"]
    return table.assign(winner=np.select([ratio < 1 / DRAW, ratio <= DRAW], ["solver", "draw"], "model"))


def _time_to_reach(error: float, grids: pd.DataFrame) -> float:
    """Read off the line that joins the grids on logarithmic axes, as `plot_speed` draws it. NaN if none gets there."""
    grids = grids.sort_values("error")
    times = np.log(grids["milliseconds"].to_numpy(float))
    on_line = np.interp(np.log(error), np.log(grids["error"].to_numpy(float)), times, left=np.nan)
    return float(np.exp(np.min([on_line, *times[grids["error"] <= error]])))


def _predicted(model: Surrogate, problem: Problem, initial: np.ndarray) -> np.ndarray:
    return model.predict(describe(problem), initial, problem.time, extrapolate=True).to_numpy()


def _solved(grid: int, problem: Problem, initial: np.ndarray) -> np.ndarray:
    return solve(problem, initial, times=problem.time, resolution=len(initial), grid=grid, device="cpu")[0].to_numpy()


def _measured(method: Callable[[Problem, np.ndarray], np.ndarray], data: Dataset) -> tuple[float, float]:
    errors, seconds = [], []
    for sample in [0, *range(len(data))]:  # the first call warms up
        initial, truth = data.frames(sample, [0, 1])
        problem = problem_in(data.rows[sample])
        start = time.process_time()
        field = method(problem, initial[..., 0])
        seconds.append(time.process_time() - start)
        errors.append(relative_l2(torch.tensor(field[..., None]), torch.tensor(truth)).item())
    return float(np.mean(errors[1:])), 1000 * float(np.median(seconds[1:]))
