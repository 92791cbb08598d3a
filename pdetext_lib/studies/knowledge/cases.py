"""The study's data: scalar problems of the suite `family` to train on, and four sets to test on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.generate import generate
from pdetext_lib.data.holding_out import terms_in, walls_in
from pdetext_lib.data.joining import concat
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.terms import Advection, Reaction
from pdetext_lib.studies.knowledge.wordings import SEEN, UNSEEN, Wording

TRAINING = "training"
TESTS = ("seen", "unseen wording", "unseen pair of terms", "unseen mix of walls")
HELD_TERMS = {Advection, Reaction}
HELD_WALLS = {"periodic", "dirichlet"}

# On the unit square until t = 1. The ranges are narrow, so that the words matter more than the digits.
DIFFUSION: dict[str, Any] = {
    "aspect": 1,
    "initial": (0.6, 1),
    "diffusivity": (0.006, 0.012),
    "boundaries": ["periodic", "dirichlet", "neumann"],
}
FLOW = {"velocity_x": (0.15, 0.25)}
BURGERS = {"advection_y": (0.4, 0.7)}
GROWTH = {"linear": (0.4, 0.7)}
DECAY = {"linear": (-0.7, -0.4)}
ZEROS = dict.fromkeys(("velocity_x", "velocity_y", "advection_x", "advection_y", "linear", "quadratic", "cubic"), 0)
ZEROS |= {"source": 0, "boundary_value": 0}
MIXES: tuple[dict[str, Any], ...] = (
    *({}, FLOW, BURGERS, GROWTH, DECAY),
    *(BURGERS | FLOW, BURGERS | GROWTH, BURGERS | DECAY),
    *(FLOW | GROWTH, FLOW | DECAY),
)
RESOLUTION, SOLVER_GRID = 16, 32


def make_cases(samples: int, path: str | Path, *, progress: bool = True) -> dict[str, Dataset]:
    """`TRAINING` and each of `TESTS`, from `samples` problems of each mix of terms, stored under `path`.

    The first two tests are the same trajectories. No test is larger than the first.
    """
    options: dict[str, Any] = {"resolution": RESOLUTION, "frames": 2, "grid": SOLVER_GRID, "progress": progress}
    stores = []
    for seed, terms in enumerate(MIXES):
        ranges = DIFFUSION | ZEROS | terms
        stores.append(generate("family", "transport", samples, seed, Path(path) / str(seed), ranges=ranges, **options))
    data = concat(stores)
    new_terms = np.array([terms_in(row) >= HELD_TERMS for row in data.rows])
    new_walls = np.array([walls_in(row) >= HELD_WALLS for row in data.rows])
    usual, tests = ~new_terms & ~new_walls, data.splits == "test"
    masks = (usual & tests, usual & tests, new_terms & ~new_walls, new_walls & ~new_terms)
    if not all(mask.any() for mask in masks):
        raise PdeTextError(f"{samples} samples of each mix of terms leave a test empty. Ask for more.")

    cases = {TRAINING: _worded(data.select(samples=usual & ~tests), SEEN, seed=0)}
    for seed, (name, mask) in enumerate(zip(TESTS, masks, strict=True), 1):
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(mask))[: masks[0].sum()]
        cases[name] = _worded(data.select(samples=chosen), UNSEEN if name == "unseen wording" else SEEN, seed)
    return cases


def _worded(data: Dataset, wordings: Sequence[Wording], seed: int) -> Dataset:
    picks = np.random.default_rng(seed).integers(len(wordings), size=len(data))
    return data.with_captions([wordings[pick].describe(row) for pick, row in zip(picks, data.rows, strict=True)])
