"""Score a linear model from encoded samples, so that no category is ever spelt out as columns."""

import numpy as np

from limesweep.records import Floats
from limesweep.trees.forest import Linear, Link
from limesweep.trees.kernels.links import apply_link


def linear_outputs(model: Linear, by_feature: Floats) -> Floats:
    """The outputs of `model` as (rows, outputs), for samples that are `by_feature`, as (features, rows)."""
    scores = np.repeat(model.intercepts[:, None], by_feature.shape[1], axis=1)
    for feature, by_code in model.categories.items():
        scores += by_code.take(by_feature[feature].astype(np.intp), axis=1)
    for origin, coefficients in model.numbers:
        scores += coefficients[:, None] * origin(by_feature[origin.feature])
    return linked(scores, model.link)


def linked(scores: Floats, link: Link) -> Floats:
    """The outputs (rows, outputs) that a `link` makes of `scores` (scores, rows), which are overwritten."""
    outputs = np.empty((scores.shape[1], 2 if link == Link.SIGMOID else len(scores)))
    apply_link(scores, int(link), 1.0, 1.0, outputs)
    return outputs
