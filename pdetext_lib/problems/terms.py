"""The terms of an equation. Each holds its parameters, under the names of their columns, and its sentence."""

import math
from dataclasses import dataclass, fields
from typing import ClassVar, Protocol

from pdetext_lib.errors import check_number
from pdetext_lib.problems.formulas import Formula, Quantity, as_quantity, written
from pdetext_lib.problems.latex import latex, latex_factor
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.walls import Row

type Products = list[tuple[float, str]]  # coefficient × factor in LaTeX, as they stand on the right-hand side


@dataclass(frozen=True)
class Term:
    equation: ClassVar[str] = "transport"
    lowest: ClassVar[float] = -math.inf

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is Quantity:
                object.__setattr__(self, field.name, as_quantity(field.name, value))
            else:
                object.__setattr__(self, field.name, check_number(field.name, value, at_least=self.lowest))

    @classmethod
    def columns(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def to_row(self) -> Row:
        """A quantity that may be a formula is always text, so that its column has one type."""
        row: Row = {}
        for field in fields(self):
            value = getattr(self, field.name)
            row[field.name] = written(value) if field.type is Quantity else value
        return row

    def sentence(self) -> str:
        raise NotImplementedError

    def products(self) -> Products:
        return []


@dataclass(frozen=True)
class Diffusion(Term):
    """u_t = diffusivity ∇²u"""

    diffusivity: float
    lowest = 0.0

    def sentence(self) -> str:
        return f"The diffusivity is {written(self.diffusivity)}."

    def products(self) -> Products:
        return [(self.diffusivity, r"\nabla^2 u")]


@dataclass(frozen=True)
class Advection(Term):
    """u_t = −velocity·∇u: the field travels with the velocity."""

    velocity_x: float = 0.0
    velocity_y: float = 0.0

    def sentence(self) -> str:
        return (
            f"A uniform flow carries it at {written(self.velocity_x)} along x and {written(self.velocity_y)} along y."
        )

    def products(self) -> Products:
        return [(-self.velocity_x, "u_x"), (-self.velocity_y, "u_y")]


@dataclass(frozen=True)
class SelfAdvection(Term):
    """u_t = −u (advection·∇u): Burgers' term."""

    advection_x: float = 0.0
    advection_y: float = 0.0

    def sentence(self) -> str:
        return (
            f"The coefficient of Burgers' term is {written(self.advection_x)} along x "
            f"and {written(self.advection_y)} along y."
        )

    def products(self) -> Products:
        return [(-self.advection_x, r"u\,u_x"), (-self.advection_y, r"u\,u_y")]


@dataclass(frozen=True)
class Reaction(Term):
    """u_t = linear u + quadratic u² + cubic u³"""

    linear: float = 0.0
    quadratic: float = 0.0
    cubic: float = 0.0

    def sentence(self) -> str:
        polynomial = f"{written(self.linear)}*u + {written(self.quadratic)}*u**2 + {written(self.cubic)}*u**3"
        return f"The reaction term is {polynomial.replace('+ -', '- ')}."

    def products(self) -> Products:
        return [(self.linear, "u"), (self.quadratic, "u^2"), (self.cubic, "u^3")]


@dataclass(frozen=True)
class Source(Term):
    """u_t = source(x, y)"""

    source: Quantity

    def sentence(self) -> str:
        return f"The source term is {written(self.source)}."

    def products(self) -> Products:
        return _added(self.source)


@dataclass(frozen=True)
class Viscosity(Term):
    """w_t + v·∇w = viscosity ∇²w: incompressible flow, whose vorticity is w = ∂v_y/∂x − ∂v_x/∂y."""

    viscosity: float
    equation = "navier_stokes"
    lowest = 0.0

    def sentence(self) -> str:
        return f"The viscosity is {written(self.viscosity)}."

    def products(self) -> Products:
        return [(-1, r"\mathbf{v} \cdot \nabla w"), (self.viscosity, r"\nabla^2 w")]


@dataclass(frozen=True)
class DiagonalForcing(Term):
    """w_t = amplitude (sin θ + cos θ), with θ = 2π(x + y) / side: the benchmark's forcing."""

    forcing_amplitude: float
    equation = "navier_stokes"

    def formula(self, side: float) -> Formula:
        angle = f"2*pi*(x + y)/{side!r}"
        return Formula(f"{self.forcing_amplitude!r}*(sin({angle}) + cos({angle}))")

    def sentence(self) -> str:
        return f"A steady sinusoidal forcing along the diagonal has amplitude {written(self.forcing_amplitude)}."

    def products(self) -> Products:
        return [(self.forcing_amplitude, r"\left(\sin\frac{2\pi(x + y)}{L} + \cos\frac{2\pi(x + y)}{L}\right)")]


@dataclass(frozen=True)
class Forcing(Term):
    """w_t = forcing(x, y)"""

    forcing: Quantity
    equation = "navier_stokes"

    def sentence(self) -> str:
        return f"The forcing of the vorticity is {written(self.forcing)}."

    def products(self) -> Products:
        return _added(self.forcing)


@dataclass(frozen=True)
class Gravity(Term):
    """h_t + ∇·(h v) = 0 and v_t + v·∇v = −gravity ∇h: shallow water of depth h over a flat bed."""

    gravity: float
    equation = "shallow_water"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gravity", check_number("gravity", self.gravity, above=0))

    def sentence(self) -> str:
        return f"The gravitational acceleration is {written(self.gravity)}."

    def products(self) -> Products:
        flow = r"\nabla \cdot (h\mathbf{v}), \quad \mathbf{v}_t = -\mathbf{v} \cdot \nabla \mathbf{v}"
        return [(-1, rf"{flow} - {latex(self.gravity)}\,\nabla h")]


class OwnEquation(Protocol):
    """What a problem needs to know of a user's `Equation`."""

    @property
    def name(self) -> str: ...
    @property
    def domain(self) -> Rectangle: ...
    @property
    def duration(self) -> float: ...
    @property
    def coefficients(self) -> list[str]: ...
    def worded(self, coefficients: Row) -> str: ...


@dataclass(frozen=True)
class OwnTerms(Term):
    """The whole right-hand side of a user's equation, with a value for each of its coefficients."""

    family: OwnEquation
    values: tuple[float, ...]

    def __post_init__(self) -> None:
        numbers = tuple(check_number(name, value) for name, value in self.to_row().items())
        object.__setattr__(self, "values", numbers)

    def to_row(self) -> Row:
        return dict(zip(self.family.coefficients, self.values, strict=True))

    def sentence(self) -> str:
        return self.family.worded(self.to_row())


TERMS: tuple[type[Term], ...] = (
    Diffusion,
    Advection,
    SelfAdvection,
    Reaction,
    Source,
    Viscosity,
    DiagonalForcing,
    Forcing,
    Gravity,
)


def _added(quantity: Quantity) -> Products:
    return [(1, latex_factor(quantity))] if isinstance(quantity, Formula) else [(quantity, "")]
