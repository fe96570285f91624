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
    """Trees as their library describes them. The nodes of all trees are numbered together.

    Attributes:
        column_count: The width of the estimator's input.
        roots: Tree t is the nodes `roots[t]:roots[t + 1]`, its root first.
        left: Each node's left child, or NONE at a leaf.
        right: Each node's right child, or NONE at a leaf.
        column: The column that each node splits on, or NONE at a leaf.
        threshold: For each node, values up to and including this go left.
        missing_left: For each node, whether a missing value goes left.
        categorical: For each node, whether it lists categories in place of a threshold.
        categories: The lists of those that do, by node.
        listed_left: For each node, whether the listed categories go left.
        leaves: What the leaves hold, and how their sums become outputs.
        missing_ranges: For each column, the closed range of numbers that count as missing, or two NaN.
        float32_input: Whether values are rounded to float32 before they are compared.
        zero_is_absent: Whether the zeros that a sparse matrix leaves out count as missing.
        below_categories: The largest value that is no category. Libraries truncate, and differ on (-1, 0).
    """

    column_count: int
    roots: Ints
    left: Ints
    right: Ints
    column: Ints
    threshold: Floats
    missing_left: Bools
    categorical: Bools
    categories: dict[int, Ints]
    listed_left: Bools
    leaves: Leaves
    missing_ranges: Floats
    float32_input: bool = False
    zero_is_absent: bool = False
    below_categories: float = -1.0

    def with_leaves(self, **changes: Any) -> "Ensemble":
        """Return a copy with `changes` to the fields of its leaves."""
        return replace(self, leaves=self.leaves._replace(**changes))


def read_with_treelite(load: Callable[[Any], Any]) -> Ensemble:
    """Return a model's trees as treelite reads them.

    Args:
        load: Makes a treelite model, given the treelite module, which is imported only for trees.
    """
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

    sizes = _joined(trees, "num_nodes")
    roots = np.append(0, np.cumsum(sizes))
    own_root = np.repeat(roots[:-1], sizes)
    left = _joined(trees, "cleft")
    is_leaf = left < 0

    kind, comparison = _joined(trees, "node_type"), _joined(trees, "cmp")
    categorical = kind == _CATEGORICAL_NODE
    by_threshold = (kind == _NUMERICAL_NODE) & np.isin(comparison, (_LESS_THAN, _AT_MOST))
    if not (is_leaf | categorical | by_threshold).all():
        raise UnsupportedModelError("it has a kind of split that the tree kernel does not know")
    threshold = _joined(trees, "threshold").astype(np.float64)

    return Ensemble(
        column_count=model.num_feature,
        roots=roots,
        left=np.where(is_leaf, NONE, left + own_root),
        right=np.where(is_leaf, NONE, _joined(trees, "cright") + own_root),
        column=np.where(is_leaf, NONE, _joined(trees, "split_index")),
        threshold=np.where(comparison == _LESS_THAN, np.nextafter(threshold, -np.inf), threshold),
        missing_left=_joined(trees, "default_left").astype(bool),
        categorical=categorical,
        categories=_category_lists(trees, roots, categorical),
        listed_left=~_joined(trees, "category_list_right_child").astype(bool),
        leaves=_leaves(header, trees, sizes, is_leaf),
        missing_ranges=np.full((model.num_feature, 2), np.nan),
    )


def _joined(trees: list[Any], field: str) -> np.ndarray:
    return np.concatenate([tree.get_field(field) for tree in trees])


def _category_lists(trees: list[Any], roots: Ints, categorical: Bools) -> dict[int, Ints]:
    """The categories that each categorical split lists, by its node."""
    categories = {}
    trees_with_lists = np.unique(np.searchsorted(roots, np.flatnonzero(categorical), side="right") - 1)
    for index in trees_with_lists:
        listed = trees[index].get_field("category_list")
        begin = trees[index].get_field("category_list_begin")
        end = trees[index].get_field("category_list_end")
        for node in np.flatnonzero(categorical[roots[index] : roots[index + 1]]):
            categories[int(roots[index] + node)] = listed[begin[node] : end[node]].astype(np.int64)
    return categories


def _leaves(header: Callable[[str], Any], trees: list[Any], sizes: Ints, is_leaf: Bools) -> Leaves:
    """A leaf holds either one value, or a vector with one for each class."""
    width = int(header("leaf_vector_shape")[1])
    values = _joined(trees, "leaf_value")[:, None]
    vectors = _joined(trees, "leaf_vector")
    if vectors.size:
        tree_starts = np.cumsum([0, *(tree.get_field("leaf_vector").size for tree in trees[:-1])])
        begin = np.repeat(tree_starts, sizes) + _joined(trees, "leaf_vector_begin").astype(np.int64)
        values = np.zeros((len(is_leaf), width), vectors.dtype)
        values[is_leaf] = vectors[begin[is_leaf, None] + np.arange(width)]

    sum_count = int(header("num_class")[0])
    link = _LINKS[header("postprocessor")]
    return Leaves(
        values=values,
        first_sums=np.maximum(header("class_id"), 0).astype(np.int64),
        base=header("base_scores")[:sum_count].astype(values.dtype),
        divisor=len(trees) * width / sum_count if header("average_tree_output")[0] else 1.0,
        # Going through the shortest decimal undoes treelite's rounding of the slope to float32.
        scale=float(str(header("sigmoid_alpha")[0])) if link == Link.SIGMOID else 1.0,
        link=link,
    )
