"""Choosing a sweep's settings and rows by `--where`, and splitting the rows into groups by `--by`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep import methods
from limesweep.errors import InputError
from limesweep.settings import LEADING_KEYS, Setting
from limesweep.store.queries.conditions import MISSING, Condition, noun, parse_conditions
from limesweep.store.queries.slice_columns import SliceColumn, SweepColumns, natural_order
from limesweep.store.sweeps import StoredSweep

_QUARTILES = (0.25, 0.5, 0.75)
_EPOCH, _MILLISECONDS_A_DAY = datetime(1970, 1, 1), 86_400_000
# Settings are sorted by these keys last, so that those which differ only in them are neighbours.
_LAST_KEYS = ("kernel_width", "num_samples", "max_samples")
_MIDDLE_KEYS = [key for key in LEADING_KEYS if key not in ("kernel_multiplier", *_LAST_KEYS)]


class SliceError(InputError):
    """A sweep cannot meet the conditions, though another sweep may."""


class Group(NamedTuple):
    """The rows that `--by` puts together.

    Attributes:
        label: What they have in common, such as "age <= 25".
        positions: Their positions, ascending.
    """

    label: str
    positions: list[int]


class Slice(NamedTuple):
    """The settings and rows that a question is about.

    Attributes:
        settings: The settings by id, in the order of a table.
        positions: The rows' positions, or None if no condition is on rows.
        groups: The groups of those rows, if `by_rows` has any column.
        by_rows: The names of the columns by which rows are grouped.
    """

    settings: dict[int, Setting]
    positions: list[int] | None
    groups: list[Group]
    by_rows: tuple[str, ...]


def choose_slice(
    connection: sa.Connection,
    sweep: StoredSweep,
    where: str | Sequence[str] | None = (),
    by: str | Sequence[str] | None = None,
) -> Slice:
    """Find the settings and rows that meet some conditions, and group the rows.

    Args:
        sweep: The sweep to slice.
        where: One or several conditions, such as "age < 30".
        by: One or several columns. A setting's sorts the settings, and the rows' make a group of each
            combination of their values.
    """
    columns = SweepColumns(connection, sweep)
    by_columns = [columns.find(name) for name in _texts("by", by)]
    texts = _texts("where", where)
    try:
        conditions = [each for text in texts for each in parse_conditions(text, columns)]
        setting_ids = _meeting_all(conditions, of_setting=True)
        positions = _meeting_all(conditions, of_setting=False)
    except InputError as error:
        raise SliceError(str(error)) from None

    by_settings = [column for column in by_columns if column.of_setting]
    chosen = {key: columns.settings[key] for key in setting_ids or columns.settings}
    by_rows = [column for column in by_columns if not column.of_setting]
    groups = _split(by_rows, positions or sorted(by_rows[0].cells)) if by_rows else []
    return Slice(_in_order(chosen, by_settings), positions, groups, tuple(column.name for column in by_rows))


def whole_slice(settings: dict[int, Setting]) -> Slice:
    """The slice that has all of a sweep's `settings` and rows."""
    return Slice(_in_order(settings, []), None, [], ())


def _in_order(settings: dict[int, Setting], by: list[SliceColumn]) -> dict[int, Setting]:
    """Sort settings by the columns `by`, then by method with a spec's default first, and then by key."""
    keys = ["direction", "options", *methods.ADDED_KEYS, *_MIDDLE_KEYS, *_LAST_KEYS]

    def place(setting_id: int) -> list[Any]:
        setting = settings[setting_id]
        values = [column.cells[setting_id] for column in by]
        values.append("" if setting.method == methods.SWEEP_METHOD else setting.method)
        values += [setting.get(key) for key in keys]
        return [natural_order(value) for value in values]

    return {setting_id: settings[setting_id] for setting_id in sorted(settings, key=place)}


