"""`shapley` gives the values of brute force and of shap, and knows how far a sampled one may be off."""

import itertools
import logging
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import limesweep
from limesweep.data.objects import with_rows
from limesweep.methods.converged.sobol import direction_numbers
from limesweep.methods.shapley.background import learn_background
from limesweep.methods.shapley.estimates import Estimates, WalkSampler
from limesweep.methods.shapley.sampler import check_max_samples
from limesweep.methods.shapley.setting import ShapleySetting
from limesweep.records import Batch
from limesweep.spec.limits import MAX_FEATURES
from limesweep.trees.shapley.exact import ExactShapley

RANDOM = np.random.default_rng(0)
TRAIN, ROWS = RANDOM.normal(size=(400, 6)), RANDOM.normal(size=(12, 6))
TARGET = TRAIN[:, 0] * TRAIN[:, 1] + TRAIN[:, 2] - TRAIN[:, 3] > 0


def tangled(x):
    """It has interactions of every order, and never reads its last column."""
    return np.tanh(x[:, 0] * x[:, 1] + x[:, 2] - x[:, 3] * (x[:, 4] > 0))


def brute_force(model, background, rows, groups=None):
    groups = groups or [[column] for column in range(rows.shape[1])]
    values, n = np.zeros((len(rows), len(groups))), len(groups)
    for members in itertools.product([False, True], repeat=n):
        own = np.isin(np.arange(rows.shape[1]), [j for g in itertools.compress(groups, members) for j in g])
        worth = model(np.where(own, rows[:, None], background).reshape(-1, len(own)))
        for feature, is_member in enumerate(members):
            share = 1 / n / math.comb(n - 1, sum(members) - is_member)
            values[:, feature] += (share if is_member else -share) * worth.reshape(len(rows), -1).mean(axis=1)
    return values


def explain(model, train, rows, **keys):
    task = {} if hasattr(model, "fit") else {"task": "regression"}
    return limesweep.Explainer(model, train, **task, **keys).explain(rows)


def true_weights(reasons, truth):
    return truth[reasons.row_id, reasons.feature.str.removeprefix("c").astype(int)]


@pytest.fixture(scope="module")
def boosted():
    return LGBMClassifier(n_estimators=20, num_leaves=8, verbose=-1, n_jobs=1).fit(TRAIN, TARGET)


def test_sampled_weights_are_within_their_errors_and_add_up():
    truth = brute_force(tangled, TRAIN, ROWS)
    runs = [explain(tangled, TRAIN, ROWS, seed=seed, max_samples=4096) for seed in range(5)]

    reasons = pd.concat(runs)
    scores = (reasons.weight - true_weights(reasons, truth)).abs() / reasons.std_error
    assert (scores < 3).mean() > 0.98
    assert scores.mean() > 0.3
    assert set(reasons.feature) == {"c0", "c1", "c2", "c3", "c4"}
    assert reasons.samples_used.max() <= 4096
    np.testing.assert_allclose(reasons.baseline, tangled(TRAIN).mean())
    np.testing.assert_allclose(runs[0].groupby("row_id").weight.sum(), tangled(ROWS) - tangled(TRAIN).mean())


def test_a_group_is_swapped_as_one():
    truth = brute_force(tangled, TRAIN, ROWS[:1], [[0, 4], [1], [2], [3], [5]])[0]

    reasons = explain(tangled, TRAIN, ROWS[:1].round(12), groups={"pair": [0, 4]}).set_index("feature")

    np.testing.assert_allclose(reasons.weight[["pair", "c1", "c2", "c3"]], truth[:4], atol=0.01)
    assert reasons.condition["pair"] == f"c0={ROWS[0, 0]:.7g}, c4={ROWS[0, 4]:.7g}"


