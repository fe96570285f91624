"""`--scheduler`, on a LocalCluster on loopback."""

import logging
import operator
import os
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.neighbors import KNeighborsRegressor

import limesweep
from commands import Command, counts, invoke, query, rankings, wait_until
from limesweep.problem.parts import Key
from limesweep.running.workers.pool import open_workers
from projects import Project

ROWS = 40
LOOPBACK = {
    "host": "127.0.0.1",
    "silence_logs": 50,
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def local_results(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("clean"), rows=ROWS).clean_results()


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, client, local_results):
    project, db = Project(tmp_path, rows=ROWS), tmp_path / "results.db"
    project.switch("delay", 0.2)

    with Command("run", project.spec, "--db", db, "--scheduler", client.scheduler.address) as run:
        wait_until(lambda: counts(db).done)
        (tmp_path / "scoring.py").unlink()  # the worker that takes its place has none of the user's files
        os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
        project.switch("delay", 0)
        run.finish()

    assert rankings(db) == local_results
    assert not [name for name in client.cluster.scheduler.worker_plugins if name.startswith("limesweep")]


def test_a_row_that_crashes_dask_workers_fails_only_its_jobs(tmp_path, client, monkeypatch):
    project, db = Project(tmp_path, rows=2, marked=[1]), tmp_path / "results.db"
    project.switch("crash", "marked")
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)

    invoke("run", project.spec, "--db", db, "--scheduler", client.scheduler.address, status=1)

    assert (counts(db).done, counts(db).failed) == (6, 6)


def test_sampled_shapley_values_are_the_same_on_a_cluster(tmp_path, client):
    train = np.random.default_rng(0).normal(size=(50, 3))
    model, keys = KNeighborsRegressor().fit(train, train.prod(axis=1)), {"max_samples": 1024}
    where = {"db": tmp_path / "results.db", "scheduler": client.scheduler.address}

    limesweep.run(model, train, train[:2], grid={"method": "shapley", **keys}, seeds=1, **where)

    with limesweep.connect(where["db"]) as results:
        stored = results.sql("SELECT weight FROM rankings ORDER BY row_id, rank")
    served = limesweep.Explainer(model, train, **keys).explain(train[:2])
    assert stored.weight.tolist() == served.weight.tolist()


def test_a_user_s_method_goes_to_the_cluster_with_its_code(tmp_path, client):
    project, db = Project(tmp_path, rows=3), tmp_path / "results.db"
    (tmp_path / "mine.py").write_text("def explain(predict, train, row, **_): return row * predict(row)")
    project.spec.write_text(
        project.spec.read_text().replace("[grid]", '[grid]\nmethod = ["lime", "mine:explain"]')
    )

    sweep = limesweep.run_spec(project.spec, db=db, scheduler=client.scheduler.address)

    verification = sweep.verify(jobs=1)
    assert (verification.checked, bool(verification)) == (27, True)


def test_a_dask_worker_s_log_reaches_the_caller(client, caplog):
    class LogsOnArrival:
        def __reduce__(self):
            return logging.getLogger("limesweep.x").info, ("from Dask",)

    caplog.set_level(logging.INFO, "limesweep")
    with open_workers(1, client.scheduler.address) as [worker]:
        worker.call(SimpleNamespace(key=Key("none")), operator.is_, LogsOnArrival())

    assert ("limesweep.x", logging.INFO, "from Dask") in caplog.record_tuples


def test_ctrl_c_and_a_lost_scheduler_on_one_worker_with_threads(tmp_path, local_results):
    project, db = Project(tmp_path, rows=ROWS), tmp_path / "results.db"
    project.switch("delay", 0.1)
    with LocalCluster(
        n_workers=1, threads_per_worker=3, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        arguments = ("run", project.spec, "--db", db, "--scheduler", cluster.scheduler_address)
        with Command(*arguments) as run:
            wait_until(lambda: counts(db).done)
            run.signal_group(signal.SIGINT)
            run.finish(130)
        with Command(*arguments) as run:
            project.switch("delay", 0.3)
            wait_until(lambda: counts(db).running)
            cluster.close()
            assert "scheduler was lost" in run.finish(1)

    project.switch("delay", 0)
    invoke("run", project.spec, "--db", db, "-j", 1)
    assert rankings(db) == local_results


def test_a_cluster_trains_and_explains_a_study_as_this_machine_does(tmp_path, client):
    (tmp_path / "paper.toml").write_text(
        '[[data]]\nbuiltin = "wine"\n[[model]]\nestimator = "sklearn.tree.ExtraTreeClassifier"\nseeds = 3\n'
        "[grid]\nnum_samples = 100\n[repeat]\nseeds = 2\nrows = 2\n"
    )
    lists = []
    for number, option in enumerate([("-j", 1), ("--scheduler", client.scheduler.address)]):
        invoke("run", tmp_path / "paper.toml", "--db", tmp_path / f"{number}.db", *option)
        lists.append(
            query(tmp_path / f"{number}.db", "SELECT weight FROM rankings ORDER BY sweep, seed, row_id, rank")
        )

    assert lists[0] == lists[1] != []
