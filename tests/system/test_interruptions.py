"""Whatever stops a run, running it again ends with the results of an undisturbed one."""

import resource
import signal
import sqlite3
from contextlib import ExitStack, closing

import psutil
import pytest

from commands import Command, counts, invoke, query, rankings, wait_until
from limesweep.store.migrate import open_database
from limesweep.store.user_sql import stream_query
from postgres_server import PostgresServer
from projects import Project

ROWS, JOBS = 40, 240


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("clean"), rows=ROWS)
    invoke("run", project.spec, "--db", project.folder / "clean.db", "-j", 1)
    return rankings(project.folder / "clean.db")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, rows=ROWS)
    project.switch("delay", 0.3)
    return project


def wait_for_midway(db):
    wait_until(lambda: (now := counts(db)).done and now.running)


def assert_as_undisturbed(db, undisturbed):
    assert rankings(db) == [{**row, "weight": pytest.approx(row["weight"], rel=1e-14)} for row in undisturbed]
    states = query(db, "SELECT state, attempts, count(*) AS n FROM jobs GROUP BY state, attempts")
    assert states == [{"state": "done", "attempts": 1, "n": JOBS}]  # pre-emption is no failed attempt


def resume(project, db):
    project.switch("delay", 0)
    done_before = counts(db).done
    assert done_before < JOBS
    # With a lease this long, only noticing that the holder is dead can free its jobs.
    invoke("run", project.spec, "--db", db, "-j", 1, env={"LIMESWEEP_LEASE_SECONDS": "600"})
    assert query(db, "SELECT jobs_done FROM ls_workers ORDER BY id")[-1] == {"jobs_done": JOBS - done_before}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("whom", ["group", "parent"])
def test_sigkill(project, db, undisturbed, whom):
    with Command("run", project.spec, "--db", db, "-j", 2, env={"LIMESWEEP_LEASE_SECONDS": "600"}) as run:
        wait_for_midway(db)
        workers = run.workers()
        run.signal_group(signal.SIGKILL) if whom == "group" else run.kill()
        assert len(workers) == 2
        wait_until(lambda: all(map(is_gone, workers)), seconds=5)
        resume(project, db)
    assert_as_undisturbed(db, undisturbed)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_run_outlasts_a_worker_that_is_killed_or_frozen(project, db, undisturbed, fate):
    with Command("run", project.spec, "--db", db, "-j", 2, env={"LIMESWEEP_LEASE_SECONDS": "1"}) as run:
        wait_for_midway(db)
        run.workers()[0].send_signal(fate)
        project.switch("delay", 0)
        run.finish()
    assert_as_undisturbed(db, undisturbed)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_ctrl_c_and_sigterm_hand_the_jobs_back(project, db, undisturbed, number, status):
    with Command("run", project.spec, "--db", db, "-j", 2) as run:
        wait_for_midway(db)
        project.switch("delay", 1000)  # the command must not wait for its batches
        run.signal_group(number)
        assert "run the same command again" in run.finish(status)
    assert counts(db).running == 0
    resume(project, db)
    assert_as_undisturbed(db, undisturbed)


def test_a_frozen_run_loses_its_lease_and_cannot_write_when_it_wakes(project, db, undisturbed):
    with Command("run", project.spec, "--db", db, "-j", 1, env={"LIMESWEEP_LEASE_SECONDS": "1"}) as frozen:
        wait_for_midway(db)
        # Freezing it in the middle of a write would hold SQLite's lock, which nothing can break.
        with closing(open_database(db, create=False)) as database:
            database.write(lambda _connection: frozen.signal_group(signal.SIGSTOP))
        project.switch("delay", 0)
        invoke("run", project.spec, "--db", db, "-j", 1)
        frozen.signal_group(signal.SIGCONT)
        frozen.finish()
    assert_as_undisturbed(db, undisturbed)
    assert query(db, "SELECT sum(jobs_done) AS n FROM ls_workers") == [{"n": JOBS}]


def test_a_batch_that_outlasts_a_lease_keeps_it(tmp_path, db):
    project = Project(tmp_path, rows=1, seeds=1)
    invoke("enqueue", project.spec, "--db", db)
    project.switch("delay", 0)
    with Command(
        "run", project.spec, "--db", db, "-j", 1, "--engine", "lime", env={"LIMESWEEP_LEASE_SECONDS": "2"}
    ) as run:
        project.switch("delay", 5)
        wait_until(lambda: counts(db).running)
        project_clock = "SELECT seen_at - started_at AS age FROM ls_workers"
        while query(db, project_clock)[0]["age"] < 3:
            assert counts(db).running or counts(db).done
        project.switch("delay", 0)
        run.finish()


def test_a_run_waits_out_a_postgres_restart(project, postgres, undisturbed):
    with PostgresServer(durable=True) as server:
        db = server.new_database()
        with Command("run", project.spec, "--db", db, "-j", 2) as run:
            wait_for_midway(db)
            server.stop()
            project.switch("delay", 0)
            server.start()
            run.finish()
        assert_as_undisturbed(db, undisturbed)


def test_a_full_disk_under_sqlite(project, tmp_path, undisturbed):
    db = tmp_path / "results.db"
    with Command("run", project.spec, "--db", db, "-j", 1) as run:
        wait_for_midway(db)
        size = (tmp_path / "results.db-wal").stat().st_size
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (size, size))
        assert "disk" in run.finish(status=1)
    resume(project, db)
    assert_as_undisturbed(db, undisturbed)
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_under_postgres(project, postgres, undisturbed):
    db = postgres.new_database()
    fill = """
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
        CREATE TRIGGER no_room AFTER INSERT ON ls_results EXECUTE FUNCTION no_room()
    """
    with Command("run", project.spec, "--db", db, "-j", 1) as run:
        wait_for_midway(db)
        with closing(open_database(db, create=False)) as database:
            database.write(lambda connection: connection.exec_driver_sql(fill))
            assert "No space left" in run.finish(status=1)
            database.write(lambda connection: connection.exec_driver_sql("DROP FUNCTION no_room CASCADE"))
    resume(project, db)
    assert_as_undisturbed(db, undisturbed)


def test_eight_runs_racing_on_a_new_database(project, db, undisturbed):
    project.switch("delay", 0.02)
    with ExitStack() as stack:
        runs = [stack.enter_context(Command("run", project.spec, "--db", db, "-j", 1)) for _ in range(8)]
        news = [run.finish() for run in runs]
    assert sum(f"{JOBS} new jobs" in errors for errors in news) == 1
    assert_as_undisturbed(db, undisturbed)


def test_a_reader_with_a_query_open_holds_nothing_up(project, db, undisturbed):
    project.switch("delay", 0)
    invoke("enqueue", project.spec, "--db", db)
    endless = "SELECT a.seed FROM jobs a, jobs b, jobs c"
    with closing(open_database(db, create=False)) as database, stream_query(database, endless) as (_, chunks):
        assert next(chunks)
        assert "waiting" not in invoke("run", project.spec, "--db", db, "-j", 1).stderr
    assert_as_undisturbed(db, undisturbed)
