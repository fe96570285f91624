"""Drawing the samples that lime would draw, from the same random numbers in the same order."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limesweep.methods.collect import finite_outputs
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.lime.kernels import mismatches
from limesweep.methods.lime.kernels import sampling as kernels
from limesweep.methods.lime.setting import Draw
from limesweep.methods.normal import normal_quantiles
from limesweep.records import Floats, Predict


@dataclass(frozen=True)
class Neighbourhood:
    """Samples that the model has scored.

    Attributes:
        codes: (features, samples) What the surrogate compares.
        outputs: (classes, samples) The model's outputs.
        largest_outputs: (classes,) The largest of their sizes.
    """

    codes: Floats
    outputs: Floats
    largest_outputs: Floats

    @cached_property
    def digits(self) -> mismatches.Words:
        """The codes in binary, where every feature is an indicator."""
        return mismatches.pack_codes(self.codes, int(self.codes.max(initial=0)).bit_length())


class Samples(NamedTuple):
    """Drawn samples, without sample 0, which is the explained row itself.

    Attributes:
        values: (features, samples) What the model gets.
        codes: (features, samples) What the surrogate compares: a level's code, else the standardised value.
    """

    values: Floats
    codes: Floats

    def scored(self, predict: Predict) -> Neighbourhood:
        """These samples with the outputs of `predict`."""
        outputs = np.ascontiguousarray(finite_outputs(predict, self.values.T).T)
        return Neighbourhood(self.codes, outputs, np.abs(outputs).max(axis=1))


class Sampler:
    """Lime's stream of samples under one seed.

    Args:
        distribution: What to draw from.
        draw: How many samples to draw, and around what.
        seed: Starts the stream.
    """

    def __init__(self, distribution: SamplingDistribution, draw: Draw, seed: int) -> None:
        self._distribution, self._draw, self._seed = distribution, draw, seed

    @cached_property
    def random_state(self) -> np.random.RandomState:
        """The place in the stream. Making it is slow, and a batch whose samples are kept needs none."""
        random_state = np.random.RandomState()
        self._start(random_state)
        return random_state

    def restart(self) -> None:
        """Go back to the start of the stream."""
        self._start(self.random_state)

    def _start(self, random_state: np.random.RandomState) -> None:
        random_state.seed(self._seed)
        # Each of the entropy discretizer's trees takes one seed for scikit-learn's splitter.
        random_state.randint(0, 2**31 - 1, self._distribution.seeds_taken)

    def draw(self, row: Floats) -> Samples:
        """The stream's next samples. They depend on `row` only if numbers are drawn around it."""
        distribution, num_samples = self._distribution, self._draw.num_samples
        shape = len(row), num_samples - 1
        samples = Samples(np.empty(shape), np.empty(shape))
        if not distribution.discretized:
            # Lime draws normals for sample 0 and for categories too, and then overwrites them.
            normals = self.random_state.standard_normal((num_samples, len(row)))
            centre = distribution.mean
            if self._draw.around_row:
                centre = np.where(np.isnan(row), distribution.mean, row)
            kernels.spread_normals(normals, centre, distribution.mean, distribution.scale, *samples)
        if distribution.indicator.any():
            _draw_indicators(self.random_state, distribution, num_samples, samples)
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
