"""A Forest on the two scales that are explained: its outputs, and its margins before the link."""

from typing import NamedTuple

import numpy as np

from limesweep.records import Floats
from limesweep.trees.forest import Average, Link, Part, Trees


class LeafSum(NamedTuple):
    """A function that is linear in the leaves: `(base + the leaves reached) @ matrix + offset`.

    Attributes:
        trees: The trees, whose own link plays no part.
        matrix: (sums, outputs) What each of their sums adds to each output.
        offset: (outputs,) What is added besides.
    """

    trees: Trees
    matrix: Floats
    offset: Floats


def leaf_sums(part: Part, scale: str) -> list[LeafSum] | None:
    """Return the sums of leaves that add up to `part` on a `scale`, or None if it is no such sum."""
    if isinstance(part, Trees):
        found = _leaf_sum(part, scale)
        return None if found is None else [found]
    if not isinstance(part, Average) or scale != "output":
        return None
    weights = np.array(part.weights or [1.0] * len(part.parts))
    sums = []
    for each, share in zip(part.parts, weights / weights.sum(), strict=True):
        inner = leaf_sums(each, scale)
        if inner is None:
            return None
        sums += [LeafSum(trees, share * matrix, share * offset) for trees, matrix, offset in inner]
    return sums


def margin_matrix(count: int, *, binary: bool) -> Floats:
    """Return what each of a classifier's `count` raw scores adds to each margin. If `binary`, it has one."""
    return np.array([[-1.0, 1.0]]) if binary else np.eye(count) - (1 - np.eye(count)) / (count - 1)


def _leaf_sum(trees: Trees, scale: str) -> LeafSum | None:
    leaves = trees.leaves
    count = len(leaves.base)
    has_link = leaves.link != Link.IDENTITY
    matrix, offset = np.eye(count), np.zeros(count)
    if scale == "output":
        if has_link:
            return None
        if leaves.binary:
            matrix, offset = np.array([[-1.0, 1.0]]), np.array([1.0, 0.0])
    elif leaves.binary or count > 1:
        if not has_link:  # the leaves hold probabilities
            return None
        matrix = margin_matrix(count, binary=leaves.binary)
        offset = np.zeros(matrix.shape[1])
    return LeafSum(trees, matrix * leaves.scale / leaves.divisor, offset)
