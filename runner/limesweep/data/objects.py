"""The arguments of a call from Python, as tables and as a spec's plain values."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.dataset import NO_DUMMY, Column, Dataset, input_columns, text_of
from limesweep.data.encode import EncodedData, TypedRows, with_table
from limesweep.data.files.loading import read_features
from limesweep.data.files.reader import ColumnReader
from limesweep.data.series import LARGEST_NUMBER, texts_of
from limesweep.errors import InputError
from limesweep.records import Floats
from limesweep.spec import limits
from limesweep.spec.schema import FileSpec
from limesweep.text import listed

_TRAINING, _TO_EXPLAIN = "the training data", "the data to explain"
_FEW_ROWS = 64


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


def encode_objects(
    train: Any,
    explain: Any = None,
    *,
    categorical: Any = None,
    feature_names: Any = None,
    y_train: Any = None,
    y_explain: Any = None,
    row_keys: Any = None,
    attributes: Any = None,
    one_hot: Any = None,
) -> EncodedData:
    """The data arguments of `limesweep.run`."""
    given_names = None if feature_names is None else list(map(str, as_list(feature_names)))
    train = _from_other_library(train)
    frame = _as_frame(train, _TRAINING, given_names)
    names, labels = list(frame.columns), None
    if isinstance(train, pd.DataFrame):
        labels = [item if type(item) is int else str(item) for item in train.columns.tolist()]
        if given_names not in (None, names):
            raise InputError("feature_names is for arrays. To rename a DataFrame's columns, use its rename.")
    if explain is None and y_explain is not None:
        raise InputError(
            "y_explain needs X_explain. Rows of the training data take their target from y_train."
        )
    find = partial(_column_names, labels=labels or [], names=names)
    if not isinstance(one_hot, Mapping | None):
        raise InputError('one_hot should be a dictionary, as {"city": ["city_Oslo", "city_Rome"]}.')
    groups = {str(feature): find("one_hot", dummies) for feature, dummies in (one_hot or {}).items()}
    rows = frame if explain is None else _as_frame(_as_rows(explain), _TO_EXPLAIN, names)
    if isinstance(attributes, str | list | tuple):  # as in a spec, they name columns
        named = _column_names("attributes", attributes, labels=[], names=list(rows.columns))
        attributes, kept = rows[named], ~frame.columns.isin(named)
        frame, labels = frame.loc[:, kept], labels and list(itertools.compress(labels, kept))
    about_rows = {"keys": row_keys, "attributes": _attributes(attributes, rows, frame.columns)}
    if explain is None:
        table, others = _as_table(_TRAINING, frame, y_train, "y_train", **about_rows), None
    else:
        table = _as_table(_TRAINING, frame, y_train, "y_train")
        others = _as_table(_TO_EXPLAIN, rows, y_explain, "y_explain", **about_rows)
    return EncodedData(
        table, (lambda _: others) if others else None, find("categorical", categorical), groups, labels=labels
    )


def with_rows(dataset: Dataset, rows: Any) -> Dataset:
    """The same training data, with other rows to explain: a table, an array or one row.

    The result has the very same `columns` object unless the rows hold a category that it lacks.
    """
    columns = dataset.columns
    rows, names = _as_rows(rows), [column.name for column in input_columns(columns)]
    if (encoded := _few_plain_rows(columns, names, rows)) is None:
        table = _as_table(_TO_EXPLAIN, _as_frame(rows, _TO_EXPLAIN, names))
        if any(column.format for column in columns):  # text is read as the training file's was
            source = ColumnReader(_TO_EXPLAIN, table.features, FileSpec())
            table = replace(table, features=read_features(source, columns), spellings=source.spellings)
        return with_table(dataset, table)
    nothing: list[Any] = [None] * len(encoded)
    keys = _index_keys(rows) if isinstance(rows, pd.DataFrame) else None
    return replace(
        dataset,
        rows=encoded,
        row_ids=tuple(range(len(encoded))),
        row_keys=nothing if keys is None else texts_of(keys.tolist(), "A row's id"),
        targets=nothing,
        target_numbers=nothing,
        attributes={},
    )


def _few_plain_rows(columns: tuple[Column, ...], names: list[str], rows: Any) -> Floats | None:
    """A few rows of plain numbers and known categories, without pandas' cost for each column. Else None."""
    if not isinstance(rows, pd.DataFrame | np.ndarray) or rows.ndim != 2 or not 0 < len(rows) <= _FEW_ROWS:
        return None
    labels, cells = names, rows
    if isinstance(rows, pd.DataFrame):
        if rows.index.nlevels > 1 or rows.index.hasnans:
            return None
        labels, cells = list(map(str, rows.columns.tolist())), rows.to_numpy(dtype=object)
    if len(set(labels)) != cells.shape[1] or cells.dtype.kind in "mM":
        return None
    try:
        named = [dict(zip(labels, row, strict=True)) for row in cells.tolist()]
        return np.array([[_plain_cell(column, row) for column in columns] for row in named], dtype=float)
    except KeyError:
        return None


