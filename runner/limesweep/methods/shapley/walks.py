"""Walks from a background row to the explained row, which swap one feature at a time.

A feature's *step* is the change in output as it is swapped. Over all orders and background rows, its mean is
the feature's Shapley value. Each order is walked both ways, which is exact for interactions of two features.

A *contrast* is the difference of two features' values. Its step is the output with one of them swapped, minus
that with the other swapped instead. That takes half the samples of their two steps, and cancels shared noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from limesweep.compiling import kernel
from limesweep.records import Bools, Floats, Ints

Score = Callable[[Floats], Floats]  # from samples to the one output that is explained

VALUES_AT_ONCE = 2**21
SAMPLES_A_STEP = 4  # at most: one before it and one after it, each way
_START, _END = 0, 1  # stand for the background row and the explained row, which need no scoring


class Walks(NamedTuple):
    """The first walks of a seed. They serve every row, so that no row's result depends on another's.

    Attributes:
        drawn: (walks,) The place of the background row at which each starts.
        weights: (walks,) That row's weight.
        uniforms: (walks,) The number that drew it, which tells its stratum.
        orders: (walks, features) The order in which it swaps the features.
    """

    drawn: Ints
    weights: Floats
    uniforms: Floats
    orders: Ints


def mean_steps(
    score: Score,
    row: Floats,
    output: float,
    starts: Floats,
    start_outputs: Floats,
    orders: Ints,
    of_column: Ints,
    wanted: Bools,
) -> tuple[Floats, int]:
    """The wanted features' steps, as (wanted, walks), and the number of samples that were scored.

    Args:
        score: The model.
        row: The explained row.
        output: The model's output for it.
        starts: (walks, columns) The background rows.
        start_outputs: (walks,) The outputs for them.
        orders: (walks, features) The order in which each walk swaps the features.
        of_column: The feature of each column.
        wanted: (features,) Those whose steps are measured.
    """
    columns = np.argsort(of_column, kind="stable")
    firsts = np.searchsorted(of_column[columns], np.arange(len(wanted) + 1))
    at_once = max(1, VALUES_AT_ONCE // (samples_a_walk(wanted) * len(row) + 1))
    steps, count = [], 0
    for first in range(0, len(starts), at_once):
        part = slice(first, first + at_once)
        samples, ends = _samples(row, starts[part], orders[part], columns, firsts, wanted)
        scored = score(samples) if len(samples) else np.empty(0)
        outputs = np.concatenate([[np.nan, output], scored])[ends]
        before, after = np.where(ends == _START, start_outputs[part], outputs)
        steps.append((after - before).mean(axis=0))
        count += len(samples)
    return np.hstack(steps), count


def contrast_steps(
    score: Score, row: Floats, starts: Floats, orders: Ints, of_column: Ints, feature: int, rival: int
) -> tuple[Floats, int]:
    """The steps of a contrast, as (walks,), and the number of samples that were scored.

    Args:
        score: The model.
        row: The explained row.
        starts: (walks, columns) The background rows.
        orders: (walks, features) The order in which each walk swaps the features, apart from the rival.
        of_column: The feature of each column.
        feature: The feature whose value is added. The step is taken at its place.
        rival: The feature whose value is subtracted.
    """
    own, rivals = of_column == feature, of_column == rival
    differing = np.flatnonzero((starts[:, own | rivals] != row[own | rivals]).any(axis=1))
    steps, at_once = np.zeros(len(starts)), max(1, VALUES_AT_ONCE // (SAMPLES_A_STEP * len(row)))
    for first in range(0, len(differing), at_once):
        part = differing[first : first + at_once]
        places = np.argsort(orders[part], axis=1)
        before, after = places < places[:, [feature]], places > places[:, [feature]]
        swapped = np.stack([before, after])[:, :, of_column]
        samples = np.where(np.stack([swapped & ~rivals | own, swapped | rivals]), row, starts[part])
        with_feature, with_rival = score(samples.reshape(-1, len(row))).reshape(2, 2, -1)
        steps[part] = (with_feature - with_rival).mean(axis=0)
    return steps, SAMPLES_A_STEP * len(differing)


def samples_a_walk(wanted: Bools) -> int:
    """The most samples that one order takes, both ways, to give the steps of the `wanted` features."""
    return min(SAMPLES_A_STEP * int(wanted.sum()), 2 * (len(wanted) - 1))


@kernel(nogil=True)
def _samples(
    row: Floats, starts: Floats, orders: Ints, columns: Ints, firsts: Ints, wanted: Bools
) -> tuple[Floats, Ints]:
    """The samples to score, and the two ends of each step, as (before or after, way, wanted, walks).

    An end is _START, _END, or 2 more than a sample's number. A feature's columns are
    `columns[firsts[feature]:firsts[feature + 1]]`. One in which the two rows agree costs no sample.
    """
    n_walks, n_features = orders.shape
    places = np.cumsum(wanted) - 1
    n_wanted = places[-1] + 1
    samples = np.empty((2 * n_walks * min(2 * n_wanted, n_features - 1), len(row)))
    ends = np.full((2, 2, n_wanted, n_walks), _END)
    differs, current, count = np.empty(n_features, np.bool_), np.empty(len(row)), 0
    for walk in range(n_walks):
        differs[:] = False
        for feature in range(n_features):
            for place in range(firsts[feature], firsts[feature + 1]):
                own, other = row[columns[place]], starts[walk, columns[place]]
                differs[feature] |= own != other and not (np.isnan(own) and np.isnan(other))
        for way in range(2):
            for column in range(len(row)):
                current[column] = starts[walk, column]
            end, left = _START, differs.sum()  # `end` is -1 while `current` is not among the samples
            for turn in range(n_features):
                feature = orders[walk, n_features - 1 - turn if way else turn]
                if not differs[feature]:
                    continue
                for side in range(2):
                    if side:
                        for place in range(firsts[feature], firsts[feature + 1]):
                            current[columns[place]] = row[columns[place]]
                        left -= 1
                        end = -1 if left else _END
                    if wanted[feature]:
                        if end < 0:
                            for column in range(len(row)):
                                samples[count, column] = current[column]
                            end, count = count + 2, count + 1
                        ends[side, way, places[feature], walk] = end
    return samples[:count], ends
