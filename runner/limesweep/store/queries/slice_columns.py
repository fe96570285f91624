"""The columns that a sweep can be sliced by: keys of its settings, and what is known of its rows."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import sqlalchemy as sa

from limesweep import methods
from limesweep.data.dataset import Dataset
from limesweep.errors import InputError
from limesweep.settings import LEADING_KEYS, Setting
from limesweep.store import tables as t
from limesweep.store.queries.summary import read_attribute_names
from limesweep.store.setting_keys import key_choices
from limesweep.store.sweeps import StoredSweep, read_blobs, read_settings
from limesweep.text import nearest

_ROW_COLUMNS = ("row_id", "row_key", "target", "prediction", "predicted_class", "margin")
_STUDY_COLUMNS = ("data", "model", "model_seed")


@dataclass(frozen=True)
class SliceColumn:
    """A value for each setting id, or for each row's position. Its cells are read when they are needed.

    Attributes:
        name: What a condition calls it.
        read: Reads the cells.
        of_setting: Whether it describes settings, and not rows.
        other_categories: Gives categories that are real, though no cell may hold them.
        is_date: Says whether its numbers are days since 1970, or gives None if that is not stored.
    """

    name: str
    read: Callable[[], dict[int, Any]]
    of_setting: bool = False
    other_categories: Callable[[], Iterable[str | None]] = tuple
    is_date: Callable[[], bool | None] = lambda: False

    @cached_property
    def cells(self) -> dict[int, Any]:
        """The values by setting id or position. They are all of one type, or None where missing."""
        cells = self.read()
        if any(isinstance(cell, str) for cell in cells.values()):  # a rerun may have given an attribute text
            return {key: None if cell is None else _text(cell) for key, cell in cells.items()}
        return cells

    @cached_property
    def values(self) -> list[Any]:
        """The distinct cells that are not missing, in order."""
        return sorted(set(self.cells.values()) - {None}, key=natural_order)

    @property
    def holds_text(self) -> bool:
        """Whether its values are categories, and not numbers."""
        return bool(self.values) and isinstance(self.values[0], str)


class SweepColumns:
    """The columns of `sweep`, which are read through `connection`.

    `setting:`, `feature:` or `attribute:` before a name tells namesakes apart.

    Attributes:
        settings: The settings of the sweep's grid, by id.
    """

    def __init__(self, connection: sa.Connection, sweep: StoredSweep) -> None:
        self._connection = connection
        self._sweep = sweep
        self.settings = read_settings(connection, sweep.id, grid_only=True)
        of_settings = _setting_columns(self.settings)
        of_rows = [self._row_column(name) for name in _ROW_COLUMNS]
        features = self._features()
        attributes = self._attributes()

        self._prefixed: dict[str, list[SliceColumn]] = {}
        for prefix, columns in (("setting", of_settings), ("feature", features), ("attribute", attributes)):
            for column in columns:
                self._prefixed[f"{prefix}:{column.name}"] = [column]

        # A name means the first column that has it. But a data set may well have a column called `method`
        # or `direction`, so the keys that came with later methods are only a second meaning.
        later_keys = [key for key in methods.GRID_KEYS if key not in LEADING_KEYS]
        leading = [column for column in of_settings if column.name not in later_keys]
        self._named: dict[str, list[SliceColumn]] = {}
        for column in (*leading, *of_rows, *features, *attributes):
            self._named.setdefault(column.name, [column])
        for column in of_settings:
            if column.name in later_keys:
                self._named.setdefault(column.name, []).append(column)
        for name in _STUDY_COLUMNS if sweep.study else ():
            self._named.setdefault(name, []).append(self._study_column(name))

    def named(self, name: str) -> list[SliceColumn]:
        """The columns that `name` can mean, the likeliest first."""
        plain = unquoted(name)
        prefix, _, rest = plain.partition(":")
        # A column's own name may have the spaces, quotes or prefix that are otherwise taken off.
        for spelling in (plain, f"{prefix}:{unquoted(rest)}", name, name.strip()):
            if found := self._prefixed.get(spelling) or self._named.get(spelling):
                return found
        return []

    def find(self, name: str) -> SliceColumn:
        """The column that `name` most likely means. If there is none, an InputError names the nearest."""
        if found := self.named(name):
            return found[0]
        closest = nearest(unquoted(name), self._prefixed if ":" in name else self._named, cutoff=0)
        raise InputError(f"there is no column {name.strip()!r} to slice by. The nearest is {closest!r}")

    def _row_column(self, name: str) -> SliceColumn:
        is_number = name == "target" and self._sweep.task == "regression"
        read = partial(self._read, t.rows.c.target_number if is_number else t.rows.c[name])
        if name in ("target", "predicted_class"):
            return SliceColumn(name, read, other_categories=self._classes)
        return SliceColumn(name, read)

    def _study_column(self, name: str) -> SliceColumn:
        """A part of the sweep's name, which all of its settings have."""
        in_study = sa.select(t.sweeps.c[name]).where(t.sweeps.c.study == self._sweep.study).distinct()
        return SliceColumn(
            name,
            partial(dict.fromkeys, self.settings, getattr(self._sweep, name)),
            of_setting=True,
            other_categories=lambda: self._connection.scalars(in_study).all(),
        )

    def _features(self) -> list[SliceColumn]:
        query = sa.select(*t.columns.c["name", "number"]).where(t.columns.c.sweep_id == self._sweep.id)
        return [
            SliceColumn(
                name,
                partial(self._read_cells, t.cells.c.feature, number),
                other_categories=partial(self._categories, number),
                is_date=partial(self._is_date, number),
            )
            for name, number in self._connection.execute(query)
        ]

    def _attributes(self) -> list[SliceColumn]:
        return [
            SliceColumn(name, partial(self._read_cells, t.attributes.c.attribute, name), is_date=lambda: None)
            for name in read_attribute_names(self._connection, self._sweep.id)
        ]

    def _read(self, value: sa.ColumnElement[Any]) -> dict[int, Any]:
        query = sa.select(t.rows.c.position, value).where(t.rows.c.sweep_id == self._sweep.id)
        return {row[0]: row[1] for row in self._connection.execute(query)}

    def _read_cells(self, key: sa.Column[Any], wanted: int | str) -> dict[int, Any]:
        rows, cells = t.rows.c, key.table.c
        same_cell = (cells.sweep_id == rows.sweep_id) & (cells.position == rows.position) & (key == wanted)
        query = sa.select(rows.position, cells.value_text, cells.value_number).outerjoin(key.table, same_cell)
        found = self._connection.execute(query.where(rows.sweep_id == self._sweep.id))
        return {position: number if text is None else text for position, text, number in found}

    def _classes(self) -> Iterable[str]:
        return json.loads(self._sweep.model_description).get("classes") or ()

    def _categories(self, feature: int) -> Iterable[str | None]:
        return read_explained_data(self._connection, self._sweep.id).columns[feature].categories or ()

    def _is_date(self, feature: int) -> bool:
        return read_explained_data(self._connection, self._sweep.id).columns[feature].is_date


