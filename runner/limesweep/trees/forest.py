"""Trees, a linear model or a neural network, in a form that owes nothing to the library that trained it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints
from limesweep.trees.origins import Origin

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

    Attributes:
        features: (slots,) The column of the samples.
        starts: (slots + 1,) Each slot's first bin.
        tops: (bins,) The largest value in the bin. Each slot ends with inf and NaN.
    """

    features: Ints
    starts: Ints
    tops: Floats


class Nodes(NamedTuple):
    """The nodes of all trees. A split sends either a range of bins to the right, or a set to the left.

    Attributes:
        left: (nodes,) The left child, or NONE at a leaf.
        right: (nodes,) The right child.
        slot: (nodes,) The slot of the feature that is split.
        start: (nodes,) The first bin that goes right, or NONE where the split is a set.
        stop: (nodes,) The bin after the last that goes right.
        set_offset: (nodes,) In a set, bin b goes left if `sets[set_offset + b]`.
        sets: The members of all sets.
    """

    left: Indices
    right: Indices
    slot: Indices
    start: Indices
    stop: Indices
    set_offset: Ints
    sets: Bools


class Leaves(NamedTuple):
    """Outputs are `link(scale * (base + the leaves reached, added in tree order) / divisor)`.

    Attributes:
        values: (nodes, width) What a leaf adds to `width` consecutive sums.
        first_sums: (trees,) The first of those sums.
        base: (sums,) What each sum starts from.
        divisor: Divides each sum.
        scale: Multiplies each sum.
        link: Turns the sums into outputs.
        binary: Whether the one output p is returned as [1 - p, p].
    """

    values: Reals
    first_sums: Ints
    base: Reals
    divisor: float
    scale: float
    link: Link
    binary: bool = False


class Trees(NamedTuple):
    """The trees of one estimator, with splits on the encoded features.

    Attributes:
        bins: The intervals into which the splits cut the features.
        nodes: The splits.
        roots: (trees + 1,) Tree t is the nodes `roots[t]:roots[t + 1]`, its root first.
        leaves: The leaves' values, and what makes outputs of them.
    """

    bins: Bins
    nodes: Nodes
    roots: Ints
    leaves: Leaves


class Linear(NamedTuple):
    """A linear model. Its outputs are `link(intercepts + what each feature adds)`.

    Attributes:
        intercepts: (scores,) What each score starts from.
        categories: By feature, what each of its codes adds, as (scores, codes).
        numbers: Each column that comes from a number, with its coefficient in each score.
        link: Turns the scores into outputs. A sigmoid's p is returned as [1 - p, p].
    """

    intercepts: Floats
    categories: dict[int, Floats]
    numbers: list[tuple[Origin, Floats]]
    link: Link


class Layer(NamedTuple):
    """A layer of a network, whose units are `weights @ inputs + biases` before their activation.

    Attributes:
        weights: (units, inputs)
        biases: (units,)
    """

    weights: Floats
    biases: Floats


class Network(NamedTuple):
    """A multi-layer perceptron.

    Attributes:
        numbers: The columns that come from numbers, which are the first layer's inputs.
        categories: By feature, what each of its codes adds to the first layer, as (units, codes).
        layers: The hidden layers, and then the one that gives the scores.
        activation: That of the hidden layers.
        link: Turns the scores into outputs. A sigmoid's p is returned as [1 - p, p].
    """

    numbers: list[Origin]
    categories: dict[int, Floats]
    layers: list[Layer]
    activation: Literal["identity", "logistic", "tanh", "relu"]
    link: Link


class Average(NamedTuple):
    """The mean of the outputs of several parts.

    Attributes:
        parts: The parts to average.
        weights: Their weights, or None if they are equal.
    """

    parts: tuple["Part", ...]
    weights: tuple[float, ...] | None = None


class Calibrated(NamedTuple):
    """One fold of scikit-learn's CalibratedClassifierCV.

    Attributes:
        part: The classifier that is calibrated.
        method: The kind of curve.
        parameters: For each calibrated class a sigmoid's slope and offset, or the x and y of an isotonic
            curve's corners. For temperature, its inverse alone.
        takes: What is calibrated. scikit-learn 1.10 takes the logits of the part's probabilities. Earlier
            versions take the part's margins if it has any, and else its probabilities as they are.
    """

    part: "Part"
    method: Literal["sigmoid", "isotonic", "temperature"]
    parameters: tuple[tuple[Reals, ...], ...]
    takes: Literal["logits", "margins", "probabilities"]


Part = Trees | Linear | Network | Average | Calibrated


@dataclass(frozen=True)
class Forest:
    """A whole model as the tree kernel scores it: from encoded samples to outputs.

    Attributes:
        root: The outermost part.
        feature_count: The number of features in a sample.
        never_missing: The features in which the model refuses NaN.
    """

    root: Part
    feature_count: int
    never_missing: list[int]
