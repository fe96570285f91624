"""The Pipeline steps that the tree kernel knows: which feature each output comes from, and how.

Every one of them treats each column by itself. A step is run only once it is known throughout.
"""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limesweep.models.libraries import parts_of
from limesweep.records import Floats, Ints
from limesweep.trees.convert.inputs import InputTable
from limesweep.trees.convert.known import UnsupportedModelError, known_name, unknown
from limesweep.trees.origins import Operation, Origin, divided, filled, is_missing


def apply_steps(steps: Iterable[Any], table: InputTable) -> InputTable:
    """Return the table after some transformers, or refuse one that is not known.

    Args:
        steps: The fitted transformers, in order.
        table: What the first of them receives.
    """
    for step in steps:
        if step is None or isinstance(step, str):  # "passthrough"
            continue
        name = known_name(step)
        if name == "Pipeline":
            table = apply_steps((inner for _, inner in step.steps), table)
        elif name == "FrozenEstimator":
            table = apply_steps([step.estimator], table)
        elif name in _STEPS:
            read, parameters = _STEPS[name]
            _check_parameters(step, parameters.split())
            origins = read(step, table)
            table = table.then(step.transform, origins)
        else:
            raise unknown(step)
    return table


def _check_parameters(step: Any, known: list[str]) -> None:
    """Any other parameter, such as one that a later version adds, must have been left alone."""
    for name, parameter in inspect.signature(type(step)).parameters.items():
        value, default = getattr(step, name), parameter.default
        if name not in known and (type(value) is not type(default) or value != default):
            raise UnsupportedModelError(f"the tree kernel does not know {type(step).__name__}'s {name}")


def _column_transformer(step: Any, table: InputTable) -> list[Origin]:
    places = pd.Series(np.arange(len(table.origins)), getattr(table.example, "columns", None))
    origins = []
    for name, inner, columns in step.transformers_:
        if step.output_indices_[name].stop > step.output_indices_[name].start:
            keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
            by_name = any(isinstance(key, str) for key in keys)
            own = np.ravel(places.loc[columns] if by_name else places.to_numpy()[columns])
            chosen = table.then(partial(_columns_at, own), [table.origins[place] for place in own])
            origins += apply_steps([inner], chosen).origins
        elif not isinstance(inner, str):
            _check_parts(inner)
    return origins


def _columns_at(places: Ints, table: Any) -> Any:
    return table.iloc[:, places] if isinstance(table, pd.DataFrame) else table[:, places]


def _feature_union(step: Any, table: InputTable) -> list[Origin]:
    kept = [inner for _, inner in step.transformer_list if not (isinstance(inner, str) and inner == "drop")]
    return [origin for inner in kept for origin in apply_steps([inner], table).origins]


def _passthrough(step: Any, table: InputTable) -> list[Origin]:
    """A ColumnTransformer fits "passthrough" as a FunctionTransformer with no function."""
    if callable(step.feature_names_out):
        raise UnsupportedModelError("a function names the columns of a FunctionTransformer")
    return table.origins


def _selector(step: Any, table: InputTable) -> list[Origin]:
    _check_parts(step)  # it may consult its estimator
    table.note_if_nan_is_refused(step.transform)
    return [table.origins[place] for place in step.get_support(indices=True)]


def _check_parts(step: Any) -> None:
    """Refuse a step that holds any code but the libraries' own, which running it would call."""
    for part in [step, *parts_of(step)]:
        known_name(part)


def _one_hot_encoder(step: Any, table: InputTable) -> list[Origin]:
    return _encoded(step, table, step._n_features_outs)


def _ordinal_encoder(step: Any, table: InputTable) -> list[Origin]:
    return _encoded(step, table, 1)


