"""An opened data file, whose columns are read when they are asked for: a dropped one may hold anything."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from limesweep.data.dataset import (
    MISSING_TEXTS,
    Column,
    ColumnFormat,
    Mark,
    Spellings,
    input_columns,
    text_of,
    tidy,
)
from limesweep.data.encode import TypedRows
from limesweep.data.files.cells import Cells
from limesweep.data.files.column_formats import (
    as_spelt_in,
    category_words,
    format_of,
    infer_format,
    is_varied,
    read_codes,
    read_column,
    tidying_loses_categories,
)
from limesweep.data.files.dates import numbers_as_dates, warn_of_serials
from limesweep.data.files.durations import are_durations, read_durations
from limesweep.data.files.numbers import Numbers, decimal_marks
from limesweep.data.files.opening import read_table
from limesweep.data.files.sheets import NO_HEADER, NUMBER, ROW_NAMES, Line, Sheet
from limesweep.data.files.typed import ISO_DAY, as_texts, with_gaps
from limesweep.data.series import NUMBERS, kind_of
from limesweep.data.tables import UsersTable
from limesweep.errors import InputError
from limesweep.spec.schema import FileSpec
from limesweep.text import did_you_mean, listed

# The texts that a ready model knows as categories of a column, or None if it cannot tell.
KnownCategories = Callable[[str], Collection[str] | None]


class ColumnReader:
    """Reads a table's columns by name.

    `columns` holds a Series for each column that came with a type, and `Cells` for each that is text still
    to be read. `formats` gains the format of each column that `read` has read. `row_names` is the column
    of R's row names, if there is one. `heading` is a text file's or workbook's `Sheet.heading`.

    Args:
        title: What messages call the table.
        table: A text file's or workbook's cells, or a table with types.
        keys: The keys of [data] that say how files are read.
    """

    def __init__(self, title: str, table: Sheet | pd.DataFrame, keys: FileSpec) -> None:
        self.title = title
        self.formats: dict[str, ColumnFormat] = {}
        self.row_names: str | None = None
        self.heading: dict[str, list[str]] = {}
        self._keys = keys
        self._missing = None if keys.missing is None else tuple(tidy(str(word)) for word in keys.missing)
        self._separator: str | None = None
        self._top: list[Line] = []
        self._is_typed = isinstance(table, pd.DataFrame)
        self.columns: dict[str, Any]
        if isinstance(table, pd.DataFrame):
            self.columns = {str(name): series for name, series in table.items()}
        else:
            self.columns = {
                name: Cells(texts, self._where(name), self._missing) for name, texts in table.columns.items()
            }
            self._separator = table.separator
            self._top = table.top
            self.heading = table.heading
            if table.has_row_names:
                self.row_names = ROW_NAMES

    def own_name(self, name: str) -> str:
        """Return the one column's name that differs from `name` only in letter case or outer spaces.

        Args:
            name: The name as a spec or another file has it. It is returned if no column fits, or several do.
        """
        if name in self.columns:
            return name
        matches = [own for own in self.columns if own.strip().casefold() == name.strip().casefold()]
        return matches[0] if len(matches) == 1 else name

    def rename_like(self, names: Collection[str]) -> None:
        """Give the columns another table's letter case.

        Args:
            names: The other table's column names.
        """
        new_names = {self.own_name(name): name for name in names if self.own_name(name) not in names}
        self.columns = {new_names.get(own, own): values for own, values in self.columns.items()}

    def require(self, key: str, name: str) -> None:
        """Refuse a name that no column has.

        Args:
            key: The spec's key or the option that gave the name.
            name: The name.
        """
        if name not in self.columns:
            hint = did_you_mean(name, self.columns) + self._header_hint(name)
            raise InputError(
                f"{key}: {self.title} has no column {name!r}.{hint} It has {listed(self.columns, 30)}."
            )

    def parse_text(self, names: Iterable[str]) -> None:
        """Have a typed table's text read as a text file's is, in the columns with these `names`."""
        for name in names:
            series = self.columns.get(name)
            if isinstance(series, pd.Series) and series.dtype != "category":
                self._as_cells(name, self._missing)

    def _as_cells(self, name: str, missing: tuple[str, ...] | None) -> None:
        if (texts := as_texts(self.columns[name])) is not None:
            self.columns[name] = Cells(texts, self._where(name), missing)

    def read_as_text(self, name: str) -> pd.Series:
        """Return a column without taking any of its text for numbers or dates, as suits an id.

        Args:
            name: The column's name.
        """
        cells = self.columns[name]
        if not isinstance(cells, Cells):
            return with_gaps(cells.rename(name), self._missing)
        return read_column(cells, ColumnFormat("text", missing=self._missing), set()).rename(name)

    def read(
        self,
        name: str,
        categorical: bool = False,
        known: KnownCategories | None = None,
        as_written: bool | None = None,
    ) -> pd.Series:
        """Return a column in the format that its own cells show, and keep that format in `formats`.

        Args:
            name: The column's name.
            categorical: Whether the user has listed it as categories.
            known: Gives the categories that a ready model knows.
            as_written: Whether `data.as_written` lists it, or None if that key is not set.
        """
        if self._is_listed(name, self._keys.dates + self._keys.durations):
            self.parse_text([name])
        cells = self.columns[name]
        form: ColumnFormat | None
        if isinstance(cells, Cells):
            form, series = self._inferred(name, categorical, known, as_written)
        else:
            form, series = self._typed_format(cells), cells
        series = with_gaps(series.rename(name), self._missing)
        if isinstance(cells, Cells) and not series.count():  # which shows no format, and is NaN to pandas
            return series.astype(float)
        if kind_of(series) in NUMBERS:
            if self._is_listed(name, self._keys.dates):
                form, series = (
                    ColumnFormat("date", missing=self._missing),
                    numbers_as_dates(series, self._where(name)),
                )
            elif self._is_listed(name, self._keys.durations):
                raise InputError(
                    f"{self._where(name)} is listed under data.durations, but holds plain numbers."
                )
            elif isinstance(cells, Cells) and not categorical:
                warn_of_serials(series, cells.where)
        if form is not None:
            self.formats[name] = form
        return series

    def _inferred(
        self, name: str, categorical: bool, known: KnownCategories | None, as_written: bool | None
    ) -> tuple[ColumnFormat, pd.Series]:
        cells = self.columns[name]
        durations = ColumnFormat("duration", missing=self._missing)
        if self._is_listed(name, self._keys.durations):
            return durations, read_durations(cells)
        if not as_written:
            if inferred := infer_format(cells, self._marks, self._keys.day_first, categorical=categorical):
                return replace(inferred[0], as_written=as_written), inferred[1]
            # A ready model may have been fitted on the text.
            if known is None and not categorical and are_durations(cells, varied=is_varied(cells)):
                return durations, read_durations(cells)
        if self._is_listed(name, self._keys.dates):
            form = ColumnFormat("date", day_first=self._keys.day_first, missing=self._missing)
        else:
            form = self._text_format(cells, known(name) if known else None, as_written)
        return form, read_column(cells, form, set())

    def _typed_format(self, series: pd.Series) -> ColumnFormat | None:
        """Return a format for a typed column, if one is needed to take `data.missing` to other files."""
        if not self._missing:
            return None
        kind = kind_of(series.cat.categories if series.dtype == "category" else series)
        if kind in NUMBERS:
            return ColumnFormat("number", missing=self._missing)
        if kind in ("datetime64", "datetime", "date") and any(map(ISO_DAY.match, self._missing)):
            return ColumnFormat("date", missing=self._missing)
        return ColumnFormat("text", missing=self._missing, as_written=True) if kind == "string" else None

    def _is_listed(self, name: str, names: list[str]) -> bool:
        return name in map(self.own_name, names)

    def read_like(self, column: Column, trained_marks: set[Mark]) -> pd.Series:
        """Return a column, read as the training data's was.

        Args:
            column: The training data's column of that name.
            trained_marks: All the decimal marks of the training data.
        """
        name = column.name
        if not isinstance(self.columns[name], Cells) and (column.format or column.categories is None):
            self._as_cells(name, column.format.missing if column.format else self._missing)
        cells = self.columns[name]
        form = format_of(column)
        if form is None:
            return self.read(name, categorical=True)
        if not isinstance(cells, Cells):
            series = self.read(name, categorical=True)
        elif column.is_date and self._is_listed(name, self._keys.dates) and Numbers(cells).marks:
            series = self.read(name)
        elif form.kind == "text":
            series = read_column(cells, form, set())
            if form.as_written:
                series = as_spelt_in(column, series)
        elif column.categories is not None:
            series = read_codes(cells, form)
        elif form.decimal is None:
            day_first = self._keys.day_first if form.day_first is None else form.day_first
            series = read_column(cells, replace(form, day_first=day_first), self._marks)
        else:
            marks = {form.decimal, *(self._own_marks - trained_marks)}
            series = read_column(cells, form, marks, "Write this file's numbers as the training file's are.")
        return with_gaps(series.rename(name), form.missing)

    def read_features(self, columns: tuple[Column, ...]) -> TypedRows:
        """Return the columns that the training data has, each read as it was there.

        Args:
            columns: The training data's features.
        """
        inputs = input_columns(columns)
        self.rename_like({column.name for column in inputs})
        if absent := [column.name for column in inputs if column.name not in self.columns]:
            raise InputError(
                f"Columns of the training data are missing from {self.title}: {listed(absent)}."
                + self._header_hint(absent[0])
            )
        marks = {column.format.decimal for column in inputs if column.format and column.format.decimal}
        features = {column.name: self.read_like(column, marks) for column in inputs}
        spellings = {
            column.name: self.spellings(features[column.name])
            for column in columns
            if column.categories is not None and not column.dummies
        }
        frame = pd.DataFrame(features, copy=False)
        # Text is read as the training data's was, but a typed file's numbers have a width of their own.
        given = UsersTable(frame, list(range(len(inputs)))) if self._is_typed else None
        return TypedRows(self.title, frame, spellings=spellings, given=given)

    def spellings(self, series: pd.Series) -> Spellings:
        """Return the file's own texts for each category that is not always written as it is shown.

        Args:
            series: A column of categories that this reader has read.
        """
        cells = self.columns[series.name]
        if not isinstance(cells, Cells):
            return ()
        row_of_text = np.empty(len(cells.written), np.int64)
        row_of_text[cells.places] = np.arange(len(series))
        values = series.iloc[row_of_text].reset_index(drop=True).dropna()
        texts = cells.written.take(values.index.to_numpy()).to_pylist()
        pairs = list(zip(map(text_of, values), texts, strict=True))
        respelt = {category for category, text in pairs if category != text}
        return tuple((category, text) for category, text in pairs if category in respelt)

    def _text_format(
        self, cells: Cells, known: Collection[str] | None, as_written: bool | None
    ) -> ColumnFormat:
        if known and tidying_loses_categories(cells, known):
            as_written = True
        if self._is_typed and not known:  # it has nulls, so no word has to stand for one
            known = [word for word in cells.tidied.to_pylist() if word and word in MISSING_TEXTS]
        words = category_words(cells, known) if self._missing is None else ()
        return ColumnFormat("text", missing=self._missing, words=words, as_written=as_written)

    def _header_hint(self, name: str) -> str:
        """Return advice for a table that lacks the column `name`."""
        for number, cells in self._top if self._keys.header else ():
            if name.casefold() in (tidy(cell).casefold() for cell in cells):
                return (
                    f" Line {number} has that name. If it is the header, set data.header_line = {number} "
                    f"(--header-line {number})."
                )
        has_numbers_for_names = any(NUMBER.fullmatch(name) for name in self.columns)
        return f" {NO_HEADER}" if has_numbers_for_names else ""

    def _where(self, name: str) -> str:
        return f"Column {name!r} of {self.title}"

    @cached_property
    def _own_marks(self) -> set[Mark]:
        """The decimal marks that the table's unambiguous numbers show."""
        columns = [cells for cells in self.columns.values() if isinstance(cells, Cells)]
        # These casts are most of a large file's time. Before Python 3.12, threads would take turns at
        # `Cells.plain`, so it is filled in from here.
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            casts = pool.map(lambda cells: cells.cast(cells.texts), columns)
            for cells, numbers in zip(columns, casts, strict=True):
                cells.plain = numbers
        return decimal_marks(columns)

    @property
    def _marks(self) -> set[Mark]:
        """The decimal marks that the table may use."""
        if self._keys.decimal:
            return {self._keys.decimal}
        if not self._own_marks and self._separator == ";":  # the separator where the comma is for decimals
            return {".", ","}
        return self._own_marks


def open_file(path: Path, keys: FileSpec) -> ColumnReader:
    """Open the data file at `path`, as the `keys` of [data] say."""
    return ColumnReader(path.name, read_table(path, keys), keys)
