"""Python to paste, which explains a row with stock lime under one of a sweep's settings."""

import re

import numpy as np

from limesweep.data.dataset import Column, Dataset
from limesweep.methods.lime.setting import LimeSetting
from limesweep.methods.snippets import SweepFacts, call, comments, keywords

_IMPORTS = "from lime.lime_tabular import LimeTabularExplainer\nfrom sklearn.linear_model import Ridge\n\n"


def stock_snippet(setting: LimeSetting, sweep: SweepFacts) -> str | None:
    """The code for `setting`, or None where stock lime cannot give what `sweep` measured."""
    if not _stock_lime_takes(sweep.dataset):
        return None
    categories = {
        number: _category_names(column, int(sweep.dataset.train[:, number].max()) + 1)
        for number, column in enumerate(sweep.dataset.columns)
        if column.categories is not None
    }
    parts = [
        _IMPORTS,
        _notes(setting, sweep, has_categories=bool(categories)),
        _make_explainer(setting, sweep, categories),
        _explain_instance(setting, sweep),
    ]
    if setting.direction != "any":
        parts.append(_keep_direction(setting, sweep))
    return "".join(parts)


def _stock_lime_takes(dataset: Dataset) -> bool:
    """Stock lime takes no NaN, and cannot hand a model dates, or one feature as several columns."""
    for column in dataset.columns:
        holds_times = column.categories is None and column.dtype.startswith(("datetime", "timedelta"))
        if holds_times or column.dummies:
            return False
    return not (np.isnan(dataset.train).any() or np.isnan(dataset.rows).any())


def _category_names(column: Column, n_trained: int) -> dict[int, str]:
    """Whole numbers stand for themselves if lime would then draw them in the same order. Others are coded."""
    names = ["missing" if text is None else text for text in column.categories or ()]
    if not column.holds_text and all(re.fullmatch(r"-?\d{1,15}", name) for name in names):
        numbers = [int(name) for name in names]
        if numbers[:n_trained] == sorted(numbers[:n_trained]):
            return dict(zip(numbers, names, strict=True))
    return dict(enumerate(names))


def _notes(setting: LimeSetting, sweep: SweepFacts, has_categories: bool) -> str:
    lines = ["X_train and row are float arrays, in the order of feature_names."]
    if has_categories:
        lines.append("Each category is given as its number in categorical_names.")
    outputs = "probabilities" if sweep.classes else "values"
    lines.append(f"predict_fn takes such an array and returns {outputs}.")
    if setting.discretizer == "entropy":
        lines.append("y_train is the training target or, if the sweep had none, the predicted classes.")
    if sweep.seeding == "per_row":
        lines.append("Make a new explainer for each row.")
    else:
        lines.append("Take one explainer through the rows, in the sweep's order.")
    return comments(lines)


def _make_explainer(setting: LimeSetting, sweep: SweepFacts, categories: dict[int, dict[int, str]]) -> str:
    arguments = ["X_train"]
    if setting.discretizer == "entropy":
        arguments.append("training_labels=y_train")
    discretizes = setting.discretizer != "none"
    options = {
        "mode": sweep.task,
        "feature_names": [column.name for column in sweep.dataset.columns],
        "categorical_features": list(categories) or None,
        "categorical_names": categories or None,
        "class_names": sweep.classes or None,
        "kernel_width": setting.kernel_width,
        "discretize_continuous": discretizes,
        "discretizer": setting.discretizer if discretizes else None,
        "feature_selection": setting.feature_selection,
        "sample_around_instance": setting.sample_around_instance,
        "random_state": sweep.seed,
    }
    return call("explainer = LimeTabularExplainer", [*arguments, *keywords(options)])


def _explain_instance(setting: LimeSetting, sweep: SweepFacts) -> str:
    options = {
        "labels": None if sweep.label is None else (sweep.classes.index(sweep.label),),
        "top_labels": 1 if sweep.classes and sweep.label is None else None,
        "num_features": setting.num_features,
        "num_samples": setting.num_samples,
        "distance_metric": setting.distance_metric,
    }
    regressor = f"model_regressor=Ridge(alpha={setting.ridge_alpha!r})"
    arguments = ["row", "predict_fn", *keywords(options), regressor]
    return call("explanation = explainer.explain_instance", arguments)


def _keep_direction(setting: LimeSetting, sweep: SweepFacts) -> str:
    label = "explanation.available_labels()[0]" if sweep.classes else "1"
    sign = ">" if setting.direction == "positive" else "<"
    return (
        f"label = {label}\n"
        f"explanation.local_exp[label] = [  # only the {setting.direction} weights\n"
        f"    entry for entry in explanation.local_exp[label] if entry[1] {sign} 0\n]\n"
    )
