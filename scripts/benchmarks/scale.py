"""Large inputs, and how time, memory and space grow."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.measuring import Effort, Rows, limesweep, python
from benchmarks.workloads import HEADLINE, LEVELS, MILLION, WIDTHS, Workload, decoded, prepare
from limesweep.records import Explanations, Outcome
from limesweep.store.db.migrate import open_database
from limesweep.store.queue import leases, runs
from limesweep.store.sweeps import choose_sweep
from postgres_server import PostgresServer

HEADER = ["measure", "figure"]

_ONE_HOT = """
import sys, joblib, limesweep
path, db, how = sys.argv[1:]
pipeline, table = joblib.load(path)
model = pipeline if how == "itself" else lambda rows: pipeline.predict_proba(rows)
limesweep.run(model, table, table[:2], db=db, seeds=2, jobs=2)
"""

_TIME_WHAT_IFS = """
import pathlib, sys, time
from limesweep.cli import limesweep
from limesweep.measurements.what_ifs import storing

def timed(*arguments, measure=storing.measure_after_work):
    started = time.perf_counter()
    measure(*arguments)
    pathlib.Path(sys.argv[1]).write_text(str(time.perf_counter() - started))

storing.measure_after_work = timed
limesweep(sys.argv[2:])
"""


def what_ifs(_effort: Effort) -> Rows:
    """The step is timed inside the command, since two commands differ by more than it takes."""
    for workload in HEADLINE:
        if (workload.through, workload.peer) == ("command", "lime"):
            with tempfile.TemporaryDirectory() as name:
                spec, note = prepare(workload, Path(name)), Path(name, "seconds")
                whole = python("-c", _TIME_WHAT_IFS, note, "run", spec, "--db", f"{name}/results.db", "-j", 2)
                step = float(note.read_text())
            rest = whole.seconds - step
            yield [
                f"what-ifs in `{workload.name}`",
                f"{step:.2f} s, which adds {step / rest:.0%} to {rest:.1f} s",
            ]


def first_run(effort: Effort) -> Rows:
    """With an empty cache and a full one, on a table of the size and kind of UCI's Bank Marketing."""
    with tempfile.TemporaryDirectory() as name:
        codes = np.random.default_rng(0).uniform(0, len(LEVELS), size=(45_000, 16))
        table = decoded(codes, text_columns=9).round(2)
        table["y"] = np.random.default_rng(1).logistic(codes @ (1 / np.arange(16, 0, -1))) > 13
        table.to_csv(csv := Path(name, "table.csv"), index=False)
        whole, lime_only = Path(name, "whole.toml"), Path(name, "lime.toml")
        limesweep("init", csv, "--target", "y", "-o", whole)
        lime_only.write_text('[data]\npath = "table.csv"\ntarget = "y"\n')
        for title, spec in {"`init`'s spec": whole, "lime alone": lime_only}.items():
            pairs = [_first_and_second_run(spec) for _ in range(effort.runs)]
            first, second = map(statistics.median, zip(*pairs, strict=True))
            yield [
                f"the first run of {title}",
                f"{first:.1f} s, {first / second:.1f}× a later one's {second:.1f} s",
            ]


def _first_and_second_run(spec: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, NUMBA_CACHE_DIR=name):
        return [limesweep("run", spec, "--db", f"{name}/{turn}.db", "-j", 2).seconds for turn in (1, 2)]


def large_csv(effort: Effort) -> Rows:
    """30 features and a target. pandas' time leaves out its import; ours is the whole command."""
    workload = Workload("large", features=30, training_rows=500_000)
    with tempfile.TemporaryDirectory() as name:
        spec, csv = prepare(workload, Path(name)), Path(name, "train.csv")
        table = pd.read_parquet(csv.with_suffix(".parquet"))
        pyarrow.csv.write_csv(pyarrow.table(table.assign(y=(table.x0 > 0) * 1)), csv)
        spec.write_text(spec.read_text().replace('"train.parquet"', '"train.csv"\ntarget = "y"'))
        ours, theirs = [], []
        for run in range(effort.runs):
            ours.append(limesweep("enqueue", spec, "--db", f"{name}/{run}.db").seconds)
            started = time.perf_counter()
            pd.read_csv(csv)
            theirs.append(time.perf_counter() - started)
    yield ["`enqueue` from a CSV of 500,000 × 31", _against(ours, theirs, "pandas takes to read it")]


