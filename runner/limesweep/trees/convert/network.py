"""Read scikit-learn's multi-layer perceptrons."""

from typing import Any

import numpy as np

from limesweep.trees.convert.inputs import InputTable
from limesweep.trees.convert.known import UnsupportedModelError
from limesweep.trees.convert.linear import numbers_and_categories
from limesweep.trees.forest import Layer, Link, Network

NETWORKS = ("MLPClassifier", "MLPRegressor")
_ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
_LINKS = {"identity": Link.IDENTITY, "exp": Link.EXP, "logistic": Link.SIGMOID, "softmax": Link.SOFTMAX}


def read_network(estimator: Any, table: InputTable) -> Network:
    """Return a perceptron, the `estimator` that receives `table`, with its categories as look-ups."""
    link = _LINKS[estimator.out_activation_]
    if estimator.n_outputs_ > 1 and link != Link.SOFTMAX:
        raise UnsupportedModelError("the network has several targets")
    if estimator.activation not in _ACTIVATIONS:
        raise UnsupportedModelError(f"the tree kernel does not know the activation {estimator.activation}")
    first, *others = (
        Layer(np.asarray(weights.T, np.float64), np.asarray(biases, np.float64))
        for weights, biases in zip(estimator.coefs_, estimator.intercepts_, strict=True)
    )
    table.note_if_nan_is_refused(estimator.predict)
    numbers, categories = numbers_and_categories(first.weights, table)
    return Network(
        numbers=[table.origins[column] for column in numbers],
        categories=categories,
        layers=[first._replace(weights=first.weights[:, numbers]), *others],
        activation=estimator.activation,
        link=link,
    )
