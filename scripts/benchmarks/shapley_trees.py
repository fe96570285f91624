"""Shapley values of trees beside shap and woodelf. Times are CPU times on one core, building included."""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.csv
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import limesweep
from benchmarks import measuring

HEADER = ["part", "measure", "peer", "shapley"]
ROWS, BACKGROUND, FEATURES = 10_000, 20_000, 20
SHAP_ROWS = 500  # its time grows in step with the rows, so it is timed on fewer

Lines = Iterator[tuple[str, str, str]]  # the measure, the peer's figure and ours


def fitted(model: Any, background: int, rows: int) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """The model, its training rows and further rows. What a process loads only once is loaded."""
    values, target = make_classification(
        background + rows, FEATURES, n_informative=10, n_clusters_per_class=4, flip_y=0.05, random_state=7
    )
    table = pd.DataFrame(values).add_prefix("x")
    model.fit(table[:background], target[:background])
    explain(model, table[:background], table[:2])
    return model, table[:background], table[background:]


def boosted(**options: int) -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1, **options)


def explain(model: Any, train: pd.DataFrame, rows: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    return limesweep.Explainer(model, train, label=1, **keys).explain(rows, progress=False)


def timed(function: Callable[..., Any], *arguments: Any, **keys: Any) -> tuple[Any, float]:
    started = time.process_time()
    return function(*arguments, **keys), time.process_time() - started


def as_matrix(reasons: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    values = np.full(rows.shape, np.nan)
    values[reasons.row_id, rows.columns.get_indexer(reasons.feature)] = reasons.weight
    return values


def times(theirs: float, ours: float) -> tuple[str, str]:
    return f"{theirs:.2f} s", f"{ours:.2f} s: {theirs / ours:.1f}×"


def beside_shap() -> Lines:
    import shap

    model, train, rows = fitted(boosted(n_estimators=300), BACKGROUND, ROWS)
    peer, building = timed(shap.TreeExplainer, model, train)
    theirs = building + timed(peer.shap_values, rows[:SHAP_ROWS])[1] * ROWS / SHAP_ROWS
    ours = np.median([timed(explain, model, train, rows)[1] for _ in range(3)])
    yield f"{ROWS:,} rows against {BACKGROUND:,}; shap takes 100 of them", *times(theirs, ours)


def beside_woodelf(trees: int) -> Lines:
    from woodelf import WoodelfExplainer

    def by_peer() -> np.ndarray:
        return WoodelfExplainer(model, train).shap_values(rows, verbose=False)

    model, train, rows = fitted(boosted(n_estimators=trees, max_depth=6, num_leaves=64), BACKGROUND, ROWS)
    runs = [(timed(by_peer), timed(explain, model, train, rows)) for _ in range(3)]
    (expected, _), (reasons, _) = runs[0]
    seconds = np.median([(theirs, ours) for (_, theirs), (_, ours) in runs], axis=0)
    yield f"{ROWS:,} rows against {BACKGROUND:,}; woodelf takes all", *times(*seconds)
    yield "largest difference", "", f"{np.nanmax(np.abs(as_matrix(reasons, rows) - expected)):.0e}"


def full_forest(background: int, count: int = 100) -> Lines:
    """Our samples are cut until we take no longer than shap.

    The true values are our exact ones, with their limit lifted. shap, on the whole background, checks a row.
    """
    import shap

    model, train, rows = fitted(RandomForestClassifier(random_state=0), background, count)
    with patch("limesweep.trees.shapley.exact._MAX_LISTED", 2**26):
        truth = as_matrix(explain(model, train, rows, num_features=FEATURES), rows)
    whole = shap.TreeExplainer(model, shap.maskers.Independent(train, len(train)))
    difference = whole.shap_values(rows[:1], check_additivity=False)[0, :, 1] - truth[0]

    def error(values: np.ndarray) -> float:
        return np.sqrt(np.mean(((np.nan_to_num(values) - truth) / np.abs(truth).max(axis=1)[:, None]) ** 2))

    values, theirs = timed(lambda: shap.TreeExplainer(model, train).shap_values(rows, check_additivity=False))
    samples, ours = 2**15, np.inf
    while ours > theirs:
        reasons, ours = timed(explain, model, train, rows, num_features=FEATURES, max_samples=samples)
        samples = int(samples * 0.95 * theirs / ours)
    errors = error(values[..., 1]), error(as_matrix(reasons, rows))
    way = "sampled" if reasons.samples_used.any() else "exact"
    yield (
        f"error for {count} rows against {background:,}, {way}",
        f"{errors[0]:.2%} in {theirs:.2f} s",
        f"{errors[1]:.2%} in {ours:.2f} s: {errors[1] / errors[0]:.2f}",
    )
    yield "the true values' largest difference from shap's", "", f"{np.abs(difference).max():.0e}"


def through_the_command(count: int, background: int) -> Lines:
    """`explain` into a Parquet file. This time is the whole command's, by the clock."""
    model, train, rows = fitted(boosted(n_estimators=100), background, count)
    with tempfile.TemporaryDirectory() as name, chdir(name):
        limesweep.run(model, train, rows[:2], db="results.db", grid={"method": "shapley"}, seeds=1, jobs=1)
        rows.to_parquet("rows.parquet", index=False)
        pyarrow.csv.write_csv(pyarrow.table(rows.round(6)), "rows.csv")
        for file in ("rows.parquet", "rows.csv"):
            command = f"explain {file} -o reasons.parquet -j 1 --db results.db"
            measured = measuring.limesweep(*command.split(), memory=True)
            yield f"`explain {file}`, {count:,} rows against {background:,}", "", str(measured)


def million() -> Lines:
    yield from through_the_command(100_000, 10_000)
    yield from through_the_command(1_000_000, 100_000)


PARTS: dict[str, Callable[[], Lines]] = {
    "300-trees": beside_shap,
    "depth-6": partial(beside_woodelf, 300),
    "small-forest": partial(full_forest, 3000),
    "large-forest": partial(full_forest, 10_000),
    "million": million,
}


def measure(name: str, _effort: object) -> list[list[str]]:
    """One of PARTS, in a new process so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, name).result()


def _measure(name: str) -> list[list[str]]:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return [[name, *line] for line in PARTS[name]()]
