"""A real scheduler and two worker processes, all on the loopback address and with no dashboard."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from fairpipe.training.workers import ComputeParams, run_jobs
from tests.experiment.small import ROOT, pipeline_in, small_params

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

WORKER = """
import asyncio, sys
from distributed import Worker

async def work():
    async with Worker(
        sys.argv[1], host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0"
    ) as worker:
        await worker.finished()

asyncio.run(work())
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0, scheduler_port=0, scheduler_kwargs={"dashboard": False}, **options
    ) as local:
        environment = os.environ | {
            "PYTHONPATH": str(ROOT),
            "DASK_TEMPORARY_DIRECTORY": str(tmp_path_factory.mktemp("dask")),
        }
        command = [sys.executable, "-c", WORKER, local.scheduler_address]
        workers = [subprocess.Popen(command, env=environment) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_repeat_on_the_cluster_agrees_with_the_local_one(cluster, tmp_path, monkeypatch):
    params = small_params(["tweets", "stereo_80"])
    (here := pipeline_in(tmp_path / "here", params)).train("repeat", [0])
    monkeypatch.setenv("FAIRPIPE_CACHE", str(tmp_path / "empty"))
    params["compute"]["scheduler"] = cluster.scheduler_address
    tasks_before = cluster.scheduler.n_tasks
    (there := pipeline_in(tmp_path / "there", params)).train("repeat", [0])
    assert cluster.scheduler.n_tasks > tasks_before
    assert np.array_equal(*(list(side.records.read().test) for side in (here, there)))


def test_features_reach_each_worker_once_and_a_lost_job_runs_again(cluster, tmp_path):
    def job(features, number):
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)
        features[0] += 1  # a fresh copy would start from zero again
        return number, os.getpid(), int(features[0])

    compute = ComputeParams(scheduler=cluster.scheduler_address)
    manager, results = cluster.scheduler.extensions["amm"], []
    for result in run_jobs(job, bytearray(10), range(12), compute):
        assert not manager.running
        results.append(result)
    assert manager.running
    assert (tmp_path / "killed").exists()
    assert sorted(number for number, _, _ in results) == list(range(12))
    assert np.unique([(pid, calls) for _, pid, calls in results], axis=0).shape[0] == 12
