"""A user's own equation, solved by py-pde."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pdetext_lib.digests import code_digest
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.own_schemes import InputScheme, OwnScheme
from pdetext_lib.equations.random_fields import stretched, varied_field
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.right_sides import RightSide
from pdetext_lib.errors import PdeTextError, check_choice, check_number
from pdetext_lib.problems.problem import DEFAULTS, DEFINED, SCALAR, Problem
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.terms import OwnTerms
from pdetext_lib.problems.walls import SIDES, Walls
from pdetext_lib.solvers.pypde import grid_of, rate_of
from pdetext_lib.solvers.sampling import evaluated
from pdetext_lib.solvers.scheme import Field, Scheme
from pdetext_lib.templates import Template

RESERVED = ("equation", "boundary", "fields", "sample", "time", "channel", "t", "x", "y")
KINDS = ("periodic", "neumann", "dirichlet")
TRIAL_GRID = (16, 16)

type Sampler = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]


class Equation(Family):
    """Your own equation. Call it with values, `allen_cahn(mobility=0.001)`, to get a `Problem`.

    rhs: the rate of change as a py-pde expression in `u`; a dict of them, one for each field; a `pde.PDE`, whose
        constants are then varied; or a function `(values, bc)` that returns a py-pde equation with those walls.
    parameters: a `(low, high)` or `Range` for each coefficient, and for "boundary_value" if that varies (else it is 0).
    sentence: the description, with each coefficient as a `{name}`. A sentence on the boundary is added to it.
    boundaries: the walls to draw from: "periodic", "neumann", "dirichlet", or any `walls` of a `Problem`.
    initial: a function `(rng, x, y)` that returns a random state, (x, y) or (x, y, field). Default: `varied`'s shapes.
    bounds: (low, high) for a square, or (x0, x1, y0, y1).
    aliases: other names by which a text may call a coefficient, as in {"growth_rate": ["r", "birth rate"]}.
    fields: the fields' names, needed only when `rhs` is a function of several.
    inputs: fields of `rhs` that never change, such as a source, each with a function `(rng, x, y)` that draws one.
    """

    scheme: ClassVar[type[Scheme]] = OwnScheme

    def __init__(
        self,
        name: str,
        rhs: Any,
        *,
        parameters: Mapping[str, Range | tuple[float, float]],
        sentence: str,
        boundaries: Any = ("periodic",),
        initial: Sampler | None = None,
        duration: float = 1.0,
        bounds: Sequence[float] = (-0.5, 0.5),
        fields: Sequence[str] | None = None,
        aliases: Mapping[str, str | Sequence[str]] | None = None,
        inputs: Mapping[str, Sampler] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name or name in DEFAULTS:
            raise PdeTextError(f"Give the equation a name of its own, not {name!r}.")
        self.inputs = _inputs(inputs or {})
        self.right_side = RightSide(rhs, tuple(self.inputs))
        self.evolving = self.right_side.channels(fields)
        if taken := self.inputs.keys() & {*self.evolving, *parameters}:
            raise PdeTextError(f"The input {taken.pop()!r} has the name of a field or a parameter. Rename one.")
        if self.inputs:
            self.scheme = InputScheme  # type: ignore[misc]
        self.initial = initial
        listed = boundaries if isinstance(boundaries, list | tuple) and boundaries else [boundaries]
        super().__init__(
            parameters={_parameter_name(key): Range.of(key, span) for key, span in parameters.items()},
            boundaries=tuple(check_choice("boundary", kind, KINDS) for kind in listed if isinstance(kind, str)),
            walls=tuple(Walls.of(walls) for walls in listed if not isinstance(walls, str)),
            name=name,
            sentence=sentence,
            domain=Rectangle.of(bounds),
            duration=check_number("duration", duration, above=0),
            channels=(*self.evolving, *self.inputs),
            aliases=_aliases(aliases or {}, list(parameters)),
        )
        self._check_parameters()
        self._try_out()
        self.refresh_digest()
        DEFINED[name] = self

    def __repr__(self) -> str:
        return f"Equation({self.name!r}, fields={self.channels}, parameters={list(self.parameters)})"

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, boundary: Any = None, **values: Any) -> Problem:
        """Besides the coefficients, this takes `Problem`'s `domain`, `initial` and `time`."""
        setting = {key: values.pop(key) for key in {"domain", "initial", "time"} & values.keys() - {*self.parameters}}
        if set(values) != set(self.coefficients):
            raise PdeTextError(f"{self.name} takes the coefficients {self.coefficients}, not {list(values)}.")
        if boundary is None:
            boundary = Walls.take_from({"boundary": self.boundaries[0]}) if self.boundaries else self.walls[0]
        return Problem(OwnTerms(self, tuple(values[name] for name in self.coefficients)), boundary, **setting)

    def draw_initial(self, problem: Problem, rng: np.random.Generator, suite: str) -> Field:
        seed = int(rng.integers(2**63))

        def evolving(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            own_rng = np.random.default_rng(seed)
            if self.initial:
                return self.initial(own_rng, x, y)
            shapes = [varied_field(own_rng, any(problem.walls.periodic)) for _ in self.evolving]
            return np.stack([stretched(shape, SCALAR.domain, problem.domain)(x, y) for shape in shapes], -1)

        def with_inputs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            axes = x[:, 0], y[0]
            layers = [evaluated(evolving, *axes, "initial state", self.evolving)]
            for index, (name, sampler) in enumerate(self.inputs.items(), 1):
                own_rng = np.random.default_rng([seed, index])
                layers.append(evaluated(partial(sampler, own_rng), *axes, f"input {name!r}"))
            return np.concatenate(layers, -1)

        return with_inputs if self.inputs else evolving

    def refresh_digest(self) -> None:
        """Of the code, and of what it gives now: it may read files, and its globals may have changed."""
        problem, grid, start = self._trial()
        weights = np.random.default_rng(0).random(start.shape)
        built = self.right_side.essence(problem, grid)
        parts = self.right_side.source, self.initial, self.channels, built, f"{(weights * start).sum():.5g}"
        object.__setattr__(self, "digest", code_digest(*parts, *self.inputs.values()))

    def _trial(self) -> tuple[Problem, Any, np.ndarray]:
        """One of its problems, a small grid, and a state on that."""
        rng = np.random.default_rng(0)
        problem = self.problem(self.draw(rng))
        x, y = self.domain.axes(TRIAL_GRID)
        start = evaluated(self.draw_initial(problem, rng, "varied"), x, y, "initial state", self.channels)
        return problem, grid_of(self.domain, TRIAL_GRID, problem.walls.periodic), start

    def _check_parameters(self) -> None:
        mentioned = {name for name, _ in Template(self.sentence).fields}
        if mentioned != set(self.coefficients):
            raise PdeTextError(
                f"The sentence must hold a {{name}} for each of {self.coefficients} and no other, but holds "
                f"{sorted(mentioned)}. The boundary is described for you."
            )
        if "boundary_value" in self.parameters and set(self.boundaries) <= {"periodic"}:
            raise PdeTextError("boundary_value needs 'neumann' or 'dirichlet' among the boundaries.")

    def _try_out(self) -> None:
        """Refuse now what would fail, or be ignored, in every solve."""
        problem, grid, start = self._trial()
        fields, maps = np.split(start, [len(self.evolving)], -1)
        equation = self.right_side.on(problem, grid, maps)
        if not callable(self.right_side.source):  # a function's equation may hold arrays that suit one grid only
            with np.errstate(all="ignore"):
                rate_of(equation, grid, self.evolving, self.name)(0, np.moveaxis(fields, -1, 0))
        for name in self.right_side.unused(problem, grid):
            raise PdeTextError(f"The equation never uses {name!r}, so that would vary while its solutions did not.")


def _parameter_name(name: Any) -> str:
    if not isinstance(name, str) or not name.isidentifier() or name in (*RESERVED, *SIDES):
        raise PdeTextError(f"{name!r} cannot name a parameter. Use an identifier other than {(*RESERVED, *SIDES)}.")
    return name


def _inputs(given: Any) -> dict[str, Sampler]:
    if not isinstance(given, Mapping) or not all(map(callable, given.values())):
        raise PdeTextError('inputs is a dict of functions, as in {"source": lambda rng, x, y: rng.normal() * x}.')
    return {_parameter_name(name): sampler for name, sampler in given.items()}


def _aliases(given: Mapping[str, str | Sequence[str]], parameters: list[str]) -> dict[str, str]:
    """Each alias, with the parameter that it stands for."""
    aliases: dict[str, str] = {}
    for name, others in given.items():
        check_choice("parameter", name, parameters)
        for alias in [others] if isinstance(others, str) else others:
            if not isinstance(alias, str) or not alias[:1].isalpha() or alias in ("x", "y", "t"):
                raise PdeTextError(f"An alias is a word or a symbol other than x, y and t, unlike {alias!r}.")
            if aliases.setdefault(alias, name) != name or (alias in parameters and alias != name):
                raise PdeTextError(f"The alias {alias!r} would stand for two parameters.")
    return aliases
