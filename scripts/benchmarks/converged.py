"""Converged explanations beside stock lime. Times are CPU times, on one core each.

Lime's lists come from the fast engine, which gives the same ones. Its times are stock lime's own.
"""

import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations, product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from lightgbm import LGBMClassifier, LGBMRegressor
from lime.lime_tabular import LimeTabularExplainer
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import limesweep
from limesweep.methods.kernel_setting import default_width

HEADER = ["part", "measure", "lime", "converged"]
SEEDS = (1, 2, 3)
SAMPLE_STEPS = (5_000, 50_000, 500_000, 2_000_000)

Lines = Iterator[tuple[str, str, str]]  # the measure, lime's figure and ours
Source = Callable[[], tuple[pd.DataFrame, Any]]  # gives a table and its target
Lists = list[list[Any]]  # each row's features, by rank


@dataclass
class Trial:
    model: Any
    table: pd.DataFrame

    def rows(self, count: int) -> pd.DataFrame:
        return self.table.sample(count, replace=count > len(self.table), random_state=0, ignore_index=True)

    def lists(self, count: int, seed: int, **setting: Any) -> Lists:
        reasons = limesweep.Explainer(
            self.model, self.table, seed=seed, **{"method": "converged", **setting}
        ).explain(self.rows(count), progress=False)
        return reasons.groupby("row_id").feature.agg(list).tolist()

    def seconds(self, count: int, **setting: Any) -> float:
        """For each row, building the explainer included. What a process loads only once is left out."""
        self.lists(2, 1, **{**setting, "max_samples": 4096})
        rows, started = self.rows(count), time.process_time()
        limesweep.Explainer(self.model, self.table, **{"method": "converged", **setting}).explain(
            rows, progress=False
        )
        return (time.process_time() - started) / count

    def stock_seconds(
        self, count: int = 20, multiplier: float = 1, num_samples: int = 5000, **keys: Any
    ) -> float:
        width = multiplier * default_width(self.table.shape[1])
        lime = LimeTabularExplainer(self.table.to_numpy(), kernel_width=width, **keys)
        started = time.process_time()
        for row in self.rows(count).to_numpy():
            lime.explain_instance(row, self.model.predict_proba, num_samples=num_samples)
        return (time.process_time() - started) / count


