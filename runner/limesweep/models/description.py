"""All that a model says about itself without being called."""

import sys
from functools import cached_property
from typing import Any

import numpy as np

from limesweep.models.libraries import FUNCTION, LIBRARIES, library_of, parts_of
from limesweep.models.libraries.base import Schema, package_of
from limesweep.models.libraries.encoders import changing_steps, learnt_categories
from limesweep.models.libraries.scikit_learn import is_estimator
from limesweep.models.user_code import SpecFunction

# These have a `transform`, but a wrapper uses them on the target or the outputs.
_NOT_FOR_COLUMNS = ("LabelEncoder", "IsotonicRegression")
# These hand on each number as it is.
_PASSING = ("Pipeline", "ColumnTransformer", "FeatureUnion", "Encoder")
# scikit-learn's modules of trees, and of what only wraps a model or works on its outputs.
_COMPARING = ("tree", "ensemble", "pipeline", "model_selection", "calibration", "isotonic", "dummy", "frozen")


class ModelDescription:
    """A fitted model as the adapters of its libraries describe it.

    Each fact is read once, when it is first wanted, since a worker that loads a model needs few of them.

    Args:
        source: An estimator, a booster or a function.
    """

    def __init__(self, source: Any) -> None:
        self.source = source
        self.library = library_of(source)

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelDescription, (self.source,)

    @property
    def is_function(self) -> bool:
        """Whether the model is a plain function, which says nothing about itself."""
        return self.library is FUNCTION

    @property
    def name(self) -> str:
        """The model's class with its package, or the function's name."""
        if isinstance(self.source, SpecFunction):
            return self.source.reference
        if self.is_function:
            return getattr(self.source, "__name__", type(self.source).__name__)
        return f"{package_of(self.source)}.{type(self.source).__name__}"

    @cached_property
    def parts(self) -> list[Any]:
        """The model, and then all estimators and transformers inside it. A function has none."""
        return list(parts_of(self.source))

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of the packages that its parts come from."""
        versions = {}
        for package in dict.fromkeys(map(package_of, self.parts)):
            version = getattr(sys.modules.get(package), "__version__", None)
            if isinstance(version, str):
                versions[package] = version
        return versions

    @cached_property
    def classes(self) -> list[Any]:
        """Its classes, or nothing if it knows them only by number."""
        return self.library.classes(self.source)

    @cached_property
    def schema(self) -> Schema:
        """What the model as a whole remembers of its training columns."""
        return self.library.schema(self.source)

    @cached_property
    def inner_schemas(self) -> list[Schema]:
        """What each fitted part inside it remembers of the columns that reached that part."""
        fitted = [part for part in self.parts[1:] if library_of(part).is_fitted(part)]
        return [library_of(part).schema(part) for part in fitted]

    @cached_property
    def transforms_columns(self) -> bool:
        """Whether a step inside it changes the columns. A search, for one, only passes them on."""
        return any(
            hasattr(part, "transform") and type(part).__name__ not in _NOT_FOR_COLUMNS
            for part in self.parts[1:]
        )

    @cached_property
    def computes_columns(self) -> bool:
        """Whether a part may compute with numbers, and so round float32 otherwise than float64."""
        # A selector's own model has done its work, and gradient boosting's helpers only bin and link.
        plain = [part for part in self.parts if hasattr(part, "get_support") or hasattr(part, "train_score_")]
        inside = set(map(id, parts_of(plain)))
        others = [part for part in self.parts if id(part) not in inside]
        return self.runs_own_code or not all(map(_passes_or_compares, others))

    @cached_property
    def is_one_vs_all(self) -> bool:
        """Whether it gives each row one class, by probabilities that need not add up to 1."""
        return any(library_of(part).is_one_vs_all(part) for part in self.parts)

    @cached_property
    def has_inner_categories(self) -> bool:
        """Whether some part takes categories, besides those that `schema` lists."""
        if any(schema.categorical for schema in self.inner_schemas):
            return True
        return any(
            hasattr(part, "categories_") or np.any(getattr(part, "is_categorical_", False))
            for part in self.parts
        )

    @cached_property
    def categories_by_column(self) -> dict[str, list[Any]]:
        """The categories learnt by those of its encoders that get a column as it is, by the column's name."""
        downstream = {id(inner) for part in self.parts for inner in parts_of(changing_steps(part)[1:])}
        found: dict[str, list[Any]] = {}
        for part in self.parts:
            if id(part) in downstream:
                continue
            for name, categories in learnt_categories(changing_steps(part)[0], part).items():
                if isinstance(name, str):
                    found.setdefault(name, categories)
        return found

    @cached_property
    def all_categories(self) -> list[Any]:
        """The categories of all columns together. Behind other steps, a part no longer knows their names."""
        found = []
        for part in self.parts:
            for categories in learnt_categories(part, part).values():
                found += categories
        for schema in (self.schema, *self.inner_schemas):
            for levels in schema.levels or ():
                found += levels
        return found

    @cached_property
    def runs_own_code(self) -> bool:
        """Whether predicting runs code from outside the known libraries, which raise and never crash."""
        if not self.parts:
            return True
        return any(
            package_of(part) not in LIBRARIES or library_of(part).calls_back(part) for part in self.parts
        )

    @cached_property
    def is_thread_safe(self) -> bool:
        """Whether several threads may predict with it at once."""
        if self.runs_own_code:
            return False
        return all(library_of(part).is_thread_safe(part) for part in self.parts)

    @property
    def _is_fitted(self) -> bool:
        return not isinstance(self.source, type) and self.library.is_fitted(self.source)

    def known_categories(self, name: str) -> set[str] | None:
        """Return the texts that the model may know as categories of the column `name`, if it says."""
        if not self._is_fitted:
            return None
        known = self.categories_by_column.get(name) or self.all_categories
        return {value for value in known if isinstance(value, str)} or None

    def column_names(self) -> list[str] | None:
        """Return the names of the columns that it was fitted on, if it has any."""
        return self.schema.names if self._is_fitted else None

    def reads_as_numbers(self, name: str, texts: set[str]) -> bool | None:
        """Return whether it takes a column's `texts` as numbers, or None if that is hidden.

        Args:
            name: The column's name.
            texts: Its distinct values.
        """
        if not texts.isdisjoint(self.known_categories(name) or ()):
            return False
        if self.runs_own_code or not self._is_fitted:
            return None
        schemas = (self.schema, *self.inner_schemas)
        if any(schema.reads == "text" and schema.categorical for schema in schemas):
            return None
        hashes_or_counts = any("feature_extraction" in type(part).__module__ for part in self.parts)
        return None if hashes_or_counts else True


def _passes_or_compares(part: Any) -> bool:
    if is_estimator(part):
        return package_of(part) != "sklearn" or type(part).__module__.split(".")[1] in _COMPARING
    does_nothing = not hasattr(part, "transform") or getattr(part, "func", True) is None
    return does_nothing or type(part).__name__.endswith(_PASSING)
