"""How well a trained model predicts rows that it has not seen, beside a constant guess."""

from typing import NamedTuple

import numpy as np

from limesweep.data.encode import Target
from limesweep.records import Floats

_LOPSIDED = 0.8  # where one of two classes has a larger share, even a good model may never predict the other


class Score(NamedTuple):
    """A model's quality on held-out rows. Higher is better.

    Attributes:
        name: The measure: accuracy, roc_auc or r2.
        value: The model's.
        baseline: That of always guessing the training rows' commonest class, or their mean.
    """

    name: str
    value: float
    baseline: float


def held_out_score(outputs: Floats, truth: Floats, target: Target) -> Score | None:
    """Score a model, or return None if the rows are too few or too alike for that.

    Args:
        outputs: The model's outputs, as (rows, outputs), and NaN for a row on which it fails.
        truth: Each row's value, or its class's place in the target's values and -1 for a new class.
        target: The training rows' target.
    """
    usable = ~np.isnan(outputs).any(axis=1)
    outputs, truth = outputs[usable], truth[usable]
    if len(np.unique(truth)) < 2:
        return None
    if outputs.shape[1] == 1:
        mean = target.values.to_numpy(np.float64)[target.codes].mean()
        return Score("r2", _r2(outputs[:, 0], truth), _r2(np.full(len(truth), mean), truth))
    counts = np.bincount(target.codes)
    commonest = counts.argmax()
    if len(counts) == 2 and counts[commonest] > _LOPSIDED * counts.sum() and commonest in truth:
        from sklearn.metrics import roc_auc_score

        return Score("roc_auc", float(roc_auc_score(truth == commonest, outputs[:, commonest])), 0.5)
    accuracy = np.mean(outputs.argmax(axis=1) == truth)
    return Score("accuracy", float(accuracy), float(np.mean(truth == commonest)))


def _r2(predicted: Floats, truth: Floats) -> float:
    return float(1 - np.mean((truth - predicted) ** 2) / truth.var())
