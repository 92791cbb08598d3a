"""A user's own equation, solved by py-pde."""

import hashlib
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.equations import pypde
from pdetext_lib.equations.boundaries import BOUNDARIES, Boundary, Periodic, boundary_from
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry
from pdetext_lib.equations.system import Job, System, Values
from pdetext_lib.errors import PdeTextError, check_choice, check_number, require
from pdetext_lib.numerics.grids import Domain
from pdetext_lib.numerics.random_fields import Field, varied_field

# Equations made in this process, by name. Stored files hold an equation's words but never its code.
DEFINED: dict[str, Equation] = {}
RESERVED = ("equation", "boundary", "fields", "sample", "time", "channel", "t", "x", "y")


class Equation:
    """Your own equation on a square. Call it with values, `allen_cahn(mobility=0.001)`, to get a system to solve.

    rhs: the rate of change as a py-pde expression in `u`; a dict of them, one for each field; a `pde.PDE`, whose
        constants are then varied; or a function `(values, bc)` that returns any py-pde equation.
    parameters: a `(low, high)` or `Range` for each coefficient, and for "boundary_value" if that varies (else it is 0).
    sentence: the description, with each coefficient as a `{name}`. A sentence on the boundary is added to it.
    initial: a function `(rng, x, y)` that returns a random state, (x, y) or (x, y, field). Default: `varied`'s shapes.
    fields: the fields' names, needed only when `rhs` is a function of several.
    """

    def __init__(
        self,
        name: str,
        rhs: Any,
        *,
        parameters: Mapping[str, Range | tuple[float, float]],
        sentence: str,
        boundaries: Sequence[str] | str = ("periodic",),
        initial: Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray] | None = None,
        duration: float = 1.0,
        bounds: tuple[float, float] = (-0.5, 0.5),
        fields: Sequence[str] = ("u",),
    ) -> None:
        from pdetext_lib.equations import BUILT_IN

        if not isinstance(name, str) or not name or name in BUILT_IN:
            raise PdeTextError(f"Give the equation a name of its own, not {name!r}.")
        self.name, self.sentence, self.initial, self.constants = name, sentence, initial, {}
        if isinstance(rhs, require("pde", "pde").PDE):
            rhs, self.constants = rhs.expressions, dict(rhs.consts)
        self.rhs = {"u": rhs} if isinstance(rhs, str) else rhs
        if not (callable(self.rhs) or isinstance(self.rhs, Mapping)):
            raise PdeTextError(
                "rhs must be an expression, a dict of them, a pde.PDE, or a function such as "
                "`lambda values, bc: pde.AllenCahnPDE(values['width'], bc=bc)`."
            )
        self.channels = tuple(fields if callable(self.rhs) else self.rhs)
        self.duration = check_number("duration", duration, above=0)
        span = _range("bounds", bounds)
        self.domain = Domain(span.low, check_number("The upper bound", span.high, above=span.low))
        listed = [boundaries] if isinstance(boundaries, str) else boundaries or [""]
        self.entry = Entry(
            {key: _range(key, span) for key, span in parameters.items()},
            tuple(check_choice("boundary", kind, BOUNDARIES) for kind in listed),
        )
        _check_sentence(sentence, self.entry.names("periodic"))
        self.definition = {
            "sentence": sentence,
            "duration": self.duration,
            "bounds": [self.domain.low, self.domain.high],
            "parameters": {key: [span.low, span.high, span.log] for key, span in self.entry.parameters.items()},
            "boundaries": list(self.entry.boundaries),
            "digest": self._digest(),
        }
        DEFINED[name] = self

    def __repr__(self) -> str:
        return f"Equation({self.name!r}, fields={self.channels}, parameters={list(self.entry.parameters)})"

    def __call__(self, boundary: Boundary | None = None, **coefficients: float) -> CustomSystem:
        names = self.entry.names("periodic")
        if set(coefficients) != set(names):
            raise PdeTextError(f"{self.name} takes the coefficients {names}, not {list(coefficients)}.")
        values = {name: check_number(name, coefficients[name]) for name in names}
        system = CustomSystem(self, values, boundary or boundary_from(self.entry.boundaries[0]))
        system.check_boundary()
        return system

    def from_values(self, values: Values) -> CustomSystem:
        boundary = boundary_from(values["boundary"], values.get("boundary_value", 0.0))
        return self(boundary, **{name: values[name] for name in self.entry.names("periodic")})

    def draw(self, rng: np.random.Generator, suite: str) -> CustomSystem:
        return self.from_values(self.entry.draw(rng))

    def _digest(self) -> str:
        """Tells equations apart by what they compute, so that an edited one never resumes an old store."""
        from pdetext_lib.equations.solving import on_solver_grid

        rng = np.random.default_rng(0)
        system = self.draw(rng, "varied")
        state = system.pde_state(on_solver_grid(system, system.draw_initial(rng, "varied"), 64))
        try:
            rate = system.pde.evolution_rate(state, 0.3 * self.duration)
        except Exception as error:
            raise PdeTextError(f"py-pde could not evaluate the equation {self.name!r}: {error}") from error
        summary = [f"{np.abs(part).mean():.5g}" for field in (state, rate) for part in np.split(field.data, 2, -1)]
        return hashlib.sha1(repr([summary, None if callable(self.rhs) else dict(self.rhs)]).encode()).hexdigest()


