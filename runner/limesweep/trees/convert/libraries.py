"""What treelite leaves out about each library: its rounding, and how it reads its input."""

import copy
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limesweep.models.libraries import library_of, xgboost
from limesweep.trees.convert.ensemble import Ensemble, read_with_treelite
from limesweep.trees.convert.inputs import InputTable
from limesweep.trees.convert.known import UnsupportedModelError, known_name, unknown
from limesweep.trees.forest import NONE

Reading = tuple[Ensemble, InputTable]  # an estimator's trees, and the numbers that they compare

# LightGBM reads anything this close to 0 as 0.
_LIGHTGBM_ZERO = float(np.float32(1e-35))
# Bits of LightGBM's `decision_type`.
_MISSING_KIND, _MISSING_ZERO, _MISSING_NAN = 0b1100, 0b0100, 0b1000
# Parameters that LightGBM's estimators pass on to predict, and that change its result.
_LIGHTGBM_PREDICTING = re.compile("pred_early_stop|.*_iteration_predict")

_SINGLE_TREES = (
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
)
# What scikit-learn keeps about a node. Any other field may stand for a new kind of split.
_NODE_FIELDS = {
    *("left_child", "right_child", "feature", "threshold", "missing_go_to_left", "impurity"),
    *("n_node_samples", "weighted_n_node_samples", "left_cat_bitset", "split_kind"),
}
_HISTOGRAM_NODE_FIELDS = {
    *("value", "count", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right", "gain"),
    *("depth", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx"),
}


def read_trees(estimator: Any, table: InputTable) -> Reading:
    """Return an estimator's trees, and the table as it is after any encoding of the estimator's own.

    Args:
        estimator: A booster or an estimator, without wrappers. One that is not known is refused.
        table: What it receives.
    """
    family = known_name(estimator).removesuffix("Classifier").removesuffix("Regressor")
    if family not in _READERS:
        raise unknown(estimator)
    return _READERS[family](estimator, table)


def _read_booster(estimator: Any, table: InputTable) -> Reading:
    library = library_of(estimator)
    booster = library.booster(estimator)
    known_name(booster)
    read = _read_lightgbm if library.package == "lightgbm" else _read_xgboost
    ensemble, table = read(estimator, booster, table)
    if isinstance(table.example, pd.DataFrame) and table.example.select_dtypes("category").size:
        table = table.then(partial(_as_codes, library.schema(estimator).levels))
    return ensemble, table


def _as_codes(trained_categories: list[list[Any]] | None, frame: pd.DataFrame) -> pd.DataFrame:
    """Replace `category` columns by their places among the categories that training saw."""
    frame = frame.copy(deep=False)
    for index, name in enumerate(frame.select_dtypes("category")):
        own = list(frame[name].cat.categories)
        recorded = trained_categories[index] if trained_categories else own
        trained = xgboost.trained_levels(recorded, own)
        if trained is None or len(set(recorded)) < len(recorded):
            raise UnsupportedModelError(f"XGBoost has garbled the categories of {name!r}")
        codes = frame[name].cat.set_categories(trained).cat.codes
        frame[name] = np.where(codes < 0, np.nan, codes)
    return frame


def _read_lightgbm(estimator: Any, booster: Any, table: InputTable) -> Reading:
    if estimator is not booster:
        if callable(estimator.objective_) and hasattr(estimator, "classes_"):
            raise UnsupportedModelError("a classifier with a custom objective gives no probabilities")
        for parameter in estimator.get_params(deep=False):
            if _LIGHTGBM_PREDICTING.fullmatch(parameter):
                raise UnsupportedModelError(f"the tree kernel does not know LightGBM's {parameter}")
    text = booster.model_to_string()
    if "\nis_linear=1" in text:
        raise UnsupportedModelError("its leaves hold linear models")
    zero_is_missing = _lightgbm_zero_columns(text)
    if zero_is_missing:
        # treelite keeps a split's default direction only where NaN is the missing value.
        edited = re.sub(r"(?<=\ndecision_type=).*", _with_nan_as_missing, text)
        # The trees' lengths in bytes no longer hold. LightGBM does without them, but aborts on wrong ones.
        booster = type(booster)(model_str=re.sub(r"\ntree_sizes=.*", "", edited))
    ensemble = read_with_treelite(lambda treelite: treelite.frontend.from_lightgbm(booster))
    ensemble.missing_ranges[zero_is_missing] = -_LIGHTGBM_ZERO, _LIGHTGBM_ZERO
    near_zero = np.abs(ensemble.threshold) <= _LIGHTGBM_ZERO
    ensemble.threshold[near_zero] = np.where(
        ensemble.threshold[near_zero] < 0, np.nextafter(-_LIGHTGBM_ZERO, -1), _LIGHTGBM_ZERO
    )
    of_integers = getattr(table.example, "dtype", np.dtype(float)).kind in "iu"  # read as float32
    return replace(ensemble, float32_input=of_integers), table


def _lightgbm_zero_columns(text: str) -> list[int]:
    """The columns that were trained with `zero_as_missing`."""
    columns = " ".join(re.findall(r"\nsplit_feature=(.*)", text)).split()
    decisions = " ".join(re.findall(r"\ndecision_type=(.*)", text)).split()
    splits = set(zip(columns, decisions, strict=True))
    return [int(column) for column, decision in splits if int(decision) & _MISSING_KIND == _MISSING_ZERO]


def _with_nan_as_missing(line: re.Match[str]) -> str:
    """A tree's line of decision types, with NaN as the missing value wherever that was zero."""
    decisions = []
    for decision in map(int, line[0].split()):
        if decision & _MISSING_ZERO:
            decision = (decision & ~_MISSING_KIND) | _MISSING_NAN
        decisions.append(str(decision))
    return " ".join(decisions)


def _read_xgboost(estimator: Any, booster: Any, table: InputTable) -> Reading:
    learner = xgboost.config(booster)
    kind = learner["gradient_booster"]["name"]
    if kind not in ("gbtree", "dart"):
        raise UnsupportedModelError(f"XGBoost's {kind} booster has no trees")
    if estimator is booster and learner["objective"]["name"] == "multi:softmax":
        raise UnsupportedModelError("it gives labels, not probabilities")
    ensemble = read_with_treelite(partial(_load_xgboost, booster))
    ensemble.missing_ranges[:] = np.float32(getattr(estimator, "missing", np.nan))
    if learner["objective"]["name"] in ("binary:logistic", "reg:logistic"):
        # treelite takes the logit in float64; XGBoost rounds each step to float32.
        prior = np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32, ndmin=1)
        ensemble = ensemble.with_leaves(base=-np.log(1 / prior - 1, dtype=np.float64).astype(np.float32))
    ensemble = replace(
        ensemble, float32_input=True, zero_is_absent=table.is_sparse, below_categories=np.nextafter(0, -1)
    )
    return ensemble, table


def _load_xgboost(booster: Any, treelite: Any) -> Any:
    if "c" not in (booster.feature_types or ()):
        return treelite.frontend.from_xgboost(booster)
    # treelite refuses a model that remembers its categories, so it gets the trees alone.
    document = json.loads(booster.save_raw("json"))
    trees = document["learner"]["gradient_booster"]
    trees.get("gbtree", trees)["model"].pop("cats", None)
    return treelite.frontend.from_xgboost_json(json.dumps(document))


def _read_averaged_trees(estimator: Any, table: InputTable) -> Reading:
    """A single tree, a forest or a bag of trees. treelite gets each as a random forest."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    trees = getattr(estimator, "estimators_", [estimator])
    _check_trees(estimator, trees)
    table.note_if_nan_is_refused(estimator.predict)
    class_count = len(getattr(estimator, "classes_", ()))
    forest = RandomForestClassifier(len(trees)) if class_count else RandomForestRegressor(len(trees))
    vars(forest).update(
        estimators_=trees, n_features_in_=estimator.n_features_in_, n_outputs_=1, n_classes_=class_count
    )
    ensemble = _read_sklearn(forest)
    if hasattr(estimator, "estimators_features_"):  # each tree of a bag has its own choice of columns
        tree = np.repeat(np.arange(len(trees)), np.diff(ensemble.roots))
        chosen = np.array(estimator.estimators_features_)[tree, ensemble.column]
        ensemble = replace(ensemble, column=np.where(ensemble.column == NONE, NONE, chosen))
    if class_count == 2:
        leaves = ensemble.leaves
        ensemble = ensemble.with_leaves(values=leaves.values[:, 1:].copy(), base=leaves.base[1:])
    return replace(ensemble, float32_input=True), table


def _read_gradient_boosting(estimator: Any, table: InputTable) -> Reading:
    _check_trees(estimator, estimator.estimators_.ravel())
    if not (estimator.init is None or isinstance(estimator.init, str)):
        raise UnsupportedModelError("its boosting starts from another estimator")
    if estimator.__sklearn_tags__().input_tags.allow_nan:
        raise UnsupportedModelError("treelite does not read where gradient boosting sends NaN")
    table.note_if_nan_is_refused(estimator.predict)
    estimator = copy.copy(estimator)
    estimator.n_estimators = len(estimator.estimators_)  # fewer than asked for, after early stopping
    ensemble = _read_sklearn(estimator).with_leaves(scale=2.0 if estimator.loss == "exponential" else 1.0)
    return replace(ensemble, float32_input=True), table


def _read_histogram_boosting(estimator: Any, table: InputTable) -> Reading:
    _check_fields(estimator._predictors[0][0].nodes, _HISTOGRAM_NODE_FIELDS)
    if not isinstance(estimator.loss, str):
        raise UnsupportedModelError("it has a custom loss")
    # treelite can't follow the built-in encoder on text, so it gets the trees alone.
    bare = copy.copy(estimator)
    bare._preprocessor = None
    encoder = estimator._preprocessor
    if encoder is not None:
        if not table.counts[table.features[estimator.is_categorical_]].all():
            raise UnsupportedModelError("it takes a number for a category")
        categories_first = np.argsort(~estimator.is_categorical_, kind="stable")
        table = table.then(encoder.transform, [table.origins[place] for place in categories_first])
    return _read_sklearn(bare), table


def _read_sklearn(estimator: Any) -> Ensemble:
    return read_with_treelite(lambda treelite: treelite.sklearn.import_model(estimator))


def _check_trees(estimator: Any, trees: Sequence[Any]) -> None:
    for tree in trees:
        name = known_name(tree)
        if name not in _SINGLE_TREES:
            raise UnsupportedModelError(f"it holds a {name}, where the tree kernel knows only single trees")
        if tree.n_outputs_ != 1:
            raise UnsupportedModelError("it has several outputs")
    if any(getattr(part, "is_categorical_", None) is not None for part in (estimator, *trees)):
        raise UnsupportedModelError("treelite does not read scikit-learn's splits on categorical_features")
    _check_fields(trees[0].tree_.__getstate__()["nodes"], _NODE_FIELDS)


def _check_fields(nodes: np.ndarray, known: set[str]) -> None:
    if new := set(nodes.dtype.names or ()) - known:
        raise UnsupportedModelError(f"its nodes have a field that the tree kernel does not know: {min(new)}")


# By the name of the class, without its ending "Classifier" or "Regressor".
_READERS: dict[str, Callable[[Any, InputTable], Reading]] = {
    "Booster": _read_booster,
    "LGBM": _read_booster,
    "XGB": _read_booster,
    "XGBRF": _read_booster,
    "DecisionTree": _read_averaged_trees,
    "ExtraTree": _read_averaged_trees,
    "RandomForest": _read_averaged_trees,
    "ExtraTrees": _read_averaged_trees,
    "Bagging": _read_averaged_trees,
    "GradientBoosting": _read_gradient_boosting,
    "HistGradientBoosting": _read_histogram_boosting,
}
