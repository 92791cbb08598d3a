"""Real worker processes on loopback, killed part-way."""

import asyncio
import multiprocessing
import os
import signal
import threading
from dataclasses import replace

import dask
import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from distributed import Client, LocalCluster, Scheduler, SpecCluster, Worker, WorkerPlugin
from distributed.deploy.spec import ProcessInterface
from distributed.utils import get_mp_context
from filelock import FileLock

import pdetext_lib as pt
from pdetext_lib import workers

SMALL = {"equations": "heat", "samples": 12, "resolution": 8, "frames": 3, "progress": False}
TINY = {"encoder": "none", "steps": 6, "batch_size": 2, "sizes": {"hidden": 8}}


@pytest.fixture(scope="module")
def client():
    settings = {"worker.multiprocessing-method": "forkserver", "scheduler.allowed-failures": 1}
    with dask.config.set({f"distributed.{name}": value for name, value in settings.items()}):
        get_mp_context()  # sets its own list of preloads, once
        multiprocessing.set_forkserver_preload(["distributed", "pdetext_lib", "torch._dynamo"])  # quick restarts
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
        with (
            LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client


@pytest.fixture(scope="module")
def data():
    return pt.generate(**SMALL)


def deadly(data, is_time):
    """The same data, but a worker that reads them dies when `is_time()`."""
    source, test_process = data.source, os.getpid()

    class Deadly:
        shape = source.shape

        def read(self, sample, frames):
            if os.getpid() != test_process and is_time():
                os.kill(os.getpid(), signal.SIGKILL)
            return source.read(sample, frames)

    return replace(data, source=Deadly())


def test_generate_survives_a_killed_worker(client, data, tmp_path):
    marker = tmp_path / "killed"

    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and any(tmp_path.glob("store/fields/[0-9]*")) and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(DieOnce())
    made = pt.generate(**SMALL, path=tmp_path / "store", cluster=client.scheduler.address)
    assert marker.exists()
    np.testing.assert_array_equal(made.fields, data.fields)


def test_a_study_survives_a_killed_worker(client, data, tmp_path):
    marker = tmp_path / "killed"

    def once_mid_run():
        if any(tmp_path.glob(f"spread/{cells[0].name}/checkpoint.safetensors")) and not marker.exists():
            marker.touch()
            return True
        return False

    cells = pt.grid("heat", pretrain=["", "other"], seed=[0, 1], **TINY | {"steps": 12})
    alone = pt.Study(cells, {"heat": deadly(data, lambda: False), "other": data}, tmp_path / "alone").run(
        progress=False
    )
    datasets = {"heat": deadly(data, once_mid_run), "other": data}
    spread = pt.Study(cells, datasets, tmp_path / "spread").run(client, progress=False)
    assert marker.exists() and set(spread["status"]) == {"finished"}
    np.testing.assert_allclose(spread["value"], alone["value"], rtol=1e-4)


NOTEBOOK = """
import os

import torch

import pdetext_lib as pt


class Pointwise(pt.Backbone):
    def __init__(self, layout):
        super().__init__()
        self.layer = torch.nn.Linear(layout.channels, layout.channels)

    def forward(self, state, condition):
        assert os.getpid() != KERNEL, "this must run on a worker"
        return self.layer(state)


KERNEL = os.getpid()
data = pt.generate(**small, path="data", cluster=cluster)
cells = pt.grid("heat", model=Pointwise, encoder="none", steps=4, seed=[0, 1])
pt.Study(cells, {"heat": data}, "study").run(cluster).to_csv("results.csv")
"""


def test_a_notebook_runs_a_study_of_its_own_backbone_on_the_workers(client, tmp_path):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell("", metadata={"tags": ["parameters"]}), nbformat.v4.new_code_cell(NOTEBOOK)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / "study.ipynb")
    parameters = {"cluster": client.scheduler.address, "small": SMALL}
    papermill.execute_notebook(tmp_path / "study.ipynb", None, parameters, cwd=tmp_path, progress_bar=False)
    results = pd.read_csv(tmp_path / "results.csv")
    assert list(results["status"]) == ["finished"] * 2, list(results["error"])
    assert set(results["model"]) == {"Pointwise"} and results["value"].nunique() == 2


def test_a_run_that_always_kills_its_worker_fails_alone(client, data, tmp_path):
    datasets = {"deadly": deadly(data, lambda: True), "heat": data}
    study = pt.Study(pt.grid(["deadly", "heat"], seed=0, **TINY), datasets, tmp_path)
    with pytest.warns(UserWarning, match="KilledWorker"):
        assert list(study.run(client, progress=False)["status"]) == ["failed", "finished"]


def test_a_rescheduled_run_waits_for_its_first_worker(data, tmp_path):
    (cell,) = pt.grid("heat", **TINY)
    study = pt.Study([cell], {"heat": data}, tmp_path)
    second = threading.Thread(target=study.run, kwargs={"progress": False})
    with FileLock(tmp_path / f".lock-{cell.name}"):
        second.start()
        second.join(0.5)
        assert not (tmp_path / cell.name).exists()
    second.join()
    assert list(study.results()["status"]) == ["finished"]


class Queued(ProcessInterface):
    """A batch job that never leaves the queue."""

    def __init__(self, scheduler, name):
        super().__init__()


@pytest.fixture
def batch_cluster(monkeypatch):
    monkeypatch.setattr(workers, "POLL_SECONDS", 0.02)
    scheduler = {"cls": Scheduler, "options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}}
    with SpecCluster(scheduler=scheduler, worker={"cls": Queued, "options": {}}, silence_logs=50) as cluster:
        yield cluster


def visit(cluster, jobs):
    """A worker comes, stays until it has done so many jobs, and ends."""

    async def work():
        async with Worker(cluster.scheduler_address, host="127.0.0.1", dashboard_address="127.0.0.1:0") as worker:
            while worker.state.executed_count < jobs or worker.data:
                await asyncio.sleep(0.05)

    cluster.sync(work)


def test_a_cluster_whose_workers_have_ended_is_an_error(batch_cluster):
    visit(batch_cluster, jobs=0)
    with pytest.raises(pt.PdeTextError, match=r"Every worker.*has ended"):
        list(workers.on_cluster(abs, [-1], batch_cluster.scheduler_address))


@pytest.mark.parametrize("others_have_ended", [False, True])
def test_workers_that_are_still_queueing_are_waited_for(batch_cluster, others_have_ended):
    if others_have_ended:
        visit(batch_cluster, jobs=0)
        batch_cluster.scale(1)
    late = threading.Timer(1, visit, (batch_cluster, 1))
    late.start()
    assert list(workers.on_cluster(abs, [-1], batch_cluster)) == [1]
    late.join()


def test_something_that_is_no_cluster_is_refused(data, tmp_path):
    with pytest.raises(pt.PdeTextError, match="No Dask scheduler"):
        pt.Study(pt.grid("heat", **TINY), {"heat": data}, tmp_path).run(4, progress=False)
