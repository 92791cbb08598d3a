"""One scalar problem as matrices on the amplitudes of its eigenmodes."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.terms import Advection, Diffusion, Reaction, SelfAdvection, Source
from pdetext_lib.problems.walls import SIDES, Dirichlet, Neumann, Periodic, Robin, Wall
from pdetext_lib.solvers.modes import FIXED, eigenmodes
from pdetext_lib.solvers.sampling import Sampled, along_wall, sampled
from pdetext_lib.solvers.scheme import Case, Output

WALL_SAMPLES = 2048
MOST_TRANSFER = 1e6  # transfer × length beyond which a Robin wall is a fixed one, to six digits
FLOAT32_SPREAD = 0.01  # the least spread, as a share of the values' size, that single precision follows
# Spectral viscosity (Tadmor, 1989) damps only the finest modes, so that a shock thinner than they are does not ring.
SHOCK_DAMPING = 1.0
SHOCK_ORDER = 4


class Inputs:
    """A case's fields, sampled once for every grid."""

    def __init__(self, case: Case, output: Output) -> None:
        problem = case.problem
        domain, periodic = problem.domain, problem.walls.periodic
        self.case = case
        self.resolution = output.resolution
        self.initial = sampled(case.initial, domain, output, periodic)
        source = problem.term(Source)
        self.source = source and sampled(source.source, domain, replace(output, smooth=False), periodic, "source")
        self.walls = {side: along_wall(problem, side, WALL_SAMPLES) for side in SIDES}
        self.held = [self.walls[side] for side, wall in problem.walls.items() if isinstance(wall, Dirichlet | Robin)]
        self.peak = max(float(abs(values).max()) for values in (self.initial.averages, *self.held))
        # A reaction can amplify rounding errors a millionfold.
        self.suits_float32 = self.initial.averages.std() > FLOAT32_SPREAD * self.peak and not problem.term(Reaction)

    def data(self) -> list[np.ndarray]:
        return [self.initial.averages, *self.walls.values(), *([self.source.averages] if self.source else [])]

    def burgers_peclet(self) -> float:
        """How many times thinner than the domain Burgers' term can make a front."""
        problem = self.case.problem
        burgers = problem.term(SelfAdvection) or SelfAdvection()
        nx, ny = self.resolution
        slope_x, slope_y = np.gradient(
            self.initial.averages[..., 0], problem.domain.width / nx, problem.domain.height / ny
        )
        compression = -(burgers.advection_x * slope_x + burgers.advection_y * slope_y).min()
        if compression * self.case.times[-1] < 0.5 and not (self.held or self.source):
            return 0  # no shock has time to form
        # A uniform part of the field only carries the fronts along.
        swing = min(self.peak, np.ptp(np.concatenate([self.initial.averages.ravel(), *self.held])))
        speed = swing * math.hypot(burgers.advection_x, burgers.advection_y)
        side = max(problem.domain.width, problem.domain.height)
        diffusivity = (problem.term(Diffusion) or Diffusion(0)).diffusivity
        return speed * side / diffusivity if diffusivity else math.inf if speed else 0


class Axis:
    """The terms that act along one axis, between its two walls."""

    def __init__(
        self,
        count: int,
        length: float,
        walls: tuple[Wall, Wall],
        diffusivity: float,
        velocity: float,
        advection: float,
        peak: float,
    ) -> None:
        low, high = (_transfer(wall, length) for wall in walls)
        self.modes = eigenmodes(count, None if isinstance(walls[0], Periodic) else (low, high))
        self.length = length
        self.velocity = velocity
        self.advection = advection
        fineness = (np.arange(count) / count) ** SHOCK_ORDER
        damping = SHOCK_DAMPING * abs(advection) * peak * length / (np.pi * count) * fineness
        diffusion = np.maximum(diffusivity, damping) / length**2
        self.rates = -diffusion * self.modes.eigenvalues
        self.loads = diffusion * self.modes.wall_loads
        for index, wall in enumerate(walls):
            if isinstance(wall, Neumann):
                self.loads[index] *= length
            elif isinstance(wall, Robin) and not wall.transfer:
                self.loads[index] = 0

        # A flow that enters through a wall brings that wall's value with it.
        upwind = 0 if velocity > 0 else -1
        self.inflow = None
        if velocity and (low, high)[upwind] == FIXED:
            self.inflow = self.modes.basis.values[upwind]
            self.loads[upwind] += abs(velocity) / length * self.inflow
        elif velocity and not diffusivity and not self.modes.periodic:
            raise PdeTextError("Without diffusion, the wall that the flow enters by needs a fixed value.")

    @cached_property
    def drift(self) -> np.ndarray:
        """(mode, mode): −velocity ∂u/∂x."""
        matrix = -self.velocity / self.length * self.modes.derivative
        if self.inflow is not None:
            matrix -= abs(self.velocity) / self.length * np.outer(self.inflow, self.inflow)
        return matrix

    @property
    def steepening(self) -> np.ndarray:
        """(mode, point): from u² at the points to −advection ∂(u²/2)/∂x."""
        return -self.advection / (2 * self.length) * self.modes.divergence

    def amplitudes(self, values: np.ndarray) -> np.ndarray:
        """Of values on equal cells along the first axis."""
        return self.modes.integrals(len(values)).T @ values