def _plain_cell(column: Column, row: dict[str, Any]) -> float:
    if column.dummies:
        dummies = [row[dummy.name] for dummy in column.dummies]
        if all(isinstance(dummy, int | float) and dummy in (0, 1) for dummy in dummies) and sum(dummies) <= 1:
            return column.codes[column.dummies[dummies.index(1)].name if any(dummies) else NO_DUMMY]
        raise KeyError(column.name)
    cell = row[column.name]
    if isinstance(cell, np.generic) and cell.dtype.kind in "biuf":
        cell = cell.item()
    if type(cell) in (float, int, bool, str):
        if column.categories is not None:
            return column.codes[None if cell != cell else text_of(cell)]
        coded = column.format and column.format.missing  # such as -999
        if column.dtype == "float64" and not (coded or type(cell) is str or abs(cell) > LARGEST_NUMBER):
            return cell
    raise KeyError(column.name)


def _from_other_library(data: Any) -> Any:
    """A Polars or Arrow table as pandas', so that it keeps its names and types."""
    return data.to_pandas() if hasattr(type(data), "to_pandas") else data


def _as_rows(data: Any) -> Any:
    """A DataFrame or an array of rows. lime's users explain one row at a time, as `X.iloc[0]` or `X[0]`."""
    data = _from_other_library(data)
    if isinstance(data, pd.Series):
        index = None if data.name is None else [data.name]
        return pd.DataFrame(data.to_numpy(dtype=object)[None], index, data.index, dtype=object)
    if isinstance(data, Mapping):
        if data and all(map(pd.api.types.is_list_like, data.values())):
            return pd.DataFrame(data)
        return pd.DataFrame(np.fromiter(data.values(), object)[None], columns=list(data), dtype=object)
    if isinstance(data, list | tuple):
        if data and all(isinstance(row, Mapping | pd.Series) for row in data):
            return pd.DataFrame(data)
        data = np.array(data, dtype=object)
    return data[None] if isinstance(data, np.ndarray) and data.ndim == 1 else data


def _as_frame(data: Any, title: str, names: list[str] | None) -> pd.DataFrame:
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


def _index_keys(frame: pd.DataFrame) -> pd.Index | None:
    """An index that says more than each row's position."""
    return None if frame.index.equals(pd.RangeIndex(len(frame))) else frame.index.to_flat_index()


def _as_table(
    title: str, frame: pd.DataFrame, target: Any = None, target_key: str = "", keys: Any = None, **more: Any
) -> TypedRows:
    keys = _per_row(_index_keys(frame) if keys is None else keys, "row_keys", len(frame))
    return TypedRows(
        title, frame.reset_index(drop=True), _per_row(target, target_key, len(frame)), keys, **more
    )


def _attributes(given: Any, rows: pd.DataFrame, features: pd.Index) -> dict[str, pd.Series]:
    if given is None:
        return {}
    given = _from_other_library(given)
    if isinstance(given, Mapping) or (isinstance(given, pd.Series) and given.name is not None):
        given = pd.DataFrame(given)
    if not isinstance(given, pd.DataFrame) or len(given) != len(rows):
        raise InputError(f"attributes should be a DataFrame with a row for each of {len(rows):,} rows.")
    if not given.index.equals(rows.index) and set(given.index) == set(rows.index):
        raise InputError(
            "attributes has the index of the rows to explain, but in another order. Align it with "
            "attributes.loc[X.index], or give it that very index."
        )
    frame = _as_frame(given, "attributes", None).reset_index(drop=True)
    if both := [name for name in frame if name in features]:
        raise InputError(f"attributes: {listed(both)} is a feature, which `where` and `by` take already.")
    return dict(frame.items())


def _column_names(key: str, items: Any, *, labels: list[Any], names: list[str]) -> list[str]:
    """Each item is a column's label or, as lime takes them, its position."""
    chosen = []
    for item in [] if items is None else as_list(items):
        if item in labels:
            chosen.append(names[labels.index(item)])
        elif item in names:
            chosen.append(item)
        elif type(item) is int and 0 <= item < len(names):
            chosen.append(names[item])
        else:
            raise InputError(f"{key}: there is no column {item!r}. The data has {listed(names)}.")
    return chosen


def _per_row(values: Any, key: str, n_rows: int) -> pd.Series | None:
    if values is None:
        return None
    shape = (len(values),) if isinstance(values, pd.Index) else np.asarray(values, dtype=object).shape
    if shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{key} should have one value for each of {n_rows:,} rows, not shape {shape}.")
    series = pd.Series(np.ravel(values) if len(shape) == 2 else values)
    return series.reset_index(drop=True).rename(key)
