"""One adapter for each model library, and the table that chooses among them.

No library is imported until a model of its own turns up.
"""

from collections.abc import Iterator
from typing import Any

from limesweep.errors import InputError, missing_extra
from limesweep.models.libraries.base import Library, package_of
from limesweep.models.libraries.catboost import CatBoost
from limesweep.models.libraries.lightgbm import LightGBM
from limesweep.models.libraries.scikit_learn import ScikitLearn, is_estimator
from limesweep.models.libraries.statsmodels import Statsmodels
from limesweep.models.libraries.xgboost import XGBoost

# By the name of the package. The first that a model's class derives from is the model's.
LIBRARIES: dict[str, Library] = {
    library.package: library for library in (LightGBM(), XGBoost(), CatBoost(), Statsmodels(), ScikitLearn())
}
FUNCTION = Library()


def library_of(source: object) -> Library:
    """Return a model's adapter. An estimator of no known library is taken to follow scikit-learn's ways.

    Args:
        source: A model, or a part of one.
    """
    packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    for package, library in LIBRARIES.items():
        if package in packages:
            return library
    return LIBRARIES["sklearn"] if is_estimator(source) else FUNCTION


def parts_of(source: Any) -> Iterator[Any]:
    """Yield a model, and then all estimators and transformers inside it. A function has no parts.

    It follows attributes, since `get_params` would miss the fitted copies.

    Args:
        source: A model, or a list of steps.
    """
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


def import_problem(error: BaseException) -> InputError | None:
    """Return the remedy, if `error` came from importing a library that is absent or cannot start."""
    if isinstance(error, ModuleNotFoundError) and error.name in LIBRARIES:
        library = LIBRARIES[error.name]
        if library.optional:
            return missing_extra(f"A model from {library.title}", library.package)
    if "libomp" in str(error):
        return InputError("The model's library needs OpenMP, which is missing. On macOS: brew install libomp")
    return None


def _is_transformer(part: object) -> bool:
    return hasattr(part, "transform") and hasattr(part, "fit")
