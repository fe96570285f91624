"""Holding explanations to stock lime, or for other methods to what they give when computed again."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from limesweep.errors import warn
from limesweep.methods import shared_by
from limesweep.methods.collect import NEGLIGIBLE
from limesweep.records import (
    DIAGNOSTICS,
    FLOAT32_TOLERANCE,
    WEIGHT_TOLERANCE,
    Batch,
    Explanations,
    Outcome,
    Quality,
)
from limesweep.settings import LEADING_KEYS, Setting

FAILS_NOW = "it cannot be computed again"
_CHECK_ALL_UP_TO = 32

# Given a batch, for each of its settings the positions at which the fast engine differs from lime, and how.
Trial = Callable[[Batch], list[dict[int, str]]]


def settings_for_stock_lime(
    settings: Iterable[Setting], seed: int, positions: range, trial: Trial
) -> set[Setting]:
    """Those of lime's settings for which the fast engine differs on these rows, each with a warning."""
    whole = {setting: replace(setting, direction="any") for setting in settings if setting.method == "lime"}
    distinct = list(dict.fromkeys(whole.values()))
    sample = distinct if len(distinct) <= _CHECK_ALL_UP_TO else _representatives(distinct)
    differences = _differences(sample, seed, positions, trial)
    if differences and len(sample) < len(distinct):
        differences = _differences(distinct, seed, positions, trial)
    for setting, difference in differences.items():
        warn(f"{setting}: the fast engine differs from stock lime ({difference}), so stock lime computes it")
    return {setting for setting in whole if whole[setting] in differences}


def _representatives(settings: list[Setting]) -> list[Setting]:
    """Every draw, every selection and metric under each discretizer, and both ends of each numeric option."""
    chosen = {shared_by(setting): setting for setting in settings}.values()
    by_fit = {
        (each.get("discretizer"), each.get("selection"), each.get("distance_metric")): each
        for each in settings
    }.values()
    ends = [end(settings, key=lambda each: getattr(each, key)) for key in LEADING_KEYS for end in (min, max)]
    return list(dict.fromkeys([*chosen, *by_fit, *ends]))


def _differences(settings: list[Setting], seed: int, positions: range, trial: Trial) -> dict[Setting, str]:
    streams: dict[Hashable, list[Setting]] = defaultdict(list)
    for setting in settings:
        streams[shared_by(setting)].append(setting)
    return {
        setting: found[min(found)]
        for group in streams.values()
        for setting, found in zip(group, trial(Batch(tuple(group), seed, positions)), strict=True)
        if found
    }


def difference(stored: Explanations, outcome: Outcome, float32: bool) -> str | None:
    """How one explanation differs from that of the same job, done again, by more than rounding."""
    [again], [errors] = outcome.explanations, outcome.errors
    if errors:
        return f"{FAILS_NOW}: {next(iter(errors.values()))}"
    if stored.quality[0] != again.quality[0]:
        return f"it is marked {Quality(stored.quality[0])!s}, but is {Quality(again.quality[0])!s}"
    if again.quality[0] == Quality.EMPTY:
        return None  # the order is only rounding
    features, expected = (lists.features[0, : lists.lengths[0]].tolist() for lists in (stored, again))
    if sorted(features) != sorted(expected):
        return f"it has columns {features}; computed again, it has {expected}"
    scale = np.abs(np.nan_to_num([*again.weights[0], *again.diagnostics[0, [0, 2]]])).max()
    tolerance = WEIGHT_TOLERANCE * np.abs(again.weights).max(initial=0)
    tolerance += (10 * FLOAT32_TOLERANCE if float32 else NEGLIGIBLE) * scale
    if again.std_errors is not None:  # sums in single precision, which another processor orders differently
        tolerance += again.std_errors.max(initial=0) / 100
    if (np.diff(np.abs(stored.weights[0, : len(features)])) > tolerance).any():
        return "the features are not in order of weight"
    order = [expected.index(feature) for feature in features]
    for name in ("weights", "std_errors", "settled"):
        given, wanted = getattr(stored, name), getattr(again, name)
        if wanted is not None and order:
            room = 0.5 if name == "settled" else tolerance
            if given is None or not (np.abs(1.0 * given[0, : len(order)] - wanted[0, order]) <= room).all():
                return f"its {name} are not {wanted[0, order].tolist()}"
    if again.samples_used is not None and not np.array_equal(stored.samples_used, again.samples_used):  # type: ignore[arg-type]
        return f"its samples_used is not {again.samples_used[0]}"
    for name, value, wanted in zip(DIAGNOSTICS, stored.diagnostics[0], again.diagnostics[0], strict=True):
        if not np.isclose(value, wanted, rtol=1e-4, atol=1e3 * tolerance, equal_nan=True):
            return f"{name} is {value:.9g}; computed again, it is {wanted:.9g}"
    return None
