"""The arguments of a call from Python, as tables and as a spec's plain values."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from limesweep.data.dataset import Column, Dataset, input_columns
from limesweep.data.encode import EncodedData, TypedRows, with_table
from limesweep.data.few_rows import few_plain_rows
from limesweep.data.files.reader import ColumnReader, open_file
from limesweep.data.series import kind_of, texts_of
from limesweep.data.tables import UsersTable, as_own_table, is_sparse, with_names
from limesweep.errors import InputError, warn
from limesweep.spec import limits
from limesweep.spec.schema import FileSpec
from limesweep.text import did_you_mean, listed

_TRAINING, _TO_EXPLAIN, _BACKGROUND = "the training data", "the data to explain", "the background"
_MOST_CODES = 20  # distinct numbers, which do no harm as categories


class ReadyModel(Protocol):
    """What a fitted model can say about a table before it is called."""

    def column_names(self) -> list[str] | None:
        """Return the names of the columns that it was fitted on, if it has any."""

    def reads_as_numbers(self, name: str, texts: set[str]) -> bool | None:
        """Return whether it takes the `texts` of column `name` as numbers, or None if that is hidden."""


def plain(value: Any) -> Any:
    """Return an argument as TOML would have given it, in Python's own numbers, lists and dictionaries.

    Args:
        value: Any argument, such as a numpy array, a range or a set.
    """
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


def _as_list(value: Any) -> list[Any]:
    given = plain(value)
    return given if isinstance(given, list) else [given]


def encode_objects(
    train: Any,
    explain: Any = None,
    model: ReadyModel | None = None,
    *,
    categorical: Any = None,
    feature_names: Any = None,
    y_train: Any = None,
    y_explain: Any = None,
    row_keys: Any = None,
    attributes: Any = None,
    one_hot: Any = None,
    background: Any = None,
    groups: Any = None,
) -> EncodedData:
    """Encode the data arguments of `limesweep.run`.

    Args:
        train: The training data, as a table or an array.
        explain: The rows to explain, or one row. With None they come from `train`.
        model: The model that is to be explained on them.
        categorical: The labels or positions of the columns whose numbers are codes.
        feature_names: Names for an array's columns.
        y_train: The target of each training row.
        y_explain: The target of each row of `explain`.
        row_keys: An id for each row to explain. By default it is a DataFrame's index.
        attributes: The names of columns that are not features, or a table with a row for each row to explain.
        one_hot: The labels or positions of dummy columns, by the feature that they make up.
        background: The rows with which a row is compared, as a table, an array or a file's path.
        groups: The labels or positions of columns that are swapped together, by their feature's name.
    """
    frame, labels = _training_frame(train, feature_names)
    names = list(frame.columns)
    model_names = None
    if labels is None and feature_names is None:
        model_names = (model.column_names() if model else None) or []
    if explain is None and y_explain is not None:
        raise InputError(
            "y_explain needs X_explain. Rows of the training data take their target from y_train."
        )
    if not isinstance(one_hot, Mapping | None):
        raise InputError('one_hot should be a dictionary, as {"city": ["city_Oslo", "city_Rome"]}.')
    one_hot = {
        str(feature): _column_names("one_hot", dummies, names, labels)
        for feature, dummies in (one_hot or {}).items()
    }
    groups = _groups(groups, names, labels)
    categorical = _column_names("categorical", categorical, names, labels)
    rows = frame if explain is None else _rows_frame(explain, _TO_EXPLAIN, names, model_names)
    if isinstance(attributes, str | list | tuple):  # as in a spec, they name columns
        attributes = rows[_column_names("attributes", attributes, list(rows.columns), None)]
        is_feature = ~frame.columns.isin(attributes.columns)
        frame = frame.loc[:, is_feature]
        if labels is not None:
            labels = list(itertools.compress(labels, is_feature))
    attributes = _attributes(attributes, rows, frame.columns)
    if model:
        frame = _with_numbers_read(frame, categorical, model)

    table = _typed_rows(_TRAINING, frame, row_keys if explain is None else None)
    table = replace(table, target=_per_row(y_train, "y_train", len(frame)))
    encode = partial(
        EncodedData,
        categorical=categorical,
        one_hot=one_hot,
        labels=labels,
        background=None if background is None else partial(_background_rows, background, names, model_names),
        given=UsersTable(train, [j for j, name in enumerate(names) if name in frame]),
        model_names=model_names,
        groups=groups,
    )
    if explain is None:
        return encode(replace(table, attributes=attributes), None)
    others = _typed_rows(_TO_EXPLAIN, rows, row_keys)
    others = replace(others, target=_per_row(y_explain, "y_explain", len(rows)), attributes=attributes)
    others = replace(others, given=_users_table(explain, rows.columns, frame.columns))
    return encode(table, lambda _columns: others)


def _with_numbers_read(frame: pd.DataFrame, categorical: list[str], model: ReadyModel) -> pd.DataFrame:
    """Return the frame with numbers in place of text that spells many, where the model reads them so."""
    for name, series in frame.select_dtypes(exclude=["number", "category"]).items():
        if name in categorical or kind_of(series) not in ("string", "mixed", "mixed-integer"):
            continue
        try:
            numbers = pd.Series(series.to_numpy(np.float64, na_value=np.nan), frame.index)
        except (TypeError, ValueError):
            continue
        if numbers.nunique() <= _MOST_CODES:
            continue
        reads_as_numbers = model.reads_as_numbers(name, set(series.dropna()))
        if reads_as_numbers:
            frame = frame.assign(**{name: numbers})
        elif reads_as_numbers is None:
            warn(
                f"Column {name!r} holds {numbers.nunique():,} numbers as text, so each is a category. "
                "Convert quantities with pd.to_numeric, and list codes under `categorical`."
            )
    return frame


def _groups(given: Any, names: list[str], labels: list[Any] | None) -> dict[str, list[str]]:
    """Return the groups with their columns by name. Text is checked later, since it may name a one-hot."""
    if not isinstance(given, Mapping | None):
        raise InputError('groups should be a dictionary, as {"Late payments": ["late_1", "late_2"]}.')
    return {
        str(group): [
            item if isinstance(item, str) else _column_names("groups", [item], names, labels)[0]
            for item in _as_list(members)
        ]
        for group, members in (given or {}).items()
    }


def _background_rows(
    given: Any, names: list[str], model_names: list[str] | None, columns: tuple[Column, ...]
) -> TypedRows:
    if isinstance(given, str | PathLike):
        return open_file(Path(given), FileSpec()).read_features(columns)
    return TypedRows(_BACKGROUND, _rows_frame(given, _BACKGROUND, names, model_names).reset_index(drop=True))


def _training_frame(train: Any, feature_names: Any) -> tuple[pd.DataFrame, list[Any] | None]:
    """Return the training data with text for its columns' names, and its own labels if it is a table."""
    names = None if feature_names is None else [str(name) for name in _as_list(feature_names)]
    train = with_names(train)
    frame = _as_frame(train, _TRAINING, names)
    if not isinstance(train, pd.DataFrame):
        return frame, None
    if names is not None and names != list(frame.columns):
        raise InputError("feature_names is for arrays. To rename a DataFrame's columns, use its rename.")
    return frame, train.columns.tolist()


