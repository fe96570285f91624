"""Columns of text as numbers, booleans and dates. What can be read in two ways is refused."""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Literal, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from limesweep.data.dataset import MISSING_TEXTS
from limesweep.errors import InputError
from limesweep.text import listed

Mark = Literal[".", ","]
Texts: TypeAlias = pa.ChunkedArray

_NO_VALUE = r"(?i)^([-–—?.]+|n\.?/?a\.?|na[nt]|null|none|\\N|#[A-Z/0]+[!?])$"  # among numbers and dates only
_SPACES = " \u00a0\u202f\u2009"
_DECORATION = rf"[$€£¥₹][{_SPACES}]?|[{_SPACES}]?[$€£¥₹]|^\+|^'"
_GROUPING = {".": f"[,'’{_SPACES}]", ",": f"[.'’{_SPACES}]"}
_NUMBER = {
    mark: rf"(?i)^-?(((\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?|inf|infinity)$"
    for mark, group in _GROUPING.items()
}
_DATE_LIKE = (
    r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ,]+\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
)
_DAY_AND_TIME = r"^(.*?)(?:[ ,T]+(\d{1,2}:\d\d.*))?$"
_WITH_UNIT = rf"^(-?[\d.,]+)[{_SPACES}]([\pL°][\pL/²³.]*)$"
_MOST_UNITS = 3
_MOSTLY = 0.8
_MOST_MIXED_CATEGORIES = 12


def as_text(texts: Texts) -> pd.Series:
    return _without_gaps(texts).to_pandas()


def decimal_marks(columns: Iterable[Texts]) -> set[Mark]:
    """The marks that a file's unambiguous numbers use."""
    marks: set[Mark] = set()
    for texts in columns:
        if len(fitting := _fitting_marks(_undecorated(_present(texts[:1000])))) == 1:
            marks.update(fitting)
    return marks


def as_typed(
    texts: Texts, where: str, *, categorical: bool, marks: set[Mark], day_first: bool | None
) -> pd.Series:
    """Numbers, booleans or dates if every cell is one, else text."""
    given = _without_gaps(texts)
    if categorical and _distinct_only_as_text(given):
        return given.to_pandas()
    try:
        if not _has(given, "^0[xX]"):  # Arrow would read codes such as 0x1F as numbers
            return pc.cast(given, pa.int64()).to_pandas()
    except pa.ArrowInvalid:
        pass
    values = _present(texts)
    if _all(values, r"(?i)^(true|false)$") and values.null_count == given.null_count:
        flags = pc.equal(pc.utf8_lower(values), "true").to_pandas()
        return flags.where(flags.notna(), float("nan"))
    if categorical and not _all(given, r"^-?\d+([.,]\d+)?$"):
        return given.to_pandas()
    numbers = _undecorated(values)
    if fitting := _fitting_marks(numbers):
        return _as_numbers(numbers, fitting, marks, where)
    if categorical:
        return given.to_pandas()
    if _share(values, _DATE_LIKE) >= _MOSTLY and (dates := _as_dates(values, day_first, where)) is not None:
        return dates
    if (measures := _without_unit(values, where)) and (fitting := _fitting_marks(measures)):
        return _as_numbers(measures, fitting, marks, where)
    _refuse_stray_text(values, numbers, where)
    return given.to_pandas()


def _without_gaps(texts: Texts) -> Texts:
    return pc.if_else(pc.is_in(texts, pa.array(MISSING_TEXTS)), None, texts)


def _distinct_only_as_text(codes: Texts) -> bool:
    """Such as 01 and 001, 1.1 and 1.10, or two numbers with more digits than a float holds."""
    if not _all(codes, r"^-?\d+(\.\d+)?$"):
        return False
    distinct = pc.unique(pc.replace_substring_regex(codes, r"\.0+$", ""))
    return len(pc.unique(pc.cast(distinct, pa.float64()))) < len(distinct)


def _present(texts: Texts) -> Texts:
    return pc.if_else(pc.match_substring_regex(texts, _NO_VALUE), None, _without_gaps(texts))


