import numpy as np
from scipy.special import ndtri

from limesweep.methods.normal import normal_quantiles


def test_normal_quantiles_are_scipy_s_far_into_the_tails():
    tails = np.geomspace(1e-200, 0.5, 2000)
    shares = np.concatenate([np.random.default_rng(0).random(20_000), tails, 1 - tails[tails > 1e-16]])

    np.testing.assert_allclose(normal_quantiles(shares), ndtri(shares), rtol=4e-15)
