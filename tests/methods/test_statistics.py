"""Our statistics against those of lime's own explainer."""

from dataclasses import replace
from typing import get_args

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from limesweep.methods.bins import fit_bins
from limesweep.methods.lime.explainers import StockExplainers
from limesweep.methods.lime.setting import LimeSetting
from limesweep.settings import Discretizer
from random_problems import random_problem


@settings(max_examples=60)
@given(
    st.integers(0, 2**32 - 1), st.sampled_from(get_args(Discretizer)), st.booleans(), st.sampled_from("CF")
)
def test_the_distribution_and_the_bins_are_lime_s_to_the_bit(seed, discretizer, gaps, order):
    statistics = random_problem(seed, gaps=gaps).prepared.statistics
    classes = np.random.default_rng(seed).integers(0, 3, len(statistics.train))
    statistics = replace(statistics, train=np.array(statistics.train, order=order), classes=classes)
    setting = LimeSetting(kernel_width=1.0, discretizer=discretizer)
    lime = StockExplainers(statistics).explainer(setting, row_has_gaps=False)

    ours = statistics.distribution(discretizer)

    assert_array_equal([ours.mean, ours.scale], [lime.scaler.mean_, lime.scaler.scale_])
    assert np.flatnonzero(ours.indicator).tolist() == sorted(lime.feature_values)
    for feature, codes in lime.feature_values.items():
        levels = slice(*ours.first_level[feature : feature + 2])
        shares = np.cumsum(lime.feature_frequencies[feature])
        assert_array_equal([ours.code[levels], ours.cumulative_share[levels]], [codes, shares / shares[-1]])
        if feature in statistics.numeric:
            theirs = lime.discretizer
            assert (
                ours.bin_tops[feature, : ours.bin_counts[feature] - 1].tolist() == theirs.maxs[feature][:-1]
            )
            drawn = ours.spread[levels] > 0
            numbers = np.array(codes, int)[drawn]
            assert_array_equal(ours.value[levels][drawn], np.array(theirs.means[feature])[numbers])
            assert_array_equal(ours.spread[levels][drawn], np.array(theirs.stds[feature])[numbers])


def test_a_cut_at_zero_has_the_sign_that_lime_shows():
    for seed in range(40):
        column = np.random.default_rng(seed).normal(size=1001).round()  # both 0 and -0
        cuts = np.unique(np.percentile(column, [25, 50, 75]))
        assert fit_bins("quartile", column, None).ends[1:-1].tobytes() == cuts.tobytes()
