"""Python to paste, which explains a row under one of a sweep's settings."""

import json
import re
from collections.abc import Mapping
from pprint import pformat
from typing import Any, NamedTuple

import numpy as np

from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.data.dataset import Column, Dataset, input_columns
from limesweep.methods import GRID_KEYS, method_of, usual_setting
from limesweep.methods.kernel_setting import default_width
from limesweep.methods.lime.setting import LimeSetting
from limesweep.settings import WIDTH_KEYS
from limesweep.store.sweeps import read_blobs

_WIDTH = 80
_Y_TRAIN = "y_train is the training target or, if the sweep had none, the predicted classes."


class Calls(NamedTuple):
    lime_call: str | None  # None where stock lime cannot give what was measured
    explainer_call: str


def calls(report: StabilityReport, line: Stability) -> Calls:
    dataset = Dataset.from_blobs(report.database.read(read_blobs, report.sweep.id, "train", "rows"))
    # Stock lime takes no NaN, and cannot hand a model dates, or one feature as several columns.
    own_columns = any(each.dummies or _holds_times(each) for each in dataset.columns)
    gaps = np.isnan(dataset.train).any() or np.isnan(dataset.rows).any()
    setting = line.setting
    return Calls(
        _lime_call(report, setting, dataset)
        if isinstance(setting, LimeSetting) and not own_columns and not gaps
        else None,
        _explainer_call(report, line, dataset),
    )


def captioned(values: Mapping[str, Any]) -> dict[str, str]:
    """The calls that are among `values`, under their captions."""
    captions = {"explainer_call": "With limesweep", "lime_call": "With stock lime"}
    return {caption: values[key] for key, caption in captions.items() if values.get(key)}


def _holds_times(column: Column) -> bool:
    return column.categories is None and column.dtype.startswith(("datetime", "timedelta"))


def _explainer_call(report: StabilityReport, line: Stability, dataset: Dataset) -> str:
    sweep, setting, address = report.sweep, line.setting, report.database.address
    use = f"# reasons = explainer.explain(rows, k={report.k})\n"
    if sweep.seeding == "sequential" and method_of(setting).follows_seeding:
        use += "# It seeds each row anew, where this sweep took one explainer through all.\n"
    stored = f"explainer = sweep.explainer(where='setting_id = {line.setting_id}')\n{use}"
    is_function = not method_of(setting).is_built_in
    if sweep.model_recipe and not is_function and sweep.model_kind not in ("pickle", "function"):
        db = str(address.path.absolute() if address.path else address)
        note = (
            ""
            if address.path
            else "# The address has no password: that comes from PGPASSWORD or ~/.pgpass.\n"
        )
        return f"import limesweep\n\n{note}sweep = limesweep.connect({db!r}).sweep({sweep.name!r})\n{stored}"
    if sweep.model_recipe or (is_function and "data" not in json.loads(sweep.spec)):
        # The model or the function has no name to be imported by. The digest must come from the user.
        comments = ["sweep is what limesweep.run or run_spec returned. With one from connect,"]
        return (
            _comments([*comments, "add trust=, with the digest that `limesweep enqueue` gave you."]) + stored
        )
    columns = dataset.columns
    relative = (setting.get("kernel_multiplier") or 0) * default_width(len(columns)) == setting.get(
        "kernel_width"
    )
    left_out = ("method", "options", "kernel_width" if relative else "kernel_multiplier")
    always = (*WIDTH_KEYS, "num_samples")
    keys = [key for key in GRID_KEYS if key in always or setting.get(key) != usual_setting().get(key)]
    values = {
        "task": sweep.task,
        "label": sweep.label,
        "feature_names": [each.name for each in input_columns(columns)],
        "categorical": [each.name for each in columns if each.categories and not each.dummies] or None,
        "one_hot": {each.name: [dummy.name for dummy in each.dummies] for each in columns if each.dummies}
        or None,
        "method": setting.method,
        "options": json.loads(setting.get("options") or "null"),
        **{key: setting.get(key) for key in keys if key not in left_out},
        "seed": report.summary.seeds[0],
    }
    with_target = setting.get("discretizer") == "entropy" and dataset.train_classes is not None
    comments = ["model and X_train are the sweep's: its fitted model and its training features."]
    comments += ["Run it in the spec's folder, from which the method is imported."] * is_function
    arguments = ["model", "X_train", *["y_train=y_train"] * with_target, *_keywords(values)]
    return (
        f"import limesweep\n\n{_comments(comments)}{_call('explainer = limesweep.Explainer', arguments)}{use}"
    )


