"""Problems that the shipped model never saw, in four sets, each with `solve`'s answer."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import pdetext_lib as pt
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.random_fields import stretched
from pdetext_lib.equations.whole_problems import WHOLE, draw_shape
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.training.general.draws import KINDS, Drawn, draw

SEED = 4  # training, validation and calibration took 1, 2 and 3
SETS = {
    "held out": KINDS,
    "family suite": tuple(WHOLE),
    "sharp states": tuple(BUILT_IN),
    "paper suite": tuple(BUILT_IN),
}
GRIDS = {"navier_stokes": 256, "shallow_water": 256}  # left to itself, `solve` takes minutes on the hardest
UNIT = Rectangle(0, 1, 0, 1)
SHARP = ("disc", "step", "ring", "checkers", "box")
# Shapes that training never drew.
UNUSUAL = (
    "where((y > 0.25) & (abs(x - 0.5) < 0.6*(0.8 - y)), 1, 0)",
    "where((min(abs(x - 0.45), abs(y - 0.5)) < 0.06) & (max(abs(x - 0.45), abs(y - 0.5)) < 0.3), 1, 0)",
    "max(0, 1 - hypot(x - 0.4, y - 0.55)/0.3)",
    "(3*x) % 1",
    "sin(40*hypot(x - 0.5, y - 0.5)) * exp(-12*((x - 0.5)**2 + (y - 0.5)**2))",
)


class Name(NamedTuple):
    set: str
    kind: str
    number: int


def case(name: Name) -> Drawn:
    rng = np.random.default_rng([SEED, list(SETS).index(name.set), SETS[name.set].index(name.kind), name.number])
    if name.set == "held out":
        return draw(name.kind, rng)
    if name.set == "family suite":
        whole = WHOLE[name.kind].problem(WHOLE[name.kind].draw(rng))
        return Drawn(whole, whole.initial or 0.0)
    family = BUILT_IN[name.kind]
    problem = family.problem(family.draw(rng, "paper" if name.set == "paper suite" else "varied"))
    if name.set == "paper suite":
        return Drawn(problem, family.draw_initial(problem, rng, "paper"))
    shape = rng.choice(UNUSUAL) if rng.random() < 0.35 else draw_shape(rng.choice(SHARP), 1, 1, rng)
    if name.kind == "navier_stokes" and rng.random() < 0.4:
        shape = f"{draw_shape('vortex', 1, 1, rng)} + {rng.choice([-1, 1])} * {draw_shape('vortex', 1, 1, rng)}"
    state = Formula(f"{int(name.kind == 'shallow_water')} + {rng.uniform(0.3, 1):.2f} * ({shape})")
    return Drawn(problem, stretched(state, UNIT, problem.domain))


def ends(drawn: Drawn, grid: int | None = None, device: str = "cpu") -> np.ndarray:
    """The first and last frame. A steady problem's first is flat."""
    problem, initial = drawn
    if problem.time == "steady":
        last = pt.solve(problem, initial, grid=grid, device=device)[0].to_numpy()
        return np.array([0 * last, last])
    return pt.solve(problem, initial, times=[0, problem.time], grid=grid, device=device).to_numpy()


def truth(name: Name, folder: Path, device: str = "cpu") -> np.ndarray | None:
    """`ends`, kept in the folder; None where `solve` refuses."""
    path = folder / f"{name.set}-{name.kind}-{name.number}.npy"
    if not path.exists():
        grid = BUILT_IN[name.kind].suite_grid if name.set == "paper suite" else GRIDS.get(name.kind)
        try:
            frames = ends(case(name), grid, device if name.kind in GRIDS else "cpu")
        except pt.PdeTextError:
            frames = np.empty(0)
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, frames)
    frames = np.load(path)
    return frames if frames.size else None
