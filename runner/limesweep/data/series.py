"""One typed column as numbers or as the codes of categories."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.categories import dtype_to_text, from_json, level_to_json, survives_json, to_json
from limesweep.data.dataset import SECONDS_A_DAY, Column, Spellings, as_read, text_of
from limesweep.errors import InputError
from limesweep.records import Floats, Ints

LARGEST_NUMBER = 1e150  # squares must stay finite too, or lime's variance is infinite
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_DAY = pd.Timedelta(seconds=SECONDS_A_DAY)
_DATES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")


def describe_column(series: pd.Series, categorical: bool) -> Column:
    """Return a training column with its dtype. `as_codes` then adds its categories.

    Args:
        series: The column's values, under its name.
        categorical: Whether to take numbers and times as categories too.
    """
    name, dtype, kind = str(series.name), dtype_to_text(series.dtype), kind_of(series)
    if dtype == "category":
        own = series.cat.categories.array
        levels, ordered = tuple(map(level_to_json, own)), bool(series.cat.ordered)
        return Column(name, (), dtype, levels=levels, ordered=ordered, objects=_objects(own))
    if categorical or kind not in (*NUMBERS, *_DATES, *_DURATIONS):
        return Column(name, (), dtype)
    own_type = kind if dtype == "object" and kind in ("decimal", "date") else dtype
    if kind in _DATES:
        return Column(name, dtype=_date_dtype(series), own_type=own_type)
    return Column(name, dtype="timedelta64[us]" if kind in _DURATIONS else "float64", own_type=own_type)


def _objects(values: Iterable[Any]) -> dict[str, Any]:
    return {text_of(value): value for value in values if not survives_json(value)}


def _date_dtype(series: pd.Series) -> str:
    """Return the `datetime64` dtype for dates, which may be held as objects or by Arrow."""
    if str(series.dtype).startswith("datetime64"):
        return dtype_to_text(series.dtype)
    zone = getattr(series.dropna().iloc[0], "tzinfo", None) if series.dtype.kind == "M" else None
    return "datetime64[us]" if zone is None else dtype_to_text(pd.DatetimeTZDtype("us", zone))


def kind_of(series: pd.Series) -> str:
    """Return pandas' word for what a column holds, such as "integer" or "string".

    Args:
        series: The column. Its gaps don't count.
    """
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("mixed", "mixed-integer"):  # as Decimals are after fillna(0)
        types = set(map(type, series.dropna()))
        if types and all(issubclass(each, Real | Decimal) and each is not bool for each in types):
            return "decimal" if Decimal in types else "mixed-integer-float"
    return kind


def as_numbers(series: pd.Series, dtype: str, title: str) -> Floats:
    """Return a column as floats, with times and durations in days and NaN for a gap.

    Args:
        series: The column, indexed by row_id.
        dtype: The dtype of the training data's `Column`, which the values must suit.
        title: What messages call the table.
    """
    where = f"Column {series.name!r} of {title}"
    kind = kind_of(series)
    wrong_kinds = _DATES + _DURATIONS if dtype == "float64" else NUMBERS
    if kind in wrong_kinds and series.count():
        raise InputError(f"{where} holds {kind} values, where the training data's dtype is {dtype}.")
    try:
        if dtype.startswith("datetime"):
            series = _days_since_1970(series, zoned="," in dtype)
        elif dtype.startswith("timedelta"):
            if kind == "string" and pd.to_numeric(series, errors="coerce").count():
                raise ValueError('a duration needs its unit, as "5 days"')
            series = pd.to_timedelta(series) / _DAY
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).partition(" You might want to try:")[0]  # pandas' advice is on its own arguments
        raise InputError(f"{where} does not hold what the training data's does: {cause}") from None
    huge = (numbers > LARGEST_NUMBER) | (numbers < -LARGEST_NUMBER)
    if huge.any():
        raise InputError(
            f"{where} has an infinite or impossibly large value at row_id {series.index[huge.argmax()]}. "
            "Replace it, or leave the cell empty."
        )
    return numbers


def _days_since_1970(series: pd.Series, *, zoned: bool) -> pd.Series:
    if series.count():
        # A time of day without a zone cannot be placed among times that have one, nor the reverse.
        first = pd.Timestamp(series.iloc[series.notna().argmax()])
        if (first.tzinfo is not None) != zoned:
            raise ValueError("its times lack their time zone" if zoned else "its times have a time zone")
    times = pd.to_datetime(series, utc=True, format="ISO8601").astype("datetime64[us, UTC]")
    return (times - pd.Timestamp(0, tz="UTC").as_unit("us")) / _DAY


def as_codes(column: Column, series: pd.Series, title: str, spellings: Spellings) -> tuple[Column, Ints]:
    """Return the column, with any category that it lacked appended, and each row's code.

    Args:
        column: A categorical column. If it lacks nothing, this very object is returned.
        series: The rows' values.
        title: What messages call the table.
        spellings: A file's own text for the categories, which is kept for the new ones.
    """
    places, distinct = sorted_values(series)
    texts = texts_of(distinct, f"Column {column.name!r}")
    if any(text not in column.codes for text in texts):
        twins = _twins(column)
        texts = [text if text in column.codes else twins.get(text, text) for text in texts]
    new = {text: value for text, value in zip(texts, distinct, strict=True) if text not in column.codes}
    if new:
        if any(new):
            _refuse_other_types(column, new, title)
        column = _with_categories(column, new, dtype_to_text(series.dtype))
        new_spellings = tuple((category, text) for category, text in spellings if category in new)
        column = replace(column, spellings=column.spellings + new_spellings)
        if None in new and column.format is None and series.dtype == object:
            column = replace(column, gap_is_none=series.to_numpy()[places.argmax()] is None)
    return column, np.array([column.codes[text] for text in texts], dtype=np.int64)[places]


def _twins(column: Column) -> dict[str | None, str | None]:
    """Return the categories by how other types show them: 1 is True, and a float32's 0.9 is a CSV's."""
    kinds = column.value_types
    if kinds == {bool}:
        return {"0": "False", "1": "True"}
    if not kinds or not kinds <= {int, float}:
        return {}
    twins: dict[str | None, str | None] = {"False": "0", "True": "1"}
    for text, value in zip(column.codes, column.values, strict=True):
        if value is not None and value % 1:
            single = np.float32(value)
            was_float32 = float(single) == value
            twin = str(single) if was_float32 else text_of(single)
            twins[twin] = text
    return twins


def _refuse_other_types(column: Column, new: dict[str | None, Any], title: str) -> None:
    """Refuse the number 1234 for the code "01234", or "yes" for True, which would pass for new categories."""
    others = [text for text in new if text not in ("False", "True", None)]
    if others and column.value_types == {bool}:
        raise InputError(f"Column {column.name!r} of {title} should hold true or false, not {others[0]!r}.")
    known = {as_read(text): value for text, value in zip(column.codes, column.values, strict=True) if text}
    if not known:
        return
    for text, value in new.items():
        twin = known.get(as_read(text or ""))
        if twin is not None and isinstance(twin, str) != isinstance(value, str):
            raise InputError(
                f"Column {column.name!r} of {title} has {to_json(value)!r}, "
                f"where the training data has {twin!r}. Give both the same type."
            )


def _with_categories(column: Column, new: dict[str | None, Any], new_dtype: str) -> Column:
    values = (*column.values, *map(to_json, new.values()))
    dtype, levels, narrow = column.dtype, column.levels, column.narrow
    if dtype == "category":
        present = {None, *(text_of(from_json(level)) for level in levels)}
        levels += tuple(level_to_json(value) for text, value in new.items() if text not in present)
    elif new_dtype != dtype:
        dtype = dtype_to_text(
            pd.Series([None if value is None else from_json(value) for value in values]).dtype
        )
    if narrow is None and dtype != column.dtype:
        narrow = (column.dtype, len(column.values))
    categories = (*(column.categories or ()), *new)
    column = replace(column, objects=column.objects | _objects(new.values()))
    return replace(column, categories=categories, dtype=dtype, values=values, levels=levels, narrow=narrow)


def sorted_values(series: pd.Series) -> tuple[Ints, list[Any]]:
    """Return each row's place among the distinct values, and those values in sorted order.

    Args:
        series: The column. A missing value comes last, as None. Mixed types are sorted by their text.
    """
    try:
        # From a Series of objects, pandas 2 would make its own dates and durations.
        codes, found = pd.factorize(series.to_numpy() if series.dtype == object else series)
    except TypeError:
        raise InputError(f"Column {series.name!r} holds lists or the like. Drop it, or flatten it.") from None
    values = list(found)
    try:
        order = sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        order = sorted(range(len(values)), key=lambda i: text_of(values[i]))
    places = np.append(np.argsort(order), len(values)).astype(np.int64)
    distinct = [values[i] for i in order]
    if (codes < 0).any():  # a gap has the code -1, which picks the last place
        distinct.append(None)
    return places[codes], distinct


def texts_of(values: list[Any], where: str) -> list[str | None]:
    """Return values as they are shown and stored.

    Args:
        values: The values. None stays None.
        where: What a message calls them, if one cannot be stored.
    """
    texts = [None if value is None else text_of(value) for value in values]
    refuse_unstorable(texts, where)
    return texts


def refuse_unstorable(texts: Iterable[str | None], where: str) -> None:
    """Refuse text with a NUL character or broken Unicode, which a database cannot store.

    Args:
        texts: The texts, among which None is allowed.
        where: What the message calls them.
    """
    for text in texts:
        if text and ("\0" in text or text.encode(errors="replace").decode() != text):
            raise InputError(
                f"{where} holds {text!r:.60}. A database cannot store a NUL character or broken Unicode."
            )
