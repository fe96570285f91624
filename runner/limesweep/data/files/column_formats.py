"""Finding a column's format in the training file, and reading any file's column by it.

What can be read in two ways is refused.
"""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import MISSING_TEXTS, Column, ColumnFormat, Mark, tidy
from limesweep.data.files.cells import Cells, all_match, matching, without
from limesweep.data.files.dates import Dates, look_like_dates
from limesweep.data.files.durations import read_durations
from limesweep.data.files.numbers import Numbers, merge_as_numbers, read_plain
from limesweep.data.series import kind_of
from limesweep.records import Bools
from limesweep.text import listed

_MOST_UNITS = 3  # more are such as street names
_MOSTLY = 0.8
_MOST_MIXED_CATEGORIES = 12
_FEWEST_MEASUREMENTS = 5
_BOOLEAN = r"(?i)^(true|false)$"
_CODE = r"(?i)^(true|false|\+\d+|-?\d+([.,]\d+)?)$"  # a category that is not text
_SET_DECIMAL = 'Set data.decimal = "," or "." (--decimal).'
MOST_CATEGORIES = 50
_QUANTITY = r"^[^\pL\d]*\d[^\pL]*(\pL{1,8}[^\pL]*){0,2}$"  # such as 12kg, 45:30, 2024-Q1 and 5 ft 3 in


def infer_format(
    cells: Cells, marks: set[Mark], day_first: bool | None, *, categorical: bool
) -> tuple[ColumnFormat, pd.Series] | None:
    """Return the format and values of a column of numbers, booleans or dates, or None if it is text.

    Args:
        cells: A column of the training file.
        marks: The decimal marks that the file uses.
        day_first: The order of day and month, if the user has given it.
        categorical: Whether the user has listed the column as categories.
    """
    if categorical and (not all_match(cells.given, _CODE) or merge_as_numbers(cells.given)):
        return None
    plain = read_plain(cells, marks)
    if plain is not None:
        if plain.isna().all():
            return None
        return ColumnFormat("number", decimal=_plain_mark(plain, marks), missing=cells.missing), plain
    if all_match(cells.given, _BOOLEAN):
        form = ColumnFormat("boolean", missing=cells.missing)
        return form, read_codes(cells, form)
    if not cells.present.any():
        return None
    numbers = Numbers(cells)
    all_measurements = _may_be_measurements(cells, numbers) and numbers.has_unit[cells.present].all()
    if numbers.marks and (all_measurements or not numbers.has_unit.any()):
        numbers.check_units(numbers.units)
        mark = numbers.mark(marks, _SET_DECIMAL)
        form = ColumnFormat("number", decimal=mark, units=numbers.units, missing=cells.missing)
        return form, numbers.read(mark)
    if categorical:
        return None
    bare_numbers = numbers.is_number & ~numbers.has_unit
    dates = _as_dates(cells, bare_numbers, day_first)
    if dates is not None:
        return ColumnFormat("date", day_first=dates.day_first(), missing=cells.missing), dates.read()
    if is_varied(cells):
        _refuse_strays(cells, bare_numbers, "numbers")
    if _may_be_measurements(cells, numbers):
        _refuse_strays(cells, numbers.has_unit, "numbers with a unit")
    return None


def _plain_mark(plain: pd.Series, marks: set[Mark]) -> Mark | None:
    if len(marks) == 1:
        return next(iter(marks))
    return "." if (plain % 1).any() else None


def is_varied(cells: Cells) -> bool:
    """Return whether `cells` have too many values for categories such as "36 months" and "60 months"."""
    n_distinct = cells.present.sum()
    if n_distinct > _MOST_MIXED_CATEGORIES:
        return True
    never_repeat = n_distinct == cells.present[cells.places].sum()
    return bool(never_repeat and n_distinct >= _FEWEST_MEASUREMENTS)


def _may_be_measurements(cells: Cells, numbers: Numbers) -> bool:
    return is_varied(cells) and len(numbers.units) <= _MOST_UNITS


def _as_dates(cells: Cells, bare_numbers: Bools, day_first: bool | None) -> Dates | None:
    """Return the column as dates, if most cells are. Numbers among them are a spreadsheet's serials."""
    date_like = look_like_dates(cells)
    if not date_like.any() or cells.share(date_like | bare_numbers) < _MOSTLY:
        return None
    if cells.share(bare_numbers) >= _MOSTLY:
        return None
    dates = Dates(cells, day_first)
    mostly_dates = cells.share(dates.is_date) >= _MOSTLY
    dates_and_serials = is_varied(cells) and cells.share(dates.is_date | bare_numbers) == 1
    if (mostly_dates or dates_and_serials) and not dates.are_versions():
        return dates
    return None


