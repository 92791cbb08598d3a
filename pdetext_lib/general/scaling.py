"""From a problem in its own units to a `Setting`, and how many hops it needs."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.polynomial import Polynomial
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.general.grids import CELLS, Seen, seen
from pdetext_lib.models.hopping.layers import second_difference, wall_modes
from pdetext_lib.models.hopping.setting import Axis, Setting
from pdetext_lib.problems import terms
from pdetext_lib.problems.formulas import Quantity
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.walls import SIDES, Dirichlet, Neumann, Periodic, Reflecting, Robin, Wall
from pdetext_lib.solvers.sampling import along_wall

# The most that one hop takes on: cells travelled by the field, by a Burgers front and by a water wave; e-foldings of
# the reaction; and radians of vorticity.
TRAVEL, STEEPENING, WAVES, FOLDINGS, TURNING = 10.0, 4.0, 5.0, 0.8, 2.0
SETTLING = 9  # e-foldings of the slowest mode that pass for a steady state


class Along(NamedTuple):
    """One problem's `Axis`, in double precision, with the offset removed but not yet the scale."""

    diffusion: float
    velocity: float
    steepening: float
    waves: float
    periodic: bool
    shares: np.ndarray
    walls: np.ndarray
    modes: np.ndarray
    roughness: np.ndarray


class Scaled(NamedTuple):
    """One problem as a batch of one. Its field is offset + scale × u."""

    setting: Setting
    state: Tensor
    offset: float
    scale: float
    load: float  # how many of the longest hops would cross the whole time


def scaled(problem: Problem, initial: np.ndarray, time: float) -> Scaled:
    """`initial` is (CELLS, CELLS)."""
    offset = float(initial.mean())
    law = problem.term(terms.Reaction) or terms.Reaction()
    reaction = time * Polynomial([0, law.linear, law.quadratic, law.cubic])(Polynomial([offset, 1]))
    source = time * source_of(problem).values
    x, y = (_axis(problem, index, offset, time) for index in range(2))
    lowest, highest = _extremes(initial - offset, source, reaction, x, y)
    scale = (highest - lowest) / 4 or 1.0

    def tensor(values: object) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.float32))[None]

    def normalised(axis: Along) -> Axis:
        return Axis(*map(tensor, axis._replace(steepening=axis.steepening * scale, walls=axis.walls / scale)))

    is_water = bool(problem.term(terms.Gravity))
    swirl = time if problem.term(terms.Viscosity) else 0.0
    coefficients = np.pad(reaction.coef, (0, 4 - len(reaction.coef))) * scale ** np.arange(-1.0, 3)
    closed = not coefficients.any() and _is_closed(x, is_water) and _is_closed(y, is_water)
    rest = (source / scale, coefficients, swirl * scale, scale / offset if is_water else 0, closed)
    state = np.zeros((3, *initial.shape))
    state[0] = (initial - offset) / scale

    values = np.linspace(lowest, highest, 9)
    loads = [
        np.hypot(x.velocity + x.steepening * values, y.velocity + y.steepening * values).max() / TRAVEL,
        math.hypot(x.steepening, y.steepening) * (highest - lowest) / 2 / STEEPENING,
        max(x.waves, y.waves) * math.sqrt(1 + highest / offset) / WAVES if is_water else 0,
        abs(reaction.deriv()(values)).max() / FOLDINGS,
        swirl * (abs(initial - offset).max() + abs(source).max() / 2) / TURNING,
    ]
    return Scaled(Setting(normalised(x), normalised(y), *map(tensor, rest)), tensor(state), offset, scale, max(loads))


def source_of(problem: Problem) -> Seen:
    """The source, or a flow's forcing."""
    quantity: Quantity = 0.0
    if source := problem.term(terms.Source):
        quantity = source.source
    elif forcing := problem.term(terms.Forcing):
        quantity = forcing.forcing
    elif diagonal := problem.term(terms.DiagonalForcing):
        quantity = diagonal.formula(problem.domain.width)
    return seen(problem, quantity)


def settling(problem: Problem) -> tuple[float | None, float]:
    """For a steady problem: a uniform value to start from, if the walls give one, and a time by which it settles."""
    x, y = (_axis(problem, index, 0.0, 1.0) for index in range(2))
    growth = (problem.term(terms.Reaction) or terms.Reaction()).linear
    rates = (_decay_rates(x)[:, None] + _decay_rates(y)).ravel() - growth
    rates = rates[abs(rates) > 1e-12 * abs(rates).max()]
    if not len(rates) or rates.min() < 0:
        raise PdeTextError("This problem has no steady state: part of it grows or travels for ever. Give a time.")
    time = SETTLING / rates.min()
    if not (growth or x.velocity or y.velocity):
        time *= 4  # at no cost in hops
    crossings = [abs(axis.velocity) / CELLS + 10 * axis.diffusion / CELLS**2 for axis in (x, y) if not axis.periodic]
    if any(crossings):
        time += 1.5 / max(crossings)
    shares = np.concatenate([x.shares, y.shares])
    held = np.concatenate([x.walls, y.walls]).mean(1)[shares > 0].sum()
    return (held / shares.sum() if shares.any() else None), time


