"""Run independent jobs on this machine's cores or on a Dask cluster, and take turns under `torchrun`."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import torch
from filelock import FileLock

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.files import LOCK

POLL_SECONDS = 3.0
DESERTED_POLLS = 10  # long enough for Dask to restart a worker that died


def rank_count() -> int:
    """How many copies of this script `torchrun` started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


@contextmanager
def ranks_in_turn(folder: Path) -> Iterator[None]:
    """Under `torchrun`, let in one process at a time: the first does the work, and the rest find it done.

    Unlike a barrier, a lock never times out, and does not need every process to make the same call.
    """
    with ExitStack() as stack:
        if rank_count() > 1:
            with suppress(OSError):  # a folder that cannot be written has no writer to wait for
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(folder / f"{LOCK}-ranks"))
        yield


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
    killed_worker = require("distributed", "cluster").KilledWorker
    suspects = []
    with connected(cluster) as client:
        for job, future in _finished(client, function, list(jobs)):
            try:
                yield future.result()
            except killed_worker:
                suspects.append(job)
        # Dask blames every job that a dead worker held, so each is tried once more, alone.
        for suspect in suspects:
            for job, future in _finished(client, function, [suspect]):
                try:
                    yield future.result()
                except killed_worker as error:
                    yield lost(job, error)


def _finished(client: Any, function: Callable[[Any], Any], jobs: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each job with its future, once that is done. Dask's `as_completed` would wait for ever without workers."""
    waiting = dict(zip(client.map(function, jobs, pure=False), jobs, strict=True))
    done: SimpleQueue[Any] = SimpleQueue()
    for future in waiting:
        future.add_done_callback(done.put)
    joined = _worker_names(client)
    deserted_polls = 0
    try:
        while waiting:
            try:
                future = done.get(timeout=POLL_SECONDS)
            except Empty:
                present = _worker_names(client)
                joined |= present
                deserted_polls = 0 if present or _expects_workers(client, joined) else deserted_polls + 1
                if deserted_polls >= DESERTED_POLLS:
                    raise PdeTextError(
                        "Every worker of the Dask cluster has ended. Finished work is kept; start more and run again."
                    ) from None
                continue
            if future.cancelled():
                raise CancelledError
            if future.done():
                yield waiting.pop(future), future
            else:  # its result went with its worker
                future.add_done_callback(done.put)
    except (CancelledError, OSError) as error:
        raise PdeTextError("The Dask cluster shut down or cancelled the jobs. Finished work is kept.") from error
    finally:
        for future in waiting:
            future.release()


def _worker_names(client: Any) -> set[Any]:
    return {worker["name"] for worker in client.scheduler_info(n_workers=-1)["workers"].values()}


def _expects_workers(client: Any, joined: set[Any]) -> bool:
    """Whether no worker has come yet, some are still queueing, or the cluster asks for more by itself."""
    started = any(event.get("action") == "add-worker" for _, event in client.get_events("all"))
    queueing = set(getattr(client.cluster, "requested", ())) - joined
    return not started or bool(queueing) or getattr(client.cluster, "_adaptive", None) is not None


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
