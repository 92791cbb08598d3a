"""What the speed benchmarks share."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

ACCURACY = 0.005


def seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The median time, after one run to warm up."""
    return in_turn(work, repeats=repeats)[0]


def in_turn(*works: Callable[[], Any], repeats: int = 5, clock: Callable[[], float] = time.perf_counter) -> list[float]:
    """The same for several, taking turns so that a slow spell of the machine hits them alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(1 + repeats):
        for work, own in zip(works, times, strict=True):
            start = clock()
            work()
            own.append(clock() - start)
    return [statistics.median(own[1:]) for own in times]


def worst_error(frames: Any, truth: Any) -> float:
    """The relative L2 error of the worst frame."""
    frames, truth = (np.asarray(part).reshape(len(part), -1) for part in (frames, truth))
    return float((np.linalg.norm(frames - truth, axis=1) / np.linalg.norm(truth, axis=1)).max())


def compare(work: str, ours: float | np.floating, peer: str, theirs: float | np.floating) -> None:
    print(f"{work}: {ours:.3g} s; {peer}: {theirs:.3g} s; {theirs / ours:.3g}x", flush=True)
