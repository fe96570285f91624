"""statsmodels' fitted results."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from limesweep.models.libraries.base import Schema
from limesweep.models.libraries.scikit_learn import ScikitLearn
from limesweep.settings import Task

_CONSTANT = "const"  # as `add_constant` names it


class Statsmodels(ScikitLearn):
    """statsmodels, whose results have a `predict` and keep their training table."""

    package = "statsmodels"
    title = "statsmodels"

    def predictor(self, source: Any, task: Task) -> Callable[[Any], Any]:
        gives_first_class = task == "classification" and bool(self.classes(source))
        names = (
            [] if hasattr(_model(source), "formula") else getattr(_model(source), "exog_names", None) or []
        )

        def predict(table: Any) -> Any:
            outputs = source.predict(_with_constant(table, names))
            return np.column_stack([outputs, 1 - outputs]) if gives_first_class else outputs

        return predict

    def schema(self, source: Any) -> Schema:
        # A formula finds its columns by name. Without one, they are taken by position and never checked.
        try:
            table = source.model.data.orig_exog
        except AttributeError:
            return Schema()
        if hasattr(source.model, "formula") or not hasattr(table, "columns"):
            return Schema()
        return Schema(len(table.columns), list(map(str, table.columns)), constant=_CONSTANT)

    def classes(self, source: Any) -> list[Any]:
        # A formula makes "y[no]" and "y[yes]" of a target of two classes, and a GLM predicts the first.
        names = getattr(_model(source), "endog_names", None)
        if not hasattr(_model(source), "family") or not isinstance(names, list) or len(names) != 2:
            return []
        found = [re.fullmatch(r"(.+?)\[(.*)\]", str(name)) for name in names]
        if found[0] and found[1] and found[0][1] == found[1][1]:
            return [found[0][2], found[1][2]]
        return []

    def calls_back(self, source: Any) -> bool:
        return True  # a formula may name any function

    def copy(self, source: Any) -> Any:
        return source


def _model(results: Any) -> Any:
    return getattr(results, "model", None)


def _with_constant(table: Any, names: list[str]) -> Any:
    """The table with the column of ones that the model was fitted with, if that is the one that it lacks."""
    if _CONSTANT not in names or table.shape[1] != len(names) - 1:
        return table
    if not isinstance(table, pd.DataFrame):
        return np.insert(table, names.index(_CONSTANT), 1, axis=1)
    if _CONSTANT not in table:
        table.insert(names.index(_CONSTANT), _CONSTANT, 1.0)
    return table
