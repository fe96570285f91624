"""Exact Shapley values of a Forest, from one pass over the background and one over the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.trees.forest import NONE, Bins, Forest, Nodes
from limesweep.trees.kernels.binning import SearchTrees, build_search_trees, find_bins
from limesweep.trees.margins import LeafSum, leaf_sums
from limesweep.trees.shapley.adding import add_terms
from limesweep.trees.shapley.counting import Counts, count_patterns
from limesweep.trees.shapley.terms import Terms, find_terms, term_values

# Within these a row takes less time than sampling would. Lists hold 96 MiB at most, and tables 128 MiB.
_MAX_NODES = 1 << 20
_MAX_LISTED = 1 << 23
_MAX_ENTRIES = 1 << 24
_MAX_TABLE_SIZE = 16
_CHUNK_ROWS = 4096
# A weight's rounding error is below this share of the sizes of its terms.
_ROUNDING = 32 * np.finfo(np.float64).eps


class _Ensemble(NamedTuple):
    """One estimator's trees, with the background's counts and each term's `values` (outputs, terms)."""

    bins: Bins
    search: SearchTrees
    nodes: Nodes
    terms: Terms
    counts: Counts
    values: Floats


@dataclass(frozen=True, eq=False)
class ExactShapley:
    """Explains rows against a background, of which it keeps only counts. Threads may share it.

    Attributes:
        baselines: (outputs,) The background's mean for each output.
        ensembles: The estimators that add up to the model.
        noise: (outputs, features) The largest weight that rounding alone could give.
    """

    baselines: Floats
    ensembles: tuple[_Ensemble, ...]
    noise: Floats

    def values(self, rows: Floats, labels: Ints) -> Floats:
        """Return the Shapley values (rows, features). A row's result does not depend on the other rows.

        Args:
            rows: Encoded rows, with no category but those for which the trees were converted.
            labels: The output to explain for each.
        """
        values = np.empty((len(rows), self.noise.shape[1]))
        for label in np.unique(labels):
            chosen = np.flatnonzero(labels == label)
            for chunk in np.array_split(chosen, -(-len(chosen) // _CHUNK_ROWS)):
                values[chunk] = self._values_of_label(rows[chunk], label)
        return values

    def _values_of_label(self, rows: Floats, label: int) -> Floats:
        weights = np.zeros((self.noise.shape[1], len(rows)))
        for bins, search, nodes, terms, counts, values in self.ensembles:
            found = _bins_of(rows, bins, search)
            add_terms(found, nodes, terms, counts, values[label], _stack(terms, len(rows)), weights)
        return np.where(np.abs(weights.T) <= self.noise[label], 0.0, weights.T)


def exact_shapley(forest: Forest, scale: str, background: Floats, of_column: Ints) -> ExactShapley | None:
    """Count a background, or return None if the model is no sum of leaves or its trees are too deep.

    Args:
        forest: The model.
        scale: "margin" or "output".
        background: The encoded rows with which a row is compared.
        of_column: The feature of each column. Columns of one feature are swapped together.
    """
    sums = leaf_sums(forest.root, scale)
    if sums is None or sum(len(each.trees.nodes.left) for each in sums) > _MAX_NODES:
        return None
    of_column = np.asarray(of_column)
    baselines = np.zeros_like(sums[0].offset)
    noise, ensembles = np.zeros((len(baselines), of_column.max() + 1)), []
    for leaf_sum in sums:
        counted = _count(leaf_sum, background, of_column, len(sums))
        if counted is None:
            return None
        ensemble, mean = counted
        ensembles.append(ensemble)
        baselines += mean
        term, place = np.nonzero(ensemble.terms.features != NONE)
        for own_noise, values in zip(noise, np.abs(ensemble.values), strict=True):
            np.add.at(own_noise, ensemble.terms.features[term, place], _ROUNDING * values[term])
    return ExactShapley(baselines, tuple(ensembles), noise)


def _count(
    leaf_sum: LeafSum, background: Floats, of_column: Ints, sharers: int
) -> tuple[_Ensemble, Floats] | None:
    """An estimator with its counts, and its mean outputs. It is one of `sharers` that share the limits."""
    bins, nodes, _, _ = leaf_sum.trees
    terms = find_terms(leaf_sum.trees, of_column)
    if terms is None:
        return None
    search, counts = build_search_trees(bins), _empty_counts(terms.size, sharers)
    found = _bins_of(background, bins, search)
    listed = count_patterns(found, nodes, terms, counts, _stack(terms, len(background)))
    if listed == NONE:
        return None
    counts = counts._replace(patterns=counts.patterns[:listed].copy(), shares=counts.shares[:listed].copy())
    values, constant = term_values(leaf_sum, terms)
    mean = constant + (values * counts.reach).sum(axis=1)
    return _Ensemble(bins, search, nodes, terms, counts, values), mean


def _empty_counts(sizes: Ints, sharers: int) -> Counts:
    """Tables for as many of the shortest paths as have room, and lists for the others."""
    entries = np.cumsum(np.bincount(sizes, 1 << sizes, minlength=1)[: _MAX_TABLE_SIZE + 1])
    table_size = int(np.searchsorted(entries, _MAX_ENTRIES // sharers, side="right")) - 1
    lengths = np.where(sizes <= table_size, 1 << sizes, 0)
    stops, room = np.cumsum(lengths), _MAX_LISTED // sharers
    return Counts(
        table_size=table_size,
        starts=stops - lengths,
        stops=stops,
        reach=np.zeros(len(sizes)),
        tables=np.zeros(lengths.sum()),
        patterns=np.zeros(room, np.uint32),
        shares=np.zeros(room),
    )


def _bins_of(rows: Floats, bins: Bins, search: SearchTrees) -> np.ndarray:
    found = np.empty((len(bins.features), len(rows)), np.uint32)
    find_bins(np.require(rows.T, np.float64, ["C", "A", "W"]), bins, search, found)
    return found


def _stack(terms: Terms, rows: int) -> np.ndarray:
    return np.empty((terms.level.max(initial=0) + 2, rows), np.uint32)