def _lime_call(report: StabilityReport, setting: LimeSetting, dataset: Dataset) -> str:
    sweep, discretizer = report.sweep, setting.discretizer
    categories = {
        number: _category_names(column, int(dataset.train[:, number].max()) + 1)
        for number, column in enumerate(dataset.columns)
        if column.categories is not None
    }
    classes = json.loads(sweep.model_description)["classes"]
    explainer = {
        "mode": sweep.task,
        "feature_names": [column.name for column in dataset.columns],
        "categorical_features": list(categories) or None,
        "categorical_names": categories or None,
        "class_names": classes or None,
        "kernel_width": setting.kernel_width,
        "discretize_continuous": discretizer != "none",
        "discretizer": None if discretizer == "none" else discretizer,
        "feature_selection": setting.feature_selection,
        "sample_around_instance": setting.sample_around_instance,
        "random_state": report.summary.seeds[0],
    }
    explanation = {
        "labels": None if sweep.label is None else (classes.index(sweep.label),),
        "top_labels": 1 if classes and sweep.label is None else None,
        **{key: getattr(setting, key) for key in ("num_features", "num_samples", "distance_metric")},
    }
    comments = [
        "X_train and row are float arrays, in the order of feature_names.",
        *["Each category is given as its number in categorical_names."] * bool(categories),
        f"predict_fn takes such an array and returns {'probabilities' if classes else 'values'}.",
        *[_Y_TRAIN] * (discretizer == "entropy"),
        "Make a new explainer for each row."
        if sweep.seeding == "per_row"
        else "Take one explainer through the rows, in the sweep's order.",
    ]
    data = ["X_train", *["training_labels=y_train"] * (discretizer == "entropy")]
    regressor = f"model_regressor=Ridge(alpha={setting.ridge_alpha!r})"
    code = [
        "from lime.lime_tabular import LimeTabularExplainer\nfrom sklearn.linear_model import Ridge\n\n",
        _comments(comments),
        _call("explainer = LimeTabularExplainer", [*data, *_keywords(explainer)]),
        _call(
            "explanation = explainer.explain_instance",
            ["row", "predict_fn", *_keywords(explanation), regressor],
        ),
    ]
    if setting.direction != "any":
        sign = ">" if setting.direction == "positive" else "<"
        code.append(
            f"label = {'explanation.available_labels()[0]' if classes else 1}\n"
            f"explanation.local_exp[label] = [  # only the {setting.direction} weights\n"
            f"    entry for entry in explanation.local_exp[label] if entry[1] {sign} 0\n]\n"
        )
    return "".join(code)


def _category_names(column: Column, n_trained: int) -> dict[int, str]:
    """Whole numbers stand for themselves if lime would then draw them in the same order. Others are coded."""
    names = ["missing" if text is None else text for text in column.categories or ()]
    if not column.holds_text and all(re.fullmatch(r"-?\d{1,15}", name) for name in names):
        numbers = list(map(int, names))
        if numbers[:n_trained] == sorted(numbers[:n_trained]):
            return dict(zip(numbers, names, strict=True))
    return dict(enumerate(names))


def _keywords(values: dict[str, Any]) -> list[str]:
    return [
        f"{key}="
        + pformat(value, width=_WIDTH - 6 - len(key), compact=True).replace("\n", "\n" + " " * (len(key) + 5))
        for key, value in values.items()
        if value is not None
    ]


def _comments(lines: list[str]) -> str:
    return "".join(f"# {line}\n" for line in lines)


def _call(opening: str, arguments: list[str]) -> str:
    return f"{opening}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")\n"
