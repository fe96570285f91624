"""Sampled Shapley values of any model: more walks for what is in doubt, until a row's list is done."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr

from limesweep.errors import InputError
from limesweep.methods.collect import INTERCEPT, LOCAL_PREDICTION, SURE, Slots
from limesweep.methods.ranking import REPLICATES, SIGNS, Rules, rank, scale_of
from limesweep.methods.shapley.estimates import FEWEST_MOVES, Estimates
from limesweep.methods.shapley.setting import ShapleySetting
from limesweep.methods.shapley.walks import SAMPLES_A_STEP, samples_a_walk
from limesweep.records import Bools, Floats, Ints

_FEWEST_WALKS = 32  # two for each replicate, and a power of two
_FIRST_WALKS = 128  # if they are affordable. Fewer might miss a rare value
_RARE_WALKS = 2**12  # from which no more are taken for a feature that seldom moves the output
_TIE = 0.003  # of the largest weight
# Any doubt gets samples until a row has used this many, or this share of `max_samples` if that is more.
_FOR_ANY_DOUBT, _SHARE_FOR_ANY_DOUBT = 2**14, 1 / 32
_RANKS_MATTER = np.array([0.08, 0.08, 2.0, 0.08, 0.04])  # verdicts judge the top 3 as a set, by default
_LEAST_CHANCE = 0.001  # of a wrong order, for a call to be close
_ONLY_ROW = np.array([0])


def sample_row(estimates: Estimates, setting: ShapleySetting, into: Slots) -> None:
    """Grow a row's new `estimates` until its list under `setting`, written `into` its slots, is done."""
    check_max_samples(setting.max_samples, len(estimates.counts))
    every = np.ones(len(estimates.counts), bool)
    estimates.grow(every, _first_walks(every, setting.max_samples))
    into.largest_outputs[0] = estimates.largest_output
    while _rank_and_grow(estimates, setting, into):
        pass
    into.samples_used[0] = estimates.samples
    into.diagnostics[0, [INTERCEPT, LOCAL_PREDICTION]] = estimates.sampler.baseline, estimates.output


def check_max_samples(max_samples: int, n_features: int) -> None:
    """Refuse `max_samples` that don't pay for the first walks through `n_features`."""
    fewest = _FEWEST_WALKS * samples_a_walk(np.ones(n_features, bool))
    if max_samples < fewest:
        raise InputError(
            f"max_samples: {max_samples:,} is too few to sample {n_features:,} features. "
            f"Raise it to {fewest:,} or more."
        )


def _first_walks(every: Bools, max_samples: int) -> int:
    """How many walks `every` feature gets. At most half of the samples go on them, if that can be."""
    each, count = samples_a_walk(every), _FIRST_WALKS
    while count > _FEWEST_WALKS and 2 * count * each > max_samples:
        count //= 2
    return count


def _rank_and_grow(estimates: Estimates, setting: ShapleySetting, into: Slots) -> bool:
    """Write the row's list as it stands, take more walks if they pay, and return whether any were taken."""
    replicates, unexplained = estimates.replicates()
    in_doubt = _rank(replicates, np.hypot(unexplained, estimates.unseen_errors), setting, into)
    listed, limit = into.features[0, : into.lengths[0]], setting.max_samples
    if unexplained:  # some feature has steps that no walk has met
        return _grow(np.ones_like(in_doubt), estimates, limit, listed)

    for_any_doubt = min(limit, max(_FOR_ANY_DOUBT, int(limit * _SHARE_FOR_ANY_DOUBT)))
    if estimates.samples < for_any_doubt:
        is_rare = (estimates.moves > 0) & (estimates.moves < FEWEST_MOVES) & (estimates.counts < _RARE_WALKS)
        is_rare &= np.isin(np.arange(len(is_rare)), listed)
        # Most walks of a rare category are free, since they start from a row that agrees.
        if _grow(is_rare, estimates, limit, listed, factor=8):
            return True
        if _grow(in_doubt, estimates, for_any_doubt, listed):
            return True
    return _grow_closest_call(replicates, in_doubt, estimates, setting)


