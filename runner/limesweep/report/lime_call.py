"""The Python that explains a row with stock lime under one setting."""

import json
from pprint import pformat

from limesweep.settings import Setting
from limesweep.store.queries.summary import SweepSummary

_PREFACE = """\
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Ridge

# X_train and row are float arrays without NaN, in the order of feature_names.
"""


def lime_call(summary: SweepSummary, setting: Setting) -> str:
    sweep, discretizer = summary.sweep, setting.discretizer
    categorical = [number for number, feature in enumerate(summary.features) if feature.categorical]
    classes = json.loads(sweep.model_description)["classes"]
    explainer = {
        "mode": sweep.task,
        "feature_names": [feature.name for feature in summary.features],
        "categorical_features": categorical or None,
        "kernel_width": setting.kernel_width,
        "discretize_continuous": discretizer != "none",
        "discretizer": None if discretizer == "none" else discretizer,
        "feature_selection": setting.feature_selection,
        "sample_around_instance": setting.sample_around_instance,
        "random_state": summary.seeds[0],
    }
    explanation = {
        "labels": None if sweep.label is None else (classes.index(sweep.label),),
        "top_labels": 1 if classes and sweep.label is None else None,
        **{key: getattr(setting, key) for key in ("num_features", "num_samples", "distance_metric")},
    }
    data = ["X_train", *(["training_labels=y_train"] if discretizer == "entropy" else [])]
    regressor = f"model_regressor=Ridge(alpha={setting.ridge_alpha!r})"
    return (
        _PREFACE
        + ("# Categories are codes 0, 1, ... in sorted order of their values.\n" if categorical else "")
        + f"# predict_fn takes such an array and returns {'probabilities' if classes else 'values'}.\n"
        + _call("explainer = LimeTabularExplainer", [*data, *_keywords(explainer)])
        + _call(
            "explanation = explainer.explain_instance",
            ["row", "predict_fn", *_keywords(explanation), regressor],
        )
    )


def _keywords(values: dict[str, object]) -> list[str]:
    return [
        f"{key}="
        + pformat(value, width=94 - len(key), compact=True).replace("\n", "\n" + " " * (len(key) + 5))
        for key, value in values.items()
        if value is not None
    ]


def _call(opening: str, arguments: list[str]) -> str:
    return f"{opening}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")\n"
