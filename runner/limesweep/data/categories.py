"""The values of categories as JSON and back, so that stored data never needs a pickle."""

import datetime
from typing import Any

import numpy as np
import pandas as pd


def to_json(value: Any) -> Any:
    """Return a category in a form that JSON can hold. A type that has none becomes text.

    Args:
        value: The category, or None for the missing one.
    """
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | str() | bool() | int() | float():
            return value
        case pd.Interval():
            return {"interval": [to_json(value.left), to_json(value.right), value.closed]}
        case datetime.datetime():
            return {"time": value.isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.time():
            return {"clock": value.isoformat()}
        case pd.Period():
            return {"period": [str(value), value.freqstr]}
    return str(value)


def level_to_json(value: Any) -> Any:
    """Return a level of a `category` dtype for JSON, with an integer's width, which XGBoost checks.

    Args:
        value: The level.
    """
    if isinstance(value, np.integer) and value.dtype != np.int64:
        return {"integer": [value.dtype.name, int(value)]}
    return to_json(value)


def from_json(value: Any) -> Any:
    """Return the category that was stored. The missing one is NaN.

    Args:
        value: What `to_json` or `level_to_json` gave.
    """
    match value:
        case None:
            return np.nan
        case {"interval": [left, right, closed]}:
            return pd.Interval(from_json(left), from_json(right), closed)
        case {"integer": [dtype, number]}:
            return np.dtype(dtype).type(number)
        case {"time": text}:
            return pd.Timestamp(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"clock": text}:
            return datetime.time.fromisoformat(text)
        case {"period": [text, frequency]}:
            return pd.Period(text, frequency)
    return value
