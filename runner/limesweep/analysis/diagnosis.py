"""Why one row's top k moves between seeds: noise that more samples would remove, or a tie."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import ceil, log2, sqrt
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from limesweep.methods import method_of
from limesweep.records import Bools, Floats, Quality
from limesweep.settings import Setting
from limesweep.spec.limits import MAX_SAMPLES
from limesweep.store.queries.rows import Boundary, FeatureSpread

_STABLE = 0.95  # of seeds agree on whether each feature is in the top k
_CLOSE = 0.1  # of the largest weight: two weights that are surely nearer than this can be called tied
_CLOSE_BY_ERRORS = 0.01  # the same for a method that knows its error, and would have told others apart
_ENOUGH_SEEDS = 5  # whose agreement outweighs each one's own doubt
_CLEAR = 3  # standard errors, at which a gap is settled with some to spare
_NEVER = 0.001  # as a chance of a swap
SAMPLE_STEPS = [step * 10**power for power in range(1, 6) for step in (2, 5, 10)]


class Cause(Enum):
    """What a verdict rests on."""

    QUALITY = auto()  # some seeds' explanations are starved or empty
    FEW_SEEDS = auto()
    SHORT_LISTS = auto()  # num_features is below k
    ALL_AGREE = auto()
    NEARLY_ALL_AGREE = auto()
    NO_ENTRIES = auto()  # under every seed, the direction leaves the list with none
    SETTLED = auto()  # one seed, but the method's own error shows that the top k is clear
    SEEN = auto()  # the row is stable at `samples_needed`
    ESTIMATED = auto()  # it would be stable at about `samples_needed`
    GUESSED = auto()  # the same, from gaps of under two standard errors
    NO_SAMPLE_COUNT = auto()  # the seeds differ, and the method has no number of samples to raise
    UNEVEN_LISTS = auto()  # some seeds list fewer features than others
    NOT_SELECTED = auto()  # some seeds drop `features` whatever their weights
    TIE = auto()  # of `features`


@dataclass(frozen=True)
class Evidence:
    """One row under one setting, across the seeds that have explained it.

    Attributes:
        setting: The setting.
        qualities: The quality of each seed's explanation.
        features: Each feature that some seed puts in the top k.
        boundaries: Where each seed's top k ends, from a method that has standard errors.
        feature_names: The names of the column numbers in `boundaries`.
    """

    setting: Setting
    qualities: Sequence[Quality]
    features: Sequence[FeatureSpread]
    boundaries: Sequence[Boundary] = ()
    feature_names: Sequence[str] = ()


@dataclass(frozen=True)
class Diagnosis:
    """Whether a row's top k is stable under a setting and, if not, why.

    Attributes:
        verdict: The word that users see.
        cause: What the verdict rests on.
        samples_needed: The samples at which a noisy row is, or would be, stable.
        features: The features that tie, or that selection drops.
    """

    verdict: Literal["stable", "noisy", "tied", "starved", "empty", "unmeasured"]
    cause: Cause
    samples_needed: int | None = None
    features: tuple[str, ...] = ()


def diagnose(family: Sequence[Evidence], k: int) -> list[Diagnosis]:
    """Diagnose one row's top `k` under a `family` of settings that differ only in samples, fewest first.

    The setting with the most samples shows the weights best, so it speaks for those below it.
    """
    found: list[Diagnosis] = []
    outlook = None  # what the settings with more samples say of an unstable row
    n_seeds = 0
    for evidence in reversed(family):
        if len(evidence.qualities) > n_seeds:
            outlook = None  # it came from a setting that is only partly done
        n_seeds = len(evidence.qualities)
        diagnosis = _evident(evidence, k)
        if diagnosis is None or diagnosis.verdict in ("noisy", "tied"):
            if outlook is None:
                outlook = diagnosis or _extrapolate(evidence, k)
            diagnosis = outlook
        elif diagnosis.verdict == "stable" and (outlook is None or found[-1].verdict == "stable"):
            outlook = Diagnosis("noisy", Cause.SEEN, method_of(evidence.setting).samples(evidence.setting))
        found.append(diagnosis)
    return found[::-1]


def _evident(evidence: Evidence, k: int) -> Diagnosis | None:
    """The diagnosis that needs no guess at what more samples would do, if there is one."""
    if Quality.EMPTY in evidence.qualities:
        return Diagnosis("empty", Cause.QUALITY)
    if Quality.STARVED in evidence.qualities:
        return Diagnosis("starved", Cause.QUALITY)
    if evidence.setting.num_features < k and _selects(evidence.setting):
        return Diagnosis("unmeasured", Cause.SHORT_LISTS)
    n_seeds, rates = len(evidence.qualities), [each.inclusion_rate for each in evidence.features]
    agreement = min((max(rate, 1 - rate) for rate in rates), default=1)
    unsettled = [each for each in evidence.boundaries if not each.settled]
    if 2 * len(unsettled) > len(evidence.boundaries):
        exact_tie = all(each.lead == 0 for each in unsettled)
        if exact_tie or agreement < _STABLE or n_seeds < _ENOUGH_SEEDS:
            return _unsettled(evidence, unsettled)
    if n_seeds < 2 and evidence.boundaries:
        return Diagnosis("stable", Cause.SETTLED)
    if n_seeds < 2:
        return Diagnosis("unmeasured", Cause.FEW_SEEDS)
    if not rates:
        return Diagnosis("stable", Cause.NO_ENTRIES)
    if agreement >= _STABLE:
        return Diagnosis("stable", Cause.ALL_AGREE if agreement == 1 else Cause.NEARLY_ALL_AGREE)
    return None


def _unsettled(evidence: Evidence, boundaries: Sequence[Boundary]) -> Diagnosis:
    """Diagnose ranks that the method left unsettled: it found a tie, or it ran out of samples."""
    samples = max(each.samples_used for each in boundaries)
    lead, error = np.mean([(each.lead, each.error) for each in boundaries], axis=0).tolist()
    limit = method_of(evidence.setting).samples(evidence.setting) or 0
    # Where it was not stored, a row that took over half of its limit had no room to double.
    ran_out = any(
        2 * each.samples_used > limit if each.ran_out is None else each.ran_out for each in boundaries
    )
    shortfall = _CLEAR * error / lead if lead > error else _CLEAR
    needed = 2 ** ceil(log2(max(samples * shortfall**2, 2 * samples, limit + 1)))
    close = error == 0 or lead + 2 * error < _CLOSE_BY_ERRORS
    if close or not ran_out or needed > MAX_SAMPLES:
        numbers = dict.fromkeys(number for each in boundaries for number in each.features)
        return Diagnosis(
            "tied", Cause.TIE, features=tuple(evidence.feature_names[number] for number in numbers)
        )
    return Diagnosis("noisy", Cause.ESTIMATED if lead >= 2 * error else Cause.GUESSED, needed)


def _selects(setting: Setting) -> bool:
    """Whether its lists end at `num_features`, and don't hold every feature."""
    return bool(setting.get("feature_selection") != "none")


