"""Kernel: what each term keeps of the background, which is a table or a list of its patterns."""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from limesweep.compiling import kernel
from limesweep.records import Floats, Ints
from limesweep.trees.forest import NONE, Nodes
from limesweep.trees.shapley.patterns import descend, find_distinct, step
from limesweep.trees.shapley.terms import MAX_PATH_FEATURES, Terms

# [a, b] is the chance that, in a random order, a given feature comes last of a features and before b others.
CHANCES = np.array(
    [
        [1 / (a * math.comb(a + b, a)) if a else 0.0 for b in range(MAX_PATH_FEATURES + 1)]
        for a in range(MAX_PATH_FEATURES + 1)
    ]
)
_HEAD_START = 0.1  # the share of the lists' room by which the terms so far may exceed their part of it


class Counts(NamedTuple):
    """The background, as the terms see it.

    Let Z(S) be the share of the background whose pattern lies within S, a set of a term's D features. The
    term's table holds, for each set U, the sum over its subsets S of Z(S) × CHANCES[|S|, D - 1 - |S|]. If a
    row meets the conditions on just U, feature i weighs a constant minus the entry for U without i.

    Attributes:
        table_size: The most features for which a term has a table. Longer paths list their patterns.
        starts: (terms,) Where each term starts, in `tables` or else in `patterns` and `shares`.
        stops: (terms,) Where it stops.
        reach: (terms,) The share of the background that follows the whole path.
        tables: All tables, end to end.
        patterns: The patterns that occur in the background.
        shares: The share of the background that has each.
    """

    table_size: int
    starts: Ints
    stops: Ints
    reach: Floats
    tables: Floats
    patterns: np.ndarray
    shares: Floats


@kernel(nogil=True)
def count_patterns(found: np.ndarray, nodes: Nodes, terms: Terms, counts: Counts, stack: np.ndarray) -> int:
    """Fill `counts`, and return how many patterns are listed, or NONE if they would have no room.

    Args:
        found: (slots, rows) The background's bins.
        nodes: The splits.
        terms: Their terms.
        counts: Zeros, but for the tables' starts and stops.
        stack: (levels, rows) Room for patterns.
    """
    rows, listed = found.shape[1], 0
    tally = np.empty(max(rows, 1 << counts.table_size), np.uint32)
    distinct, numbers = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    buckets = np.full(2 * rows + 1, NONE)
    for term in range(len(terms.split)):
        patterns, size = stack[descend(found, nodes, terms, term, stack)], terms.size[term]
        if size > counts.table_size:
            count = find_distinct(patterns, buckets, distinct, numbers)
            # Trees are much alike, so the first few show whether all will fit.
            if listed + count > len(counts.patterns) * min(1.0, _HEAD_START + term / len(terms.split)):
                return NONE
            _tally(numbers, count, tally)
            for number in range(count):
                counts.patterns[listed + number] = distinct[number]
                counts.shares[listed + number] = tally[number] / rows
                if distinct[number] == 0:
                    counts.reach[term] = tally[number] / rows
            counts.starts[term], counts.stops[term] = listed, listed + count
            listed += count
        elif size == counts.table_size or not terms.is_extended[term]:
            _tally(patterns, 1 << size, tally)
            # The terms that this one extends have the same patterns, but for the highest bits.
            for shorter in range(term, -1, -1):
                if shorter < term and not terms.is_extended[shorter]:
                    break
                table = counts.tables[counts.starts[shorter] : counts.stops[shorter]]
                counts.reach[shorter] = tally[0] / rows
                _fill_table(tally, rows, terms.size[shorter], table)
                half = uint64(len(table) // 2)
                for pattern in range(half):
                    tally[pattern] += tally[pattern + half]
    return listed


@step
def _tally(numbers: np.ndarray, count: int, tally: np.ndarray) -> None:
    for number in range(count):
        tally[number] = 0
    for row in range(len(numbers)):
        tally[numbers[row]] += 1


@step
def _fill_table(tally: np.ndarray, rows: int, size: int, table: Floats) -> None:
    for members in range(len(table)):
        table[members] = tally[members]
    _sum_over_subsets(table)
    for members in range(len(table) - 1):
        count = bit_count(members)
        table[members] *= CHANCES[count, size - 1 - count] / rows
    _sum_over_subsets(table)


@step
def _sum_over_subsets(table: Floats) -> None:
    """Replace the entry of each set by the sum of its subsets' entries."""
    bit = 1
    while bit < len(table):
        for start in range(0, len(table), 2 * bit):
            for without in range(uint64(start), uint64(start + bit)):
                table[without + uint64(bit)] += table[without]
        bit *= 2


@step
def bit_count(pattern: int) -> int:
    """The number of features in a `pattern`. LLVM compiles this loop to one instruction."""
    count = 0
    while pattern:
        pattern &= pattern - 1
        count += 1
    return count
