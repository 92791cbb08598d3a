"""The region that a problem fills, and its grids."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from pdetext_lib.errors import PdeTextError, check_number

type Shape = tuple[int, int]  # cells along x and along y


@dataclass(frozen=True)
class Rectangle:
    """[x0, x1] × [y0, y1]."""

    x0: float
    x1: float
    y0: float
    y1: float

    def __post_init__(self) -> None:
        for low, high in (("x0", "x1"), ("y0", "y1")):
            start = check_number(f"The domain's {low}", getattr(self, low))
            object.__setattr__(self, low, start)
            object.__setattr__(self, high, check_number(f"The domain's {high}", getattr(self, high), above=start))

    @classmethod
    def of(cls, bounds: Any) -> Self:
        """From (x0, x1, y0, y1), ((x0, x1), (y0, y1)), or (low, high) for a square."""
        if isinstance(bounds, cls):
            return bounds
        numbers = np.ravel(np.array(bounds, object)).tolist()
        if len(numbers) not in (2, 4):
            raise PdeTextError(f"A domain is (x0, x1, y0, y1), or (low, high) for a square, not {bounds!r}.")
        return cls(*numbers[:2], *numbers[-2:])

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return astuple(self)

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    def axes(self, shape: Shape, offset: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of each cell's centre or, with an offset of 0, of its lower corner."""
        x = self.x0 + (np.arange(shape[0]) + offset) * self.width / shape[0]
        y = self.y0 + (np.arange(shape[1]) + offset) * self.height / shape[1]
        return x, y
