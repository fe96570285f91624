"""Deciding whether two explanations of one job are the same, but for rounding."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from limesweep.methods.collect import NEGLIGIBLE
from limesweep.records import (
    DIAGNOSTICS,
    FLOAT32_TOLERANCE,
    WEIGHT_TOLERANCE,
    Bools,
    Explanations,
    Floats,
    Outcome,
    Quality,
)


@dataclass(frozen=True)
class Mismatch:
    """Why an explanation is not confirmed.

    Attributes:
        text: The reason, for the user.
        is_failure: Whether there was nothing to compare it with, since computing it again failed.
        is_revised: Whether the method's previous version may have given this row another result.
    """

    text: str
    is_failure: bool = False
    is_revised: bool = False

    @classmethod
    def failure(cls, error: object) -> Self:
        """The mismatch of a job that now ends with `error`."""
        return cls(f"it cannot be computed again: {error}", is_failure=True)

    def __str__(self) -> str:
        return self.text


class Ranking(NamedTuple):
    """One row's explanation.

    Attributes:
        features: The listed features, by rank.
        weights: Their weights.
        quality: Whether it is starved or empty.
        diagnostics: The values of DIAGNOSTICS, or None if they are not to be compared.
        std_errors: The weights' standard errors, if the method has any.
        settled: Whether each rank is settled, if the method knows.
        samples_used: The samples that the row took, if the method counts them.
    """

    features: list[int]
    weights: Floats
    quality: Quality
    diagnostics: Floats | None
    std_errors: Floats | None = None
    settled: Bools | None = None
    samples_used: int | None = None

    @classmethod
    def of(cls, lists: Explanations, index: int) -> Self:
        """The explanation at `index` in `lists`."""
        length = lists.lengths[index]
        return cls(
            lists.features[index, :length].tolist(),
            lists.weights[index, :length],
            Quality(lists.quality[index]),
            lists.diagnostics[index],
            None if lists.std_errors is None else lists.std_errors[index, :length],
            None if lists.settled is None else lists.settled[index, :length],
            None if lists.samples_used is None else int(lists.samples_used[index]),
        )


class Tolerance(NamedTuple):
    """How much of a difference is only rounding.

    Attributes:
        weights: For weights and their standard errors.
        diagnostics: For each of DIAGNOSTICS.
        diagnostics_share: The share of a diagnostic's own value that is allowed besides.
    """

    weights: float
    diagnostics: tuple[float, ...]
    diagnostics_share: float


def compare(given: Ranking, expected: Ranking, tolerance: Tolerance | None, judge: str) -> Mismatch | None:
    """The first way in which two explanations differ, or None if they are the same.

    Args:
        given: The explanation in doubt.
        expected: What it should be.
        tolerance: What rounding may change, or None if the lists are nothing but rounding.
        judge: What gave `expected`, for the message.
    """
    if given.quality != expected.quality:
        return Mismatch(f"it is marked {given.quality!s}, but is {expected.quality!s}")
    if tolerance is None:
        return None
    if (np.diff(np.abs(given.weights)) > tolerance.weights).any():
        return Mismatch("the features are not in order of weight")
    if sorted(given.features) != sorted(expected.features):
        return Mismatch(f"columns {given.features} were selected; {judge} selects {expected.features}")
    return (
        _compare_entries(given, expected, tolerance.weights)
        or _compare_samples(given, expected)
        or _compare_diagnostics(given, expected, tolerance, judge)
    )


def mismatch_with_repeat(stored: Explanations, repeat: Outcome, float32: bool) -> Mismatch | None:
    """How one explanation differs from the result of the same job, done again.

    Args:
        stored: The first result.
        repeat: The second, among those of a batch with one setting.
        float32: Whether the model computes in single precision, which allows more rounding.
    """
    [lists], [errors] = repeat.explanations, repeat.errors
    position = int(stored.positions[0])
    if position in errors:
        return Mismatch.failure(errors[position])
    index = int(np.searchsorted(lists.positions, position))
    expected = Ranking.of(lists, index)
    tolerance = None if expected.quality == Quality.EMPTY else _tolerance_of_repeat(expected, float32)
    mismatch = compare(Ranking.of(stored, 0), expected, tolerance, "a second computation")
    is_revised = lists.revised is not None and bool(lists.revised[index])
    return replace(mismatch, is_revised=is_revised) if mismatch else None


def _tolerance_of_repeat(repeat: Ranking, float32: bool) -> Tolerance:
    assert repeat.diagnostics is not None
    # The model's outputs are not at hand, so the fit's own stand in for them.
    outputs = [repeat.diagnostics[DIAGNOSTICS.index(name)] for name in ("intercept", "local_prediction")]
    scale = np.abs(np.nan_to_num([*repeat.weights, *outputs])).max()
    allowed = WEIGHT_TOLERANCE * np.abs(repeat.weights).max(initial=0)
    allowed += (10 * FLOAT32_TOLERANCE if float32 else NEGLIGIBLE) * scale
    if repeat.std_errors is not None:  # sums in single precision, which another processor orders differently
        allowed += repeat.std_errors.max(initial=0) / 100
    return Tolerance(allowed, (1e3 * allowed,) * len(DIAGNOSTICS), 1e-4)


def _compare_entries(given: Ranking, expected: Ranking, allowed: float) -> Mismatch | None:
    """How two lists of the same features differ, feature by feature, since ties may be in either order."""
    if not given.features:
        return None
    order = [expected.features.index(feature) for feature in given.features]
    gap = np.abs(given.weights - expected.weights[order]).max()
    if np.isnan(gap) or gap > allowed:
        return Mismatch(f"a weight differs by {gap:.3g}, where {allowed:.3g} is allowed")
    if expected.std_errors is not None:
        std_errors = expected.std_errors[order]
        if given.std_errors is None or not (np.abs(given.std_errors - std_errors) <= allowed).all():
            return Mismatch(f"its std_errors are not {std_errors.tolist()}")
    if expected.settled is not None:
        settled = expected.settled[order]
        if given.settled is None or (given.settled != settled).any():
            return Mismatch(f"its settled are not {settled.tolist()}")
    return None


def _compare_samples(given: Ranking, expected: Ranking) -> Mismatch | None:
    if expected.samples_used is not None and given.samples_used != expected.samples_used:
        return Mismatch(f"its samples_used is not {expected.samples_used}")
    return None


def _compare_diagnostics(
    given: Ranking, expected: Ranking, tolerance: Tolerance, judge: str
) -> Mismatch | None:
    if given.diagnostics is None or expected.diagnostics is None:
        return None
    for name, value, wanted, allowed in zip(
        DIAGNOSTICS, given.diagnostics, expected.diagnostics, tolerance.diagnostics, strict=True
    ):
        if not np.isclose(value, wanted, rtol=tolerance.diagnostics_share, atol=allowed, equal_nan=True):
            return Mismatch(f"{name} is {value:.9g}; {judge} gives {wanted:.9g}")
    return None
