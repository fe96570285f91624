"""One row's sampled Shapley values, from the steps of single features and of contrasts."""

from typing import NamedTuple

import numpy as np

from limesweep.methods.collect import NEGLIGIBLE, SURE
from limesweep.methods.converged.sobol import Directions
from limesweep.methods.ranking import REPLICATES, scale_of
from limesweep.methods.shapley.background import Background
from limesweep.methods.shapley.draws import WalkSequence
from limesweep.methods.shapley.regression import estimate, unseen_errors
from limesweep.methods.shapley.surrogate import linked, luck_of_order
from limesweep.methods.shapley.walks import Score, contrast_steps, mean_steps
from limesweep.records import Bools, Floats, Ints

FEWEST_MOVES = 48  # steps other than 0, below which a standard error is itself in doubt
_FLOAT32 = 1e-6  # of the largest output


class WalkSampler:
    """What all rows share, for one output under one seed.

    Args:
        rows: The encoded background.
        background: What was learnt about it, for that output.
        of_column: The feature of each column.
        directions: Sobol's numbers, for one dimension more than there are features.
        seed: Decides the walks.
    """

    def __init__(
        self, rows: Floats, background: Background, of_column: Ints, directions: Directions, seed: int
    ) -> None:
        self.rows, self.background, self.of_column, self.seed = rows, background, of_column, seed
        self.baseline = float(background.outputs.mean())
        self.n_features = len(background.effects)
        self.for_features = WalkSequence(background, directions, seed, 0)
        self.for_contrasts = WalkSequence(background, directions, seed, 1)


class _Contrast(NamedTuple):
    measured: Floats  # (2, walks) The steps, and their luck
    replicates: Floats


