"""Turn a user's estimator into a Forest that takes encoded samples."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from limesweep.records import Floats
from limesweep.trees.convert.columns import Column, Route, trace_columns
from limesweep.trees.convert.ensemble import Ensemble, UnsupportedModelError
from limesweep.trees.convert.libraries import Step, is_exactly, read_estimator
from limesweep.trees.convert.splits import bin_splits
from limesweep.trees.forest import NONE, Forest


def import_forest(
    estimator: object, model_input: Callable[[Floats], Any], category_counts: Sequence[int]
) -> Forest | None:
    """The estimator as a Forest, or None if it is not a tree ensemble that has such a form.

    `model_input` turns encoded samples into the argument of the estimator's predict.
    `category_counts` gives each feature's number of codes, and 0 for a numeric one.

    A Pipeline's encoders, imputers and scalers are folded into the splits. Only steps that do more
    are kept, as the Forest's `transform`.
    """
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _import(estimator, model_input, category_counts)
    except Exception:
        # The libraries refuse unusual models with errors of every kind; their own predict still works.
        return None


def _import(estimator: Any, model_input: Step, category_counts: Sequence[int]) -> Forest:
    preprocessors = []
    while is_exactly(estimator, "sklearn", "Pipeline"):
        preprocessors += [
            step.transform for _, step in estimator.steps[:-1] if step not in (None, "passthrough")
        ]
        estimator = estimator[-1]
    reading = read_estimator(estimator)
    ensemble = reading.ensemble
    if reading.encoder:
        preprocessors.append(reading.encoder)
    route = partial(_through, [model_input, *preprocessors, reading.as_numbers])
    used = np.unique(ensemble.column[ensemble.column != NONE])
    feature_count = len(category_counts)
    if not preprocessors:
        return _assemble(ensemble, trace_columns(route, category_counts, used), route, feature_count)

    try:
        if reading.on_sparse and issparse(
            _through([model_input, *preprocessors], np.zeros((1, feature_count)))
        ):
            ensemble = reading.on_sparse
        columns = trace_columns(route, category_counts, used)
        if any(column.is_constant for column in columns.values()):
            raise UnsupportedModelError("an encoder may know numbers that the probes did not hit")
        return _assemble(ensemble, columns, route, feature_count)
    except (UnsupportedModelError, ValueError):  # ValueError: a step refused the probes' odd values
        columns = {index: Column(index) for index in used.tolist()}
        return _assemble(ensemble, columns, route, ensemble.column_count, transform=route)


def _through(steps: list[Step], table: Any) -> Any:
    for step in steps:
        table = step(table)
    return table


def _assemble(
    ensemble: Ensemble,
    columns: dict[int, Column],
    route: Route,
    feature_count: int,
    transform: Route | None = None,
) -> Forest:
    bins, nodes = bin_splits(ensemble, columns, route, feature_count)
    return Forest(
        feature_count=feature_count,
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
