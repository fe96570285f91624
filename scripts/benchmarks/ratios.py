"""Each workload's whole command, beside stock lime in the same run."""

import math
import os
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks import peer
from benchmarks.agreement import check_all_done, check_same
from benchmarks.measuring import Effort, Rows, limesweep, python
from benchmarks.workloads import Workload, prepare
from postgres_server import PostgresServer

HEADER = ["workload", "jobs", "limesweep, s", "stock lime, jobs/s", "ratio", "same results"]

_SCRIPT = """
import sys, joblib, pandas, limesweep
folder, db = sys.argv[1:]
train, explain = (pandas.read_parquet(f"{{folder}}/{{name}}.parquet") for name in ("train", "explain"))
model = joblib.load(f"{{folder}}/model.joblib")
print(limesweep.run(model, train, explain, db=db, grid={grid}, seeds={seeds}, jobs=2).stability(k=3))
"""


def compare(workload: Workload, effort: Effort) -> Rows:
    jobs = math.prod(map(len, workload.options.values())) * workload.seeds * workload.rows
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spec = prepare(workload, folder)
        server = stack.enter_context(PostgresServer(durable=True)) if workload.through == "postgres" else None
        times = []
        with _workforce(workload) as workforce:
            for repeat in range(effort.runs):
                db = server.new_database() if server else str(folder / f"{repeat}.db")
                if workload.through == "python":
                    script = _SCRIPT.format(grid=workload.options, seeds=workload.seeds)
                    times.append(python("-c", script, folder, db))
                else:
                    times.append(limesweep("run", spec, "--db", db, *workforce))
                check_all_done(db, jobs)
        rate, expected = peer.sample_rate(workload, folder, effort.stock_seconds)
        if workload.gaps or workload.peer == "onnx":
            # Stock lime can't take gaps, and ONNX rounds to float32, so those peers give only the rate.
            limesweep("verify", "--db", db)
            same = "50 of 50, by `verify`"
        else:
            same = check_same(db, expected, 1e-6 if workload.model == "xgboost" else 1e-12)
    yield _row(workload.name, jobs, statistics.median(each.seconds for each in times), rate, same)


def compare_study(effort: Effort) -> Rows:
    with tempfile.TemporaryDirectory() as name:
        spec, databases = Path(name, "study.toml"), [f"{name}/{repeat}.db" for repeat in range(effort.runs)]
        limesweep("init", "--example", "kernel-width", "-o", spec)
        seconds = statistics.median(limesweep("run", spec, "--db", db, "-j", 2).seconds for db in databases)
        serial_seconds, expected = peer.serial_study()
        check_all_done(databases[0], len(expected))
        same = check_same(databases[0], expected, 1e-12)
    yield _row("study", len(expected), seconds, len(expected) / serial_seconds, same)


@contextmanager
def _workforce(workload: Workload) -> Iterator[list[str]]:
    """The options of `run`. A cluster is gone before stock lime is timed, since even an idle one uses CPU."""
    if workload.through != "dask":
        yield ["-j", "2"]
        return
    from distributed import LocalCluster

    size = {"n_workers": 2, "threads_per_worker": 1}
    # Dask leaves allocator settings in the environment that would slow stock lime's workers.
    with patch.dict(os.environ), LocalCluster(**size, host="127.0.0.1", dashboard_address=None) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


def _row(name: str, jobs: int, seconds: float, rate: float, same: str) -> list[str]:
    ratio = jobs / rate / seconds
    times = f"{ratio:,.{0 if ratio > 30 else 1}f}×"
    return [f"`{name}`", f"{jobs:,}", f"{seconds:.1f}", f"{rate:.1f}", times, same]
