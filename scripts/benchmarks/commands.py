"""Each command on a sweep of a million explanations, in SQLite and in Postgres."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import limesweep as api
from benchmarks.measuring import Effort, Rows, limesweep
from benchmarks.workloads import MILLION, prepare
from postgres_server import PostgresServer

HEADER = ["", "SQLite", "Postgres"]
Figures = Iterator[tuple[str, str]]  # each with its title

_ONE_SETTING = "SELECT * FROM setting_stability WHERE sweep = 'million' AND k = 3 AND kernel_multiplier = 4"
_VERDICTS = (0, 1)  # exit statuses of a command that may find against the sweep


def commands(_effort: Effort) -> Rows:
    return _on_both(_commands)


def exports(_effort: Effort) -> Rows:
    return _on_both(_exports)


def _on_both(measure: Callable[[Path, str], Figures]) -> Rows:
    with tempfile.TemporaryDirectory() as name, PostgresServer(durable=True) as server:
        spec = prepare(MILLION, Path(name))
        spec.write_text(f"{spec.read_text()}[in_use]\nkernel_multiplier = 4\n")
        both = measure(spec, f"{name}/million.db"), measure(spec, server.new_database())
        for (title, sqlite), (_, postgres) in zip(*both, strict=True):
            yield [title, sqlite, postgres]


def _commands(spec: Path, db: str) -> Figures:
    def timed(*arguments: Any, statuses: tuple[int, ...] = (0,)) -> str:
        return f"{limesweep(*arguments, '--db', db, statuses=statuses).seconds:.1f} s"

    yield "`enqueue`", timed("enqueue", spec)
    yield "`work`", timed("work", "-j", 2)
    yield "`status`", timed("status")
    yield "`report`, the whole table", timed("report")
    yield "`report --where --by`, with gaps", timed("report", "--where", "x1 < 0", "--by", "x2")
    yield "`report --html`", timed("report", "--html", spec.with_name("report.html"))
    yield "`inspect`", timed("inspect", 5)
    yield "`recommend`", timed("recommend", statuses=_VERDICTS)
    yield "`verify`, 50 explanations", timed("verify")
    yield "`faithfulness`", timed("faithfulness")
    yield "`check`", timed("check", statuses=_VERDICTS)
    rows, reasons = spec.with_name("explain.parquet"), spec.with_name("reasons.parquet")
    yield f"`explain`, {MILLION.rows:,} rows", timed("explain", rows, "-o", reasons)
    yield "one setting from the view", _query_time(db, _ONE_SETTING)
    yield "the whole view at one k", _query_time(db, "SELECT * FROM setting_stability WHERE k = 3")

    other = spec.with_name("other.toml")
    other.write_text(spec.read_text().replace('rows = "all"', f"rows = {MILLION.rows * 99 // 100}"))
    timed("run", other, "-j", 2)
    yield "one setting, beside another such sweep", _query_time(db, _ONE_SETTING)
    other.write_text(spec.read_text())
    yield "`run` that resumes at 99%, with its table", timed("run", other, "-j", 2)
    yield "`compare` of those two sweeps", timed("compare", "million", "other")
    yield "`locate`", timed("locate", "million", "-j", 2, statuses=_VERDICTS)


def _exports(spec: Path, db: str) -> Figures:
    limesweep("run", spec, "--db", db, "-j", 2)
    query, seconds = "SELECT * FROM explanations", {}
    for kind in ("CSV", "Parquet"):
        seconds[kind] = limesweep(
            "sql", query, "-o", spec.with_suffix(f".{kind.lower()}"), "--db", db
        ).seconds
        yield f"`sql -o`, every explanation to {kind}", f"{seconds[kind]:.1f} s"
    yield "CSV's time over Parquet's", f"{seconds['CSV'] / seconds['Parquet']:.2f}"


def _query_time(db: str, query: str) -> str:
    with api.connect(db) as results:
        started = time.perf_counter()
        if results.sql(query).empty:
            raise SystemExit(f"no rows from {query}")
        return f"{time.perf_counter() - started:.2f} s"
