"""Drawing the samples that lime would draw, from the same random numbers in the same order."""

from typing import NamedTuple

import numpy as np

from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.lime.kernels import sampling as kernels
from limesweep.methods.normal import normal_quantiles
from limesweep.records import Floats


class Samples(NamedTuple):
    """Both are (features, samples). Sample 0, which is the explained row itself, is left out."""

    values: Floats  # for the model
    codes: Floats  # for the surrogate: a level's code, else the standardised value


def start_stream(random_state: np.random.RandomState, seed: int, distribution: SamplingDistribution) -> None:
    random_state.seed(seed)
    # Each of the entropy discretizer's trees takes one seed for scikit-learn's splitter.
    random_state.randint(0, 2**31 - 1, distribution.seeds_taken)


def draw_samples(
    random_state: np.random.RandomState,
    distribution: SamplingDistribution,
    num_samples: int,
    around: Floats | None = None,
) -> Samples:
    """Numbers are centred on the row `around`, or else on the training mean."""
    n_features = len(distribution.indicator)
    samples = Samples(np.empty((n_features, num_samples - 1)), np.empty((n_features, num_samples - 1)))
    if not distribution.discretized:
        # Lime draws normals for sample 0 and for categories too, and then overwrites them.
        normals = random_state.standard_normal((num_samples, n_features))
        centre = (
            distribution.mean if around is None else np.where(np.isnan(around), distribution.mean, around)
        )
        kernels.spread_normals(normals, centre, distribution.mean, distribution.scale, *samples)
    if distribution.indicator.any():
        _draw_indicators(random_state, distribution, num_samples, samples)
    return samples


def _draw_indicators(
    random_state: np.random.RandomState,
    distribution: SamplingDistribution,
    num_samples: int,
    samples: Samples,
) -> None:
    features = np.flatnonzero(distribution.indicator)
    levels, further = kernels.pick_levels(
        random_state.random_sample((len(features), num_samples)),
        features,
        distribution.first_level,
        distribution.cumulative_share,
        distribution.spread,
    )
    shares = random_state.random_sample(further)
    kernels.confine_to_bins(
        shares, levels, distribution.spread, distribution.mass_below, distribution.mass_within
    )
    deviates = normal_quantiles(shares)
    kernels.place_levels(
        levels, features, deviates, distribution.code, distribution.value, distribution.spread, *samples
    )
