"""The mean of a feature's steps over the whole background, by regression on control variates."""

import numpy as np

from limesweep.methods.collect import NEGLIGIBLE
from limesweep.methods.ranking import REPLICATES
from limesweep.methods.shapley.background import Background
from limesweep.methods.shapley.walks import Walks
from limesweep.records import Floats, Ints

# How many steps other than 0 each control variate needs: the luck, and then those of the background.
# A rare category has few such steps, and more controls would fit them so closely as to hide all error.
_STEPS_NEEDED = np.array([32, 0, 6, *range(48, 208, 16)])
_FEWEST_NOISY_STRATA = 32


def estimate(steps: Floats, luck: Floats, features: Ints, walks: Walks, background: Background) -> Floats:
    """Replicates of the mean steps, as (estimates, REPLICATES).

    Args:
        steps: (estimates, walks) The measured steps.
        luck: (estimates, walks) What the order is foretold to have added to each. Its true mean is 0.
        features: (estimates, 1 or 2) The feature that each estimate is of, or the two that it contrasts.
        walks: The walks that were taken.
        background: Where they started.
    """
    count = len(walks.drawn)
    spreads = luck.std(axis=1, keepdims=True)
    luck = luck / np.where(spreads > NEGLIGIBLE, spreads, np.inf)
    controls, known_means = background.controls(features, walks.drawn)
    controls = np.concatenate([luck[:, None], controls], axis=1)
    controls *= (np.count_nonzero(steps, axis=1)[:, None] >= _STEPS_NEEDED[: controls.shape[1]])[:, :, None]
    known_means = np.column_stack([np.zeros(len(features)), known_means])

    weighted = controls * walks.weights
    pulls = np.linalg.pinv(weighted @ controls.swapaxes(1, 2), rcond=1e-10, hermitian=True) @ weighted
    slopes = (pulls @ steps[:, :, None])[:, :, 0]
    residuals = steps - (slopes[:, None] @ controls)[:, 0]
    # The jackknife: by how much each mean would move without a walk. A fit hides the errors that it leans on.
    leverages = np.einsum("fcw,fcw->fw", controls, pulls)
    moves = residuals * (known_means[:, None] @ pulls)[:, 0] / np.maximum(1 - leverages, 1e-6)

    # The difference between a stratum's two walks varies as their sum does, but has the mean 0.
    strata = (walks.uniforms * (count // 2)).astype(np.int64)
    signs = np.zeros((count, REPLICATES))
    signs[np.arange(count), strata % REPLICATES] = np.resize([1.0, -1.0], count)
    noise = moves @ signs * (REPLICATES * _allowance(moves))
    return (slopes * known_means).sum(axis=1, keepdims=True) + noise - noise.mean(axis=1, keepdims=True)


def unseen_errors(steps: Floats, walks: Walks) -> Floats:
    """For each feature, what one more of its `steps` would add, if few strata of the `walks` show any noise.

    The two walks of a stratum may agree by chance, where a category is rare or the background is small.
    """
    by_stratum = steps[:, np.argsort(walks.uniforms)]
    agree = np.isclose(by_stratum[:, ::2], by_stratum[:, 1::2], atol=0)
    one_step = np.abs(steps * walks.weights).mean(axis=1) / np.maximum(np.count_nonzero(steps, axis=1), 1)
    return np.where((~agree).sum(axis=1) < _FEWEST_NOISY_STRATA, one_step, 0.0)


def _allowance(moves: Floats) -> Floats:
    """The factor for an error that rests on few walks, as Student's t has for few degrees of freedom."""
    largest = np.abs(moves).max(axis=1, keepdims=True)
    squares = (moves / np.where(largest > 0, largest, 1)) ** 2
    total = np.maximum(squares.sum(axis=1, keepdims=True), 1)
    return 1 + 2 * (squares**2).sum(axis=1, keepdims=True) / total**2
