"""A row's output minus its mean when one feature alone takes the values of background rows.

Workers run this module, so it imports no database code.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limesweep.problem.evaluator import Evaluator
from limesweep.problem.predictor import ModelError
from limesweep.records import Floats, Ints, Predict

_MOST_BACKGROUND = 10_000  # rows
_MOST_VALUES = 32  # for each column of a feature
_FLOOR = 0.05  # of the standard deviation of the output over the background
_VALUES_AT_ONCE = 2**19  # that the model is given in one call


class Replacement(NamedTuple):
    """The values that one feature takes in place of a row's own.

    Attributes:
        columns: The feature's column numbers.
        values: Its distinct values, as (values, columns).
        shares: The share of the background that each stands for.
    """

    columns: Ints
    values: Floats
    shares: Floats


class RowsToTry(NamedTuple):
    """A piece of work for `what_ifs_or_nan`.

    Attributes:
        rows: The encoded rows.
        labels: For each, the column of the model's output that is explained.
        replacements: One for each feature.
    """

    rows: Floats
    labels: Ints
    replacements: Sequence[Replacement]


def background_sample(background: Floats) -> Floats:
    """All rows of `background` or, if they are many, always the same sample of them."""
    if len(background) <= _MOST_BACKGROUND:
        return background
    return background[np.random.default_rng(0).choice(len(background), _MOST_BACKGROUND, replace=False)]


def replacements(background: Floats, of_column: Ints) -> list[Replacement]:
    """The values in `background` of each feature, whose number `of_column` has for each column.

    Of many values, those at evenly spaced ranks are taken. Their mean errs far less than a random sample's.
    """
    found = []
    sample = background_sample(background)
    for feature in np.unique(of_column):
        columns = np.flatnonzero(np.equal(of_column, feature))
        ordered = sample[:, columns][np.lexsort(sample[:, columns].T)]
        values, shares = _distinct(ordered)
        most = _MOST_VALUES * len(columns)
        if len(values) > most:
            ranks = (np.arange(most) + 0.5) * len(ordered) / most
            values, shares = _distinct(ordered[ranks.astype(int)])
        found.append(Replacement(columns, values, shares))
    return found


def what_ifs(predict: Predict, rows: Floats, labels: Ints, features: Sequence[Replacement]) -> Floats:
    """The what-ifs of some rows, as (rows, features).

    Args:
        predict: The model.
        rows: The encoded rows.
        labels: For each, the column of the model's output that is explained.
        features: The values that each feature takes.
    """
    places = np.arange(len(rows))
    own = predict(rows)[places, labels]
    effects = []
    at_once = max(_VALUES_AT_ONCE // (rows.size * _MOST_VALUES), 1)
    for start in range(0, len(features), at_once):
        block = features[start : start + at_once]
        ends = np.cumsum([len(each.values) for each in block])
        spans = [slice(end - len(each.values), end) for each, end in zip(block, ends, strict=True)]
        samples = np.repeat(rows[:, None], ends[-1], axis=1)  # (rows, values, columns)
        for feature, span in zip(block, spans, strict=True):
            samples[:, span, feature.columns] = feature.values
        outputs = predict(samples.reshape(-1, rows.shape[1])).reshape(len(rows), ends[-1], -1)
        falls = own[:, None] - outputs[places, :, labels]
        effects += [falls[:, span] @ each.shares for each, span in zip(block, spans, strict=True)]
    return np.column_stack(effects)


def floors(predict: Predict, background: Floats) -> Floats:
    """For each output of `predict`, the least what-if that counts, given its spread over `background`."""
    outputs = np.ma.masked_invalid(predict(background_sample(background)))
    spreads: Floats = outputs.std(axis=0).filled(np.nan)
    return _FLOOR * spreads


def floors_of_model(evaluator: Evaluator, background: Floats) -> Floats:
    """The `floors` of the model of `evaluator` over `background`."""
    return floors(evaluator.predict, background)


def what_ifs_or_nan(evaluator: Evaluator, piece: RowsToTry) -> Floats:
    """The what-ifs of `piece` under the model of `evaluator`. A row on which it fails costs no other."""
    rows, labels, features = piece
    try:
        with np.errstate(all="ignore"):
            return what_ifs(evaluator.predict, rows, labels, features)
    except ModelError:
        if len(rows) == 1:
            return np.full((1, len(features)), np.nan)
    singles = (RowsToTry(rows[[at]], labels[[at]], features) for at in range(len(rows)))
    return np.vstack([what_ifs_or_nan(evaluator, single) for single in singles])


def _distinct(ordered: Floats) -> tuple[Floats, Floats]:
    """The distinct rows of a sorted table, and the share of its rows that equal each."""
    before, after = ordered[:-1], ordered[1:]
    same = (before == after) | (np.isnan(before) & np.isnan(after))
    starts = np.flatnonzero(np.r_[True, ~same.all(axis=1)])
    return ordered[starts], np.diff(starts, append=len(ordered)) / len(ordered)