def _all(texts: Texts, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _has(texts: Texts, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _share(texts: Texts, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0.0


def _undecorated(texts: Texts) -> Texts:
    """Without a spreadsheet's currency signs, percent signs and ways of writing a minus."""
    if not _has(texts, r"[^-\w.,]|-$"):
        return texts
    for pattern, plain in (
        (_DECORATION, ""),
        ("^[−–]", "-"),
        (r"^\((.+)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
        (f"[{_SPACES}]?%$", "e-2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, plain)
    return texts


def _fitting_marks(numbers: Texts) -> list[Mark]:
    marks: tuple[Mark, ...] = (".", ",")
    return [mark for mark in marks if _all(numbers, _NUMBER[mark])]


def _as_numbers(numbers: Texts, fitting: list[Mark], used: set[Mark], where: str) -> pd.Series:
    mark = min(fitting, key=lambda candidate: candidate not in used)
    # 1.234 is in doubt only in a file that has decimal commas somewhere.
    doubtful = "[.,]" if "," in used else ","
    if len(fitting) == 2 and len(used) != 1 and _has(numbers, doubtful):
        row_id = pc.index(pc.match_substring_regex(numbers, doubtful), True).as_py()
        raise InputError(
            f"{where} has {numbers[row_id].as_py()!r} at row_id {row_id}, where the mark could be for "
            'decimals or thousands. Set data.decimal = "," or ".".'
        )
    plain = pc.replace_substring(pc.replace_substring_regex(numbers, _GROUPING[mark], ""), ",", ".")
    return pc.cast(plain, pa.float64()).to_pandas()


def _as_dates(values: Texts, day_first: bool | None, where: str) -> pd.Series | None:
    texts = values.to_pandas()
    readings = [dates.dt.tz_localize(None) for dates in _date_readings(texts, day_first)]
    complete = [dates for dates in readings if dates.count() == texts.count()]
    if len(complete) > 1 and not complete[0].equals(complete[1]):
        row_id = ((complete[0] != complete[1]) & texts.notna()).idxmax()
        raise InputError(
            f"{where} has {texts[row_id]!r} at row_id {row_id}, where the day or the month could come first. "
            "Set data.day_first = true or false."
        )
    if complete:
        return complete[0]
    best = max(readings, key=pd.Series.count)
    if best.count() < _MOSTLY * texts.count():
        return None
    row_id = (best.isna() & texts.notna()).idxmax()
    raise InputError(_stray(where, "dates", texts[row_id], row_id))


def _date_readings(texts: pd.Series, day_first: bool | None) -> list[pd.Series]:
    read = partial(pd.to_datetime, errors="coerce", utc=True)
    if texts.dropna().iloc[0][:4].isdigit():
        return [read(texts, format="ISO8601")]
    # Spreadsheets write the time of day in many ways, and leave it out at midnight.
    parts = texts.str.extract(_DAY_AND_TIME)
    days, (places, clocks) = parts[0], pd.factorize(parts[1].fillna(""))
    times = (read("1970-01-01 " + clocks, format="mixed") - pd.Timestamp(0, tz="UTC").as_unit("us"))[places]
    return [read(days, format=layout) + times for layout in _day_layouts(days.dropna().iloc[0], day_first)]


def _day_layouts(example: str, day_first: bool | None) -> list[str]:
    orders = (False, True) if day_first is None else (day_first,)
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=order) for order in orders]
    # pandas guesses no layout with a two-digit year.
    short = [
        mark.join(("%d", "%m", "%y") if order else ("%m", "%d", "%y")) for order in orders for mark in "/.-"
    ]
    return [*filter(None, guesses), *short, "%d-%b-%y"]


def _without_unit(values: Texts, where: str) -> Texts | None:
    """Measurements such as "50.5 mm". A few values, such as "36 months" and "60 months", are categories."""
    if not _all(values, _WITH_UNIT) or pc.count_distinct(values).as_py() <= _MOST_MIXED_CATEGORIES:
        return None
    units = pc.unique(pc.drop_null(pc.replace_substring_regex(values, _WITH_UNIT, r"\2"))).to_pylist()
    if len(units) > _MOST_UNITS:
        return None  # such as addresses
    if len(units) > 1:
        raise InputError(
            f"{where} holds numbers in several units: {listed(units)}. "
            "Convert them, or list the column under data.categorical or data.drop."
        )
    return pc.replace_substring_regex(values, _WITH_UNIT, r"\1")


def _refuse_stray_text(values: Texts, numbers: Texts, where: str) -> None:
    """One slip in a column of measurements must not turn each measurement into a category."""
    is_number = max((pc.match_substring_regex(numbers, rule) for rule in _NUMBER.values()), key=_count_true)
    mostly = (pc.mean(is_number).as_py() or 0.0) >= _MOSTLY
    if mostly and pc.count_distinct(values).as_py() > _MOST_MIXED_CATEGORIES:
        row_id = pc.index(is_number, False).as_py()
        raise InputError(_stray(where, "numbers", values[row_id].as_py(), row_id))


def _count_true(flags: pa.ChunkedArray) -> int:
    return pc.sum(flags).as_py() or 0


def _stray(where: str, kind: str, text: str, row_id: int) -> str:
    return (
        f"{where} holds {kind}, but {text!r:.60} at row_id {row_id}. "
        "Correct or empty that cell, or list the column under data.categorical or data.drop."
    )