def boosted(table: pd.DataFrame, target: Any) -> Trial:
    """LightGBM with 300 trees in all."""
    n_classes = len(np.unique(target))
    kind, trees = (
        (LGBMClassifier, 300 // n_classes if n_classes > 2 else 300)
        if n_classes <= 10
        else (LGBMRegressor, 300)
    )
    return Trial(kind(n_estimators=trees, learning_rate=0.05, n_jobs=1, verbose=-1).fit(table, target), table)


def generated(features: int = 15, classes: int = 2) -> tuple[pd.DataFrame, Any]:
    values, target = datasets.make_classification(
        5000, features, n_informative=8, n_classes=classes, random_state=0
    )
    return pd.DataFrame(values).add_prefix("x"), target


def with_categories_and_gaps() -> tuple[pd.DataFrame, Any]:
    table, target = generated(20)
    for name in table.columns[:6]:
        table[name] = pd.qcut(
            table[name], [0, 0.02, 0.1, 0.4, 0.9, 1], labels=list("abcde")
        ).cat.as_unordered()
    numbers = table.columns[6:]
    table[numbers] = table[numbers].mask(np.random.default_rng(0).random((len(table), len(numbers))) < 0.05)
    return table, target


def credit() -> tuple[pd.DataFrame, Any]:
    """The shape of UCI German Credit: 1,000 rows of 13 categories and 7 numbers. One category is rare."""
    table, target = generated(20)
    table = table[:1000].copy()
    for name in table.columns[:13]:
        shares = [0, 0.002, 0.04, 0.1, 0.4, 0.9, 1] if name == "x0" else [0, 0.05, 0.3, 0.6, 1]
        table[name] = pd.qcut(
            table[name], shares, labels=list("abcdef")[: len(shares) - 1]
        ).cat.as_unordered()
    return table, target[:1000]


def from_file(path: str) -> tuple[pd.DataFrame, Any]:
    """The last column is the target."""
    table = pd.read_csv(path, sep=None, engine="python")
    target = table.pop(table.columns[-1])
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")), target


DATA: dict[str, Source] = {
    **{
        name: partial(getattr(datasets, f"load_{name}"), return_X_y=True, as_frame=True)
        for name in ("breast_cancer", "wine", "diabetes", "digits")
    },
    "generated": generated,
    "categories and gaps": with_categories_and_gaps,
}


def jaccard(by_seed: Iterable[Lists], k: int) -> float:
    pairs = (pair for one, other in combinations(by_seed, 2) for pair in zip(one, other, strict=True))
    return float(np.mean([len({*a[:k]} & {*b[:k]}) / len({*a[:k], *b[:k]}) for a, b in pairs]))


def times(lime: float, ours: float) -> tuple[str, str]:
    return f"{lime * 1000:,.0f} ms", f"{ours * 1000:.3g} ms, {lime / ours:,.0f}× as fast"


def stability(sources: dict[str, Source] = DATA) -> Lines:
    scores = {}
    for name, source in sources.items():
        trial = boosted(*source())
        lists = [
            [trial.lists(min(300, len(trial.table)), seed, method=method) for seed in SEEDS]
            for method in ("lime", "converged")
        ]
        scores[name] = [[jaccard(by_seed, k) for k in (3, 5)] for by_seed in lists]
    if len(scores) > 1:
        scores["mean"] = np.mean(list(scores.values()), axis=0).tolist()
    for name, (lime, ours) in scores.items():
        yield (
            f"{name}: top-3 and top-5 Jaccard",
            "{:.2f}, {:.2f}".format(*lime),
            "{:.4f}, {:.4f}".format(*ours),
        )


def batch() -> Lines:
    for features in (10, 20):
        trial = boosted(*generated(features))
        yield f"a row among 2,000, {features} features", *times(trial.stock_seconds(), trial.seconds(2000))


def one_row() -> Lines:
    trial = boosted(*generated())
    explainer, rows = limesweep.Explainer(trial.model, trial.table, method="converged"), trial.rows(400)
    explainer.explain(rows[:200], progress=False)
    singles, started = [rows[number : number + 1] for number in range(200, 400)], time.process_time()
    for row in singles:
        explainer.explain(row)
    ours = (time.process_time() - started) / len(singles)
    yield "a DataFrame of one row, on a warm explainer", *times(trial.stock_seconds(), ours)


def mlp() -> Lines:
    table, target = generated()
    trial = Trial(
        MLPClassifier((100, 50), early_stopping=True, random_state=0).fit(table.to_numpy(), target), table
    )
    yield "a row among 2,000", *times(trial.stock_seconds(), trial.seconds(2000))


def no_discretizer() -> Lines:
    trial = boosted(*generated())
    stock = trial.stock_seconds(discretize_continuous=False)
    yield "a row among 2,000", *times(stock, trial.seconds(2000, discretizer="none"))


def narrow() -> Lines:
    """Lime gets more samples until it is as stable, or they run out."""
    trial, count = boosted(*generated()), 20
    for multiplier in (0.5, 0.25, 0.1):
        ours = jaccard([trial.lists(count, seed, kernel_multiplier=multiplier) for seed in SEEDS], 3)
        for samples in SAMPLE_STEPS:
            setting = {"method": "lime", "kernel_multiplier": multiplier, "num_samples": samples}
            if (lime := jaccard([trial.lists(count, seed, **setting) for seed in SEEDS], 3)) >= ours:
                break
        yield f"{multiplier}× the width: top-3 Jaccard", f"{lime:.2f} at {samples:,} samples", f"{ours:.2f}"
        stock = trial.stock_seconds(1, multiplier, min(samples, 200_000)) * max(samples / 200_000, 1)
        yield (
            f"{multiplier}× the width: a row among 100",
            *times(stock, trial.seconds(100, kernel_multiplier=multiplier)),
        )


def large(features: int, classes: int, rows: int) -> Lines:
    trial = boosted(*generated(features, classes))
    yield f"a row among {rows:,}", *times(trial.stock_seconds(5), trial.seconds(rows))
    yield "peak memory", "", f"{_peak_mebibytes():,.0f} MiB"


def s_lime(count: int = 20) -> Lines:
    """In the lime column is S-LIME, which adds samples until a test passes."""
    from slime.lime_tabular import LimeTabularExplainer as Stabilized

    table, target = DATA["breast_cancer"]()
    trial = Trial(RandomForestClassifier(500, random_state=0).fit(table.to_numpy(), target), table)
    setting = {"feature_selection": "lasso_path", "sample_around_instance": True}
    calls, theirs, started = [], [], time.process_time()

    def predict(samples: np.ndarray) -> np.ndarray:
        calls.append(len(samples))
        return trial.model.predict_proba(samples)

    for seed in SEEDS:
        peer = Stabilized(table.to_numpy(), discretize_continuous=False, random_state=seed, **setting)
        found = (peer.slime(row, predict, num_features=5) for row in trial.rows(count).to_numpy())
        theirs.append([[feature for feature, _ in each.as_map()[1]] for each in found])
    seconds, each_row = (
        (time.process_time() - started) / count / len(SEEDS),
        sum(calls) // count // len(SEEDS),
    )
    setting |= {"discretizer": "none", "num_features": 5, "max_samples": each_row, "label": 1}
    ours = [trial.lists(count, seed, **setting) for seed in SEEDS]
    disagreement = [
        f"{1 - np.mean([jaccard(lists, k) for k in range(1, 6)]):.3f}" for lists in (theirs, ours)
    ]
    yield f"1 − Jaccard, k = 1 to 5, at {each_row:,} model calls", disagreement[0], disagreement[1]
    yield "a row among 100", *times(seconds, trial.seconds(100, **setting))


def logistic(source: Source = credit) -> Lines:
    """The time is that of this process and its worker, from the fitted model to the stored results."""
    table, target = source()
    texts = list(table.select_dtypes("category"))
    table = table.astype(dict.fromkeys(texts, str))
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), texts), remainder=StandardScaler()
    )
    model = make_pipeline(steps, LogisticRegression(max_iter=1000)).fit(table, target)

    def seconds() -> float:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(each.cpu_times()[:4]) for each in family)

    with TemporaryDirectory() as folder:
        started, db = seconds(), Path(folder, "sweep.db")
        limesweep.run(model, table, grid={"method": "converged"}, seeds=5, db=db, jobs=1, progress=False)
        yield "a sweep of a logistic regression, 100 rows and 5 seeds", "", f"{seconds() - started:.1f} s"