def _axis(problem: Problem, index: int, offset: float, time: float) -> Along:
    cell = (problem.domain.width, problem.domain.height)[index] / CELLS
    diffusion = problem.term(terms.Diffusion) or terms.Diffusion(0)
    viscosity = problem.term(terms.Viscosity) or terms.Viscosity(0)
    advection = problem.term(terms.Advection) or terms.Advection()
    burgers = problem.term(terms.SelfAdvection) or terms.SelfAdvection()
    gravity = problem.term(terms.Gravity)
    steepening = (burgers.advection_x, burgers.advection_y)[index] * time / cell
    sides = SIDES[2 * index : 2 * index + 2]
    conditions = [getattr(problem.walls, side) for side in sides]
    shares = np.array([_share(wall, cell) for wall in conditions])
    walls = np.zeros((2, CELLS))
    for row, (side, wall) in enumerate(zip(sides, conditions, strict=True)):
        value = along_wall(problem, side, 8 * CELLS)
        value = value.reshape(CELLS, -1).mean(1) if len(value) > 1 else value
        if not gravity:
            walls[row] = value * cell / 2 if isinstance(wall, Neumann) else shares[row] * (value - offset)
    periodic = isinstance(conditions[0], Periodic)
    return Along(
        (diffusion.diffusivity + viscosity.viscosity) * time / cell**2,
        (advection.velocity_x, advection.velocity_y)[index] * time / cell + steepening * offset,
        steepening,
        math.sqrt(gravity.gravity * offset) * time / cell if gravity else 0.0,
        periodic,
        shares,
        walls,
        *wall_modes(CELLS, periodic, *(0 * shares if gravity else shares)),
    )


def _share(wall: Wall, cell: float) -> float:
    """How far the wall's value lies from the nearest cell's, toward the value given. Water's reflects if it is 1."""
    if isinstance(wall, Robin):
        return wall.transfer * cell / (2 + wall.transfer * cell)
    return float(isinstance(wall, Dirichlet | Reflecting))


def _is_closed(axis: Along, is_water: bool) -> bool:
    if is_water:
        return bool(axis.periodic or axis.shares.all())
    return bool(axis.periodic or not (axis.shares.any() or axis.velocity or axis.steepening))


def _decay_rates(axis: Along) -> np.ndarray:
    """Estimates, from upwind differences."""
    upwind = np.eye(CELLS, k=-1) - np.eye(CELLS)
    shares = axis.shares if axis.velocity > 0 else axis.shares[::-1]
    upwind[0, -1 if axis.periodic else 0] += 1 - shares[0]
    matrix = axis.diffusion * second_difference(CELLS, axis.periodic, *shares) + abs(axis.velocity) * upwind
    return -np.linalg.eigvals(matrix).real


def _extremes(state: np.ndarray, source: np.ndarray, reaction: Polynomial, x: Along, y: Along) -> tuple[float, float]:
    """Roughly the lowest and highest values that the field will take."""
    reached = [state.min(), state.max()]
    loss = 0.0
    for axis in (x, y):
        depth = math.sqrt(axis.diffusion)
        for share, wall in zip(axis.shares, axis.walls, strict=True):
            reach = 2 * depth + axis.diffusion / CELLS + abs(axis.velocity) * share + 0.1
            reached += [extreme * reach / (1 + share * reach) for extreme in (wall.min(), wall.max())]
        loss += axis.diffusion * axis.roughness[0] + (0 if axis.periodic else abs(axis.velocity) / CELLS)
    ends = np.array([min(reached), max(reached)])
    gains = np.array([source.min(), source.max()]) / (1 + loss)
    constant, linear, quadratic, cubic = np.pad(reaction.coef, (0, 4 - len(reaction.coef))).tolist()
    steps = 32 if reaction.coef.any() else 1
    for _ in range(steps):
        rate = gains + constant + ends * (linear + ends * (quadratic + ends * cubic))
        slope = linear + ends * (2 * quadratic + 3 * ends * cubic)
        ends = ends + rate / (steps + abs(slope))
        reached += list(ends)
    return float(min(reached)), float(max(reached))
