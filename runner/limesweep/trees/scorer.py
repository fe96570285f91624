"""Score encoded samples with a Forest."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from limesweep.records import Floats
from limesweep.trees.forest import Average, Forest, Linear, Link, Network, Part, Reals, Trees
from limesweep.trees.kernels.binning import SearchTrees, build_search_trees, find_bins
from limesweep.trees.kernels.links import apply_link
from limesweep.trees.kernels.mask_tables import build_tables
from limesweep.trees.kernels.masks import ROW_GROUP, MaskTables, add_by_masks
from limesweep.trees.kernels.partition import add_by_partition
from limesweep.trees.linear import linear_outputs
from limesweep.trees.margins import leaf_sums, margin_matrix
from limesweep.trees.network import NetworkScorer

# Rows are scored in chunks, so that memory is bounded and their bins stay in cache.
_CHUNK_ROWS = 8192
_CHUNK_CELLS = 1 << 23


class TreeScorer:
    """A Predict that threads may share. A row's result does not depend on the other rows of the call.

    Args:
        forest: The model to score.
    """

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._score = _scorer_of(forest.root)
        self._chunk_rows = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // forest.feature_count))

    def __call__(self, samples: Floats, margin: bool = False) -> Floats:
        """The outputs for `samples`. With `margin`, which needs raw scores, each output's margin."""
        if margin:
            score_sums, matrix = self._margins
            # Unlike BLAS, einsum adds in the same order however many rows there are.
            return np.einsum("rs,so->ro", score_sums(samples), matrix)
        forest = self._forest
        if samples.shape[1:] != (forest.feature_count,):
            raise ValueError(
                f"expected samples of {forest.feature_count} features, got shape {samples.shape}"
            )
        chunks = []
        for start in range(0, max(len(samples), 1), self._chunk_rows):
            by_feature = np.require(samples[start : start + self._chunk_rows].T, np.float64, ["C", "A", "W"])
            if forest.never_missing and np.isnan(by_feature).any(axis=1)[forest.never_missing].any():
                raise ValueError("the samples contain NaN, which the model does not accept")
            chunks.append(self._score(by_feature))
        return np.concatenate(chunks, dtype=np.float64)

    @cached_property
    def _margins(self) -> tuple["TreeScorer", Floats]:
        """A scorer of the bare sums of leaves, and what each sum adds to each margin."""
        root = self._forest.root
        if isinstance(root, Linear):
            bare = replace(self._forest, root=root._replace(link=Link.MARGIN))
            return TreeScorer(bare), margin_matrix(len(root.intercepts), binary=root.link == Link.SIGMOID)
        [(trees, matrix, _)] = leaf_sums(root, "margin") or []
        leaves = trees.leaves._replace(link=Link.MARGIN, scale=1.0, divisor=1.0, binary=False)
        return TreeScorer(replace(self._forest, root=trees._replace(leaves=leaves))), matrix


def _scorer_of(part: Part) -> Callable[[Floats], Reals]:
    """A function from samples (features, rows) to outputs (rows, outputs), in the library's precision."""
    if isinstance(part, Trees):
        return partial(_score_trees, part, build_search_trees(part.bins), build_tables(part))
    if isinstance(part, Linear):
        return partial(linear_outputs, part)
    if isinstance(part, Network):
        return NetworkScorer(part)
    if isinstance(part, Average):
        scorers = [_scorer_of(each) for each in part.parts]
        return lambda by_feature: np.average(
            [score(by_feature) for score in scorers], axis=0, weights=part.weights
        )
    from limesweep.trees.calibration import calibrator  # it loads scipy

    score, calibrate = _scorer_of(part.part), calibrator(part)
    return lambda by_feature: calibrate(score(by_feature))


def _score_trees(trees: Trees, search: SearchTrees, tables: MaskTables | None, by_feature: Floats) -> Reals:
    bins, nodes, roots, leaves = trees
    count = by_feature.shape[1]
    padded = math.ceil(count / ROW_GROUP) * ROW_GROUP
    found = np.empty((len(bins.features), padded), np.uint32)
    find_bins(by_feature, bins, search, found)
    sums = np.repeat(leaves.base[:, None], padded, axis=1)
    if tables:
        add_by_masks(found, tables, sums)
    else:
        add_by_partition(found, nodes, roots, leaves.values, leaves.first_sums, sums)
    outputs = np.empty((count, 2 if leaves.binary else len(sums)), sums.dtype)
    apply_link(sums, int(leaves.link), leaves.scale, leaves.divisor, outputs)
    return outputs
