"""The arguments of a call from Python, as tables and as a spec's plain values."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.encode import Table
from limesweep.errors import InputError
from limesweep.spec import limits
from limesweep.text import listed


def plain(value: Any) -> Any:
    """numpy's values and any iterable as what TOML would have given."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, range):
        limits.check_limit(len(value), limits.MAX_STORED_VALUES, repr(value), "values")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return value
    items = [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        with suppress(TypeError):  # items of mixed kinds, which the spec's checks will name
            items.sort()
    return items


def as_list(value: Any) -> list[Any]:
    given = plain(value)
    return given if isinstance(given, list) else [given]


def from_other_library(data: Any) -> Any:
    """A Polars or Arrow table as pandas', so that it keeps its names and types."""
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def as_rows(data: Any) -> Any:
    """lime's users explain one row at a time, as `X.iloc[0]` or `X[0]`."""
    if isinstance(data, pd.Series):
        return data.to_frame().T.infer_objects()
    return data[None] if isinstance(data, np.ndarray) and data.ndim == 1 else data


def as_frame(data: Any, title: str, names: list[str] | None) -> pd.DataFrame:
    """A DataFrame keeps its own labels. An array's columns take `names`, or c0, c1, ..."""
    if isinstance(data, pd.DataFrame):
        frame = data.set_axis([str(label) for label in data.columns], axis=1)
    else:
        if hasattr(data, "toarray"):
            raise InputError(f"{title} is a sparse matrix. Pass a dense one: data.toarray().")
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if array.ndim != 2:
            raise InputError(f"{title} should be a table of rows and columns, not of shape {array.shape}.")
        if names is not None and len(names) != array.shape[1]:
            raise InputError(f"{title} has {array.shape[1]} columns, where {len(names)} are named.")
        labels = names or [f"c{j}" for j in range(array.shape[1])]
        frame = pd.DataFrame(array, columns=labels, copy=False).infer_objects()
    if twice := [name for name, n in Counter(frame.columns).items() if n > 1]:
        raise InputError(f"{title} has more than one column named {listed(twice)}.")
    return frame


def as_table(title: str, frame: pd.DataFrame, target: Any, target_key: str, keys: Any = None) -> Table:
    if keys is None and not frame.index.equals(pd.RangeIndex(len(frame))):
        keys = frame.index.to_flat_index()
    return Table(
        title,
        frame.reset_index(drop=True),
        _per_row(target, target_key, len(frame)),
        _per_row(keys, "row_keys", len(frame)),
    )


def categorical_names(categorical: Any, labels: list[Any], names: list[str]) -> set[str]:
    """Each is a column's label or, as lime takes them, its position."""
    chosen = set()
    for item in [] if categorical is None else as_list(categorical):
        if item in labels:
            chosen.add(names[labels.index(item)])
        elif item in names:
            chosen.add(item)
        elif type(item) is int and 0 <= item < len(names):
            chosen.add(names[item])
        else:
            raise InputError(f"categorical: there is no column {item!r}. The data has {listed(names)}.")
    return chosen


def _per_row(values: Any, key: str, n_rows: int) -> pd.Series | None:
    if values is None:
        return None
    shape = (len(values),) if isinstance(values, pd.Index) else np.asarray(values, dtype=object).shape
    if shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{key} should have one value for each of {n_rows:,} rows, not shape {shape}.")
    series = pd.Series(np.ravel(values) if len(shape) == 2 else values)
    return series.reset_index(drop=True).rename(key)
