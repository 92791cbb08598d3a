"""The size at which a notebook runs, and where it keeps its data and models."""

import ast
import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pdetext_lib.digests import code_digest
from pdetext_lib.errors import check_choice
from pdetext_lib.files import write_whole

PROFILES = ("smoke", "quick", "paper")
INJECTED = "# Parameters\n"  # how papermill starts the cell that it adds

T = TypeVar("T")


@dataclass(frozen=True)
class Profile:
    name: str
    home: Path

    def pick(self, *, smoke: T, quick: T, paper: T) -> T:
        return {"smoke": smoke, "quick": quick, "paper": paper}[self.name]

    def data(self, name: str, *settings: Any) -> Path:
        """A folder for data. Each set of `settings` has its own, so a changed notebook never meets its old results."""
        return self.home / "data" / self.name / _marked(name, settings)

    def runs(self, name: str, *settings: Any) -> Path:
        """A folder for a model, likewise."""
        return self.home / "runs" / self.name / _marked(name, settings)

    def remember(self, name: str, folders: dict[str, Path]) -> None:
        """Leave these folders for a later notebook to `recall`."""
        write_whole(self.runs(f"{name}.json"), json.dumps(folders, default=str, indent=1).encode())

    def recall(self, name: str) -> dict[str, Path]:
        """The folders last remembered under this name; none, if any of them has gone."""
        file = self.runs(f"{name}.json")
        stored = json.loads(file.read_bytes()) if file.exists() else {}
        folders = {key: Path(folder) for key, folder in stored.items()}
        return folders if all(folder.exists() for folder in folders.values()) else {}


def _marked(name: str, settings: tuple[Any, ...]) -> str:
    return f"{name}-{code_digest(*settings)[:8]}" if settings else name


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
