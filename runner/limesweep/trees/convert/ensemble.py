"""Flatten a treelite model into arrays, still in the terms of the estimator's own columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limesweep.records import Bools, Floats, Ints
from limesweep.trees.convert.known import UnsupportedModelError
from limesweep.trees.forest import NONE, Leaves, Link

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
_NUMERICAL_NODE, _CATEGORICAL_NODE = 1, 2
_LESS_THAN, _AT_MOST = 2, 3


@dataclass(frozen=True)
class Ensemble:
    """Trees as their library describes them. Fields that Trees and Nodes also have mean the same here."""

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
    leaves: Leaves
    missing_ranges: Floats  # (columns, 2) the closed range of numbers that count as missing, or NaN
    float32_input: bool = False
    zero_is_absent: bool = False  # the zeros that a sparse matrix leaves out count as missing
    # The largest value that is no category: libraries truncate, and differ on (-1, 0).
    below_categories: float = -1.0

    def with_leaves(self, **changes: Any) -> "Ensemble":
        return replace(self, leaves=self.leaves._replace(**changes))


def read_with_treelite(load: Callable[[Any], Any]) -> Ensemble:
    """`load` makes a treelite model with the treelite module, which is imported only for trees."""
    try:
        import treelite
    except OSError as error:
        raise UnsupportedModelError(
            f"treelite cannot be loaded. On macOS, run `brew install libomp`. {error}"
        ) from error
    try:
        return _flatten(load(treelite))
    except treelite.TreeliteError as error:
        raise UnsupportedModelError(f"treelite cannot read it: {str(error).splitlines()[0]}") from error


def _flatten(model: Any) -> Ensemble:
    header: Callable[[str], Any] = model.get_header_accessor().get_field
    trees = [model.get_tree_accessor(index) for index in range(model.num_tree)]
    if header("num_target")[0] != 1 or header("postprocessor") not in _LINKS:
        raise UnsupportedModelError("it has several outputs, or an objective that is not known")

    def joined(name: str) -> np.ndarray:
        return np.concatenate([tree.get_field(name) for tree in trees])

    sizes = joined("num_nodes")
    roots = np.append(0, np.cumsum(sizes))
    own_root = np.repeat(roots[:-1], sizes)
    left = joined("cleft")
    is_leaf = left < 0

    kind, comparison = joined("node_type"), joined("cmp")
    categorical = kind == _CATEGORICAL_NODE
    by_threshold = (kind == _NUMERICAL_NODE) & np.isin(comparison, (_LESS_THAN, _AT_MOST))
    if not (is_leaf | categorical | by_threshold).all():
        raise UnsupportedModelError("it has a kind of split that the tree kernel does not know")
    threshold = joined("threshold").astype(np.float64)
    threshold = np.where(comparison == _LESS_THAN, np.nextafter(threshold, -np.inf), threshold)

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
    leaves = Leaves(
        values=values,
        first_sums=np.maximum(header("class_id"), 0).astype(np.int64),
        base=header("base_scores")[:sum_count].astype(values.dtype),
        divisor=len(trees) * width / sum_count if header("average_tree_output")[0] else 1.0,
        # Going through the shortest decimal undoes treelite's rounding of the slope to float32.
        scale=float(str(header("sigmoid_alpha")[0])) if link == Link.SIGMOID else 1.0,
        link=link,
    )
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
        leaves=leaves,
        missing_ranges=np.full((model.num_feature, 2), np.nan),
    )
