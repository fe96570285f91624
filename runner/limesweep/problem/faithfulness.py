"""How far the model's output moves when some of a row's features take the values of training rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from limesweep.methods.collect import finite_outputs
from limesweep.problem.problem import Problem
from limesweep.records import Floats, Ints, Predict

DONORS = 128  # training rows, for each explained row
_VALUES_AT_ONCE = 2**19


class Changes(NamedTuple):
    """Mean changes of one row's output. Both are (2, ...): the mean of their sizes, then of their values."""

    of_sets: Floats  # (2, sets)
    at_random: Floats  # (2, longest + 1) by the number of features


def output_changes(problem: Problem, predict: Predict, sets: Sequence[tuple[int, Ints]]) -> list[Changes]:
    """For each position and its sets of features, (sets, longest), in which -1 is no feature.

    A row's donors and random features depend on its row_id alone, and all of its sets share them.
    """
    pieces = (piece for position, features in sets for piece in _samples(problem, position, features))
    changes = iter(_mean_changes(problem, predict, pieces))
    found = []
    for _, features in sets:
        sizes = _sizes(features)
        means = np.array([next(changes) for _ in range(len(features) + len(sizes))]).reshape(-1, 2).T
        at_random = np.zeros((2, features.shape[1] + 1))
        at_random[:, sizes] = means[:, len(features) :]
        found.append(Changes(means[:, : len(features)], at_random))
    return found


def _sizes(features: Ints) -> Ints:
    return np.unique((features >= 0).sum(axis=1))


def _samples(problem: Problem, position: int, features: Ints) -> Iterator[tuple[int, Floats]]:
    train, row = problem.dataset.train, problem.rows.values[position]
    random = np.random.default_rng(problem.dataset.row_ids[position])
    donors = train[random.choice(len(train), DONORS, replace=len(train) < DONORS)]
    for chosen in features:
        samples = np.tile(row, (DONORS, 1))
        samples[:, chosen[chosen >= 0]] = donors[:, chosen[chosen >= 0]]
        yield position, samples
    places = random.random(donors.shape).argsort(axis=1)  # a new choice of features for each donor
    for size in _sizes(features):
        yield position, np.where(places < size, donors, row)


def _mean_changes(
    problem: Problem, predict: Predict, pieces: Iterable[tuple[int, Floats]]
) -> Iterator[tuple[float, float]]:
    remaining, rows = iter(pieces), problem.rows
    at_once = max(_VALUES_AT_ONCE // (DONORS * rows.values.shape[1]), 1)
    while block := list(islice(remaining, at_once)):
        positions = [position for position, _ in block]
        outputs = finite_outputs(predict, np.vstack([samples for _, samples in block]))
        explained = outputs.reshape(len(block), DONORS, -1)[np.arange(len(block)), :, rows.labels[positions]]
        changes = explained - rows.outputs[positions, None]
        yield from zip(np.abs(changes).mean(axis=1).tolist(), changes.mean(axis=1).tolist(), strict=True)
