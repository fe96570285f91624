"""From typed tables to the numbers and codes that lime takes."""

import hashlib
import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from limesweep.data.dataset import Column, ColumnFormat, Dataset, Spellings, input_columns, text_of
from limesweep.data.features import Groups
from limesweep.data.groups import checked_groups
from limesweep.data.one_hot import one_category, one_hot_columns
from limesweep.data.own_values import value_texts
from limesweep.data.series import (
    NUMBERS,
    as_codes,
    as_numbers,
    describe_column,
    kind_of,
    refuse_unstorable,
    sorted_values,
    texts_of,
)
from limesweep.data.tables import UsersTable
from limesweep.errors import InputError, warn
from limesweep.records import Floats, Ints
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed

_DEFAULT_ROWS = 100
_ROWS_AT_ONCE = 4096
_MOST_INTEGER_CLASSES = 20
_MOST_SCORED_ROWS = 10_000


@dataclass(frozen=True)
class TypedRows:
    """A table whose values are read but not yet encoded. Every index in it is the row_id.

    Attributes:
        title: What messages call the table.
        features: The user's own feature columns.
        target: Each row's target.
        keys: The user's own id for each row.
        attributes: The columns that describe the rows but are not features.
        formats: By column, how a training file writes it.
        spellings: By column, a file's own text for its categories.
        given: Rows to explain as the user holds them.
    """

    title: str
    features: pd.DataFrame
    target: pd.Series | None = None
    keys: pd.Series | None = None
    attributes: Mapping[str, pd.Series] = field(default_factory=dict)
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    spellings: Mapping[str, Spellings] = field(default_factory=dict)
    given: UsersTable | None = None


@dataclass(frozen=True)
class Target:
    """The target of the training rows.

    Attributes:
        name: The column's name.
        values: Its distinct values, sorted.
        codes: Each row's place in `values`. A missing target has the place after the last.
        own_order: The places in `values`, in the order of the target's `category` dtype if it has one.
    """

    name: str
    values: pd.Index
    codes: Ints
    own_order: tuple[int, ...] = ()

    @property
    def is_numeric(self) -> bool:
        """Whether the values are numbers."""
        return self.values.inferred_type in NUMBERS

    @property
    def classes(self) -> tuple[str, ...]:
        """The values as they are shown."""
        return tuple(map(text_of, self.values))

    @property
    def plain_values(self) -> Any:
        """The values as an array that needs no pickle: of floats, or else of their text."""
        return self.values.to_numpy(float) if self.is_numeric else np.array(self.classes)

    @property
    def likely_task(self) -> Task:
        """Classification for text, two values or a few whole numbers, and otherwise regression."""
        if not self.is_numeric or len(self.values) <= 2:
            return "classification"
        few = len(self.values) <= _MOST_INTEGER_CLASSES
        return "classification" if few and all(value % 1 == 0 for value in self.values) else "regression"

    @property
    def digest(self) -> str:
        """A hash of the values, which is the same for integers and for floats that equal them."""
        if self.is_numeric:
            return hashlib.sha256(self.values.to_numpy(float).tobytes()).hexdigest()
        return hashlib.sha256(json.dumps(self.classes).encode()).hexdigest()


RowsReader = Callable[[tuple[Column, ...]], TypedRows]  # reads a table, given the training data's columns


