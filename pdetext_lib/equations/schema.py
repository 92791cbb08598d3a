"""What a description can state: the equations a model knows, each with its parameters and boundaries."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pdetext_lib.equations.ranges import Range


@dataclass(frozen=True)
class Entry:
    """One equation. `boundary_value`, if among the parameters, applies to every boundary but the periodic one."""

    parameters: dict[str, Range]
    boundaries: tuple[str, ...] = ()

    def names(self, boundary: str | None) -> list[str]:
        """The parameters that matter under this boundary."""
        return [name for name in self.parameters if name != "boundary_value" or boundary != "periodic"]

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        """A random boundary and values, rounded to the six digits that a description shows."""
        boundary = self.boundaries[rng.integers(len(self.boundaries))] if self.boundaries else None
        values = {name: float(f"{self.parameters[name].at(rng.random()):.6g}") for name in self.names(boundary)}
        return ({"boundary": boundary} if boundary else {}) | values


Schema = dict[str, Entry]


def schema_to_json(schema: Schema) -> dict[str, Any]:
    return {equation: asdict(entry) for equation, entry in schema.items()}


def schema_from_json(stored: dict[str, Any]) -> Schema:
    return {
        equation: Entry({name: Range(**span) for name, span in entry["parameters"].items()}, tuple(entry["boundaries"]))
        for equation, entry in stored.items()
    }
