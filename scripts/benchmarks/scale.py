"""The other commands on a million explanations, and how time, memory and space grow."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import limesweep as api
from benchmarks.measuring import limesweep
from benchmarks.workloads import Workload, prepare
from limesweep.records import Explanations, Outcome
from limesweep.store.db.migrate import open_database
from limesweep.store.queue import leases, runs
from limesweep.store.sweeps import choose_sweep
from postgres_server import PostgresServer

HEADER = ["measure", "figure"]
Lines = Iterator[list[str]]
MILLION = Workload(
    "million", features=10, grid={"kernel_multiplier": np.geomspace(0.25, 4, 100).round(4).tolist()}
)
_ONE_SETTING = "SELECT * FROM setting_stability WHERE sweep = 'million' AND k = 3 AND kernel_multiplier = 4"


def commands() -> Lines:
    with tempfile.TemporaryDirectory() as name, PostgresServer(durable=True) as server:
        folder = Path(name)
        spec = prepare(MILLION, folder)
        for kind, db in (("SQLite", f"{name}/million.db"), ("Postgres", server.new_database())):
            timed = {
                "`enqueue`": ["enqueue", spec],
                "`work`": ["work", "-j", 2],
                "`status`": ["status"],
                "`report`, the whole table": ["report"],
                "`report --where --by`": ["report", "--where", "x1 < 0", "--by", "x2"],
                "`report --html`": ["report", "--html", folder / "report.html"],
                "`inspect`": ["inspect", 5],
                "`verify`, 50 explanations": ["verify"],
                "`sql -o`, 1,000,000 rows to CSV": [
                    "sql",
                    "SELECT * FROM explanations",
                    "-o",
                    folder / "all.csv",
                ],
                "`sql -o`, 1,000,000 rows to Parquet": [
                    "sql",
                    "SELECT * FROM explanations",
                    "-o",
                    folder / "all.parquet",
                ],
            }
            for title, arguments in timed.items():
                yield [f"{kind}: {title}", f"{limesweep(*arguments, '--db', db).seconds:.1f} s"]
            yield [f"{kind}: one setting from the view", _query_time(db, _ONE_SETTING)]
            yield [
                f"{kind}: the whole view at one k",
                _query_time(db, "SELECT * FROM setting_stability WHERE k = 3"),
            ]
            other = spec.with_name("other.toml")
            other.write_text(spec.read_text().replace('rows = "all"', "rows = 990"))
            limesweep("run", other, "--db", db, "-j", 2)
            yield [f"{kind}: one setting, beside another such sweep", _query_time(db, _ONE_SETTING)]
            other.write_text(spec.read_text())
            yield [
                f"{kind}: `run` that resumes at 99%, with its table",
                f"{limesweep('run', other, '--db', db, '-j', 2).seconds:.1f} s",
            ]


def growth() -> Lines:
    for rows in (100, 1000, 10_000):
        with tempfile.TemporaryDirectory() as name:
            db = Path(name, "results.db")
            run = limesweep(
                "run", prepare(replace(MILLION, rows=rows), db.parent), "--db", db, "-j", 2, memory=True
            )
            jobs = rows * 1000
            size = f"{db.stat().st_size / jobs:.0f} bytes an explanation"
            yield [
                f"`run` of {jobs:,} jobs",
                f"{run}, {size}",
            ]


def extremes() -> Lines:
    small = Workload("extreme", rows=5, seeds=2, features=10, grid={"kernel_multiplier": [0.5, 1]})
    for title, changes in {
        "1,000 features": {"features": 1000},
        "1,000,000 training rows": {"training_rows": 1_000_000},
        "1,000,000 samples": {"grid": {**small.grid, "num_samples": 1_000_000}},
    }.items():
        with tempfile.TemporaryDirectory() as name:
            spec = prepare(replace(small, **changes), Path(name))
            run = limesweep("run", spec, "--db", f"{name}/results.db", "-j", 2, memory=True)
            yield [f"`run` of 20 jobs with {title}", str(run)]


def postgres_ceiling() -> Lines:
    """The real lease-and-commit path, fed with made-up explanations so that no time goes to computing."""
    with tempfile.TemporaryDirectory() as name, PostgresServer(durable=True) as server:
        spec = prepare(replace(MILLION, rows=2000), Path(name))
        for writers in (1, 2, 4):
            limesweep("enqueue", spec, "--db", db := server.new_database())
            with ProcessPoolExecutor(writers) as pool:
                seconds = max(pool.map(_write_everything, [db] * writers))
            yield [
                f"Postgres accepts, from {writers} writing processes",
                f"{2_000_000 / seconds:,.0f} explanations/s",
            ]


def _write_everything(db: str) -> float:
    rng, rows = np.random.default_rng(0), 100
    features = rng.permuted(np.tile(np.arange(10), (rows, 1)), axis=1)
    lists = Explanations(
        np.arange(rows),
        np.full(rows, 10),
        features,
        rng.normal(size=(rows, 10)),
        rng.random((rows, 5)),
        np.zeros(rows, int),
    )
    with closing(open_database(db, create=False)) as database:
        sweep = database.read(choose_sweep, None)
        who = {"host": "", "machine": "", "pid": 0, "process_started": 0, "engine": "fast", "versions": "{}"}
        token = leases.Token(database.write(runs.register, 3600, sweep_id=sweep.id, **who), 0)
        started = time.perf_counter()
        while lease := database.write(leases.claim, sweep, token, lambda _draw, settings: (settings, rows)):
            settings, placed = lease.batch.settings, replace(lists, positions=np.array(lease.batch.positions))
            outcome = Outcome("fast", [placed] * len(settings), [{}] * len(settings))
            database.write(leases.finish, sweep, lease, {settings: outcome})
        return time.perf_counter() - started


def _query_time(db: str, query: str) -> str:
    with api.connect(db) as results:
        started = time.perf_counter()
        if results.sql(query).empty:
            raise SystemExit(f"no rows from {query}")
        return f"{time.perf_counter() - started:.2f} s"
