"""`converged`, prepared: choose each row's samples, and add more until its order is settled or tied."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from limesweep.forking import Lock
from limesweep.methods.collect import EFFECTIVE_SAMPLES, NEGLIGIBLE, Collector, outcome_of
from limesweep.methods.converged import hidden_errors
from limesweep.methods.converged.pairs import Pairs
from limesweep.methods.converged.pool import Pool, schedule_of
from limesweep.methods.converged.sampling import Marginals, RowError
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.converged.shared_pairs import KeptPairs, SharedPairs
from limesweep.methods.converged.sobol import SCRAMBLES, direction_numbers
from limesweep.methods.converged.surrogate import selection_rules, write_diagnostics
from limesweep.methods.converged.tilt import UNSEEN, Tilts, sharpness_of, tilt, tilted_marginals
from limesweep.methods.converged.weighing import Weighing
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.protocol import Rows
from limesweep.methods.ranking import Rules, rank
from limesweep.records import DIAGNOSTICS, Batch, Bools, Floats, Ints, Outcome, Predict
from limesweep.settings import FAST_ENGINE, Discretizer

_DIAGNOSTICS = [name for name in DIAGNOSTICS if name != "neighbour_mass"]
_VALUES_AT_ONCE = 2**14  # rows times features

# Weighing a shared sample costs about a hundredth of scoring a new one, but the pool's size is limited.
_MOST_INFLATION = 16.0
_SHARPEST_SHARED = 3.0  # beyond this, samples unlike the row drown in the rounding of those like it
_SHARED_TIE, _OWN_TIE = 0.003, 0.01  # of the largest weight, in a shared pool and in a row's own
_SHARED_RARE, _OWN_RARE = 1 / 256, 1 / 5  # an indicator with less on one side is measured by pairs
# A pool whose outputs span less than this share of their distance from the row's has met nothing.
_FLAT = 1e-4


class PreparedConverged:
    """Explains by the method `converged`. It keeps the latest shared pool for the stream's next batch.

    Args:
        distributions: What lime would draw from, under each discretizer that is needed.
        with_split_bins: The discretizers under which some feature has one bin more than lime's.
        max_samples: The most samples that any setting allows.
    """

    def __init__(
        self,
        distributions: dict[Discretizer, SamplingDistribution],
        with_split_bins: set[Discretizer],
        max_samples: int,
    ) -> None:
        self.distributions, self.with_split_bins = distributions, with_split_bins
        self.marginals = {name: Marginals.of(distribution) for name, distribution in distributions.items()}
        # Pairs need one more dimension, for the value on a feature's other side.
        dimensions = max(len(each.mean) for each in distributions.values()) + 1
        self.directions = direction_numbers(dimensions, max_samples // SCRAMBLES)
        self._pools: dict[Hashable, tuple[Pool, KeptPairs]] = {}
        self._lock = Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _pools={}, _lock=Lock())

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        started = time.perf_counter()
        step = max(1, _VALUES_AT_ONCE // rows.values.shape[1])
        # A pool may serve only some labels, so each label's rows go together.
        places = np.argsort(rows.labels[batch.positions.start : batch.positions.stop], kind="stable")
        collectors, errors, shared_seconds = [], [], 0.0
        for setting in cast(tuple[ConvergedSetting, ...], batch.settings):
            jobs = _SettingJobs(self, setting, batch, rows, predict)
            for start in range(0, len(places), step):
                jobs.explain_rows(places[start : start + step])
            collectors.append(jobs.collector)
            errors.append(jobs.errors)
            shared_seconds += jobs.shared_seconds
        return outcome_of(FAST_ENGINE, collectors, errors, None, started, shared_seconds)

    def shared_samples(
        self, discretizer: Discretizer, max_samples: int, seed: int, label: int, predict: Predict
    ) -> tuple[Pool, KeptPairs]:
        """The pool and the pairs of lime's own distribution, for all rows whose kernel is wide enough.

        Args:
            discretizer: Decides the distribution.
            max_samples: The size to which the pool may grow.
            seed: Decides the samples.
            label: An output that the pool has to serve.
            predict: The model, which scores a new pool's pilot.
        """
        key, marginals = (discretizer, max_samples, seed), self.marginals[discretizer]
        with self._lock:
            if key not in self._pools or label not in self._pools[key][0].outputs:
                self._pools.clear()  # frees its memory before the next is drawn
                pilot = min(max(4096, 64 * len(marginals.share)), 2**16)
                schedule = schedule_of(max_samples, pilot, smallest=64, first_look=1024, growth=4)
                pool = Pool(marginals, self.directions, seed, schedule, predict, label, shared=True)
                self._pools[key] = pool, KeptPairs()
            return self._pools[key]


class _SettingJobs:
    """One setting's part of a batch. Every choice made here depends on the row and the setting alone.

    A row's place is its position, counted from the batch's first.
    """

    def __init__(
        self,
        prepared: PreparedConverged,
        setting: ConvergedSetting,
        batch: Batch,
        rows: Rows,
        predict: Predict,
    ) -> None:
        self.prepared, self.setting, self.predict = prepared, setting, predict
        self.seed, self.positions = batch.seed, batch.positions
        self.discretizer, self.max_samples = setting.discretizer, setting.max_samples
        self.marginals = prepared.marginals[self.discretizer]
        self.sharpness = sharpness_of(setting.kernel_width)
        block = slice(batch.positions.start, batch.positions.stop)
        self.values, self.labels = rows.values[block], rows.labels[block]
        self.outputs, self.new_categories = rows.outputs[block], rows.new_categories
        self.n_features = rows.values.shape[1]
        self.collector = Collector(
            setting, self.n_features, batch.positions, diagnostics=_DIAGNOSTICS, with_errors=True
        )
        self.slots = self.collector.slots(batch.positions)
        self.slots.revised[:] = self.discretizer in prepared.with_split_bins
        self.errors = rows.errors_among(batch.positions)
        self.shared_seconds = 0.0

    def explain_rows(self, places: Ints) -> None:
        """Explain the rows at `places`: from the shared pool where that pays, and else each from its own."""
        if self.errors:
            places = places[[self.positions[place] not in self.errors for place in places]]
        codes = self.prepared.distributions[self.discretizer].codes(self.values[places])
        tilts = tilt(self.marginals, codes, self.sharpness, self.setting.around_row)
        follows_row = self.setting.around_row and not self.marginals.indicator.all()
        may_share = self.sharpness <= _SHARPEST_SHARED and not follows_row
        shared = (tilts.inflations <= _MOST_INFLATION) & may_share
        waiting, labels = shared.copy(), self.labels[places]
        while waiting.any():
            served = waiting
            with self._failing(places[waiting]):
                started = time.perf_counter()
                pool, kept = self.prepared.shared_samples(
                    self.discretizer, self.max_samples, self.seed, int(labels[waiting][0]), self.predict
                )
                self.shared_seconds += time.perf_counter() - started
                # With many features, memory holds only a part of the pool for rows to weigh.
                shared &= tilts.inflations - 1 <= _MOST_INFLATION * pool.share_kept
                served = waiting & shared & (labels < pool.outputs.stop)
                self._explain_shared(pool, kept, tilts.take(served), places[served])
                del pool, kept  # so that the next pool can take their memory
            waiting = waiting & shared & ~served
        for number in np.flatnonzero(~shared):
            one = np.array([number])
            with self._failing(places[one]):
                self._explain_alone(tilts.take(one), places[number])

    def _explain_shared(self, pool: Pool, kept: KeptPairs, tilts: Tilts, places: Ints) -> None:
        """Rows with a rare feature need pairs, and go one at a time. All others go together."""
        own_levels = self.marginals.first_level[:-1] + tilts.levels
        like = np.where(tilts.levels == UNSEEN, 0.0, pool.drawn_shares[own_levels])
        sides = np.minimum(like, 1 - like)
        rare = self._rare(tilts.levels, sides, _SHARED_RARE)
        has_rare: Bools = np.any(rare, axis=1)
        if not has_rare.all():
            self._converge(pool, tilts.take(~has_rare), places[~has_rare], None)
        for number in np.flatnonzero(has_rare):
            one = np.array([number])
            with self._failing(places[one]):
                row = tilts.take(one)
                pairs = self._pairs(row, places[number], rare[number], sides[number], kept)
                self._converge(pool, row, places[one], pairs)

    def _explain_alone(self, row: Tilts, place: int) -> None:
        """Draw a pool from the tilted distribution of this one row."""
        sides = np.minimum(row.means[0], 1 - row.means[0])
        rare = self._rare(row.levels[0], sides, _OWN_RARE)
        pairs = self._pairs(row, place, rare, sides, None)
        pilot = min(max(1024, 16 * self.n_features), 2**16)
        schedule = schedule_of(
            self.max_samples, pilot, smallest=128, first_look=max(128, self.n_features), growth=2
        )
        tilted, label = tilted_marginals(self.marginals, row, self.sharpness), self.labels[place]
        pool = Pool(tilted, self.prepared.directions, self.seed, schedule, self.predict, label, shared=False)
        self._converge(pool, row, np.array([place]), pairs)

    def _rare(self, levels: Ints, sides: Floats, bound: float) -> Bools:
        """The indicators to measure by pairs. `sides` are the shares of a pool on each one's rarer side."""
        varying = (np.diff(self.marginals.first_level) > 1) | (levels == UNSEEN)
        bound = min(bound, 4 / self.n_features)  # beyond that, pairs for all would cost more than they give
        too_few_to_estimate = min(2 * SCRAMBLES / self.max_samples, 1 / 16)
        return varying & (sides < max(bound, too_few_to_estimate))

    def _pairs(
        self, row: Tilts, place: int, rare: Bools, sides: Floats, kept: KeptPairs | None
    ) -> Pairs | None:
        """The rare features' first pairs, which are shared if some are `kept`.

        If samples are few, they are only for the features that a pool might never see.
        """
        budget = self.max_samples // 2
        affordable = budget // SCRAMBLES - 1
        features = np.flatnonzero(rare)
        needed = features[sides[features] * budget < 2]
        if len(needed) > affordable:
            raise RowError(
                f"max_samples: {self.max_samples:,} is too few for this row and kernel width, where "
                f"{len(needed):,} features are nearly always or never like the row. "
                f"Raise it to {2 * SCRAMBLES * (1 + len(needed)):,} or more."
            )
        if len(features) > affordable:
            features = needed
        if not len(features):
            return None
        arguments = (
            self.prepared.directions,
            self.seed,
            features,
            row.levels[0],
            self.values[place],
            int(self.labels[place]),
        )
        if kept is None:
            pairs = Pairs(self.marginals, tilted_marginals(self.marginals, row, self.sharpness), *arguments)
        else:
            values = [self._value(row, place, feature) for feature in features.tolist()]
            pairs = SharedPairs(
                self.marginals,
                self.marginals,
                *arguments,
                kept=kept,
                values=values,
                tilts=row,
                sharpness=self.sharpness,
            )
            self.slots.revised[place] = True
        pairs.grow(rare[features], budget, self.predict)
        return pairs

    def _value(self, row: Tilts, place: int, feature: int) -> Hashable:
        """What stands for a row's value of a feature, in this batch and in any other."""
        level, value = int(row.levels[0, feature]), float(self.values[place, feature])
        if level != UNSEEN:
            return feature, level
        return feature, repr(value), self.new_categories.get((feature, value))

    def _converge(self, pool: Pool, tilts: Tilts, places: Ints, pairs: Pairs | None) -> None:
        """Add samples until these rows' lists are done, and describe the fits. Pairs are for a single row."""
        weighing = Weighing(pool, tilts, self.labels[places], self.sharpness)
        rules = selection_rules(self.setting, tilts, _SHARED_TIE if pool.shared else _OWN_TIE)
        if pairs is None:
            self._grow_pool(weighing, rules, places)
        else:
            self._grow_pool_and_pairs(weighing, rules, places, pairs)

        moments = weighing.output_means, weighing.output_variances, weighing.scales
        write_diagnostics(tilts, *moments, places, self.slots)
        in_pool = self.slots.samples_used[places]
        in_pairs = pairs.samples if pairs else 0
        effective = in_pool / tilts.inflations if pool.shared else in_pool
        self.slots.diagnostics[places, EFFECTIVE_SAMPLES] = effective + in_pairs
        self.slots.samples_used[places] = in_pool + in_pairs

    def _grow_pool(self, weighing: Weighing, rules: Rules, places: Ints) -> None:
        """Go through the pool's stages. A row leaves once none of its features is in doubt."""
        rows = np.arange(len(places))
        try:
            while len(rows):
                self._estimate(weighing, rules, rows, places)
                in_doubt = rank(weighing.weights, rules, rows, places, self.slots)
                rows = rows[in_doubt.any(axis=1)]
                if not weighing.move_on(self.max_samples):
                    break
        except RowError as error:
            self._fail(places[rows], error)

    def _grow_pool_and_pairs(self, weighing: Weighing, rules: Rules, places: Ints, pairs: Pairs) -> None:
        """For a single row, grow whichever of the pool and the pairs leaves a feature in doubt."""
        rows = np.array([0])
        pool_grew, pairs_grew = True, False
        while pool_grew or pairs_grew:
            if pool_grew:
                [span] = self._estimate(weighing, rules, rows, places)
            weighing.weights[0, pairs.features] = estimates = pairs.estimates()
            hidden = hidden_errors.of_unmet_cases(
                estimates, max(span, pairs.largest_difference), pairs.counts
            )
            rules.hidden_errors[0, pairs.features] = hidden
            self.slots.revised[places] |= hidden.any()
            in_doubt = rank(weighing.weights, rules, rows, places, self.slots)[0]
            pairs_in_doubt = in_doubt[pairs.features]
            in_doubt[pairs.features] = False
            spare = self.max_samples - weighing.samples - pairs.samples
            pairs_grew = bool(pairs_in_doubt.any()) and pairs.grow(pairs_in_doubt, spare, self.predict)
            pool_grew = bool(in_doubt.any()) and weighing.move_on(self.max_samples - pairs.samples)

    def _estimate(self, weighing: Weighing, rules: Rules, rows: Ints, places: Ints) -> Floats:
        """Grow the pool to the weighing's stage, and estimate these rows' weights and hidden errors from it.

        Returns, for each row, the span of the pool's outputs and the row's own.
        """
        started = time.perf_counter()
        weighing.pool.grow(weighing.stage, self.predict)
        if weighing.pool.shared:
            self.shared_seconds += time.perf_counter() - started
        weighing.estimate(rows)
        at, (lowest, highest) = places[rows], weighing.output_ranges(rows)
        self.slots.largest_outputs[at] = largest = np.maximum(-lowest, highest)
        self.slots.samples_used[at] = weighing.samples

        spans = np.maximum(highest, self.outputs[at]) - np.minimum(lowest, self.outputs[at])
        shares = weighing.largest_shares(rows)
        is_flat = highest - lowest + NEGLIGIBLE * largest < _FLAT * spans
        is_unsure = is_flat | hidden_errors.has_heavy_tail(shares)
        rules.hidden_errors[rows] = 0.0
        if is_unsure.any() or weighing.pool.is_scaled:
            weights, variances = weighing.weights[rows], weighing.tilts.variances[rows]
            samples = np.where(variances > 0, weighing.samples * variances, np.inf)
            of_flat = hidden_errors.of_unmet_cases(weights, (spans * is_flat)[:, None], samples)
            rules.hidden_errors[rows] = np.maximum(of_flat, hidden_errors.of_heavy_tails(weights, shares))
            self.slots.revised[at] |= is_unsure | weighing.pool.is_scaled
        return spans

    @contextmanager
    def _failing(self, places: Ints) -> Iterator[None]:
        """Turn a RowError into the failure of the rows at `places`."""
        try:
            yield
        except RowError as error:
            self._fail(places, error)

    def _fail(self, places: Ints, error: RowError) -> None:
        self.errors.update({self.positions[place]: str(error) for place in places})
