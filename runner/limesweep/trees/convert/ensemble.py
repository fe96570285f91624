"""Flatten a treelite model into arrays, still in the terms of the estimator's own columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import treelite

from limesweep.records import Floats, Ints
from limesweep.trees.forest import NONE, Bools, Link, Reals

_LINKS = {
    "identity": Link.IDENTITY,
    "identity_multiclass": Link.IDENTITY,
    "sigmoid": Link.SIGMOID,
    "multiclass_ova": Link.SIGMOID,
    "softmax": Link.SOFTMAX,
    "exponential": Link.EXP,
    "logarithm_one_plus_exp": Link.SOFTPLUS,
    "signed_square": Link.SIGNED_SQUARE,
}
# From treelite's serialization format, version 4.
_CATEGORICAL_NODE = 2
_LESS_THAN = 2


class UnsupportedModelError(Exception):
    """The model has no exact form as a Forest."""


@dataclass(frozen=True)
class Ensemble:
    """Trees as their library describes them. Fields that Forest also has mean the same here."""

    column_count: int
    roots: Ints
    left: Ints
    right: Ints
    column: Ints  # (nodes,) NONE at a leaf
    threshold: Floats  # (nodes,) values up to and including this go left
    missing_left: Bools
    categorical: Bools  # (nodes,) the split lists categories and has no threshold
    categories: dict[int, Ints]  # by node
    listed_left: Bools  # (nodes,) whether the listed categories go left
    values: Reals
    first_sums: Ints
    base: Reals
    divisor: float
    scale: float
    link: Link
    binary: bool = False
    float32_input: bool = False
    # The largest value that is no category: libraries truncate, and differ on (-1, 0).
    below_categories: float = -1.0
    # By column, the closed range of numbers that count as missing.
    missing_ranges: dict[int, tuple[float, float]] = field(default_factory=dict)


def flatten(model: treelite.Model) -> Ensemble:
    header: Callable[[str], Any] = model.get_header_accessor().get_field
    trees = [model.get_tree_accessor(index) for index in range(model.num_tree)]
    if header("num_target")[0] != 1 or header("postprocessor") not in _LINKS:
        raise UnsupportedModelError("several targets, or an unknown link")

    def joined(name: str) -> np.ndarray:
        return np.concatenate([tree.get_field(name) for tree in trees])

    sizes = joined("num_nodes")
    roots = np.append(0, np.cumsum(sizes))
    own_root = np.repeat(roots[:-1], sizes)
    left = joined("cleft")
    is_leaf = left < 0

    threshold = joined("threshold").astype(np.float64)
    threshold = np.where(joined("cmp") == _LESS_THAN, np.nextafter(threshold, -np.inf), threshold)

    categorical = joined("node_type") == _CATEGORICAL_NODE
    categories = {}
    for index in np.unique(np.searchsorted(roots, np.flatnonzero(categorical), side="right") - 1):
        listed, begin, end = (
            trees[index].get_field(f"category_list{part}") for part in ("", "_begin", "_end")
        )
        for node in np.flatnonzero(categorical[roots[index] : roots[index + 1]]):
            categories[int(roots[index] + node)] = listed[begin[node] : end[node]].astype(np.int64)

    width = int(header("leaf_vector_shape")[1])
    values = joined("leaf_value")[:, None]
    vectors = joined("leaf_vector")
    if vectors.size:
        values = np.zeros((len(left), width), vectors.dtype)
        own_start = np.repeat(
            np.cumsum([0, *(tree.get_field("leaf_vector").size for tree in trees[:-1])]), sizes
        )
        begin = (own_start + joined("leaf_vector_begin").astype(np.int64))[is_leaf]
        values[is_leaf] = vectors[begin[:, None] + np.arange(width)]

    sum_count = int(header("num_class")[0])
    link = _LINKS[header("postprocessor")]
    return Ensemble(
        column_count=model.num_feature,
        roots=roots,
        left=np.where(is_leaf, NONE, left + own_root),
        right=np.where(is_leaf, NONE, joined("cright") + own_root),
        column=np.where(is_leaf, NONE, joined("split_index")),
        threshold=threshold,
        missing_left=joined("default_left").astype(bool),
        categorical=categorical,
        categories=categories,
        listed_left=~joined("category_list_right_child").astype(bool),
        values=values,
        first_sums=np.maximum(header("class_id"), 0).astype(np.int64),
        base=header("base_scores")[:sum_count].astype(values.dtype),
        divisor=len(trees) * width / sum_count if header("average_tree_output")[0] else 1.0,
        # Going through the shortest decimal undoes treelite's rounding of the slope to float32.
        scale=float(str(header("sigmoid_alpha")[0])) if link == Link.SIGMOID else 1.0,
        link=link,
    )
