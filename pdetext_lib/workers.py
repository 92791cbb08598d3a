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


def on_cluster(function: Callable[[Any], Any], jobs: Iterable[Any], cluster: Any) -> Iterator[Any]:
    """Results as they finish. Dask reruns the jobs of a worker that dies."""
    with connected(cluster) as client:
        futures = client.map(function, list(jobs), pure=False)
        try:
            yield from (future.result() for future in require("distributed", "cluster").as_completed(futures))
        finally:
            client.cancel(futures)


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
