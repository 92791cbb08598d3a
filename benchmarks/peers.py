"""Other solvers, set up for the same problems. Each gives work to time, which returns frames (time, 64, 64, 1)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import pdetext_lib as pt
from pdetext_lib.equations.solving import first_frame
from pdetext_lib.problems.terms import DiagonalForcing
from pdetext_lib.solvers import pypde
from pdetext_lib.solvers.sampling import cell_averages
from pdetext_lib.solvers.scheme import Case

Work = Callable[[], np.ndarray]
FACTORS = {
    "diffusivity": "laplace(u)",
    "velocity_x": "-d_dx(u)",
    "velocity_y": "-d_dy(u)",
    "advection_x": "-u * d_dx(u)",
    "advection_y": "-u * d_dy(u)",
    "linear": "u",
    "quadratic": "u**2",
    "cubic": "u**3",
}


def coarse(frames: Any) -> np.ndarray:
    return cell_averages(np.array(frames)[..., None], (64, 64))


def stable_steps(case: Case, size: int) -> int:
    """Explicit Euler's fewest stable steps a frame, with a tenth to spare."""
    row, domain = case.problem.to_row(), case.problem.domain
    diffusion = 2.2 * row["diffusivity"] * size**2 * (domain.width**-2 + domain.height**-2)
    speeds = [abs(row.get(f"velocity_{axis}", 0)) + abs(row.get(f"advection_{axis}", 0)) for axis in "xy"]
    advection = math.hypot(*speeds) ** 2 / (2 * row["diffusivity"])
    return math.ceil(case.times[1] * max(diffusion, advection))


def _py_pde(case: Case, grid: Any) -> tuple[Any, Any]:
    """The equation, with only the terms that the problem has, and its initial state."""
    import pde

    problem, row = case.problem, case.problem.to_row()
    rhs = " + ".join(f"({row[name]}) * ({factor})" for name, factor in FACTORS.items() if row.get(name))
    constants = {}
    if source := problem.term(pt.Source):
        rhs += " + source"
        constants["source"] = pde.ScalarField(grid, first_frame(problem, source.source, grid.shape)[..., 0])
    bc = pypde.conditions(problem, grid.shape)
    start = pde.ScalarField(grid, first_frame(problem, case.initial, grid.shape)[..., 0])
    if problem.equation == "heat":
        return pde.DiffusionPDE(row["diffusivity"], bc=bc), start
    return pde.PDE({"u": rhs}, bc=bc, consts=constants), start


def _uncompiled(case: Case, size: int) -> tuple[Any, Any]:
    return _py_pde(case, pypde.grid_of(case.problem.domain, (size, size), case.problem.walls.periodic))


def euler(case: Case, size: int, steps: int) -> np.ndarray:
    """What py-pde's stepper would give, without the wait for its compiler."""
    equation, state = _uncompiled(case, size)
    frames = [state.data.copy()]
    with np.errstate(all="ignore"):
        for _ in case.times[1:]:
            for _ in range(steps):
                state.data += case.times[1] / steps * equation.evolution_rate(state).data
            frames.append(state.data.copy())
    return coarse(frames)


def py_pde_stepper(case: Case, size: int, steps: int) -> Work:
    """The default backend's Euler stepper, which is compiled when it first runs."""
    import pde

    x0, x1, y0, y1 = case.problem.domain.bounds
    equation, start = _py_pde(case, pde.CartesianGrid([(x0, x1), (y0, y1)], size, case.problem.walls.periodic))
    stepper = pde.EulerSolver(equation).make_stepper(start, dt=case.times[1] / steps)

    def work() -> np.ndarray:
        state = start.copy()
        frames = [start.data]
        for now, later in zip(case.times, case.times[1:], strict=False):
            stepper(state, now, later)
            frames.append(state.data.copy())
        return coarse(frames) if size > 64 else np.array(frames)[..., None]

    return work


def py_pde_numpy(case: Case, size: int, steps: int) -> None:
    """On our grid class, which spares py-pde's NumPy backend the compiling of each wall."""
    equation, start = _uncompiled(case, size)
    equation.solve(start, case.times[-1], case.times[1] / steps, None, backend="numpy", solver="euler", adaptive=False)


def exponax(flow: pt.Problem, start: np.ndarray, steps_per_frame: int) -> Work:
    import equinox
    import exponax as ex
    import jax.numpy as jnp

    row, size = flow.to_row(), len(start)
    # exponax's stream function has the opposite sign. Its dealiasing is set to keep the same modes as ours.
    options = {"diffusivity": row["viscosity"], "convection_scale": -1.0, "drag": 0.0, "order": 4}
    options["dealiasing_fraction"] = ((size - 1) // 3 + 1.5) / (size // 2)
    stepper = ex.stepper.KolmogorovFlowVorticity(2, 1.0, size, 0.1 / steps_per_frame, **options)
    forcing = first_frame(flow, DiagonalForcing(row["forcing_amplitude"]).formula(1), start.shape)[..., 0]
    stepper = equinox.tree_at(
        lambda part: part._integrator._nonlinear_fun.injection, stepper, jnp.fft.rfft2(forcing)[None]
    )
    rollout = equinox.filter_jit(ex.rollout(ex.RepeatedStepper(stepper, steps_per_frame), 100, include_init=True))
    return lambda: np.asarray(rollout(jnp.asarray(start)[None]))[:, 0, :: size // 64, :: size // 64, None]


def pyclaw(water: pt.Problem, start: np.ndarray) -> Work:
    """The classic solver, with its Fortran Roe kernel and the same limiter as ours."""
    from clawpack import pyclaw as claw
    from clawpack import riemann

    def work() -> np.ndarray:
        domain = claw.Domain([-2.5] * 2, [2.5] * 2, list(start.shape))
        state = claw.State(domain, 3)
        state.problem_data["grav"] = water.to_row()["gravity"]
        state.q[0] = start
        state.q[1:] = 0
        control = claw.Controller()
        control.solver = claw.ClawSolver2D(riemann.shallow_roe_with_efix_2D)
        control.solver.limiters = claw.limiters.tvd.MC
        control.solver.all_bcs = claw.BC.extrap
        control.solution = claw.Solution(state, domain)
        control.tfinal = 1.0
        control.num_output_times = 100
        control.keep_copy = True
        control.output_format = None
        control.verbosity = 0
        control.run()
        return coarse([frame.q[0] for frame in control.frames])

    return work
