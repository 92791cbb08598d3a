"""Noticing that a file, or anything in a folder, has changed since it was loaded."""

from collections.abc import Iterable
from pathlib import Path

from pdetext_lib.errors import PdeTextError


class Watch:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.stamps = {file: _stamp(file) for file in self._files()}

    def check(self, files: Iterable[Path] | None = None) -> None:
        """Check some of a folder's files, or by default everything."""
        for file in {*self.stamps, *self._files()} if files is None else files:
            if _stamp(file) != self.stamps.get(file):
                raise PdeTextError(f"{self.path} has changed since it was loaded. Call load_data again.")

    def _files(self) -> list[Path]:
        return [file for file in self.path.rglob("*") if file.is_file()] if self.path.is_dir() else [self.path]


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns
