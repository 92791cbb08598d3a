"""A set of problems: the ranges that they are drawn from, their initial states and their scheme."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from pdetext_lib.equations.ranges import Range
from pdetext_lib.problems.problem import SCALAR, Problem
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.walls import Row, Walls
from pdetext_lib.solvers.scheme import Field, Scheme
from pdetext_lib.templates import Template


@dataclass(frozen=True)
class Family:
    """`parameters` holds the range of each column. `boundary_value` applies to every boundary but the periodic one.

    This class is what stores, models and readers keep of an equation. A subclass adds the code.
    """

    parameters: dict[str, Range] = field(hash=False)
    boundaries: tuple[str, ...] = ()  # kinds of condition, each for all four walls
    walls: tuple[Walls, ...] = ()  # whole sets of walls, drawn as often as each of those kinds
    name: str = ""
    sentence: str = ""  # a user's template for the coefficients
    domain: Rectangle = SCALAR.domain
    duration: float = SCALAR.time
    channels: tuple[str, ...] = field(default=("u",), compare=False)
    digest: str = ""  # of a user's code
    aliases: dict[str, str] = field(default_factory=dict, compare=False)  # other names in a text, to their parameter

    scheme: ClassVar[type[Scheme]]
    suite_grid: ClassVar[int | None] = None  # where the benchmark defines the solution on one grid

    @property
    def coefficients(self) -> list[str]:
        return self.names("periodic")

    def names(self, boundary: str | None) -> list[str]:
        """The parameters that matter under this boundary."""
        return [name for name in self.parameters if name != "boundary_value" or boundary != "periodic"]

    def worded(self, coefficients: Row) -> str:
        return Template(self.sentence)(coefficients)

    def draw(self, rng: np.random.Generator, suite: str = "varied") -> Row:
        """Random walls and values, rounded to the six digits that a description shows."""
        choices = [{"boundary": kind} for kind in self.boundaries] + [walls.to_row() for walls in self.walls]
        row = choices[rng.integers(len(choices))] if choices else {}
        names = self.names(row.get("boundary")) if len(row) <= 1 else self.coefficients
        return row | {name: self.parameters[name].draw(rng) for name in names}

    def problem(self, row: Row) -> Problem:
        return Problem.from_row({"equation": self.name} | row, self if self.sentence else None)

    def draw_initial(self, problem: Problem, rng: np.random.Generator, suite: str) -> Field:
        """A state for a problem that has none of its own."""
        raise NotImplementedError

    def symmetric(self, row: Row, frames: np.ndarray, rng: np.random.Generator) -> tuple[Row, np.ndarray]:
        """Another true solution of a suite, made from `frames` (time, x, y, channel) by a random symmetry."""
        return row, frames

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "parameters": {name: asdict(span) for name, span in self.parameters.items()},
            "boundaries": list(self.boundaries),
        }
        if self.walls:
            stored["walls"] = [walls.to_row() for walls in self.walls]
        if self.sentence:
            stored |= {"sentence": self.sentence, "bounds": list(self.domain.bounds), "duration": self.duration}
            stored["digest"] = self.digest
        if self.aliases:
            stored["aliases"] = self.aliases
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any], name: str = "") -> Self:
        """Format 1 wrote an own equation's ranges as lists, and its square as two bounds."""
        spans = stored["parameters"].items()
        return cls(
            {key: Range(**span) if isinstance(span, dict) else Range(*span) for key, span in spans},
            tuple(stored["boundaries"]),
            tuple(Walls.of(Walls.take_from(dict(row))) for row in stored.get("walls", ())),
            name,
            stored.get("sentence", ""),
            Rectangle.of(stored.get("bounds", SCALAR.domain)),
            stored.get("duration", SCALAR.time),
            digest=stored.get("digest", ""),
            aliases=stored.get("aliases", {}),
        )


def dihedral(frames: np.ndarray, flip_x: bool, flip_y: bool, swap: bool) -> np.ndarray:
    flipped = frames[:, :: -1 if flip_x else 1, :: -1 if flip_y else 1]
    return flipped.swapaxes(1, 2) if swap else flipped
