"""Encoding a few rows cell by cell, which for a single request is far quicker than by pandas."""

import math
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.dataset import NO_DUMMY, Column, text_of
from limesweep.data.series import LARGEST_NUMBER
from limesweep.records import Floats

_FEW_ROWS = 64


def few_plain_rows(
    columns: tuple[Column, ...], names: list[str], rows: Any
) -> tuple[Floats, list[int]] | None:
    """Encode a few rows without pandas' cost for each column, or return None for any other rows.

    The list has the columns that are left undone, as they hold more than plain numbers and known categories.

    Args:
        columns: The training data's encoded columns.
        names: The names of the columns that the user's rows have, with a one-hot feature as its dummies.
        rows: The rows to explain.
    """
    if not isinstance(rows, pd.DataFrame | np.ndarray) or rows.ndim != 2 or not 0 < len(rows) <= _FEW_ROWS:
        return None
    labels, cells = names, rows
    if isinstance(rows, pd.DataFrame):
        if rows.index.nlevels > 1 or rows.index.hasnans:
            return None
        labels, cells = list(map(str, rows.columns.tolist())), rows.to_numpy(dtype=object)
    if len(set(labels)) != cells.shape[1] or not set(names) <= set(labels) or cells.dtype.kind in "mM":
        return None
    encoded = []
    for values in cells.tolist():
        row = dict(zip(labels, values, strict=True))
        numbers = [
            _plain_dummies(column, row) if column.dummies else _plain_cell(column, row) for column in columns
        ]
        encoded.append(numbers)
    undone = [j for j, own in enumerate(zip(*encoded, strict=True)) if None in own]
    return np.array(encoded, dtype=float), undone


def _plain_dummies(column: Column, row: dict[str, Any]) -> int | None:
    flags: list[Any] = [row.get(dummy.name) for dummy in column.dummies]
    if not all(isinstance(flag, int | float) and flag in (0, 1) for flag in flags) or sum(flags) > 1:
        return None
    category = column.dummies[flags.index(1)].name if any(flags) else NO_DUMMY
    return column.codes.get(category)


def _plain_cell(column: Column, row: dict[str, Any]) -> float | None:
    cell: Any = row[column.name]
    if cell is None:
        cell = math.nan
    if isinstance(cell, np.generic) and cell.dtype.kind in "biuf":
        cell = cell.item()
    if type(cell) not in (float, int, bool, str):
        return None
    if column.categories is not None:
        is_gap = type(cell) is float and math.isnan(cell)
        return column.codes.get(None if is_gap else text_of(cell))
    if column.format and column.format.missing:  # a number such as -999 may mean missing
        return None
    if column.dtype != "float64" or type(cell) is str or abs(cell) > LARGEST_NUMBER:
        return None
    return cell
