"""What scikit-learn's conventions say about an estimator."""

from collections.abc import Iterator
from typing import Any

from limesweep.errors import InputError
from limesweep.models import boosters
from limesweep.settings import Task


def is_estimator(source: object) -> bool:
    return hasattr(source, "predict") or hasattr(source, "predict_proba")


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator and all those inside it. get_params would miss the fitted copies."""
    waiting, seen = [estimator], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple):
            waiting.extend(part)
        elif boosters.is_booster(part):
            yield part
        elif hasattr(part, "get_params") and not isinstance(part, type):
            yield part
            waiting.extend(vars(part).values())


def encoded_columns(estimator: Any) -> dict[str, list[Any]]:
    """The categories learnt by those of its encoders that get a column as it is, by the column's name."""
    parts = list(parts_of(estimator))
    downstream = {id(inner) for part in parts for inner in parts_of(_steps(part)[1:])}
    found: dict[str, list[Any]] = {}
    for part in parts:
        names = getattr(part, "feature_names_in_", ())
        categories = getattr(_steps(part)[0], "categories_", ())
        if id(part) not in downstream and len(names) == len(categories):
            found |= dict(zip(names, map(list, categories), strict=True))
    return found


def _steps(part: Any) -> list[Any]:
    """A Pipeline's steps but for imputers, which leave the values that are present as they are."""
    steps = part.steps if type(part).__name__ == "Pipeline" else ()
    return [step for _, step in steps if type(step).__name__ != "SimpleImputer"] or [part]


def use_one_thread(estimator: Any) -> None:
    """Also silences it."""
    for part in parts_of(estimator):
        library = boosters.library_of(part)
        if library == "xgboost" and boosters.is_booster(part):
            part.set_param({"nthread": 1})
        if "n_jobs" in vars(part):
            part.n_jobs = 1
        if "verbose" in vars(part) and library is None:
            part.verbose = False


def _declared_task(estimator: Any) -> Task | None:
    from sklearn.base import is_classifier, is_regressor

    if hasattr(estimator, "__sklearn_tags__") and (is_classifier(estimator) or is_regressor(estimator)):
        return "classification" if is_classifier(estimator) else "regression"
    return "classification" if hasattr(estimator, "predict_proba") else None


def check_estimator_task(estimator: Any, asked: Task | None) -> Task | None:
    own, name = _declared_task(estimator), type(estimator).__name__
    if own == "classification" and not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"{name} gives labels instead of probabilities, as it has no predict_proba. "
            "scikit-learn's CalibratedClassifierCV adds one."
        )
    if own and asked and own != asked:
        raise InputError(f"model.task is {asked!r}, but {name} is a model for {own}.")
    return own or asked
