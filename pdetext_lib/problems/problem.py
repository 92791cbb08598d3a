"""The one type that says what is to be solved, described, stored or predicted."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Final, Literal, NamedTuple, Self

import numpy as np

from pdetext_lib.digests import Registry
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.labels import elapsed_times
from pdetext_lib.problems.formulas import Formula, Quantity, as_quantity, written
from pdetext_lib.problems.latex import latex, latex_sum, latex_text
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.terms import (
    TERMS,
    DiagonalForcing,
    Diffusion,
    Forcing,
    Gravity,
    OwnEquation,
    OwnTerms,
    Reaction,
    SelfAdvection,
    Term,
    Viscosity,
)
from pdetext_lib.problems.walls import WALL_COLUMNS, Neumann, Periodic, Reflecting, Row, Wall, Walls

STEADY: Final = "steady"
BOUNDS = ("x0", "x1", "y0", "y1")
COLUMNS = {"equation", "initial", "duration", STEADY, *BOUNDS, *WALL_COLUMNS}.union(*(kind.columns() for kind in TERMS))
OPEN = Neumann(0.0)


class Defaults(NamedTuple):
    """What a problem has where it does not say: the setting of the benchmark."""

    symbol: str
    wall: Wall
    domain: Rectangle
    time: float


SCALAR = Defaults("u", Periodic(), Rectangle(-0.5, 0.5, -0.5, 0.5), 1.0)
DEFAULTS = {
    "heat": SCALAR,
    "burgers": SCALAR,
    "transport": SCALAR,
    "navier_stokes": Defaults("w", Periodic(), Rectangle(0, 1, 0, 1), 10.0),
    "shallow_water": Defaults("h", OPEN, Rectangle(-2.5, 2.5, -2.5, 2.5), 1.0),
}
DEFINED = Registry[OwnEquation]()  # the users' equations made in this process, by name


@dataclass(frozen=True, init=False)
class Problem:
    """A whole initial-boundary-value problem on a rectangle. It is frozen, and compares by value.

    terms: any of `Diffusion`, `Advection`, `SelfAdvection`, `Reaction` and `Source`, for a scalar; `Viscosity` and
        perhaps a `Forcing`, for the vorticity of a periodic flow; or `Gravity`, for shallow water that starts at rest.
    walls: one condition for all four, or a dict of "left", "right", "bottom", "top" and "rest".
    domain: (x0, x1, y0, y1).
    initial: a number or a formula in x and y. Left out, it is the benchmark's usual state, or `solve`'s `initial`.
    time: how long it runs, or "steady" for a linear scalar problem.
    """

    terms: tuple[Term, ...]
    walls: Walls
    domain: Rectangle
    initial: Quantity | None
    time: float | Literal["steady"]

    def __init__(
        self, terms: Term | Iterable[Term], walls: Any = None, domain: Any = None, initial: Any = None, time: Any = None
    ) -> None:
        object.__setattr__(self, "terms", _completed(terms))
        defaults = self.defaults
        if time is not None and not (isinstance(time, str) and time == STEADY):
            time = _duration(time)
        object.__setattr__(self, "walls", Walls.of(defaults.wall if walls is None else walls))
        object.__setattr__(self, "domain", Rectangle.of(defaults.domain if domain is None else domain))
        object.__setattr__(self, "initial", None if initial is None else as_quantity("initial", initial))
        object.__setattr__(self, "time", defaults.time if time is None else time)
        self._check_fit()

    def term[T: Term](self, kind: type[T]) -> T | None:
        return next((term for term in self.terms if isinstance(term, kind)), None)

    def overridden(self, initial: Any = None, time: Any = None) -> Problem:
        """With another initial state or time. A state that is no number or formula leaves the problem without one."""
        if initial is None and time is None:
            return self
        if initial is not None and not isinstance(initial, str | Real | Formula):
            return Problem(self.terms, self.walls, self.domain, None, self.time if time is None else time)
        initial = self.initial if initial is None else initial
        return Problem(self.terms, self.walls, self.domain, initial, self.time if time is None else time)

    @property
    def equation(self) -> str:
        """ "heat", "burgers", "transport" for any other scalar, "navier_stokes", "shallow_water", or a user's name."""
        match self.terms:
            case (OwnTerms(family),):
                return family.name
            case (Diffusion(),):
                return "heat"
            case (Diffusion(), SelfAdvection()):
                return "burgers"
        return self.terms[0].equation

    @property
    def defaults(self) -> Defaults:
        if own := self.term(OwnTerms):
            return Defaults("u", Periodic(), own.family.domain, own.family.duration)
        return DEFAULTS[self.equation]

    @property
    def duration(self) -> float:
        """The time as a number: infinite for a steady state."""
        return math.inf if self.time == STEADY else self.time

    @cached_property
    def is_linear(self) -> bool:
        reaction = self.term(Reaction) or Reaction()
        burgers = self.term(SelfAdvection) or SelfAdvection()
        return bool(self.term(Diffusion)) and burgers == SelfAdvection() and reaction == Reaction(reaction.linear)

    def to_row(self) -> Row:
        """A flat dict of numbers and text. The domain and the time stand in it only if they are not the defaults."""
        row: Row = {"equation": self.equation} | self.walls.to_row()
        if self.term(Gravity) or (self.term(OwnTerms) and not any(wall.value for wall in self.walls)):
            row = {name: value for name, value in row.items() if not name.endswith("_value")}  # zeros that never vary
        setting: Row = {}
        if self.domain != self.defaults.domain:
            setting |= dict(zip(BOUNDS, self.domain.bounds, strict=True))
        if self.initial is not None:
            setting["initial"] = written(self.initial)
        if self.time == STEADY:
            setting[STEADY] = 1
        elif self.time != self.defaults.time:
            setting["duration"] = self.time
        for term in self.terms:
            row |= term.to_row()
        if taken := row.keys() & setting.keys():
            raise PdeTextError(f"The coefficient {taken.pop()!r} has the name of a column that this problem needs.")
        return row | setting

    @classmethod
    def from_row(cls, row: Mapping[str, Any], family: OwnEquation | None = None) -> Self:
        """The inverse of `to_row`. Empty cells are skipped. `family` stands in for an `Equation` not defined here."""
        left = {name: value for name, value in row.items() if not _is_empty(value)}
        equation = left.pop("equation", None)
        family = family or DEFINED.get(equation)
        terms: list[Term]
        if family:
            terms = [OwnTerms(family, tuple(left.pop(name, None) for name in family.coefficients))]
        else:
            check_choice("equation", equation, [*DEFAULTS, *DEFINED])
            stated = [kind for kind in TERMS if left.keys() & kind.columns()]
            terms = [kind(**{name: left.pop(name) for name in kind.columns() if name in left}) for kind in stated]
        problem = cls(
            terms,
            walls=Walls.take_from(left),
            domain=[left.pop(name, None) for name in BOUNDS] if left.keys() & BOUNDS else None,
            initial=left.pop("initial", None),
            time=STEADY if left.pop(STEADY, None) else left.pop("duration", None),
        )
        if all(problem.walls.periodic) and not left.get("boundary_value"):
            left.pop("boundary_value", None)
        if left:
            raise PdeTextError(f"This {equation} problem has no use for {', '.join(map(repr, left))}.")
        if equation not in (problem.equation, "transport" if problem.term(Diffusion) else None):
            raise PdeTextError(f"These coefficients make the equation {problem.equation}, not {equation}.")
        return problem

    def to_json(self) -> str:
        return json.dumps(self.to_row())

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            row = dict(json.loads(text))
        except (TypeError, ValueError) as error:
            raise PdeTextError(f"This is not a problem's JSON: {error}") from error
        return cls.from_row(row)

    def _repr_latex_(self) -> str:
        symbol = self.defaults.symbol
        if own := self.term(OwnTerms):
            values = [f"{latex_text(name)} = {latex(value)}" for name, value in own.to_row().items()]
            law = r",\quad ".join([latex_text(self.equation), *values])
        else:
            rate = latex_sum(product for term in self.terms for product in term.products())
            law = f"0 = {rate}" if self.time == STEADY else f"{symbol}_t = {rate}"
        x0, x1, y0, y1 = map(latex, self.domain.bounds)
        lines = {"equation": law, "domain": rf"[{x0},\ {x1}] \times [{y0},\ {y1}]"}
        for side, wall in [("walls", self.walls.left)] if self.walls.alike else self.walls.items():
            lines[side] = r"\text{open}" if self.term(Gravity) and wall == OPEN else wall.latex()
        if self.initial is not None:
            lines["initial"] = f"{symbol} = {latex(self.initial)}"
        lines["time"] = r"\text{steady}" if self.time == STEADY else f"t = {latex(self.time)}"
        body = r" \\ ".join(rf"\text{{{label}}} & {content}" for label, content in lines.items())
        return rf"$$\begin{{array}}{{ll}} {body} \end{{array}}$$"

    def _check_fit(self) -> None:
        if self.time == STEADY and not self.is_linear:
            raise PdeTextError("Only a linear scalar problem can be solved for its steady state. Give a time.")
        if self.term(Viscosity):
            if not all(self.walls.periodic) or not math.isclose(self.domain.width, self.domain.height):
                raise PdeTextError("Navier-Stokes is solved on a periodic square only, with no other walls or shape.")
        elif self.term(Gravity):
            if any(wall not in (OPEN, Reflecting(), Periodic()) for wall in self.walls):
                raise PdeTextError("A wall of shallow water is Reflecting(), Periodic(), or Neumann(0) if it is open.")
        elif Reflecting() in self.walls:
            raise PdeTextError("Reflecting() is for shallow water. A wall that lets nothing diffuse out is Neumann(0).")


