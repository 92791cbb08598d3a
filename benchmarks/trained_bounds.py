"""How small trained models' error bounds hold, and what another grid costs: python -m benchmarks.trained_bounds"""

from typing import Any

import numpy as np
import pandas as pd
import torch

import pdetext_lib as pt
from pdetext_lib.metrics import spread_error

SIZES = {"widths": [24, 32], "context": 64}
SOLVED: dict[str, Any] = {"frames": 11, "grid": 128, "ranges": {"diffusivity": (0.004, 0.01)}, "progress": False}
NEW, EACH = 200, 10


def unusual(state: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """States of kinds or sizes that the suite lacks."""
    x, y = (np.indices(state.shape) + 0.5) / len(state) - 0.5
    checkers = np.sign(np.sin(2 * np.pi * rng.integers(2, 5) * x) * np.sin(2 * np.pi * rng.integers(2, 5) * y))
    ring = abs(np.hypot(x, y) - rng.uniform(0.15, 0.35)) < 0.05
    step = x + rng.normal() * y > 0
    return [3 * state, state / 10, state + 1, 0.6 * checkers, 1.0 * ring, 1.0 * step, rng.uniform(-1, 1, state.shape)]


def measured(model: pt.Surrogate, problems: list[pt.Problem], truth: np.ndarray) -> dict[str, float]:
    """`truth` is (sample, frame, x, y)."""
    frames = [2, 5, 10] if model.settings.task == "any_time" else [10]
    predicted = model.predict(problems, truth[:, 0], np.divide(frames, 10), extrapolate=True)
    fields = predicted.values, truth[:, frames], truth[:, :1]
    errors = spread_error(*(torch.tensor(field[..., None]) for field in fields)).numpy()
    bounds = predicted["error_bound"].values
    return {
        "median error": np.median(errors),
        "bound holds": np.mean(errors <= bounds),
        "bound / error": np.median(bounds / errors),
        "refused": np.mean(bounds > model.calibrations[problems[0].equation].limit),
    }


def main() -> None:
    rows = {}
    for equation in ("heat", "burgers"):
        data = pt.generate("varied", equation, 300, 11, resolution=32, **SOLVED)
        fine = pt.generate("varied", equation, NEW, 12, resolution=64, **SOLVED)
        problems = [pt.Problem.from_row(row) for row in fine.rows]
        new = fine.coarsen(2).fields.values
        rng = np.random.default_rng(13)
        posed, solved = [], []
        for problem, trajectory in zip(problems[:EACH], new, strict=False):
            for state in unusual(trajectory[0], rng):
                posed.append(problem)
                solved.append(pt.solve(problem, state, times=data.times[0], resolution=32, grid=128).values)
        cases = {
            "new": (problems, new),
            "new, on 64×64": (problems, fine.fields.values),
            "unusual": (posed, np.array(solved)),
        }
        for task in ("any_time", "fixed_future"):
            model = pt.train(data, task=task, steps=600, batch_size=8, sizes=SIZES, progress=False)
            for name, case in cases.items():
                rows[equation, task, name] = measured(model, *case)
    print(pd.DataFrame(rows).T.round(4).to_string())


if __name__ == "__main__":
    main()