def _refuse_strays(cells: Cells, usual: Bools, kind: str) -> None:
    """Refuse a few slips in a column of measurements, which would turn each measurement into a category."""
    strays = cells.present & ~usual
    # One text, such as a detection limit, may fill any share of the rows.
    many = usual.sum() > MOST_CATEGORIES and usual.sum() >= _MOSTLY * cells.present.sum()
    if strays.any() and (many or cells.share(usual) >= _MOSTLY):
        raise cells.stray_error(kind, strays)


def unread_quantities(series: pd.Series) -> str | None:
    """Return what to tell the user if a `series` of text has many values that look like quantities."""
    if series.dtype.kind != "O" or series.dtype == "category" or kind_of(series) not in ("string", "time"):
        return None
    texts = pa.array(map(str, series.dropna().unique()), pa.string())
    quantities = texts.filter(matching(texts, _QUANTITY))
    if len(quantities) <= MOST_CATEGORIES or len(quantities) < _MOSTLY * len(texts):
        return None
    return (
        f"Column {series.name!r} is read as {len(texts):,} categories, though values such as "
        f"{listed(quantities[:2].to_pylist())} look like quantities. Save them as plain numbers or dates, "
        "or list the column under data.durations if it holds times, or data.categorical if it holds codes."
    )


def category_words(cells: Cells, known: Collection[str] | None) -> tuple[str, ...]:
    """Return the words such as NA and None that are categories in a column of text.

    Without a model to ask, they are categories if the column has several spellings of missing, since these
    then seem to mean different things.

    Args:
        cells: The column.
        known: A ready model's categories, or None if there is no model or it does not say.
    """
    if known is not None:
        return tuple(word for word in MISSING_TEXTS if word in known)
    found = sorted(set(cells.tidied.filter(cells.given.is_null()).to_pylist()))
    return tuple(word for word in found if word) if len(found) > 1 else ()


def tidying_loses_categories(cells: Cells, known: Collection[str]) -> bool:
    """Return whether a ready model tells "a" from "a ", or " NA" from a gap, and the file has these.

    Args:
        cells: The column.
        known: The model's categories.
    """
    texts = [text for text in cells.written.to_pylist() if text in known]
    some_merge = len({tidy(text) for text in texts}) < len(texts)
    return some_merge or any(tidy(text) != text and tidy(text) in MISSING_TEXTS for text in texts)


def format_of(column: Column) -> ColumnFormat | None:
    """Return the format in which to read a column of new rows, or None if training had no value in it.

    Args:
        column: The training data's column. If it came with types, the format is what its values show.
    """
    if column.format is not None:
        return column.format
    if column.is_date:
        return ColumnFormat("date")
    if column.categories is None:
        return ColumnFormat("number" if column.dtype == "float64" else "duration")
    kinds = column.value_types
    if not kinds:
        return None
    if kinds <= {bool, int, float}:
        return ColumnFormat("boolean" if bool in kinds else "number")
    words = tuple(word for word in MISSING_TEXTS if word in column.codes)
    untidy = any(text != tidy(text) for text in column.codes if text)
    return ColumnFormat("text", words=words, as_written=untidy)


def read_column(cells: Cells, form: ColumnFormat, marks: set[Mark], advice: str = _SET_DECIMAL) -> pd.Series:
    """Return each row's value, read in a known format.

    Args:
        cells: The column.
        form: The format.
        marks: The decimal marks that the file uses.
        advice: What to tell the user if a decimal mark is in doubt.
    """
    if form.kind == "date":
        return Dates(cells, form.day_first).read()
    if form.kind == "duration":
        return read_durations(cells)
    if form.kind == "boolean":
        return read_codes(cells, form)
    if form.kind == "text":
        return _texts(cells, form).take(cells.places).to_pandas()
    plain = None if "%" in form.units else read_plain(cells, marks)
    if plain is not None:
        return plain
    numbers = Numbers(cells)
    mark = numbers.mark(marks, advice)
    numbers.check_units(form.units)
    return numbers.read(mark)


def _texts(cells: Cells, form: ColumnFormat) -> pa.Array:
    texts = cells.written if form.as_written else cells.tidied
    if form.missing is None:
        return without(texts, [word for word in MISSING_TEXTS if word not in form.words])
    return pc.if_else(without(cells.tidied, ["", *form.missing]).is_null(), None, texts)


def read_codes(cells: Cells, form: ColumnFormat) -> pd.Series:
    """Return each row's category as a number or a boolean. Any other text stays text.

    Args:
        cells: The column.
        form: Its format, which gives the decimal mark.
    """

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
    """Return new rows' text as training spells it: "Private" as " Private", if it has only that.

    Args:
        column: The training data's column, whose text was left as written.
        series: The new rows' text.
    """
    trained = {tidy(text): text for text in column.codes if text}
    unseen = (text for text in series.dropna().unique() if text not in column.codes)
    spellings = {text: trained[tidy(text)] for text in unseen if tidy(text) in trained}
    return series.replace(spellings) if spellings else series
