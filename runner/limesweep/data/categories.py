"""Categories, column labels and dtypes as JSON and back, so that stored data never needs a pickle."""

import datetime
import json
import uuid
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_ARROW_TYPE = " of Arrow schema "  # and then the schema, for a type that pandas cannot find by its name


def to_json(value: Any) -> Any:
    """Return a category in a form that JSON can hold. A type that has none becomes text: see `survives_json`.

    Args:
        value: The category, or None for the missing one.
    """
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | str() | bool() | int() | float():
            return value
        case bytes():
            return {"bytes": value.hex()}
        case Decimal():
            return {"decimal": str(value)}
        case uuid.UUID():
            return {"uuid": str(value)}
        case tuple():
            return {"tuple": [to_json(item) for item in value]}
        case datetime.timedelta():
            return {"duration": pd.Timedelta(value).isoformat()}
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
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"decimal": text}:
            return Decimal(text)
        case {"uuid": text}:
            return uuid.UUID(text)
        case {"tuple": items}:
            return tuple(map(from_json, items))
        case {"duration": text}:
            return pd.Timedelta(text)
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


def survives_json(value: Any) -> bool:
    """Return whether a category's `value` is stored as what it is, which an enum's member is not."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (str, bool, int, float, type(None)):
        return True
    restored = from_json(json.loads(json.dumps(to_json(value))))
    same_zone = getattr(restored, "tzinfo", None) == getattr(value, "tzinfo", None)
    return type(restored) is type(value) and same_zone and bool(restored == value)


def dtype_to_text(dtype: Any) -> str:
    """Return the text from which `dtype_from_text` makes a `dtype` again. For most that is its name."""
    name = str(dtype)
    with suppress(TypeError, ValueError, NotImplementedError):
        if name == "category" or pd.api.types.pandas_dtype(name) == dtype:
            return name
    if isinstance(dtype, pd.ArrowDtype):
        return name + _ARROW_TYPE + schema_to_text(pa.schema([("", dtype.pyarrow_dtype)]))
    if isinstance(dtype, pd.DatetimeTZDtype):
        offset = dtype.tz.utcoffset(None)  # a fixed offset's own name may mean nothing
        zone = dtype.tz if offset is None else datetime.timezone(offset)
        return f"datetime64[{dtype.unit}, {pa.timestamp('us', zone).tz}]"  # Arrow names any library's zone
    return name if isinstance(dtype, pd.StringDtype) else "object"


def dtype_from_text(text: str) -> Any:
    """Return the dtype for the `text` that `dtype_to_text` gave."""
    if _ARROW_TYPE in text:
        return pd.ArrowDtype(schema_from_text(text.rpartition(_ARROW_TYPE)[2]).types[0])
    return pd.api.types.pandas_dtype(text)


def schema_to_text(schema: pa.Schema) -> str:
    """Return an Arrow `schema` in Arrow's own format, as hexadecimal digits."""
    return schema.serialize().to_pybytes().hex()


def schema_from_text(text: str) -> pa.Schema:
    """Return the Arrow schema for the `text` that `schema_to_text` gave."""
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(text)))
