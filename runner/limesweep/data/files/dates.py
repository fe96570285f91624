"""Dates and times as people write them."""

import re
from datetime import tzinfo
from functools import cache, partial

import pandas as pd
import pyarrow.compute as pc

from limesweep.data.files.cells import Cells, all_match, matching
from limesweep.errors import InputError, warn
from limesweep.records import Bools

_DATE_LIKE = (
    r"^(\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ,]+\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
)
_DAY_AND_TIME = r"^(.*?)(?:[ ,T]+(\d{1,2}:\d\d.*))?$"
_OFFSET = r":\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? ?(?P<offset>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y", "%b %d %Y", "%B %d %Y")
_LAYOUTS = {True: ("%d %m %Y", "%d %m %y", *_ANY_ORDER), False: ("%m %d %Y", "%m %d %y", *_ANY_ORDER)}
_DATE_NAME = re.compile(
    r"(?i)(?<!up)(?<!candi)date|datum|stamp|birth|created|updated|opened|closed|(^|[\W_])(day|time|dob|at|on)$"
)
_SERIALS = (10_000, 60_000)  # a spreadsheet's numbers for the years 1927 to 2064

_read = partial(pd.to_datetime, errors="coerce", utc=True)


def look_like_dates(cells: Cells) -> Bools:
    """Return for each distinct text whether it begins as a date does.

    Args:
        cells: The column.
    """
    return matching(cells.values, _DATE_LIKE)


class Dates:
    """A column's distinct texts, taken for dates. `is_date` says which of them can be read as one.

    Args:
        cells: The column.
        day_first: Whether the day comes before the month, or None if that is still to be found.
    """

    def __init__(self, cells: Cells, day_first: bool | None) -> None:
        self._cells = cells
        self._known_order = day_first is not None
        orders = (True, False) if day_first is None else (day_first,)
        self._readings = _readings(cells.values.to_pandas(), orders)
        self._best = max(self._readings.values(), key=pd.Series.count)
        self.is_date: Bools = self._best.notna().to_numpy()

    def are_versions(self) -> bool:
        """Return whether the texts are versions, such as 1.13.20. Those that could be dates are refused.

        Dotted dates have the day first, and a leading zero gives them away.
        """
        cells = self._cells
        if self._known_order or not all_match(cells.values, r"^\d\d?\.\d\d?\.\d{1,3}$"):
            return False
        if matching(cells.values, r"(^|\.)0\d").any():
            return False
        if self._readings[True].count() < cells.present.sum():
            return True
        raise InputError(
            f"{cells.where} has {cells.first(cells.present)}, which could be a date or a version. "
            "Set data.day_first = true (--day-first), or list the column under data.categorical."
        )

    def day_first(self) -> bool | None:
        """Return whether the day comes first, or None if it does not matter.

        Raises:
            InputError: A cell is no date, or either order fits and they give different dates.
        """
        cells = self._cells
        strays = cells.present & ~self.is_date
        if strays.any():
            kind = "dates"
            if self._known_order:
                kind += ", day first" if True in self._readings else ", month first"
            raise cells.stray_error(kind, strays)
        complete = [order for order, dates in self._readings.items() if dates.count() == self._best.count()]
        if len(complete) == 1:
            return complete[0]
        differ = (self._readings[True] != self._readings[False]).to_numpy() & cells.present
        if differ.any():
            raise InputError(
                f"{cells.where} has {cells.first(differ)}, where the day or the month could come first. "
                "Set data.day_first = true or false (--day-first or --month-first)."
            )
        return None

    def read(self) -> pd.Series:
        """Return each row's date or time."""
        order = self.day_first()
        dates = self._best if order is None else self._readings[order]
        years = dates.dt.year
        two_digits = ~matching(self._cells.values, r"\d{4}")
        late = two_digits & (years >= 2060).to_numpy()
        early = two_digits & (years < 1980).to_numpy()
        if late.any() and early.any():
            raise InputError(
                f"{self._cells.where} has {self._cells.first(late)}, whose century is in doubt. "
                "Save the dates with years of four digits."
            )
        return dates.dt.tz_convert(self._zone).take(self._cells.places).reset_index(drop=True)

    @property
    def _zone(self) -> tzinfo | str | None:
        """The offset that all times have, or UTC if they have several. None if they have none."""
        matches = pc.extract_regex(self._cells.values, _OFFSET).drop_null()
        offsets = matches.field("offset").unique().to_pylist()
        if len(offsets) != 1:
            return "UTC" if offsets else None
        return pd.Timestamp(f"1970-01-01 00:00 {offsets[0]}").tzinfo


