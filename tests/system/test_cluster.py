"""`--scheduler`, on a LocalCluster on loopback."""

import os
import signal

import pytest
from distributed import Client, LocalCluster

from commands import Command, counts, invoke, rankings, wait_until
from projects import Project


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, client):
    project, db = Project(tmp_path, rows=30), tmp_path / "results.db"
    invoke("run", project.spec, "--db", tmp_path / "clean.db", "-j", 1)
    project.switch("delay", 0.2)

    with Command("run", project.spec, "--db", db, "--scheduler", client.scheduler.address) as run:
        wait_until(lambda: counts(db).done)
        (tmp_path / "scoring.py").unlink()  # the worker that takes its place has none of the user's files
        os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
        project.switch("delay", 0)
        run.finish()

    assert rankings(db) == rankings(tmp_path / "clean.db")
    assert not [name for name in client.cluster.scheduler.worker_plugins if name.startswith("limesweep")]


def test_a_row_that_crashes_dask_workers_fails_only_its_jobs(tmp_path, client, monkeypatch):
    project, db = Project(tmp_path, rows=2, marked=[1]), tmp_path / "results.db"
    project.switch("crash", "marked")
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)

    invoke("run", project.spec, "--db", db, "--scheduler", client.scheduler.address, status=1)

    assert (counts(db).done, counts(db).failed) == (6, 6)
