"""Reading a model's task and classes from its first outputs, and refusing what cannot be explained."""

from typing import Any

import numpy as np

from limesweep.data.dataset import text_of
from limesweep.data.encode import Target
from limesweep.data.series import refuse_unstorable
from limesweep.errors import InputError
from limesweep.models.description import ModelDescription
from limesweep.models.libraries.scikit_learn import ONE_OUTPUT
from limesweep.records import Floats
from limesweep.settings import Task

_ROUNDING = 1e-6
_ROUNDED_TOTAL = 0.05  # a service may give each probability to two decimals
_MOST_LABELS = 20
_GIVES_LABELS = (
    "The model gives labels instead of probabilities. Give one with predict_proba, or a function that "
    'returns a column for each class. If these are quantities, set task = "regression".'
)


def task_and_classes(
    answers: Any, task: Task | None, model: ModelDescription, target: Target | None
) -> tuple[Task, tuple[str, ...]]:
    """Return a model's task, and the class behind each of its outputs.

    Args:
        answers: What it returned, as an array with a row for each probe.
        task: The task, if the model or the user has said.
        model: What it says about itself.
        target: The training data's target, if there is one.
    """
    outputs = _finite_rows(answers)
    task = task or _likely_task(outputs, target)
    if task == "classification":
        classes = _classes(outputs, tuple(map(text_of, model.classes)), target)
        has_one_class_a_row = target is not None and len(target.values) == len(classes) > 2
        if _are_separate_labels(outputs) and not has_one_class_a_row and not model.is_one_vs_all:
            raise InputError(
                "The model's probabilities for a row do not add up to 1, so it predicts several labels, and "
                f"not one class. {ONE_OUTPUT.format('predict_proba(x)[:, 0]')}"
            )
        return task, classes
    if outputs.shape[1] != 1:
        raise InputError(
            f"A regression should give one value for a row, and the model gives {outputs.shape[1]}. "
            + ONE_OUTPUT.format("predict(x)[:, 0]")
        )
    return task, ()


def _finite_rows(answers: Any) -> Floats:
    if answers.dtype.kind in "US" or any(isinstance(value, str) for value in answers.flat):
        raise InputError(_GIVES_LABELS)
    try:
        numbers = answers.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The model should return numbers, not {answers.flat[0]!r:.60}.") from None
    finite = np.isfinite(numbers).all(axis=1)
    if not finite.any():
        raise InputError("The model returned NaN or infinity for every trial sample.")
    return numbers[finite]


def _are_probabilities(outputs: Floats) -> bool:
    return bool(outputs.min() >= -_ROUNDING and outputs.max() <= 1 + _ROUNDING)


def _are_separate_labels(outputs: Floats) -> bool:
    totals = outputs.sum(axis=1)
    is_off = (np.abs(totals - 1) > _ROUNDED_TOTAL) & (totals > 0)  # an outlier may get no class at all
    return outputs.shape[1] > 1 and bool(is_off.any())


def _likely_task(outputs: Floats, target: Target | None) -> Task:
    if outputs.shape[1] > 1:
        return "classification"
    has_fractions = (outputs % 1 != 0).any()
    if target is None:
        if not has_fractions and len(np.unique(outputs)) <= _MOST_LABELS:  # as from a clusterer
            raise InputError(_GIVES_LABELS)
        return "classification" if _are_probabilities(outputs) else "regression"
    # A score on a scale of 1 to 10 looks like classes, but a model that gives 5.3 is a regression.
    if target.is_numeric and len(target.values) > 2 and has_fractions:
        return "regression"
    return target.likely_task


def _classes(outputs: Floats, own: tuple[str, ...], target: Target | None) -> tuple[str, ...]:
    one_column = outputs.shape[1] == 1
    if len(own) == 1:
        raise InputError(f"The model knows a single class, {own[0]!r}, so there is nothing to explain.")
    if one_column and (outputs % 1 == 0).all():
        raise InputError(_GIVES_LABELS)
    if not _are_probabilities(outputs):
        advice = "Keep that score" if one_column else "Return one of its columns"
        raise InputError(
            f"The model's outputs run from {outputs.min():.4g} to {outputs.max():.4g}, so they are not "
            f'probabilities. {advice} and set task = "regression" to explain it as a quantity.'
        )
    if one_column and target is not None and len(target.values) > 2:
        raise InputError(
            f"The model gives one value for a row, and {target.name!r} has {len(target.values)} classes. "
            'Return a column for each class, or set task = "regression".'
        )
    count = max(2, outputs.shape[1])
    if not own and target is not None and len(target.values) == count:
        return target.classes  # its numbers stand for the target's sorted values
    refuse_unstorable(own, "A class of the model")
    if len(own) == count:
        return own
    return tuple(str(number) for number in range(count))
