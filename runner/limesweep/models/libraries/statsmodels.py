"""statsmodels' fitted results."""

from typing import Any

from limesweep.models.libraries.base import Schema
from limesweep.models.libraries.scikit_learn import ScikitLearn


class Statsmodels(ScikitLearn):
    """statsmodels, whose results have a `predict` and keep their training table."""

    package = "statsmodels"
    title = "statsmodels"

    def schema(self, source: Any) -> Schema:
        # A formula finds its columns by name. Without one, they are taken by position and never checked.
        try:
            table = source.model.data.orig_exog
        except AttributeError:
            return Schema()
        if hasattr(source.model, "formula") or not hasattr(table, "columns"):
            return Schema()
        return Schema(len(table.columns), list(map(str, table.columns)))

    def calls_back(self, source: Any) -> bool:
        return True  # a formula may name any function

    def copy(self, source: Any) -> Any:
        return source
