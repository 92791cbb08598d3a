"""Random problems for the shipped model to learn from, with a margin around those that people state.

Each is on a width of 1 and runs for a time near 1, so its coefficients are its dimensionless groups.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.navier_stokes import random_spectrum
from pdetext_lib.equations.random_fields import gaussian_field, stretched, varied_field
from pdetext_lib.equations.whole_problems import draw_shape
from pdetext_lib.problems import terms
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import SCALAR, STEADY, Problem
from pdetext_lib.problems.walls import Dirichlet, Neumann, Periodic, Reflecting, Robin, Wall, Walls
from pdetext_lib.solvers.scheme import Field

KINDS = ("diffusion", "advection", "burgers", "reaction", "mixed", "steady", "navier_stokes", "shallow_water")
SMOOTH = ("bump", "bump", "wave", "standing wave", "ramp")
SHARP = ("disc", "box", "step", "band", "ring", "checkers")
SUITE_CHANCE = 0.2  # that the benchmark's own problem stands for its kind
INLET_CHANCE = 0.4
SHORT_CHANCE = 0.1  # that the time is cut up to a hundredfold


class Drawn(NamedTuple):
    problem: Problem
    initial: Field


def draw(kind: str, rng: Generator) -> Drawn:
    suite = {"diffusion": "heat"}.get(kind, kind)
    if suite in BUILT_IN and rng.random() < SUITE_CHANCE:
        family, name = BUILT_IN[suite], str(rng.choice(["paper", "varied"]))
        problem = family.problem(family.draw(rng, name))
        drawn = Drawn(problem, family.draw_initial(problem, rng, name))
    else:
        drawn = {"navier_stokes": _flow, "shallow_water": _water}.get(kind, _scalar)(kind, rng)
    if kind != "steady" and rng.random() < SHORT_CHANCE:
        return drawn._replace(problem=drawn.problem.overridden(time=drawn.problem.duration * _log(rng, 0.01, 1)))
    return drawn


def _scalar(kind: str, rng: Generator) -> Drawn:
    height = _aspect(rng)
    side = min(1, height)
    optional = ("advection", "burgers", "reaction")
    chosen = {name for name in optional if name == kind or (kind == "mixed" and rng.random() < 0.65)}
    if kind == "steady" and rng.random() < 0.35:
        chosen.add("advection")
    diffusivity = side * _log(rng, 0.0005, 1.0 if kind == "diffusion" else 0.4)
    if "burgers" in chosen:
        diffusivity = _log(rng, 0.0015, 0.1) * side**0.5
    if kind == "steady":
        diffusivity = side * _log(rng, 0.01, 0.5)
    law: list[terms.Term] = [terms.Diffusion(diffusivity)]
    if "advection" in chosen:
        law.append(terms.Advection(*_vector(rng, rng.uniform(0.03, 1.7), height)))
    if "burgers" in chosen:
        law.append(terms.SelfAdvection(*_vector(rng, rng.uniform(0.05, 1.1), height)))
    positive = rng.random() < 0.5
    if "reaction" in chosen:
        reaction, positive = _reaction(rng, positive)
        law.append(reaction)
    elif kind == "steady" and rng.random() < 0.25:
        law.append(terms.Reaction(-diffusivity * _log(rng, 0.5, 100)))
    if rng.random() < (0.5 if kind in ("mixed", "steady") else 0.2):
        shape = "1" if rng.random() < 0.25 else _shapes(rng, height, positive, SMOOTH + SHARP[:2])
        law.append(terms.Source(Formula(f"{_log(rng, 0.1, 6):.3g} * ({shape})")))
    background = 0.0 if rng.random() < 0.6 else round(rng.uniform(0 if positive else -0.7, 0.7), 2)
    walls = _scalar_walls(rng, height, background, positive)
    for term in law:
        if isinstance(term, terms.Advection) and rng.random() < INLET_CHANCE:
            walls = _with_inlets(walls, term, background)
    problem = Problem(law, walls, (0, 1, 0, height), time=STEADY if kind == "steady" else 1)
    is_driven = problem.term(terms.Source) or any(wall.value not in (0, background) for wall in problem.walls)
    dice = rng.random()
    if kind == "steady" or (is_driven and dice < 0.4):
        return Drawn(problem, background)
    if dice > 0.85 and not positive:
        return Drawn(problem, stretched(varied_field(rng, any(problem.walls.periodic)), SCALAR.domain, problem.domain))
    size = rng.uniform(0.5, 1.2) if rng.random() < 0.8 else _log(rng, 0.03, 1)
    shapes = _shapes(rng, height, positive, SMOOTH + SHARP)
    return Drawn(problem, Formula(f"{background} + {size:.3g} * ({shapes})"))


def _reaction(rng: Generator, positive: bool) -> tuple[terms.Reaction, bool]:
    """And whether the field should be positive."""
    rate, level = rng.uniform(0.3, 12), rng.uniform(0.7, 1.3)
    match rng.choice(["linear", "logistic", "double well", "bistable", "second order", "any"]):
        case "linear":
            return terms.Reaction(rate * rng.uniform(-0.8, 0.3)), positive
        case "logistic":
            return terms.Reaction(rate, -rate / level), True
        case "double well":
            return terms.Reaction(0.8 * rate, 0, -0.8 * rate / level**2), False
        case "bistable":
            threshold = rng.uniform(0.1, 0.6)
            return terms.Reaction(-rate * threshold, rate * (1 + threshold), -rate), True
        case "second order":
            return terms.Reaction(0, -rate / 2), True
    return terms.Reaction(*(rate * rng.uniform([-0.8, -0.7, -1], [0.8, 0.7, -0.2]))), positive


def _scalar_walls(rng: Generator, height: float, background: float, positive: bool) -> dict[str, Wall]:
    def wall(along: str, length: float) -> Wall:
        value = background if rng.random() < 0.4 else round(rng.uniform(0 if positive else -1, 1.1), 3)
        match rng.choice(["fixed", "profile", "insulated", "flux", "robin"], p=[0.33, 0.1, 0.32, 0.09, 0.16]):
            case "fixed":
                return Dirichlet(value)
            case "profile":
                s = f"({along} / {length})"
                start, periods = rng.uniform(0, 0.6), rng.integers(1, 5)
                band = f"where(({s} > {start:.2f}) & ({s} < {start + rng.uniform(0.15, 0.6):.2f}), 1, 0)"
                shape = rng.choice([f"sin({periods} * pi * {s})**{1 + positive}", f"4 * {s} * (1 - {s})", s, band])
                return Dirichlet(Formula(f"{background} + {rng.uniform(0.3, 1):.3g} * {shape}"))
            case "insulated":
                return Neumann(0)
            case "flux":
                return Neumann(_log(rng, 0.1, 4) * (1 if positive else rng.choice([-1, 1])))
        return Robin(_log(rng, 0.2, 100), value)

    dice = rng.random()
    if dice < 0.15:
        return {"rest": Periodic()}
    if dice < 0.35:
        return {"rest": rng.choice(np.array([Neumann(0), Dirichlet(background), Robin(_log(rng, 0.2, 100), 0)]))}
    walls: dict[str, Wall] = {}
    for pair, along, length in ((("left", "right"), "y", height), (("bottom", "top"), "x", 1)):
        periodic = rng.random() < 0.12
        for side in pair:
            walls[side] = Periodic() if periodic else wall(along, length)
    return walls


def _with_inlets(walls: dict[str, Wall], flow: terms.Advection, background: float) -> dict[str, Wall]:
    """As people pose them: a value is fixed where the flow comes in, and the field leaves freely."""
    changed = dict(Walls.of(walls).items())
    for sides, velocity in ((("left", "right"), flow.velocity_x), (("bottom", "top"), flow.velocity_y)):
        inlet, outlet = sides if velocity > 0 else sides[::-1]
        if velocity and changed[inlet] != Periodic():
            changed[inlet] = changed[inlet] if isinstance(changed[inlet], Dirichlet) else Dirichlet(background)
            changed[outlet] = Neumann(0)
    return changed


def _flow(kind: str, rng: Generator) -> Drawn:
    peak = rng.uniform(1, 26)
    law: list[terms.Term] = [terms.Viscosity(_log(rng, 1e-4, 0.02))]
    waves = ("wave", "standing wave")
    forced = rng.random() < 0.45
    if forced:
        peak *= 0.7
        size, shape = rng.uniform(1, 22), _shapes(rng, 1, False, waves, periodic=True)
        law.append(terms.Forcing(Formula(f"{size:.3g} * ({shape})")))
    problem = Problem(law, time=1)
    dice = rng.random()
    if forced and dice < 0.3:
        return Drawn(problem, 0.0)
    if dice > 0.85:
        noise = gaussian_field(rng, int(rng.integers(3, 30)), random_spectrum)
        return Drawn(problem, lambda x, y: peak * noise(x, y))
    kinds = [waves, ("vortex",), ("vortex", "vortex", "wave", "disc", "band")][rng.integers(3)]
    return Drawn(problem, Formula(f"{peak:.3g} * ({_shapes(rng, 1, False, kinds, periodic=True, least=2)})"))


def _water(kind: str, rng: Generator) -> Drawn:
    height = _aspect(rng)
    choices = np.array([Neumann(0), Reflecting()])
    walls = {"rest": rng.choice(np.array([*choices, Periodic()]), p=[0.4, 0.53, 0.07])}
    if rng.random() < 0.15:
        walls = {side: rng.choice(choices) for side in ("left", "right", "bottom", "top")}
    speed = rng.uniform(0.08, 0.9) * height**0.5
    problem = Problem(terms.Gravity(speed**2), walls, (0, 1, 0, height), time=1)
    if rng.random() < 0.5:
        relief = f"{_log(rng, 0.2, 4):.3g} * ({_shapes(rng, height, True, SMOOTH[:2] + SHARP)})"
    else:
        relief = f"{_log(rng, 0.003, 0.5):.3g} * ({_shapes(rng, height, False, SMOOTH * 2 + SHARP)})"
    return Drawn(problem, Formula(f"1 + {relief}"))


def _shapes(
    rng: Generator, height: float, positive: bool, kinds: tuple[str, ...], periodic: bool = False, least: int = 1
) -> str:
    """A sum of up to three shapes, of a size near 1."""
    count = max(least, int(rng.choice([1, 1, 2, 3])))
    parts = []
    for _ in range(count):
        shape = draw_shape(str(rng.choice(kinds)), 1, height, rng, periodic)
        size = rng.uniform(0.5, 1) / count**0.25
        is_wave = shape.startswith(("sin", "(x", "(y"))
        if positive:
            parts.append(f"{size / 2:.3g} * (1 + {shape})" if is_wave else f"{size:.3g} * {shape}")
        else:
            parts.append(f"{size * rng.choice([-1, 1]):.3g} * {shape}")
    return " + ".join(parts)


def _vector(rng: Generator, sides: float, height: float) -> tuple[float, float]:
    """Of this length in sides of the rectangle, and often along an axis."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.4 else rng.uniform(0, 2 * np.pi)
    return round(sides * np.cos(angle), 4), round(sides * height * np.sin(angle), 4)


def _aspect(rng: Generator) -> float:
    return 1.0 if rng.random() < 0.4 else round(_log(rng, 0.2, 1), 3)


def _log(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
