"""What is particular to LightGBM and XGBoost. Neither is imported until a model of its own turns up."""

import io
import json
import math
from typing import Any, Literal, NamedTuple

from limesweep.errors import missing_extra
from limesweep.settings import Task

Library = Literal["lightgbm", "xgboost"]


class Schema(NamedTuple):
    """What a model remembers of its training columns."""

    n_columns: int | None
    names: list[str] | None  # None if it was fitted on an array
    categorical: frozenset[int] = frozenset()
    levels: list[list[Any]] | None = None  # of each `category` column in order; None if not recorded


def library_of(model: object) -> Library | None:
    """Also for a user's subclass."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return "lightgbm" if "lightgbm" in packages else "xgboost" if "xgboost" in packages else None


def is_booster(model: object) -> bool:
    return library_of(model) is not None and not hasattr(model, "fit")


def booster_of(model: Any) -> Any:
    if is_booster(model):
        return model
    return model.booster_ if library_of(model) == "lightgbm" else model.get_booster()


def booster_outputs(booster: Any, table: Any) -> Any:
    if library_of(booster) == "lightgbm":
        return booster.predict(table, num_threads=1)
    import xgboost

    if _xgboost_config(booster)["gradient_booster"]["name"] == "gblinear":
        return booster.predict(xgboost.DMatrix(table, nthread=1))
    return booster.inplace_predict(table)


def booster_task(booster: Any) -> Task:
    if library_of(booster) == "lightgbm":
        objective = booster.dump_model(num_iteration=1).get("objective", "").partition(" ")[0]
        classifies = objective in ("binary", "multiclass", "multiclassova", "cross_entropy")
    else:
        classifies = _xgboost_config(booster)["objective"]["name"].startswith(("binary:", "multi:"))
    return "classification" if classifies else "regression"


def booster_schema(booster: Any) -> Schema:
    if library_of(booster) == "lightgbm":
        names = booster.feature_name()
        infos = booster.dump_model(num_iteration=1)["feature_infos"]
        flagged = frozenset(i for i, name in enumerate(names) if infos.get(name, {}).get("values"))
        unnamed = names == [f"Column_{i}" for i in range(len(names))]
        return Schema(len(names), None if unnamed else names, flagged, booster.pandas_categorical or [])
    flagged = frozenset(i for i, kind in enumerate(booster.feature_types or []) if kind == "c")
    return Schema(booster.num_features(), booster.feature_names, flagged, _xgboost_levels(booster, flagged))


def to_native(model: Any) -> bytes | None:
    """The trees that the model predicts with, in its library's format. None if that would lose something."""
    booster = booster_of(model)
    if type(model).__module__.partition(".")[0] != library_of(model):
        return None
    if library_of(model) == "lightgbm":
        return booster.model_to_string().encode()  # up to best_iteration, as it predicts
    if model is not booster:
        if model.missing is not None and not math.isnan(model.missing):
            return None
        booster = _up_to_best(booster)
    return bytes(booster.save_raw("ubj"))


def from_native(library: str, content: bytes, *, as_estimator_saved: bool = False) -> Any:
    if library == "lightgbm":
        import lightgbm

        return lightgbm.Booster(model_str=content.decode("utf-8-sig").replace("\r\n", "\n"))
    try:
        import xgboost
    except ImportError:
        raise missing_extra("An XGBoost model", "xgboost") from None
    booster = xgboost.Booster(model_file=bytearray(content))
    if as_estimator_saved and booster.attr("scikit_learn"):
        booster = _up_to_best(booster)
    booster.set_param({"nthread": 1})
    return booster


def _up_to_best(booster: Any) -> Any:
    """XGBoost's estimators stop at the best iteration, where its boosters use every tree."""
    best = booster.attr("best_iteration")
    linear = _xgboost_config(booster)["gradient_booster"]["name"] == "gblinear"
    return booster if best is None or linear else booster[: int(best) + 1]


def _xgboost_config(booster: Any) -> dict[str, Any]:
    return json.loads(booster.save_config())["learner"]


def _xgboost_levels(booster: Any, flagged: frozenset[int]) -> list[list[Any]] | None:
    if not flagged:
        return []
    if not hasattr(booster, "get_categories"):  # recorded since XGBoost 3.1
        return None
    categories = booster.get_categories(export_to_arrow=True)
    if categories.empty():
        return None
    return [_readable(levels) for _, levels in categories.to_arrow() if levels is not None]


def _readable(levels: Any) -> list[Any]:
    """Text that XGBoost has garbled stays bytes."""
    if levels.type != "string":
        return list(levels.to_numpy())
    pieces = levels.cast("binary").to_pylist()
    return [piece.decode() for piece in pieces] if all(map(bytes.isascii, pieces)) else pieces


def garbled_by_xgboost(levels: list[Any]) -> list[bytes]:
    """XGBoost cuts the UTF-8 bytes of its categories at their lengths in characters."""
    stream = io.BytesIO("".join(map(str, levels)).encode())
    return [stream.read(len(str(level))) for level in levels]
