"""The fast engine: draw once, predict once, and fit every setting and row that can share them."""

import time

import numpy as np

from limesweep.errors import describe
from limesweep.methods.collect import Collector, finite_outputs, outcome_of
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.lime import streams
from limesweep.methods.lime.fit import Fitter, Neighbourhood
from limesweep.methods.lime.kernels.moments import weighted_moments
from limesweep.methods.lime.sample import Samples, draw_samples, start_stream
from limesweep.methods.protocol import Rows
from limesweep.records import Batch, Outcome, Predict
from limesweep.settings import Discretizer, Draw


class FastEngine:
    def __init__(
        self, distributions: dict[Discretizer, SamplingDistribution], rows: Rows, predict: Predict
    ) -> None:
        self.distributions, self.rows, self.predict = distributions, rows, predict
        self._random_state = np.random.RandomState()
        self._shared: dict[tuple[Draw, int], Neighbourhood] = {}  # the latest only

    def explain(self, batch: Batch) -> Outcome:
        started = time.perf_counter()
        draw = batch.settings[0].draw
        distribution = self.distributions[draw.discretizer]
        fitter = Fitter(batch.settings, distribution, self.rows)
        collectors = [
            Collector(setting, len(distribution.mean), batch.positions) for setting in batch.settings
        ]
        errors = {
            position: self.rows.errors[position]
            for position in batch.positions
            if position in self.rows.errors
        }
        sequential = self.rows.seeding == "sequential"

        start_stream(self._random_state, batch.seed, distribution)
        if sequential:
            for position in streams.resume(self._random_state, batch):
                self._draw(draw, position)
        if sequential or draw.around_row:
            shared_seconds = time.perf_counter() - started
            for position in batch.positions:
                if not sequential:
                    start_stream(self._random_state, batch.seed, distribution)
                samples = self._draw(draw, position)
                only = range(position, position + 1)
                if position not in errors and (neighbourhood := self._score(samples, only, errors)):
                    fitter.fit(neighbourhood, only, collectors)
        else:
            neighbourhood = self._shared.get((draw, batch.seed))
            if neighbourhood is None:
                self._shared = {}  # frees its memory before the next is drawn
                neighbourhood = self._score(self._draw(draw, batch.positions.start), batch.positions, errors)
            shared_seconds = time.perf_counter() - started
            if neighbourhood:
                self._shared = {(draw, batch.seed): neighbourhood}
                fitter.fit(neighbourhood, batch.positions, collectors)

        for collector in collectors:
            collector.errors.update(errors)
        checkpoint = streams.save(self._random_state, batch.positions.stop) if sequential else None
        return outcome_of("fast", collectors, checkpoint, started, shared_seconds)

    def _draw(self, draw: Draw, position: int) -> Samples:
        around = self.rows.values[position] if draw.around_row else None
        return draw_samples(
            self._random_state, self.distributions[draw.discretizer], draw.num_samples, around
        )

    def _score(self, samples: Samples, positions: range, errors: dict[int, str]) -> Neighbourhood | None:
        """None if the model fails, which then goes into `errors` for every row that needs these samples."""
        try:
            outputs = np.ascontiguousarray(finite_outputs(self.predict, samples.values.T).T)
        except Exception as error:
            errors.update(dict.fromkeys(positions, describe(error)))
            return None
        return Neighbourhood(samples.codes, outputs, np.abs(outputs).max(axis=1))


def load_kernels() -> None:
    """Numba reads a kernel from its cache at the first call. This makes that call, for no rows."""
    matrix, whole = np.empty((0, 0)), np.empty(0, np.int64)
    weighted_moments(matrix, matrix, np.empty(0, bool), False, matrix, np.empty(0), whole, 0, np.empty(0))
