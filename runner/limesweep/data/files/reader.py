"""An opened data file, whose columns are read when they are asked for: a dropped one may hold anything."""

import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from limesweep.data.dataset import Column, ColumnFormat, Mark, Spellings, text_of, tidy
from limesweep.data.files.cells import Cells
from limesweep.data.files.dates import warn_of_serials
from limesweep.data.files.formats import (
    as_spelt_in,
    category_words,
    format_of,
    infer_format,
    read_codes,
    read_column,
    tidying_loses_categories,
)
from limesweep.data.files.numbers import decimal_marks
from limesweep.data.files.sheets import NO_HEADER, NUMBER, ROW_NAMES, Sheet
from limesweep.errors import InputError, describe, warn
from limesweep.spec.schema import FileSpec
from limesweep.text import did_you_mean, listed

# The texts that a ready model knows as categories of a column, or None if it cannot tell.
KnownCategories = Callable[[str], Collection[str] | None]

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq")


class ColumnReader:
    """Columns by name: a Series if the column came with a type, and Cells if it is text still to be read."""

    def __init__(self, title: str, table: Sheet | pd.DataFrame, keys: FileSpec) -> None:
        self.title = title
        self.formats: dict[str, ColumnFormat] = {}  # of the columns that `infer` has read
        self._keys = keys
        self._missing = None if keys.missing is None else tuple(tidy(str(word)) for word in keys.missing)
        self.columns: dict[str, Any]
        if isinstance(table, pd.DataFrame):
            self.columns = {str(name): series for name, series in table.items()}
            self.row_names, self._separator = None, None
        else:
            self.columns = {
                name: Cells(texts, self._where(name), self._missing) for name, texts in table.columns.items()
            }
            self.row_names, self._separator = ROW_NAMES if table.has_row_names else None, table.separator

    def spelling(self, name: str) -> str:
        """The column's own name, if `name` differs only in letter case or outer spaces from just one."""
        if name in self.columns:
            return name
        matches = [own for own in self.columns if own.strip().casefold() == name.strip().casefold()]
        return matches[0] if len(matches) == 1 else name

    def respell(self, names: Collection[str]) -> None:
        """Take on another file's letter case."""
        theirs = {own: name for name in names if (own := self.spelling(name)) not in names}
        self.columns = {theirs.get(own, own): values for own, values in self.columns.items()}

    def require(self, key: str, name: str) -> None:
        if name in self.columns:
            return
        hint = did_you_mean(name, self.columns)
        if any(map(NUMBER.fullmatch, self.columns)):
            hint += f" {NO_HEADER}"
        raise InputError(
            f"{key}: {self.title} has no column {name!r}.{hint} It has {listed(self.columns, 30)}."
        )

    def verbatim(self, name: str) -> pd.Series:
        if isinstance(cells := self.columns[name], Cells):
            cells = read_column(cells, ColumnFormat("text", missing=self._missing), set())
        return cells.rename(name)

    def spellings(self, name: str, values: pd.Series) -> Spellings:
        """Each text of each category that is not always written as it is shown. `values` were read here."""
        if not isinstance(cells := self.columns[name], Cells):
            return ()
        rows = np.empty(len(cells.written), np.int64)
        rows[cells.places] = np.arange(len(values))
        read = values.iloc[rows].reset_index(drop=True).dropna()
        pairs = list(
            zip(map(text_of, read), cells.written.take(read.index.to_numpy()).to_pylist(), strict=True)
        )
        respelt = {category for category, text in pairs if category != text}
        return tuple(pair for pair in pairs if pair[0] in respelt)

    def infer(
        self,
        name: str,
        categorical: bool = False,
        known: KnownCategories | None = None,
        as_written: bool | None = None,
    ) -> pd.Series:
        """The column, in the format that its own cells show, which is kept in `formats`."""
        if not isinstance(cells := self.columns[name], Cells):
            if self._missing and cells.dtype.kind in "iuf":
                self.formats[name] = ColumnFormat("number", missing=self._missing)
            elif self._missing and _holds_text(cells):
                self.formats[name] = ColumnFormat("text", missing=self._missing, as_written=True)
            return _without_codes(cells.rename(name), self._missing)
        form, series = ColumnFormat("text", missing=self._missing), None
        if not as_written:
            form, series = infer_format(cells, self._marks, self._keys.day_first, categorical=categorical)
        form = replace(form, as_written=as_written)
        if series is None:
            learnt = known and known(name)
            if learnt and tidying_loses_categories(cells, learnt):
                form = replace(form, as_written=True)
            if self._missing is None:
                form = replace(form, words=category_words(cells, learnt))
            series = read_column(cells, form, self._marks)
        series = _without_codes(series.rename(name), self._missing)
        if not series.count():  # which shows no format, and is NaN to pandas
            return series.astype(float)
        if form.kind == "number" and not categorical:
            warn_of_serials(series, cells.where)
        self.formats[name] = form
        return series

    def follow(self, column: Column, trained_marks: set[Mark]) -> pd.Series:
        """The column, read as the training data's was. `trained_marks` are all decimal marks of that data."""
        name, cells, form = column.name, self.columns[column.name], format_of(column)
        if not isinstance(cells, Cells) and column.format and _holds_text(cells):
            texts = pa.array(cells.astype(object), pa.string(), from_pandas=True).fill_null("")
            cells = Cells(pa.chunked_array([texts]), self._where(name), column.format.missing)
            self.columns[name] = cells
        if form is None or not isinstance(cells, Cells):
            return _without_codes(self.infer(name, categorical=True), form.missing if form else None)
        if form.kind == "text":
            series = read_column(cells, form, set())
            series = as_spelt_in(column, series) if form.as_written else series
            self._warn_of_near_misses(column, series)
        elif column.categories is not None:
            series = read_codes(cells, form)
        elif form.decimal is None:
            day_first = self._keys.day_first if form.day_first is None else form.day_first
            series = read_column(cells, replace(form, day_first=day_first), self._marks)
        else:
            marks = {form.decimal, *(self._own_marks - trained_marks)}
            series = read_column(cells, form, marks, "Write this file's numbers as the training file's are.")
        return _without_codes(series.rename(name), form.missing)

    def _warn_of_near_misses(self, column: Column, series: pd.Series) -> None:
        """A file in another encoding or letter case is full of categories that training never saw."""
        folded = {text.casefold() for text in column.codes if text}
        unseen = [text for text in series.dropna().unique() if folded and text not in column.codes]
        if odd := [t for t in unseen if t.casefold() in folded or (self._keys.encoding and not t.isascii())]:
            warn(
                f"{self._where(column.name)} has {listed(odd, 3)}, which the training data does not. "
                "If these are not new categories, check the file's letter case and encoding."
            )

    def _where(self, name: str) -> str:
        return f"Column {name!r} of {self.title}"

    @cached_property
    def _own_marks(self) -> set[Mark]:
        columns = [cells for cells in self.columns.values() if isinstance(cells, Cells)]
        with ThreadPoolExecutor() as pool:  # these casts are most of a large file's time
            casts = pool.map(lambda cells: cells.cast(cells.texts), columns)
            for cells, numbers in zip(columns, casts, strict=True):
                cells.plain = numbers
        return decimal_marks(columns)

    @property
    def _marks(self) -> set[Mark]:
        if self._keys.decimal:
            return {self._keys.decimal}
        # Semicolons are the separator where the comma is for decimals.
        return self._own_marks or ({".", ","} if self._separator == ";" else set())


