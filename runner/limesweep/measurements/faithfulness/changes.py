"""How far the model's output moves when some of a row's features take the values of background rows.

Workers run this module, so it imports no database code.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from limesweep.problem.evaluator import Evaluator
from limesweep.problem.predictor import ModelError
from limesweep.records import Floats, Ints, Predict

DONORS = 128  # background rows, for each explained row
VALUES_AT_ONCE = 2**19  # that the model is given in one call


class RowTrial(NamedTuple):
    """One row, and the sets of its features that are to be replaced.

    Attributes:
        values: The encoded row.
        label: The column of the model's output that is explained.
        output: That output for the row itself.
        donors: The background rows whose values are put in. All sets share them.
        of_column: The number of each column's feature.
        sets: The features of each set, as (sets, k). A negative number is no feature.
        random: The source of the random features.
    """

    values: Floats
    label: int
    output: float
    donors: Floats
    of_column: Ints
    sets: Ints
    random: np.random.Generator


class Changes(NamedTuple):
    """The mean changes of one row's output, as (sets, 2): the mean of their sizes, and of their values.

    Attributes:
        of_sets: When each set is replaced.
        at_random: When as many random features are replaced.
    """

    of_sets: Floats
    at_random: Floats


def output_changes(evaluator: Evaluator, trials: Sequence[RowTrial]) -> list[Changes]:
    """The changes for each of `trials`, under the model of `evaluator`."""
    means = _mean_changes(evaluator.predict, trials)
    found = []
    for trial in trials:
        of_sets = np.array([next(means) for _ in trial.sets])
        by_size = {size: next(means) for size in np.unique(_sizes(trial.sets))}
        found.append(Changes(of_sets, np.array([by_size[size] for size in _sizes(trial.sets)])))
    return found


def _sizes(sets: Ints) -> Ints:
    sizes: Ints = (sets >= 0).sum(axis=1)
    return sizes


def _replacements(trial: RowTrial) -> Iterator[Floats]:
    """A sample for each donor: with each set replaced, and then with random features of each size of set."""
    for features in trial.sets:
        yield np.where(np.isin(trial.of_column, features), trial.donors, trial.values)
    n_features = trial.of_column.max() + 1
    places = trial.random.random((DONORS, n_features)).argsort(axis=1)  # a new choice for each donor
    for size in np.unique(_sizes(trial.sets)):
        yield np.where(places[:, trial.of_column] < size, trial.donors, trial.values)


def _mean_changes(predict: Predict, trials: Sequence[RowTrial]) -> Iterator[tuple[float, float]]:
    """For each replacement of each trial in turn, the mean size of the changes and their mean value."""
    replacements = ((trial, samples) for trial in trials for samples in _replacements(trial))
    at_once = max(VALUES_AT_ONCE // trials[0].donors.size, 1)
    while block := list(islice(replacements, at_once)):
        labels = [trial.label for trial, _ in block]
        before = np.array([trial.output for trial, _ in block])
        outputs = predict(np.vstack([samples for _, samples in block]))
        if not np.isfinite(outputs).all():
            raise ModelError("the model returned NaN or infinity")
        after = outputs.reshape(len(block), DONORS, -1)[np.arange(len(block)), :, labels]
        changes = after - before[:, None]
        yield from zip(np.abs(changes).mean(axis=1).tolist(), changes.mean(axis=1).tolist(), strict=True)
