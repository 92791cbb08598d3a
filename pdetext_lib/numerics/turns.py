"""Runs in the threads of one process take turns, since torch's random generator belongs to the process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_turn = threading.Lock()
_has_turn = ContextVar("has the turn", default=False)


@contextmanager
def turn() -> Iterator[None]:
    with _turn, _has_turn.set(True):
        yield


@contextmanager
def turn_passed() -> Iterator[None]:
    """Let another thread have the turn while this one only waits for its GPU."""
    if not _has_turn.get():
        yield
        return
    _turn.release()
    try:
        yield
    finally:
        _turn.acquire()