def open_file(path: Path, keys: FileSpec) -> ColumnReader:
    if not path.exists():  # Spark writes a Parquet table as a folder
        raise InputError(f"There is no data file at {path}.")
    suffix = path.suffix.lower()
    try:
        if suffix in _PARQUET:
            table = pd.read_parquet(path)
            table = table.reset_index(drop=keys.id is None or keys.id not in table.index.names)
        elif suffix in _WORKBOOKS:
            from limesweep.data.files.workbooks import read_workbook

            table = read_workbook(path, keys.header, keys.sheet)
        else:
            from limesweep.data.files.delimited import read_delimited

            table = read_delimited(path, keys.header, keys.encoding)
    except InputError:
        raise
    except Exception as error:  # each reader has errors of its own for a damaged file
        raise InputError(f"Cannot read {path}: {describe(error)}") from error
    return ColumnReader(path.name, table, keys)


def _holds_text(series: pd.Series) -> bool:
    values = series.cat.categories if series.dtype == "category" else series
    return pd.api.types.infer_dtype(values) == "string"


def _without_codes(series: pd.Series, missing: tuple[str, ...] | None) -> pd.Series:
    """Among numbers, the word -999 also covers -999.0."""
    if not missing:
        return series
    codes = [float(word) for word in missing if re.fullmatch(r"-?\d+(\.\d+)?", word)]
    gaps = series.isin(codes if series.dtype.kind in "iuf" else missing)
    return series.mask(gaps) if gaps.any() else series
