"""CatBoost's estimators, and its class that serves any task."""

import json
import tempfile
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limesweep.models.libraries.base import Schema, TrainingData, package_of
from limesweep.models.libraries.scikit_learn import ScikitLearn
from limesweep.settings import Task

_CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiLogloss", "MultiCrossEntropy")


class CatBoost(ScikitLearn):
    """CatBoost, which reads a category by its text and does not record the texts."""

    package = "catboost"
    title = "CatBoost"
    optional = True
    suffixes = (".cbm",)
    rounds_keys = ("iterations", "n_estimators", "num_boost_round", "num_trees")

    def predictor(self, source: Any, task: Task) -> Callable[[Any], Any]:
        predict: Callable[..., Any] = super().predictor(source, task)
        if package_of(source) == self.package:
            predict = partial(predict, thread_count=1)
        if not hasattr(source, "predict_proba") and _classifies(source):
            predict = partial(predict, prediction_type="Probability")
        categorical = source.get_cat_feature_indices()
        return lambda table: predict(with_integer_codes(table, categorical))

    def schema(self, source: Any) -> Schema:
        names = list(source.feature_names_)
        named = names != list(map(str, range(len(names))))
        texts = frozenset(source.get_cat_feature_indices() + source.get_text_feature_indices())
        return Schema(len(names), names if named else None, "text", texts)

    def task(self, source: Any, asked: Task | None) -> Task | None:
        if not source.is_fitted():
            own: Task = "classification" if hasattr(source, "predict_proba") else "regression"
            return asked or own
        if _classifies(source):
            return "classification"
        return super().task(source, asked) or "regression"

    def is_one_vs_all(self, source: Any) -> bool:
        return self.is_fitted(source) and _loss(source).startswith("MultiClassOneVsAll")

    def is_fitted(self, source: Any) -> bool:
        return source.is_fitted()

    def is_thread_safe(self, source: Any) -> bool:
        return True

    def to_native(self, source: Any) -> bytes | None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.cbm")
            source.save_model(path)
            return path.read_bytes()

    def from_native(self, content: bytes) -> Any:
        import catboost

        # Only from a file does it read back its loss, which says whether to take exponents.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.cbm")
            path.write_bytes(content)
            model = catboost.CatBoostRegressor().load_model(path)
            return catboost.CatBoostClassifier().load_model(path) if _classifies(model) else model

    def refit(self, estimator: Any, table: Any, answers: Any, categorical: list[int]) -> None:
        estimator.set_params(allow_writing_files=False, thread_count=1)
        named = estimator.get_params().get("cat_features", categorical or None)  # the two must be spelt alike
        estimator.fit(with_integer_codes(table, categorical), answers, cat_features=named)

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        if "allow_writing_files" not in given:
            estimator.set_params(allow_writing_files=False)
        if data.small:
            estimator.set_params(thread_count=1)
        table = with_integer_codes(data.table, data.categorical)
        return estimator.fit(table, data.answers, cat_features=data.categorical or None)


def _classifies(model: Any) -> bool:
    loss = _loss(model)
    return loss.startswith(_CLASSIFYING) if loss else len(model.classes_) > 0


def _loss(model: Any) -> str:
    """The loss of training. A blend may have none, and `get_all_params` fails on it."""
    parameters = json.loads(dict(model.get_metadata()).get("params") or "{}")
    return parameters.get("loss_function", {}).get("type", "")


def with_integer_codes(table: Any, categorical: list[int]) -> Any:
    """Return the `table` with integers in its `categorical` columns, since CatBoost takes 3 but not 3.0."""
    if not categorical:
        return table
    frame = pd.DataFrame(table, copy=False)
    for j in categorical:
        values = frame.iloc[:, j].infer_objects()
        if values.dtype.kind == "f" and (values.to_numpy() % 1 == 0).all():
            frame.isetitem(j, values.astype(np.int64))
    return frame
