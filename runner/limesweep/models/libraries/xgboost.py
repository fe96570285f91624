"""XGBoost's estimators and its Booster."""

import io
import json
import math
import re
from collections.abc import Callable, Collection
from typing import Any

from limesweep.models.libraries.base import Schema, TrainingData, refuse_unknown_params
from limesweep.models.libraries.scikit_learn import ScikitLearn, fix_seed
from limesweep.settings import Task


class XGBoost(ScikitLearn):
    """XGBoost. Its estimators have a `fit`, and its Booster has none."""

    package = "xgboost"
    title = "XGBoost"
    optional = True
    suffixes = (".json", ".ubj")
    rounds_keys = ("n_estimators",)

    def predictor(self, source: Any, task: Task) -> Callable[[Any], Any]:
        import xgboost
        from scipy.special import softmax

        if hasattr(source, "fit"):
            return super().predictor(source, task)
        gives_labels = task == "classification" and config(source)["objective"]["name"] == "multi:softmax"
        is_linear = _is_linear(source)

        def predict(table: Any) -> Any:
            if is_linear:
                outputs = source.predict(xgboost.DMatrix(table, nthread=1), output_margin=gives_labels)
            else:
                outputs = source.inplace_predict(table, predict_type="margin" if gives_labels else "value")
            return softmax(outputs, axis=1) if gives_labels else outputs  # as XGBClassifier does

        return predict

    def schema(self, source: Any) -> Schema:
        booster = _whole(source)
        flagged = frozenset(i for i, kind in enumerate(booster.feature_types or []) if kind == "c")
        levels = _levels(booster) if flagged else []
        return Schema(booster.num_features(), booster.feature_names, "code", flagged, levels)

    def task(self, source: Any, asked: Task | None) -> Task | None:
        if hasattr(source, "fit"):
            return super().task(source, asked)
        classifies = config(source)["objective"]["name"].startswith(("binary:", "multi:"))
        return asked or ("classification" if classifies else "regression")

    def classes(self, source: Any) -> list[Any]:
        return []

    def is_fitted(self, source: Any) -> bool:
        return not hasattr(source, "fit") or source.__sklearn_is_fitted__()

    def is_thread_safe(self, source: Any) -> bool:
        return not self.is_fitted(source) or not _is_linear(_whole(source))

    def restrain(self, source: Any) -> None:
        if hasattr(source, "fit"):
            source.n_jobs = 1
        else:
            source.set_param({"nthread": 1})

    def booster(self, source: Any) -> Any:
        return _up_to_best(source.get_booster()) if hasattr(source, "fit") else source

    def to_native(self, source: Any) -> bytes | None:
        missing = getattr(source, "missing", None)
        if missing is not None and not math.isnan(missing):  # the format has no place for it
            return None
        return bytes(self.booster(source).save_raw("ubj"))

    def from_native(self, content: bytes) -> Any:
        import xgboost

        booster = xgboost.Booster(model_file=bytearray(content))
        self.restrain(booster)
        return booster

    def from_file(self, content: bytes) -> Any:
        booster = self.from_native(content)
        return _up_to_best(booster) if booster.attr("scikit_learn") else booster

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        fix_seed(estimator, given)
        if data.small:
            estimator.set_params(n_jobs=1)
        if data.categorical:
            kinds = ["c" if j in data.categorical else "q" for j in range(data.table.shape[1])]
            estimator.set_params(enable_categorical=True, feature_types=kinds)
        estimator.fit(data.table, data.answers)
        # Only a trained booster lists the parameters that it takes.
        known = set(re.findall(r'"(\w+)":', estimator.get_booster().save_config()))
        refuse_unknown_params(self.title, given, known.union(type(estimator)().get_params()))
        return estimator


def config(booster: Any) -> dict[str, Any]:
    """Return the settings of a `booster`'s learner, such as its objective."""
    return json.loads(booster.save_config())["learner"]


def trained_levels(recorded: list[Any], own: list[Any]) -> list[Any] | None:
    """Return a booster's categories. Where it has garbled them, the data's own if they fit, and else None.

    XGBoost may cut the UTF-8 bytes of its categories at their lengths in characters.

    Args:
        recorded: A column's categories as the booster has them. Garbled ones are bytes.
        own: The data's categories for that column.
    """
    if not any(isinstance(level, bytes) for level in recorded):
        return recorded
    texts = list(map(str, own))
    stream = io.BytesIO("".join(texts).encode())
    cut = [stream.read(len(text)) for text in texts]
    intact = [text.encode() for text in texts]
    return own if recorded in (cut, intact) else None


def _whole(source: Any) -> Any:
    """The booster with all of its trees, even those after the best iteration."""
    return source.get_booster() if hasattr(source, "fit") else source


def _is_linear(booster: Any) -> bool:
    return config(booster)["gradient_booster"]["name"] == "gblinear"


def _up_to_best(booster: Any) -> Any:
    """XGBoost's estimators stop at the best iteration, where its boosters use every tree."""
    best = booster.attr("best_iteration")
    if best is None or _is_linear(booster):
        return booster
    return booster[: int(best) + 1]


def _levels(booster: Any) -> list[list[Any]] | None:
    if not hasattr(booster, "get_categories"):  # recorded since XGBoost 3.1
        return None
    categories = booster.get_categories(export_to_arrow=True)
    if categories.empty():
        return None
    return [_readable(levels) for _, levels in categories.to_arrow() if levels is not None]


def _readable(levels: Any) -> list[Any]:
    """An Arrow array of categories as a list. Text that XGBoost may have garbled stays bytes."""
    if levels.type != "string":
        return list(levels.to_numpy())
    pieces = levels.cast("binary").to_pylist()
    if all(piece.isascii() for piece in pieces):
        return [piece.decode() for piece in pieces]
    return pieces
