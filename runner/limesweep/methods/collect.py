"""Gathering one setting's explanations, from either engine, and grading their quality."""

import time
from typing import NamedTuple

import numpy as np

from limesweep.records import DIAGNOSTICS, Checkpoint, Explanations, Floats, Ints, Outcome, Predict, Quality
from limesweep.settings import EngineName, Setting

NEGLIGIBLE = 1e-12  # of the largest model output: a weight no larger than this is rounding


class Slots(NamedTuple):
    """Arrays to fill, each with one entry for a row."""

    lengths: Ints
    features: Ints
    weights: Floats
    diagnostics: Floats
    largest_outputs: Floats


class Collector:
    def __init__(self, setting: Setting, n_features: int, positions: range) -> None:
        # A starved lasso path can give every feature, whatever num_features says.
        unlimited = setting.selection in ("none", "lasso_path")
        shape = (len(positions), n_features if unlimited else min(setting.num_features, n_features))
        self.positions = positions
        self.errors: dict[int, str] = {}
        self._slots = Slots(
            lengths=np.zeros(len(positions), np.int64),
            features=np.zeros(shape, np.int64),
            weights=np.zeros(shape),
            diagnostics=np.zeros((len(positions), len(DIAGNOSTICS))),
            largest_outputs=np.zeros(len(positions)),
        )

    def slots(self, positions: range) -> Slots:
        block = slice(positions.start - self.positions.start, positions.stop - self.positions.start)
        return Slots._make([array[block] for array in self._slots])

    def finish(self) -> Explanations:
        """The explanations of the rows that have no error."""
        lengths, features, weights, diagnostics, largest_outputs = self._slots
        positions = np.array(self.positions, np.int64)
        sound = np.isfinite(weights).all(axis=1) & np.isfinite(diagnostics).all(axis=1) & (lengths > 0)
        for position in positions[~sound].tolist():
            self.errors.setdefault(position, "the surrogate could not be fitted: its weights are not finite")
        starved = diagnostics[:, DIAGNOSTICS.index("neighbour_mass")] < 1
        empty = np.abs(weights[:, 0]) <= NEGLIGIBLE * largest_outputs
        quality = np.where(empty, Quality.EMPTY, np.where(starved, Quality.STARVED, Quality.OK))
        kept = ~np.isin(positions, list(self.errors))
        longest = lengths[kept].max(initial=0)
        return Explanations(
            positions[kept],
            lengths[kept],
            features[kept, :longest],
            weights[kept, :longest],
            diagnostics[kept],
            quality[kept],
        )


def outcome_of(
    engine: EngineName,
    collectors: list[Collector],
    checkpoint: Checkpoint | None,
    started: float,
    shared_seconds: float = 0.0,
) -> Outcome:
    """`started` is the batch's start by `time.perf_counter`."""
    explanations = [collector.finish() for collector in collectors]  # which can add errors
    errors = [collector.errors for collector in collectors]
    return Outcome(engine, explanations, errors, checkpoint, time.perf_counter() - started, shared_seconds)


def finite_outputs(predict: Predict, samples: Floats) -> Floats:
    outputs = predict(samples)
    if not np.isfinite(outputs).all():
        raise ValueError("the model returned NaN or infinity")
    return outputs
