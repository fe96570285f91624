import json
from functools import partial
from importlib.metadata import version

import numpy as np
import psutil
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import limesweep
from limesweep.running.provenance import library_versions


def helper():
    return psutil.cpu_count()


def method(predict, train, row, *, seed, categorical):
    import click

    return row * bool(click and helper())


def test_versions_follow_a_method_s_imports_and_its_helpers():
    found = json.loads(library_versions([partial(method)]))
    added = {name: found[name] for name in found.keys() - json.loads(library_versions()).keys()}
    assert added == {name: version(name) for name in ("click", "psutil")}


def test_a_sweep_has_its_parameters_versions_and_digest(tmp_path):
    train = np.random.default_rng(0).normal(size=(50, 4))
    model = make_pipeline(StandardScaler(), Ridge(alpha=7.5)).fit(train, train[:, 0])
    options = {"db": tmp_path / "x.db", "seeds": 2, "rows": 2, "jobs": 1, "progress": False}
    sweep = limesweep.run(model, train, grid={"method": lambda *given, **_: given[2]}, **options)

    page = sweep.html(tmp_path / "page.html").read_text("utf-8")
    assert "Ridge(alpha=7.5, " in page
    assert "A table given in Python" in page
    with limesweep.connect(options["db"]) as results:
        assert len(results.sweep().explain(train[0], trust=sweep.digest)) == 4
