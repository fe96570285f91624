"""Turn a user's estimator into a Forest that takes encoded samples."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from limesweep.engine.trees.columns import Column, trace_columns
from limesweep.engine.trees.ensemble import UnsupportedModelError
from limesweep.engine.trees.forest import NONE, Forest
from limesweep.engine.trees.libraries import is_exactly, read_estimator
from limesweep.engine.trees.splits import bin_splits
from limesweep.records import Floats


def import_forest(
    estimator: object, model_input: Callable[[Floats], Any], category_counts: Sequence[int]
) -> Forest | None:
    """The estimator as a Forest, or None if it is not a tree ensemble that has such a form.

    `model_input` turns encoded samples into the argument of the estimator's predict.
    `category_counts` gives each feature's number of codes, and 0 for a numeric one.
    """
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _import(estimator, model_input, category_counts)
    except Exception:
        # The libraries refuse unusual models with errors of every kind; their own predict still works.
        return None


def _import(estimator: Any, model_input: Callable[[Floats], Any], category_counts: Sequence[int]) -> Forest:
    preprocessors = []
    while is_exactly(estimator, "sklearn", "Pipeline"):
        if len(estimator) > 1:
            preprocessors.append(estimator[:-1])
        estimator = estimator[-1]
    ensemble, prepare = read_estimator(estimator)

    def route(samples: Floats) -> Floats:
        table = model_input(samples)
        for preprocessor in preprocessors:
            table = preprocessor.transform(table)
        return prepare(table)

    used = np.unique(ensemble.column[ensemble.column != NONE])
    try:
        columns, transform = trace_columns(route, category_counts, used), None
    except UnsupportedModelError:
        if not preprocessors:
            raise
        columns, transform = {index: Column(index) for index in used.tolist()}, route
    bins, nodes = bin_splits(ensemble, columns)
    return Forest(
        feature_count=ensemble.column_count if transform else len(category_counts),
        bins=bins,
        nodes=nodes,
        roots=ensemble.roots,
        values=ensemble.values,
        first_sums=ensemble.first_sums,
        base=ensemble.base,
        divisor=ensemble.divisor,
        scale=ensemble.scale,
        link=ensemble.link,
        binary=ensemble.binary,
        transform=transform,
    )
