"""CPU seconds for each solve, and its error, beside other solvers on the same problems."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pdetext_lib as pt
from benchmarks import peers
from benchmarks.timing import ACCURACY, compare, in_turn, worst_error
from pdetext_lib.data.store import Chunks
from pdetext_lib.equations import BUILT_IN, family_of
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.solving import first_frame, solve_cases
from pdetext_lib.equations.whole_problems import FLOW, TRANSPORT
from pdetext_lib.solvers.refinement import spread_error
from pdetext_lib.solvers.scheme import Case, Output

SEED = 2027
PEER_GRIDS = (64, 128, 192, 256, 384)
cpu_seconds = partial(in_turn, clock=time.process_time)


def drawn(family: Family, count: int, suite: str = "paper") -> Iterator[Case]:
    rng = np.random.default_rng(SEED)
    for _ in range(count):
        problem = family.problem(family.draw(rng, suite))
        initial = family.draw_initial(problem, rng, suite) if problem.initial is None else problem.initial
        yield Case(problem, initial, np.linspace(0, problem.duration, 101))


def as_generated(cases: list[Case], grid: int | None = None) -> list[np.ndarray]:
    """As `generate` solves a suite's problems."""
    grid = grid or family_of(cases[0].problem).suite_grid
    return [solve_cases([case], Output(smooth=True), grid)[0].frames for case in cases]


def _race(cases: list[Case], truths: list[np.ndarray], label: str, works: list[peers.Work]) -> None:
    ours = max(map(worst_error, as_generated(cases), truths, strict=True))
    theirs = max(worst_error(work(), truth) for work, truth in zip(works, truths, strict=True))
    times = np.divide(cpu_seconds(partial(as_generated, cases), lambda: [work() for work in works]), len(cases))
    compare(f"{cases[0].problem.equation} ({ours:.2%})", times[0], f"{label} ({theirs:.2%})", times[1])


def _scalar_suite(name: str, count: int, truth_grid: int) -> None:
    cases = list(drawn(BUILT_IN[name], count))
    truths = as_generated(cases, truth_grid)
    works = []
    for case, truth in zip(cases, truths, strict=True):
        grid, steps = _cheapest(case, partial(worst_error, truth=truth), budget=3e8)
        works.append(peers.py_pde_stepper(case, grid, steps))
    _race(cases, truths, "py-pde's bare numba stepper", works)
    with tempfile.TemporaryDirectory() as folder:
        chunks = Chunks(Path(folder), (1, 101, 64, 64, 1), {})
        print(f"Storing one trajectory: {in_turn(partial(chunks.write, 0, truths[0]))[0]:.3g} s")


def _cheapest(case: Case, error: Callable[[np.ndarray], float], budget: float) -> tuple[int, int]:
    """py-pde's cheapest accurate grid and steps a frame; failing that, the dearest within `budget` cell-steps."""
    choices = [(grid, factor * peers.stable_steps(case, grid)) for grid in PEER_GRIDS for factor in (1, 2, 4, 8, 16)]
    choices.sort(key=lambda choice: choice[0] ** 2 * choice[1])
    affordable = [(grid, steps) for grid, steps in choices if grid**2 * steps * len(case.times) < budget] or choices[:1]
    return next((choice for choice in affordable if error(peers.euler(case, *choice)) < ACCURACY), affordable[-1])


def heat() -> None:
    _scalar_suite("heat", 8, truth_grid=128)


def burgers() -> None:
    _scalar_suite("burgers", 4, truth_grid=160)


def navier_stokes() -> None:
    """exponax gets the longest fixed step that is accurate for each very trajectory."""
    cases = list(drawn(BUILT_IN["navier_stokes"], 4))
    works, truths = [], []
    for case in cases:
        start = first_frame(case.problem, case.initial, (256, 256))[..., 0]
        truths.append(peers.exponax(case.problem, start, 6)())
        for steps_per_frame in range(1, 6):
            work = peers.exponax(case.problem, start, steps_per_frame)
            with np.errstate(all="ignore"):  # too long a step blows up
                if worst_error(work(), truths[-1]) < ACCURACY:
                    break
        works.append(work)
    _race(cases, truths, "exponax ETDRK4", works)


def shallow_water() -> None:
    cases = list(drawn(BUILT_IN["shallow_water"], 4))
    works = [peers.pyclaw(case.problem, first_frame(case.problem, case.initial, (128, 128))[..., 0]) for case in cases]
    _race(cases, as_generated(cases, 384), "PyClaw, same grid", works)


def whole_problems() -> None:
    """New scalar problems of the suite `family`, from the call to the last frame."""
    pt.solve(pt.Burgers(0.1, 1, 1))  # torch starts up
    ratios = []
    for drawn_case in drawn(TRANSPORT, 9):
        case = drawn_case.at(np.array([0, -1]))
        work = partial(pt.solve, case.problem, times=case.times)
        answer, ours = _once(work)
        truth = solve_cases([case], Output(), grid=128)[0].frames
        grid, steps = _cheapest(case, partial(spread_error, truth=truth), budget=1e8)
        stepper, building = _once(partial(peers.py_pde_stepper, case, grid, steps))
        frames, first_run = _once(stepper)
        compiling = building + first_run
        stepping = _once(stepper)[1]
        numpy = _once(partial(peers.py_pde_numpy, case, grid, steps))[1]
        ratios.append(np.array([compiling, stepping, numpy]) / ours)
        our_error = spread_error(answer.to_numpy()[..., None], truth)
        print(
            f"ours {ours:.3g} s ({our_error:.2%}); py-pde on {grid}² ({spread_error(frames, truth):.2%}): "
            f"{compiling:.3g} s with compiling, {stepping:.3g} s without, {numpy:.3g} s with NumPy",
            flush=True,
        )
    print("Median ratios: {:.3g}x with compiling, {:.3g}x without, {:.3g}x NumPy".format(*np.median(ratios, 0)))


def _once[T](work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def linear() -> None:
    problems = [case.problem for case in drawn(TRANSPORT, 120) if case.problem.is_linear]
    for label, changed in (
        ("last frame", [(problem, 1) for problem in problems]),
        ("101 frames", [(problem, None) for problem in problems]),
        ("steady", [(one.overridden(time="steady"), None) for one in problems if _settles(one)]),
    ):
        seconds = [cpu_seconds(partial(pt.solve, problem, times=times), repeats=1)[0] for problem, times in changed]
        median, high = 1000 * np.percentile(seconds, [50, 90])
        print(f"{len(seconds)} linear problems, {label}: median {median:.3g} ms, nine in ten under {high:.3g} ms")


def _settles(problem: pt.Problem) -> bool:
    growth = (problem.term(pt.Reaction) or pt.Reaction()).linear
    return (
        growth <= 0
        and all(isinstance(wall, pt.Dirichlet | pt.Robin | pt.Periodic) for wall in problem.walls)
        and not all(problem.walls.periodic)
    )


def _accuracy(family: Family, suite: str, count: int) -> None:
    """The spread error of `solve`, at its worst frame, against a grid twice as fine as the finest that it chose."""
    errors = []
    for case in drawn(family, count, suite):
        (solution,) = solve_cases([case], Output())
        (finer,) = solve_cases([case], Output(), grid=2 * solution.grid)
        errors.append(spread_error(solution.frames, finer.frames))
    print(f"{suite}, {family.name}: median {np.median(errors):.3%}, worst of {count} {max(errors):.2%}", flush=True)


def accuracy() -> None:
    _accuracy(TRANSPORT, "family", 60)
    _accuracy(FLOW, "family", 8)
    _accuracy(BUILT_IN["shallow_water"], "varied", 3)
