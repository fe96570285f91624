"""From typed tables to the numbers and codes that lime takes."""

import hashlib
import json
import math
import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from limesweep.data.categories import from_json, level_to_json, to_json
from limesweep.data.dataset import SECONDS_A_DAY, Column, Dataset, text_of
from limesweep.errors import InputError
from limesweep.records import Floats, Ints
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed

LARGEST_NUMBER = 1e150  # squares must stay finite too, or lime's variance is infinite
_DEFAULT_ROWS = 100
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

    def take(self, row_ids: Ints) -> "Table":
        target = None if self.target is None else self.target.iloc[row_ids]
        return Table(self.title, self.features.iloc[row_ids], target)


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

    The rows to explain come from `explain`, else from `table`. With `test_size`, that share of `table` is
    held out of training. `labels` are the column labels of the user's DataFrame, or None for an array.
    """

    def __init__(
        self,
        table: Table,
        explain: Table | None,
        categorical: Collection[str],
        *,
        labels: list[Any] | None,
        test_size: float | None = None,
        seed: int = 0,
    ) -> None:
        train, candidates = table, explain or table
        self._order = np.random.RandomState(seed).permutation(len(candidates.features))
        if test_size is not None:  # as scikit-learn's train_test_split
            n_held_out = math.ceil(test_size * len(self._order))
            train, self._order = table.take(self._order[n_held_out:]), self._order[:n_held_out]
        self._is_split = test_size is not None
        self._default_rows: int | Literal["all"] = "all" if explain else _DEFAULT_ROWS
        _check_shapes(train, candidates)
        refuse_unstorable(train.features.columns, "A column's name")
        described = [_describe(series, name in categorical) for name, series in train.features.items()]
        self.columns, self.train = encode_rows(tuple(described), train)
        self._rows = self.train
        if candidates is not train:
            self.columns, self._rows = encode_rows(self.columns, candidates)
        self.labels = labels
        self.target = None if train.target is None else _encode_target(train.target, train.title)
        self._candidates = replace(candidates, features=pd.DataFrame())

    @property
    def rows_have_gaps(self) -> bool:
        return bool(np.isnan(self._rows).any())

    def choose(self, rows: int | Literal["all"] | list[int] | None) -> list[int]:
        """The row_ids that `repeat.rows` asks for."""
        rows = rows or self._default_rows
        if isinstance(rows, list):
            return rows
        if rows == "all":
            return (self._order if self._is_split else np.sort(self._order)).tolist()
        return self._order[: min(rows, len(self._order))].tolist()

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
    if absent := [column.name for column in columns if column.name not in table.features]:
        raise InputError(f"Columns of the training data are missing from {table.title}: {listed(absent)}.")
    rows = np.empty((len(table.features), len(columns)))
    extended = list(columns)
    for j, column in enumerate(columns):
        series = table.features[column.name]
        if column.categories is None:
            rows[:, j] = _numbers(series, column.dtype, table.title)
        else:
            extended[j], rows[:, j] = _codes(column, series)
    return (columns if all(map(operator.is_, extended, columns)) else tuple(extended)), rows


def _about_rows(table: Table, positions: Ints) -> dict[str, Any]:
    targets = _values_at(table.target, positions)
    numeric = table.target is not None and _kind(table.target) in _NUMBERS
    return {
        "row_ids": tuple(positions.tolist()),
        "row_keys": texts_of(_values_at(table.keys, positions), "A row's id"),
        "targets": texts_of(targets, "The target"),
        "target_numbers": [float(value) if numeric and value is not None else None for value in targets],
    }


def refuse_unstorable(texts: Iterable[str | None], where: str) -> None:
    for text in texts:
        if text and ("\0" in text or text.encode(errors="replace").decode() != text):
            raise InputError(
                f"{where} holds {text!r:.60}. A database cannot store a NUL character or broken Unicode."
            )


def _check_shapes(train: Table, candidates: Table) -> None:
    n_rows, n_features = train.features.shape
    if n_features == 0:
        raise InputError(f"There are no feature columns in {train.title}.")
    if n_rows < 2:
        raise InputError(f"At least 2 training rows are needed, and {train.title} gives {n_rows}.")
    if len(candidates.features) == 0:
        raise InputError(f"There are no rows in {candidates.title}.")
    limits.check_table_size(n_rows, n_features, "data")


def _kind(series: pd.Series) -> str:
    return pd.api.types.infer_dtype(series, skipna=True)


def _describe(series: pd.Series, categorical: bool) -> Column:
    """A training column's kind and dtype. Its categories are added as its rows are encoded."""
    name, dtype, kind = str(series.name), str(series.dtype), _kind(series)
    if dtype == "category":
        levels = tuple(map(level_to_json, series.cat.categories.array))
        return Column(name, (), dtype, levels=levels, ordered=bool(series.cat.ordered))
    if categorical or kind not in (*_NUMBERS, *_DATES, *_DURATIONS) or series.isna().all():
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
    try:
        if dtype.startswith("datetime"):
            times = pd.to_datetime(series, utc=True).astype("datetime64[us, UTC]")
            series = (times - pd.Timestamp(0, tz="UTC").as_unit("us")) / day
        elif dtype.startswith("timedelta"):
            series = pd.to_timedelta(series) / day
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} does not hold what the training data's does: {error}") from None
    if (huge := np.abs(numbers) > LARGEST_NUMBER).any():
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


def _codes(column: Column, series: pd.Series) -> tuple[Column, Ints]:
    places, distinct = _distinct(series)
    texts = texts_of(distinct, f"Column {column.name!r}")
    new: dict[str | None, Any] = {}
    for text, value in zip(texts, distinct, strict=True):
        if text not in column.codes:
            new.setdefault(text, value)
    if new:
        column = _with_categories(column, new, str(series.dtype))
    return column, np.array([column.codes[text] for text in texts], dtype=np.int64)[places]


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
