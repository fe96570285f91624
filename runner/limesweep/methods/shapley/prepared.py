"""`shapley`, prepared: exact values where the model is linear or a sum of leaves, and else the sampler."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from limesweep.errors import LimesweepError, describe
from limesweep.methods.collect import (
    INTERCEPT,
    LOCAL_PREDICTION,
    NEGLIGIBLE,
    Collector,
    Slots,
    finite_outputs,
    outcome_of,
)
from limesweep.methods.converged.sobol import Directions, direction_numbers
from limesweep.methods.protocol import ModelAndData, Rows
from limesweep.methods.ranking import SIGNS
from limesweep.methods.shapley.background import Background, learn_background
from limesweep.methods.shapley.estimates import Estimates, WalkSampler
from limesweep.methods.shapley.sampler import sample_row
from limesweep.methods.shapley.setting import Scale, ShapleySetting
from limesweep.methods.shapley.walks import Score
from limesweep.records import Batch, Floats, Ints, Outcome, Predict
from limesweep.settings import FAST_ENGINE
from limesweep.trees.forest import Forest, Linear
from limesweep.trees.shapley.exact import ExactShapley, exact_shapley
from limesweep.trees.shapley.linear import LinearShapley, linear_shapley

if TYPE_CHECKING:
    from limesweep.data.dataset import Column

_log = logging.getLogger(__name__)
_DIAGNOSTICS = ("intercept", "local_prediction")  # the baseline, and the row's output on the scale
_MOST_KEPT_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class PreparedShapley:
    """Explains by the method `shapley`. It has no lock: at worst, two threads work out the same thing.

    Attributes:
        exact: The exact way, for each scale that has one.
        of_column: The feature of each column.
        n_codes: (columns,) How many categories each column has. It is infinite for numbers.
        background: The encoded background, or None if no row can need sampling.
        directions: Sobol's numbers, or None likewise.
    """

    exact: dict[Scale, ExactShapley | LinearShapley]
    of_column: Ints
    n_codes: Floats
    background: Floats | None
    directions: Directions | None
    _learnt: dict[tuple[Scale, int], Background] = field(default_factory=dict, init=False)
    _samplers: dict[tuple[Scale, int], WalkSampler] = field(default_factory=dict, init=False)
    _known: dict[Scale, tuple[Rows, Floats]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, given: ModelAndData, scales: Iterable[Scale]) -> Self:
        """Prepare for the model and the background in `given`, on these `scales`."""
        background, of_column, exact, may_sample = given.background, given.features.of_column, {}, False
        forest = given.checked_forest
        for scale in sorted(scales):
            if forest and (way := exact_way(forest, scale, background, of_column)):
                exact[scale] = way
            may_sample |= scale not in exact
            how = "exact" if scale in exact else "sampled"
            _log.info(f"Shapley values of the {scale} are {how}, against {len(background):,} background rows")
        n_codes = _count_codes(given.model.columns)
        if not may_sample and np.isinf(n_codes).all():
            return cls(exact, of_column, n_codes, None, None)
        return cls(exact, of_column, n_codes, background, direction_numbers(len(given.features.names) + 1))

    def for_new_categories(self, forest: Forest, columns: "tuple[Column, ...]") -> Self:
        """The method with exact values for the new categories of `columns` too, which `forest` knows."""
        assert self.background is not None
        exact = {
            scale: way
            for scale in self.exact
            if (way := exact_way(forest, scale, self.background, self.of_column))
        }
        return replace(self, exact=exact, n_codes=_count_codes(columns)) if exact else self

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedShapley, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        started, settings = time.perf_counter(), cast(tuple[ShapleySetting, ...], batch.settings)
        scale, n_features = settings[0].scale or "output", int(self.of_column.max()) + 1
        collect = partial(Collector, diagnostics=_DIAGNOSTICS, with_errors=True, keeps_zeros=False)
        collectors = [collect(setting, n_features, batch.positions) for setting in settings]
        failed = rows.errors_among(batch.positions)
        errors = [dict(failed) for _ in settings]
        positions = np.arange(batch.positions.start, batch.positions.stop)
        if failed:
            positions = np.setdiff1d(positions, list(failed))

        if scale in self.exact:
            is_known = ~(rows.values[positions] >= self.n_codes).any(axis=1)
            known, positions = positions[is_known], positions[~is_known]
            values = self._exact_values(scale, rows, known)
            baselines = self.exact[scale].baselines[rows.labels[known]]
            for setting, collector in zip(settings, collectors, strict=True):
                into = collector.slots(batch.positions)
                _rank_exact(values, baselines, setting, known - batch.positions.start, into)

        shared_seconds = 0.0
        for position in positions.tolist():
            label, before = int(rows.labels[position]), time.perf_counter()
            score = partial(_score, predict, scale, label)
            sampler = self._sampler(scale, label, batch.seed, score)
            shared_seconds += time.perf_counter() - before
            for setting, collector, own_errors in zip(settings, collectors, errors, strict=True):
                into = collector.slots(range(position, position + 1))
                try:
                    sample_row(Estimates(sampler, rows.values[position], score), setting, into)
                except Exception as error:  # the model may fail on one row's samples alone
                    own_errors[position] = (
                        str(error) if isinstance(error, LimesweepError) else describe(error)
                    )
        return outcome_of(FAST_ENGINE, collectors, errors, None, started, shared_seconds)

    def _exact_values(self, scale: Scale, rows: Rows, positions: Ints) -> Floats:
        """The values of the rows at `positions`. They are kept, since every seed of a sweep asks for them."""
        exact = self.exact[scale]
        if rows.values.size > _MOST_KEPT_VALUES:
            return exact.values(rows.values[positions], rows.labels[positions])
        owner, values = self._known.get(scale, (None, np.empty(0)))
        if owner is not rows:
            values = np.full((len(rows.values), self.of_column.max() + 1), np.nan)
            self._known[scale] = rows, values
        new = positions[np.isnan(values[positions]).any(axis=1)]
        if len(new):
            values[new] = exact.values(rows.values[new], rows.labels[new])
        return values[positions]

    def _sampler(self, scale: Scale, label: int, seed: int, score: Score) -> WalkSampler:
        """The sampler of one output. What it learns about the background serves every seed."""
        assert self.background is not None and self.directions is not None
        key = scale, label
        if key not in self._learnt:
            categorical = np.isfinite(self.n_codes)
            self._learnt[key] = learn_background(self.background, categorical, self.of_column, score)
        sampler = self._samplers.get(key)
        if sampler is None or sampler.seed != seed:
            sampler = WalkSampler(self.background, self._learnt[key], self.of_column, self.directions, seed)
            self._samplers[key] = sampler
        return sampler


def exact_way(
    forest: Forest, scale: Scale, background: Floats, of_column: Ints
) -> ExactShapley | LinearShapley | None:
    """What computes exact values, or None if they must be sampled.

    Args:
        forest: The model.
        scale: What is explained.
        background: The encoded rows with which a row is compared.
        of_column: The feature of each column.
    """
    if np.isnan(background[:, forest.never_missing]).any():
        return None  # the model refuses these rows, as the sampler will say
    if isinstance(forest.root, Linear):
        return linear_shapley(forest.root, scale, background, of_column)
    return exact_shapley(forest, scale, background, of_column)


def _count_codes(columns: "tuple[Column, ...]") -> Floats:
    return np.array([np.inf if each.categories is None else len(each.categories) for each in columns])


def _score(predict: Any, scale: Scale, label: int, samples: Floats) -> Floats:
    return finite_outputs(partial(predict, margin=True) if scale == "margin" else predict, samples)[:, label]


def _rank_exact(
    values: Floats, baselines: Floats, setting: ShapleySetting, places: Ints, into: Slots
) -> None:
    """Write the lists of the rows at `places`, from all of their `values`. A direction's own come first."""
    outputs, sizes, sign = baselines + values.sum(axis=1), np.abs(values), SIGNS[setting.direction]
    largest = np.maximum(np.maximum(np.abs(outputs), np.abs(baselines)), sizes.max(axis=1))
    rounding = NEGLIGIBLE * largest[:, None]
    values = np.where(sizes > rounding, values, 0.0)
    scores = sign * values if sign else np.abs(values)
    # With no weight of the direction, another tells the list from an empty one, and is then dropped.
    scores = np.where(scores.max(axis=1, keepdims=True) > 0, scores, np.abs(values))
    length, each = into.features.shape[1], np.arange(len(values))[:, None]
    order = np.argsort(-scores, axis=1, kind="stable")
    ranked = np.hstack([scores[each, order[:, : length + 1]], np.zeros((len(values), 1))])
    into.lengths[places], into.largest_outputs[places] = length, largest
    into.features[places], into.weights[places] = order[:, :length], values[each, order[:, :length]]
    into.settled[places] = ranked[:, :length] - ranked[:, 1 : length + 1] > rounding
    into.diagnostics[places, INTERCEPT], into.diagnostics[places, LOCAL_PREDICTION] = baselines, outputs
