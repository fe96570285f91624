"""A loop of `explain_instance` calls beside stock lime's, building included. Times are CPU times."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from lime import lime_tabular as stock
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.measuring import Effort, Rows
from limesweep.lime_tabular import LimeTabularExplainer

HEADER = ["model", "given as", "stock lime", "limesweep", "times as fast", "first call"]
CALLS = 200
MODELS = {
    "forest": RandomForestClassifier(100, random_state=0),
    "lightgbm": LGBMClassifier(n_estimators=300, learning_rate=0.05, random_state=0, n_jobs=1, verbose=-1),
    "logistic": LogisticRegression(),
    "mlp": MLPClassifier((100, 50), early_stopping=True, random_state=0),
}
WAYS: dict[str, Callable[[Any], Any]] = {  # each is made anew for every call
    "a bound method": lambda model: model.predict_proba,
    "a lambda that only calls it": lambda model: lambda x: model.predict_proba(x),
    "any other lambda": lambda model: lambda x: model.predict_proba(x).astype(float),
}


def measure(name: str, effort: Effort) -> Rows:
    table, target = make_classification(2000 + CALLS, 15, n_informative=8, random_state=0)
    train, rows = table[CALLS:], table[:CALLS]
    with threadpool_limits(1):
        model = MODELS[name].fit(train, target[CALLS:])
        theirs = _stock_seconds(model, train, rows, effort.stock_seconds)
        for title, way in WAYS.items():
            # What a process loads only once is left out.
            LimeTabularExplainer(train, max_samples=4096).explain_instance(rows[0], way(model))
            started = time.process_time()
            explainer, ends = LimeTabularExplainer(train), []
            for row in rows:
                explainer.explain_instance(row, way(model)).as_list()
                ends.append(time.process_time() - started)
            ours = ends[-1]
            yield [
                name,
                title,
                f"{theirs:.1f} s",
                f"{ours:.2f} s",
                f"{theirs / ours:.0f}",
                f"{ends[0]:.2f} s",
            ]


def _stock_seconds(model: Any, train: np.ndarray, rows: np.ndarray, limit: float) -> float:
    """Scaled up from the calls that fit into `limit` seconds."""
    started = time.process_time()
    explainer = stock.LimeTabularExplainer(train)
    built, calls = time.process_time(), 0
    while calls < len(rows) and time.process_time() - built < limit:
        explainer.explain_instance(rows[calls], model.predict_proba).as_list()
        calls += 1
    return built - started + (time.process_time() - built) * len(rows) / calls
