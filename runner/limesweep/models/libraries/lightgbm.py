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

    def predictor(self, source: Any) -> Callable[[Any], Any]:
        if hasattr(source, "fit"):
            return super().predictor(source)
        return partial(source.predict, num_threads=1)

    def schema(self, source: Any) -> Schema:
        booster = self.booster(source)
        names = booster.feature_name()
        infos = booster.dump_model(num_iteration=1)["feature_infos"]
        flagged = frozenset(i for i, name in enumerate(names) if infos.get(name, {}).get("values"))
        named = names != [f"Column_{i}" for i in range(len(names))]
        return Schema(len(names), names if named else None, "code", flagged, booster.pandas_categorical or [])

    def task(self, source: Any, asked: Task | None) -> Task | None:
        if hasattr(source, "fit"):
            return super().task(source, asked)
        objective = source.dump_model(num_iteration=1).get("objective", "").partition(" ")[0]
        return asked or ("classification" if objective in _CLASSIFYING else "regression")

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

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        from lightgbm.basic import _ConfigAliases  # its only list of the parameters that it takes

        aliases = _ConfigAliases._get_all_param_aliases().values()
        known = {name for names in aliases for name in names}.union(type(estimator)().get_params())
        refuse_unknown_params(self.title, given, known)
        fix_seed(estimator, given)
        if data.small:
            estimator.set_params(n_jobs=1)
        if "verbosity" not in given:
            estimator.set_params(verbose=-1)
        return estimator.fit(data.table, data.answers, categorical_feature=data.categorical or "auto")
