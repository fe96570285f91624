"""Sampled Shapley values beside shap's PermutationExplainer, and the rows that each method misleads."""

import time
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import comb
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import limesweep
from limesweep.analysis.misled import misleads
from limesweep.measurements.what_ifs.replacing import floors, replacements, what_ifs
from limesweep.methods.converged.sobol import direction_numbers
from limesweep.methods.shapley.background import learn_background
from limesweep.methods.shapley.estimates import Estimates, WalkSampler

HEADER = ["part", "measure", "peer", "shapley"]
SEEDS = (1, 2, 3, 4)
ERROR_ROWS, BLACK_BOX_ROWS, MISLED_ROWS = 12, 140, 60
TRUE_WALKS = 2**13
BRUTE_FORCE_COLUMNS = 8

Lines = Iterator[tuple[str, str, str]]  # the measure, the peer's figure and ours


def _skewed():
    X, y = datasets.make_classification(3000, 16, n_informative=8, random_state=0)
    return np.exp(X / 2), y


def _rare_and_heavy():
    """Flags that few rows have, and amounts with heavy tails."""
    random = np.random.default_rng(0)
    flags = random.random((3000, 4)) < [0.002, 0.005, 0.02, 0.1]
    amounts = random.pareto(1.2, (3000, 4))
    scores = flags @ [4, -3, 2, 1] + np.log(amounts) @ [1, -1, 0.5, 0.2] + random.normal(size=3000)
    return np.hstack([flags, amounts]), scores > 0


def _halves(X, y):
    return X, y > np.median(y)


DATA = {
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "diabetes": lambda: _halves(*datasets.load_diabetes(return_X_y=True)),
    "skewed": _skewed,
    "rare and heavy": _rare_and_heavy,
    "wine": lambda: _halves(*datasets.load_wine(return_X_y=True)),
    "Friedman": lambda: _halves(*datasets.make_friedman1(2000, random_state=0)),
}
MODELS = {
    "LightGBM": lambda: LGBMClassifier(verbose=-1, n_jobs=1, random_state=0),
    "forest": lambda: RandomForestClassifier(50, min_samples_leaf=3, random_state=0),
    "MLP": lambda: make_pipeline(StandardScaler(), MLPClassifier(32, max_iter=150, random_state=0)),
}


def _read(path: str):
    """A file's columns as numbers, and whether its last column has its commonest value."""
    table = pd.read_csv(path, sep=None, engine="python").dropna()
    X = table.iloc[:, :-1].apply(lambda c: c if c.dtype.kind in "if" else pd.factorize(c)[0])
    return X.to_numpy(float), (table.iloc[:, -1] == table.iloc[:, -1].mode()[0]).to_numpy()


