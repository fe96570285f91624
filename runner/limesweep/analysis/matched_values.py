"""Whether the rows that two sweeps have matched hold the same values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from limesweep.data.dataset import Column, Dataset, text_of
from limesweep.records import Bools, Floats, Ints

_ROUNDING = float(np.finfo(np.float32).eps)  # one file may hold as float32 what the other holds as float64


def differing_values(a: Dataset, b: Dataset, positions: Ints) -> dict[str, Bools]:
    """For each column of both `a` and `b` in which some matched rows differ, whether each does.

    `positions` has each matched row's position in the two, as (rows, 2).
    """
    in_b = {column.name: number for number, column in enumerate(b.columns)}
    found = {}
    for number, column in enumerate(a.columns):
        if column.name not in in_b:
            continue
        other = b.columns[in_b[column.name]]
        ours, theirs = a.rows[positions[:, 0], number], b.rows[positions[:, 1], in_b[column.name]]
        if column.categories is None and other.categories is None:
            differs = ~np.isclose(ours, theirs, rtol=_ROUNDING, atol=0, equal_nan=True)
        else:
            differs = _texts(column, ours) != _texts(other, theirs)
        if differs.any():
            found[column.name] = differs
    return found


def _texts(column: Column, values: Floats) -> NDArray[Any]:
    """The values as they are shown, since a category's code differs between sweeps."""
    if column.categories is None:
        return np.array([None if np.isnan(value) else text_of(value) for value in values], dtype=object)
    return np.array(column.categories, dtype=object)[values.astype(np.intp)]
