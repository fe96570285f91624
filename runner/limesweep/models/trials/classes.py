"""Which class is behind each output of a model that knows its classes only by number.

A LabelEncoder numbers them by their spelling, `cat.codes` by the dtype's order, and a user's `map` in any
order. No order is taken for granted: the training rows have to show which it was.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from limesweep.data.encode import Target
from limesweep.errors import InputError
from limesweep.models.model import Model, ProbeScreen, run_trial
from limesweep.models.probes import probe_outputs
from limesweep.records import Floats, Ints
from limesweep.text import listed

Order = tuple[int, ...]  # for each output, its class's place among the target's sorted values

_ROWS = 10_000
_FEWEST_ROWS = 10  # of two classes together
_CLEAR_LEAD = 3  # standard errors
_LEAST_PROBABILITY = 1e-6
_ROUNDING = 1e-9


def in_learnt_order(model: Model, train: Floats, target: Target, screen: ProbeScreen | None) -> Model:
    """Return the model with its classes in the order that it learnt, or refuse it if that is in doubt.

    Args:
        model: A model whose classes are the target's sorted values.
        train: The training rows.
        target: Their target.
        screen: Runs the trial in a worker, if the model may crash.
    """
    by_spelling = tuple(range(len(target.values)))
    if (target.own_order or by_spelling) == by_spelling == tuple(target.values):
        return model  # the numbers are the classes
    fit = ClassFit(model, train, target.codes, screen)
    rival = fit.rival()
    if rival is None:
        return replace(model, classes=tuple(model.classes[place] for place in fit.best))
    one, other = (listed(model.classes[place] for place in order) for order in (fit.best, rival))
    raise InputError(
        "The model does not name its classes, and its outputs for the training rows don't show whether they "
        f"are {one} or {other}. To call them 0, 1, ... as the model does, leave out y_train or, in a spec, "
        "move the column from `target` to the list `drop`."
    )


class ClassFit:
    """How well a model's outputs for training rows fit their classes, under any order of the classes.

    Args:
        model: The model.
        train: The training rows.
        codes: Each row's place among the target's sorted values.
        screen: Runs the model in a worker, if it may crash.

    Attributes:
        best: The order of the highest log-likelihood. Each class counts alike, so that neither a lopsided
            target nor class weights in training favour an order.
    """

    def __init__(self, model: Model, train: Floats, codes: Ints, screen: ProbeScreen | None) -> None:
        from scipy.optimize import linear_sum_assignment

        count = len(model.classes)
        self._sizes = np.bincount(codes, minlength=count)
        rows = _rows_of_each_class(codes, count)
        trial = partial(_outputs, train[rows])
        outputs = run_trial(trial, model, screen)
        if outputs is None or outputs.shape[1] != count:
            outputs = np.full((len(rows), count), np.nan)
        answered = np.isfinite(outputs).all(axis=1)
        logs = np.log(np.maximum(outputs, _LEAST_PROBABILITY))
        self._logs = [logs[answered & (codes[rows] == code)] for code in range(count)]  # by class
        means = np.array([own.sum(axis=0) / max(len(own), 1) for own in self._logs])
        self.best: Order = tuple(linear_sum_assignment(means.T, maximize=True)[1].tolist())

    def rival(self) -> Order | None:
        """Return an order that the rows don't rule out either, or None if they prove the best one."""
        for i, j in combinations(range(len(self.best)), 2):
            if not self._tells_apart(i, j):
                swapped = list(self.best)
                swapped[i], swapped[j] = swapped[j], swapped[i]
                return tuple(swapped)
        return None

    def shows_unsorted(self) -> bool:
        """Return whether the rows prove of some two classes that they are not in sorted order."""
        pairs = combinations(range(len(self.best)), 2)
        return any(self.best[i] > self.best[j] and self._tells_apart(i, j) for i, j in pairs)

    def _tells_apart(self, i: int, j: int) -> bool:
        """Whether the odds of output i against j are clearly higher in the rows of its class than of j's."""
        own, others = (self._logs[self.best[k]][:, i] - self._logs[self.best[k]][:, j] for k in (i, j))
        if min(len(own), len(others)) == 0 or len(own) + len(others) < _FEWEST_ROWS:
            return False
        # A penalty can flatten a rare class's output below its neighbour's. Then the classes' sizes disagree.
        if self._sizes[self.best[i]] * own.mean() <= self._sizes[self.best[j]] * others.mean():
            return False
        # A few rows may agree by chance, so a rare class gets at least the other's spread.
        spread = max(own.var(), others.var())
        error = math.sqrt(spread / len(own) + spread / len(others))
        return bool(own.mean() - others.mean() > _CLEAR_LEAD * error + _ROUNDING)


def _rows_of_each_class(codes: Ints, count: int) -> Ints:
    shuffled = np.random.RandomState(0).permutation(len(codes))
    each = math.ceil(_ROWS / count)
    return np.concatenate([shuffled[codes[shuffled] == code][:each] for code in range(count)])


def _outputs(rows: Floats, model: Model) -> Floats:
    return probe_outputs(model.as_given.predict, rows)