@dataclass(frozen=True)
class CustomSystem(System):
    equation: Equation
    coefficients: dict[str, float]
    boundary: Boundary = Periodic()  # noqa: RUF009

    def __post_init__(self) -> None:
        for shared in ("name", "entry", "domain", "duration", "channels"):
            object.__setattr__(self, shared, getattr(self.equation, shared))

    @property
    def values(self) -> Values:
        stated = self.boundary.value != 0 or "boundary_value" in self.entry.names(self.boundary.name)
        wall = {"boundary_value": self.boundary.value} if stated else {}
        return {"equation": self.name, "boundary": self.boundary.name} | wall | self.coefficients

    @cached_property
    def pde(self) -> Any:
        rhs, bc = self.equation.rhs, pypde.condition(self.boundary)
        if callable(rhs):
            return rhs(self.coefficients, bc)
        return require("pde", "pde").PDE(dict(rhs), bc=bc, consts=self.equation.constants | self.coefficients)

    def pde_state(self, state: np.ndarray) -> Any:
        pde, grid = require("pde", "pde"), pypde.grid_of(self, state.shape[-1])
        if state.ndim == 2:
            return pde.ScalarField(grid, state)
        return pde.FieldCollection([pde.ScalarField(grid, part) for part in state], labels=self.channels)

    def draw_initial(self, rng: np.random.Generator, suite: str) -> Field:
        sampler, seed = self.equation.initial, rng.integers(2**63)

        def shapes(rng: np.random.Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
            x, y = ((at - self.domain.low) / (self.domain.high - self.domain.low) - 0.5 for at in (x, y))
            return np.stack([varied_field(rng, self.boundary.name == "periodic")(x, y) for _ in self.channels], -1)

        def field(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            state = np.asarray((sampler or shapes)(np.random.default_rng(seed), x, y))
            return state[..., 0] if state.shape[2:] == (1,) else state

        return field

    def sentences(self) -> dict[str, str]:
        return custom_sentences(self.equation.definition, self.values)

    def grid(self, initial: np.ndarray) -> int:
        return initial.shape[-1]

    @classmethod
    def integrate(cls, systems: Sequence[Self], states: Tensor, job: Job) -> Tensor:
        pairs = zip(systems, states.double().cpu().numpy(), strict=True)
        frames = np.array([pypde.run(system.pde, system.pde_state(state), job.times) for system, state in pairs])
        return systems[0].domain.coarsen(torch.as_tensor(frames), job.resolution).to(states)


def custom_sentences(definition: dict[str, Any], values: Values) -> dict[str, str]:
    """The user's sentence holds the coefficients; without them, the description only names the equation."""
    pieces = string.Formatter().parse(definition["sentence"])
    return {
        "": f"This is the {values['equation'].replace('_', ' ')} equation.",
        "B": boundary_from(values["boundary"], values.get("boundary_value", 0.0)).sentence(),
        "C": "".join(words + (f"{values[name]:.6g}" if name else "") for words, name, _, _ in pieces),
    }


def _range(name: str, span: Any) -> Range:
    if not isinstance(name, str) or not name.isidentifier() or name in RESERVED:
        raise PdeTextError(f"{name!r} cannot name a parameter. Use a Python identifier other than {RESERVED}.")
    if not isinstance(span, Range):
        if np.shape(span) != (2,):
            raise PdeTextError(f"The range of {name} must be (low, high), not {span!r}.")
        span = Range(*span)
    low = check_number(f"The low end of {name}", span.low, above=0 if span.log else -np.inf)
    return Range(low, check_number(f"The high end of {name}", span.high, at_least=low), span.log)


def _check_sentence(sentence: str, names: list[str]) -> None:
    try:
        mentioned = {name for _, name, _, _ in string.Formatter().parse(sentence) if name is not None}
    except (TypeError, ValueError) as error:
        raise PdeTextError(f"The sentence is not a valid template: {error}") from error
    if mentioned != set(names):
        raise PdeTextError(
            f"The sentence must hold a {{name}} for each of {names} and no other, but holds {sorted(mentioned)}. "
            "The boundary is described for you."
        )
