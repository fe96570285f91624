"""Whatever stops a run, running it again ends with the results of an undisturbed one."""

import os
import resource
import signal
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

import limesweep
from commands import Command, counts, invoke, query, race, rankings, wait_until, workers_of
from limesweep.store.db.migrate import open_database
from limesweep.store.db.user_sql import stream_query
from postgres_server import PostgresServer
from projects import Project

ROWS, JOBS = 40, 240


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("clean"), rows=ROWS).clean_results()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, rows=ROWS)
    project.switch("delay", 0.1)
    return project


@pytest.fixture
def file(tmp_path):
    """For faults in which the kind of database plays no part."""
    return tmp_path / "results.db"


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
    assert query(db, "SELECT jobs_done FROM ls_runs ORDER BY id")[-1] == {"jobs_done": JOBS - done_before}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_sigkill_of_the_group(project, db, undisturbed):
    with Command("run", project.spec, "--db", db, "-j", 2, env={"LIMESWEEP_LEASE_SECONDS": "600"}) as run:
        wait_for_midway(db)
        run.signal_group(signal.SIGKILL)
        run.finish(-signal.SIGKILL)
    resume(project, db)
    assert_as_undisturbed(db, undisturbed)


def test_no_worker_outlives_a_killed_parent_even_in_c_code(project, file, undisturbed):
    with Command("run", project.spec, "--db", file, "-j", 2, env={"LIMESWEEP_LEASE_SECONDS": "600"}) as run:
        wait_for_midway(file)
        project.switch("stick", "neighbourhoods")
        wait_until((project.folder / "stuck").exists)
        workers = run.workers()
        run.kill()
        assert len(workers) == 2
        wait_until(lambda: all(map(is_gone, workers)), seconds=5)
        project.switch("stick", "never")
        resume(project, file)  # while the parent is still a zombie
        run.finish(-signal.SIGKILL)
    assert_as_undisturbed(file, undisturbed)


def test_a_run_outlasts_workers_that_are_killed_or_frozen(project, file, undisturbed):
    with Command("run", project.spec, "--db", file, "-j", 2, env={"LIMESWEEP_LEASE_SECONDS": "1"}) as run:
        wait_until(lambda: len(run.workers()) == 2)
        starting = run.workers()
        starting[0].suspend()
        starting[1].kill()
        wait_until(lambda: all(map(is_gone, starting)))
        wait_for_midway(file)
        wait_until(lambda: len(run.workers()) == 2)
        working = run.workers()
        working[0].suspend()
        working[1].kill()
        project.switch("delay", 0)
        run.finish()
    assert_as_undisturbed(file, undisturbed)


def test_workers_that_are_killed_again_and_again_use_up_no_attempts(project, file, undisturbed):
    with Command("run", project.spec, "--db", file, "-j", 1) as run:
        wait_for_midway(file)
        for _ in range(6):
            [worker] = wait_until(run.workers)
            worker.kill()
            wait_until(lambda worker=worker: is_gone(worker))
        project.switch("delay", 0)
        run.finish()
    assert_as_undisturbed(file, undisturbed)


def test_ctrl_c_or_sigterm_hands_the_jobs_back(project, db, undisturbed):
    number = signal.SIGTERM if "://" in db else signal.SIGINT  # the signal and the database don't interact
    with Command("run", project.spec, "--db", db, "-j", 1) as run:
        wait_for_midway(db)
        project.switch("delay", 1000)  # the command must not wait for its batches
        run.signal_group(number)
        assert "run the same command again" in run.finish(128 + number)
    assert counts(db).running == 0
    resume(project, db)
    assert_as_undisturbed(db, undisturbed)


def test_ctrl_c_ends_a_command_that_is_stuck_in_c_code(project, file):
    project.switch("stick", "everything")
    with Command("run", project.spec, "--db", file, "-j", 1) as run:
        wait_until((project.folder / "stuck").exists)
        run.send_signal(signal.SIGINT)
        assert "run the same command again" in run.finish(130)


def test_python_can_run_again_after_a_keyboard_interrupt(project, file, undisturbed, new_workers):
    def interrupt():
        wait_for_midway(file)
        workers.extend(set(workers_of(os.getpid())) - earlier)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    workers, earlier = [], set(workers_of(os.getpid()))
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        limesweep.run_spec(project.spec, db=file, jobs=1)
    assert workers
    assert all(map(is_gone, workers))

    project.switch("delay", 0)
    limesweep.run_spec(project.spec, db=file, jobs=1)
    assert_as_undisturbed(file, undisturbed)


def test_a_run_whose_sweep_is_deleted_says_so(project, file):
    with Command("run", project.spec, "--db", file, "-j", 1) as run:
        wait_for_midway(file)
        invoke("delete", "sweep", "--yes", "--db", file)
        assert "was deleted" in run.finish(status=1)
    assert query(file, "SELECT count(*) AS n FROM ls_results") == [{"n": 0}]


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
    assert query(db, "SELECT sum(jobs_done) AS n FROM ls_runs") == [{"n": JOBS}]


def test_a_batch_that_outlasts_a_lease_keeps_it_from_a_second_worker(tmp_path, db):
    project, lease = Project(tmp_path, rows=1, seeds=1), 2
    project.switch("delay", 1000)
    # One job for each of two commands. Whichever is done first would take over the other's, if it could.
    run = ("run", project.spec, "--db", db, "-j", 1, "--engine", "lime")
    leases = "SELECT id, run_id FROM ls_queue WHERE state = 'running'"
    with Command(*run, env={"LIMESWEEP_LEASE_SECONDS": str(lease)}) as slow:
        wait_until(lambda: counts(db).running)
        [held] = query(db, leases)
        [process] = slow.workers()
        project.switch("slow_process", process.pid)
        with Command(*run, env={"LIMESWEEP_LEASE_SECONDS": str(lease)}) as idle:
            ages = "SELECT seen_at - started_at AS age FROM ls_runs ORDER BY id"
            wait_until(lambda: counts(db).done and query(db, ages)[1]["age"] > 1.5 * lease)
            assert query(db, leases) == [held]
            project.switch("delay", 0)
            slow.finish()
            idle.finish()
    assert query(db, "SELECT jobs_done FROM ls_runs") == [{"jobs_done": 1}] * 2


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
        assert "make room" in run.finish(status=1)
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
    news = race(8, "run", project.spec, "--db", db, "-j", 1)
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
