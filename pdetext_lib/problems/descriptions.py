"""A problem in words, at the paper's eight levels of detail."""

import math
from collections.abc import Callable

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.problems.formulas import written
from pdetext_lib.problems.problem import OPEN, STEADY, Problem
from pdetext_lib.problems.terms import OwnTerms

DETAILS = ("", "B", "C", "Q", "BC", "BQ", "CQ", "BCQ")
STRONG_DIFFUSION = 0.005  # diffusivity × time / area; this threshold and the next are the paper's
STRONG_ADVECTION = 200  # advection × side / diffusivity
VISCOSITY_STEPS = (1e-7, 2e-6)  # these divide the suites' ranges in three
FORCING_STEPS = (0.004, 0.02)

type Sentences = dict[str, str]  # the basic one under "", then the boundary (B), coefficients (C) and character (Q)


def describe(problem: Problem, detail: str = "BCQ") -> str:
    """The problem in words.

    `detail` adds its walls and domain (B), its coefficients, initial state and time (C) and its character (Q).
    """
    sentences = {"B": check_problem(problem).walls.sentence(), "C": " ".join(term.sentence() for term in problem.terms)}
    if problem.term(OwnTerms):
        sentences[""] = f"This is the {problem.equation.replace('_', ' ')} equation."
    else:
        sentences |= WORDINGS[problem.equation](problem)
    if problem.domain != problem.defaults.domain:
        x0, x1, y0, y1 = map(written, problem.domain.bounds)
        sentences["B"] += f" The domain is [{x0}, {x1}] × [{y0}, {y1}]."
    if problem.initial is not None:
        sentences["C"] += f" The initial state is {written(problem.initial)}."
    if problem.time == STEADY:
        sentences["C"] += " The steady state is wanted."
    elif problem.time != problem.defaults.time:
        sentences["C"] += f" The final time is {written(problem.time)}."
    return " ".join(sentences[part] for part in ("", *check_detail(detail)) if part in sentences)


def check_detail(detail: str) -> str:
    """One of `DETAILS`, from its letters in any order or case."""
    ordered = "".join(sorted(detail.upper())) if isinstance(detail, str) else detail
    return check_choice("level of detail", ordered if ordered in DETAILS else detail, DETAILS)


def check_problem(problem: Problem) -> Problem:
    if not isinstance(problem, Problem):
        raise PdeTextError(f"Expected a Problem, such as Heat(diffusivity=0.004), not {problem!r:.80}.")
    return problem


def _heat(problem: Problem) -> Sentences:
    spread = problem.to_row()["diffusivity"] * problem.duration / (problem.domain.width * problem.domain.height)
    strength = "strong" if spread > STRONG_DIFFUSION else "weak"
    return {
        "": "The heat equation is a linear, parabolic law for a quantity that spreads through a region.",
        "Q": f"Diffusion is {strength} here, and the field grows smoother with time.",
    }


def _burgers(problem: Problem) -> Sentences:
    row = problem.to_row()
    along_x, along_y, diffusivity = row["advection_x"], row["advection_y"], row["diffusivity"]
    if math.hypot(along_x, along_y) * problem.domain.width > STRONG_ADVECTION * diffusivity:
        character = "Advection dominates, so unlike in the heat equation, sharp fronts will form."
    else:
        character = "Diffusion dominates, so much as in the heat equation, the field grows smoother."
    return {
        "": "Burgers' equation is a second-order conservation law whose solutions can steepen into shocks.",
        "C": f"The advection coefficient is {written(along_x)} along x and {written(along_y)} along y, "
        f"and the diffusivity is {written(diffusivity)}.",
        "Q": character,
    }


def _transport(problem: Problem) -> Sentences:
    return {"": "A scalar field u obeys a transport equation."}


def _navier_stokes(problem: Problem) -> Sentences:
    sentences = {
        "": "The incompressible Navier-Stokes equations govern a viscous fluid of uniform density, "
        "and the field shown is its vorticity, the local rate of spin."
    }
    row = problem.to_row()
    if "forcing_amplitude" not in row:
        return sentences
    viscosity, amplitude = row["viscosity"], row["forcing_amplitude"]
    sentences["C"] = (
        f"The viscosity is {written(viscosity)}, and a steady sinusoidal forcing along the diagonal "
        f"has amplitude {written(amplitude)}."
    )
    if problem.domain != problem.defaults.domain or problem.initial is not None:
        return sentences
    viscous = (
        "Viscosity is low, so the flow turns chaotic and fills with fine filaments.",
        "Viscosity is moderate, so some fine structure appears.",
        "Viscosity is high, so fine structure is smoothed away.",
    )[(viscosity >= VISCOSITY_STEPS[0]) + (viscosity > VISCOSITY_STEPS[1])]
    forced = (
        "The forcing is weak and barely steers the flow.",
        "The forcing is moderate and partly steers the flow.",
        "The forcing is strong and largely steers the flow.",
    )[sum(abs(amplitude) > step for step in FORCING_STEPS)]
    return sentences | {"Q": f"{viscous} {forced}"}


def _shallow_water(problem: Problem) -> Sentences:
    sentences = {
        "": "The shallow-water equations are a hyperbolic system for a thin layer of fluid with a free surface."
    }
    if all(wall == OPEN for wall in problem.walls):
        sentences["B"] = "The walls follow a homogeneous Neumann condition, so waves flow out freely."
    if problem.initial is None:
        sentences["Q"] = "A round dam breaks, and a ring of waves travels outward."
    return sentences


WORDINGS: dict[str, Callable[[Problem], Sentences]] = {
    "heat": _heat,
    "burgers": _burgers,
    "transport": _transport,
    "navier_stokes": _navier_stokes,
    "shallow_water": _shallow_water,
}
