"""Studies: against a command for each sweep, against stock lime, and at 500 sweeps."""

import itertools
import json
import math
import random
import resource
import tempfile
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from lightgbm import LGBMClassifier
from lime.lime_tabular import LimeTabularExplainer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.agreement import Result, check_all_done, check_same
from benchmarks.measuring import Effort, Rows, limesweep
from limesweep.data.builtin import builtin_data

HEADER = ["", "limesweep", "against", "ratio", "ratio of CPU time"]


class Model(NamedTuple):
    estimator: type
    params: dict[str, Any]
    standardize: bool = False

    def table(self, **more_params: Any) -> str:
        kind = f"{self.estimator.__module__}.{self.estimator.__name__}"
        params = ", ".join(
            f"{key} = {json.dumps(value)}" for key, value in (self.params | more_params).items()
        )
        return f'estimator = "{kind}"\nparams = {{{params}}}\nstandardize = {json.dumps(self.standardize)}\n'


class Times(NamedTuple):
    wall: float
    cpu: float


MODELS = {
    "boosted": Model(LGBMClassifier, {"subsample": 0.8, "subsample_freq": 1}),
    "forest": Model(RandomForestClassifier, {}),
    "linear": Model(LogisticRegression, {}, standardize=True),
    "mlp": Model(MLPClassifier, {}, standardize=True),
}
_MODEL_SEEDS = [0, 1, 2]
_SMALL = "[grid]\nnum_samples = [500, 2000]\n[repeat]\nseeds = 5\nrows = 20\n"
_DATA = ["wine", "breast_cancer", "digits", "synthetic"]
_GRID: dict[str, list[Any]] = {"kernel_multiplier": [0.5, 1, 2], "num_samples": [1000, 2000, 5000]}
_SEEDS, _ROWS = 10, 50


def small_study(effort: Effort) -> Rows:
    """A quick effort runs one model seed's commands, and counts them thrice."""
    data_sets, models = _DATA[:2], ["boosted", "forest", "linear"]
    seeds = _MODEL_SEEDS[: effort.runs]
    with tempfile.TemporaryDirectory() as name:
        spec, commands = Path(name) / "paper.toml", []
        for data, model, seed in itertools.product(data_sets, models, seeds):
            table = MODELS[model].table(random_state=seed)
            spec.write_text(
                f'name = "{data}-{model}-{seed}"\n[data]\nbuiltin = "{data}"\n[model]\n{table}{_SMALL}'
            )
            commands.append(_run(spec, f"{name}/each.db"))
        one = Times(*np.mean(commands, axis=0))
        spec.write_text(_study(data_sets, models) + _SMALL)
        study, again = _run(spec, f"{name}/study.db"), _run(spec, f"{name}/study.db")
        check_all_done(f"{name}/study.db", 18 * 200)
    yield _row("18 small sweeps, against 18 commands", study, Times(18 * one.wall, 18 * one.cpu))
    ratios = [f"{ours / theirs:.1f} commands" for ours, theirs in zip(again, one, strict=True)]
    yield ["`run` on that study once it is finished", f"{again.wall:.1f} s", f"{one.wall:.1f} s", *ratios]


def large_study(effort: Effort) -> Rows:
    grid = "".join(f"{key} = {values}\n" for key, values in _GRID.items())
    n_jobs = len(_DATA) * len(MODELS) * len(_MODEL_SEEDS) * 9 * _SEEDS * _ROWS
    with tempfile.TemporaryDirectory() as name:
        spec, db = Path(name) / "paper.toml", f"{name}/study.db"
        spec.write_text(f"{_study(_DATA, MODELS)}[grid]\n{grid}[repeat]\nseeds = {_SEEDS}\nrows = {_ROWS}\n")
        study = _run(spec, db)
        check_all_done(db, n_jobs)
        tasks = [joblib.delayed(_stock)(*pair, effort.runs) for pair in itertools.product(_DATA, MODELS)]
        times, results = zip(*joblib.Parallel(n_jobs=2)(tasks), strict=True)
        same = check_same(db, list(itertools.chain(*results)), 1e-9)
    wall, cpu = np.mean(times, axis=0) * n_jobs
    yield _row(
        f"48 sweeps, {n_jobs:,} jobs, against stock lime ({same} the same)", study, Times(wall / 2, cpu)
    )


