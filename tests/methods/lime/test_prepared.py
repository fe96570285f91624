"""The fast engine against stock lime, on arrays."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lime.lime_base import LimeBase
from scipy.stats import truncnorm

from limesweep.methods.kernel_setting import Metric, Selection
from limesweep.methods.lime.kernels.lasso import select_on_lasso_path
from limesweep.records import Batch, Quality
from limesweep.settings import Discretizer, Seeding
from random_problems import audit, explain, problem_of, random_problem, setting_for

draws = st.fixed_dictionaries(
    {
        "num_samples": st.sampled_from([8, 60, 400, 1100]),
        "discretizer": st.sampled_from(get_args(Discretizer)),
        "sample_around_instance": st.booleans(),
    }
)
fits = st.fixed_dictionaries(
    {
        "multiplier": st.sampled_from([0.05, 0.1, 0.25, 0.5, 1, 4]),
        "feature_selection": st.sampled_from(get_args(Selection)),
        "num_features": st.sampled_from([1, 3, 7, 10]),
        "distance_metric": st.sampled_from(get_args(Metric)),
        "ridge_alpha": st.sampled_from([0.01, 1.0, 30.0]),
    }
)
seeds = st.integers(0, 2**32 - 1)
seedings = st.sampled_from(get_args(Seeding))


@settings(max_examples=150)
@given(seeds, seedings, st.booleans(), draws, st.lists(fits, min_size=1, max_size=2))
def test_every_combination_of_options_is_the_same_as_stock_lime(seed, seeding, gaps, draw, fits):
    problem = random_problem(seed, seeding=seeding, gaps=gaps)
    batch = Batch(tuple(setting_for(problem, **draw, **fit) for fit in fits), seed, range(3))

    outcome = explain(problem, batch)

    assert not any(outcome.errors)
    assert not any(audit(problem, batch, outcome.explanations))


@pytest.mark.parametrize("n_features", [7, 8, 63, 64, 65, 130])
def test_many_binned_features_and_categories_that_no_sample_has_are_the_same_as_stock_lime(n_features):
    rng = np.random.default_rng(n_features)
    table, coefficients = rng.normal(size=(102, n_features)), rng.normal(size=n_features) / n_features
    table[:, -1] = [*rng.integers(0, 3, 100), 3, 4]
    problem = problem_of(
        table[:100], table[100:], lambda x: np.tanh(x @ coefficients)[:, None], categorical=[n_features - 1]
    )
    chosen = [
        setting_for(problem, multiplier, num_samples=333, feature_selection=selection, num_features=5)
        for multiplier, selection in [(0.2, "highest_weights"), (1, "none"), (0.5, "lasso_path")]
    ]
    batch = Batch(tuple(chosen), 1, range(2))

    assert not any(audit(problem, batch, explain(problem, batch).explanations))


def test_the_lasso_path_is_lime_s_where_features_leave_it_and_where_it_ends_early():
    rng, n_with_drops, n_cut_short = np.random.default_rng(0), 0, 0
    for _ in range(150):
        design = rng.normal(size=(40, 9)) @ (np.eye(9) + rng.normal(size=(9, 9)))
        outputs = (design @ rng.normal(size=9) + rng.normal(size=40)) * 10 ** rng.uniform(-9, 0)
        table = np.column_stack([design, outputs, np.zeros((40, 6))])
        table -= table.mean(axis=0)
        on_path = LimeBase.generate_lars_path(table[:, :9], table[:, 9])[1] != 0
        n_with_drops += (on_path[:, :-1] & ~on_path[:, 1:]).any()
        n_cut_short += not on_path[:, -1].all()
        wanted, chosen, lengths = int(rng.integers(1, 10)), np.zeros((1, 9), int), np.zeros(1, int)

        select_on_lasso_path(np.triu(table.T @ table)[None], 40, wanted, chosen, lengths)

        expected = LimeBase(None).feature_selection(design, outputs, np.ones(40), wanted, "lasso_path")
        assert chosen[0, : lengths[0]].tolist() == list(expected)
    assert min(n_with_drops, n_cut_short) > 20


@settings(max_examples=25)
@given(seeds, seedings, draws, st.lists(fits, min_size=2, max_size=3))
def test_a_result_is_the_same_to_the_bit_in_any_batch(seed, seeding, draw, fits):
    problem = random_problem(seed, seeding=seeding)
    chosen = tuple(setting_for(problem, **draw, **fit) for fit in fits)
    together = explain(problem, Batch(chosen, seed, range(3)))

    for setting, lists in zip(chosen, together.explanations, strict=True):
        problem = random_problem(seed, seeding=seeding)
        [alone] = explain(problem, Batch((setting,), seed, range(2, 3))).explanations
        length = alone.lengths[0]
        assert alone.features[0].tolist() == lists.features[2, :length].tolist()
        assert alone.weights[0].tolist() == lists.weights[2, :length].tolist()
        assert alone.diagnostics[0].tolist() == lists.diagnostics[2].tolist()


@pytest.mark.parametrize("discretizer", get_args(Discretizer))
def test_either_engine_goes_on_from_the_other_s_checkpoint(discretizer):
    problem = random_problem(4, seeding="sequential")
    setting = (setting_for(problem, discretizer=discretizer, num_samples=101),)
    [whole] = explain(problem, Batch(setting, 7, range(3)), "lime").explanations

    for first, second in (("fast", "lime"), ("lime", "fast")):
        checkpoint = explain(problem, Batch(setting, 7, range(1)), first).checkpoint
        [rest] = explain(problem, Batch(setting, 7, range(2, 3), checkpoint), second).explanations
        np.testing.assert_allclose(rest.weights[0], whole.weights[2], atol=1e-9)


def test_kernels_that_were_just_compiled_give_the_bits_that_cached_ones_give(tmp_path):
    script = """if True:
        from limesweep.records import Batch
        from random_problems import explain, random_problem, setting_for
        for problem in map(random_problem, range(12)):
            for name in ("quartile", "none"):
                setting = setting_for(problem, num_samples=777, num_features=7, discretizer=name)
                print(explain(problem, Batch((setting,), 1, range(3))).explanations[0].weights.tolist())
    """
    place = {"cwd": Path(__file__).parents[2], "env": {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}}

    fresh, cached = (subprocess.check_output([sys.executable, "-c", script], **place) for _ in range(2))

    assert fresh == cached


def linear_problem(coefficients):
    train = np.random.default_rng(0).normal(size=(20_000, len(coefficients)))
    return problem_of(train, train[:2].copy(), lambda samples: (samples @ coefficients)[:, None])


def test_a_linear_model_s_weights_reach_garreau_and_von_luxburg_s_limit():
    coefficients = np.array([3.0, -2.0, 1.0, 0.5])
    problem = linear_problem(coefficients)
    setting = setting_for(problem, num_samples=400_000)

    [lists] = explain(problem, Batch((setting,), 1, range(1))).explanations

    limits = []
    for column, coefficient in zip(problem.prepared.statistics.train.T, coefficients, strict=True):
        edges = np.quantile(column, np.linspace(0, 1, 5))
        bins = np.searchsorted(edges[1:-1], column)
        means = []
        for number in range(4):
            mean, std = column[bins == number].mean(), column[bins == number].std()
            means.append(
                truncnorm.mean((edges[number] - mean) / std, (edges[number + 1] - mean) / std, mean, std)
            )
        limits.append(coefficient / 3 * sum(means[bins[0]] - other for other in means))
    np.testing.assert_allclose(
        lists.weights[0], np.array(limits)[lists.features[0]], atol=0.02 * max(map(abs, limits))
    )


@pytest.mark.parametrize("engine", ["fast", "lime"])
@pytest.mark.parametrize(
    ("coefficient", "multiplier", "quality"),
    [(1, 1, Quality.OK), (1, 0.12, Quality.STARVED), (1, 0.01, Quality.EMPTY), (0, 1, Quality.EMPTY)],
)
def test_quality(engine, coefficient, multiplier, quality):
    problem = linear_problem(np.full(10, float(coefficient)))
    batch = Batch((setting_for(problem, multiplier, discretizer="none", num_samples=2000),), 1, range(1))

    outcome = explain(problem, batch, engine)

    assert outcome.explanations[0].quality.tolist() == [quality]


@pytest.mark.parametrize("selection", ["highest_weights", "forward_selection", "lasso_path"])
def test_the_audit_notices_wrong_weights_features_order_and_diagnostics(selection):
    problem = linear_problem(np.array([3.0, -2.0, 1.0, 0.5, 0.1]))
    setting = setting_for(
        problem, discretizer="none", num_samples=300, num_features=2, feature_selection=selection
    )
    batch = Batch((setting,), 1, range(1))
    [right] = explain(problem, batch).explanations
    [longer] = explain(problem, replace(batch, settings=(replace(setting, num_features=3),))).explanations

    def complaint(**changes):
        return str(audit(problem, batch, [replace(right, **changes)])[0].get(0, ""))

    assert complaint() == ""
    assert "weight differs" in complaint(weights=right.weights * (1 + 1e-8))
    assert "selected" in complaint(features=np.array([[right.features[0, 0], 4]]))
    assert "selected" in complaint(features=longer.features, weights=longer.weights, lengths=longer.lengths)
    assert "order" in complaint(features=right.features[:, ::-1], weights=right.weights[:, ::-1])
    assert "intercept" in complaint(diagnostics=right.diagnostics + 0.01)
    assert "marked empty" in complaint(quality=np.array([Quality.EMPTY]))
