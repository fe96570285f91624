"""Kernel: add up the Shapley values of the terms, worked out once for each pattern and then looked up."""

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from limesweep.compiling import kernel
from limesweep.records import Floats
from limesweep.trees.forest import NONE, Nodes
from limesweep.trees.shapley.counting import CHANCES, Counts, bit_count
from limesweep.trees.shapley.patterns import descend, find_distinct, step
from limesweep.trees.shapley.terms import Terms


@kernel(nogil=True, error_model="numpy")
def add_terms(
    found: np.ndarray,
    nodes: Nodes,
    terms: Terms,
    counts: Counts,
    values: Floats,
    stack: np.ndarray,
    weights: Floats,
) -> None:
    """Add the Shapley values of all terms to each row's weights, in an order that is the same for any row.

    Args:
        found: (slots, rows) The rows' bins.
        nodes: The splits.
        terms: Their terms.
        counts: The background.
        values: (terms,) What each term adds to the output.
        stack: (levels, rows) Room for patterns.
        weights: (features, rows) Is added to.
    """
    rows, oldest = found.shape[1], 0
    distinct, numbers = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    buckets = np.full(2 * rows + 1, NONE)
    by_pattern = np.empty((terms.features.shape[1], rows))
    for term in range(len(terms.split)):
        level, size = descend(found, nodes, terms, term, stack), terms.size[term]
        if size < counts.table_size and terms.is_extended[term]:
            continue  # one look-up will serve this term and the next
        if 8 << size <= rows:
            count = 1 << size
            for number in range(count):
                distinct[number] = number
            for row in range(rows):
                numbers[row] = stack[level, row]
        else:
            count = find_distinct(stack[level], buckets, distinct, numbers)
        for place in range(size):
            for number in range(count):
                by_pattern[place, number] = 0
        if size > counts.table_size:
            _add_from_list(counts, term, size, values[term], distinct, count, by_pattern)
        else:
            for each in range(oldest, term + 1):
                _add_from_table(counts, each, terms.size[each], values[each], distinct, count, by_pattern)
        oldest = term + 1
        _look_up(terms, term, by_pattern, numbers, weights)


@step
def _look_up(terms: Terms, term: int, by_pattern: Floats, numbers: np.ndarray, weights: Floats) -> None:
    """Add each row's column of `by_pattern` to its weights. Two features share each pass over the rows."""
    size, rows = terms.size[term], uint64(len(numbers))
    if size % 2:
        feature = uint64(terms.features[term, 0])
        for row in range(rows):
            weights[feature, row] += by_pattern[0, numbers[row]]
    for place in range(size % 2, size, 2):
        feature, following = uint64(terms.features[term, place]), uint64(terms.features[term, place + 1])
        for row in range(rows):
            number = numbers[row]
            weights[feature, row] += by_pattern[uint64(place), number]
            weights[following, row] += by_pattern[uint64(place + 1), number]


@step
def _add_from_table(
    counts: Counts, term: int, size: int, value: float, patterns: np.ndarray, count: int, by_pattern: Floats
) -> None:
    start, whole = counts.starts[term], (1 << size) - 1
    for number in range(uint64(count)):
        met = whole & ~np.int64(patterns[number])
        # The constant is the one with which the weights add up to the row's output minus the mean.
        total = (met == whole) - counts.reach[term]
        for place in range(size):
            total += counts.tables[uint64(start + (met & ~(1 << place)))]
        constant = total / size
        for place in range(size):
            entry = counts.tables[uint64(start + (met & ~(1 << place)))]
            by_pattern[uint64(place), number] += value * (constant - entry)


@step
def _add_from_list(
    counts: Counts, term: int, size: int, value: float, patterns: np.ndarray, count: int, by_pattern: Floats
) -> None:
    """A mix of two rows follows the path if it takes each one's values wherever the other's fail."""
    for number in range(count):
        own = np.int64(patterns[number])
        own_size, loss = bit_count(own), 0.0
        for at in range(uint64(counts.starts[term]), uint64(counts.stops[term])):
            other = np.int64(counts.patterns[at])
            if own & other:
                continue
            other_size, amount = bit_count(other), value * counts.shares[at]
            loss += amount * CHANCES[own_size, other_size]
            gain = amount * CHANCES[other_size, own_size]
            while other:
                by_pattern[trailing_zeros(other), number] += gain
                other &= other - 1
        for place in range(size):
            if own >> place & 1:
                by_pattern[place, number] = -loss
