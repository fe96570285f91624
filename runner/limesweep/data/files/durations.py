"""Durations and times of day, as pandas, Python and spreadsheets write them."""

import pandas as pd

from limesweep.data.files.cells import Cells, all_match, matching
from limesweep.errors import InputError

_DAYS_AND_CLOCK = r"^-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?$"
_CLOCK = r"(?i)^(\d+:[0-5]\d:[0-5]\d(\.\d+)?|([01]?\d|2[0-4]):[0-5]\d|\d\d?:\d\d(:\d\d)? ?[ap]m)$"
# pandas would misread others: "1,5 h" as 15 hours, "1-2 days" as -12, "5m" as minutes and 5 as nanoseconds.
_AMOUNTS = r"^-?(\d+(\.\d+)? ?[A-Za-z]+ ?)+$"
_MINUTES_OR_MONTHS = r"^-?[\d.]+ ?m$"


def are_durations(cells: Cells, *, varied: bool) -> bool:
    """Return whether each cell is a duration or a time of day.

    Args:
        cells: The column.
        varied: Whether it has too many values for categories. A few times of day are not quantities.
    """
    if not all_match(cells.values, f"{_DAYS_AND_CLOCK}|{_CLOCK}"):
        return False
    return varied or bool(matching(cells.values, _DAYS_AND_CLOCK).any())


def read_durations(cells: Cells) -> pd.Series:
    """Return each row's duration among `cells`. A time of day is the time since midnight."""
    values = cells.values
    two_parts = matching(values, r"^\d+:\d\d$")
    if two_parts.any() and matching(values, r"^\d+:\d\d:[\d.]+$").any():
        raise InputError(
            f"{cells.where} has {cells.first(two_parts)}, which could be hours or minutes beside times with "
            "seconds. Write every time as 0:45:30 is, or list the column under data.categorical."
        )
    is_clear = matching(values, rf"{_DAYS_AND_CLOCK}|{_AMOUNTS}|^-?\d+:\d\d:\d\d$|{_CLOCK}") | two_parts
    texts = values.to_pandas().astype(object).where(is_clear & ~matching(values, _MINUTES_OR_MONTHS), None)
    twelve_hours = matching(values, r"(?i)\d:\d\d ?[ap]m$")
    if twelve_hours.any():
        times = pd.to_datetime(texts[twelve_hours], format="mixed", errors="coerce")
        texts[twelve_hours] = times.dt.strftime("%H:%M:%S")
    texts[two_parts] += ":00"
    durations = pd.to_timedelta(texts, errors="coerce")
    strays = cells.present & durations.isna().to_numpy()
    if strays.any():
        raise cells.stray_error('durations with a unit, as "5 days" or "26:30:00"', strays)
    return durations.take(cells.places).reset_index(drop=True)
