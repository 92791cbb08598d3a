"""What every equation provides. One frozen object drives both the solver and the sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from torch import Tensor

from pdetext_lib.equations.boundaries import Boundary, boundary_from
from pdetext_lib.equations.schema import Entry
from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.grids import Domain
from pdetext_lib.numerics.random_fields import Field

Values = dict[str, Any]
SUITES = ("paper", "varied")


class Family(Protocol):
    """An equation with its ranges: a `System` subclass, or a user's `Equation`."""

    name: str
    entry: Entry
    domain: Domain
    duration: float
    channels: tuple[str, ...]

    def from_values(self, values: Values) -> System: ...

    def draw(self, rng: np.random.Generator, suite: str) -> System: ...


@dataclass(frozen=True)
class Job:
    """How a batch is to be solved."""

    times: np.ndarray  # from 0, rising
    resolution: int  # of the frames returned
    refinement: float = 1  # divides every time step
    compile: bool = False


class System:
    """One equation with all its coefficients. Subclasses are frozen dataclasses."""

    name: ClassVar[str]
    entry: ClassVar[Entry]
    domain: ClassVar[Domain]
    duration: ClassVar[float] = 1.0
    channels: ClassVar[tuple[str, ...]] = ("u",)
    boundary: Boundary

    @property
    def values(self) -> Values:
        names = self.entry.names(self.boundary.name)
        numbers = {name: self.boundary.value if name == "boundary_value" else getattr(self, name) for name in names}
        return {"equation": self.name, "boundary": self.boundary.name} | numbers

    @classmethod
    def from_values(cls, values: Values) -> Self:
        arguments = {name: values[name] for name in cls.entry.names("periodic")}
        if len(cls.entry.boundaries) > 1:
            arguments["boundary"] = boundary_from(values["boundary"], values.get("boundary_value", 0.0))
        return cls(**arguments)

    @classmethod
    def draw(cls, rng: np.random.Generator, suite: str) -> Self:
        return cls.from_values(cls.entry.draw(rng))

    def check_boundary(self) -> None:
        if not isinstance(self.boundary, Boundary):
            raise PdeTextError(f"boundary must be Periodic(), Neumann(v) or Dirichlet(v), not {self.boundary!r}.")

    def draw_initial(self, rng: np.random.Generator, suite: str) -> Field:
        raise NotImplementedError

    def sentences(self) -> dict[str, str]:
        """The basic sentence under "", then those on the boundary (B), coefficients (C) and character (Q)."""
        raise NotImplementedError

    def grid(self, initial: np.ndarray) -> int:
        """The fewest cells along an axis that solve this initial state accurately."""
        return 256

    def on_grid(self, initial: Field | np.ndarray, size: int) -> np.ndarray:
        if isinstance(initial, np.ndarray):
            return self.domain.refine(initial, size, self.boundary.name == "periodic")
        return initial(*self.domain.mesh(size))

    @classmethod
    def integrate(cls, systems: Sequence[Self], states: Tensor, job: Job) -> Tensor:
        """Frames (batch, time, [channel,] x, y) at `job.times[1:]`, for systems that share a kind of boundary."""
        raise NotImplementedError

    @staticmethod
    def symmetric(values: Values, frames: np.ndarray, rng: np.random.Generator) -> tuple[Values, np.ndarray]:
        """Another true solution, made from `frames` (time, x, y, channel) by a random symmetry of the equation."""
        return values, frames


def dihedral(frames: np.ndarray, flip_x: bool, flip_y: bool, swap: bool) -> np.ndarray:
    flipped = frames[:, :: -1 if flip_x else 1, :: -1 if flip_y else 1]
    return flipped.swapaxes(1, 2) if swap else flipped
