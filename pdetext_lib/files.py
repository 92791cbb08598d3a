"""Writing files so that a crash, a full disk or a second process loses nothing."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pdetext_lib.errors import PdeTextError

type Record = dict[str, Any]

LOCK = ".lock"
PARTIAL = ".partial-"


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path):
        raise PdeTextError(f"Expected a path, not {path!r}.")
    return Path(path).expanduser()


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pdetext"
    return Path(os.environ.get("PDETEXT_CACHE") or default)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PdeTextError(
            f"Could not write {path}: {error.strerror or error}. Finished work is kept; put this right and run again."
        ) from error


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """Afterwards `path` holds either all of the old content or all of the new."""
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def holds_other_files(folder: Path) -> bool:
    """Whether the path is a file, or a folder with anything in it but our own lock and leftovers."""
    return folder.is_file() or any(not entry.name.startswith((LOCK, PARTIAL)) for entry in folder.glob("*"))


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Hold a folder against other runs. The system releases it if this process dies."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise PdeTextError(f"Another run is writing to {folder}. Wait for it, or choose another path.") from None
    try:
        yield
    finally:
        lock.release()


def check_settings(path: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    differing = [key for key in stored | wanted if stored.get(key) != wanted.get(key)]
    if differing:
        details = "; ".join(f"{key} {stored.get(key)!r:.80}, not {wanted.get(key)!r:.80}" for key in differing)
        raise PdeTextError(f"{path} was made with other settings ({details}). Choose another path, or delete it.")


def migrated(path: Path, stored: Record, migrations: Mapping[int, Callable[[Record], Record]]) -> Record:
    """A stored record in the newest format. `migrations[n]` takes one of format n to format n + 1."""
    version, newest = stored["pdetext_format"], len(migrations) + 1
    if version not in range(1, newest + 1):
        raise PdeTextError(f"{path} has format version {version!r}; this release reads 1 to {newest}. Upgrade pdetext.")
    for older in range(version, newest):
        stored = migrations[older](stored)
    return stored | {"pdetext_format": newest}


def check_version(path: Path, version: Any, newest: int) -> None:
    if version != newest:
        raise PdeTextError(f"{path} has format version {version!r}; this release reads {newest}. Upgrade pdetext.")
