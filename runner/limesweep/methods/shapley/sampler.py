"""Sampled Shapley values of any model: more walks for the features in doubt, until a row's list is done.

The background is cut into strata of its output, each of which starts two independent walks. Their difference
gives the standard errors. To sample further, each stratum is halved.
"""

import numpy as np
from scipy.special import ndtr

from limesweep.errors import LimesweepError
from limesweep.methods.collect import INTERCEPT, LOCAL_PREDICTION, NEGLIGIBLE, SURE, Slots
from limesweep.methods.converged.sobol import Directions, sobol_points
from limesweep.methods.ranking import REPLICATES, SIGNS, Rules, rank
from limesweep.methods.shapley.background import Background
from limesweep.methods.shapley.regression import estimate
from limesweep.methods.shapley.setting import ShapleySetting
from limesweep.methods.shapley.surrogate import linked, luck_of_order
from limesweep.methods.shapley.walks import SAMPLES_A_STEP, Score, Walks, mean_steps, samples_a_walk
from limesweep.records import Bools, Floats, Ints

_FEWEST_WALKS = 32  # two for each replicate, and a power of two
_FIRST_WALKS = 128  # if they are affordable. Fewer might miss a rare value
_FEWEST_MOVES = 48  # steps other than 0, below which a standard error is itself in doubt
_RARE_WALKS = 2**12  # from which no more are taken to find those
_TIE = 0.003  # of the largest weight
# Any doubt gets samples until a row has used this many, or this share of `max_samples` if that is more.
_FOR_ANY_DOUBT, _SHARE_FOR_ANY_DOUBT = 2**14, 1 / 16
_RANKS_MATTER = np.array([0.25, 0.25, 2.0, 0.25, 0.1])  # verdicts judge the top 3 as a set, by default
_FLOAT32 = 1e-6  # of the largest output
_ONLY_ROW = np.array([0])

_Growth = tuple[Bools, int]  # some features, and the number of walks that they are to reach


