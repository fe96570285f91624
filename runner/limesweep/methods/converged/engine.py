"""The converged engine: choose each row's samples, and add more until its order is settled or tied."""

import threading
import time
from collections.abc import Hashable
from typing import Any

import numpy as np

from limesweep.methods.collect import Collector, Slots, outcome_of
from limesweep.methods.converged.pairs import Pairs
from limesweep.methods.converged.pool import Pool, schedule_of
from limesweep.methods.converged.ranking import Rules, rank
from limesweep.methods.converged.sampling import Marginals, RowError
from limesweep.methods.converged.sobol import SCRAMBLES, direction_numbers
from limesweep.methods.converged.tilt import UNSEEN, Tilts, sharpness_of, tilt, tilted_marginals
from limesweep.methods.converged.weighing import Weighing
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.protocol import Rows
from limesweep.records import DIAGNOSTICS, Batch, Bools, Ints, Outcome, Predict
from limesweep.settings import DEFAULT_MAX_SAMPLES, Discretizer, Setting

_DIAGNOSTICS = [name for name in DIAGNOSTICS if name != "neighbour_mass"]
_EFFECTIVE = DIAGNOSTICS.index("effective_samples")
_VALUES_AT_ONCE = 2**14  # rows times features

# Weighing a shared sample costs about a hundredth of scoring a new one, but the pool's size is limited.
_MOST_INFLATION = 16.0
_SHARPEST_SHARED = 3.0  # beyond this, samples unlike the row drown in the rounding of those like it
_SHARED_TIE, _OWN_TIE = 0.003, 0.01
_SHARED_RARE, _OWN_RARE = 1 / 256, 1 / 5  # an indicator with less on one side is measured by pairs


