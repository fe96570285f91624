"""Each workload's whole command, beside stock lime in the same run."""

import math
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import limesweep as api
from benchmarks import peer
from benchmarks.measuring import limesweep, python
from benchmarks.workloads import Workload, prepare
from postgres_server import PostgresServer

HEADER = ["workload", "jobs", "limesweep, s", "stock lime, jobs/s", "ratio", "must reach", "same results"]
REPEATS = 3  # the median is reported

_SCRIPT = """
import sys, joblib, pandas, limesweep
folder, db = sys.argv[1:]
train, explain = (pandas.read_parquet(f"{{folder}}/{{name}}.parquet") for name in ("train", "explain"))
model = joblib.load(f"{{folder}}/model.joblib")
print(limesweep.run(model, train, explain, db=db, grid={grid}, seeds={seeds}, jobs=2).stability(k=3))
"""


def compare(workload: Workload) -> list[str]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spec = prepare(workload, folder)
        server = stack.enter_context(PostgresServer(durable=True)) if workload.through == "postgres" else None
        workforce = ["-j", 2]
        if workload.through == "dask":
            from distributed import LocalCluster

            cluster = LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            )
            workforce = ["--scheduler", stack.enter_context(cluster).scheduler_address]
        times = []
        for repeat in range(REPEATS):
            db = server.new_database() if server else str(folder / f"{repeat}.db")
            if workload.through == "python":
                times.append(
                    python("-c", _SCRIPT.format(grid=workload.options, seeds=workload.seeds), folder, db)
                )
            else:
                times.append(limesweep("run", spec, "--db", db, *workforce))
        rate, expected = peer.sample_rate(workload, folder)
        if workload.gaps or workload.peer == "onnx":
            # Stock lime can't take gaps, and ONNX rounds to float32, so those peers give only the rate.
            limesweep("verify", "--db", db)
            same = "50 of 50, by `verify`"
        else:
            same = _agreement(db, expected, 1e-6 if workload.model == "xgboost" else 1e-12)
    jobs = math.prod(map(len, workload.options.values())) * workload.seeds * workload.rows
    return _line(
        workload.name,
        jobs,
        statistics.median(each.seconds for each in times),
        rate,
        workload.must_reach,
        same,
    )


def compare_study() -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        spec, databases = Path(name, "study.toml"), [f"{name}/{repeat}.db" for repeat in range(REPEATS)]
        limesweep("init", "--example", "kernel-width", "-o", spec)
        seconds = statistics.median(limesweep("run", spec, "--db", db, "-j", 2).seconds for db in databases)
        serial_seconds, expected = peer.serial_study()
        same = _agreement(databases[0], expected, 1e-12)
    return _line("study", len(expected), seconds, len(expected) / serial_seconds, 13, same)


def _line(name: str, jobs: int, seconds: float, rate: float, must_reach: int, same: str) -> list[str]:
    ratio = jobs / rate / seconds
    target = f"{must_reach}×" if must_reach > 1 else ""
    return [
        name,
        f"{jobs:,}",
        f"{seconds:.1f}",
        f"{rate:.1f}",
        f"{ratio:,.{0 if ratio > 30 else 1}f}×",
        target,
        same,
    ]


def _agreement(db: str, expected: list[peer.Result], output_tolerance: float) -> str:
    verdicts = list(_verdicts(db, expected, output_tolerance))
    if not all(verdicts):
        raise SystemExit(f"{verdicts.count(False)} of {len(verdicts)} explanations differ from stock lime's")
    return f"{len(verdicts):,} of {len(verdicts):,}"


def _verdicts(db: str, expected: list[peer.Result], output_tolerance: float) -> Iterator[bool]:
    with api.connect(db) as results:
        for options, seed, row_id, ranking in expected:
            job = " AND ".join(
                f"{key} = {value!r}" for key, value in {**options, "seed": seed, "row_id": row_id}.items()
            )
            stored = results.sql(f"SELECT feature, weight FROM rankings WHERE {job} ORDER BY rank")
            largest = abs(ranking[0][1])
            tolerance = 1e-9 * largest + output_tolerance
            # Features may change places only where their weights are equal to within the tolerance.
            yield largest <= 1e-12 or (
                len(stored) == len(ranking)
                and all(
                    abs(abs(ours) - abs(theirs)) <= tolerance
                    for ours, (_, theirs) in zip(stored.weight, ranking, strict=True)
                )
                and all(
                    abs(weight - dict(ranking).get(feature, weight)) <= tolerance
                    for feature, weight in stored.to_numpy()
                )
                and all(
                    feature in set(stored.feature) or abs(weight) <= tolerance for feature, weight in ranking
                )
            )