def many_sweeps(_effort: Effort) -> Rows:
    measured = []
    for n_sweeps in (50, 500):
        with tempfile.TemporaryDirectory() as name:
            spec, table = Path(name) / "paper.toml", MODELS["forest"].table(n_estimators=10)
            spec.write_text(
                f'[[data]]\nbuiltin = "breast_cancer"\n[[model]]\n{table}seeds = {n_sweeps}\n'
                "[grid]\nnum_samples = 500\n[repeat]\nseeds = 2\nrows = 5\n"
            )
            measured.append(limesweep("run", spec, "--db", f"{name}/study.db", "-j", 2, memory=True))
    few, many = measured
    yield [
        "500 sweeps, against 50",
        str(many),
        str(few),
        f"{many.peak_bytes / few.peak_bytes:.2f} of the memory",
        "",
    ]


def _study(data_sets: Iterable[str], models: Iterable[str]) -> str:
    tables = [f'[[data]]\nbuiltin = "{name}"\n' for name in data_sets]
    tables += [
        f'[[model]]\nname = "{name}"\n{MODELS[name].table()}seeds = {_MODEL_SEEDS}\n' for name in models
    ]
    return "".join(tables)


def _run(spec: Path, db: str) -> Times:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = limesweep("run", spec, "--db", db, "-j", 2).seconds
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Times(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def _row(title: str, ours: Times, theirs: Times) -> list[str]:
    ratios = [f"{their / our:.1f}×" for our, their in zip(ours, theirs, strict=True)]
    return [title, f"{ours.wall:.1f} s", f"{theirs.wall:,.0f} s", *ratios]


def _stock(data: str, model_name: str, repeats: int) -> tuple[Times, list[Result]]:
    """Stock lime's mean time for a job of one model, and those jobs. Only `explain_instance` is timed."""
    warnings.simplefilter("ignore")
    frame, target = builtin_data(data, None)
    x, y = frame.drop(columns=target), frame[target].to_numpy()
    train, held_out = train_test_split(np.arange(len(x)), test_size=0.3, random_state=0)
    values, chooser = np.ascontiguousarray(x, float), random.Random(0)
    kind, params, standardize = MODELS[model_name]
    quiet = {"verbose": -1, "n_jobs": 1} if kind is LGBMClassifier else {}
    model = kind(**params, **quiet, random_state=0)
    model = (make_pipeline(StandardScaler(), model) if standardize else model).fit(values[train], y[train])
    times, results = [], []
    for multiplier, samples in list(itertools.product(*_GRID.values())) * repeats:
        seed, row_id = chooser.randint(1, _SEEDS), int(held_out[chooser.randrange(_ROWS)])
        width = multiplier * (math.sqrt(x.shape[1]) * 0.75)
        explainer = LimeTabularExplainer(values[train], kernel_width=width, random_state=seed)
        label = 1 if len(model.classes_) == 2 else model.predict(values[[row_id]])[0]
        wall, cpu = time.perf_counter(), time.process_time()
        explanation = explainer.explain_instance(
            values[row_id], model.predict_proba, [label], num_samples=samples
        )
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        keys = {
            "sweep": f"paper/{data}/{model_name}/0",
            "kernel_multiplier": multiplier,
            "num_samples": samples,
        }
        ranking = [(x.columns[feature], weight) for feature, weight in explanation.as_map()[label]]
        results.append(Result(keys, seed, row_id, ranking))
    return Times(*np.mean(times, axis=0)), results


MEASURES = (small_study, large_study, many_sweeps)