def _rank(replicates: Floats, hidden_errors: Floats, setting: ShapleySetting, into: Slots) -> Bools:
    """Write one row's list, of the features that surely have its direction, and return those in doubt."""
    weights, sign = replicates.mean(axis=1), SIGNS[setting.direction]
    margins = SURE * np.hypot(replicates.std(axis=1) / np.sqrt(REPLICATES - 1), hidden_errors)
    eligible = sign * weights > margins if sign else weights != 0
    # With none eligible, the largest of the others tells the list from an empty one, and is then dropped.
    length = np.clip(eligible.sum(), 1, setting.num_features)
    factors = (sign * weights >= 0).astype(float) if eligible.any() else np.ones(len(weights))
    last_resorts = ~eligible & eligible.any()
    rules = Rules(np.array([length]), factors[None], last_resorts[None], sign, _TIE, hidden_errors[None])
    in_doubt: Bools = rank(replicates[None], rules, _ONLY_ROW, _ONLY_ROW, into)[0]
    if sign and eligible.sum() < setting.num_features:  # there is room for any that proves eligible
        in_doubt |= ~eligible & (sign * weights + margins > 0.03 * np.abs(weights).max())
    return in_doubt


def _grow_closest_call(
    replicates: Floats, in_doubt: Bools, estimates: Estimates, setting: ShapleySetting
) -> bool:
    """Double the walks that best tell a top feature from a rival, and return whether any were worth it."""
    signs = np.sign(replicates.mean(axis=1))
    sizes = replicates * (SIGNS[setting.direction] or signs[:, None]) * scale_of(estimates.largest_output)
    variances, counts, moves = sizes.var(axis=1), estimates.counts, estimates.moves
    best, best_return = None, 1 / setting.max_samples
    for pair, stake in _close_calls(sizes, in_doubt, setting.num_features):
        one, other = pair
        if signs[one] == signs[other] and min(moves[one], moves[other]) >= FEWEST_MOVES:
            have = estimates.contrast_count(pair)
            count = max(2 * have, counts[one], counts[other])
            grow = partial(estimates.grow_contrast, pair, count)
        else:
            feature = max(pair, key=lambda each: variances[each] / counts[each])
            have, count = counts[feature], 2 * counts[feature]
            stake *= variances[feature] / (variances[one] + variances[other])
            grow = partial(estimates.grow, np.arange(len(counts)) == feature, count)
        cost = SAMPLES_A_STEP * (count - have)
        if stake / cost > best_return and estimates.samples + cost <= setting.max_samples:
            best, best_return = grow, stake / cost
    if best:
        best()
    return best is not None


def _close_calls(sizes: Floats, in_doubt: Bools, length: int) -> Iterator[tuple[tuple[int, int], float]]:
    """Each top feature with each rival, if one is in doubt, and the share of `max_samples` that is at stake.

    That is how much their order matters, times the chance that twice the walks would reverse it, which grows
    about as the chance that it is wrong to the power of 1.5.
    """
    order = np.argsort(-sizes.mean(axis=1), kind="stable")
    top = order[: min(len(_RANKS_MATTER), length)]
    gaps = sizes[top, None] - sizes[order]
    with np.errstate(divide="ignore", invalid="ignore"):
        chances = np.nan_to_num(ndtr(-gaps.mean(axis=2) / gaps.std(axis=2) * np.sqrt(REPLICATES - 1)))
    chances *= in_doubt[top, None] | in_doubt[order]
    for upper, lower in np.argwhere(np.triu(chances, 1) > _LEAST_CHANCE):
        one, other = sorted(order[[upper, lower]].tolist())
        yield (one, other), _RANKS_MATTER[upper:lower].max() * chances[upper, lower] ** 1.5


def _grow(in_doubt: Bools, estimates: Estimates, max_samples: int, listed: Ints, factor: int = 2) -> bool:
    """Multiply by `factor` the walks of those features in doubt that have the fewest, if that is affordable.

    If the samples that are left don't suffice for all of those, the first of the `listed` are taken.
    """
    counts, spare = estimates.counts, max_samples - estimates.samples
    for count in np.unique(counts[in_doubt]).tolist():
        wanted, new = in_doubt & (counts == count), count * (factor - 1)
        if new * samples_a_walk(wanted) > spare:
            first = listed[wanted[listed]][: spare // (SAMPLES_A_STEP * new)]
            wanted = np.isin(np.arange(len(wanted)), first)
        if wanted.any() and count < max_samples:
            estimates.grow(wanted, count + new)
            return True
    return False
