"""The arguments of a call from Python, as tables and as a spec's plain values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from limesweep.errors import InputError
from limesweep.inputs import limits
from limesweep.inputs.encoding import Table
from limesweep.inputs.wording import listed


def plain(value: Any) -> Any:
    """numpy's values, ranges and tuples as what TOML would have given."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, range):
        limits.check_limit(len(value), limits.MAX_STORED_VALUES, repr(value), "values")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value)
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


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
    given = plain([] if categorical is None else categorical)
    chosen = set()
    for item in given if isinstance(given, list) else [given]:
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
    shape = (len(values),) if isinstance(values, pd.Index) else np.shape(values)
    if shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{key} should have one value for each of {n_rows:,} rows, not shape {shape}.")
    series = pd.Series(np.ravel(values) if len(shape) == 2 else values)
    return series.reset_index(drop=True).rename(key)