def odd_rows(source: Source = credit, count: int = 40) -> Lines:
    """Medians on a warm explainer. The kinds take turns, and each unseen category is another."""
    trial = boosted(*source())
    name = trial.table.select_dtypes("category").nunique().idxmax()
    usual = trial.rows(count).astype({name: object})
    kinds = {
        "usual": usual,
        "a rare category": usual.assign(**{name: trial.table[name].value_counts().idxmin()}),
        "an unseen category": usual.assign(**{name: [f"new {number}" for number in range(count)]}),
        "all missing": pd.DataFrame([dict.fromkeys(usual)] * count),
    }
    for method in ("converged", "shapley"):
        explainer = limesweep.Explainer(trial.model, trial.table, method=method)
        explainer.explain(usual, progress=False)
        seconds: dict[str, list[float]] = {kind: [] for kind in kinds}
        for number, (kind, rows) in product(range(count), kinds.items()):
            row, started = rows[number : number + 1], time.process_time()
            explainer.explain(row)
            seconds[kind].append(time.process_time() - started)
        for kind, each in seconds.items():
            median, ratio = np.median(each), np.median(each) / np.median(seconds["usual"])
            figure = f"{median * 1000:.2g} ms, {ratio:.1f}× the usual; the first {each[0] * 1000:,.0f} ms"
            yield f"{method}, one row: {kind}", "", figure


def _peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


PARTS: dict[str, Callable[[], Lines]] = {
    "stability": stability,
    "batch": batch,
    "one-row": one_row,
    "odd-rows": odd_rows,
    "logistic": logistic,
    "mlp": mlp,
    "s-lime": s_lime,
    "no-discretizer": no_discretizer,
    "narrow": narrow,
    "200-features": partial(large, 200, 2, 2000),
    "10-classes": partial(large, 15, 10, 2000),
    "million-rows": partial(large, 15, 2, 1_000_000),
}


def measure(name: str, _effort: object) -> list[list[str]]:
    """One of PARTS, or those that suit a CSV file, in a new process so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, name).result()


def on_file(path: str) -> Lines:
    source = partial(from_file, path)
    yield from stability({Path(path).name: source})
    if source()[0].select_dtypes("category").size:
        yield from chain(logistic(source), odd_rows(source))


def _measure(name: str) -> list[list[str]]:
    part = PARTS.get(name) or partial(on_file, name)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # lime starves under narrow kernels
        return [[Path(name).name, *line] for line in part()]
