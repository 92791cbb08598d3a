"""Seconds for each trajectory, and the worst frame's error, beside other solvers on the same problems."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from pdetext_lib.equations.system import Job, System

import pdetext_lib as pt
from benchmarks import peers
from benchmarks.timing import ACCURACY, compare, in_turn, seconds, worst_error
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.solving import on_solver_grid, solve_batch


def drawn(name: str, count: int, suite: str = "paper") -> Iterator[tuple[Any, Any]]:
    rng = np.random.default_rng(2027)
    for _ in range(count):
        system = BUILT_IN[name].draw(rng, suite)
        yield system, system.draw_initial(rng, suite)


def ours(
    system: System, start: Any, grid: int | None = None, refinement: float = 1, compile: bool = True
) -> np.ndarray:
    """As `generate` solves it in a large job."""
    job = Job(np.linspace(0, system.duration, 101), 64, refinement, compile)
    return solve_batch([system], [start], job, grid=grid)[0][..., 0]


def converged(system: System, start: Any) -> np.ndarray:
    """Navier-Stokes is defined on its grid, so only its step is refined. The rest is Richardson extrapolation."""
    if isinstance(system, pt.NavierStokes):
        return ours(system, start, refinement=3)
    grid = len(on_solver_grid(system, start, 64))
    return (4 * ours(system, start, 2 * grid) - ours(system, start, grid)) / 3


def _race(name: str, count: int, rivals: dict[str, Any]) -> None:
    """`rivals` maps a label to a function from (system, start, truth) to the work to time."""
    cases = [(system, start, converged(system, start)) for system, start in drawn(name, count)]
    error = max(worst_error(ours(system, start), truth) for system, start, truth in cases)
    for label, make in rivals.items():
        works = [make(*case) for case in cases]
        worst = max(
            worst_error(peers.coarse(case[0], work()), case[2]) for case, work in zip(cases, works, strict=True)
        )
        times = [in_turn(partial(ours, *case[:2]), work) for case, work in zip(cases, works, strict=True)]
        time, theirs = np.mean(times, 0)
        compare(f"{name} ({error:.2%})", time, f"{label} ({worst:.2%})", theirs)


def _py_pde(backend: str, bare: bool, grid: int | None, system: System, start: Any, truth: np.ndarray) -> peers.Work:
    return peers.py_pde(system, on_solver_grid(system, start, 64, grid), backend, bare)


def _accurate_py_pde(backend: str, bare: bool, system: System, start: Any, truth: np.ndarray) -> peers.Work:
    for grid in (64, 128, 256, 384):
        work = _py_pde(backend, bare, grid, system, start, truth)
        if worst_error(peers.coarse(system, work()), truth) < ACCURACY:
            break
    return work


def heat() -> None:
    rivals = {
        f"py-pde {backend}, {'bare stepper' if bare else 'solve'}": partial(_accurate_py_pde, backend, bare)
        for backend, bare in (("numpy", False), ("numba", True))
    }
    _race("heat", 4, rivals)


def burgers() -> None:
    _race("burgers", 4, {"py-pde numba, bare stepper, same grid": partial(_py_pde, "numba", True, None)})
    uncompiled = np.mean([seconds(partial(ours, *case, compile=False), 1) for case in drawn("burgers", 4)])
    print(f"burgers, uncompiled as in small jobs: {uncompiled:.3g} s")


def navier_stokes() -> None:
    def best_exponax(flow: pt.NavierStokes, start: Any, truth: np.ndarray) -> peers.Work:
        """The longest fixed step that is accurate for this very trajectory.

        exponax dealiases a little differently, so it is held to its own converged answer, not to ours.
        """
        state = on_solver_grid(flow, start, 64)
        own_truth = peers.exponax(flow, state, 12)()
        for steps_per_frame in range(1, 12):
            work = peers.exponax(flow, state, steps_per_frame)
            with np.errstate(all="ignore"):  # too long a step blows up
                if worst_error(work(), own_truth) < ACCURACY:
                    break
        return work

    _race("navier_stokes", 4, {"exponax ETDRK4": best_exponax})
    cases = list(drawn("navier_stokes", 4))
    part = seconds(peers.crank_nicolson(cases[0][0], on_solver_grid(*cases[0], 64), steps=1000), 1)
    time = np.mean([seconds(partial(ours, *case), 1) for case in cases])
    compare("navier_stokes", time, "Crank-Nicolson, 1,000 of its 100,000 steps, scaled up", 100 * part)


def shallow_water() -> None:
    _race(
        "shallow_water",
        4,
        {"PyClaw, same grid": lambda water, start, _: peers.pyclaw(water, on_solver_grid(water, start, 64))},
    )


def accuracy() -> None:
    """The worst error over random draws from both suites, and over the hardest corner of each range."""
    corners = {
        "heat": pt.Heat(0.001, pt.Dirichlet(0.1)),
        "burgers": pt.Burgers(0.001, 1, 1, pt.Dirichlet(0.1)),
        "navier_stokes": pt.NavierStokes(1e-8, 0.1),
    }
    for name, count in (("heat", 50), ("burgers", 15), ("navier_stokes", 4)):
        cases = [*drawn(name, count), *drawn(name, count, "varied")]
        cases += [
            (corners[name], corners[name].draw_initial(np.random.default_rng(0), suite))
            for suite in ("paper", "varied")
        ]
        print(
            f"{name}: worst of {len(cases)}: {max(worst_error(ours(*case), converged(*case)) for case in cases):.2%}",
            flush=True,
        )
    for flow, start in drawn("navier_stokes", 2):
        print(f"{flow} against 512×512: {worst_error(ours(flow, start), ours(flow, start, 512)):.2%}")