@pytest.mark.parametrize("kind", ["rare flag", "flag that only the row wakes", "heavy tail"])
def test_a_few_background_rows_give_no_false_certainty(kind):
    random = np.random.default_rng(1)
    train, row = random.normal(size=(5000, 5)), np.array([[0.0, 1, 1, 1, 9]])
    train[:, 0] = random.pareto(1.1, 5000) if kind == "heavy tail" else np.arange(5000) == 77

    def model(x):
        gate = x[:, 4] > 8 if "wakes" in kind else 1 + np.tanh(x[:, 1] * x[:, 2])
        return (1 if kind == "heavy tail" else 3000) * x[:, 0] * gate + x[:, 1] + 0.5 * x[:, 3]

    truth = brute_force(model, train, row)
    for seed in range(8):
        reasons = explain(model, train, row, seed=seed)
        assert "c0" in set(reasons.feature)
        assert ((reasons.weight - true_weights(reasons, truth)).abs() <= 5 * reasons.std_error + 1e-9).all()


def test_the_errors_of_rare_flags_are_not_fitted_away():
    random = np.random.default_rng(2)
    train = np.hstack([random.random((1000, 2)) < [0.005, 0.02], random.normal(size=(1000, 3))])
    rows = np.hstack([np.zeros((4, 2)), ROWS[:4, :3]])

    def model(x):
        return 1 / (1 + np.exp(-x @ [3, -2, 1, 1, 0] - x[:, 3] * x[:, 4]))

    reasons = pd.concat([explain(model, train, rows, seed=seed) for seed in range(4)])

    flags = reasons[reasons.feature.isin(["c0", "c1"])]
    scores = (flags.weight - true_weights(flags, brute_force(model, train, rows))).abs() / flags.std_error
    assert len(flags) == 32
    assert (scores < 3).mean() > 0.9


def test_a_few_steps_that_agree_by_chance_give_no_false_certainty():
    model = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(TRAIN, TARGET)
    truth = brute_force(lambda x: model.predict_proba(x)[:, 1], TRAIN[:30], ROWS)
    keys = {"background": TRAIN[:30], "scale": "output", "max_samples": 2048}

    reasons = pd.concat([explain(model, TRAIN, ROWS, seed=seed, **keys) for seed in range(4)])

    assert ((reasons.weight - true_weights(reasons, truth)).abs() <= 5 * reasons.std_error + 1e-9).all()


@pytest.mark.parametrize("pair", [(0, 1), (1, 3)])
def test_a_contrast_sharpens_the_difference_of_two_weights(pair):
    train, row, of_column = TRAIN.copy(), np.ones(6), np.array([0, 1, 2, 3, 4, 3])
    train[:, [0, 3]] = train[:, [1]] + 0.2 * train[:, [0, 3]]

    def model(x):
        return 1 / (1 + np.exp(-x[:, :4].sum(axis=1) - x[:, 2] * x[:, 4]))

    truth = brute_force(model, train, row[None], [[0], [1], [2], [3, 5], [4]])[0]
    background = learn_background(train, of_column < 0, of_column, model)
    estimates = Estimates(WalkSampler(train, background, of_column, direction_numbers(6), 1), row, model)
    estimates.grow(np.ones(5, bool), 256)
    before = np.subtract(*estimates.replicates()[0][list(pair)])

    estimates.grow_contrast(pair, 128)
    estimates.grow_contrast(pair, 256)

    replicates = estimates.replicates()[0]
    after = np.subtract(*replicates[list(pair)])
    assert after.std() < before.std() / 3
    assert abs(after.mean() - np.subtract(*truth[list(pair)])) < 3 * after.std() / np.sqrt(len(after) - 1)
    np.testing.assert_allclose(replicates.sum(axis=0), truth.sum())


@pytest.mark.parametrize("n_rows", [1, 3])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_tiny_problems_are_exact(n_rows, n_columns):
    def model(x):
        return np.exp(x.sum(axis=1))

    train, rows = TRAIN[:, :n_columns], ROWS[:2, :n_columns]

    reasons = explain(model, train, rows, background=train[:n_rows])

    np.testing.assert_allclose(
        reasons.weight, true_weights(reasons, brute_force(model, train[:n_rows], rows))
    )


