"""What the explorer offers for a model: example texts, initial states and times."""

import math
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import xarray as xr

from pdetext_lib.equations import describe_values, family_of
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.labels import real_array
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.walls import Periodic, Row
from pdetext_lib.solvers.scheme import Field
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.text.reader import Reading
from pdetext_lib.viz.fields import phrase

OWN, DEFAULT = "Yours", "Default"
SEEDS = {"Random 1": 11, "Random 2": 1, "Random 3": 4, "Random 4": 0, "Random 5": 5}  # each kind of shape occurs
STEPS = 50
EXAMPLES = {
    "A heated slab": "A 20 cm square slab, diffusivity 1 cm²/s, is at 15 °C. Its left side is held at 80 °C and the "
    "rest are insulated. Find the temperature after 60 s.",
    "A cooling plate": "A plate 2 by 1, diffusivity 0.1, starts at 90. The bottom is insulated. On the other sides, "
    "du/dn = -4*(u - 20). Run until t = 1.5.",
    "A steady state": "Find the steady temperature in the unit square. The top is held at sin(pi*x), and the other "
    "sides at 0.",
    "Dye in a channel": "A channel 3 long and 1 high starts with c = 0. The flow is 0.8 to the right and the "
    "diffusivity 0.02. The left side is held at c = 1, the top and bottom at 0, and the right has zero gradient. "
    "Show t = 2.",
    "A heat source": "u_t = 0.05 Δu + 4 exp(-40((x - 0.3)^2 + (y - 0.6)^2)) on the unit square, from u = 0, with u = 0 "
    "on all sides, until t = 1.",
    "An invading species": "u_t = 0.01 Δu + 5 u (1 - u) on the unit square with no-flux walls. Initially "
    "u = 0.5 exp(-60((x - 0.3)^2 + (y - 0.3)^2)). Show t = 1.",
    "A Burgers front": "Burgers' equation on the periodic unit square, with advection (0.8, -0.4) and diffusivity "
    "0.005. Initially u = sin(2*pi*x)*sin(2*pi*y). Show t = 0.4.",
    "Two vortices": "Navier-Stokes on the periodic unit square, viscosity 0.001. The initial vorticity is "
    "15*exp(-80((x - 0.38)^2 + (y - 0.5)^2)) + 15*exp(-80((x - 0.62)^2 + (y - 0.5)^2)). Show t = 1.",
    "Waves in a tank": "Shallow water in a tank 4 m by 3 m with reflecting walls starts at rest, with depth "
    "h = 1 + 0.3*exp(-6((x - 1.5)^2 + (y - 1)^2)). Gravity is 9.81 m/s². Show t = 0.5 s.",
}
BENCHMARK_EXAMPLES = {
    "heat": "Heat spreads with diffusivity 4e-3, and the edges are held at 0.05.",
    "burgers": "Burgers' equation on a periodic square: advection (0.8, -0.5), diffusivity 0.002",
    "navier_stokes": "Navier-Stokes vorticity with viscosity 1e-5, forced at amplitude 0.05",
    "shallow_water": "A dam breaks in shallow water, with gravity 1.2.",
}


@runtime_checkable
class Model(Protocol):
    """All that the explorer needs, of any model but a `Surrogate`."""

    def read(self, text: str) -> Reading: ...
    def predict(self, text: Any, initial: Any = None, time: Any = None, *, extrapolate: bool = False) -> Any: ...


def is_general(model: Model) -> bool:
    """Whether it learned whole problems, and not the benchmark's equations or a user's."""
    return not isinstance(model, Surrogate) or any(scope.whole for scope in model.scopes.values())


def examples(model: Model) -> dict[str, str]:
    """By title. Free wording for a model that reads it; for any other, the wording that it was trained on."""
    if is_general(model):
        return EXAMPLES
    assert isinstance(model, Surrogate)
    texts = {}
    definitions = model.config.definitions
    for equation in model.scopes:
        values = typical_values(model, equation)
        if model.config.built_in and model.settings.encoder == "numeric":
            text = BENCHMARK_EXAMPLES[equation]
        elif model.config.built_in or equation in definitions:
            text = describe_values(values, model.settings.detail, definitions)
        else:
            text = ", ".join(phrase(name, value) for name, value in values.items())
        texts[phrase("equation", equation).capitalize()] = text
    return texts


def typical_values(model: Surrogate, equation: str) -> Row:
    return model.assume(Reading("", {"equation": equation}))


def state_names(model: Model, own: Any) -> list[str]:
    names = [] if own is None else [OWN]
    return [*names, DEFAULT, *SEEDS] if is_general(model) or _has_solver(model) else names


def _has_solver(model: Any) -> bool:
    return any(model.solvable(typical_values(model, equation)) for equation in model.scopes)


def random_state(problem: Problem, name: str) -> Field:
    """The explorer's "Random 1" to "Random 5", as a function of (x, y). It is the same between any walls."""
    rng = np.random.default_rng(SEEDS[check_choice("state", name, SEEDS)])
    return family_of(problem).draw_initial(Problem(problem.terms, Periodic(), problem.domain), rng, "varied")


def checked_own_state(models: Mapping[str, Model], own: Any) -> Any:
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
            _check_state(model, own)
        except PdeTextError as error:
            errors.append(error)
    if len(errors) == len(models):
        raise errors[0]
    if isinstance(own, xr.DataArray | xr.Dataset):
        return own.compute().copy()
    return own if callable(own) else np.array(real_array(own))


def _check_state(model: Model, own: Any) -> None:
    if isinstance(model, Surrogate) and not is_general(model):
        model.checked_state(own, {"equation": next(iter(model.scopes))})
    elif not callable(own) and real_array(own).squeeze().ndim != 2:
        raise PdeTextError(f"initial is a function of (x, y) or an array (x, y), not one of shape {np.shape(own)}.")


def fractions(model: Model, extrapolate: bool) -> np.ndarray:
    """The times that the model can reach, as fractions of the problem's: up to one, or two when extrapolating."""
    count = STEPS
    if isinstance(model, Surrogate) and all(hops := [model.task.hop(scope) for scope in model.scopes.values()]):
        horizons = [scope.horizon for scope in model.scopes.values()]
        count = math.gcd(*np.divide(horizons, np.array(hops)).round().astype(int))
    first = np.linspace(0, count, min(count, STEPS) + 1).round() / count
    return np.append(first, 1 + first[1:]) if extrapolate else first