def _texts(argument: str, given: Any) -> list[str]:
    """The distinct texts in the value of `where` or `by`, which may be None, one text or several."""
    if given is None:
        return []
    is_several = np.iterable(given) and not isinstance(given, str)
    texts = list(given) if is_several else [given]
    if isinstance(given, dict) or not all(isinstance(text, str) for text in texts):
        example = "age < 30" if argument == "where" else "age"
        raise InputError(f"`{argument}` takes text, as in {example!r}, or a list of texts")
    return list(dict.fromkeys(texts))


def _meeting_all(conditions: list[Condition], of_setting: bool) -> list[int] | None:
    """The setting ids, or else the positions, that meet their conditions, or None if they have none."""
    conditions = [condition for condition in conditions if condition.of_setting == of_setting]
    if not conditions:
        return None
    if kept := set.intersection(*(condition.meeting for condition in conditions)):
        return sorted(kept)
    raise InputError(f"no {noun(of_setting)} has {' and '.join(condition.text for condition in conditions)}")


def _split(columns: list[SliceColumn], positions: list[int]) -> list[Group]:
    """The groups that hold any of `positions`, in natural order, with the missing cells last."""
    labels = [_labels(column, named=len(columns) > 1) for column in columns]
    members = defaultdict(list)
    for position in positions:
        parts = tuple(label[column.cells[position]] for column, label in zip(columns, labels, strict=True))
        members[parts].append(position)
    places = [{text: place for place, text in enumerate(label.values())} for label in labels]

    def order(parts: tuple[str, ...]) -> list[int]:
        return [place[part] for place, part in zip(places, parts, strict=True)]

    return [Group(", ".join(parts), members[parts]) for parts in sorted(members, key=order)]


def _labels(column: SliceColumn, *, named: bool) -> dict[Any, str]:
    """The label of each value's group, in order. If `named`, it says which column it is about."""
    values = column.values
    start = f"{column.name} = " if named else ""
    if column.holds_text:  # a category that is called "missing" is quoted, as it is in a condition
        shown = [start + (repr(value) if value == MISSING else value) for value in values]
    elif len(values) <= len(_QUARTILES) + 1:  # quartiles would lump a rare value in with a common one
        shown = [start + number for number in _readable(values, column)]
    else:
        shown = _quartile_labels(column)
    return {**dict(zip(values, shown, strict=True)), None: start + MISSING}


def _quartile_labels(column: SliceColumn) -> list[str]:
    """The range of each value. Quartiles are of all the sweep's rows, so that slices can be compared."""
    name, values = column.name, column.values
    numbers = [cell for cell in column.cells.values() if cell is not None]
    # Ends that are values of the column cut the rows as interpolated ones would, and read better.
    quartiles = np.quantile(numbers, _QUARTILES, method="lower").tolist()
    ends = sorted(set(quartiles) - {values[-1]})
    if not ends:  # most rows hold the largest value
        ends = [values[-2]]
    texts = _readable(ends, column)
    between = [f"{low} < {name} <= {high}" for low, high in pairwise(texts)]
    ranges = [f"{name} <= {texts[0]}", *between, f"{name} > {texts[-1]}"]
    return [ranges[bisect_left(ends, value)] for value in values]


def _readable(numbers: list[float], column: SliceColumn) -> list[str]:
    """Write some of a `column`'s numbers with four significant digits, or as many as tell them apart."""
    if column.is_date():
        return _dates(numbers, column)
    for digits in range(4, 18):
        shown = [_written(number, digits) for number in numbers]
        if len(set(shown)) == len(numbers):
            break
    return shown


def _dates(days: list[float], column: SliceColumn) -> list[str]:
    """Write `days` since 1970 as a condition takes them, with the time unless the `column` has none."""
    has_times = any(value % 1 for value in column.values)
    moments = (_EPOCH + timedelta(milliseconds=round(day * _MILLISECONDS_A_DAY)) for day in days)
    return [str(moment if has_times else moment.date()) for moment in moments]


def _written(number: float, digits: int) -> str:
    if float(number).is_integer() and abs(number) < 1e15:
        return str(int(number))
    return f"{number:.{digits}g}"
