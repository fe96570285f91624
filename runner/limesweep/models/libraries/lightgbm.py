"""LightGBM's estimators and its Booster."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from limesweep.models.libraries.base import Schema, TrainingData, refuse_unknown_params
from limesweep.models.libraries.scikit_learn import ScikitLearn, fix_seed
from limesweep.settings import Task

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "cross_entropy")


class LightGBM(ScikitLearn):
    """LightGBM. Its estimators have a `fit`, and its Booster has none."""

    package = "lightgbm"
    title = "LightGBM"
    suffixes = (".txt",)
    rounds_keys = ("n_estimators", "num_iterations", "num_boost_round")

    def predictor(self, source: Any, task: Task) -> Callable[[Any], Any]:
        if hasattr(source, "fit"):
            return super().predictor(source, task)
        return partial(source.predict, num_threads=1)

    def schema(self, source: Any) -> Schema:
        booster = self.booster(source)
        names = booster.feature_name()
        # A number's entry is "[lowest:highest]" or "none", and a category's is its codes.
        infos = header(booster)["feature_infos"].split()
        flagged = frozenset(i for i, info in enumerate(infos) if info != "none" and not info.startswith("["))
        named = names != [f"Column_{i}" for i in range(len(names))]
        return Schema(len(names), names if named else None, "code", flagged, booster.pandas_categorical or [])

    def task(self, source: Any, asked: Task | None) -> Task | None:
        if hasattr(source, "fit"):
            return super().task(source, asked)
        objective = header(source).get("objective", "").partition(" ")[0]
        return asked or ("classification" if objective in _CLASSIFYING else "regression")

    def is_one_vs_all(self, source: Any) -> bool:
        return self.is_fitted(source) and header(self.booster(source)).get("objective", "").startswith(
            "multiclassova"
        )

    def is_fitted(self, source: Any) -> bool:
        return not hasattr(source, "fit") or source.__sklearn_is_fitted__()

    def is_thread_safe(self, source: Any) -> bool:
        return True

    def copy(self, source: Any) -> Any:
        # A Booster is told its threads at each call, and a copy would forget best_iteration.
        return super().copy(source) if hasattr(source, "fit") else source

    def restrain(self, source: Any) -> None:
        if hasattr(source, "fit"):
            source.n_jobs = 1

    def booster(self, source: Any) -> Any:
        # It stops at its own best_iteration, both when it predicts and when it is written out.
        return source.booster_ if hasattr(source, "fit") else source

    def to_native(self, source: Any) -> bytes | None:
        return self.booster(source).model_to_string().encode()

    def from_native(self, content: bytes) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=content.decode("utf-8-sig").replace("\r\n", "\n"))

    def refit(self, estimator: Any, table: Any, answers: Any, categorical: list[int]) -> None:
        estimator.set_params(n_jobs=1, verbose=-1, num_machines=1)
        estimator.fit(table, answers, categorical_feature=categorical or "auto")

    def check_params(self, estimator: Any, given: Collection[str]) -> None:
        if parameters := _parameters():
            refuse_unknown_params(self.title, given, parameters.union(type(estimator)().get_params()))

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        self.check_params(estimator, given)
        fix_seed(estimator, given)
        if data.small:
            estimator.set_params(n_jobs=1)
        if _parameters() and "verbosity" not in given:  # else LightGBM is left to warn of an unknown one
            estimator.set_params(verbose=-1)
        return estimator.fit(data.table, data.answers, categorical_feature=data.categorical or "auto")


def header(booster: Any) -> dict[str, str]:
    """Return the first lines of a `booster`'s text. `dump_model` fails on a backslash in a column's name."""
    lines = booster.model_to_string(num_iteration=1).partition("\n\n")[0].split("\n")
    return dict(line.partition("=")[::2] for line in lines)


def _parameters() -> set[str]:
    """The parameters that LightGBM takes. Its only list is private, so a later version may give none."""
    try:
        from lightgbm.basic import _ConfigAliases

        return {name for names in _ConfigAliases._get_all_param_aliases().values() for name in names}
    except (ImportError, AttributeError, TypeError):
        return set()