class Estimates:
    """One row's steps so far. Each feature and each contrast has its own number of walks.

    Args:
        sampler: Gives the walks and the background.
        row: The encoded row.
        score: The model.
    """

    def __init__(self, sampler: WalkSampler, row: Floats, score: Score) -> None:
        self.sampler, self.row, self.score = sampler, row, score
        self.output = float(score(row[None])[0])
        self.largest_output = max(abs(self.output), *np.abs(sampler.background.outputs[[0, -1]]))
        self.counts = np.zeros(sampler.n_features, np.int64)
        self.moves = np.zeros(sampler.n_features, np.int64)  # how many steps were not 0
        self.unseen_errors = np.zeros(sampler.n_features)  # which the replicates' spread cannot show
        self.samples = 0
        self._effects = sampler.background.surrogate.effects(row[None], sampler.of_column)[:, 0]
        self._measured = [np.empty((2, 0))] * sampler.n_features  # each one's steps, and their luck
        self._replicates = np.zeros((sampler.n_features, REPLICATES))
        self._contrasts: dict[tuple[int, int], _Contrast] = {}

    def grow(self, wanted: Bools, count: int) -> None:
        """Bring the `wanted` features, which have equally many walks, to `count` of them."""
        sampler, features = self.sampler, np.flatnonzero(wanted)
        background, walks = sampler.background, sampler.for_features.first(count)
        drawn, orders = walks.drawn[self.counts[features[0]] :], walks.orders[self.counts[features[0]] :]
        starts, outputs = sampler.rows[background.order[drawn]], background.outputs[drawn]
        steps, samples = mean_steps(
            self.score, self.row, self.output, starts, outputs, orders, sampler.of_column, wanted
        )
        luck = np.zeros_like(steps)
        if background.surrogate.padding is not None:
            luck = luck_of_order(*self._imitation(drawn), orders, wanted)
        earlier = [self._measured[feature] for feature in features]
        measured = np.concatenate([earlier, np.stack([steps, luck], axis=1)], axis=2)
        for feature, own in zip(features, measured, strict=True):
            self._measured[feature] = own
        steps, luck = measured.swapaxes(0, 1)
        self._replicates[features] = estimate(steps, luck, features[:, None], walks, background)
        self.counts[features], self.moves[features] = count, np.count_nonzero(steps, axis=1)
        self.unseen_errors[features] = unseen_errors(steps, walks)
        self.samples += samples

    def contrast_count(self, pair: tuple[int, int]) -> int:
        """How many walks the contrast of this `pair` of features has, of which the lower number is first."""
        return self._contrasts[pair].measured.shape[1] if pair in self._contrasts else 0

    def grow_contrast(self, pair: tuple[int, int], count: int) -> None:
        """Bring the contrast of this `pair` of features to `count` walks."""
        sampler, (feature, rival), have = self.sampler, pair, self.contrast_count(pair)
        background, walks = sampler.background, sampler.for_contrasts.first(count)
        drawn, orders = walks.drawn[have:], walks.orders[have:]
        starts = sampler.rows[background.order[drawn]]
        steps, samples = contrast_steps(self.score, self.row, starts, orders, sampler.of_column, *pair)
        luck = np.zeros_like(steps)
        if background.surrogate.padding is not None:
            # It is the feature's step on a walk that starts with the rival swapped, and swaps that back.
            changes, first, last = self._imitation(drawn)
            others = np.delete(changes, rival, axis=1)
            others[:, feature] -= changes[:, rival]
            orders = orders[orders != rival].reshape(others.shape)
            first, last = first + changes[:, rival], last - changes[:, rival]
            wanted = np.arange(others.shape[1]) == feature
            luck = luck_of_order(others, first, last, orders - (orders > rival), wanted)[0]
        measured = np.hstack([self._contrasts[pair].measured, [steps, luck]] if have else [[steps, luck]])
        replicates = estimate(measured[:1], measured[1:], np.array([pair]), walks, background)[0]
        self._contrasts[pair] = _Contrast(measured, replicates)
        self.samples += samples

    def replicates(self) -> tuple[Floats, float]:
        """Estimates that add up to the output minus the baseline, and the size of an unexplained gap.

        The features' own estimates get the least change, for their variances, that fits the sum and the
        contrasts. The second result is 0 if chance explains the gap to that sum.
        """
        scale = scale_of(self.largest_output)
        replicates, largest = self._replicates * scale, self.largest_output * scale
        replicates[np.abs(replicates).max(axis=1) <= NEGLIGIBLE * largest] = 0
        variances = replicates.var(axis=1) + (NEGLIGIBLE * replicates.mean(axis=1)) ** 2
        sums = np.zeros((1 + len(self._contrasts), len(replicates)))  # each as its features' factors
        known = np.empty((len(sums), REPLICATES))
        sums[0], known[0] = 1, (self.output - self.sampler.baseline) * scale
        for number, (pair, contrast) in enumerate(self._contrasts.items(), 1):
            sums[number, list(pair)], known[number] = (1, -1), contrast.replicates * scale
        gaps = known - sums @ replicates
        covariances = sums * variances @ sums.T + np.diag(known.var(axis=1))
        replicates += (sums * variances).T @ np.linalg.pinv(covariances, hermitian=True) @ gaps

        noise = max(gaps[0].var(), variances.sum()) / (REPLICATES - 1)
        adds_up = abs(gaps[0].mean()) <= SURE * np.sqrt(noise) + _FLOAT32 * largest
        return replicates / scale, 0.0 if adds_up else abs(gaps[0].mean()) / scale

    def _imitation(self, drawn: Ints) -> tuple[Floats, Floats, Floats]:
        """The surrogate's changes on the walks from the rows `drawn`, and their first and last log-odds."""
        background = self.sampler.background
        changes = self._effects - np.ascontiguousarray(background.effects[:, drawn].T)
        log_odds = linked(np.append(background.outputs[drawn], self.output), background.surrogate.padding)
        return changes, log_odds[:-1], np.full(len(drawn), log_odds[-1])
