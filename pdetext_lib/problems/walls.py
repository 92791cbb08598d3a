"""The condition on each wall. n is the outward normal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pdetext_lib.errors import PdeTextError, check_choice, check_number
from pdetext_lib.problems.formulas import Formula, Quantity, as_quantity, written
from pdetext_lib.problems.latex import latex, latex_factor

type Row = dict[str, Any]  # a problem as a row of a table: names to numbers and text
SIDES = ("left", "right", "bottom", "top")
WALL_COLUMNS = [side + part for side in (*SIDES, "boundary") for part in ("", "_value", "_profile", "_transfer")]


class Wall:
    name: ClassVar[str]
    value: Quantity = 0.0

    def phrase(self) -> str:
        """What follows "The left wall follows"."""
        raise NotImplementedError

    def latex(self) -> str:
        return rf"\text{{{self.name}}}"

    def to_row(self, side: str) -> Row:
        return {side: self.name}


@dataclass(frozen=True)
class Periodic(Wall):
    """Whatever leaves through this wall returns through the opposite one."""

    name = "periodic"

    def phrase(self) -> str:
        return "a periodic condition"


@dataclass(frozen=True)
class Reflecting(Wall):
    """No water crosses the wall. For shallow water, whose open wall is `Neumann(0)`."""

    name = "reflecting"

    def phrase(self) -> str:
        return "a reflecting condition, so no water crosses"


class ValuedWall(Wall):
    """`value` is a number, or a formula in x and y that varies along the wall."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", as_quantity("The boundary value", self.value))

    def to_row(self, side: str) -> Row:
        if isinstance(self.value, Formula):
            return {side: self.name, f"{side}_profile": self.value.text}
        return {side: self.name, f"{side}_value": self.value}


@dataclass(frozen=True)
class Dirichlet(ValuedWall):
    """u = value."""

    value: Quantity = 0.0
    name = "dirichlet"

    def phrase(self) -> str:
        return f"a Dirichlet condition, which holds the field there at {written(self.value)}"

    def latex(self) -> str:
        return f"u = {latex(self.value)}"


@dataclass(frozen=True)
class Neumann(ValuedWall):
    """∂u/∂n = value, so a positive value adds to the field."""

    value: Quantity = 0.0
    name = "neumann"

    def phrase(self) -> str:
        return f"a Neumann condition, which fixes the outward gradient at {written(self.value)}"

    def latex(self) -> str:
        return rf"\partial_n u = {latex(self.value)}"


@dataclass(frozen=True)
class Robin(ValuedWall):
    """∂u/∂n = −transfer × (u − value): exchange with surroundings at `value`. `transfer` is per unit length."""

    transfer: float
    value: Quantity = 0.0
    name = "robin"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "transfer", check_number("transfer", self.transfer, at_least=0))

    def phrase(self) -> str:
        return (
            f"a Robin condition, with transfer coefficient {written(self.transfer)} "
            f"and ambient value {written(self.value)}"
        )

    def latex(self) -> str:
        return rf"\partial_n u = -{latex(self.transfer)}\,(u - {latex_factor(self.value)})"

    def to_row(self, side: str) -> Row:
        return super().to_row(side) | {f"{side}_transfer": self.transfer}


WALLS: dict[str, type[Wall]] = {kind.name: kind for kind in (Periodic, Neumann, Dirichlet, Robin, Reflecting)}


@dataclass(frozen=True)
class Walls:
    """The walls at x0, x1, y0 and y1."""

    left: Wall
    right: Wall
    bottom: Wall
    top: Wall

    def __post_init__(self) -> None:
        for side, wall in self.items():
            if not isinstance(wall, Wall):
                raise PdeTextError(
                    f"A boundary is Periodic(), Dirichlet(v), Neumann(v), Robin(h, v) or Reflecting(), not {wall!r} "
                    f"as on the {side}."
                )
        for low, high in (("left", "right"), ("bottom", "top")):
            if isinstance(getattr(self, low), Periodic) != isinstance(getattr(self, high), Periodic):
                raise PdeTextError(f"Only one of the {low} and {high} walls is periodic. Periodic walls come in pairs.")

    @classmethod
    def of(cls, walls: Any) -> Self:
        """From one condition for all, or a dict by side in which "rest" stands for the sides that it leaves out."""
        if isinstance(walls, cls):
            return walls
        if not isinstance(walls, Mapping):
            return cls(walls, walls, walls, walls)
        for side in walls:
            check_choice("side", side, (*SIDES, "rest"))
        if "rest" not in walls and (absent := [side for side in SIDES if side not in walls]):
            raise PdeTextError(f"The walls lack a condition for {', '.join(absent)}. Give each one, or give 'rest'.")
        return cls(*(walls.get(side, walls.get("rest")) for side in SIDES))

    @classmethod
    def take_from(cls, row: Row) -> Self | None:
        """The walls that a row states, whose columns are removed from it."""
        walls = {side: _take_wall(row, side) for side in SIDES if side in row}
        if "boundary" in row:
            walls["rest"] = _take_wall(row, "boundary")
        return cls.of(walls) if walls else None

    def __iter__(self) -> Iterator[Wall]:
        return iter((self.left, self.right, self.bottom, self.top))

    def items(self) -> Iterator[tuple[str, Wall]]:
        return zip(SIDES, self, strict=True)

    @property
    def alike(self) -> bool:
        return len(set(self)) == 1

    @property
    def periodic(self) -> tuple[bool, bool]:
        """Along x and along y."""
        return isinstance(self.left, Periodic), isinstance(self.bottom, Periodic)

    def to_row(self) -> Row:
        if self.alike:
            return self.left.to_row("boundary")
        row: Row = {}
        for side, wall in self.items():
            row |= wall.to_row(side)
        return row

    def sentence(self) -> str:
        if all(self.periodic):
            return "The boundaries are periodic, so whatever leaves one side returns through the opposite one."
        if self.alike:
            return f"The walls follow {self.left.phrase()}."
        return " ".join(f"The {side} wall follows {wall.phrase()}." for side, wall in self.items())


def _take_wall(row: Row, side: str) -> Wall:
    kind = WALLS[check_choice("boundary", row.pop(side), WALLS)]
    arguments = {}
    if issubclass(kind, ValuedWall):
        arguments["value"] = row.pop(f"{side}_profile") if f"{side}_profile" in row else row.pop(f"{side}_value", 0.0)
    if kind is Robin:
        arguments["transfer"] = row.pop(f"{side}_transfer", None)
    return kind(**arguments)
