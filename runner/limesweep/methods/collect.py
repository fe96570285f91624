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
# Standard errors. Student's t for ranking.REPLICATES passes this 0.1% of the time, on either side. That
# leaves a tie under 1% for all the looks that a row takes.
SURE = 4.14

# The columns of `diagnostics`, for kernels, which cannot look up a name.
INTERCEPT = DIAGNOSTICS.index("intercept")
R2 = DIAGNOSTICS.index("r2")
LOCAL_PREDICTION = DIAGNOSTICS.index("local_prediction")
NEIGHBOUR_MASS = DIAGNOSTICS.index("neighbour_mass")
EFFECTIVE_SAMPLES = DIAGNOSTICS.index("effective_samples")


class Slots(NamedTuple):
    """The arrays that a method fills. The last four are kept only by a collector `with_errors`.

    Attributes:
        lengths: (rows,) The number of entries in each list.
        features: (rows, longest) Their features, by rank.
        weights: (rows, longest) Their weights.
        diagnostics: (rows, DIAGNOSTICS) The figures of the local fit.
        largest_outputs: (rows,) The size of the largest output, which tells a weight from rounding.
        revised: (rows,) Whether the method's previous version may have given another result.
        std_errors: (rows, longest) The weights' standard errors.
        settled: (rows, longest) Whether the entry surely outweighs the next.
        samples_used: (rows,) How many samples each list took.
        ran_out: (rows,) Whether a feature was still in doubt when the list was last ranked.
    """

    lengths: Ints
    features: Ints
    weights: Floats
    diagnostics: Floats
    largest_outputs: Floats
    revised: Bools
    std_errors: Floats
    settled: Bools
    samples_used: Ints
    ran_out: Bools


class Collector:
    """Takes the whole lists of one setting, and keeps the entries of its direction.

    Args:
        setting: Decides the lists' length and direction.
        n_features: The number of features in a row.
        positions: The rows whose lists are collected.
        diagnostics: The names of those that the method gives.
        with_errors: Whether the method gives standard errors. If so, a direction keeps no weight that may
            well be 0.
        keeps_zeros: Whether a weight of exactly 0 is an entry, as it is in lime's lists.
    """

    def __init__(
        self,
        setting: Setting,
        n_features: int,
        positions: range,
        *,
        diagnostics: Sequence[str] = DIAGNOSTICS,
        with_errors: bool = False,
        keeps_zeros: bool = True,
    ) -> None:
        self.positions, self._direction, self._with_errors = positions, setting.direction, with_errors
        self._keeps_zeros = keeps_zeros
        self._measured = [DIAGNOSTICS.index(name) for name in diagnostics]
        n_rows, longest = len(positions), setting.longest_list(n_features)
        error_columns = longest if with_errors else 0
        self._slots = Slots(
            lengths=np.zeros(n_rows, np.int64),
            features=np.zeros((n_rows, longest), np.int64),
            weights=np.zeros((n_rows, longest)),
            diagnostics=np.full((n_rows, len(DIAGNOSTICS)), np.nan),
            largest_outputs=np.zeros(n_rows),
            revised=np.zeros(n_rows, bool),
            std_errors=np.zeros((n_rows, error_columns)),
            settled=np.zeros((n_rows, error_columns), bool),
            samples_used=np.zeros(n_rows, np.int64),
            ran_out=np.zeros(n_rows, bool),
        )

    def slots(self, positions: range) -> Slots:
        """Views of the arrays for the rows at `positions`, for the method to fill."""
        block = slice(positions.start - self.positions.start, positions.stop - self.positions.start)
        return Slots._make([array[block] for array in self._slots])

    def finish(self, errors: dict[int, str]) -> tuple[Explanations, dict[int, str]]:
        """The explanations of the rows that did not fail, and `errors` with those of unfitted rows added."""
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
            revised=filled.revised,
        )
        if self._with_errors:
            lists = replace(
                lists,
                std_errors=filled.std_errors[used],
                settled=filled.settled[used],
                samples_used=filled.samples_used,
                ran_out=filled.ran_out,
            )
        if self._direction == "any" and self._keeps_zeros:
            return lists, errors
        return _kept_entries(lists, self._direction, filled.largest_outputs), errors


def grade(first_weights: Floats, diagnostics: Floats, largest_outputs: Floats) -> Ints:
    """Each explanation's Quality.

    Args:
        first_weights: (rows,) The weight of each list's first entry.
        diagnostics: (rows, DIAGNOSTICS) The figures of the local fit.
        largest_outputs: (rows,) The size of the model's largest output.
    """
    empty = np.abs(first_weights) <= NEGLIGIBLE * largest_outputs
    quality = np.full(len(empty), Quality.OK.value)
    quality[diagnostics[:, NEIGHBOUR_MASS] < 1] = Quality.STARVED.value
    quality[empty] = Quality.EMPTY.value
    return quality


def _kept_entries(lists: Explanations, direction: Direction, largest_outputs: Floats) -> Explanations:
    """The lists with only the entries that have a sign, and that of the direction, moved to the front."""
    offered = np.arange(lists.weights.shape[1]) < lists.lengths[:, None]
    if direction != "any":
        offered &= lists.weights > 0 if direction == "positive" else lists.weights < 0
    least: Floats | float = 0.0
    if direction != "any" and lists.std_errors is not None:
        least = SURE * lists.std_errors + NEGLIGIBLE * largest_outputs[:, None]
    wanted = offered & (np.abs(lists.weights) > least)
    revised = lists.revised | (wanted != offered).any(axis=1)
    lengths = wanted.sum(axis=1)
    order = np.argsort(~wanted, axis=1, kind="stable")[:, : lengths.max(initial=0)]
    rows = np.arange(len(order))[:, None]
    past_end = ~wanted[rows, order]
    entries = {}
    for name in ("features", "weights", "std_errors", "settled"):
        array = getattr(lists, name)
        if array is not None:
            entries[name] = array[rows, order]
            entries[name][past_end] = 0
    return replace(lists, lengths=lengths, revised=revised, **entries)


def outcome_of(
    engine: EngineName,
    collectors: list[Collector],
    errors: dict[int, str] | list[dict[int, str]],
    checkpoint: Checkpoint | None,
    started: float,
    shared_seconds: float = 0.0,
) -> Outcome:
    """Finish a batch.

    Args:
        engine: The engine that computed it.
        collectors: The filled collector of each of its settings.
        errors: Why rows failed, by position: for all settings alike, or for each.
        checkpoint: The random state after its last row, under sequential seeding.
        started: Its start, by `time.perf_counter`.
        shared_seconds: The part of its time that did not depend on the number of rows.
    """
    each = [errors] * len(collectors) if isinstance(errors, dict) else errors
    lists, failures = zip(*map(Collector.finish, collectors, each), strict=True)
    seconds = time.perf_counter() - started
    return Outcome(engine, list(lists), list(failures), checkpoint, seconds, shared_seconds)


def finite_outputs(predict: Predict, samples: Floats) -> Floats:
    """The outputs of `predict` for `samples`. Raises a ValueError if any is NaN or infinite."""
    outputs = predict(samples)
    if not np.isfinite(outputs).all():
        raise ValueError("the model returned NaN or infinity")
    return outputs