def with_rows(dataset: Dataset, rows: Any, given: Any = None) -> Dataset:
    """Return the same training data with other rows to explain.

    The result has the very same `columns` object unless the rows hold a category that it lacks.

    Args:
        dataset: The training data.
        rows: A table, an array, a list of rows or one row.
        given: The user's own object for the same rows, if the result is to keep it.
    """
    columns = dataset.columns
    rows = as_rows(rows)
    names = [column.name for column in input_columns(columns)]
    found = few_plain_rows(columns, names, rows)
    if found is None:
        frame = _rows_frame(rows, _TO_EXPLAIN, names, dataset.model_names)
        return _with_frame(dataset, frame, _users_table(given, frame.columns, names))
    encoded, others = found
    if others:
        frame = _rows_frame(rows, _TO_EXPLAIN, names, dataset.model_names)
        part = _with_frame(replace(dataset, columns=tuple(columns[j] for j in others)), frame, None)
        encoded[:, others] = part.rows
        if grown := {j: new for j, new in zip(others, part.columns, strict=True) if new is not columns[j]}:
            columns = tuple(grown.get(j, column) for j, column in enumerate(columns))
    nothing: list[Any] = [None] * len(encoded)
    keys = index_keys(rows) if isinstance(rows, pd.DataFrame) else None
    return replace(
        dataset,
        columns=columns,
        rows=encoded,
        row_ids=tuple(range(len(encoded))),
        row_keys=nothing if keys is None else texts_of(keys.tolist(), "A row's id"),
        targets=nothing,
        target_numbers=nothing,
        attributes={},
        given=_users_table(given, rows.columns.tolist() if isinstance(rows, pd.DataFrame) else names, names),
    )


