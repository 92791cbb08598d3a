"""The size at which a notebook runs, and where it keeps its data and models."""

import ast
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pdetext_lib.errors import check_choice

PROFILES = ("smoke", "quick", "paper")
INJECTED = "# Parameters\n"  # how papermill starts the cell that it adds

T = TypeVar("T")


@dataclass(frozen=True)
class Profile:
    name: str
    home: Path

    def pick(self, *, smoke: T, quick: T, paper: T) -> T:
        return {"smoke": smoke, "quick": quick, "paper": paper}[self.name]

    def data(self, name: str) -> Path:
        return self.home / "data" / self.name / name

    def runs(self, name: str) -> Path:
        return self.home / "runs" / self.name / name


def notebook_profile(name: str, namespace: dict[str, Any], parameters: Collection[str] = ("profile",)) -> Profile:
    """Check a notebook's profile. papermill only warns of a mistyped parameter; given `globals()`, this fails.

    Data and runs go under $PDETEXT_HOME, or else the working folder (its parent, if that is `notebooks`).
    """
    for cell in namespace.get("In", ()):
        for statement in ast.parse(cell).body if cell.startswith(INJECTED) else ():
            if isinstance(statement, ast.Assign):
                check_choice("notebook parameter", ast.unparse(statement.targets[0]), parameters)
    here = Path.cwd()
    home = os.environ.get("PDETEXT_HOME") or (here.parent if here.name == "notebooks" else here)
    return Profile(check_choice("profile", name, PROFILES), Path(home))