class Sampler:
    """Estimates the Shapley values of one output under one seed.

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
        self.rows, self.background, self.of_column = rows, background, of_column
        self.baseline = float(background.outputs.mean())
        self.n_features = len(background.effects)
        self._directions, self.seed = directions, seed
        self._walks = self._draw(_FIRST_WALKS)

    def walks(self, count: int) -> Walks:
        """The first `count` walks. The even ones and the odd ones are two independent sequences."""
        walks = self._walks
        if len(walks.drawn) < count:
            walks = self._walks = self._draw(count)
        return Walks._make(array[:count] for array in walks)

    def explain(self, row: Floats, score: Score, setting: ShapleySetting, into: Slots) -> None:
        """Write the list of `row` under `setting` `into` the slots of one row. `score` is the model."""
        estimates = Estimates(self, row, score)
        estimates.grow(np.ones(self.n_features, bool), self._first_walks(setting.max_samples))
        into.largest_outputs[0] = estimates.largest_output
        while growth := _next_growth(estimates, setting, into):
            estimates.grow(*growth)
        into.samples_used[0] = estimates.samples
        into.diagnostics[0, [INTERCEPT, LOCAL_PREDICTION]] = self.baseline, estimates.output

    def _first_walks(self, max_samples: int) -> int:
        """How many walks every feature gets. At most half of the samples go on them, if that can be."""
        each, count = samples_a_walk(np.ones(self.n_features, bool)), _FIRST_WALKS
        if _FEWEST_WALKS * each > max_samples:
            raise LimesweepError(
                f"max_samples: {max_samples:,} is too few to sample {self.n_features:,} features. "
                f"Raise it to {_FEWEST_WALKS * each:,} or more."
            )
        while count > _FEWEST_WALKS and 2 * count * each > max_samples:
            count //= 2
        return count

    def _draw(self, count: int) -> Walks:
        dimensions = len(self._directions)
        points = sobol_points(self._directions, dimensions, self.seed, 0, 2, 0, count // 2)
        points = points.reshape(dimensions, 2, -1).T.reshape(count, dimensions)
        uniforms = points[:, 0].copy()
        return Walks(*self.background.draw(uniforms), uniforms, np.argsort(points[:, 1:], axis=1))


class Estimates:
    """One row's steps so far. Each feature has its own number of walks.

    Args:
        sampler: Gives the walks and the background.
        row: The encoded row.
        score: The model.
    """

    def __init__(self, sampler: Sampler, row: Floats, score: Score) -> None:
        self.sampler, self.row, self.score = sampler, row, score
        self.output = float(score(row[None])[0])
        self.largest_output = max(abs(self.output), *np.abs(sampler.background.outputs[[0, -1]]))
        self.counts = np.zeros(sampler.n_features, np.int64)
        self.moves = np.zeros(sampler.n_features, np.int64)  # how many steps were not 0
        self.samples = 0
        self._effects = sampler.background.surrogate.effects(row[None], sampler.of_column)[:, 0]
        self._measured = [np.empty((2, 0))] * sampler.n_features  # each one's steps, and their luck
        self._replicates = np.zeros((sampler.n_features, REPLICATES))

    def grow(self, wanted: Bools, count: int) -> None:
        """Bring the `wanted` features, which have equally many walks, to `count` of them."""
        sampler, features = self.sampler, np.flatnonzero(wanted)
        background, walks, new = sampler.background, sampler.walks(count), np.s_[self.counts[features[0]] :]
        drawn = walks.drawn[new]
        starts, outputs = sampler.rows[background.order[drawn]], background.outputs[drawn]
        steps, samples = mean_steps(
            self.score, self.row, self.output, starts, outputs, walks.orders[new], sampler.of_column, wanted
        )
        luck, padding = np.zeros_like(steps), background.surrogate.padding
        if padding is not None:
            changes = self._effects - np.ascontiguousarray(background.effects[:, drawn].T)
            log_odds = linked(np.append(outputs, self.output), padding)
            luck = luck_of_order(changes, log_odds[:-1], log_odds[-1], walks.orders[new], wanted)
        earlier = [self._measured[feature] for feature in features]
        measured = np.concatenate([earlier, np.stack([steps, luck], axis=1)], axis=2)
        for feature, own in zip(features, measured, strict=True):
            self._measured[feature] = own
        self._replicates[features] = estimate(measured[:, 0], measured[:, 1], features, walks, background)
        self.counts[features], self.moves[features] = count, np.count_nonzero(measured[:, 0], axis=1)
        self.samples += samples

    def replicates(self) -> tuple[Floats, float]:
        """Estimates that add up to the output minus the baseline, and the size of an unexplained gap.

        The features share the gap by their variances, which is the least change that closes it. The second
        result is 0 if chance explains the gap.
        """
        replicates = self._replicates.copy()
        is_zero = np.abs(replicates).max(axis=1) <= NEGLIGIBLE * self.largest_output
        replicates[is_zero] = 0
        gaps = self.output - self.sampler.baseline - replicates.sum(axis=0)
        shares = replicates.var(axis=1) + (NEGLIGIBLE * replicates.mean(axis=1)) ** 2
        noise = max(gaps.var(), shares.sum()) / (REPLICATES - 1)
        adds_up = abs(gaps.mean()) <= SURE * np.sqrt(noise) + _FLOAT32 * self.largest_output
        if shares.any():
            replicates += np.outer(shares / shares.sum(), gaps)
        return replicates, 0.0 if adds_up else abs(gaps.mean())


def _next_growth(estimates: Estimates, setting: ShapleySetting, into: Slots) -> _Growth | None:
    """Write the row's list as it stands, and return the walks to take next, if any."""
    replicates, unexplained = estimates.replicates()
    in_doubt = _rank(replicates, unexplained, setting, into)
    listed, limit = into.features[0, : into.lengths[0]], setting.max_samples
    if unexplained:  # some feature has steps that no walk has met
        return _affordable(np.ones_like(in_doubt), estimates, limit, listed)

    for_any_doubt = min(limit, max(_FOR_ANY_DOUBT, int(limit * _SHARE_FOR_ANY_DOUBT)))
    if estimates.samples < for_any_doubt:
        is_rare = (estimates.moves > 0) & (estimates.moves < _FEWEST_MOVES) & (estimates.counts < _RARE_WALKS)
        is_rare &= np.isin(np.arange(len(is_rare)), listed)
        # Most walks of a rare category are free, since they start from a row that agrees.
        growth = _affordable(is_rare, estimates, limit, listed, factor=8)
        if growth := growth or _affordable(in_doubt, estimates, for_any_doubt, listed):
            return growth
    pays = SAMPLES_A_STEP * estimates.counts < limit * _worth(replicates, setting)
    return _affordable(in_doubt & pays, estimates, limit, listed)


