import pytest

from commands import as_loky, counts, fork_server, invoke, query, rankings
from limesweep.running.workers import local
from projects import Project

FAILED = (
    "SELECT DISTINCT row_id, num_samples, attempts, error FROM jobs WHERE state = 'failed' ORDER BY row_id"
)


@pytest.fixture
def forked_workers(new_workers, monkeypatch):
    """Each crash costs a new worker, and these start quickly."""
    monkeypatch.setattr(local, "get_context", as_loky(fork_server()))


@pytest.mark.parametrize(
    ("fault", "seeding", "error"),
    [
        ("raise", "sequential", "RuntimeError: cannot score this"),
        ("nan", "per_row", "NaN"),
        ("crash", "per_row", "SIGABRT"),
    ],
)
def test_a_model_that_fails_on_a_row_fails_only_its_jobs_until_retried(
    tmp_path, forked_workers, fault, seeding, error
):
    project, db = Project(tmp_path, rows=6, marked=[2], seeding=seeding), tmp_path / "results.db"
    project.switch(fault, "marked")

    result = invoke("run", project.spec, "--db", db, "-j", 1, status=1)

    assert "6 of 36 jobs failed" in result.stderr
    assert "partial" in result.stdout
    [failed] = query(db, FAILED)
    assert (failed["row_id"], failed["attempts"]) == (2, 3)
    assert error in failed["error"]

    project.switch(fault, "never")
    assert "6 failed jobs requeued" in invoke("retry", "--db", db).stdout
    invoke("run", project.spec, "--db", db, "-j", 1)
    assert rankings(db) == project.clean_results()
    assert query(db, "SELECT row_id FROM explained_rows WHERE prediction IS NULL") == []


@pytest.mark.parametrize(
    ("engine", "seeds"), [("fast", 12), ("lime", 1)]
)  # 12 make a long streak of failures
def test_a_model_that_fails_on_one_setting_s_samples_fails_only_that_setting(tmp_path, db, engine, seeds):
    project = Project(tmp_path, rows=3, seeds=seeds, num_samples=[200, 300])
    project.switch("raise", "large")

    invoke("run", project.spec, "--db", db, "-j", 1, "--engine", engine, status=1)

    assert {(job["num_samples"], job["attempts"]) for job in query(db, FAILED)} == {(300, 3)}
    assert (counts(db).done, counts(db).failed) == (6 * seeds, 6 * seeds)
    invoke("run", project.spec, "--db", db, "-j", 1, status=1)  # failed jobs wait for `retry`


def test_samples_that_crash_the_worker_fail_after_bounded_retries(tmp_path, forked_workers):
    project, db = Project(tmp_path, rows=1, seeds=1, num_samples=[200, 300]), tmp_path / "results.db"
    project.switch("crash", "large")

    invoke("run", project.spec, "--db", db, "-j", 1, status=1)

    [failed] = query(db, FAILED)
    assert (failed["num_samples"], failed["attempts"], counts(db).done) == (300, 3, 2)


def test_a_flaky_model_fails_no_job(tmp_path):
    project, db = Project(tmp_path, rows=3, marked=[1]), tmp_path / "results.db"
    clean = project.clean_results("--engine", "lime")
    project.switch("flaky", "1 2 3 6 9")  # the first calls predict the marked row, and the others samples

    invoke("run", project.spec, "--db", db, "-j", 1, "--engine", "lime")

    assert rankings(db) == clean
    assert query(db, "SELECT count(*) AS n FROM jobs WHERE attempts = 2") == [{"n": 2}]


def test_a_model_that_breaks_down_later_stops_the_run_early(tmp_path):
    db = tmp_path / "results.db"
    invoke("run", Project(tmp_path, rows=1, seeds=1).spec, "--db", db, "-j", 1)
    project = Project(tmp_path, rows=1, seeds=100)
    project.switch("raise", "neighbourhoods")

    assert "jobs that worked now fail" in invoke("run", project.spec, "--db", db, "-j", 1, status=1).stderr

    assert (counts(db).done, counts(db).failed) == (2, 0)


def test_a_run_in_which_everything_fails_alike_stops_early(tmp_path, db):
    project = Project(tmp_path, rows=90, seeds=50)
    project.switch("raise", "neighbourhoods")

    result = invoke("run", project.spec, "--db", db, "-j", 1, status=1)

    assert "stopped early" in result.stderr
    assert "cannot score this" in result.stderr
    assert query(db, "SELECT count(*) AS n FROM jobs WHERE attempts = 0")[0]["n"] > 4500


def test_a_setting_on_which_the_engines_differ_is_computed_by_stock_lime(tmp_path):
    project, db = Project(tmp_path, rows=3), tmp_path / "results.db"
    project.switch("unsteady", "")  # its outputs depend on how many samples it is given

    result = invoke("run", project.spec, "--db", db, "-j", 1)

    assert "differs from stock lime" in result.stderr
    assert query(db, "SELECT DISTINCT engine FROM explanations") == [{"engine": "lime"}]


def test_a_model_that_crashes_on_some_probes_does_not_take_the_command_with_it(tmp_path, forked_workers):
    project, db = Project(tmp_path, rows=2), tmp_path / "results.db"
    project.switch("crash", "outliers")

    invoke("run", project.spec, "--db", db, "-j", 1)

    assert counts(db).done == 12


def test_a_model_that_always_crashes_is_reported_and_nothing_is_enqueued(tmp_path, forked_workers):
    project, db = Project(tmp_path, rows=2), tmp_path / "results.db"
    project.switch("crash", "everything")

    assert "SIGABRT" in invoke("run", project.spec, "--db", db, "-j", 1, status=1).stderr

    assert counts(db).total == 0
