"""From typed tables to the numbers and codes that lime takes."""

import hashlib
import json
import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from limesweep.data.categories import from_json, level_to_json, to_json
from limesweep.data.dataset import (
    SECONDS_A_DAY,
    Column,
    ColumnFormat,
    Dataset,
    as_read,
    input_columns,
    text_of,
)
from limesweep.data.one_hot import one_category, one_hot_columns
from limesweep.errors import InputError
from limesweep.records import Floats, Ints
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed

LARGEST_NUMBER = 1e150  # squares must stay finite too, or lime's variance is infinite
_DEFAULT_ROWS = 100
_ROWS_AT_ONCE = 4096
_MOST_INTEGER_CLASSES = 20
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_DATES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")


@dataclass(frozen=True)
class Table:
    """Rows with their target and keys. The index is the row_id."""

    title: str  # in messages
    features: pd.DataFrame
    target: pd.Series | None = None
    keys: pd.Series | None = None
    attributes: Mapping[str, pd.Series] = field(default_factory=dict)
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)  # of the columns that were text


@dataclass(frozen=True)
class Target:
    """The target of the training rows."""

    name: str
    values: pd.Index  # distinct and sorted
    codes: Ints  # a missing target has the code after the last value's

    @property
    def is_numeric(self) -> bool:
        return self.values.inferred_type in _NUMBERS

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(map(text_of, self.values))

    @property
    def likely_task(self) -> Task:
        if not self.is_numeric or len(self.values) <= 2:
            return "classification"
        few = len(self.values) <= _MOST_INTEGER_CLASSES
        return "classification" if few and all(value % 1 == 0 for value in self.values) else "regression"

    @property
    def digest(self) -> str:
        content = (
            self.values.to_numpy(float).tobytes() if self.is_numeric else json.dumps(self.classes).encode()
        )
        return hashlib.sha256(content).hexdigest()


class EncodedData:
    """The training rows and every row that could be explained, under one set of category codes.

    The rows to explain come from `explain`, which is told the training data's columns, else from `table`.
    With `test_size`, that share of `table` is held out of training. `labels` are the column labels of the
    user's DataFrame, or None for an array.
    """

    def __init__(
        self,
        table: Table,
        explain: Callable[[tuple[Column, ...]], Table] | None,
        categorical: Collection[str],
        one_hot: Mapping[str, Sequence[str]],
        *,
        labels: list[Any] | None,
        test_size: float | None = None,
        seed: int = 0,
    ) -> None:
        self.labels = labels
        self._seed = seed
        self._held_out: Ints | None = None
        self._default_rows: int | Literal["all"] = "all" if explain else _DEFAULT_ROWS
        training: Ints | slice = slice(None)
        if test_size is not None:  # as scikit-learn's train_test_split
            order = np.random.RandomState(seed).permutation(len(table.features))
            self._held_out, training = np.split(order, [math.ceil(test_size * len(order))])
        _check_shape(len(table.features.index[training]), table)
        refuse_unstorable([*table.features.columns, *one_hot], "A column's name")
        self.columns, self._rows = encode_rows(_described(table, training, categorical, one_hot), table)
        self.train = self._rows[training]
        self.target = (
            None if table.target is None else _encode_target(table.target.iloc[training], table.title)
        )
        if explain is not None:
            table = explain(self.columns)
            if len(table.features) == 0:
                raise InputError(f"There are no rows in {table.title}.")
            self.columns, self._rows = encode_rows(self.columns, table)
        self._candidates = replace(table, features=pd.DataFrame())

    @property
    def rows_have_gaps(self) -> bool:
        return bool(np.isnan(self._rows).any())

    def choose(self, rows: int | Literal["all"] | list[int] | None) -> list[int]:
        """The row_ids that `repeat.rows` asks for."""
        rows = rows or self._default_rows
        if isinstance(rows, list):
            return rows
        if self._held_out is not None:
            return self._held_out[: None if rows == "all" else rows].tolist()
        if rows == "all":
            return list(range(len(self._rows)))
        return np.random.RandomState(self._seed).permutation(len(self._rows))[:rows].tolist()

    def select(self, row_ids: Sequence[int]) -> Dataset:
        if outside := [row_id for row_id in row_ids if not 0 <= row_id < len(self._rows)]:
            raise InputError(
                f"repeat.rows: {self._candidates.title} has no row_id {listed(outside)}. "
                f"Its rows are 0 to {len(self._rows) - 1}."
            )
        positions = np.array(row_ids, dtype=np.int64)
        return Dataset(
            columns=self.columns,
            train=self.train,
            train_classes=None if self.target is None else self.target.codes,
            target_digest="" if self.target is None else self.target.digest,
            rows=self._rows[positions],
            **_about_rows(self._candidates, positions),
        )