class Galerkin:
    """dU/dt = (x.rates + y.rates) U + x.drift U + U y.driftᵀ + forcing + the reaction and Burgers' term."""

    def __init__(self, inputs: Inputs, count: int) -> None:
        self.inputs = inputs
        self.problem = problem = inputs.case.problem
        self.reaction = problem.term(Reaction) or Reaction()
        diffusivity = (problem.term(Diffusion) or Diffusion(0)).diffusivity
        flow = problem.term(Advection) or Advection()
        burgers = problem.term(SelfAdvection) or SelfAdvection()
        left, right, bottom, top = problem.walls
        width, height, peak = problem.domain.width, problem.domain.height, inputs.peak
        self.x = Axis(count, width, (left, right), diffusivity, flow.velocity_x, burgers.advection_x, peak)
        self.y = Axis(count, height, (bottom, top), diffusivity, flow.velocity_y, burgers.advection_y, peak)

        self.state = self.amplitudes(inputs.initial)
        self.source = self.amplitudes(inputs.source) if inputs.source else np.zeros((count, count))
        on_x_walls = np.array([self.y.amplitudes(inputs.walls[side]) for side in ("left", "right")])
        on_y_walls = np.array([self.x.amplitudes(inputs.walls[side]) for side in ("bottom", "top")])
        self.forcing = self.source + self.x.loads.T @ on_x_walls + on_y_walls.T @ self.y.loads

    def amplitudes(self, field: Sampled) -> np.ndarray:
        return self.y.amplitudes(self.x.amplitudes(field.fine[..., 0]).T).T

    def at_points(self, axis: Axis) -> np.ndarray:
        """(point, mode). A reaction would square a jump's faint ringing into a bias, and amplify that."""
        return axis.modes.basis.values if self.reaction == Reaction() else axis.modes.filtered_values

    def lost(self, times: np.ndarray) -> np.ndarray:
        """The size at each time of what these modes cannot hold, which two coarse grids could both miss."""
        diffusivity = (self.problem.term(Diffusion) or Diffusion(0)).diffusivity
        wavenumber = 2 * len(self.state) / max(self.x.length, self.y.length)  # the finest that they surely hold
        decay = diffusivity * wavenumber**2 + 1e-300
        lost = self._residual(self.inputs.initial, self.state) * np.exp(-decay * times)
        if self.inputs.source:
            lost += self._residual(self.inputs.source, self.source) * np.minimum(times, 1 / decay)
        for side, axis in (("left", self.y), ("right", self.y), ("bottom", self.x), ("top", self.x)):
            values = self.inputs.walls[side]
            if len(values) > 1 and isinstance(getattr(self.problem.walls, side), Dirichlet):
                missed = (values - axis.modes.averages(len(values)) @ axis.amplitudes(values)).reshape(64, -1).mean(1)
                lost += missed.std() / len(self.state)  # it reaches about one mode's wavelength inward
        return lost

    def _residual(self, field: Sampled, amplitudes: np.ndarray) -> float:
        nx, ny = self.inputs.resolution
        held = self.x.modes.averages(nx) @ amplitudes @ self.y.modes.averages(ny).T
        return float(np.sqrt(np.square(field.averages[..., 0] - held).mean()))


def _transfer(wall: Wall, length: float) -> float:
    if isinstance(wall, Robin):
        return wall.transfer * length if wall.transfer * length < MOST_TRANSFER else FIXED
    return FIXED if isinstance(wall, Dirichlet) else 0.0
