"""A model of trees, in a form that owes nothing to the library that trained it and holds no code."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints

Indices = NDArray[np.int32]
Reals = NDArray[np.floating]  # float32 or float64, whichever the library computes in

NONE = -1


class Link(IntEnum):
    """What turns the sums of leaves into outputs."""

    IDENTITY = 0
    SIGMOID = 1
    SOFTMAX = 2
    EXP = 3
    SOFTPLUS = 4
    SIGNED_SQUARE = 5
    MARGIN = 6  # the identity too, but a classifier's outputs are then no probabilities


class Bins(NamedTuple):
    """Intervals of each feature within which no tree tells values apart.

    Only the features that some tree reads have a slot. Bins are numbered across all slots: slot s
    owns `starts[s]:starts[s + 1]`, in rising order, and the last of those is for NaN.
    """

    features: Ints  # (slots,) column of the samples
    starts: Ints  # (slots + 1,)
    tops: Floats  # (bins,) the largest value in the bin; each slot ends with inf, NaN


class Nodes(NamedTuple):
    """The nodes of all trees. A split sends either a range of bins to the right, or a set to the left."""

    left: Indices  # (nodes,) NONE at a leaf
    right: Indices  # (nodes,)
    slot: Indices  # (nodes,)
    start: Indices  # (nodes,) the bins `start:stop` go right; NONE where the split is a set
    stop: Indices  # (nodes,)
    set_offset: Ints  # (nodes,) in a set, bin b goes left if `sets[set_offset + b]`
    sets: Bools


class Leaves(NamedTuple):
    """Outputs are `link(scale * (base + the leaves reached, added in tree order) / divisor)`."""

    values: Reals  # (nodes, width) what a leaf adds to `width` consecutive sums
    first_sums: Ints  # (trees,) the first of those sums
    base: Reals  # (sums,)
    divisor: float
    scale: float
    link: Link
    binary: bool = False  # the one output p is returned as [1 - p, p]


class Trees(NamedTuple):
    """The trees of one estimator, with splits on the encoded features."""

    bins: Bins
    nodes: Nodes
    roots: Ints  # (trees + 1,) tree t is the nodes `roots[t]:roots[t + 1]`, its root first
    leaves: Leaves


class Average(NamedTuple):
    """The mean of the outputs of several parts."""

    parts: tuple["Part", ...]
    weights: tuple[float, ...] | None = None


class Calibrated(NamedTuple):
    """One fold of scikit-learn's CalibratedClassifierCV."""

    part: "Part"
    method: Literal["sigmoid", "isotonic", "temperature"]
    # For each calibrated class a sigmoid's slope and offset, or the x and y of an isotonic curve's
    # corners. For temperature, its inverse alone.
    parameters: tuple[tuple[Reals, ...], ...]
    # What is calibrated. scikit-learn 1.10 takes the logits of the part's probabilities. Earlier versions
    # take the part's margins if it has any, and else its probabilities as they are.
    takes: Literal["logits", "margins", "probabilities"]


Part = Trees | Average | Calibrated


@dataclass(frozen=True)
class Forest:
    """A whole model as the tree kernel scores it: from encoded samples to outputs."""

    root: Part
    feature_count: int
    never_missing: list[int]  # the features in which the model refuses NaN
