"""Rows' own values in words, as `utilisation=77`, for the methods that weigh a value and not its bin."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from limesweep.data.dataset import SECONDS_A_DAY, Column, text_of
from limesweep.records import Floats, Ints

_MISSING = "missing"


def own_conditions(columns: Sequence[Column], numbers: Sequence[int], rows: Floats) -> tuple[Ints, list[str]]:
    """One feature's condition for each row. A group's is its columns', as `late_1=0, late_2=3`.

    Args:
        columns: All of the encoded columns.
        numbers: The numbers of the feature's columns.
        rows: The encoded rows, with every column.

    Returns:
        Each row's place among the texts, and the texts.
    """
    codes, texts = _conditions(columns[numbers[0]], rows[:, numbers[0]])
    for number in numbers[1:]:
        more_codes, more = _conditions(columns[number], rows[:, number])
        pairs, codes = np.unique(codes * len(more) + more_codes, return_inverse=True)
        texts = [f"{texts[pair // len(more)]}, {more[pair % len(more)]}" for pair in pairs.tolist()]
    return codes, texts


def _conditions(column: Column, values: Floats) -> tuple[Ints, list[str]]:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, [f"{column.name}={text}" for text in value_texts(column, distinct.tolist())]


def value_texts(column: Column, values: Sequence[float]) -> list[str]:
    """Encoded `values` of `column` as people write them. A number keeps 7 digits, or else 2 decimals."""
    if column.categories is not None:
        categories = (None if math.isnan(code) else column.categories[int(code)] for code in values)
        return [_MISSING if category is None else category for category in categories]
    if column.dtype.startswith(("datetime", "timedelta")):
        return [_MISSING if math.isnan(days) else _time_text(column, days) for days in values]
    return [f"{value + 0.0:.7g}" if -1e5 < value < 1e5 else _large_text(value) for value in values]


def _large_text(value: float) -> str:
    return _MISSING if math.isnan(value) else text_of(round(value, 2))


def _time_text(column: Column, days: float) -> str:
    milliseconds = round(days * SECONDS_A_DAY * 1000)  # finer digits are the rounding of `days`
    if not column.is_date:
        return str(pd.Timedelta(np.timedelta64(milliseconds, "ms"))).removesuffix(" 00:00:00")
    time = pd.Timestamp(np.datetime64(milliseconds, "ms"))
    zone = getattr(pd.api.types.pandas_dtype(column.dtype), "tz", None)
    return text_of(time if zone is None else time.tz_localize("UTC").tz_convert(zone))