def _rank(replicates: Floats, hidden_error: float, setting: ShapleySetting, into: Slots) -> Bools:
    """Write one row's list, of the features that surely have its direction, and return those in doubt."""
    weights, sign = replicates.mean(axis=1), SIGNS[setting.direction]
    margins = SURE * np.hypot(replicates.std(axis=1) / np.sqrt(REPLICATES - 1), hidden_error)
    eligible = sign * weights > margins if sign else weights != 0
    # With none eligible, the largest of the others tells the list from an empty one, and is then dropped.
    length = np.clip(eligible.sum(), 1, setting.num_features)
    factors = (sign * weights >= 0).astype(float) if eligible.any() else np.ones(len(weights))
    last_resorts = ~eligible & eligible.any()
    hidden_errors = np.full((1, len(weights)), hidden_error)
    rules = Rules(np.array([length]), factors[None], last_resorts[None], sign, _TIE, hidden_errors)
    in_doubt: Bools = rank(replicates[None], rules, _ONLY_ROW, _ONLY_ROW, into)[0]
    if sign and eligible.sum() < setting.num_features:  # there is room for any that proves eligible
        in_doubt |= ~eligible & (sign * weights + margins > 0.03 * np.abs(weights).max())
    return in_doubt


def _worth(replicates: Floats, setting: ShapleySetting) -> Floats:
    """The share of `max_samples` that it is worth to double each feature's walks.

    That is the chance that it is in the wrong order with another, times its share of their noise, times how
    much their rank matters.
    """
    sizes = replicates * (SIGNS[setting.direction] or np.sign(replicates.mean(axis=1, keepdims=True)))
    order = np.argsort(-sizes.mean(axis=1), kind="stable")
    top = order[: min(len(_RANKS_MATTER), setting.num_features)]
    gaps, variances = sizes[top, None] - sizes[order], sizes.var(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        chances = ndtr(-gaps.mean(axis=2) / gaps.std(axis=2) * np.sqrt(REPLICATES - 1))
        shares = np.nan_to_num(variances[order] / (variances[order] + variances[top, None]))
    stakes = np.triu(np.nan_to_num(chances), 1) * _RANKS_MATTER[: len(top), None]
    worth = np.empty(len(order))
    worth[order] = (stakes * shares).max(axis=0)
    worth[top] = np.maximum(worth[top], (stakes * (1 - shares)).max(axis=1))
    return worth


def _affordable(
    in_doubt: Bools, estimates: Estimates, max_samples: int, listed: Ints, factor: int = 2
) -> _Growth | None:
    """Multiply by `factor` the walks of those features in doubt that have the fewest.

    If the samples that are left don't suffice for all of those, the first of the `listed` are taken.
    """
    counts, spare = estimates.counts, max_samples - estimates.samples
    for count in np.unique(counts[in_doubt]).tolist():
        wanted, new = in_doubt & (counts == count), count * (factor - 1)
        if new * samples_a_walk(wanted) > spare:
            first = listed[wanted[listed]][: spare // (SAMPLES_A_STEP * new)]
            wanted = np.isin(np.arange(len(wanted)), first)
        if wanted.any() and count < max_samples:
            return wanted, count + new
    return None
