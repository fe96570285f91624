"""Score encoded samples with a Forest."""

import numpy as np

from limesweep.records import Floats
from limesweep.trees.forest import Forest
from limesweep.trees.kernels.binning import build_search_trees, find_bins
from limesweep.trees.kernels.links import apply_link
from limesweep.trees.kernels.mask_tables import build_tables
from limesweep.trees.kernels.masks import ROW_GROUP, add_by_masks
from limesweep.trees.kernels.partition import add_by_partition

# Rows are scored in chunks, so that memory is bounded and their bins stay in cache.
_CHUNK_ROWS = 8192
_CHUNK_CELLS = 1 << 23


class TreeScorer:
    """A Predict. A row's result does not depend on the other rows of the call."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._search = build_search_trees(forest.bins)
        self._tables = build_tables(forest)
        self._chunk_rows = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // forest.feature_count))

    def __call__(self, samples: Floats) -> Floats:
        forest = self._forest
        outputs = np.empty((len(samples), 2 if forest.binary else len(forest.base)))
        for start in range(0, len(samples), self._chunk_rows):
            rows = slice(start, start + self._chunk_rows)
            self._score(forest.transform(samples[rows]) if forest.transform else samples[rows], outputs[rows])
        return outputs

    def _score(self, samples: Floats, outputs: Floats) -> None:
        forest, count = self._forest, len(outputs)
        if samples.shape != (count, forest.feature_count):
            raise ValueError(
                f"expected samples of {forest.feature_count} features, got shape {samples.shape}"
            )
        padded = count + -count % ROW_GROUP
        found = np.empty((len(forest.bins.features), padded), np.uint32)
        find_bins(np.require(samples.T, np.float64, ["C", "A", "W"]), forest.bins, self._search, found)
        sums = np.repeat(forest.base[:, None], padded, axis=1)
        if self._tables:
            add_by_masks(found, self._tables, sums)
        else:
            add_by_partition(
                found, forest.bins.starts, forest.nodes, forest.roots, forest.values, forest.first_sums, sums
            )
        apply_link(sums, int(forest.link), forest.scale, forest.divisor, outputs)