def _target_encoder(step: Any, table: InputTable) -> list[Origin]:
    return _encoded(step, table, len(step.encodings_) // step.n_features_in_)


def _encoded(step: Any, table: InputTable, widths: int | list[int]) -> list[Origin]:
    """The origins of an encoder's outputs, where it makes `widths` columns of each that it gets."""
    if not table.counts[table.features].all():
        raise UnsupportedModelError(f"{type(step).__name__} takes a number for a category")
    places = np.repeat(np.arange(len(table.origins)), widths)
    return [table.origins[place] for place in places.tolist()]


def _imputer(step: Any, table: InputTable) -> list[Origin]:
    is_number = table.counts[table.features] == 0
    fills_nan = step.missing_values is not None and pd.isna(step.missing_values)
    if table.is_sparse or (is_number.any() and not fills_nan):
        raise UnsupportedModelError("SimpleImputer fills a sparse matrix, or other numbers than NaN")
    origins = []
    for origin, fill, numeric in zip(table.origins, step.statistics_, is_number, strict=True):
        was_empty = fill is not None and pd.isna(fill)
        if was_empty and not step.keep_empty_features:
            continue  # the column is dropped
        if numeric:
            # Since 1.8 the value is rounded to the precision of the training data.
            value = float(np.array(fill).astype(getattr(step, "_fill_dtype", object)))
            origins.append(origin.then(partial(filled, value)))
        else:
            origins.append(origin)
    if step.add_indicator:
        origins += [table.origins[place].then(is_missing) for place in step.indicator_.features_]
    return origins


def _standard_scaler(step: Any, table: InputTable) -> list[Origin]:
    centres = step.mean_ if step.with_mean else None
    scales = step.scale_ if step.with_std else None
    return _scaled(table, centres, scales)


def _robust_scaler(step: Any, table: InputTable) -> list[Origin]:
    return _scaled(table, step.center_, step.scale_)


def _max_abs_scaler(step: Any, table: InputTable) -> list[Origin]:
    return [origin.then(*_clipping(step, -1, 1)) for origin in _scaled(table, None, step.scale_)]


def _min_max_scaler(step: Any, table: InputTable) -> list[Origin]:
    return [
        origin.then(partial(np.multiply, scale), partial(np.add, low), *_clipping(step, *step.feature_range))
        for origin, scale, low in zip(table.origins, step.scale_, step.min_, strict=True)
    ]


def _scaled(table: InputTable, centres: Floats | None, scales: Floats | None) -> list[Origin]:
    origins = []
    for place, origin in enumerate(table.origins):
        operations: list[Operation] = []
        if centres is not None:
            operations.append(partial(np.add, -centres[place]))
        if scales is not None:
            if table.is_sparse:  # it is multiplied by the inverse, which rounds otherwise
                operations.append(partial(np.multiply, 1 / scales[place]))
            else:
                operations.append(partial(divided, scales[place]))
        origins.append(origin.then(*operations))
    return origins


def _clipping(step: Any, low: float, high: float) -> list[Operation]:
    return [partial(np.maximum, low), partial(np.minimum, high)] if getattr(step, "clip", False) else []


_JOINING = "n_jobs verbose verbose_feature_names_out"
_CATEGORIES = "categories dtype handle_unknown min_frequency max_categories"
_BY_TEST = (_selector, "score_func k percentile alpha mode param")
_BY_SEARCH = (
    _selector,
    "estimator step n_features_to_select min_features_to_select tol direction cv scoring n_jobs verbose",
)

# For each class, what gives the origins of its outputs, and the parameters that may have any value.
_STEPS: dict[str, tuple[Callable[[Any, InputTable], list[Origin]], str]] = {
    "ColumnTransformer": (
        _column_transformer,
        f"transformers remainder sparse_threshold force_int_remainder_cols {_JOINING}",
    ),
    "FeatureUnion": (_feature_union, f"transformer_list {_JOINING}"),
    "FunctionTransformer": (_passthrough, "accept_sparse check_inverse feature_names_out"),
    "OneHotEncoder": (_one_hot_encoder, f"drop sparse_output {_CATEGORIES}"),
    "OrdinalEncoder": (_ordinal_encoder, f"unknown_value encoded_missing_value {_CATEGORIES}"),
    "TargetEncoder": (_target_encoder, "categories target_type smooth cv shuffle random_state"),
    "SimpleImputer": (_imputer, "missing_values strategy fill_value add_indicator keep_empty_features"),
    "StandardScaler": (_standard_scaler, "with_mean with_std"),
    "RobustScaler": (_robust_scaler, "with_centering with_scaling quantile_range unit_variance"),
    "MaxAbsScaler": (_max_abs_scaler, "clip"),
    "MinMaxScaler": (_min_max_scaler, "feature_range clip"),
    "VarianceThreshold": (_selector, "threshold"),
    "SelectFromModel": (_selector, "estimator threshold prefit norm_order max_features"),
    **dict.fromkeys(["SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe"], _BY_TEST),
    "GenericUnivariateSelect": _BY_TEST,
    **dict.fromkeys(["RFE", "RFECV", "SequentialFeatureSelector"], _BY_SEARCH),
}
