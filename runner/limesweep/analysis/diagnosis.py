"""Why one row's top k moves between seeds: noise that more samples would remove, or a tie."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import ceil, log2, sqrt
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from limesweep.methods import method_of
from limesweep.records import Quality
from limesweep.settings import Setting
from limesweep.spec.limits import MAX_SAMPLES
from limesweep.store.queries.rows import Boundary, FeatureSpread

STABLE = 0.95  # of seeds agree on whether each feature is in the top k
CLOSE = 0.1  # of the largest weight: two weights that are surely nearer than this can be called tied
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
    """One row under one setting, across the seeds that have explained it."""

    setting: Setting
    qualities: Sequence[Quality]
    features: Sequence[FeatureSpread]
    boundaries: Sequence[Boundary] = ()  # each seed's, from a method that knows its own error
    feature_names: Sequence[str] = ()  # by column number, for those


@dataclass(frozen=True)
class Diagnosis:
    verdict: Literal["stable", "noisy", "tied", "starved", "empty", "unmeasured"]
    cause: Cause
    samples_needed: int | None = None
    features: tuple[str, ...] = ()


def diagnose(family: Sequence[Evidence], k: int) -> list[Diagnosis]:
    """For one row under settings that differ only in their samples, fewest first.

    The setting with the most samples shows the weights best, so it speaks for those below it.
    """
    found: list[Diagnosis] = []
    outlook, n_seeds = None, 0
    for evidence in reversed(family):
        evident = _evident(evidence, k)
        if len(evidence.qualities) > n_seeds:
            outlook = None  # it came from a setting that is only partly done
        n_seeds = len(evidence.qualities)
        if evident is None or evident.verdict in ("noisy", "tied"):
            evident = outlook = outlook or evident or _extrapolate(evidence, k)
        elif evident.verdict == "stable" and (outlook is None or found[-1].verdict == "stable"):
            outlook = Diagnosis("noisy", Cause.SEEN, method_of(evidence.setting).samples(evidence.setting))
        found.append(evident)
    return found[::-1]


def _evident(evidence: Evidence, k: int) -> Diagnosis | None:
    if Quality.EMPTY in evidence.qualities:
        return Diagnosis("empty", Cause.QUALITY)
    if Quality.STARVED in evidence.qualities:
        return Diagnosis("starved", Cause.QUALITY)
    if evidence.setting.num_features < k and evidence.setting.get("feature_selection") != "none":
        return Diagnosis("unmeasured", Cause.SHORT_LISTS)
    n_seeds, rates = len(evidence.qualities), [each.inclusion_rate for each in evidence.features]
    agreement = min((max(rate, 1 - rate) for rate in rates), default=1)
    unsettled = [each for each in evidence.boundaries if not each.settled]
    if 2 * len(unsettled) > len(evidence.boundaries):
        exact_tie = all(each.lead == 0 for each in unsettled)
        if exact_tie or agreement < STABLE or n_seeds < _ENOUGH_SEEDS:
            return _unsettled(evidence, unsettled)
    if n_seeds < 2:
        return (
            Diagnosis("stable", Cause.SETTLED)
            if evidence.boundaries
            else Diagnosis("unmeasured", Cause.FEW_SEEDS)
        )
    if not rates:
        return Diagnosis("stable", Cause.NO_ENTRIES)
    if agreement >= STABLE:
        return Diagnosis("stable", Cause.ALL_AGREE if agreement == 1 else Cause.NEARLY_ALL_AGREE)
    return None


def _unsettled(evidence: Evidence, boundaries: Sequence[Boundary]) -> Diagnosis:
    """The method leaves a rank unsettled when it finds a tie, or when it runs out of samples."""
    samples = max(each.samples_used for each in boundaries)
    lead, error = np.mean([(each.lead, each.error) for each in boundaries], axis=0).tolist()
    ran_out = method_of(evidence.setting).ran_out_of_samples(evidence.setting, samples)
    shortfall = _CLEAR * error / lead if lead > error else _CLEAR
    needed = 2 ** ceil(log2(samples * max(shortfall**2, 2)))
    close = error == 0 or (lead < 2 * error and lead + 2 * error < CLOSE)
    if close or not ran_out or needed > MAX_SAMPLES:
        numbers = dict.fromkeys(number for each in boundaries for number in each.features)
        return Diagnosis(
            "tied", Cause.TIE, features=tuple(evidence.feature_names[number] for number in numbers)
        )
    return Diagnosis("noisy", Cause.ESTIMATED if lead >= 2 * error else Cause.GUESSED, needed)


def _extrapolate(evidence: Evidence, k: int) -> Diagnosis:
    """A weight's noise falls as 1/√samples, while the gap between two weights stays."""
    setting, features = evidence.setting, evidence.features
    if len(features) <= k:  # as lasso_path or a direction gives
        return Diagnosis("noisy", Cause.UNEVEN_LISTS)
    sizes = np.array([abs(feature.weight_mean) for feature in features])
    rates = np.array([feature.inclusion_rate for feature in features])
    variances = np.array([feature.weight_variance for feature in features], dtype=float)
    known = variances[~np.isnan(variances)]
    variances = np.nan_to_num(variances, nan=known.max() if known.size else sizes.max() ** 2)

    def names(numbers: Sequence[int]) -> tuple[str, ...]:
        return tuple(features[number].feature for number in numbers)

    # A list that ends at k shows only the winners' weights, so there the inclusion rates must tell.
    selects = setting.get("feature_selection") != "none"
    winners_only = selects and setting.num_features <= k
    order = np.lexsort((-sizes, -rates)) if winners_only else np.argsort(-sizes, kind="stable")
    inside, outside = order[:k, None], order[None, k:]
    noise = np.sqrt(variances[inside] + variances[outside]) + np.finfo(float).eps * sizes.max()
    if winners_only:
        leads = ndtri((rates[inside] + 1 - rates[outside]) / 2)
    else:
        leads = (sizes[inside] - sizes[outside]) / noise
        # Selection can drop a feature whatever its weight, and the weights that remain don't show that.
        dropped = inside[(rates[inside[:, 0]] < STABLE) & (ndtr(-leads).sum(axis=1) < _NEVER), 0]
        if dropped.size and selects:
            return Diagnosis("noisy", Cause.NOT_SELECTED, features=names(dropped.tolist()))

    doubt = 1 / sqrt(len(evidence.qualities))  # the standard error of a lead
    tied = (leads < 2 * doubt) & ((leads + 2 * doubt) * noise < CLOSE * sizes.max())
    if not tied.any():
        if (samples := method_of(setting).samples(setting)) is None:
            return Diagnosis("noisy", Cause.NO_SAMPLE_COUNT)
        cautious = np.maximum(leads - doubt / 2, doubt)
        for needed in SAMPLE_STEPS:
            if needed > samples and ndtr(-cautious * sqrt(needed / samples)).sum() <= 1 - STABLE:
                return Diagnosis(
                    "noisy", Cause.ESTIMATED if leads.min() >= 2 * doubt else Cause.GUESSED, needed
                )
        tied = leads == leads.min()
    return Diagnosis(
        "tied", Cause.TIE, features=names([*inside[tied.any(axis=1), 0], *outside[0, tied.any(axis=0)]])
    )
