"""Run independent jobs on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from pdetext_lib.errors import PdeTextError, require


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A Dask client, given one or a scheduler's address. A client opened here is closed here."""
    distributed = require("distributed", "cluster")
    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    try:
        client = distributed.Client(cluster, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise PdeTextError(f"No Dask scheduler answers at {cluster!r}: {error}") from error
    with client:
        yield client


def _give_up(job: Any, error: Exception) -> None:
    raise PdeTextError(
        f"A job keeps killing its Dask worker, perhaps for want of memory. Finished work is kept. Dask said: {error}"
    ) from error


def on_cluster(
    function: Callable[[Any], Any], jobs: Iterable[Any], cluster: Any, lost: Callable[[Any, Exception], Any] = _give_up
) -> Iterator[Any]:
    """Results as they finish. Dask reruns the jobs of a worker that dies; a job that keeps killing goes to `lost`."""
    distributed, listed, suspects = require("distributed", "cluster"), list(jobs), []
    with connected(cluster) as client:
        futures = dict(zip(client.map(function, listed, pure=False), listed, strict=True))
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    suspects.append(futures[future])
        finally:
            client.cancel(list(futures))
        # Dask blames every job that a dead worker held, so each is tried once more, alone.
        for job in suspects:
            try:
                yield client.submit(function, job, pure=False).result()
            except distributed.KilledWorker as error:
                yield lost(job, error)


def on_cores(function: Callable[[Any], Any], jobs: list[Any], serial: int = 0) -> Iterator[Any]:
    """One job to a core, which beats sharing each small array among cores. The first `serial` jobs run alone."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(min(cores, 8))
    try:
        yield from map(function, jobs[:serial])
        yield from pool.map(function, jobs[serial:])
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def sparing_thread() -> ThreadPoolExecutor:
    """A thread whose torch calls leave one core free. Sharing all of them with a browser stalls every call."""
    cores, thread = torch.get_num_threads(), ThreadPoolExecutor(1)
    thread.submit(lambda: torch.set_num_threads(max(1, torch.get_num_threads() - 1))).result()
    torch.set_num_threads(cores)  # the count is each thread's own, but the last one set is also the default
    return thread
