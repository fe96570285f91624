"""Score a multi-layer perceptron from encoded samples, in blocks of rows that stay in cache."""

import numpy as np

from limesweep.records import Floats
from limesweep.trees.forest import Layer, Network
from limesweep.trees.kernels.layers import TILE_ROWS, TILE_UNITS, apply_layer, rectify
from limesweep.trees.linear import linked
from limesweep.vectors import LANES, aligned_zeros

_BLOCK_ROWS = 16 * TILE_ROWS
_LINE = _BLOCK_ROWS + LANES  # staggered, so that lines don't compete for one cache set


class NetworkScorer:
    """A function from samples (features, rows) to outputs (rows, outputs), which threads may share.

    Args:
        network: The model to score.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._layers = [_in_tiles(layer) for layer in network.layers]
        self._categories = {
            feature: np.ascontiguousarray(by_code.T) for feature, by_code in network.categories.items()
        }

    def __call__(self, by_feature: Floats) -> Floats:
        network, n_rows = self._network, by_feature.shape[1]
        numbers = np.empty((len(network.numbers), n_rows))
        for line, origin in zip(numbers, network.numbers, strict=True):
            line[:] = origin(by_feature[origin.feature])
        sizes = [len(numbers), *(len(layer.biases) for layer in self._layers)]
        blocks = [aligned_zeros(size, _LINE) for size in sizes]
        scores = np.empty((len(network.layers[-1].biases), n_rows))
        for start in range(0, n_rows, _BLOCK_ROWS):
            rows, count = slice(start, start + _BLOCK_ROWS), min(_BLOCK_ROWS, n_rows - start)
            blocks[0][:, :count] = numbers[:, rows]
            apply_layer(*self._layers[0], blocks[0], count, blocks[1])
            if self._categories:
                added = self._added_by_categories(by_feature[:, rows])
                blocks[1][: len(added), :count] += added
            for depth in range(1, len(self._layers)):
                _activate(blocks[depth], count, network.activation)
                apply_layer(*self._layers[depth], blocks[depth], count, blocks[depth + 1])
            scores[:, rows] = blocks[-1][: len(scores), :count]
        return linked(scores, network.link)

    def _added_by_categories(self, by_feature: Floats) -> Floats:
        """What the rows' codes add to the first layer, as (units, rows)."""
        added = np.zeros((by_feature.shape[1], len(self._network.layers[0].biases)))
        for feature, by_code in self._categories.items():
            added += by_code.take(by_feature[feature].astype(np.intp), axis=0)
        return added.T


def _activate(block: Floats, count: int, activation: str) -> None:
    """Apply the `activation` in place, to the first `count` rows of a `block` (units, rows)."""
    sums = block[:, :count]
    if activation == "relu":
        rectify(block, count)
    elif activation == "tanh":
        np.tanh(sums, out=sums)
    elif activation == "logistic":
        with np.errstate(over="ignore"):
            sums[:] = 1 / (1 + np.exp(-sums))


def _in_tiles(layer: Layer) -> Layer:
    """The layer as the kernel takes it, with units of zero that fill its last tile."""
    padding = 0, -len(layer.biases) % TILE_UNITS
    weights, biases = np.pad(layer.weights, (padding, (0, 0))), np.pad(layer.biases, padding)
    tiles = weights.reshape(len(biases) // TILE_UNITS, TILE_UNITS, weights.shape[1])
    return Layer(tiles.transpose(0, 2, 1).copy(), biases)
