"""Choosing a sweep's settings and rows by `--where`, and splitting the rows into groups by `--by`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.methods import SWEEP_METHOD
from limesweep.settings import LEADING_KEYS, Setting
from limesweep.store.queries.columns import Column, SweepColumns, natural_order
from limesweep.store.queries.conditions import MISSING, Condition, noun, read_conditions
from limesweep.store.sweeps import StoredSweep

QUARTILES = (0.25, 0.5, 0.75)
_LAST_KEYS = ("kernel_width", "num_samples", "max_samples")
_ORDER = (
    "direction",
    "options",
    *(key for key in LEADING_KEYS if key not in ("kernel_multiplier", *_LAST_KEYS)),
    *_LAST_KEYS,
)


class Group(NamedTuple):
    label: str
    positions: list[int]


class Slice(NamedTuple):
    """The settings and rows that a question is about."""

    settings: dict[int, Setting]  # by id, in the order of a table
    positions: list[int] | None  # None if no condition is on rows
    groups: list[Group]  # of those rows, if `by_rows` has any column
    by_rows: tuple[str, ...]


def choose_slice(
    connection: sa.Connection,
    sweep: StoredSweep,
    where: str | Sequence[str] | None = (),
    by: str | Sequence[str] | None = None,
) -> Slice:
    """A setting's key in `by` sorts the settings. Columns of the rows make a group of each combination."""
    columns = SweepColumns(connection, sweep)
    by_columns = [columns.find(name) for name in _texts("by", by)]
    conditions = [each for text in _texts("where", where) for each in read_conditions(text, columns)]
    setting_ids, positions = (_meeting_all(conditions, of_setting) for of_setting in (True, False))

    def place(key: int) -> list[Any]:
        setting = columns.settings[key]
        first = [column.cells[key] for column in by_columns if column.of_setting]
        method = "" if setting.method == SWEEP_METHOD else setting.method
        return [*map(natural_order, (*first, method, *(setting.get(name) for name in _ORDER)))]

    settings = {key: columns.settings[key] for key in sorted(setting_ids or columns.settings, key=place)}
    by_rows = [column for column in by_columns if not column.of_setting]
    groups = _split(by_rows, positions or sorted(by_rows[0].cells)) if by_rows else []
    return Slice(settings, positions, groups, tuple(column.name for column in by_rows))


def _texts(argument: str, given: Any) -> list[str]:
    texts = (
        [] if given is None else list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    )
    if isinstance(given, dict) or not all(isinstance(text, str) for text in texts):
        example = "age < 30" if argument == "where" else "age"
        raise InputError(f"`{argument}` takes text, as in {example!r}, or a list of texts")
    return list(dict.fromkeys(texts))


def _meeting_all(conditions: list[Condition], of_setting: bool) -> list[int] | None:
    conditions = [condition for condition in conditions if condition.of_setting == of_setting]
    if not conditions:
        return None
    if kept := set.intersection(*(condition.meeting for condition in conditions)):
        return sorted(kept)
    raise InputError(f"no {noun(of_setting)} has {' and '.join(condition.text for condition in conditions)}")


def _split(columns: list[Column], positions: list[int]) -> list[Group]:
    """The groups that hold any of `positions`, in natural order, with the missing cells last."""
    labels = [_labels(column, named=len(columns) > 1) for column in columns]
    members = defaultdict(list)
    for position in positions:
        members[
            tuple(its[column.cells[position]] for column, its in zip(columns, labels, strict=True))
        ].append(position)
    places = [{label: place for place, label in enumerate(its.values())} for its in labels]
    in_order = sorted(members, key=lambda parts: list(map(dict.get, places, parts)))
    return [Group(", ".join(parts), members[parts]) for parts in in_order]


def _labels(column: Column, *, named: bool) -> dict[Any, str]:
    """The group of each value. Quartiles are of all the sweep's rows, so that slices can be compared."""
    name, values = column.name, column.values
    start = f"{name} = " if named else ""
    if column.holds_text:  # a category that is called "missing" is quoted, as it is in a condition
        shown = [start + (repr(value) if value == MISSING else value) for value in values]
    elif len(values) <= len(QUARTILES) + 1:  # quartiles would lump a rare value in with a common one
        shown = [start + number for number in _readable(values)]
    else:
        # Ends that are values of the column cut the rows as interpolated ones would, and read better.
        numbers = [cell for cell in column.cells.values() if cell is not None]
        ends = sorted({*np.quantile(numbers, QUARTILES, method="lower").tolist()} - {values[-1]}) or [
            values[-2]
        ]
        texts = _readable(ends)
        between = [f"{low} < {name} <= {high}" for low, high in pairwise(texts)]
        ranges = [f"{name} <= {texts[0]}", *between, f"{name} > {texts[-1]}"]
        shown = [ranges[bisect_left(ends, value)] for value in values]
    return {**dict(zip(values, shown, strict=True)), None: start + MISSING}


def _readable(numbers: list[float]) -> list[str]:
    """With four significant digits, or as many more as it takes to tell the numbers apart."""
    for digits in range(4, 18):
        shown = [
            str(int(n)) if float(n).is_integer() and abs(n) < 1e15 else f"{n:.{digits}g}" for n in numbers
        ]
        if len(set(shown)) == len(numbers):
            break
    return shown
