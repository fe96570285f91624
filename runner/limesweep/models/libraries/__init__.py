"""One adapter for each model library, and the table that chooses among them.

No library is imported until a model of its own turns up.
"""

from collections.abc import Iterator
from typing import Any

from limesweep.errors import InputError, missing_extra
from limesweep.models.libraries.catboost import CatBoost
from limesweep.models.libraries.function import Library, Schema
from limesweep.models.libraries.lightgbm import LightGBM
from limesweep.models.libraries.scikit_learn import ScikitLearn, is_estimator
from limesweep.models.libraries.statsmodels import Statsmodels
from limesweep.models.libraries.xgboost import XGBoost

# By the name of the package. The first that a model's class derives from is the model's.
LIBRARIES: dict[str, Library] = {
    library.package: library for library in (LightGBM(), XGBoost(), CatBoost(), Statsmodels(), ScikitLearn())
}
FUNCTION = Library()


def package_of(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]


def library_of(source: object) -> Library:
    """An estimator of no known library is taken to follow scikit-learn's conventions."""
    packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    fallback = LIBRARIES["sklearn"] if is_estimator(source) else FUNCTION
    return next((library for name, library in LIBRARIES.items() if name in packages), fallback)


def parts_of(source: Any) -> Iterator[Any]:
    """The model, and then all estimators and transformers inside it. get_params would miss fitted copies."""
    waiting, seen = [source], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type):
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple | dict):
            items = list(part.values()) if isinstance(part, dict) else part
            waiting += [item for item in reversed(items) if not isinstance(item, str | int | float)]
        elif is_estimator(part) or hasattr(part, "get_params") or _is_transformer(part):
            yield part
            if hasattr(part, "get_params") or package_of(part) == "sklearn":
                waiting += reversed(getattr(part, "__dict__", {}).values())


def schemas_of(source: Any) -> list[Schema]:
    """Of the model's parts that are fitted."""
    return [library_of(part).schema(part) for part in parts_of(source) if library_of(part).is_fitted(part)]


def _is_transformer(part: object) -> bool:
    return hasattr(part, "transform") and hasattr(part, "fit")


def runs_own_code(source: Any) -> bool:
    """Whether predicting runs code from outside the known libraries, which raise and never crash."""
    parts = list(parts_of(source))
    return not parts or any(
        package_of(part) not in LIBRARIES or library_of(part).calls_back(part) for part in parts
    )


def import_problem(error: BaseException) -> InputError | None:
    """The remedy, if `error` came from importing a library that is absent or cannot start."""
    if isinstance(error, ModuleNotFoundError) and (library := LIBRARIES.get(str(error.name))):
        return missing_extra(f"A model from {library.title}", library.package) if library.optional else None
    if "libomp" in str(error):
        return InputError("The model's library needs OpenMP, which is missing. On macOS: brew install libomp")
    return None
