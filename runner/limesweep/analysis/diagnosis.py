"""Why one row's top k moves between seeds: noise that more samples would remove, or a tie."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from limesweep.analysis.grid import hides_runner_up
from limesweep.analysis.phrases import joined
from limesweep.records import Record

SETTLED = 0.95  # of seeds agree on whether each feature is in the top k
CLOSE = 0.1  # of the largest weight: two weights that are surely nearer than this can be called tied
_NEVER = 0.001  # as a chance of a swap
SAMPLE_STEPS = [step * 10**power for power in range(1, 6) for step in (2, 5, 10)]


@dataclass(frozen=True)
class Diagnosis:
    verdict: Literal["stable", "noisy", "tied", "starved", "empty", "unmeasured"]
    reason: str
    samples_needed: int | None = None
    tied_features: tuple[str, ...] = ()


def diagnose(family: list[Record], k: int) -> list[Diagnosis]:
    """For one row under settings that differ only in their samples, fewest first.

    Each has the row's `features` from feature_stability, and its seeds' `qualities`. The setting with the
    most samples shows the weights best, so it speaks for those below it.
    """
    found: list[Diagnosis] = []
    outlook, n_seeds = None, 0
    for setting in reversed(family):
        evident = _evident(setting)
        if len(setting["qualities"]) > n_seeds:
            outlook = None  # it came from a setting that is only partly done
        n_seeds = len(setting["qualities"])
        if evident is None:
            outlook = outlook or _extrapolate(setting, k)
        elif evident.verdict == "stable" and (outlook is None or found[-1].verdict == "stable"):
            samples = setting["num_samples"]
            outlook = Diagnosis("noisy", f"{samples:,} samples were seen to settle it", samples)
        diagnosis = evident or outlook
        assert diagnosis is not None
        found.append(diagnosis)
    return found[::-1]


def _evident(setting: Record) -> Diagnosis | None:
    qualities = setting["qualities"]
    for quality in ("empty", "starved"):
        if count := qualities.count(quality):
            cause = "the kernel is too narrow" + (", or the model is flat" if quality == "empty" else "")
            return Diagnosis(quality, f"in {count} of {len(qualities)} seeds: {cause}")
    if len(qualities) < 2:
        return Diagnosis("unmeasured", "fewer than two seeds have explained it")
    agreement = min(max(each["inclusion_rate"], 1 - each["inclusion_rate"]) for each in setting["features"])
    if agreement >= SETTLED:
        return Diagnosis(
            "stable", f"{'all' if agreement == 1 else 'nearly all'} {len(qualities)} seeds agree"
        )
    return None


def _extrapolate(setting: Record, k: int) -> Diagnosis:
    """A weight's noise falls as 1/√samples, while the gap between two weights stays."""
    features, samples = setting["features"], setting["num_samples"]
    if len(features) <= k:  # lists of different lengths, as lasso_path gives
        return Diagnosis("noisy", "some seeds select fewer features than others")
    sizes = np.array([abs(feature["weight_mean"]) for feature in features])
    rates = np.array([feature["inclusion_rate"] for feature in features])
    variances = np.array([feature["weight_variance"] for feature in features], dtype=float)
    known = variances[~np.isnan(variances)]
    variances = np.nan_to_num(variances, nan=known.max() if known.size else sizes.max() ** 2)

    # A list that ends at k shows only the winners' weights, so there the inclusion rates must tell.
    winners_only = hides_runner_up(setting, k)
    order = np.lexsort((-sizes, -rates)) if winners_only else np.argsort(-sizes, kind="stable")
    inside, outside = order[:k, None], order[None, k:]
    noise = np.sqrt(variances[inside] + variances[outside]) + np.finfo(float).eps * sizes.max()
    if winners_only:
        leads = ndtri((rates[inside] + 1 - rates[outside]) / 2)
    else:
        leads = (sizes[inside] - sizes[outside]) / noise
        # Selection can drop a feature whatever its weight, and the weights that remain don't show that.
        dropped = inside[(rates[inside[:, 0]] < SETTLED) & (ndtr(-leads).sum(axis=1) < _NEVER), 0]
        if dropped.size and setting["feature_selection"] != "none":
            names = tuple(features[number]["feature"] for number in dropped)
            return Diagnosis("noisy", f"some seeds don't select {joined(names)} at all: raise num_features")

    doubt = 1 / sqrt(len(setting["qualities"]))  # the standard error of a lead
    tied = (leads < 2 * doubt) & ((leads + 2 * doubt) * noise < CLOSE * sizes.max())
    if not tied.any():
        cautious = np.maximum(leads - doubt / 2, doubt)
        for needed in SAMPLE_STEPS:
            if needed > samples and ndtr(-cautious * sqrt(needed / samples)).sum() <= 1 - SETTLED:
                amount = "about" if leads.min() >= 2 * doubt else "perhaps"
                return Diagnosis("noisy", f"{amount} {needed:,} samples would settle it", needed)
        tied = leads == leads.min()
    rivals = [*inside[tied.any(axis=1), 0], *outside[0, tied.any(axis=0)]]
    names = tuple(features[number]["feature"] for number in rivals)
    return Diagnosis(
        "tied",
        f"{joined(names)} are so close that more samples are unlikely to separate them",
        tied_features=names,
    )