def one_hot(effort: Effort) -> Rows:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    rng, levels = np.random.default_rng(0), 50_000
    table = pd.DataFrame(rng.normal(size=(2 * levels, 5))).add_prefix("x")
    table["place"] = [f"place {row % levels}" for row in range(len(table))]
    encoder = make_column_transformer((OneHotEncoder(), ["place"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, RandomForestClassifier(10, max_depth=10, random_state=0))
    with tempfile.TemporaryDirectory() as name:
        joblib.dump((pipeline.fit(table, table.x0 > table.x1), table), path := f"{name}/model.joblib")
        itself, hidden = (
            [python("-c", _ONE_HOT, path, f"{name}/{how}{run}.db", how).seconds for run in range(effort.runs)]
            for how in ("itself", "hidden")
        )
    title = "`run` of 4 jobs, with a one-hot encoder of 50,000 levels before trees"
    yield [title, _against(itself, hidden, "it takes behind a lambda")]


def _against(ours: list[float], theirs: list[float], whose: str) -> str:
    seconds, other = statistics.median(ours), statistics.median(theirs)
    return f"{seconds:.1f} s, which is {seconds / other:.1f} times the {other:.1f} s that {whose}"


def many_seeds(_effort: Effort) -> Rows:
    workload = Workload(
        "seeds", rows=1, seeds=1000, grid={"kernel_multiplier": WIDTHS, "num_samples": [500, 1000]}
    )
    with tempfile.TemporaryDirectory() as name:
        limesweep("run", prepare(workload, Path(name)), "--db", db := f"{name}/results.db", "-j", 2)
        report = limesweep("report", "--db", db, memory=True)
    yield ["`report` on 1,000 seeds × 1 row × 10 settings", str(report)]


def growth(_effort: Effort) -> Rows:
    for rows in (100, 1000, 10_000):
        with tempfile.TemporaryDirectory() as name:
            spec, db = prepare(replace(MILLION, rows=rows), Path(name)), Path(name, "results.db")
            run, jobs = limesweep("run", spec, "--db", db, "-j", 2, memory=True), rows * 1000
            yield [f"`run` of {jobs:,} jobs", f"{run}, {db.stat().st_size / jobs:.0f} bytes an explanation"]


def agreement_and_copy(_effort: Effort) -> Rows:
    with tempfile.TemporaryDirectory() as name, PostgresServer(durable=True) as server:
        file, url = f"{name}/results.db", server.new_database()
        run = limesweep("run", prepare(MILLION, Path(name)), "--db", file, "-j", 2)
        for title, source, target in (
            ("SQLite to SQLite", file, f"{name}/copy.db"),
            ("SQLite to Postgres", file, url),
            ("Postgres to SQLite", url, f"{name}/back.db"),
            ("Postgres to Postgres", url, server.new_database()),
        ):
            copy = limesweep("copy", source, target, memory=True)
            share = f"{copy.seconds / run.seconds:.2f} of the {run.seconds:.1f} s that `run` takes on SQLite"
            yield [f"`copy` of a million explanations, {title}", f"{copy}: {share}"]
        for title, db in (("SQLite", file), ("Postgres", url)):
            agreement = limesweep("agreement", "--db", db, memory=True)
            yield [f"`agreement` of 100 settings and a million explanations, on {title}", str(agreement)]


def extremes(_effort: Effort) -> Rows:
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


def postgres_ceiling(_effort: Effort) -> Rows:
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


MEASURES = (
    first_run,
    what_ifs,
    large_csv,
    one_hot,
    many_seeds,
    growth,
    agreement_and_copy,
    extremes,
    postgres_ceiling,
)
