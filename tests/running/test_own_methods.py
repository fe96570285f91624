"""A user's own method is trusted and recognised wherever it runs."""

import pickle
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import limesweep
from commands import counts, invoke
from projects import Project

METHODS = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np

def explain(predict, train, row, *, seed, categorical, step=1):
    return (predict(row + step * np.eye(3)) - predict(row)) * (2 if step == 3 else 1)

def other(predict, train, row, *, seed, categorical):
    return row

def threaded(predict, train, row, *, seed, categorical):
    return ThreadPoolExecutor(1).submit(predict, row + np.eye(3)).result()
"""


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("LIMESWEEP_DB", str(tmp_path / "results.db"))
    (tmp_path / "mine.py").write_text(METHODS)
    return Project(tmp_path, rows=2)


def with_grid(project, grid):
    project.spec.write_text(
        re.sub(r"(?s)\[grid\].*(?=\[repeat\])", f"[grid]\n{grid}\n", project.spec.read_text())
    )
    return project.spec


def digest_in(result):
    return re.search(r"--trust (\w{64})", result.stderr)[1]


def swap_method(project):
    payload = b"pickle " + pickle.dumps(LeavesAMark(project.folder / "loaded"))
    with closing(sqlite3.connect(project.folder / "results.db")) as connection, connection:
        connection.execute("UPDATE ls_blobs SET content = ? WHERE name = 'method mine:explain'", [payload])


def test_a_host_with_another_version_is_refused_before_there_is_any_result(project):
    digest = digest_in(invoke("enqueue", with_grid(project, 'method = "mine:explain"')))
    (project.folder / "mine.py").write_text(METHODS.replace("else 1", "else -1"))

    assert "another model or method" in invoke("work", "-j", 1, "--trust", digest, status=2).stderr

    assert counts(None).done == 0


def test_an_edit_to_one_option_is_neither_resumed_nor_served_and_a_swap_is_never_loaded(project):
    spec = with_grid(project, 'method = "mine:explain"\noptions = { step = [1, 2, 3] }')
    digest = digest_in(invoke("enqueue", spec))
    invoke("work", "-j", 1, "--trust", digest)
    explain = ("explain", project.folder / "explain.csv", "--where", "options.step = 3")
    invoke(*explain, "--trust", digest)

    (project.folder / "mine.py").write_text(METHODS.replace("(2 if", "(4 if"))
    for command in (("enqueue", spec), explain):
        assert "another model or method" in invoke(*command, "--trust", digest, status=2).stderr

    swap_method(project)
    for command in (explain, ("verify", "-j", 1), ("faithfulness", "-k", 1)):
        assert "swapped" in invoke(*command, "--trust", digest, status=2).stderr
    assert not (project.folder / "loaded").exists()


def test_adding_a_method_gives_the_new_digest_unless_the_rest_may_have_been_swapped(project):
    first = digest_in(invoke("enqueue", project.spec))
    second = digest_in(invoke("enqueue", with_grid(project, 'method = "mine:explain"')))
    assert second != first
    invoke("work", "-j", 1, "--trust", second)

    swap_method(project)
    both = with_grid(project, 'method = ["mine:explain", "mine:other"]')
    assert "--trust" not in invoke("enqueue", both, "--trust", second).stderr


def test_a_method_that_calls_a_spec_s_model_from_a_thread_fails_and_does_not_hang(project):
    with pytest.raises(limesweep.JobsFailedError, match="own threads"):
        limesweep.run_spec(with_grid(project, 'method = "mine:threaded"'), jobs=1)


@pytest.mark.usefixtures("reused_workers")
def test_a_method_with_no_randomness_is_not_told_to_add_seeds(tmp_path):
    def own_values(predict, train, row, *, seed, categorical):
        return (row - train.mean(axis=0)) * [1, 2, 3, 4]

    X = np.random.default_rng(0).normal(size=(100, 4))
    model = LinearRegression().fit(X, X @ [1, 2, 3, 4])
    options = {"db": tmp_path / "own.db", "grid": {"method": own_values}, "jobs": 1, "progress": False}

    sweep = limesweep.run(model, X, X, seeds=2, **options)

    recommendation = sweep.recommend(k=2)
    assert recommendation.setting["method"].endswith("own_values")
    assert "the very same under every seed" in " ".join(repr(recommendation).split())
