"""Converged explanations against LIME's exact limit, and against lime at millions of samples."""

from functools import cache
from itertools import cycle, product

import numpy as np
import pytest
from scipy.special import expit

from exact_limits import (
    POLYNOMIAL,
    Case,
    Polynomial,
    Tally,
    awkward_table,
    forest_case,
    polynomial_case,
)
from limesweep.records import Batch
from random_problems import explain, problem_of, setting_for

SAMPLING = {
    "quartile": {},
    "decile": {"discretizer": "decile"},
    "entropy": {"discretizer": "entropy"},
    "none": {"discretizer": "none"},
    "around": {"discretizer": "none", "sample_around_instance": True},
}
SELECTIONS = ("highest_weights", "forward_selection", "lasso_path", "none")
CASES = {
    "polynomial": cache(polynomial_case),
    "classifier": cache(lambda: forest_case(classes=3)),
    "regressor with gaps": cache(lambda: forest_case(classes=0, gaps=True)),
}


def tally(case, setting, rows, seed=1):
    return Tally().add(case.explain(setting, rows, seed), case.limits(setting, rows), setting)


@pytest.mark.parametrize("name", CASES)
def test_weights_and_their_errors_match_the_exact_limit(name):
    case, all_runs = CASES[name](), Tally()
    runs = zip(product(SAMPLING.values(), (0.1, 0.3, 1, 4)), cycle(SELECTIONS[1:] + SELECTIONS), strict=False)
    for seed, ((sampling, multiplier), selection) in enumerate(runs):
        keys = {"feature_selection": selection, "num_features": 6, "max_samples": 2**17, **sampling}
        run = tally(case, case.setting(multiplier, **keys), case.train[3 * seed :][:3], seed)
        assert run.shares().within_2_percent >= 0.9, (multiplier, keys)
        all_runs.entries += run.entries
    shares = all_runs.shares()
    assert min(shares.within_2_percent, shares.within_3_errors) >= 0.97
    assert 0.55 <= shares.within_1_error <= 0.78
    assert shares.settled >= 0.7
    assert shares.wrongly_settled <= 0.002


@pytest.mark.parametrize("selection", SELECTIONS[:3])
def test_each_selection_method_takes_its_own_features(selection):
    case = CASES["polynomial"]()
    setting = case.setting(discretizer="none", feature_selection=selection, num_features=4, max_samples=2**16)
    rows = case.train[:10]
    lists = case.explain(setting, rows)
    sure = lists.settled.all(axis=1)
    best = np.array([np.argsort(-limit.scores(selection))[:4] for limit in case.limits(setting, rows)])
    assert sure.sum() >= 7
    assert (np.sort(lists.features[sure]) == np.sort(best[sure])).all()


@pytest.mark.parametrize("multiplier", [0.1, 1])
@pytest.mark.parametrize("discretizer", ["quartile", "none"])
def test_rare_and_unseen_values_get_their_weights(discretizer, multiplier):
    train = awkward_table()
    train[:, 6] = np.minimum(train[:, 6], 2)
    train[0, 6] = 3  # once in 1,500 rows
    case = Case(train, POLYNOMIAL.predict, POLYNOMIAL, categorical=[6, 7, 8])
    rows = train[:3].copy()
    rows[1, 6], rows[2, 7] = 9, 1
    setting = case.setting(multiplier, discretizer=discretizer, feature_selection="none", max_samples=2**17)
    shares = tally(case, setting, rows).shares()
    assert shares.within_2_percent == 1
    assert shares.within_3_errors >= 0.9


def test_a_gap_that_training_never_had_gets_its_weight():
    case = CASES["classifier"]()
    rows = case.train[:2].copy()
    rows[:, 0] = np.nan
    setting = case.setting(feature_selection="none")
    assert all(abs(limit.weights[0]) > 0.01 for limit in case.limits(setting, rows))
    assert tally(case, setting, rows).shares().within_2_percent == 1


@pytest.mark.parametrize(
    "keys", [{}, {"multiplier": 0.1}, SAMPLING["around"]], ids=["shared", "pairs", "own"]
)
def test_real_ties_stay_unsettled(keys):
    column = np.random.default_rng(0).normal(size=(400, 1))
    case = Case(np.tile(column, 4), lambda samples: np.tanh(samples @ [[2.0], [1.0], [1.0], [0.0]]))
    setting = case.setting(max_samples=2**15, **keys)
    settled = np.array([case.explain(setting, np.full((1, 4), 0.9), seed).settled[0] for seed in range(40)])
    assert settled[:, 0].all()
    assert settled[:, [1, 3]].sum() <= 1  # two equal weights, and a weight of 0 with nothing after it


def test_many_features():
    model = Polynomial({(0,): 1.0, (700,): -0.7, (1499,): 0.4, (3, 4): 1.0})
    case = Case(np.random.default_rng(0).normal(1, 1, (40, 1500)), model.predict, model)
    setting = case.setting(discretizer="none", num_features=5, max_samples=2**13)
    assert tally(case, setting, case.train[:2]).shares().within_2_percent == 1


def test_no_idle_feature_moves_with_the_strong_ones():
    """In Sobol's later dimensions some would, and their weights would be far noisier than the others'."""
    train = np.random.default_rng(0).normal(size=(200, 300))
    case = Case(train, lambda samples: np.tanh(samples[:, :6].sum(axis=1, keepdims=True)))
    errors = case.explain(case.setting(feature_selection="none", max_samples=2**13), train[:1]).std_errors
    assert errors.max() < 2 * np.median(errors)


def smooth(samples):
    score = samples @ [1.0, -0.7, 0.2, 0.45] + 0.5 * samples[:, 0] * samples[:, 2]
    return np.column_stack([expit(-score), expit(score)])


@pytest.mark.parametrize(
    ("engine", "predict", "multiplier", "keys"),
    [
        ("lime", smooth, 1, {"discretizer": "none", "feature_selection": "highest_weights"}),
        ("fast", smooth, 0.5, {"feature_selection": "forward_selection"}),
        ("fast", smooth, 4, {"discretizer": "entropy", "feature_selection": "none"}),
        ("fast", lambda samples: 50 * smooth(samples)[:, 1:], 1, {"discretizer": "decile"}),
        ("fast", smooth, 0.5, {**SAMPLING["around"], "feature_selection": "lasso_path"}),
    ],
)
def test_lime_tends_to_it(engine, predict, multiplier, keys):
    rng = np.random.default_rng(3)
    train = np.column_stack([rng.normal(size=(300, 3)), rng.choice(3, 300, p=[0.6, 0.3, 0.1])])
    problem = problem_of(train, train[:1], predict, categorical=[3])
    settings = [
        setting_for(problem, multiplier, num_features=3, **keys, **own)
        for own in ({"num_samples": 1_000_000}, {"method": "converged"})
    ]
    lime, ours = (
        explain(problem, Batch((setting,), 1, range(1)), name).explanations[0]
        for setting, name in zip(settings, (engine, "fast"), strict=True)
    )
    largest = abs(lime.weights[0, 0])
    assert ours.features.tolist() == lime.features.tolist()
    assert ours.weights == pytest.approx(lime.weights, abs=0.015 * largest)
    assert ours.diagnostics[0, [0, 2]] == pytest.approx(lime.diagnostics[0, [0, 2]], abs=0.03 * largest)
    assert ours.diagnostics[0, 1] == pytest.approx(lime.diagnostics[0, 1], abs=0.02)
