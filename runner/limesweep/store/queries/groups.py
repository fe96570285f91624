"""Splitting a sweep's rows into groups by one column."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.store.queries.old_slices import MISSING, row_cells
from limesweep.store.queries.slice_columns import Column, SweepColumns, natural_order

QUARTILES = (0.25, 0.5, 0.75)


class Group(NamedTuple):
    label: str | None  # None if the rows were not split
    positions: list[int] | None  # None for all of the sweep's rows


def split_rows(
    connection: sa.Connection, columns: SweepColumns, column: Column, positions: list[int] | None
) -> list[Group]:
    """The groups that hold any of `positions`, in natural order, with the missing cells last.

    Quartiles are those of all the sweep's rows, so that the groups of different slices can be compared.
    """
    cells = row_cells(connection, columns, column)
    values = [cell for cell in cells.values() if cell is not None]
    labels = _category_labels(values) if column.kind == "text" else _number_labels(values, column.name)
    labels[None] = MISSING
    members = defaultdict(list)
    for position in sorted(cells) if positions is None else positions:
        members[labels[cells[position]]].append(position)
    return [Group(label, members[label]) for label in dict.fromkeys(labels.values()) if label in members]


def _category_labels(values: list[str]) -> dict[Any, str]:
    """A category that is called "missing" is quoted, as it is in a condition."""
    ordered = sorted(set(values), key=natural_order)
    return {value: repr(value) if value == MISSING else value for value in ordered}


def _number_labels(values: list[float], name: str) -> dict[Any, str]:
    distinct = sorted(set(values))
    if len(distinct) <= len(QUARTILES) + 1:  # quartiles would lump a rare value in with a common one
        return dict(zip(distinct, _readable(distinct), strict=True))
    # Ends that are values of the column cut the rows as interpolated ones would, and read better.
    ends = sorted({*np.quantile(values, QUARTILES, method="lower").tolist()} - {distinct[-1]})
    ends = ends or [distinct[-2]]
    shown = _readable(ends)
    between = [f"{low} < {name} <= {high}" for low, high in pairwise(shown)]
    ranges = [f"{name} <= {shown[0]}", *between, f"{name} > {shown[-1]}"]
    return {value: ranges[bisect_left(ends, value)] for value in distinct}


def _readable(numbers: list[float]) -> list[str]:
    """With four significant digits, or as many more as it takes to tell the numbers apart."""
    for digits in range(4, 18):
        shown = [
            str(int(n)) if float(n).is_integer() and abs(n) < 1e15 else f"{n:.{digits}g}" for n in numbers
        ]
        if len(set(shown)) == len(numbers):
            break
    return shown
