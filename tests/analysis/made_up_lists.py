"""Lists drawn as noisy weights, whose truth is known."""

import numpy as np

from limesweep.store.queries.lists import Lists


def noisy_lists(random, weights, n_seeds, noise=1.0, *, shared=False, k=3):
    """`weights` is (rows, features). With `shared`, each seed gives all rows the same noise."""
    shape = (n_seeds, 1 if shared else len(weights), weights.shape[1])
    drawn = weights + np.reshape(noise, (-1, 1)) * random.normal(size=shape)
    features = np.argsort(-abs(drawn))[..., :k].transpose(2, 0, 1).astype(np.int16)
    return Lists(features, np.zeros(drawn.shape[:2], np.int8), settled=np.zeros(features.shape, bool))