def _users_table(given: Any, labels: Iterable[Any], names: Iterable[str]) -> UsersTable | None:
    """Return `given` rows, whose columns go by these `labels`, if they are a table with all `names`."""
    table = as_own_table(given)
    places = {str(label): j for j, label in enumerate(labels)}
    features = [places.get(name, -1) for name in names]
    return None if table is None or -1 in features else UsersTable(table, features)


def _with_frame(dataset: Dataset, frame: pd.DataFrame, given: UsersTable | None) -> Dataset:
    table = _typed_rows(_TO_EXPLAIN, frame)
    if any(column.format for column in dataset.columns):  # text is read as the training file's was
        reader = ColumnReader(_TO_EXPLAIN, table.features, FileSpec())
        table = replace(reader.read_features(dataset.columns), keys=table.keys)
    return with_table(dataset, replace(table, given=given))


def _rows_frame(rows: Any, title: str, names: list[str], model_names: list[str] | None) -> pd.DataFrame:
    """Return rows under the training data's `names`. An array's c0, c1, ... stand for `model_names`."""
    check_keys(rows, [*names, *(model_names or ())])
    frame = _as_frame(as_rows(rows), title, names)
    if model_names is None or set(names) <= set(frame.columns):
        return frame
    for own in (model_names, [str(j) for j in range(len(names))]):
        if len(own) == len(names) and set(own) <= set(frame.columns):
            return frame.rename(columns=dict(zip(own, names, strict=True)))
    if not model_names and frame.shape[1] == len(names):  # the model, too, would take them by position
        return frame.set_axis(names, axis=1)
    raise InputError(
        f"The columns of {title}, {listed(frame.columns)}, cannot be matched with the training array's. "
        "Name those with feature_names."
    )


def as_rows(data: Any) -> Any:
    """Return `data` as a DataFrame or an array of rows, also if it is one, such as `X.iloc[0]` or `X[0]`."""
    if hasattr(type(data), "_asdict"):  # a named tuple, or a row from a database
        data = data._asdict()
    elif isinstance(data, list | tuple) and data and all(hasattr(type(row), "_asdict") for row in data):
        data = [row._asdict() for row in data]
    elif isinstance(data, list | tuple):
        _check_records(data)
    data = with_names(data)
    if isinstance(data, pd.Series):
        index = None if data.name is None else [data.name]
        return pd.DataFrame(data.to_numpy(dtype=object)[None], index, data.index, dtype=object)
    if isinstance(data, Mapping):
        return pd.DataFrame(np.fromiter(data.values(), object)[None], columns=list(data), dtype=object)
    if isinstance(data, list | tuple):
        data = np.array(data, dtype=object)
    return data[None] if isinstance(data, np.ndarray) and data.ndim == 1 else data