def test_trees_are_exact_and_equal_to_shap(boosted, caplog):
    import shap

    caplog.set_level(logging.INFO, "limesweep")
    peer = shap.TreeExplainer(boosted, shap.maskers.Independent(TRAIN, max_samples=len(TRAIN)))

    reasons = explain(boosted, TRAIN, ROWS)

    np.testing.assert_allclose(reasons.weight, true_weights(reasons, peer.shap_values(ROWS)), atol=1e-6)
    np.testing.assert_allclose(reasons.baseline, peer.expected_value)
    assert (set(reasons.scale), set(reasons.std_error), set(reasons.samples_used)) == ({"margin"}, {0}, {0})
    assert "of the margin are exact" in caplog.text
    pd.testing.assert_frame_equal(explain(boosted, TRAIN, ROWS, seed=9), reasons)


def test_the_probability_of_boosted_trees_is_sampled(boosted):
    truth = brute_force(lambda x: boosted.predict_proba(x)[:, 1], TRAIN, ROWS[:3])

    reasons = explain(boosted, TRAIN, ROWS[:3], scale="output")

    assert reasons.samples_used.min() > 0
    np.testing.assert_allclose(reasons.weight, true_weights(reasons, truth), atol=0.01)


def test_an_exact_explainer_keeps_no_background_row(boosted):
    pickled = pickle.dumps(limesweep.Explainer(boosted, TRAIN))

    assert not any(row.tobytes() in pickled for row in TRAIN)


def test_a_saturated_linear_classifier_keeps_its_digits():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(TRAIN, TARGET)
    rows = ROWS * 1000

    reasons = explain(model, TRAIN, rows)

    truth = (rows - TRAIN.mean(axis=0)) / model[0].scale_ * model[1].coef_
    np.testing.assert_allclose(reasons.weight, true_weights(reasons, truth), rtol=1e-9)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_linear_models_are_exact(n_classes):
    train = np.column_stack([TRAIN[:, :3], TRAIN[:, 3].round().clip(-1, 1) + 1, np.full(400, 1e9 / 7)])
    steps = make_column_transformer((OneHotEncoder(), [3]), (StandardScaler(), [0, 1, 2, 4]))
    model = make_pipeline(steps, LogisticRegression() if n_classes else Ridge())
    model.fit(train, np.digitize(TRAIN[:, :4].sum(axis=1), [0, 1][: n_classes - 1]))
    rows, keys = train[:4], {"categorical": [3], **({"label": 1} if n_classes else {})}

    def margin(x):
        scores = model.decision_function(x) if n_classes else model.predict(x)
        return scores @ [-0.5, 1, -0.5] if n_classes == 3 else scores

    reasons = explain(model, train, rows, groups={"c0": [0, 3]}, **keys)

    truth = brute_force(margin, train, rows, [[0, 3], [1], [2], [4]])
    np.testing.assert_allclose(reasons.weight, true_weights(reasons, truth), atol=1e-9)
    np.testing.assert_allclose(reasons.baseline, margin(train).mean())
    assert set(reasons.feature) == {"c0", "c1", "c2"}
    assert (set(reasons.std_error), set(reasons.samples_used)) == ({0}, {0})


def test_a_margin_that_the_model_lacks_is_refused():
    forest = RandomForestClassifier(3, random_state=0).fit(TRAIN, TARGET)

    with pytest.raises(limesweep.InputError, match=r"^scale: .*RandomForestClassifier has no margin"):
        limesweep.Explainer(forest, TRAIN, scale="margin")
    assert limesweep.Explainer(forest, TRAIN).setting.scale == "output"


@pytest.mark.parametrize("exact", [True, False])
def test_a_direction_filters_before_the_list_is_cut(boosted, exact):
    model = boosted if exact else tangled
    truth = brute_force(lambda x: boosted.predict(x, raw_score=True) if exact else tangled(x), TRAIN, ROWS)

    reasons = explain(model, TRAIN, ROWS, direction="negative", num_features=2)

    assert (true_weights(reasons, truth) < 0).all()
    lengths = np.bincount(reasons.row_id, minlength=len(ROWS))
    assert (lengths >= np.minimum(2, (truth < -0.05 * np.abs(truth).max()).sum(axis=1))).all()