class EncodedData:
    """The training rows and every row that could be explained, under one set of category codes.

    Args:
        table: The training data.
        explain: Reads the rows to explain. With None they are `table`'s.
        categorical: The columns whose numbers or times are categories.
        one_hot: The names of dummy columns, by the feature that they make up.
        labels: The column labels of the user's table, or None for an array.
        background: Reads the rows with which a row is compared. With None those are the training rows.
        groups: The columns that are swapped together, by the feature that they make up.
        given: The training data as it came from Python.
        model_names: As in `Dataset`.
        test_size: The share of `table` to hold out of training, if any.
        seed: Decides the split, and which rows a number of rows means.
    """

    def __init__(
        self,
        table: TypedRows,
        explain: RowsReader | None,
        categorical: Collection[str],
        one_hot: Mapping[str, Sequence[str]],
        *,
        labels: list[Any] | None,
        background: RowsReader | None,
        groups: Groups,
        given: UsersTable | None = None,
        model_names: list[str] | None = None,
        test_size: float | None = None,
        seed: int = 0,
    ) -> None:
        self.labels = labels
        self._seed, self._model_names = seed, model_names
        self._held_out: Ints | None = None
        self._default_rows: int | Literal["all"] = "all" if explain else _DEFAULT_ROWS
        training: Ints | slice = slice(None)
        if test_size is not None:  # as scikit-learn's train_test_split
            order = np.random.RandomState(seed).permutation(len(table.features))
            self._held_out, training = np.split(order, [math.ceil(test_size * len(order))])
        _check_shape(len(table.features.index[training]), table)
        refuse_unstorable([*table.features.columns, *one_hot], "A column's name")
        self.columns = _described(table, training, categorical, one_hot)
        self._trained = self.columns
        self._groups = checked_groups(groups, self.columns)
        self._background: Floats | None = None
        if background is not None:  # first, so that its codes don't depend on the rows to explain
            self.columns, self._background = _encode_background(self.columns, background)
        self.columns, self._rows = _encode_rows(self.columns, table)
        self.train = self._rows[training]
        coded = [j for j, column in enumerate(self.columns) if column.categories]
        self.given = given.some_rows(self.train, coded) if given else None
        self.target: Target | None = None
        if table.target is not None:
            self.target = _encode_target(table.target.iloc[training], table.title)
        if explain is not None:
            table = explain(self.columns)
            if len(table.features) == 0:
                raise InputError(f"There are no rows in {table.title}.")
            self.columns, self._rows = _encode_rows(self.columns, table)
        self._candidates = replace(table, features=pd.DataFrame())  # they are encoded, and may be large

    @property
    def n_values(self) -> int:
        """About how many numbers it holds."""
        return int(self.train.size + self._rows.size)

    @property
    def rows_have_gaps(self) -> bool:
        """Whether any row that could be explained, or any of the background, lacks a number."""
        return any(np.isnan(rows).any() for rows in (self._rows, self._background) if rows is not None)

    def unseen_rows(self, task: Task) -> tuple[Floats, Floats]:
        """Return some rows that are held out or in the file to explain, with their targets for a `task`.

        A class is given as its place in the training rows' classes, or as -1. Rows with none are left out.
        """
        assert self.target is not None
        targets = self._candidates.target
        if targets is None:
            return self._rows[:0], np.empty(0)
        order = self._held_out
        if order is None:
            order = np.random.RandomState(self._seed).permutation(len(targets))
        if task == "regression":
            truth = pd.to_numeric(targets, errors="coerce").to_numpy(np.float64, na_value=np.nan)
            chosen = order[np.isfinite(truth[order])][:_MOST_SCORED_ROWS]
            return self._rows[chosen], truth[chosen]
        chosen = order[targets.notna().to_numpy()[order]][:_MOST_SCORED_ROWS]
        places = {name: place for place, name in enumerate(self.target.classes)}
        codes = [places.get(text_of(value), -1) for value in targets.iloc[chosen].tolist()]
        return self._rows[chosen], np.array(codes, dtype=np.float64)

    def choose(self, rows: int | Literal["all"] | list[int] | None) -> list[int]:
        """Return the row_ids that `repeat.rows` asks for.

        Args:
            rows: A number of rows, "all", the row_ids themselves, or None for the default.
        """
        rows = rows or self._default_rows
        if isinstance(rows, list):
            return rows
        if self._held_out is not None:
            chosen = self._held_out if rows == "all" else self._held_out[:rows]
            return chosen.tolist()
        if rows == "all":
            return list(range(len(self._rows)))
        return np.random.RandomState(self._seed).permutation(len(self._rows))[:rows].tolist()

    def name_new_categories(self, row_ids: Sequence[int]) -> None:
        """Warn of the categories that training lacks and that the rows of these `row_ids` have."""
        _name_new_categories(self._trained, self.columns, self._rows[list(row_ids)])

    def select(self, row_ids: Sequence[int]) -> Dataset:
        """Return the training data with some of the rows to explain.

        Args:
            row_ids: The rows to explain, in the order that they are to have.
        """
        if outside := [row_id for row_id in row_ids if not 0 <= row_id < len(self._rows)]:
            raise InputError(
                f"repeat.rows: {self._candidates.title} has no row_id {listed(outside)}. "
                f"Its rows are 0 to {len(self._rows) - 1}."
            )
        positions = np.array(row_ids, dtype=np.int64)
        return Dataset(
            columns=self.columns,
            train=self.train,
            train_classes=self.target.codes if self.target else None,
            target_digest=self.target.digest if self.target else "",
            target_values=self.target.plain_values if self.target else None,
            rows=self._rows[positions],
            background=self._background,
            groups=self._groups,
            model_names=self._model_names,
            **_row_facts(self._candidates, positions),
        )


def with_table(dataset: Dataset, table: TypedRows) -> Dataset:
    """Return the same training data with other rows to explain.

    Args:
        dataset: The training data. Categories that it lacks are appended to the result's columns.
        table: The rows to explain.
    """
    columns, rows = _encode_rows(dataset.columns, table)
    _name_new_categories(dataset.columns, columns, rows)
    return replace(dataset, columns=columns, rows=rows, **_row_facts(table, np.arange(len(rows))))


def _name_new_categories(
    known: tuple[Column, ...], columns: tuple[Column, ...], rows: Floats, what: str = "The rows to explain"
) -> None:
    found = []
    for before, column, codes in zip(known, columns, rows.T, strict=True):
        if column.categories and column.categories != before.categories:
            new = np.unique(codes[codes >= len(before.categories or ())]).tolist()
            found += [f"{column.name}={text}" for text in value_texts(column, new)]
    if found:
        warn(f"{what} have categories that the training data lacks: {listed(found)}.")


