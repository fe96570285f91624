"""statsmodels' fitted results."""

from typing import Any

from limesweep.models.libraries.function import Schema
from limesweep.models.libraries.scikit_learn import ScikitLearn


class Statsmodels(ScikitLearn):
    package, title = "statsmodels", "statsmodels"

    def schema(self, source: Any) -> Schema:
        """A formula finds its columns by name. Without one, they are taken by position and never checked."""
        model = getattr(source, "model", None)
        table: Any = getattr(getattr(model, "data", None), "orig_exog", None)
        if hasattr(model, "formula") or not hasattr(table, "columns"):
            return Schema()
        return Schema(len(table.columns), list(map(str, table.columns)))

    def calls_back(self, source: Any) -> bool:
        return True  # a formula may name any function

    def copy(self, source: Any) -> Any:
        return source