def test_too_few_samples_are_refused_at_once_unless_none_are_needed(boosted, tmp_path):
    refusal = r"max_samples: 64 is too few .* Raise it to 320"
    with pytest.raises(limesweep.InputError, match=refusal):
        limesweep.Explainer(boosted, TRAIN, scale="output", max_samples=64)
    grid = {"method": "shapley", "scale": ["margin", "output"], "max_samples": 64}
    with pytest.raises(limesweep.InputError, match=refusal):
        limesweep.enqueue(boosted, TRAIN, ROWS, grid=grid, db=tmp_path / "few.db")
    with limesweep.connect(tmp_path / "few.db") as results:
        assert results.sql("SELECT * FROM jobs").empty

    assert explain(boosted, TRAIN, ROWS, max_samples=64).samples_used.eq(0).all()
    check_max_samples(ShapleySetting().max_samples, MAX_FEATURES)


@pytest.mark.parametrize("columns", [["age"], ["age", "job"]])
def test_training_data_that_the_model_refuses_is_named_as_the_cause(columns):
    train = pd.DataFrame({"age": TRAIN[:, 0], "job": np.where(TARGET, "nurse", "cook")})[columns]
    encoder = make_column_transformer((OneHotEncoder(), columns[1:]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(train, TARGET)
    train.loc[33, "age"] = np.nan

    with pytest.raises(limesweep.LimesweepError, match=r"Give a background .* NaN"):
        explain(model, train, train[:1])


@pytest.mark.parametrize(("scale", "words"), [(None, "log-odds"), ("output", "in the model's output")])
def test_the_scale_is_said_wherever_weights_are_shown(boosted, scale, words):
    explainer = limesweep.Explainer(boosted, TRAIN, max_samples=512, **({"scale": scale} if scale else {}))
    reasons, name = explainer.explain(ROWS[:1]), scale or "margin"

    assert f"scale={name}" in repr(explainer)
    assert name in repr(reasons) and name in reasons._repr_html_()
    assert words in limesweep.plot(reasons).axes[0].get_xlabel()


def test_inspecting_a_row_says_the_scale(boosted, tmp_path):
    keys = {"grid": {"method": "shapley"}, "seeds": 1, "db": tmp_path / "scale.db", "jobs": 1}
    sweep = limesweep.run(boosted, TRAIN, ROWS[:1], **keys)

    assert "margin" in repr(sweep.inspect(0)) and "margin" in sweep.inspect(0)._repr_html_()
    assert "log-odds" in sweep.plot(0).axes[0].get_xlabel()


def test_a_sweep_stores_grows_verifies_and_serves_it(boosted, tmp_path):
    grid = [{"method": "shapley"}, {"method": "shapley", "scale": ["margin", "output"], "max_samples": 2048}]
    keys = {"name": "own", "db": tmp_path / "own.db", "jobs": 1}
    limesweep.run(boosted, TRAIN, ROWS, grid=grid[0], seeds=1, **keys)

    sweep = limesweep.run(boosted, TRAIN, ROWS, grid=grid, seeds=2, **keys)

    with limesweep.connect(keys["db"]) as results:
        stored = results.sql("SELECT * FROM rankings WHERE seed = 1 ORDER BY setting_id, row_id, rank")
    assert stored.groupby("setting_id").scale.first().tolist() == ["margin", "margin", "output"]
    for (scale, max_samples), own in stored.groupby(["scale", "max_samples"]):
        served = explain(boosted, TRAIN, ROWS, scale=scale, max_samples=max_samples)
        for column in ("feature", "condition", "weight", "std_error"):
            assert served[column].tolist() == own[column].tolist()
    assert sweep.verify()


def test_exact_values_are_computed_once_for_all_seeds(boosted, monkeypatch):
    served = limesweep.Explainer(boosted, TRAIN)
    method, rows, predict, _ = served._served.inputs(with_rows(served.empty_dataset, ROWS))
    counts, values = [], ExactShapley.values
    monkeypatch.setattr(ExactShapley, "values", lambda *given: counts.append(len(given[1])) or values(*given))

    for seed, positions in enumerate([range(8), range(12), range(12)]):
        method.explain(Batch((served.setting,), seed, positions), rows, predict)

    assert counts == [8, 4]
