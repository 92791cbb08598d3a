"""What the explorer offers for a model: example texts, initial states and times."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pdetext_lib.equations import describe_values, family_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.walls import Row
from pdetext_lib.solvers.scheme import Field
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.text.reader import Reading
from pdetext_lib.viz.fields import phrase

OWN, DEFAULT = "Yours", "Default"
SEEDS = {"Random 1": 11, "Random 2": 1, "Random 3": 4, "Random 4": 0, "Random 5": 5}  # each kind of shape occurs
STEPS = 50
FREE_EXAMPLES = {
    "heat": (
        "Heat spreads with diffusivity 4e-3, and the edges are held at 0.05.",
        "Insulated plate, strongly diffusive heat conduction",
    ),
    "burgers": (
        "Burgers' equation on a periodic square: advection (0.8, -0.5), diffusivity 0.002",
        r"Viscous Burgers with $\beta = 5 \times 10^{-3}$, advection 0.6 in both directions, walls fixed at zero",
    ),
    "navier_stokes": ("Navier-Stokes vorticity with viscosity 1e-5, forced at amplitude 0.05",),
    "shallow_water": ("A dam breaks in shallow water, with gravity 1.2.",),
}


def typical_values(model: Surrogate, equation: str) -> Row:
    """Periodic if that was learned, so that the states drawn for it suit every boundary."""
    boundary = {"boundary": "periodic"} if "periodic" in model.scopes[equation].entry.boundaries else {}
    return model.assume(Reading("", {"equation": equation} | boundary))


def examples(model: Surrogate) -> list[str]:
    """Free wording for a model that reads it; for any other, the wording that it was trained on."""
    texts: list[str] = []
    for equation in model.scopes:
        values, definitions = typical_values(model, equation), model.config.definitions
        if model.config.built_in and model.settings.encoder == "numeric":
            texts += FREE_EXAMPLES[equation]
        elif model.config.built_in or equation in definitions:
            texts.append(describe_values(values, model.settings.detail, definitions))
        else:
            texts.append(", ".join(phrase(name, value) for name, value in values.items()))
    return texts


def state_names(model: Surrogate, own: Any) -> list[str]:
    drawn = any(model.solvable(typical_values(model, equation)) for equation in model.scopes)
    return [OWN] * (own is not None) + [DEFAULT, *SEEDS] * drawn


def drawn_state(model: Surrogate, equation: str, name: str) -> Field:
    """A function, so that the solver sees it at full resolution. It depends on the equation alone."""
    problem = model.solvable(typical_values(model, equation))
    if not problem:
        raise PdeTextError(f"There is no solver for {equation} to draw a state from. Pass initial= to explore.")
    rng = np.random.default_rng(SEEDS.get(name, 0))
    return family_of(problem).draw_initial(problem, rng, "paper" if name == DEFAULT else "varied")


def checked_own_state(models: Mapping[str, Surrogate], own: Any) -> Any:
    """The user's state, if every model has something to start from and one of them takes it."""
    if own is None:
        if not all(state_names(model, None) for model in models.values()):
            raise PdeTextError(
                "There is no solver here for the model's equation and grid, so no state to start from. "
                "Pass one, as in explore(model, initial=data.fields[0, 0])."
            )
        return None
    errors = []
    for model in models.values():
        try:
            state = model.checked_state(own, {"equation": next(iter(model.scopes))}, extrapolate=True)
        except PdeTextError as error:
            errors.append(error)
        else:
            return own if callable(own) else np.array(state if model.shape[2] > 1 else state[..., 0])
    raise errors[0]


def fractions(model: Surrogate, extrapolate: bool) -> np.ndarray:
    """The times that the model can reach, as fractions of a trajectory: up to one, or two when extrapolating."""
    hops = math.gcd(*(round(scope.horizon / scope.step) for scope in model.scopes.values()))
    count = {"fixed_future": 1, "next_step": hops, "any_time": STEPS}[model.settings.task]
    first = np.linspace(0, count, min(count, STEPS) + 1).round() / count
    return np.append(first, 1 + first[1:]) if extrapolate else first
