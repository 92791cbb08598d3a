"""py-pde as the solver of heat and Burgers, as in the paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.equations.boundaries import Boundary
from pdetext_lib.equations.system import Job, System
from pdetext_lib.errors import PdeTextError, require


def condition(boundary: Boundary) -> Any:
    if boundary.name == "periodic":
        return "periodic"
    return {"value" if boundary.name == "dirichlet" else "derivative": boundary.value}


def grid_of(system: System, size: int) -> Any:
    bounds = [(system.domain.low, system.domain.high)] * 2
    return require("pde", "pde").CartesianGrid(bounds, size, periodic=system.boundary.name == "periodic")


def run(equation: Any, state: Any, times: np.ndarray) -> np.ndarray:
    """The frames at `times[1:]`, by SciPy's adaptive Runge-Kutta. Nothing is compiled for a new coefficient."""
    from scipy.integrate import solve_ivp

    rhs = equation.make_pde_rhs(state, backend="numpy")
    shape, scale = state.data.shape, abs(state.data).max() or 1
    with np.errstate(all="ignore"):
        solution = solve_ivp(
            lambda t, flat: rhs(flat.reshape(shape), t).flatten(),
            (0, times[-1]),
            state.data.flatten(),
            "RK23",
            times[1:],
            rtol=1e-5,
            atol=1e-5 * scale,
        )
    if not solution.success:
        raise PdeTextError(f"The solution blew up ({solution.message}) Check the equation and its ranges.")
    return solution.y.T.reshape(-1, *shape)


def integrate_with_pypde(systems: Sequence[System], states: Tensor, job: Job) -> Tensor:
    if systems[0].name not in ("heat", "burgers"):
        raise PdeTextError(f"The py-pde backend solves heat and burgers, not {systems[0].name}. Leave backend out.")
    pde = require("pde", "pde")

    class Transport(pde.PDEBase):  # type: ignore[name-defined]
        def __init__(self, system: System) -> None:
            super().__init__()
            self.values, self.bc = system.values, condition(system.boundary)

        def evolution_rate(self, u: Any, t: float = 0) -> Any:
            rate = self.values["diffusivity"] * u.laplace(self.bc)
            if "advection_x" in self.values:
                u_x, u_y = u.gradient(self.bc).data
                rate.data -= u.data * (self.values["advection_x"] * u_x + self.values["advection_y"] * u_y)
            return rate

    def solved(system: System, state: np.ndarray) -> Tensor:
        field = pde.ScalarField(grid_of(system, len(state)), state)
        frames = run(Transport(system), field, job.times)
        return system.domain.coarsen(torch.as_tensor(frames), job.resolution)

    return torch.stack([solved(*pair) for pair in zip(systems, states.double().cpu().numpy(), strict=True)]).to(states)
