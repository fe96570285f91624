"""Sweeps of a model whose answers are known, shared between the tests that only read."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import limesweep
from commands import invoke

MARKUP, MATHS = "<img src=x onerror=alert(1)>", "_$\\broken{$\x1b[31m年"

# Without a discretizer the weights tend to 6, 4, 2, 2 and 0: a tie at rank 3. The sine is noise to lime.
SCORING = """
import numpy as np


def predict(frame):
    a, b, c, d, visits, rare = frame.to_numpy(float).T
    return 6 * a + 4 * b + 2 * c + 2 * d + 8 * np.sin(200 * a)
"""


def write_project(folder, name, grid, repeat="seeds = 10\nrows = 12", reference=""):
    random = np.random.default_rng(0)
    normal = random.normal(size=(400, 4))
    frame = pd.DataFrame((normal - normal.mean(0)) / normal.std(0), columns=["a", "=b", MARKUP, MATHS])
    frame["visits"] = np.maximum(random.poisson(1, 400), 1)
    frame["rare"] = np.where(np.arange(400) < 8, 1, 0)
    frame["key"] = [f"<b>{number}</b>" for number in range(400)]
    frame.to_csv(folder / "data.csv", index=False)
    (folder / "known_weights.py").write_text(SCORING)
    (folder / "sweep.toml").write_text(
        f'name = {json.dumps(name)}\n[data]\npath = "data.csv"\nid = "key"\ncategorical = ["rare"]\n'
        '[model]\nfunction = "known_weights:predict"\ntask = "regression"\n'
        f"[grid]\n{grid}\n[repeat]\n{repeat}\n{reference}"
    )
    return folder / "sweep.toml"


def run_grid(folder, db):
    grid = "kernel_multiplier = [0.001, 0.1, 0.5, 1, 2]\nnum_samples = [40, 2000]\ndiscretizer = 'none'"
    spec = write_project(folder, "<i>grid</i>", grid, reference="[reference]\nnum_samples = 5000")
    sweep = limesweep.run_spec(spec, db=db, jobs=1, progress=False)
    with limesweep.connect(db) as results:
        rankings = results.sql("SELECT * FROM rankings WHERE seed <= 10")
    return SimpleNamespace(
        db=db, spec=spec, sweep=sweep, rankings=rankings, row_id=int(rankings.row_id.min())
    )


@pytest.fixture(scope="session")
def names():
    return SimpleNamespace(markup=MARKUP, maths=MATHS)


@pytest.fixture(scope="session")
def project():
    return write_project


@pytest.fixture(scope="session")
def grid_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    return run_grid(folder, str(folder / "results.db"))


@pytest.fixture(scope="session")
def grid(new_db, tmp_path_factory, request):
    """The same sweep on each kind of database."""
    db = new_db()
    return (
        run_grid(tmp_path_factory.mktemp("grid"), db) if "://" in db else request.getfixturevalue("grid_file")
    )


@pytest.fixture(scope="session")
def partial(grid_file, tmp_path_factory):
    """That sweep, with two more seeds enqueued and not worked on."""
    folder = tmp_path_factory.mktemp("partial")
    with (
        closing(sqlite3.connect(grid_file.db)) as old,
        closing(sqlite3.connect(folder / "results.db")) as new,
    ):
        old.backup(new)
    spec = grid_file.spec.with_name("more.toml")
    spec.write_text(grid_file.spec.read_text().replace("seeds = 10", "seeds = 12"))
    invoke("enqueue", spec, "--db", folder / "results.db")
    return folder / "results.db"


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    """Lime's defaults alone, with the output of `run`."""
    folder = tmp_path_factory.mktemp("single")
    spec = write_project(folder, "single", "", 'seeds = 6\nrows = 12\npairs = "disjoint"')
    output = invoke("run", spec, "--db", folder / "results.db", "-j", 1).stdout
    return SimpleNamespace(db=folder / "results.db", output=output)
