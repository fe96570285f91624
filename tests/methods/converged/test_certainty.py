"""`converged` is never certain without cause. Each limit here is known in closed form."""

import numpy as np
import pytest

from exact_limits import Case
from limesweep.errors import InputError
from limesweep.methods.converged import Converged, pool


def by_feature(lists, name):
    return np.take_along_axis(getattr(lists, name), np.argsort(lists.features, axis=1), axis=1)


def normal(rows, features):
    table = np.random.default_rng(0).normal(size=(rows, features))
    return (table - table.mean(axis=0)) / table.std(axis=0)


def test_a_flag_that_is_nearly_always_1_has_its_weight():
    train = np.column_stack([normal(1000, 2), np.arange(1000) % 10 > 0])
    case = Case(train, lambda samples: np.tanh(samples[:, :1]) + 3 * (samples[:, 2:] == 1))
    lists = case.explain(case.setting(max_samples=2**15), train[:2])
    assert by_feature(lists, "weights")[:, 2] == pytest.approx([-3, 3], abs=0.01)


def test_a_feature_that_the_model_never_reads_is_no_adverse_reason():
    train, slopes = normal(1000, 8), np.array([[1.2], [0.9], [-0.8], [-0.6]])
    case = Case(train, lambda samples: np.tanh(samples[:, :4] @ slopes))
    lists = case.explain(case.setting(direction="positive", max_samples=2**15), train[:100])
    listed = lists.features[np.arange(lists.features.shape[1]) < lists.lengths[:, None]]
    assert np.mean(listed >= 4) < 0.01
    assert len(listed) > 150


def test_a_direction_needs_a_discretizer():
    setting = Case(normal(9, 2), np.tanh).setting(direction="positive", discretizer="none")
    with pytest.raises(InputError, match=r"^direction: .*slope"):
        Converged().check(setting, 2)


def test_pairs_that_met_no_rare_case_are_not_taken_for_certain():
    train = np.column_stack([normal(8000, 5), np.arange(8000) % 400])
    cuts = np.quantile(train[:, :5], 0.75, axis=0)

    def risk(samples):
        return ((samples[:, :5] > cuts).all(axis=1) * np.where(samples[:, 5] == 3, 1, 0.02))[:, None]

    case = Case(train, risk, categorical=[5])
    setting = case.setting(max_samples=2**18)
    gain = np.exp(0.5 / setting.kernel_width**2)
    limit = 0.98 * (gain / (gain + 3)) ** 5
    for seed in range(6):
        lists = case.explain(setting, np.array([[2.0, 2, 2, 2, 2, 3]]), seed)
        weight, error = (by_feature(lists, name)[0, 5] for name in ("weights", "std_errors"))
        assert abs(weight - limit) < 5 * error < 3 * limit


def test_standard_errors_hold_for_a_heavy_tail():
    train, slopes = normal(1000, 6), np.linspace(1.7, 0.5, 6)
    case = Case(train, lambda samples: np.exp(samples @ slopes)[:, None])
    setting = case.setting(discretizer="none", sample_around_instance=True, max_samples=2**15)
    variance = setting.kernel_width**2 / (1 + setting.kernel_width**2)
    limit = slopes * np.exp(slopes @ train[0] + variance * (slopes @ slopes) / 2)
    prepared = Converged().prepare(case, [setting])
    by_seed = [case.explain(setting, train[:1], seed, prepared) for seed in range(40)]
    within = [
        abs(by_feature(each, "weights") - limit) < 3 * by_feature(each, "std_errors") for each in by_seed
    ]
    assert np.mean(within) > 0.96


@pytest.mark.parametrize("factor", [1e-250, 1e250])
def test_standard_errors_hold_at_any_scale(factor):
    train = normal(500, 3)
    plain, scaled = (
        Case(train, lambda samples, unit=unit: unit * np.tanh(samples.sum(axis=1, keepdims=True)))
        for unit in (1, factor)
    )
    expected, found = (each.explain(plain.setting(max_samples=4096), train[:3]) for each in (plain, scaled))
    assert found.std_errors / factor == pytest.approx(expected.std_errors, rel=1e-3)


def test_a_pool_with_too_many_sums_serves_its_classes_in_turns(monkeypatch):
    train = np.column_stack([normal(400, 2), np.arange(400) % 20])
    case = Case(train, lambda samples: np.tanh(samples @ normal(3, 6) / 9), categorical=[2], label=4)
    setting = case.setting(max_samples=8192)
    expected = case.explain(setting, train[:3])

    monkeypatch.setattr(pool, "_SUMS_BYTES", 2**15)
    prepared = Converged().prepare(case, [setting])
    assert case.explain(setting, train[:3], prepared=prepared).weights == pytest.approx(expected.weights)
    kept, _ = prepared.shared_samples("quartile", 8192, 1, 4, case.predict)
    assert kept.means.nbytes <= 2**15
    assert len(kept.outputs) < 6

    monkeypatch.setattr(pool, "_SUMS_BYTES", 2**10)
    assert "Merge rare categories" in case.outcome(setting, train[:1]).errors[0][0]
