"""`lime` on the fast engine: draw once, predict once, and fit every setting and row that can share them."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from limesweep.errors import describe
from limesweep.methods.collect import Collector, outcome_of
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.lime import streams
from limesweep.methods.lime.setting import Draw, lime_settings
from limesweep.methods.protocol import Rows
from limesweep.records import Batch, Checkpoint, Outcome, Predict
from limesweep.settings import FAST_ENGINE, Discretizer

if TYPE_CHECKING:
    from limesweep.methods.lime.sample import Neighbourhood, Samples


class PreparedLime:
    """Gives stock lime's explanations from lime's random numbers, with none of its code.

    Args:
        distributions: What lime would draw from, under each discretizer that is needed.
    """

    def __init__(self, distributions: dict[Discretizer, SamplingDistribution]) -> None:
        self._distributions = distributions
        self._shared: dict[tuple[Draw, int], Neighbourhood] = {}  # the latest only

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedLime, (self._distributions,)

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        draw = lime_settings(batch)[0].draw
        jobs = _Jobs(batch, rows, predict, self._distributions[draw.discretizer])
        if rows.seeding == "sequential" or draw.around_row:
            return jobs.fit_each_row()
        neighbourhood = self._shared.get((draw, batch.seed))
        if neighbourhood is None:
            self._shared = {}  # frees its memory before the next is drawn
            neighbourhood = jobs.shared_neighbourhood()
        if neighbourhood is not None:
            self._shared = {(draw, batch.seed): neighbourhood}
        return jobs.fit_all_rows(neighbourhood)


class _Jobs:
    """One batch, while it is computed."""

    def __init__(
        self, batch: Batch, rows: Rows, predict: Predict, distribution: SamplingDistribution
    ) -> None:
        # Not above, so that a command can prepare the method for its workers without importing numba.
        from limesweep.methods.lime.fit import Fitter
        from limesweep.methods.lime.sample import Sampler

        self.started = time.perf_counter()
        self.batch, self.rows, self.predict = batch, rows, predict
        settings = lime_settings(batch)
        self.collectors = [Collector(each, len(distribution.mean), batch.positions) for each in settings]
        self.sampler = Sampler(distribution, settings[0].draw, batch.seed)
        self.fitter = Fitter(settings, distribution, rows, self.collectors)
        self.errors = rows.errors_among(batch.positions)

    def shared_neighbourhood(self) -> "Neighbourhood | None":
        """The samples that all rows have, where each starts from the seed. None if the model fails."""
        positions = self.batch.positions
        return self._scored(self.sampler.draw(self.rows.values[positions.start]), positions)

    def fit_all_rows(self, neighbourhood: "Neighbourhood | None") -> Outcome:
        """Fit all rows to one `neighbourhood`, unless the model failed on it."""
        shared_seconds = time.perf_counter() - self.started
        if neighbourhood is not None:
            self.fitter.fit(neighbourhood, self.batch.positions)
        return self._outcome(None, shared_seconds)

    def fit_each_row(self) -> Outcome:
        """Fit each row to samples of its own."""
        sampler, positions = self.sampler, self.batch.positions
        sequential = self.rows.seeding == "sequential"
        if sequential:
            for skipped in streams.resume(sampler.random_state, self.batch):
                sampler.draw(self.rows.values[skipped])
        shared_seconds = time.perf_counter() - self.started
        for position in positions:
            if not sequential:
                sampler.restart()
            samples = sampler.draw(self.rows.values[position])  # a failed row moves the stream on too
            if position in self.errors:
                continue
            only = range(position, position + 1)
            neighbourhood = self._scored(samples, only)
            if neighbourhood is not None:
                self.fitter.fit(neighbourhood, only)
        checkpoint = streams.save(sampler.random_state, positions.stop) if sequential else None
        return self._outcome(checkpoint, shared_seconds)

    def _scored(self, samples: "Samples", positions: range) -> "Neighbourhood | None":
        """The samples with their outputs. If the model fails, None, and the rows at `positions` fail."""
        try:
            return samples.scored(self.predict)
        except Exception as error:
            self.errors.update(dict.fromkeys(positions, describe(error)))
            return None

    def _outcome(self, checkpoint: Checkpoint | None, shared_seconds: float) -> Outcome:
        return outcome_of(FAST_ENGINE, self.collectors, self.errors, checkpoint, self.started, shared_seconds)


def load_kernels() -> None:
    """Numba sets itself up at the first call of any kernel. This makes that call, for no samples."""
    import numba.np.arraymath  # noqa: F401  # slow, and needed to load the tree kernel

    from limesweep.methods.lime.kernels.mismatches import pack_codes

    pack_codes(np.empty((0, 0)), 0)
