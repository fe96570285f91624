"""Which class is behind each output of a model that knows its classes only by number.

A LabelEncoder numbers them by their spelling, `cat.codes` by the dtype's order, and a user's `map` in any
order. The training rows show which it was.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from limesweep.data.encode import Target
from limesweep.errors import InputError
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.probes import probe_outputs
from limesweep.records import Floats, Ints
from limesweep.text import listed

Order = tuple[int, ...]  # for each output, its class's place among the target's sorted values

_ROWS = 1000
_CLEAR_LEAD = 3  # standard errors
_LEAST_PROBABILITY = 1e-6


def in_learnt_order(model: Model, train: Floats, target: Target, screen: ProbeScreen | None) -> Model:
    """Return the model with its classes in the order that it learnt, or refuse it if that is in doubt.

    Args:
        model: A model whose classes are the target's sorted values.
        train: The training rows.
        target: Their target.
        screen: Runs the trial in a worker, if the model may crash.
    """
    by_spelling = tuple(range(len(target.values)))
    orders = list(dict.fromkeys([target.own_order or by_spelling, by_spelling]))
    if len(orders) == 1 and tuple(target.values) == by_spelling:  # the numbers are the classes
        return model
    rows = _rows_of_each_class(target)
    trial = partial(_outputs, train[rows])
    outputs = screen.run(model, trial) if screen else trial(model)
    if outputs is not None and outputs.shape[1] == len(by_spelling):
        answered = np.isfinite(outputs).all(axis=1)
        orders = _Fit(outputs[answered], target.codes[rows][answered]).plausible(orders)
    names = [tuple(model.classes[place] for place in order) for order in orders]
    if len(names) > 1:
        raise InputError(
            "The model does not name its classes, and its outputs don't show whether they are "
            f"{listed(names[0])} or {listed(names[1])}. Give {target.name!r} as the numbers that the model "
            "was trained on."
        )
    return replace(model, classes=names[0])


def _rows_of_each_class(target: Target) -> Ints:
    shuffled = np.random.RandomState(0).permutation(len(target.codes))
    codes, count = target.codes[shuffled], len(target.values)
    return np.concatenate([shuffled[codes == code][: math.ceil(_ROWS / count)] for code in range(count)])


def _outputs(rows: Floats, model: Model) -> Floats:
    return probe_outputs(model.as_given.predict, rows)


class _Fit:
    """The log-likelihood that `outputs` give to their rows' class `codes`, under any order of the classes.

    Each class counts alike, so neither a lopsided target nor class weights in training favour an order.
    """

    def __init__(self, outputs: Floats, codes: Ints) -> None:
        count = outputs.shape[1]
        self._codes, self._weights = codes, 1 / np.bincount(codes, minlength=count)[codes]
        logs = np.log(np.maximum(outputs, _LEAST_PROBABILITY))
        self._means = np.zeros((count, count))  # by class and output
        np.add.at(self._means, codes, logs * self._weights[:, None])
        self._logs = logs - self._means.sum(axis=0) / max(len(set(codes)), 1)

    def plausible(self, usual: list[Order]) -> list[Order]:
        """Those `usual` orders that the best doesn't clearly beat, or else the best and any rival to it."""
        from scipy.optimize import linear_sum_assignment

        best = tuple(linear_sum_assignment(self._means.T, maximize=True)[1].tolist())
        if unbeaten := [order for order in usual if not self._beats(best, order)]:
            return unbeaten
        for i, j in combinations(range(len(best)), 2):
            swapped = list(best)
            swapped[i], swapped[j] = best[j], best[i]
            if not self._beats(best, tuple(swapped)):
                return [best, tuple(swapped)]
        return [best]

    def _beats(self, order: Order, other: Order) -> bool:
        leads = self._terms(order) - self._terms(other)
        # The more classes have moved, the more orders there were, one of which may lead by chance.
        n_moved = int(np.not_equal(order, other).sum())
        needed = math.sqrt(_CLEAR_LEAD**2 + 2 * math.lgamma(n_moved + 1))
        return bool(leads.sum() > needed * np.linalg.norm(leads))

    def _terms(self, order: Order) -> Floats:
        return self._weights * self._logs[np.arange(len(self._codes)), np.argsort(order)[self._codes]]
