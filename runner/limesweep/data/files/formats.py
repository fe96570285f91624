"""Finding a column's format in the training file, and reading any file's column by it.

What can be read in two ways is refused.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import MISSING_TEXTS, Column, ColumnFormat, Mark, tidy
from limesweep.data.files.cells import Cells, all_match, without
from limesweep.data.files.dates import Dates, look_like_dates
from limesweep.data.files.numbers import Numbers, merge_as_numbers, read_plain
from limesweep.errors import InputError

_MOST_UNITS = 3  # more are such as street names
_MOSTLY = 0.8
_MOST_MIXED_CATEGORIES = 12
_FEWEST_MEASUREMENTS = 5
_SET_DECIMAL = 'Set data.decimal = "," or ".".'


def infer_format(
    cells: Cells, marks: set[Mark], day_first: bool | None, *, categorical: bool
) -> tuple[ColumnFormat, pd.Series | None]:
    """Numbers, booleans or dates if every cell is one, else text. Returns the values too, unless text.

    `marks` are the decimal marks that the file uses.
    """
    text = ColumnFormat("text", missing=cells.missing)
    if categorical and not all_match(cells.given, r"(?i)^(true|false|\+\d+|-?\d+([.,]\d+)?)$"):
        return text, None
    if categorical and merge_as_numbers(cells.given):
        return text, None
    if (plain := read_plain(cells, marks)) is not None:
        if plain.isna().all():
            return text, None
        mark = next(iter(marks)) if len(marks) == 1 else "." if (plain % 1).any() else None
        return replace(text, kind="number", decimal=mark), plain
    if all_match(cells.given, r"(?i)^(true|false)$"):
        flags = replace(text, kind="boolean")
        return flags, read_codes(cells, flags)
    if not cells.present.any():
        return text, None
    numbers = Numbers(cells)
    # "36 months" and "60 months" are categories. In a short file, values that never repeat are not.
    n_distinct, n_rows = cells.present.sum(), cells.present[cells.places].sum()
    varied = n_distinct > _MOST_MIXED_CATEGORIES or (
        n_distinct >= _FEWEST_MEASUREMENTS and n_distinct == n_rows
    )
    measured = varied and len(numbers.units) <= _MOST_UNITS
    if numbers.marks and (not numbers.has_unit.any() or (measured and numbers.has_unit[cells.present].all())):
        numbers.check_units(numbers.units)
        mark = numbers.mark(marks, _SET_DECIMAL)
        return replace(text, kind="number", decimal=mark, units=numbers.units), numbers.read(mark)
    if categorical:
        return text, None
    bare = numbers.is_number & ~numbers.has_unit
    if (date_like := look_like_dates(cells)).any() and cells.share(date_like | bare) >= _MOSTLY:
        dates = Dates(cells, day_first)
        # Numbers among dates are a spreadsheet's serials.
        dated = cells.share(dates.is_date) >= _MOSTLY or (varied and cells.share(dates.is_date | bare) == 1)
        if dated and cells.share(bare) < _MOSTLY and not dates.are_versions:
            return replace(text, kind="date", day_first=dates.day_first), dates.read()
    # One slip in a column of measurements must not turn each measurement into a category.
    for usual in (bare, numbers.has_unit) if measured else (bare,):
        if varied and cells.share(usual) >= _MOSTLY and (stray := cells.present & ~usual).any():
            raise InputError(cells.stray("numbers" if usual is bare else "numbers with a unit", stray))
    return text, None


def category_words(cells: Cells, known: Collection[str] | None) -> tuple[str, ...]:
    """The words such as NA and None that are categories in a column of text.

    `known` are a ready model's categories. Without them, the words are categories if the column has
    several spellings of missing, since these then seem to mean different things.
    """
    if known is not None:
        return tuple(word for word in MISSING_TEXTS if word in known)
    found = sorted(set(cells.distinct.filter(cells.given.is_null()).to_pylist()))
    return tuple(filter(None, found)) if len(found) > 1 else ()


def tidying_loses_categories(cells: Cells, known: Collection[str]) -> bool:
    """Whether a ready model tells "a" from "a ", or " NA" from a missing value, and the file has these."""
    tidied = [(tidy(text), text) for text in cells.written.to_pylist() if text in known]
    return len(dict(tidied)) < len(tidied) or any(
        own != text and own in MISSING_TEXTS for own, text in tidied
    )


def format_of(column: Column) -> ColumnFormat | None:
    """For training data that came with types, it is what the values show. None if there are no values."""
    if column.format is not None:
        return column.format
    if column.categories is None:
        return ColumnFormat("date" if column.is_date else "number" if column.dtype == "float64" else "text")
    kinds = {type(value) for value in column.values if value is not None}
    if kinds and kinds <= {bool, int, float}:
        return ColumnFormat("boolean" if bool in kinds else "number")
    words = tuple(word for word in MISSING_TEXTS if word in column.codes)
    untidy = any(text != tidy(text) for text in column.codes if text)
    return ColumnFormat("text", words=words, as_written=untidy) if kinds else None


def read_column(cells: Cells, form: ColumnFormat, marks: set[Mark], advice: str = _SET_DECIMAL) -> pd.Series:
    if form.kind == "date":
        return Dates(cells, form.day_first).read()
    if form.kind == "boolean":
        return read_codes(cells, form)
    if form.kind == "text":
        return _texts(cells, form).take(cells.places).to_pandas()
    if "%" not in form.units and (plain := read_plain(cells, marks)) is not None:
        return plain
    numbers = Numbers(cells)
    mark = numbers.mark(marks, advice)
    numbers.check_units(form.units)
    return numbers.read(mark)


def _texts(cells: Cells, form: ColumnFormat) -> pa.Array:
    texts = cells.written if form.as_written else cells.distinct
    if form.missing is None:
        return without(texts, [word for word in MISSING_TEXTS if word not in form.words])
    return pc.if_else(without(cells.distinct, ["", *form.missing]).is_null(), None, texts)


def read_codes(cells: Cells, form: ColumnFormat) -> pd.Series:
    """Categories that are numbers or booleans. Any other text is a category of its own."""

    def value(text: str | None) -> Any:
        if text is None:
            return float("nan")
        if re.fullmatch(r"[-+]?\d+", text):
            return int(text)
        if re.fullmatch(rf"-?\d+[.{form.decimal or ''}]\d+", text):
            return float(text.replace(",", "."))
        return {"true": True, "false": False}.get(text.lower(), text)

    values = pd.Series(list(map(value, cells.given.to_pylist())))
    return values.take(cells.places).reset_index(drop=True)


def as_spelt_in(column: Column, series: pd.Series) -> pd.Series:
    """For text that is left as written: "Private" is the training data's " Private", if it has no other."""
    trained = {tidy(text): text for text in column.codes if text}
    unseen = (text for text in series.dropna().unique() if text not in column.codes)
    spellings = {text: trained[tidy(text)] for text in unseen if tidy(text) in trained}
    return series.replace(spellings) if spellings else series
