"""Leases, on both databases, with made-up explanations."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psycopg
import pytest

from commands import counts, invoke, query, wait_until
from limesweep.errors import LimesweepError
from limesweep.records import Explanations, Outcome, Plan
from limesweep.store import validation
from limesweep.store.db.migrate import open_database
from limesweep.store.queue import leases, runs
from limesweep.store.queue.enqueue import Additions, Annotations, add_to_sweep
from limesweep.store.queue.results import read_result
from limesweep.store.sweeps import choose_sweep, delete_sweep, read_prefixed_blobs, read_settings

SPEC = Path(__file__).parents[2] / "frozen" / "frozen.toml"  # 2 settings × 2 seeds × 4 rows


class Run:
    def __init__(self, database, lease_seconds=600):
        self.database, self.sweep = database, database.read(choose_sweep, None)
        who = {"host": "", "machine": "", "pid": 0, "process_started": 0, "engine": "fast", "versions": "{}"}
        self.id = database.write(runs.register, lease_seconds, sweep_id=self.sweep.id, **who)

    def claim(self, rows=1, after=None):
        return self.database.write(
            leases.claim, self.sweep, leases.Token(self.id, 0), lambda _draw, n: (n, rows), after
        )

    def finish(self, lease):
        self.database.write(leases.finish, self.sweep, lease, outcomes(lease))


def outcomes(lease):
    positions, settings = np.array(lease.batch.positions), lease.batch.settings
    features, weights = (
        np.tile([44, 300, 0], (len(positions), 1)),
        np.tile([1 / 3, -1e-300, 0.0], (len(positions), 1)),
    )
    lists = Explanations(
        positions, 3 - positions % 2, features, weights, np.ones((len(positions), 5)), positions * 0
    )
    return {settings: Outcome("fast", [lists] * len(settings), [{}] * len(settings))}


@pytest.fixture
def database(db):
    invoke("enqueue", SPEC, "--db", db)
    with closing(open_database(db, create=False)) as database:
        yield database


def test_a_batch_is_every_setting_of_one_seed_for_some_rows(db, database):
    lease = Run(database).claim(rows=3)

    assert (len(lease.batch.settings), lease.batch.positions) == (2, range(3))
    running = query(db, "SELECT seed, count(*) AS n FROM jobs WHERE state = 'running' GROUP BY seed")
    assert running == [{"seed": lease.batch.seed, "n": 6}]


def test_lists_of_any_length_are_read_back_exactly(database):
    worker = Run(database)
    worker.finish(lease := worker.claim(rows=2))

    series_id = next(iter(lease.ranges.values())).series_id
    stored = [database.read(read_result, series_id, index) for index in (0, 1)]
    assert [each.features.tolist() for each in stored] == [[[44, 300, 0]], [[44, 300]]]
    assert [each.weights.tolist() for each in stored] == [[[1 / 3, -1e-300, 0.0]], [[1 / 3, -1e-300]]]


def test_a_method_s_errors_and_lists_without_entries_are_read_back(database):
    run = Run(database)
    lease = run.claim(rows=2)
    diagnostics = np.array([[0.5, np.nan, 1, np.nan, np.nan], [0.5, 0.25, 1, np.nan, np.nan]])
    pair = np.array([[0.5, 1 / 3]] * 2)
    some = Explanations(
        np.arange(2), np.array([2, 0]), np.array([[3, 1]] * 2), pair, diagnostics, np.zeros(2, int)
    )
    some = replace(some, std_errors=pair / 7, settled=pair > 0.4, samples_used=np.array([2**20, 8]))
    none = Explanations(
        np.arange(2), np.zeros(2, int), np.zeros((2, 0), int), pair[:, :0], diagnostics * np.nan, some.quality
    )
    database.write(
        leases.finish, run.sweep, lease, {lease.batch.settings: Outcome("fast", [some, none], [{}, {}])}
    )

    for jobs, written in zip(lease.ranges.values(), (some, none), strict=True):
        for index, length in enumerate(written.lengths):
            for name, found in vars(database.read(read_result, jobs.series_id, index)).items():
                expected = None if getattr(written, name) is None else getattr(written, name)[[index]]
                is_list = expected is not None and name in ("features", "weights", "std_errors", "settled")
                np.testing.assert_array_equal(
                    found, expected[:, :length] if is_list else expected, strict=True
                )


def test_a_worker_stays_on_its_stream_and_joins_another_only_at_the_end(database):
    first, second = Run(database), Run(database)
    first.sweep = second.sweep = replace(first.sweep, seeding="per_row")
    ours, theirs = first.claim(), second.claim()
    assert ours.stream_id != theirs.stream_id
    first.finish(ours)

    streams = []
    for _ in range(4):
        second.finish(theirs)
        streams.append((theirs := second.claim(after=theirs)).stream_id == ours.stream_id)
    assert streams == [False, False, False, True]
    second.finish(theirs)
    assert first.claim(after=ours).stream_id == second.claim(after=theirs).stream_id


def test_a_rerun_adds_and_corrects_what_is_known_of_rows(db, database):
    def rerun(*annotations):
        sweep = database.read(choose_sweep, None)
        settings = tuple(database.read(read_settings, sweep.id).values())
        plan = Plan(settings, (1, 2), (), (), "sequential", None, in_use=settings[1])
        nothing = dict.fromkeys(("features", "columns", "rows", "conditions", "bins"), ())
        nothing["blobs"] = {"method:a": b"1", "methods": b"2"}
        additions = Additions(plan=plan, spec="{}", annotations=Annotations(*annotations), **nothing)
        return database.write(add_to_sweep, sweep, additions)

    before = query(db, "SELECT row_id, row_key, target FROM explained_rows ORDER BY row_id")
    a, b = (row["row_id"] for row in before[:2])
    rerun([a, b], ["k", None], [None, None], [None, None], {"sex": ["f", "m"], "age": [30, float("nan")]})
    sweep, new_jobs = rerun([b], [None], ["7"], [7.0], {"sex": ["x"]})

    before[0]["row_key"], before[1]["target"] = "k", "7"
    assert query(db, "SELECT row_id, row_key, target FROM explained_rows ORDER BY row_id") == before
    cells = query(db, "SELECT value_text, value_number FROM row_attributes ORDER BY attribute, row_id")
    assert [tuple(cell.values()) for cell in cells] == [(None, 30), (None, None), ("f", None), ("x", None)]
    assert (new_jobs, sweep.in_use_setting_id) == (0, 2)
    assert database.read(read_prefixed_blobs, sweep.id, "method:") == {"method:a": b"1"}


def test_faithfulness_is_replaced_row_by_row_and_a_check_as_a_whole(database):
    sweep = database.read(choose_sweep, None)
    for positions, effect in (([0, 1], 0.5), ([2, 1], 1 / 3)):
        effects = validation.Effects(np.array(positions), np.full(2, effect), np.zeros(2))
        database.write(validation.write_faithfulness, sweep, 3, {1: effects})
        database.write(validation.write_check, sweep, str(positions))

    [(setting_id, stored)] = database.read(validation.read_faithfulness, sweep.id, 3).items()
    assert (setting_id, stored.positions.tolist(), stored.effect.tolist()) == (
        1,
        [0, 1, 2],
        [0.5, 1 / 3, 1 / 3],
    )
    assert database.read(validation.read_faithfulness, sweep.id, 2) == {}
    assert database.read(validation.read_check, sweep.id)[:2] == ("[2, 1]", sweep.revision)

    database.write(delete_sweep, sweep)
    with pytest.raises(LimesweepError, match="deleted"):
        database.write(validation.write_check, sweep, "{}")
    assert database.read(validation.read_check, sweep.id) is None
    assert database.read(validation.read_faithfulness, sweep.id, 3) == {}


def test_racing_workers_do_each_job_once(db, database):
    def drain(worker):
        while counts(db).pending:
            if lease := worker.claim():
                worker.finish(lease)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(drain, [Run(database) for _ in range(4)]))

    assert counts(db).done == len(query(db, "SELECT * FROM explanations")) == 16
    assert sum(row["jobs_done"] for row in query(db, "SELECT jobs_done FROM ls_runs")) == 16


def test_an_expired_lease_is_taken_over_and_its_run_fenced_out(db, database):
    slow, other = Run(database, lease_seconds=-1), Run(database)
    stale = slow.claim()
    [run] = database.read(runs.busy_runs, slow.sweep.id)
    assert run.expired

    database.write(runs.reclaim, slow.sweep.id, slow.id)
    fresh = other.claim()
    slow.finish(stale)

    assert fresh.batch == stale.batch
    assert (counts(db).done, counts(db).running) == (0, 2)


def test_a_lost_reply_neither_strands_nor_doubles_jobs(db, database):
    worker = Run(database)
    worker.claim()
    lease = worker.claim()
    assert counts(db).running == 2

    worker.finish(lease)
    worker.finish(lease)
    assert (counts(db).done, counts(db).running) == (2, 0)


def test_results_and_completion_commit_together(db, database):
    worker = Run(database)
    lease = worker.claim()

    def finish_and_fail(connection):
        leases.finish(connection, worker.sweep, lease, outcomes(lease))
        raise RuntimeError

    with pytest.raises(RuntimeError):
        database.write(finish_and_fail)
    assert (query(db, "SELECT * FROM explanations"), counts(db).running) == ([], 2)


def test_a_worker_of_a_deleted_sweep_leaves_nothing_behind(db, database):
    worker = Run(database)
    worker.finish(worker.claim())
    lease = worker.claim()

    database.write(delete_sweep, worker.sweep)

    with pytest.raises(LimesweepError, match="deleted"):
        worker.finish(lease)
    for table in ("ls_results", "ls_queue", "ls_blobs", "ls_cells", "ls_series", "ls_sweeps"):
        assert query(db, f"SELECT count(*) AS n FROM {table}") == [{"n": 0}]


@pytest.mark.parametrize("step", ["claim", "commit"])
def test_a_host_frozen_inside_a_postgres_transaction_loses_its_locks(postgres, step):
    invoke("enqueue", SPEC, "--db", db := postgres.new_database())
    inside, wake = threading.Event(), threading.Event()
    with closing(open_database(db, create=False)) as database, ThreadPoolExecutor(1) as pool:
        frozen = Run(database, lease_seconds=-1)
        lease = frozen.claim() if step == "commit" else None

        def freeze(connection):
            if lease:
                leases.finish(connection, frozen.sweep, lease, outcomes(lease))
            elif not wake.is_set():
                leases.claim(connection, frozen.sweep, leases.Token(frozen.id, 0), lambda _draw, n: (n, 1))
            inside.set()
            wake.wait(60)

        commit = pool.submit(database.write, freeze)
        inside.wait(60)
        assert [run.expired for run in database.read(runs.busy_runs, frozen.sweep.id)] == [True]
        wait_until(
            lambda: (
                database.write(runs.reclaim, frozen.sweep.id, frozen.id)
                or not database.read(runs.busy_runs, frozen.sweep.id)
            ),
            seconds=20,
        )
        wake.set()
        commit.result()
    assert (counts(db).done, counts(db).pending) == (0, 16)


def test_a_command_waits_for_a_postgres_that_has_no_connection_to_spare(postgres):
    invoke("enqueue", SPEC, "--db", db := postgres.new_database())
    with ExitStack() as others:
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            while True:
                last = others.enter_context(closing(psycopg.connect(db)))
        threading.Timer(0.5, last.close).start()

        assert counts(db).pending == 16


def test_a_writer_waits_for_another_program_s_sqlite_lock(tmp_path):
    invoke("enqueue", SPEC, "--db", db := tmp_path / "results.db")
    with (
        closing(sqlite3.connect(db, check_same_thread=False)) as other,
        closing(open_database(db, create=False)) as database,
    ):
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(1.2, other.rollback).start()

        assert Run(database).claim()
