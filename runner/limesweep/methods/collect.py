"""Gathering one setting's explanations from any method: their quality, and their direction."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limesweep.records import (
    DIAGNOSTICS,
    Bools,
    Checkpoint,
    Explanations,
    Floats,
    Ints,
    Outcome,
    Predict,
    Quality,
)
from limesweep.settings import Direction, EngineName, Setting

NEGLIGIBLE = 1e-12  # of the largest model output: a weight no larger than this is rounding
_MASS = DIAGNOSTICS.index("neighbour_mass")


class Slots(NamedTuple):
    """Arrays to fill, each with one entry for a row. The last three are kept only `with_errors`."""

    lengths: Ints
    features: Ints
    weights: Floats
    diagnostics: Floats
    largest_outputs: Floats
    std_errors: Floats
    settled: Bools
    samples_used: Ints


class Collector:
    """Takes the whole lists of one setting, and keeps the entries of its direction."""

    def __init__(
        self,
        setting: Setting,
        n_features: int,
        positions: range,
        *,
        diagnostics: Sequence[str] = DIAGNOSTICS,  # those that the method has
        with_errors: bool = False,
    ) -> None:
        self.positions, self._direction, self._with_errors = positions, setting.direction, with_errors
        self._measured = [DIAGNOSTICS.index(name) for name in diagnostics]
        n_rows, longest = len(positions), setting.longest_list(n_features)
        error_columns = longest if with_errors else 0
        self._slots = Slots(
            lengths=np.zeros(n_rows, np.int64),
            features=np.zeros((n_rows, longest), np.int64),
            weights=np.zeros((n_rows, longest)),
            diagnostics=np.full((n_rows, len(DIAGNOSTICS)), np.nan),
            largest_outputs=np.zeros(n_rows),
            std_errors=np.zeros((n_rows, error_columns)),
            settled=np.zeros((n_rows, error_columns), bool),
            samples_used=np.zeros(n_rows, np.int64),
        )

    def slots(self, positions: range) -> Slots:
        block = slice(positions.start - self.positions.start, positions.stop - self.positions.start)
        return Slots._make([array[block] for array in self._slots])

    def finish(self, errors: dict[int, str]) -> tuple[Explanations, dict[int, str]]:
        """The explanations of the rows that have no error, and all errors."""
        filled, positions = self._slots, np.arange(self.positions.start, self.positions.stop)
        kept = np.isfinite(filled.weights).all(axis=1) & (filled.lengths > 0)
        kept &= np.isfinite(filled.diagnostics[:, self._measured]).all(axis=1)
        if errors or not kept.all():
            unfitted = "the surrogate could not be fitted: its weights are not finite"
            errors = dict.fromkeys(positions[~kept].tolist(), unfitted) | errors
            kept &= ~np.isin(positions, list(errors))
            filled, positions = Slots._make([array[kept] for array in filled]), positions[kept]
        used = np.s_[:, : filled.lengths.max(initial=0)]
        lists = Explanations(
            positions,
            filled.lengths,
            filled.features[used],
            filled.weights[used],
            filled.diagnostics,
            grade(filled.weights[:, 0], filled.diagnostics, filled.largest_outputs),
            filled.std_errors[used] if self._with_errors else None,
            filled.settled[used] if self._with_errors else None,
            filled.samples_used if self._with_errors else None,
        )
        return directed(lists, self._direction), errors


def grade(first_weights: Floats, diagnostics: Floats, largest_outputs: Floats) -> Ints:
    """Each explanation's Quality."""
    empty = np.abs(first_weights) <= NEGLIGIBLE * largest_outputs
    starved = diagnostics[:, _MASS] < 1
    return np.where(empty, Quality.EMPTY.value, starved * Quality.STARVED.value)


def directed(lists: Explanations, direction: Direction) -> Explanations:
    """Only the entries of that sign, moved to the front."""
    if direction == "any":
        return lists
    wanted = lists.weights > 0 if direction == "positive" else lists.weights < 0
    wanted &= np.arange(wanted.shape[1]) < lists.lengths[:, None]
    lengths = wanted.sum(axis=1)
    order = np.argsort(~wanted, axis=1, kind="stable")[:, : lengths.max(initial=0)]
    rows = np.arange(len(order))[:, None]
    kept = wanted[rows, order]
    entries = {
        name: array[rows, order] * kept
        for name in ("features", "weights", "std_errors", "settled")
        if (array := getattr(lists, name)) is not None
    }
    return replace(lists, lengths=lengths, **entries)


def outcome_of(
    engine: EngineName,
    collectors: list[Collector],
    errors: dict[int, str] | list[dict[int, str]],  # of all settings alike, or of each
    checkpoint: Checkpoint | None,
    started: float,  # the batch's start by `time.perf_counter`
    shared_seconds: float = 0.0,
) -> Outcome:
    each = [errors] * len(collectors) if isinstance(errors, dict) else errors
    lists, failures = zip(*map(Collector.finish, collectors, each), strict=True)
    seconds = time.perf_counter() - started
    return Outcome(engine, list(lists), list(failures), checkpoint, seconds, shared_seconds)


def finite_outputs(predict: Predict, samples: Floats) -> Floats:
    outputs = predict(samples)
    if not np.isfinite(outputs).all():
        raise ValueError("the model returned NaN or infinity")
    return outputs