def read_explained_data(connection: sa.Connection, sweep_id: int) -> Dataset:
    """The columns, groups and explained rows of the sweep with `sweep_id`, without its training rows."""
    dataset = Dataset.from_blobs(read_blobs(connection, sweep_id, "rows"))
    return replace(dataset, groups=_read_groups(connection, sweep_id))


def _read_groups(connection: sa.Connection, sweep_id: int) -> dict[str, list[str]]:
    """The blob that has them also has the training rows, so it is large, or left out of a copy."""
    columns, features = t.columns.c, t.features.c
    query = sa.select(features.name, columns.name).where(
        columns.sweep_id == sweep_id, features.sweep_id == sweep_id, features.feature == columns.feature
    )
    members: dict[str, list[str]] = {}
    for feature, column in connection.execute(query.order_by(columns.number)):
        members.setdefault(feature, []).append(column)
    return {feature: names for feature, names in members.items() if names != [feature]}


def _setting_columns(settings: dict[int, Setting]) -> list[SliceColumn]:
    """A column for the id, for each grid key, and called `options.NAME` for each option of a function."""
    cells: dict[str, dict[int, Any]] = {"setting_id": {setting_id: setting_id for setting_id in settings}}
    for key in methods.GRID_KEYS:
        cells[key] = {setting_id: setting.get(key) for setting_id, setting in settings.items()}
    for setting_id, setting in settings.items():
        for name, value in setting.keywords.items():
            column = cells.setdefault(f"options.{name}", dict.fromkeys(settings))
            column[setting_id] = json.dumps(value) if isinstance(value, list | dict) else value
    return [
        SliceColumn(name, column.copy, of_setting=True, other_categories=partial(key_choices, name))
        for name, column in cells.items()
    ]


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def unquoted(text: str) -> str:
    """`text` without the spaces and the one pair of quotes around it."""
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text


def as_number(value: str | float) -> float | None:
    """`value` as a number, or None if it is other text or NaN."""
    try:
        number = float(value)
    except ValueError:
        return None
    return None if math.isnan(number) else number


def natural_order(value: str | float | None) -> tuple[bool, bool, float, str]:
    """A sort key for `value`: numbers by size even if they are text, then other text, and then None."""
    number = None if value is None else as_number(value)
    text = value if isinstance(value, str) else ""
    return value is None, number is None, number or 0.0, text
