"""Ranking from replicates alone, as any sampled method uses it."""

import numpy as np
from scipy.stats import sem

from limesweep.methods.collect import Collector
from limesweep.methods.ranking import REPLICATES, Rules, rank
from limesweep.settings import Setting


def ranked(weights, noises, length):
    """One row's slots, and its features in doubt."""
    noise = np.random.default_rng(0).normal(size=(1, len(weights), REPLICATES))
    noise -= noise.mean(axis=2, keepdims=True)
    replicates = np.array(weights)[:, None] + np.array(noises)[:, None] * noise
    setting = Setting(method="any", num_features=length)
    slots = Collector(setting, len(weights), range(1), with_errors=True).slots(range(1))
    shape = (1, len(weights))
    rules = Rules(np.array([length]), np.ones(shape), np.zeros(shape, bool), 0, 0.01, np.zeros(shape))
    in_doubt = rank(replicates, rules, np.array([0]), np.array([0]), slots)
    np.testing.assert_allclose(slots.std_errors[0], sem(replicates[0, slots.features[0]], axis=1))
    return slots, np.flatnonzero(in_doubt[0]).tolist()


def test_weights_that_are_far_apart_are_settled():
    slots, in_doubt = ranked([1.0, -3.0, 2.0], [1e-3] * 3, length=2)

    assert slots.features.tolist() == [[1, 2]]
    assert slots.settled.all()
    assert in_doubt == []


def test_a_sure_tie_is_not_settled_and_needs_no_more_samples():
    slots, in_doubt = ranked([2.0, -2.0, 1.0], [1e-3] * 3, length=3)

    assert slots.settled.tolist() == [[False, True, True]]
    assert in_doubt == []


def test_a_noisy_feature_outside_the_list_is_in_doubt():
    _, in_doubt = ranked([3.0, 1.0, 0.5], [1e-3, 1e-3, 10.0], length=1)

    assert in_doubt == [2]
