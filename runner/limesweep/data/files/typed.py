"""Columns that come with a type, made to mean what they would in a text file."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from limesweep.data.dataset import text_of, tidy
from limesweep.data.files.sheets import Texts
from limesweep.data.series import NUMBERS, kind_of

ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def as_texts(series: pd.Series) -> Texts | None:
    """Return a `series` of text or times of day as a text file has it, or None if it holds something else."""
    kind = kind_of(series.cat.categories if series.dtype == "category" else series)
    if kind == "time":
        series = series.map(str, na_action="ignore")
    elif kind != "string":
        return None
    return pa.chunked_array([pa.array(series.astype(object), pa.string(), from_pandas=True).fill_null("")])


def with_gaps(series: pd.Series, missing: tuple[str, ...] | None) -> pd.Series:
    """Return a column with gaps for the values that `data.missing` names.

    Args:
        series: The column, of any type.
        missing: The words. Among numbers -999 covers -999.0, and 9999-12-31 covers that day's midnight.
    """
    if not missing:
        return series
    kind = kind_of(series)
    if series.dtype.kind in "iu":  # as floats, large ones would merge
        gaps = series.isin(
            [int(word.split(".")[0]) for word in missing if re.fullmatch(r"-?\d+(\.0+)?", word)]
        )
    elif kind in NUMBERS:
        codes = np.array(
            [float(word) for word in missing if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", word)]
        )
        exact = np.float32 if str(series.dtype).lower() == "float32" else np.float64
        gaps = np.isin(series.to_numpy(exact, na_value=np.nan), codes.astype(exact))
    elif series.dtype.kind == "M":
        days = [word for word in missing if ISO_DAY.match(word)]
        times = pd.to_datetime(days, format="ISO8601", errors="coerce", utc=True).tz_localize(None)
        gaps = series.dt.tz_localize(None).isin(times.dropna())
    elif kind == "mixed":  # such as lists, which are refused later
        return series
    else:
        gaps = series.isin([value for value in series.dropna().unique() if tidy(text_of(value)) in missing])
    if not gaps.any():
        return series
    if series.dtype.kind in "iu" and series.abs().max() >= 2**53:
        series = series.convert_dtypes()
    return series.mask(gaps)
