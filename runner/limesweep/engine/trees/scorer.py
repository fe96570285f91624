"""Score encoded samples with a Forest."""

import numpy as np

from limesweep.engine.trees.binning import find_bins
from limesweep.engine.trees.forest import Forest
from limesweep.engine.trees.links import apply_link
from limesweep.engine.trees.partition import add_by_partition
from limesweep.records import Floats

# Rows are scored in chunks, so that memory is bounded and their bins stay in cache.
_CHUNK_ROWS = 8192


class TreeScorer:
    """A Predict. A row's result does not depend on the other rows of the call."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest

    def __call__(self, samples: Floats) -> Floats:
        forest = self._forest
        outputs = np.empty((len(samples), 2 if forest.binary else len(forest.base)))
        for start in range(0, len(samples), _CHUNK_ROWS):
            chunk = samples[start : start + _CHUNK_ROWS]
            self._score(
                forest.transform(chunk) if forest.transform else chunk, outputs[start : start + _CHUNK_ROWS]
            )
        return outputs

    def _score(self, samples: Floats, outputs: Floats) -> None:
        forest, count = self._forest, len(outputs)
        if samples.shape != (count, forest.feature_count):
            raise ValueError(
                f"expected samples of {forest.feature_count} features, got shape {samples.shape}"
            )
        found = np.empty((len(forest.bins.features), count), np.uint32)
        find_bins(np.require(samples.T, np.float64, "CAW"), 0, count, forest.bins, found)
        sums = np.repeat(forest.base[:, None], count, axis=1)
        add_by_partition(
            found,
            count,
            forest.bins.starts,
            forest.nodes,
            forest.roots,
            forest.values,
            forest.first_sums,
            sums,
        )
        apply_link(sums, int(forest.link), forest.scale, forest.divisor, outputs)
