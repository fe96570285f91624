"""The values of categories as JSON and back, so that stored data never needs a pickle."""

import datetime
from typing import Any

import numpy as np
import pandas as pd


def to_json(value: Any) -> Any:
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
    """Keeps an integer's width, which XGBoost checks in a `category` dtype."""
    narrow = isinstance(value, np.integer) and value.dtype != np.int64
    return {"integer": [value.dtype.name, int(value)]} if narrow else to_json(value)


def from_json(value: Any) -> Any:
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