def _check_records(rows: Sequence[Any]) -> None:
    """Refuse a list that would otherwise pass for one row with the wrong number of cells."""
    if not rows:
        raise InputError("The list has no rows.")
    if not isinstance(rows[0], Mapping):
        return
    for position, row in enumerate(rows):
        if not isinstance(row, Mapping | pd.Series):
            raise InputError(f"row_id {position} should be a dictionary, as the first row is.")


def check_keys(rows: Any, names: Iterable[str]) -> None:
    """Refuse a list of records in which a misspelt key would pass for a missing value.

    Args:
        rows: Rows in any form.
        names: The features' names.
    """
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping | pd.Series) for row in rows):
        return
    counts = Counter(key for row in rows for key in row.keys())  # noqa: SIM118, as a Series yields values
    known = set(names)
    features = [key for key in counts if str(key) in known]
    others = [key for key in counts if str(key) not in known and counts[key] < len(rows)]
    for position, row in enumerate(rows if others else ()):
        lacking = [str(key) for key in features if key not in row]
        for key in others if lacking else ():
            if key in row and ((hint := did_you_mean(str(key), lacking)) or counts[key] == 1):
                raise InputError(
                    f"row_id {position} lacks {listed(lacking)}, and has the unknown key {key!r}.{hint} "
                    "Give a missing value as None."
                )


def _as_frame(data: Any, title: str, names: list[str] | None) -> pd.DataFrame:
    """Return a DataFrame with text for labels. An array's columns take `names`, or c0, c1, ..."""
    if isinstance(data, pd.DataFrame):
        frame = data.set_axis([str(label) for label in data.columns], axis=1)
    else:
        if is_sparse(data):
            limits.check_table_size(data.shape[0], data.shape[-1], title)
            data = data.toarray()
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if array.ndim != 2:
            raise InputError(
                f"{title} should be a table of rows and columns, "
                f"not a {type(data).__name__} of shape {array.shape}."
            )
        if names is not None and len(names) != array.shape[1]:
            raise InputError(f"{title} has {array.shape[1]} columns, where {len(names)} are named.")
        labels = names or [f"c{j}" for j in range(array.shape[1])]
        frame = pd.DataFrame(array, columns=labels, copy=False).infer_objects()
    if twice := [name for name, n in Counter(frame.columns).items() if n > 1]:
        raise InputError(f"{title} has more than one column named {listed(twice)}.")
    return frame


def index_keys(frame: pd.DataFrame) -> pd.Index | None:
    """Return the index of a `frame`, unless it has no name and says no more than each row's position."""
    is_default = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return None if is_default else frame.index.to_flat_index()


def _typed_rows(title: str, frame: pd.DataFrame, keys: Any = None) -> TypedRows:
    if keys is None:
        keys = index_keys(frame)
    return TypedRows(title, frame.reset_index(drop=True), keys=_per_row(keys, "row_keys", len(frame)))


def _attributes(given: Any, rows: pd.DataFrame, features: pd.Index) -> dict[str, pd.Series]:
    if given is None:
        return {}
    given = with_names(given)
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


def _column_names(key: str, items: Any, names: list[str], labels: list[Any] | None) -> list[str]:
    """Return the names of the columns that argument `key` gives by label or, as lime does, by position."""
    if items is None:
        return []
    chosen = []
    for item in _as_list(items):
        item = tuple(item) if isinstance(item, list) else item  # a label of several levels
        if labels and item in labels:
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
    if fields := getattr(getattr(values, "dtype", None), "names", None):  # as a survival target has
        raise InputError(f"{key} should have one value for each row, not the fields {listed(fields)}.")
    shape = (len(values),) if isinstance(values, pd.Index) else np.asarray(values, dtype=object).shape
    if shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{key} should have one value for each of {n_rows:,} rows, not shape {shape}.")
    own = values.to_pandas() if hasattr(type(values), "to_pandas") else values
    if len(shape) == 2:
        own = own.iloc[:, 0] if isinstance(own, pd.DataFrame) else np.ravel(own)
    series = pd.Series(own)
    return series.reset_index(drop=True).rename(key)
