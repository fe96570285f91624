"""Follow a model through its Pipelines and wrappers, down to its trees."""

from typing import Any

import numpy as np

from limesweep.models.libraries.scikit_learn import FORWARDING
from limesweep.trees.convert.inputs import InputTable
from limesweep.trees.convert.known import UnsupportedModelError, known_name
from limesweep.trees.convert.libraries import read_trees
from limesweep.trees.convert.linear import LINEAR, read_linear
from limesweep.trees.convert.network import NETWORKS, read_network
from limesweep.trees.convert.splits import bin_splits
from limesweep.trees.convert.steps import apply_steps
from limesweep.trees.forest import Average, Calibrated, Link, Part, Trees

_CALIBRATORS = {
    "_SigmoidCalibration": ("a_", "b_"),
    "IsotonicRegression": ("X_thresholds_", "y_thresholds_"),
    "_TemperatureScaling": ("beta_",),
}
# scikit-learn's arithmetic of calibration changes between versions.
_LOGITS_SINCE = (1, 10)
_NEWEST_CALIBRATION = (1, 10)


def convert(estimator: Any, table: InputTable, *, prefer_margins: bool = False) -> Part:
    """Return what an estimator computes, as a part of a Forest.

    Args:
        estimator: A model, or any estimator inside one.
        table: What it receives.
        prefer_margins: Whether to give its `decision_function`, if it has one, in place of probabilities.
    """
    name = known_name(estimator)
    if name in FORWARDING:
        inner = vars(estimator).get(FORWARDING[name], estimator.estimator)  # a threshold needs no fit
        return convert(inner, table, prefer_margins=prefer_margins)
    if name == "Pipeline":
        *steps, last = (step for _, step in estimator.steps)
        return convert(last, apply_steps(steps, table), prefer_margins=prefer_margins)
    if name == "CalibratedClassifierCV":
        return Average(tuple(_calibrated(fold, table) for fold in estimator.calibrated_classifiers_))
    if name == "VotingRegressor" or (name == "VotingClassifier" and estimator.voting == "soft"):
        return Average(tuple(convert(each, table) for each in estimator.estimators_), _weights(estimator))
    if name in LINEAR and not prefer_margins:
        return read_linear(estimator, table)
    if name in NETWORKS:
        return read_network(estimator, table)
    return _trees(estimator, table, prefer_margins)


def _trees(estimator: Any, table: InputTable, prefer_margins: bool) -> Trees:
    ensemble, table = read_trees(estimator, table)
    leaves = ensemble.leaves._replace(binary=len(getattr(estimator, "classes_", ())) == 2)
    if prefer_margins and hasattr(estimator, "decision_function"):
        # Not even LightGBM's forests average their margins.
        leaves = leaves._replace(link=Link.MARGIN, scale=1.0, divisor=1.0, binary=False)
    if leaves.binary and len(leaves.base) == 2:  # a softmax of two
        leaves = leaves._replace(binary=False)
    return Trees(*bin_splits(ensemble, table), ensemble.roots, leaves)


def _weights(voting: Any) -> tuple[float, ...] | None:
    if voting.weights is None:
        return None
    members = zip(voting.estimators, voting.weights, strict=True)
    return tuple(weight for (_, member), weight in members if not isinstance(member, str))  # "drop"


def _calibrated(fold: Any, table: InputTable) -> Calibrated:
    import sklearn

    known_name(fold)
    version = tuple(map(int, sklearn.__version__.split(".")[:2]))
    if version > _NEWEST_CALIBRATION:
        raise UnsupportedModelError(f"the calibration of scikit-learn {sklearn.__version__} is not known")
    part = convert(fold.estimator, table, prefer_margins=version < _LOGITS_SINCE)
    if not np.array_equal(fold.estimator.classes_, fold.classes):
        raise UnsupportedModelError("a fold of the calibration lacks a class")
    takes: Any = "logits" if version >= _LOGITS_SINCE else "probabilities"
    if isinstance(part, Trees) and part.leaves.link == Link.MARGIN:
        takes = "margins"
        if len(fold.classes) == 2 and len(part.leaves.base) == 2:
            raise UnsupportedModelError("two classes are calibrated on a margin for each")
    return Calibrated(part, fold.method, tuple(map(_parameters, fold.calibrators)), takes)


def _parameters(calibrator: Any) -> tuple[np.ndarray, ...]:
    names = _CALIBRATORS[known_name(calibrator)]
    return tuple(np.asarray(getattr(calibrator, name)) for name in names)