@cache
def fitted(data: str, model: str, most_columns: int | None = None):
    """A model, its training rows, and held-out rows."""
    X, y = DATA[data]() if data in DATA else _read(data)
    X = X[:, :most_columns]
    train, held_out = np.split(np.random.default_rng(0).permutation(len(X)), [len(X) * 3 // 4])
    return MODELS[model]().fit(X[train], y[train]), X[train], X[held_out]


class BlackBox:
    """A model's probability, which counts the samples that it scores."""

    calls = 0

    def __init__(self, model):
        self.model = model

    def __call__(self, samples):
        BlackBox.calls += len(samples)
        return self.model.predict_proba(samples)[:, 1]


def true_values(box, train, rows):
    """The sampler's values at a fixed and large number of walks. The tests hold it to brute force."""
    columns = np.arange(train.shape[1])
    learnt = learn_background(train, columns < 0, columns, box)
    sampler = WalkSampler(train, learnt, columns, direction_numbers(len(columns) + 1), seed=1000)
    values = []
    for row in rows:
        estimates = Estimates(sampler, row, box)
        estimates.grow(columns >= 0, TRUE_WALKS)
        values.append(estimates.replicates()[0].mean(axis=1))
    return np.array(values)


def explained(model, train, rows, **keys):
    """The reasons, with each feature's number, and the calls for a row, building the explainer included."""
    names, BlackBox.calls = [str(number) for number in range(train.shape[1])], 0
    explainer = limesweep.Explainer(model, train, task="classification", feature_names=names, **keys)
    reasons = explainer.explain(rows, progress=False)
    return reasons.assign(feature=reasons.feature.astype(int)), BlackBox.calls / len(rows)


def _error(values, truth):
    return np.sqrt((((values - truth) / np.abs(truth).max(axis=1, keepdims=True)) ** 2).mean())


def _jaccard(tops):
    pairs = [
        (set(a), set(b)) for one, other in combinations(tops, 2) for a, b in zip(one, other, strict=True)
    ]
    return np.mean([len(a & b) / len(a | b) for a, b in pairs])


def black_box(data: str, model: str) -> Lines:
    import shap

    estimator, train, held_out = fitted(data, model)
    box, rows = BlackBox(estimator), held_out[:BLACK_BOX_ROWS]
    truth, BlackBox.calls = true_values(box, train, rows[:ERROR_ROWS]), 0
    peers = [
        shap.PermutationExplainer(box, train, seed=seed)(rows[:ERROR_ROWS], silent=True).values
        for seed in SEEDS[:2]
    ]
    peer_calls = BlackBox.calls / 2 / ERROR_ROWS

    # Our own limit, doubled for as long as a row takes no more calls on average than shap's.
    for max_samples in 2 ** np.arange(14, 21):
        keys = {"num_features": train.shape[1], "max_samples": int(max_samples)}
        tried = explained(box, train, rows[:ERROR_ROWS], **keys)
        if tried[1] > peer_calls:
            break
        reasons, calls = tried
    values = np.zeros_like(truth)
    values[reasons.row_id, reasons.feature] = reasons.weight
    ours, theirs = _error(values, truth), _error(peers[0], truth)
    figures = f"{theirs:.2%} at {peer_calls:,.0f} calls", f"{ours:.2%} at {calls:,.0f}: {ours / theirs:.2f}"
    yield "error", *figures

    runs, each_calls = zip(*(explained(box, train, rows, seed=seed) for seed in SEEDS), strict=True)
    ours = _jaccard([run[run["rank"] <= 3].groupby("row_id").feature.agg(list) for run in runs])
    theirs = _jaccard([np.argsort(-np.abs(each))[:, :3] for each in peers])
    yield "top-3 Jaccard between seeds", f"{theirs:.3f}", f"{ours:.3f} at {np.mean(each_calls):,.0f} calls"


def brute_force(box, background, row):
    n = len(row)
    members = (np.arange(2**n)[:, None] >> np.arange(n)) % 2 == 1
    worth = [
        box(np.where(some[:, None], row, background).reshape(-1, n)).reshape(len(some), -1).mean(axis=1)
        for some in np.array_split(members, 16)
    ]
    shares = 1 / n / comb(n - 1, members.sum(axis=1, keepdims=True) - members)
    return np.concatenate(worth) @ np.where(members, shares, -shares)


def honesty(data: str, model: str) -> Lines:
    """Standard errors and settled ranks against brute force, for which the model gets few columns."""
    estimator, train, held_out = fitted(data, model, BRUTE_FORCE_COLUMNS)
    box, rows = BlackBox(estimator), held_out[:ERROR_ROWS]
    truth = np.array([brute_force(box, train, row) for row in rows])
    runs = {seed: explained(box, train, rows, seed=seed)[0] for seed in range(8)}
    reasons = pd.concat(runs, names=["seed"]).reset_index()
    reasons["truth"] = truth[reasons.row_id, reasons.feature]
    within = ((reasons.weight - reasons.truth).abs() <= 3 * reasons.std_error + 1e-9).mean()
    following = reasons.groupby(["seed", "row_id"]).truth.shift(-1).abs()
    wrong = (reasons.settled & (following > reasons.truth.abs())).sum()
    yield "within 3 errors; settled wrongly", "", f"{within:.1%}; {wrong} of {reasons.settled.sum()}"


def misled_share(data: str, model: str, method: str) -> float:
    estimator, train, held_out = fitted(data, model)
    rows, predict = held_out[:MISLED_ROWS], estimator.predict_proba
    labels = np.ones(len(rows), np.int64)
    effects = what_ifs(predict, rows, labels, replacements(train, np.arange(train.shape[1])))
    reasons, _ = explained(estimator, train, rows, method=method)
    top = reasons[reasons["rank"] <= 3]
    features, weights = np.full((3, len(rows)), -1), np.zeros((3, len(rows)))
    features[top["rank"] - 1, top.row_id], weights[top["rank"] - 1, top.row_id] = top.feature, top.weight
    return np.logical_or(*misleads(effects, floors(predict, train)[labels], features, weights)).mean()


def misled(names=tuple(DATA)) -> Lines:
    """The peer is lime at its defaults."""
    for model in MODELS:
        theirs, ours = ([misled_share(data, model, each) for data in names] for each in ("lime", "shapley"))
        figures = (f"{np.mean(each):.1%} ({max(each):.1%})" for each in (theirs, ours))
        yield f"{model}: rows misled by the top 3, mean (worst)", *figures


def _each(measure, *cases: tuple[str, str]) -> Lines:
    for data, model in cases:
        yield from ((f"{data}, {model}: {what}", *rest) for what, *rest in measure(data, model))


def sampled() -> Lines:
    return _each(black_box, ("breast cancer", "MLP"), ("skewed", "MLP"), ("diabetes", "LightGBM"))


def errors() -> Lines:
    return _each(honesty, ("breast cancer", "MLP"), ("rare and heavy", "MLP"), ("diabetes", "LightGBM"))


def one_row() -> Lines:
    """A warm explainer of 300 trees, beside shap's interventional TreeExplainer on 100 background rows."""
    import shap

    X, y = datasets.make_classification(20_000, 23, n_informative=12, random_state=0)
    table = pd.DataFrame(X).add_prefix("x")
    model = LGBMClassifier(n_estimators=300, verbose=-1, n_jobs=1).fit(table, y)
    rows, seconds = [table.iloc[[number]] for number in range(200)], []
    for explain in (shap.TreeExplainer(model, table).shap_values, limesweep.Explainer(model, table).explain):
        explain(rows[0])
        started = time.process_time()
        for row in rows:
            explain(row)
        seconds.append((time.process_time() - started) / len(rows))
    theirs, ours = seconds
    yield "one row", f"{theirs * 1000:.2f} ms", f"{ours * 1000:.2f} ms: {theirs / ours:.1f}×"


def _file(path: str) -> Lines:
    yield from black_box(path, "MLP")
    yield from honesty(path, "MLP")
    yield from misled([path])


PARTS = {"sampled": sampled, "errors": errors, "misled": misled, "one-row": one_row}


def measure(name: str, _effort) -> Iterator[list[str]]:
    """The lines of a part, or of the file with this `name`."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for line in PARTS[name]() if name in PARTS else _file(name):
            yield [Path(name).name, *line]
