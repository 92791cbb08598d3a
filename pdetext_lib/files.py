"""Writing files so that a crash, a full disk or a second process loses nothing."""

import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pdetext_lib.errors import PdeTextError

type Record = dict[str, Any]

LOCK = ".lock"
PARTIAL = ".partial-"
DIGEST = re.compile("[0-9a-f]{12,}")
SHOWN = 30  # characters of a long value, on each side of where it differs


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
def locked(folder: Path) -> Iterator[None]:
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


def check_settings(path: Path, stored: Record, wanted: Record) -> None:
    if details := "; ".join(differences(stored, wanted)):
        raise PdeTextError(f"{path} was made with other settings or inputs ({details}). Choose another path.")


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    """What differs, in words, down to the innermost key."""
    if isinstance(stored, Mapping) and isinstance(wanted, Mapping):
        for key in {**stored, **wanted}:
            yield from differences(stored.get(key), wanted.get(key), f"{name}.{key}" if name else key)
    elif stored != wanted and any(isinstance(one, str) and DIGEST.fullmatch(one) for one in (stored, wanted)):
        yield f"the {name} changed"
    elif stored != wanted:
        old, new = repr(stored), repr(wanted)
        first = next((index for index, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
        start = max(0, first - SHOWN)
        yield f"{name} {_excerpt(old, start)}, not {_excerpt(new, start)}"


def _excerpt(text: str, start: int) -> str:
    end = start + 3 * SHOWN
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def migrated(path: Path, stored: Record, migrations: Mapping[int, Callable[[Record], Record]]) -> Record:
    """A stored record in the newest format. `migrations[n]` takes one of format n to format n + 1."""
    version, newest = stored["pdetext_format"], len(migrations) + 1
    if version not in range(1, newest + 1):
        raise PdeTextError(f"{path} has format version {version!r}; this release reads 1 to {newest}. Upgrade pdetext.")
    for older in range(version, newest):
        stored = migrations[older](stored)
    return stored | {"pdetext_format": newest}
