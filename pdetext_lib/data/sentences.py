"""Ways to turn a row of parameters into a sentence. All are picklable."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pdetext_lib.errors import check_choice

Describer = Callable[[dict[str, Any], str], str]  # (parameters, detail) -> description


@dataclass(frozen=True)
class ByEquation:
    """Each equation of a joined dataset keeps its own sentences."""

    describers: dict[str, Describer]

    def __call__(self, row: dict[str, Any], detail: str) -> str:
        return self.describers[check_choice("equation", row["equation"], self.describers)](row, detail)
