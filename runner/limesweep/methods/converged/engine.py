"""The converged engine: choose each row's samples, and add more until its order is settled or tied."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from limesweep.methods.collect import Collector, outcome_of
from limesweep.methods.converged.pairs import Pairs
from limesweep.methods.converged.pool import Pool, schedule_of
from limesweep.methods.converged.ranking import Rules, rank
from limesweep.methods.converged.sampling import Marginals, RowError
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.converged.sobol import SCRAMBLES, direction_numbers
from limesweep.methods.converged.tilt import UNSEEN, Tilts, sharpness_of, tilt, tilted_marginals
from limesweep.methods.converged.weighing import Weighing
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.protocol import Rows
from limesweep.records import DIAGNOSTICS, Batch, Bools, Floats, Ints, Outcome, Predict
from limesweep.settings import Discretizer

_DIAGNOSTICS = [name for name in DIAGNOSTICS if name != "neighbour_mass"]
_EFFECTIVE = DIAGNOSTICS.index("effective_samples")
_VALUES_AT_ONCE = 2**14  # rows times features

# Weighing a shared sample costs about a hundredth of scoring a new one, but the pool's size is limited.
_MOST_INFLATION = 16.0
_SHARPEST_SHARED = 3.0  # beyond this, samples unlike the row drown in the rounding of those like it
_SHARED_TIE, _OWN_TIE = 0.003, 0.01
_SHARED_RARE, _OWN_RARE = 1 / 256, 1 / 5  # an indicator with less on one side is measured by pairs


class PreparedConverged:
    """Keeps the latest shared pool, since a stream's batches follow one another."""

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
        settings = cast(tuple[ConvergedSetting, ...], batch.settings)
        parts = [_SettingJobs(self, setting, batch, rows, predict) for setting in settings]
        step = max(1, _VALUES_AT_ONCE // rows.values.shape[1])
        for part in parts:
            for start in range(0, len(batch.positions), step):
                part.explain(np.arange(start, min(start + step, len(batch.positions))))
        collectors, errors = [part.collector for part in parts], [part.errors for part in parts]
        shared_seconds = sum(part.shared_seconds for part in parts)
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


class _SettingJobs:
    """One setting's part of a batch. Every choice made here depends on the row and the setting alone.

    A row's place is its position, counted from the batch's first.
    """

    def __init__(
        self, engine: PreparedConverged, setting: ConvergedSetting, batch: Batch, rows: Rows, predict: Predict
    ) -> None:
        self.engine, self.setting, self.predict = engine, setting, predict
        self.seed, self.positions = batch.seed, batch.positions
        self.discretizer, self.max_samples = setting.discretizer, setting.max_samples
        self.marginals = engine.marginals[self.discretizer]
        self.sharpness = sharpness_of(setting.kernel_width)
        block = slice(batch.positions.start, batch.positions.stop)
        self.values, self.labels = rows.values[block], rows.labels[block]
        self.n_features = rows.values.shape[1]
        self.collector = Collector(
            setting, self.n_features, batch.positions, diagnostics=_DIAGNOSTICS, with_errors=True
        )
        self.slots = self.collector.slots(batch.positions)
        self.errors = rows.errors_among(batch.positions)
        self.shared_seconds = 0.0

    def explain(self, places: Ints) -> None:
        if self.errors:
            places = places[[self.positions[place] not in self.errors for place in places]]
        codes = self.engine.distributions[self.discretizer].codes(self.values[places])
        tilts = tilt(self.marginals, codes, self.sharpness, self.setting.around_row)
        moved = self.setting.around_row and not self.marginals.indicator.all()
        shared = (tilts.inflations <= _MOST_INFLATION) & (self.sharpness <= _SHARPEST_SHARED and not moved)
        if shared.any():
            with self._failing(places[shared]):
                with self._timed(shared=True):
                    pool = self.engine.shared_pool(
                        self.discretizer, self.max_samples, self.seed, self.predict
                    )
                # With many features, memory holds only a part of the pool for rows to weigh.
                shared &= tilts.inflations - 1 <= _MOST_INFLATION * pool.share_kept
                self._explain_shared(pool, tilts.take(shared), places[shared])
        for number in np.flatnonzero(~shared)[:, None]:
            with self._failing(places[number]):
                self._explain_alone(tilts.take(number), places[number])

    def _explain_shared(self, pool: Pool, tilts: Tilts, places: Ints) -> None:
        like = pool.drawn_shares[self.marginals.first_level[:-1] + tilts.levels] * (tilts.levels != UNSEEN)
        sides = np.minimum(like, 1 - like)
        rare = self._rare(tilts.levels, sides, _SHARED_RARE)
        plain = np.count_nonzero(rare, axis=1) == 0
        self._converge(pool, tilts.take(plain), places[plain], None)
        for number in np.flatnonzero(~plain)[:, None]:
            row, place = tilts.take(number), places[number]
            with self._failing(place):
                pairs = self._pairs(row, place[0], rare[number[0]], sides[number[0]])
                self._converge(pool, row, place, pairs)

    def _explain_alone(self, row: Tilts, place: Ints) -> None:
        sides = np.minimum(row.means[0], 1 - row.means[0])
        rare = self._rare(row.levels[0], sides, _OWN_RARE)
        pairs = self._pairs(row, place[0], rare, sides)
        pilot = min(max(1024, 16 * self.n_features), 2**16)
        schedule = schedule_of(
            self.max_samples, pilot, smallest=128, first_look=max(128, self.n_features), growth=2
        )
        tilted, label = tilted_marginals(self.marginals, row, self.sharpness), self.labels[place[0]]
        pool = Pool(tilted, self.engine.directions, self.seed, schedule, self.predict, label)
        self._converge(pool, row, place, pairs)

    def _rare(self, levels: Ints, sides: Floats, bound: float) -> Bools:
        """The indicators to measure by pairs. `sides` are the shares of a pool on each one's rarer side."""
        varying = (np.diff(self.marginals.first_level) > 1) | (levels == UNSEEN)
        bound = min(bound, 4 / self.n_features)  # beyond that, pairs for all would cost more than they give
        return varying & (sides < max(bound, min(2 * SCRAMBLES / self.max_samples, 1 / 16)))

    def _pairs(self, row: Tilts, place: int, rare: Bools, sides: Floats) -> Pairs | None:
        """The rare features' first pairs. If samples are few, only for those that a pool might never see."""
        budget, features = self.max_samples // 2, np.flatnonzero(rare)
        affordable, needed = budget // SCRAMBLES - 1, features[sides[features] * budget < 2]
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
        pairs = Pairs(
            self.marginals,
            tilted_marginals(self.marginals, row, self.sharpness),
            self.engine.directions,
            self.seed,
            features,
            row.levels[0],
            self.values[place],
            self.labels[place],
        )
        pairs.grow(rare[features], budget, self.predict)
        return pairs

    def _converge(self, pool: Pool, tilts: Tilts, places: Ints, pairs: Pairs | None) -> None:
        """Grows whichever of the pool and the pairs leaves a feature in doubt. Pairs are for a single row."""
        weighing, into = Weighing(pool, tilts, self.labels[places], self.sharpness), self.slots
        rules = Rules.of(self.setting, self.n_features, _SHARED_TIE if pool.shared else _OWN_TIE)
        rows, moved_on = np.arange(len(places)), True
        try:
            while len(rows):
                if moved_on:
                    with self._timed(pool.shared):
                        pool.grow(weighing.stage, self.predict)
                    into.largest_outputs[places[rows]] = weighing.estimate(rows)
                    into.samples_used[places[rows]] = weighing.samples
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
            self._fail(places[rows], error)
        extra, used = pairs.samples if pairs else 0, into.samples_used[places]
        into.diagnostics[places, _EFFECTIVE] = used / (tilts.inflations if pool.shared else 1.0) + extra
        into.samples_used[places] = used + extra

    @contextmanager
    def _timed(self, shared: bool) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.shared_seconds += (time.perf_counter() - started) * shared

    @contextmanager
    def _failing(self, places: Ints) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            self._fail(places, error)

    def _fail(self, places: Ints, error: RowError) -> None:
        self.errors.update({self.positions[place]: str(error) for place in places})