def _encode_background(columns: tuple[Column, ...], read: RowsReader) -> tuple[tuple[Column, ...], Floats]:
    try:
        table = read(columns)
        if len(table.features) == 0:
            raise InputError(f"There are no rows in {table.title}.")
        limits.check_table_size(len(table.features), len(columns), table.title)
        extended, rows = _encode_rows(columns, table)
    except InputError as error:
        raise InputError(f"data.background: {error}") from None
    _name_new_categories(columns, extended, rows, "The background's rows")
    return extended, rows


def _encode_rows(columns: tuple[Column, ...], table: TypedRows) -> tuple[tuple[Column, ...], Floats]:
    """Return the columns with any new categories, or `columns` itself if there is none, and the rows."""
    if absent := [column.name for column in input_columns(columns) if column.name not in table.features]:
        raise InputError(f"Columns of the training data are missing from {table.title}: {listed(absent)}.")
    encoded: list[Floats | Ints] = []
    extended = list(columns)
    for j, column in enumerate(columns):
        if column.categories is None:
            encoded.append(as_numbers(table.features[column.name], column.dtype, table.title))
        else:
            extended[j], codes = _codes(column, table)
            encoded.append(codes)
    rows = np.empty((len(table.features), len(columns)))
    for start in range(0, len(rows), _ROWS_AT_ONCE):  # so that a block stays in the processor's cache
        block = slice(start, start + _ROWS_AT_ONCE)
        rows[block] = np.array([values[block] for values in encoded]).T
    if any(new is not old for new, old in zip(extended, columns, strict=True)):
        columns = tuple(extended)
    return columns, rows


def _codes(column: Column, table: TypedRows, rows: Ints | slice | None = None) -> tuple[Column, Ints]:
    if column.dummies:
        series, spellings = one_category(column, table.features, table.title), None
    else:
        series, spellings = table.features[column.name], table.spellings.get(column.name)
    return as_codes(column, series if rows is None else series.iloc[rows], table.title, spellings or ())


def _row_facts(table: TypedRows, positions: Ints) -> dict[str, Any]:
    """Return the fields of a `Dataset` that describe its rows to explain."""
    targets = _values_at(table.target, positions)
    numeric = table.target is not None and kind_of(table.target) in NUMBERS
    return {
        "given": table.given,
        "row_ids": tuple(positions.tolist()),
        "row_keys": texts_of(_values_at(table.keys, positions), "A row's id"),
        "targets": texts_of(targets, "The target"),
        "target_numbers": [float(value) if numeric and value is not None else None for value in targets],
        "attributes": {
            name: _attribute(own, positions, table.title) for name, own in table.attributes.items()
        },
    }


def _attribute(series: pd.Series, positions: Ints, title: str) -> list[Any]:
    refuse_unstorable([str(series.name)], "An attribute's name")
    column = describe_column(series, categorical=False)
    if column.categories is not None:
        return texts_of(_values_at(series, positions), f"Attribute {series.name!r}")
    numbers = as_numbers(series.iloc[positions], column.dtype, title).tolist()
    return [None if math.isnan(number) else number for number in numbers]


def _check_shape(n_rows: int, table: TypedRows) -> None:
    n_features = table.features.shape[1]
    if n_features == 0:
        raise InputError(f"There are no feature columns in {table.title}.")
    if n_rows < 2:
        raise InputError(f"At least 2 training rows are needed, and {table.title} gives {n_rows}.")
    limits.check_table_size(n_rows, n_features, "data")


def _described(
    table: TypedRows,
    training: Ints | slice,
    categorical: Collection[str],
    one_hot: Mapping[str, Sequence[str]],
) -> tuple[Column, ...]:
    """Return the features, with the categories that the training rows have."""
    grouped = one_hot_columns(one_hot, table.features)
    columns = {}
    for name, series in table.features.items():
        if name in grouped:
            column = grouped[name]
        else:
            blank = series.hasnans and series.iloc[training].isna().all()
            column = describe_column(series, categorical=blank or name in categorical)
            column = replace(column, format=table.formats.get(name))
        if column.name not in columns:
            if column.categories is not None:
                column, _ = _codes(column, table, training)
            columns[column.name] = column
    return tuple(columns.values())


def _encode_target(series: pd.Series, title: str) -> Target:
    if kind_of(series) in NUMBERS:
        as_numbers(series, "float64", title)  # which refuses an infinity
    codes, values = sorted_values(series)
    values = [value for value in values if value is not None]
    own_order = np.argsort(series.cat.categories.get_indexer(values)) if series.dtype == "category" else ()
    target = Target(str(series.name), pd.Index(values), codes, tuple(own_order))
    if not target.is_numeric:
        refuse_unstorable(target.classes, "The target")
    return target


def _values_at(series: pd.Series | None, positions: Ints) -> list[Any]:
    if series is None:
        return [None] * len(positions)
    chosen = series.iloc[positions]
    return [None if gap else value for value, gap in zip(chosen.tolist(), chosen.isna(), strict=True)]
