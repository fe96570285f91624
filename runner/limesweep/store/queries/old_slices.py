"""Choosing settings and rows by conditions such as `age < 30`."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.records import Record
from limesweep.settings import GRID_KEYS
from limesweep.store import tables
from limesweep.store.queries.slice_columns import Column, SweepColumns, as_number, natural_order, unquoted

MISSING = "missing"
# Two-character operators come first, so that `<=` is not read as `<`.
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_EVERY_OPERATOR = re.compile(f"(?=({'|'.join(_OPERATORS)}))")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_VALUES_SHOWN = 8


@dataclass(frozen=True)
class Condition:
    text: str
    column: Column
    compare: Callable[[Any, Any], Any]
    value: float | str | bool | None  # None stands for a missing cell

    def holds(self, cell: Any) -> bool:
        """As in SQL, a missing cell meets no comparison with a value."""
        if self.value is None:
            return bool(self.compare(cell is None, True))
        if cell is None:
            return False
        if isinstance(self.value, str):
            return self._holds_for_text(self.value, cell)
        return bool(self.compare(cell, self.value))

    def _holds_for_text(self, value: str, cell: str) -> bool:
        if self.compare in (operator.eq, operator.ne):
            return bool(self.compare(cell, value))
        number = as_number(cell)
        return number is not None and self.compare(number, float(value))


def select_settings(connection: sa.Connection, columns: SweepColumns, where: Sequence[str]) -> list[Record]:
    """The grid's settings that meet the conditions on options."""
    stored = tables.settings.c
    query = sa.select(stored.id.label("setting_id"), *(stored[key] for key in GRID_KEYS))
    found = connection.execute(query.where(stored.sweep_id == columns.sweep_id, stored.in_grid)).mappings()
    settings = {setting["setting_id"]: dict(setting) for setting in found}
    kept = _keep(
        "setting",
        [condition for condition in _parse_all(where, columns) if condition.column.of_setting],
        lambda column: {key: setting[column.name] for key, setting in settings.items()},
    )
    return [settings[key] for key in (settings if kept is None else kept)]


def select_rows(connection: sa.Connection, columns: SweepColumns, where: Sequence[str]) -> list[int] | None:
    """The positions of the rows that meet the conditions on rows. None if there are no such conditions."""
    conditions = [condition for condition in _parse_all(where, columns) if not condition.column.of_setting]
    return _keep("explained row", conditions, lambda column: row_cells(connection, columns, column))


def row_cells(connection: sa.Connection, columns: SweepColumns, column: Column) -> dict[int, Any]:
    """A column's value in each explained row, by position."""
    query = sa.select(tables.rows.c.position, column.value).where(tables.rows.c.sweep_id == columns.sweep_id)
    return {row[0]: row[1] for row in connection.execute(query)}


def _keep(
    noun: str, conditions: list[Condition], cells_of: Callable[[Column], dict[int, Any]]
) -> list[int] | None:
    """Compared here and not in SQL, so that the user's text is in no query and no collation matters."""
    meeting = []
    for condition in conditions:
        cells = cells_of(condition.column)
        meeting.append({key for key, cell in cells.items() if condition.holds(cell)})
        if not meeting[-1]:
            raise InputError(f"no {noun} has {condition.text}. {_describe(condition.column, cells)}")
    if not meeting:
        return None
    if kept := set.intersection(*meeting):
        return sorted(kept)
    raise InputError(f"no {noun} has {' and '.join(condition.text for condition in conditions)}")


def _describe(column: Column, cells: dict[int, Any]) -> str:
    present = {cell for cell in cells.values() if cell is not None}
    if not present:
        return f"{column.name} is always missing"
    values = sorted(present, key=natural_order) if column.kind == "text" else sorted(present)
    if column.kind == "number" and len(values) > _VALUES_SHOWN:
        return f"Its values run from {values[0]:g} to {values[-1]:g}"
    more = ", ..." if len(values) > _VALUES_SHOWN else ""
    return f"Its values are {', '.join(map(repr, values[:_VALUES_SHOWN]))}{more}"


def _parse_all(where: Sequence[str], columns: SweepColumns) -> list[Condition]:
    return [_parse(text, columns) for text in where]


def _parse(text: str, columns: SweepColumns) -> Condition:
    """Names and values may hold an operator's characters, so the longest name that is a column wins."""
    splits = [
        (text[: found.start()], found[1], text[found.end(1) :]) for found in _EVERY_OPERATOR.finditer(text)
    ]
    if not splits:
        raise InputError(f"{text!r} is not COLUMN OP VALUE, as in 'age < 30'. OP is one of = != < <= > >=")
    name, symbol, given = next((split for split in reversed(splits) if columns.get(split[0])), splits[0])
    column, compare = columns.find(name), _OPERATORS[symbol]
    try:
        value = _value(column, given.strip(), is_ordering=compare not in (operator.eq, operator.ne))
    except ValueError as error:
        raise InputError(f"{text!r}: {error}") from None
    return Condition(text.strip(), column, compare, value)


def _value(column: Column, given: str, *, is_ordering: bool) -> float | str | bool | None:
    if not given:
        raise ValueError("the value is left out")
    if given == MISSING:
        if is_ordering:
            raise ValueError(f"{MISSING} goes only with = and !=")
        return None
    value = unquoted(given)
    if column.kind == "boolean":
        if value.lower() not in _BOOLEANS:
            raise ValueError(f"{column.name} is true or false, not {value!r}")
        return _BOOLEANS[value.lower()]
    number = as_number(value)
    if column.kind == "text":
        if is_ordering and number is None:
            raise ValueError(f"{column.name} holds categories, which have no order: use = or !=")
        return value
    if number is None:
        raise ValueError(f"{column.name} holds numbers, and {value!r} is not one")
    return number
