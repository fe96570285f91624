"""Calibrate a classifier's outputs, with the same operations in the same precision as scikit-learn."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit, softmax

from limesweep.trees.forest import Calibrated, Reals

Curve = Callable[[Reals], Reals]


def calibrator(fold: Calibrated) -> Curve:
    """A function from the outputs of the part of `fold` to that fold's probabilities."""
    if fold.method == "temperature":
        return partial(_by_temperature, fold)
    if fold.method == "isotonic":
        return partial(_by_class, [_isotonic(*corners) for corners in fold.parameters])
    return partial(_by_class, [partial(_sigmoid, fold.takes == "logits", *line) for line in fold.parameters])


def _by_class(curves: list[Curve], outputs: Reals) -> Reals:
    if len(curves) == 1:
        second = curves[0](outputs[:, -1]).astype(np.float64)
        return np.column_stack([1 - second, second])
    each = np.stack([curve(own) for curve, own in zip(curves, outputs.T, strict=True)], 1, dtype=np.float64)
    total = each.sum(axis=1, keepdims=True)
    return np.divide(each, total, out=np.full_like(each, 1 / len(curves)), where=total != 0)


def _sigmoid(from_logits: bool, slope: Reals, offset: Reals, values: Reals) -> Reals:
    return expit(-(slope * (logit(_off_the_ends(values)) if from_logits else values) + offset))


def _isotonic(x: Reals, y: Reals) -> Curve:
    if len(x) == 1:
        return lambda values: y.repeat(len(values))
    from scipy.interpolate import interp1d  # unlike np.interp, it stays in float32

    line = interp1d(x, y, bounds_error=False)
    return lambda values: line(values.astype(x.dtype).clip(x[0], x[-1])).astype(x.dtype)


def _by_temperature(fold: Calibrated, outputs: Reals) -> Reals:
    if fold.takes == "margins":
        logits = np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs
    elif fold.takes == "logits":
        outputs = _off_the_ends(outputs)
        if outputs.shape[1] == 2:
            outputs[:, 0] = 1 - outputs[:, 1]
        logits = np.log(outputs / np.exp(np.log(outputs).mean(axis=1, keepdims=True)))
    else:
        logits = np.log(outputs + 1e-12)
    probabilities = softmax(fold.parameters[0][0] * logits, axis=1)
    return probabilities if fold.takes == "logits" else probabilities.astype(np.float64)


def _off_the_ends(probabilities: Reals) -> Reals:
    margin = np.finfo(probabilities.dtype).eps
    return probabilities.clip(margin, 1 - margin)