class _Contest(NamedTuple):
    """Each feature of the top k against each other feature.

    Attributes:
        inside: The features of the top k.
        outside: The others.
        leads: How far the one leads the other, in units of their noise, as (inside, outside).
        noise: The standard deviation over seeds of the gap between their weights, likewise.
        largest: The size of the largest weight.
    """

    inside: list[FeatureSpread]
    outside: list[FeatureSpread]
    leads: Floats
    noise: Floats
    largest: float


def _extrapolate(evidence: Evidence, k: int) -> Diagnosis:
    """Diagnose a row on which seeds differ. Noise falls as 1/√samples, while a gap between weights stays."""
    setting = evidence.setting
    if len(evidence.features) <= k:  # as lasso_path or a direction gives
        return Diagnosis("noisy", Cause.UNEVEN_LISTS)
    winners_only = _selects(setting) and setting.num_features <= k
    contest = _contest(evidence.features, k, winners_only)
    if _selects(setting) and not winners_only:
        dropped = _dropped(contest)
        if dropped:
            return Diagnosis("noisy", Cause.NOT_SELECTED, features=dropped)

    leads = contest.leads
    doubt = 1 / sqrt(len(evidence.qualities))  # the standard error of a lead
    tied = (leads < 2 * doubt) & ((leads + 2 * doubt) * contest.noise < _CLOSE * contest.largest)
    if tied.any():
        return _tie(contest, tied)
    samples = method_of(setting).samples(setting)
    if samples is None:
        return Diagnosis("noisy", Cause.NO_SAMPLE_COUNT)
    needed = _samples_needed(leads, doubt, samples)
    if needed is None:
        return _tie(contest, leads == leads.min())
    return Diagnosis("noisy", Cause.ESTIMATED if leads.min() >= 2 * doubt else Cause.GUESSED, needed)


def _contest(features: Sequence[FeatureSpread], k: int, winners_only: bool) -> _Contest:
    """A list that ends at k shows only the winners' weights, so there the inclusion rates give the leads."""
    sizes = np.array([abs(feature.weight_mean) for feature in features])
    rates = np.array([feature.inclusion_rate for feature in features])
    variances = np.array([feature.weight_variance for feature in features], dtype=float)
    known = variances[~np.isnan(variances)]
    variances = np.nan_to_num(variances, nan=known.max() if known.size else sizes.max() ** 2)

    order = np.lexsort((-sizes, -rates)) if winners_only else np.argsort(-sizes, kind="stable")
    inside, outside = order[:k, None], order[None, k:]
    noise = np.sqrt(variances[inside] + variances[outside]) + np.finfo(float).eps * sizes.max()
    if winners_only:
        leads = ndtri((rates[inside] + 1 - rates[outside]) / 2)
    else:
        leads = (sizes[inside] - sizes[outside]) / noise
    ranked = [features[number] for number in order]
    return _Contest(ranked[:k], ranked[k:], leads, noise, sizes.max())


def _dropped(contest: _Contest) -> tuple[str, ...]:
    """The features that some seeds leave out although their weights always win. Selection does that."""
    chances_of_losing = ndtr(-contest.leads).sum(axis=1)
    return tuple(
        each.feature
        for each, chance in zip(contest.inside, chances_of_losing, strict=True)
        if each.inclusion_rate < _STABLE and chance < _NEVER
    )


def _samples_needed(leads: Floats, doubt: float, samples: int) -> int | None:
    """The first of SAMPLE_STEPS above `samples` at which a swap would be rare, if there is one."""
    cautious = np.maximum(leads - doubt / 2, doubt)
    for needed in SAMPLE_STEPS:
        if needed > samples and ndtr(-cautious * sqrt(needed / samples)).sum() <= 1 - _STABLE:
            return needed
    return None


def _tie(contest: _Contest, tied: Bools) -> Diagnosis:
    inside = [contest.inside[number].feature for number in np.flatnonzero(tied.any(axis=1))]
    outside = [contest.outside[number].feature for number in np.flatnonzero(tied.any(axis=0))]
    return Diagnosis("tied", Cause.TIE, features=(*inside, *outside))
