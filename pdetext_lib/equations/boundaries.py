"""The condition on all four walls."""

from dataclasses import dataclass
from typing import ClassVar

from pdetext_lib.errors import check_choice, check_number


@dataclass(frozen=True)
class Boundary:
    name: ClassVar[str]
    wording: ClassVar[str]
    value: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", check_number("The boundary value", self.value))

    def sentence(self) -> str:
        return self.wording.format(self.value)


class Periodic(Boundary):
    name = "periodic"
    wording = "The boundaries are periodic, so whatever leaves one side returns through the opposite one."

    def __init__(self) -> None:
        super().__init__()

    def __repr__(self) -> str:
        return "Periodic()"


class Neumann(Boundary):
    """A fixed outward derivative."""

    name = "neumann"
    wording = "The walls follow a Neumann condition, which fixes the outward gradient at {:.6g}."


class Dirichlet(Boundary):
    """A fixed value."""

    name = "dirichlet"
    wording = "The walls follow a Dirichlet condition, which holds the field there at {:.6g}."


BOUNDARIES: dict[str, type[Boundary]] = {kind.name: kind for kind in (Periodic, Neumann, Dirichlet)}


def boundary_from(name: str, value: float = 0.0) -> Boundary:
    kind = BOUNDARIES[check_choice("boundary", name, BOUNDARIES)]
    return Periodic() if kind is Periodic else kind(value)
