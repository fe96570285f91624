"""`report` on a study of a million explanations, in SQLite and in Postgres."""

import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.agreement import check_all_done
from benchmarks.measuring import Effort, Rows, limesweep
from postgres_server import PostgresServer

_SEEDS = 10


class Shape(NamedTuple):
    data_sets: int
    models: int
    model_seeds: int
    settings: int
    rows: int

    @property
    def sweeps(self) -> int:
        return self.data_sets * self.models * self.model_seeds

    def spec(self) -> str:
        """Small models and few samples, which change nothing of what a report reads."""
        tables = ['name = "paper"']
        for number in range(self.data_sets):
            tables.append(f'[[data]]\nname = "d{number}"\nbuiltin = "synthetic"\nfeatures = {10 + number}')
        for number in range(self.models):
            params = f"{{ n_estimators = {3 + number}, subsample = 0.8, subsample_freq = 1 }}"
            tables.append(f'[[model]]\nname = "m{number}"\nparams = {params}\nseeds = {self.model_seeds}')
        widths = [0.5 + number / 4 for number in range(self.settings)]
        tables.append(f"[grid]\nnum_samples = 200\nkernel_multiplier = {widths}")
        return "\n".join([*tables, f"[repeat]\nseeds = {_SEEDS}\nrows = {self.rows}\n"])


SHAPES = (Shape(4, 4, 3, settings=9, rows=232), Shape(10, 10, 5, settings=4, rows=50))


def study_report(effort: Effort) -> Rows:
    def timed(db: str) -> str:
        runs = [limesweep("report", "paper", "--db", db).seconds for _ in range(effort.runs)]
        return f"{statistics.median(runs):.1f} s"

    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as name, PostgresServer(durable=True) as server:
            spec, file, url = Path(name) / "paper.toml", f"{name}/paper.db", server.new_database()
            spec.write_text(shape.spec())
            limesweep("run", spec, "--db", file, "-j", 2)
            check_all_done(file, shape.sweeps * shape.settings * _SEEDS * shape.rows)
            limesweep("copy", file, url, "--results-only")
            yield [f"`report` of a study of {shape.sweeps} sweeps", timed(file), timed(url)]