def with_table(dataset: Dataset, table: Table) -> Dataset:
    """The same training data, with the table's rows to explain."""
    columns, rows = encode_rows(dataset.columns, table)
    return replace(dataset, columns=columns, rows=rows, **_about_rows(table, np.arange(len(rows))))


def encode_rows(columns: tuple[Column, ...], table: Table) -> tuple[tuple[Column, ...], Floats]:
    """Categories that `columns` lack are appended. If there is none, `columns` itself is returned."""
    if absent := [column.name for column in input_columns(columns) if column.name not in table.features]:
        raise InputError(f"Columns of the training data are missing from {table.title}: {listed(absent)}.")
    encoded: list[Floats | Ints] = []
    extended = list(columns)
    for j, column in enumerate(columns):
        series = _series(column, table)
        if column.categories is None:
            encoded.append(_numbers(series, column.dtype, table.title))
        else:
            extended[j], codes = _codes(column, series, table.title)
            encoded.append(codes)
    rows = np.empty((len(table.features), len(columns)))
    for start in range(0, len(rows), _ROWS_AT_ONCE):  # so that a block stays in the processor's cache
        block = slice(start, start + _ROWS_AT_ONCE)
        rows[block] = np.array([values[block] for values in encoded]).T
    return (columns if all(map(operator.is_, extended, columns)) else tuple(extended)), rows


def _series(column: Column, table: Table) -> pd.Series:
    return (
        one_category(column, table.features, table.title) if column.dummies else table.features[column.name]
    )


def _about_rows(table: Table, positions: Ints) -> dict[str, Any]:
    targets = _values_at(table.target, positions)
    numeric = table.target is not None and _kind(table.target) in _NUMBERS
    return {
        "row_ids": tuple(positions.tolist()),
        "row_keys": texts_of(_values_at(table.keys, positions), "A row's id"),
        "targets": texts_of(targets, "The target"),
        "target_numbers": [float(value) if numeric and value is not None else None for value in targets],
        "attributes": {
            name: _attribute(series, positions, table.title) for name, series in table.attributes.items()
        },
    }


def _attribute(series: pd.Series, positions: Ints, title: str) -> list[Any]:
    refuse_unstorable([str(series.name)], "An attribute's name")
    if (column := _describe(series, categorical=False)).categories is not None:
        return texts_of(_values_at(series, positions), f"Attribute {series.name!r}")
    numbers = _numbers(series.iloc[positions], column.dtype, title).tolist()
    return [None if math.isnan(number) else number for number in numbers]


def refuse_unstorable(texts: Iterable[str | None], where: str) -> None:
    for text in texts:
        if text and ("\0" in text or text.encode(errors="replace").decode() != text):
            raise InputError(
                f"{where} holds {text!r:.60}. A database cannot store a NUL character or broken Unicode."
            )


def _check_shape(n_rows: int, table: Table) -> None:
    if (n_features := table.features.shape[1]) == 0:
        raise InputError(f"There are no feature columns in {table.title}.")
    if n_rows < 2:
        raise InputError(f"At least 2 training rows are needed, and {table.title} gives {n_rows}.")
    limits.check_table_size(n_rows, n_features, "data")


def _kind(series: pd.Series) -> str:
    return pd.api.types.infer_dtype(series, skipna=True)


def _described(
    table: Table, training: Ints | slice, categorical: Collection[str], one_hot: Mapping[str, Sequence[str]]
) -> tuple[Column, ...]:
    """The features, with the categories that the training rows have."""
    grouped = one_hot_columns(one_hot, table.features)
    columns = {}
    for name, series in table.features.items():
        if name in grouped:
            column = grouped[name]
        else:
            blank = series.hasnans and series.iloc[training].isna().all()
            column = replace(_describe(series, blank or name in categorical), format=table.formats.get(name))
        if column.name not in columns:
            if column.categories is not None:
                column, _ = _codes(column, _series(column, table).iloc[training], table.title)
            columns[column.name] = column
    return tuple(columns.values())


def _describe(series: pd.Series, categorical: bool) -> Column:
    """A training column's kind and dtype. Its categories are added as its rows are encoded."""
    name, dtype, kind = str(series.name), str(series.dtype), _kind(series)
    if dtype == "category":
        levels = tuple(map(level_to_json, series.cat.categories.array))
        return Column(name, (), dtype, levels=levels, ordered=bool(series.cat.ordered))
    if categorical or kind not in (*_NUMBERS, *_DATES, *_DURATIONS):
        return Column(name, (), dtype)
    if kind in _DATES:
        return Column(name, dtype=dtype if dtype.startswith("datetime64") else _date_dtype(series))
    return Column(name, dtype="timedelta64[us]" if kind in _DURATIONS else "float64")