class ConvergedEngine:
    """Keeps the latest shared pool, since batches come in order of seed."""

    def __init__(self, distributions: dict[Discretizer, SamplingDistribution]) -> None:
        self.distributions = distributions
        self.marginals = {name: Marginals.of(distribution) for name, distribution in distributions.items()}
        # Pairs need one more dimension, for the value on a feature's other side.
        self.directions = direction_numbers(max(len(each.mean) for each in distributions.values()) + 1)
        self._pools: dict[Hashable, Pool] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _pools={}, _lock=threading.Lock())

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        started = time.perf_counter()
        explaining = [_Explaining(self, setting, batch, rows, predict) for setting in batch.settings]
        step = max(1, _VALUES_AT_ONCE // rows.values.shape[1])
        for each in explaining:
            for start in range(0, len(batch.positions), step):
                each.explain(batch.positions[start : start + step])
        collectors, errors = [each.collector for each in explaining], [each.errors for each in explaining]
        shared_seconds = sum(each.shared_seconds for each in explaining)
        return outcome_of("fast", collectors, errors, None, started, shared_seconds)

    def shared_pool(self, discretizer: Discretizer, max_samples: int, seed: int, predict: Predict) -> Pool:
        key, marginals = (discretizer, max_samples, seed), self.marginals[discretizer]
        with self._lock:
            if key not in self._pools:
                self._pools.clear()  # frees its memory before the next is drawn
                pilot = min(max(4096, 64 * len(marginals.share)), 2**16)
                schedule = schedule_of(max_samples, pilot, smallest=64, first_look=1024, growth=4)
                self._pools[key] = Pool(marginals, self.directions, seed, schedule, predict)
            return self._pools[key]


class _Explaining:
    """One setting's part of a batch. Every choice made here depends on the row and the setting alone."""

    def __init__(
        self, engine: ConvergedEngine, setting: Setting, batch: Batch, rows: Rows, predict: Predict
    ) -> None:
        self.engine, self.setting, self.seed, self.rows, self.predict = (
            engine,
            setting,
            batch.seed,
            rows,
            predict,
        )
        self.discretizer, self.max_samples = (
            setting.discretizer or "none",
            setting.max_samples or DEFAULT_MAX_SAMPLES,
        )
        self.marginals, self.sharpness = (
            engine.marginals[self.discretizer],
            sharpness_of(setting.kernel_width or 0),
        )
        self.n_features = rows.values.shape[1]
        self.collector = Collector(
            setting, self.n_features, batch.positions, diagnostics=_DIAGNOSTICS, with_errors=True
        )
        self.errors = rows.errors_among(batch.positions)
        self.shared_seconds = 0.0

    def explain(self, positions: range) -> None:
        codes = self.engine.distributions[self.discretizer].codes(
            self.rows.values[positions.start : positions.stop]
        )
        tilts = tilt(self.marginals, codes, self.sharpness, self.setting.around_row)
        places = np.arange(len(positions))
        if self.errors:
            places = places[[position not in self.errors for position in positions]]
        shares = (tilts.inflations[places] <= _MOST_INFLATION) & (self.sharpness <= _SHARPEST_SHARED)
        if self.setting.around_row and not self.marginals.indicator.all():
            shares[:] = False
        alone = places[~shares].tolist()
        if shares.any():
            alone += self._explain_shared(positions, tilts, places[shares])
        for place in alone:
            self._explain_alone(positions, tilts.take(slice(place, place + 1)), place)

    def _explain_shared(self, positions: range, tilts: Tilts, places: Ints) -> list[int]:
        """Returns the rows that need more of the pool than memory holds."""
        started = time.perf_counter()
        try:
            pool = self.engine.shared_pool(self.discretizer, self.max_samples, self.seed, self.predict)
        except RowError as error:
            self._fail(positions, places, error)
            return []
        self.shared_seconds += time.perf_counter() - started
        sizes = pool.schedule.sizes
        served = (tilts.inflations[places] - 1) * sizes[-1] <= _MOST_INFLATION * sizes[pool.stages_kept - 1]
        left, places = places[~served], places[served]
        like = pool.drawn_shares[self.marginals.first_level[:-1] + tilts.levels[places]]
        sides = np.where(tilts.levels[places] == UNSEEN, 0.0, np.minimum(like, 1 - like))
        rare = self._varying(tilts.levels[places]) & (sides < min(_SHARED_RARE, 1 / self.n_features))
        plain = ~rare.any(axis=1)
        self._converge(pool, positions, tilts.take(places[plain]), places[plain])
        for number in np.flatnonzero(~plain):
            place = places[number : number + 1]
            try:
                pairs = self._pairs(tilts.take(place), positions[place[0]], rare[number], sides[number])
            except RowError as error:
                self._fail(positions, place, error)
            else:
                self._converge(pool, positions, tilts.take(place), place, pairs)
        return left.tolist()

    def _explain_alone(self, positions: range, row: Tilts, place: int) -> None:
        position, tilted = positions[place], tilted_marginals(self.marginals, row, self.sharpness)
        sides = np.minimum(row.means[0], 1 - row.means[0])
        rare = self._varying(row.levels[0]) & (sides < min(_OWN_RARE, 4 / self.n_features))
        pilot = min(max(1024, 16 * self.n_features), 2**16)
        schedule = schedule_of(self.max_samples, pilot, smallest=128, first_look=128, growth=2)
        label = int(self.rows.labels[position])
        try:
            pairs = self._pairs(row, position, rare, sides)
            pool = Pool(tilted, self.engine.directions, self.seed, schedule, self.predict, label)
        except RowError as error:
            self._fail(positions, np.array([place]), error)
        else:
            self._converge(pool, positions, row, np.array([place]), pairs)

    def _varying(self, levels: Ints) -> Bools:
        """The indicators that can be both like the row and unlike it."""
        first_level = self.marginals.first_level
        return (first_level[1:] - first_level[:-1] > 1) | (levels == UNSEEN)

    def _pairs(self, row: Tilts, position: int, rare: Bools, sides: Any) -> Pairs | None:
        """The first pairs of the rare features, or of only those that no pool could measure if samples are few."""
        budget = self.max_samples // 2
        if SCRAMBLES * (1 + rare.sum()) > budget:
            rare = rare & (sides * self.max_samples < SCRAMBLES)
        if not rare.any():
            return None
        pairs = Pairs(
            self.marginals,
            tilted_marginals(self.marginals, row, self.sharpness),
            self.engine.directions,
            self.seed,
            np.flatnonzero(rare),
            row.levels[0],
            self.rows.values[position],
            int(self.rows.labels[position]),
        )
        if not pairs.grow(rare[rare], budget, self.predict):
            raise RowError(
                f"max_samples: {self.max_samples:,} is too few for this row and kernel width. {rare.sum():,} features"
                f" are nearly always or never like the row, which takes {2 * SCRAMBLES * (1 + rare.sum()):,}."
            )
        return pairs

    def _converge(
        self, pool: Pool, positions: range, tilts: Tilts, places: Ints, pairs: Pairs | None = None
    ) -> None:
        """Grows whichever of the pool and the pairs leaves a feature in doubt. Pairs belong to a single row."""
        into = self.collector.slots(positions)
        weighing = Weighing(pool, tilts, self.rows.labels[positions.start + places], self.sharpness)
        rules = Rules.of(self.setting, self.n_features, _SHARED_TIE if pool.shared else _OWN_TIE)
        rows, moved_on = np.arange(len(places)), True
        try:
            while len(rows):
                if moved_on:
                    self._estimate(pool, weighing, rows, places, into)
                if pairs:
                    weighing.estimates[0, pairs.features] = pairs.estimates()
                in_doubt = rank(weighing.estimates, tilts, rules, rows, places, into)
                if pairs:
                    paired, in_doubt[0, pairs.features] = in_doubt[0, pairs.features], False
                    spare = self.max_samples - weighing.samples - pairs.samples
                    pairs_grew = paired.any() and pairs.grow(paired, spare, self.predict)
                    moved_on = bool(in_doubt.any()) and weighing.move_on(self.max_samples - pairs.samples)
                    rows = rows[: int(pairs_grew or moved_on)]
                else:
                    rows = rows[in_doubt.any(axis=1) & weighing.move_on(self.max_samples)]
        except RowError as error:
            self._fail(positions, places[rows], error)
        extra, used = pairs.samples if pairs else 0, into.samples_used[places]
        into.diagnostics[places, _EFFECTIVE] = used / (tilts.inflations if pool.shared else 1.0) + extra
        into.samples_used[places] = used + extra

    def _estimate(self, pool: Pool, weighing: Weighing, rows: Ints, places: Ints, into: Slots) -> None:
        started = time.perf_counter()
        pool.grow(weighing.stage, self.predict)
        self.shared_seconds += (time.perf_counter() - started) * pool.shared
        weighing.estimate(rows)
        into.largest_outputs[places[rows]] = pool.largest_outputs[weighing.stage][weighing.outputs[rows]]
        into.samples_used[places[rows]] = weighing.samples

    def _fail(self, positions: range, places: Ints, error: RowError) -> None:
        self.errors.update({positions[place]: str(error) for place in places.tolist()})
