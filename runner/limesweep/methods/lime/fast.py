"""The fast engine: draw once, predict once, and fit every setting and row that can share them."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from limesweep.methods.collect import Collector, outcome_of
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.lime import streams
from limesweep.methods.lime.setting import Draw, lime_settings
from limesweep.methods.protocol import Rows
from limesweep.records import Batch, Outcome, Predict
from limesweep.settings import Discretizer

if TYPE_CHECKING:
    from limesweep.methods.lime.fit import Neighbourhood


class FastEngine:
    """Gives stock lime's explanations from lime's random numbers, with none of its code."""

    def __init__(self, distributions: dict[Discretizer, SamplingDistribution]) -> None:
        self._distributions = distributions
        self._shared: dict[tuple[Draw, int], Neighbourhood] = {}  # the latest only

    def __reduce__(self) -> tuple[Any, ...]:
        return FastEngine, (self._distributions,)

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        # Not above, so that a command can make an engine for its workers without importing numba.
        from limesweep.methods.lime.fit import Fitter, scored
        from limesweep.methods.lime.sample import Samples, draw_samples, start_stream

        started, positions = time.perf_counter(), batch.positions
        settings = lime_settings(batch)
        draw = settings[0].draw
        distribution = self._distributions[draw.discretizer]
        collectors = [Collector(setting, len(distribution.mean), positions) for setting in batch.settings]
        fitter = Fitter(settings, distribution, rows, collectors)
        errors = rows.errors_among(positions)
        sequential = rows.seeding == "sequential"

        def samples_for(position: int) -> Samples:
            around = rows.values[position] if draw.around_row else None
            return draw_samples(random_state, distribution, draw.num_samples, around)

        if sequential or draw.around_row:
            start_stream(random_state := np.random.RandomState(), batch.seed, distribution)
            for position in streams.resume(random_state, batch) if sequential else ():
                samples_for(position)
            shared_seconds = time.perf_counter() - started
            for position in positions:
                if not sequential:
                    start_stream(random_state, batch.seed, distribution)
                samples, only = samples_for(position), range(position, position + 1)
                if position not in errors and (neighbourhood := scored(predict, samples, only, errors)):
                    fitter.fit(neighbourhood, only)
        else:
            neighbourhood = self._shared.get((draw, batch.seed))
            if neighbourhood is None:
                self._shared = {}  # frees its memory before the next is drawn
                start_stream(random_state := np.random.RandomState(), batch.seed, distribution)
                neighbourhood = scored(predict, samples_for(positions.start), positions, errors)
            shared_seconds = time.perf_counter() - started
            if neighbourhood:
                self._shared = {(draw, batch.seed): neighbourhood}
                fitter.fit(neighbourhood, positions)

        checkpoint = streams.save(random_state, positions.stop) if sequential else None
        return outcome_of("fast", collectors, errors, checkpoint, started, shared_seconds)


def load_kernels() -> None:
    """Numba sets itself up at the first call of any kernel. This makes that call, for no samples."""
    from limesweep.methods.lime.kernels.mismatches import pack_codes

    pack_codes(np.empty((0, 0)), 0)