def _date_dtype(series: pd.Series) -> str:
    """For dates that are held as objects or by Arrow."""
    zone = getattr(series.dropna().iloc[0], "tzinfo", None) if series.dtype.kind == "M" else None
    return "datetime64[us]" if zone is None else str(pd.DatetimeTZDtype("us", zone))


def _numbers(series: pd.Series, dtype: str, title: str) -> Floats:
    where = f"Column {series.name!r} of {title}"
    day = pd.Timedelta(seconds=SECONDS_A_DAY)
    kind = _kind(series)
    if kind in (_DATES + _DURATIONS if dtype == "float64" else _NUMBERS) and series.count():
        raise InputError(f"{where} holds {kind} values, where the training data's dtype is {dtype}.")
    try:
        if dtype.startswith("datetime"):
            times = pd.to_datetime(series, utc=True, format="ISO8601").astype("datetime64[us, UTC]")
            series = (times - pd.Timestamp(0, tz="UTC").as_unit("us")) / day
        elif dtype.startswith("timedelta"):
            series = pd.to_timedelta(series) / day
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} does not hold what the training data's does: {error}") from None
    if (huge := (numbers > LARGEST_NUMBER) | (numbers < -LARGEST_NUMBER)).any():
        raise InputError(
            f"{where} has an infinite or impossibly large value at row_id {series.index[huge.argmax()]}. "
            "Replace it, or leave the cell empty."
        )
    return numbers


def _distinct(series: pd.Series) -> tuple[Ints, list[Any]]:
    """Each row's place among the sorted values, where a missing value comes last, as None."""
    try:
        codes, found = pd.factorize(series)
    except TypeError:
        raise InputError(f"Column {series.name!r} holds lists or the like. Drop it, or flatten it.") from None
    values = list(found)
    try:
        order = sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        order = sorted(range(len(values)), key=lambda i: text_of(values[i]))
    places = np.append(np.argsort(order), len(values)).astype(np.int64)
    return places[codes], [values[i] for i in order] + [None] * bool((codes < 0).any())


def _codes(column: Column, series: pd.Series, title: str) -> tuple[Column, Ints]:
    places, distinct = _distinct(series)
    texts = texts_of(distinct, f"Column {column.name!r}")
    if unseen := [i for i, text in enumerate(texts) if text not in column.codes]:
        if column.categories and {*column.categories} <= {"False", "True", None} and not column.holds_text:
            texts = [{"0": "False", "1": "True"}.get(text or "", text) for text in texts]
        new = {texts[i]: distinct[i] for i in unseen if texts[i] not in column.codes}
        _refuse_other_types(column, new, title)
        column = _with_categories(column, new, str(series.dtype)) if new else column
    return column, np.array([column.codes[text] for text in texts], dtype=np.int64)[places]


def _refuse_other_types(column: Column, new: dict[str | None, Any], title: str) -> None:
    """The number 1234 for the code "01234", or the reverse, would pass for a category never seen."""
    known = {as_read(text): value for text, value in zip(column.codes, column.values, strict=True) if text}
    for text, value in new.items() if known else ():
        twin = known.get(as_read(text or ""))
        if twin is not None and isinstance(twin, str) != isinstance(value, str):
            raise InputError(
                f"Column {column.name!r} of {title} has {to_json(value)!r}, "
                f"where the training data has {twin!r}. Give both the same type."
            )


def _with_categories(column: Column, new: dict[str | None, Any], new_dtype: str) -> Column:
    values, dtype, levels = (*column.values, *map(to_json, new.values())), column.dtype, column.levels
    if dtype == "category":
        present = {None, *(text_of(from_json(level)) for level in levels)}
        levels += tuple(level_to_json(value) for text, value in new.items() if text not in present)
    elif new_dtype != dtype:
        dtype = str(pd.Series([None if value is None else from_json(value) for value in values]).dtype)
    categories = (*(column.categories or ()), *new)
    return replace(column, categories=categories, dtype=dtype, values=values, levels=levels)


def _encode_target(series: pd.Series, title: str) -> Target:
    if _kind(series) in _NUMBERS:
        _numbers(series, "float64", title)
    codes, values = _distinct(series)
    target = Target(str(series.name), pd.Index([value for value in values if value is not None]), codes)
    if not target.is_numeric:
        refuse_unstorable(target.classes, "The target")
    return target


def _values_at(series: pd.Series | None, positions: Ints) -> list[Any]:
    if series is None:
        return [None] * len(positions)
    chosen = series.iloc[positions]
    return [None if gap else value for value, gap in zip(chosen.tolist(), chosen.isna(), strict=True)]


def texts_of(values: list[Any], where: str) -> list[str | None]:
    texts = [None if value is None else text_of(value) for value in values]
    refuse_unstorable(texts, where)
    return texts