def _completed(terms: Term | Iterable[Term]) -> tuple[Term, ...]:
    """The terms in one order, with the diffusion or forcing that was left out as zero."""
    listed = list(terms) if isinstance(terms, Iterable) else [terms]
    if not listed or not all(isinstance(term, Term) for term in listed):
        raise PdeTextError(f"A problem's terms are such as [Diffusion(0.01), Advection(1, 0)], not {terms!r}.")
    by_kind = {type(term): term for term in listed}
    names = ", ".join(type(term).__name__ for term in listed)
    if len(by_kind) < len(listed) or {Forcing, DiagonalForcing} <= by_kind.keys():
        raise PdeTextError(f"Each kind of term may stand once, unlike in {names}. Add them up.")
    if len({term.equation for term in listed}) > 1 or (OwnTerms in by_kind and len(listed) > 1):
        raise PdeTextError(f"The terms {names} belong to different equations.")
    if OwnTerms in by_kind:
        return tuple(listed)
    if listed[0].equation == "transport":
        by_kind.setdefault(Diffusion, Diffusion(0))
    elif listed[0].equation == "navier_stokes":
        if Viscosity not in by_kind:
            raise PdeTextError("A forced flow needs a Viscosity too, which may be 0.")
        if Forcing not in by_kind:
            by_kind.setdefault(DiagonalForcing, DiagonalForcing(0))
    return tuple(by_kind[kind] for kind in TERMS if kind in by_kind)


def _duration(time: Any) -> float:
    if isinstance(time, str | bool) or np.ndim(time):
        raise PdeTextError(f"A problem's time is one number or 'steady', not {time!r}.")
    return elapsed_times(time).item()


def _is_empty(cell: Any) -> bool:
    return cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell))
