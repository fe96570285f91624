"""Restate trees as a sum of terms, one for each split.

Call one child of each split its first. A node's value is that of the leaf reached by always taking the other
child. A tree is then its root's value plus a term for each split: the difference between its children's
values, for the rows that reach the first. These paths are shorter than those to the leaves.
"""

from typing import NamedTuple

import numpy as np

from limesweep.records import Bools, Floats, Ints
from limesweep.trees.forest import NONE, Indices, Trees
from limesweep.trees.margins import LeafSum

MAX_PATH_FEATURES = 32  # the bits of a pattern


class Terms(NamedTuple):
    """The terms of all trees, in depth-first order with first children first.

    Attributes:
        split: (terms,) The node.
        first: (terms,) Its first child.
        level: (terms,) How many first children lie on the path to the split, or NONE at a root.
        features: (terms, most features) The distinct features of the path, in order of appearance.
        size: (terms,) How many they are.
        place: (terms,) Where the split's own feature stands among them.
        is_extended: (terms,) Whether the next term's path is this one's and a condition on a new feature.
    """

    split: Ints
    first: Ints
    level: Ints
    features: Indices
    size: Ints
    place: Ints
    is_extended: Bools


def find_terms(trees: Trees, of_column: Ints) -> Terms | None:
    """Return the terms of `trees`, or None if a path has too many features.

    Args:
        trees: The trees.
        of_column: The feature of each column.
    """
    nodes = trees.nodes
    is_split = nodes.left != NONE
    feature = np.full(len(is_split), NONE)
    feature[is_split] = of_column[trees.bins.features[nodes.slot[is_split]]]
    roots = trees.roots[:-1][is_split[trees.roots[:-1]]]

    depths = []
    split, level, size = roots, np.zeros_like(roots), np.zeros_like(roots)
    path = np.full((len(roots), MAX_PATH_FEATURES), NONE, np.int32)
    while True:
        is_known = path == feature[split, None]
        place = np.where(is_known.any(axis=1), is_known.argmax(axis=1), size)
        if (place == MAX_PATH_FEATURES).any():
            return None
        path[np.arange(len(split)), place] = feature[split]
        size = np.maximum(size, place + 1)
        left_extends, right_extends = (
            is_split[child] & (path != feature[child, None]).all(axis=1)
            for child in (nodes.left[split], nodes.right[split])
        )
        first = np.where(right_extends, nodes.right[split], nodes.left[split]).astype(np.int64)
        depths.append(Terms(split, first, level, path, size, place, left_extends | right_extends))
        children = np.append(first, _second(trees, split, first))
        parent = np.flatnonzero(is_split[children]) % max(len(split), 1)
        if not len(parent):
            break
        split, level = children[is_split[children]], np.append(level + 1, level)[is_split[children]]
        path, size = path[parent], size[parent]

    depths[0].level[:] = NONE
    order = _depth_first_order(trees, depths)
    terms = Terms(*(np.concatenate(field)[order] for field in zip(*depths, strict=True)))
    return terms._replace(features=terms.features[:, : terms.size.max(initial=1)].copy())


def term_values(leaf_sum: LeafSum, terms: Terms) -> tuple[Floats, Floats]:
    """Return what each of the `terms` adds to `leaf_sum` (outputs, terms), and the constant (outputs,)."""
    trees, matrix, offset = leaf_sum
    leaves, second = trees.leaves, _second(trees, terms.split, terms.first)
    leaf = np.arange(len(leaves.values))
    leaf[terms.split] = second
    while not np.array_equal(further := leaf[leaf], leaf):
        leaf = further
    values = leaves.values.astype(np.float64)[leaf]
    differences = values[terms.first] - values[second]
    tree = np.searchsorted(trees.roots, terms.split, side="right") - 1
    by_term, constant = np.zeros((len(tree), len(offset))), offset + leaves.base @ matrix
    for place in range(values.shape[1]):
        to_outputs = matrix[leaves.first_sums + place]
        by_term += differences[:, place, None] * to_outputs[tree]
        constant += (values[trees.roots[:-1], place, None] * to_outputs).sum(axis=0)
    return by_term.T.copy(), constant


def _second(trees: Trees, split: Ints, first: Ints) -> Ints:
    return trees.nodes.left[split] + trees.nodes.right[split] - first


def _depth_first_order(trees: Trees, depths: list[Terms]) -> Ints:
    """The order in which to take the terms of all `depths`, end to end."""
    count, start = np.zeros((2, len(trees.nodes.left)), np.int64)  # of the splits from each node down
    for split, *_ in reversed(depths):
        count[split] = 1 + count[trees.nodes.left[split]] + count[trees.nodes.right[split]]
    roots = depths[0].split
    start[roots] = np.cumsum(count[roots]) - count[roots]
    for split, first, *_ in depths:
        start[first] = start[split] + 1
        start[_second(trees, split, first)] = start[first] + count[first]
    return np.argsort(start[np.concatenate([each.split for each in depths])])