def numbers_as_dates(numbers: pd.Series, where: str) -> pd.Series:
    """Return the dates that numbers stand for: 20240131, or a spreadsheet's serial number for it, 45322.

    Args:
        numbers: The column.
        where: What a message calls it.
    """
    numbers = numbers.astype(float)
    is_serial = numbers.between(61, 2_958_466)  # from March 1900, as spreadsheets give that year a leap day
    milliseconds = ((numbers.where(is_serial) - 25_569) * 86_400_000).round()
    dates = pd.Series(milliseconds.to_numpy().astype("datetime64[ms]"), numbers.index, name=numbers.name)
    digits = numbers[numbers.between(1e7, 1e8) & (numbers % 1 == 0)].astype(int).astype(str)
    dates = dates.fillna(pd.to_datetime(digits, format="%Y%m%d", errors="coerce").astype(dates.dtype))
    strays = numbers.notna() & dates.isna()
    if strays.any():
        raise InputError(
            f"{where} is listed under data.dates, but {numbers[strays].iloc[0]:.15g} at row_id "
            f"{strays.idxmax()} is neither a date such as 20240131 nor a serial number such as 45322."
        )
    return dates.astype("datetime64[us]")


def warn_of_serials(numbers: pd.Series, where: str) -> None:
    """Warn if a column's name and range suggest a spreadsheet's serial numbers for dates.

    Args:
        numbers: The column, under its name.
        where: What the warning calls it.
    """
    if _DATE_NAME.search(str(numbers.name)) and _SERIALS[0] <= numbers.min() <= numbers.max() <= _SERIALS[1]:
        warn(
            f"{where} is read as plain numbers, such as {numbers.dropna().iloc[0]}. If these are a "
            "spreadsheet's serial numbers for dates, list the column under data.dates (--dates)."
        )


def _readings(texts: pd.Series, orders: tuple[bool, ...]) -> dict[bool, pd.Series]:
    """Return the texts as times in UTC, with NaT where they are none, for each value of `day_first`."""
    iso = _read(texts.where(texts.str.match(r"\d{4}([-/.])\d\d?[-/.]\d", na=False)), format="ISO8601")
    iso = iso.astype("datetime64[us, UTC]")
    others = texts[texts.notna() & iso.isna()]
    if others.empty:
        return dict.fromkeys(orders, iso)
    # Spreadsheets write the time of day in many ways, and leave it out at midnight.
    parts = others.str.extract(_DAY_AND_TIME)
    days = parts[0].str.replace(r"[-/., 年月日]+", " ", regex=True).str.strip()
    places, clocks = pd.factorize(parts[1].fillna(""))
    times = (_read("1970-01-01 " + clocks, format="mixed") - pd.Timestamp(0, tz="UTC").as_unit("us"))[places]
    day_places, distinct_days = pd.factorize(days)

    @cache
    def laid_out(layout: str) -> pd.Series:
        dates = pd.Series(_read(distinct_days, format=layout)[day_places], others.index)
        return (dates + times).astype(iso.dtype)

    readings = dict.fromkeys(orders, iso)
    for order in orders:
        for layout in _LAYOUTS[order]:
            if readings[order].count() < texts.count():
                readings[order] = readings[order].fillna(laid_out(layout))
    return readings
