"""Other solvers, set up for the same problems. Each returns work to time, which gives frames of 64×64."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pdetext_lib.equations.system import System

import pdetext_lib as pt
from pdetext_lib.equations import pypde

Work = Callable[[], np.ndarray]


def coarse(system: System, frames: Any) -> np.ndarray:
    return system.domain.coarsen(torch.tensor(np.array(frames)), 64).numpy()


def py_pde(system: System, start: np.ndarray, backend: str, bare: bool) -> Work:
    """Explicit Euler at nearly its longest stable step.

    The work is a call to `solve`, as users make it, or else the `bare` stepper with all compiling done beforehand.
    """
    import pde

    values, size, bc = system.values, len(start), pypde.condition(system.boundary)
    dt = 0.22 / (values["diffusivity"] * size**2)
    if isinstance(system, pt.Burgers):
        expression = "{diffusivity} * laplace(u) - u * ({advection_x} * d_dx(u) + {advection_y} * d_dy(u))"
        equation = pde.PDE({"u": expression.format(**values)}, bc=bc)
        dt = min(dt, 0.1 * system.diffusivity / (system.advection_x**2 + system.advection_y**2))  # for accuracy
    else:
        equation = pde.DiffusionPDE(values["diffusivity"], bc=bc)
    field = pde.ScalarField(pypde.grid_of(system, size), start)
    dt = 0.01 / math.ceil(0.01 / dt)

    def solve() -> np.ndarray:
        storage = pde.MemoryStorage()
        equation.solve(field, 1, dt, storage.tracker(0.01), backend=backend, solver="euler", adaptive=False)
        return np.array(storage.data)

    if not bare:
        return solve
    stepper = pde.EulerSolver(equation, backend=backend).make_stepper(field, dt=dt)

    def work() -> np.ndarray:
        state, frames = field.copy(), [start]
        for frame in range(100):
            stepper(state, frame / 100, (frame + 1) / 100)
            frames.append(state.data.copy())
        return np.array(frames)

    return work


def crank_nicolson(flow: pt.NavierStokes, start: np.ndarray, steps: int, dt: float = 1e-4) -> Work:
    """The FNO paper's scheme: implicit diffusion, explicit advection, five real transforms a step."""
    size = len(start)
    kx, ky = 2 * torch.pi * size * torch.fft.fftfreq(size)[:, None], 2 * torch.pi * size * torch.fft.rfftfreq(size)
    k2, kept = kx**2 + ky**2, (kx.abs() < 2 * torch.pi * size / 3) & (ky < 2 * torch.pi * size / 3)
    factors = torch.stack([1j * ky / k2.clamp(min=1), -1j * kx / k2.clamp(min=1), 1j * kx + 0 * ky, 1j * ky + 0 * kx])
    forcing, damping = (
        torch.fft.rfft2(torch.tensor(_forcing(flow, size), dtype=torch.float32)),
        dt * flow.viscosity * k2 / 2,
    )

    def work() -> np.ndarray:
        w = torch.fft.rfft2(torch.tensor(start, dtype=torch.float32))
        for _ in range(steps):
            u, v, w_x, w_y = torch.fft.irfft2(factors * w)
            w = ((1 - damping) * w + dt * (forcing - kept * torch.fft.rfft2(u * w_x + v * w_y))) / (1 + damping)
        return torch.fft.irfft2(w)[None].numpy()

    return work


def exponax(flow: pt.NavierStokes, start: np.ndarray, steps_per_frame: int) -> Work:
    import equinox
    import exponax as ex
    import jax.numpy as jnp

    # exponax's stream function has the opposite sign.
    options = {"diffusivity": flow.viscosity, "convection_scale": -1.0, "drag": 0.0, "order": 4}
    stepper = ex.stepper.KolmogorovFlowVorticity(2, 1.0, len(start), 0.1 / steps_per_frame, **options)
    forcing = jnp.fft.rfft2(_forcing(flow, len(start)))[None]
    stepper = equinox.tree_at(lambda part: part._integrator._nonlinear_fun.injection, stepper, forcing)
    rollout = equinox.filter_jit(ex.rollout(ex.RepeatedStepper(stepper, steps_per_frame), 100, include_init=True))
    return lambda: np.asarray(rollout(jnp.asarray(start)[None])[:, 0])


def pyclaw(water: pt.ShallowWater, start: np.ndarray) -> Work:
    """The classic solver, with its Fortran Roe kernel and the same limiter as ours."""
    from clawpack import pyclaw as claw
    from clawpack import riemann

    def work() -> np.ndarray:
        control, domain = claw.Controller(), claw.Domain([-2.5] * 2, [2.5] * 2, list(start.shape))
        control.solver = claw.ClawSolver2D(riemann.shallow_roe_with_efix_2D)
        control.solver.limiters, control.solver.all_bcs = claw.limiters.tvd.MC, claw.BC.extrap
        state = claw.State(domain, 3)
        state.problem_data["grav"], state.q[0], state.q[1:] = water.gravity, start, 0
        control.solution, control.tfinal, control.num_output_times = claw.Solution(state, domain), 1.0, 100
        control.keep_copy, control.output_format, control.verbosity = True, None, 0
        control.run()
        return np.array([frame.q[0] for frame in control.frames])

    return work


def _forcing(flow: pt.NavierStokes, size: int) -> np.ndarray:
    angle = 2 * np.pi * np.add(*flow.domain.mesh(size))
    return flow.forcing_amplitude * (np.sin(angle) + np.cos(angle))
