"""The columns that a sweep can be sliced by: keys of its settings, and what is known of its rows."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.methods import GRID_KEYS, METHODS
from limesweep.methods.kernel_setting import Metric, Selection
from limesweep.settings import TRAILING_KEYS, Direction, Discretizer, Setting
from limesweep.store import tables as t
from limesweep.store.queries.summary import read_attribute_names
from limesweep.store.sweeps import StoredSweep, read_blobs, read_settings
from limesweep.text import nearest

_ROW_COLUMNS = ("row_id", "row_key", "target", "prediction", "predicted_class", "margin")
_CHOICES = {
    "discretizer": get_args(Discretizer),
    "feature_selection": get_args(Selection),
    "distance_metric": get_args(Metric),
    "direction": get_args(Direction),
    "method": tuple(METHODS),
}


@dataclass(frozen=True)
class Column:
    """A value for each setting id, or for each row's position. Its cells are read when they are needed."""

    name: str
    read: Callable[[], dict[int, Any]]
    of_setting: bool = False
    other_categories: Callable[[], Iterable[str | None]] = (
        tuple  # which are real, though no cell may hold them
    )

    @cached_property
    def cells(self) -> dict[int, Any]:
        """All of one type, or None where missing."""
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
        return bool(self.values) and isinstance(self.values[0], str)


class SweepColumns:
    """One sweep's columns. `setting:`, `feature:` or `attribute:` before a name tells namesakes apart."""

    def __init__(self, connection: sa.Connection, sweep: StoredSweep) -> None:
        self._connection, self._sweep = connection, sweep
        self.settings = read_settings(connection, sweep.id, grid_only=True)
        options = {column.name: column for column in _setting_columns(self.settings)}
        of_data = {"feature": self._features(), "attribute": self._attributes()}
        # A data set may well have a column called `method` or `direction`, and then that comes first.
        in_order = [
            *(column for name, column in options.items() if name not in TRAILING_KEYS),
            *map(self._row_column, _ROW_COLUMNS),
            *of_data["feature"],
            *of_data["attribute"],
        ]
        self._named = {column.name: [column] for column in reversed(in_order)}
        for name in TRAILING_KEYS:
            self._named.setdefault(name, []).append(options[name])
        self._prefixed = {
            f"{prefix}:{column.name}": [column]
            for prefix, columns in {"setting": list(options.values()), **of_data}.items()
            for column in columns
        }

    def named(self, name: str) -> list[Column]:
        """The columns that `name` can mean, the likeliest first."""
        plain = unquoted(name)
        prefix, _, rest = plain.partition(":")
        # A column's own name may have the spaces, quotes or prefix that are otherwise taken off.
        for spelling in (plain, f"{prefix}:{unquoted(rest)}", name, name.strip()):
            if found := self._prefixed.get(spelling) or self._named.get(spelling):
                return found
        return []

    def find(self, name: str) -> Column:
        if found := self.named(name):
            return found[0]
        closest = nearest(unquoted(name), self._prefixed if ":" in name else self._named, cutoff=0)
        raise InputError(f"there is no column {name.strip()!r} to slice by. The nearest is {closest!r}")

    def _row_column(self, name: str) -> Column:
        is_number = name == "target" and self._sweep.task == "regression"
        read = partial(self._read, t.rows.c.target_number if is_number else t.rows.c[name])
        return Column(
            name, read, other_categories=self._classes if name in ("target", "predicted_class") else tuple
        )

    def _features(self) -> list[Column]:
        query = sa.select(t.features.c.name, t.features.c.feature).where(
            t.features.c.sweep_id == self._sweep.id
        )
        return [
            Column(
                name,
                partial(self._read_cells, t.cells.c.feature, number),
                other_categories=partial(self._categories, number),
            )
            for name, number in self._connection.execute(query)
        ]

    def _attributes(self) -> list[Column]:
        return [
            Column(name, partial(self._read_cells, t.attributes.c.attribute, name))
            for name in read_attribute_names(self._connection, self._sweep.id)
        ]

    def _read(self, value: sa.ColumnElement[Any]) -> dict[int, Any]:
        query = sa.select(t.rows.c.position, value).where(t.rows.c.sweep_id == self._sweep.id)
        return {row[0]: row[1] for row in self._connection.execute(query)}

    def _read_cells(self, key: sa.Column[Any], wanted: int | str) -> dict[int, Any]:
        rows, cells = t.rows.c, key.table.c
        its = (cells.sweep_id == rows.sweep_id) & (cells.position == rows.position) & (key == wanted)
        query = sa.select(rows.position, cells.value_text, cells.value_number).outerjoin(key.table, its)
        found = self._connection.execute(query.where(rows.sweep_id == self._sweep.id))
        return {position: number if text is None else text for position, text, number in found}

    def _classes(self) -> Iterable[str]:
        return json.loads(self._sweep.model_description).get("classes") or ()

    def _categories(self, feature: int) -> Iterable[str | None]:
        from limesweep.data.dataset import Dataset

        dataset = Dataset.from_blobs(read_blobs(self._connection, self._sweep.id, "train", "rows"))
        return dataset.columns[feature].categories or ()


def _setting_columns(settings: dict[int, Setting]) -> list[Column]:
    """With `options.NAME` for each of the functions' own options."""
    cells: dict[str, dict[int, Any]] = {"setting_id": {key: key for key in settings}}
    cells |= {name: {key: setting.get(name) for key, setting in settings.items()} for name in GRID_KEYS}
    for key, setting in settings.items():
        for name, value in json.loads(setting.get("options") or "{}").items():
            column = cells.setdefault(f"options.{name}", dict.fromkeys(settings))
            column[key] = json.dumps(value) if isinstance(value, list | dict) else value
    return [
        Column(name, its.copy, True, partial(tuple, _CHOICES.get(name, ()))) for name, its in cells.items()
    ]


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def unquoted(text: str) -> str:
    """`text` without the spaces and the one pair of quotes around it."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def as_number(value: str | float) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if number == number else None


def natural_order(value: str | float | None) -> tuple[bool, bool, float, str]:
    """Sorts numbers by their value even if they are text, then other text, and then None."""
    number = None if value is None else as_number(value)
    return value is None, number is None, number or 0.0, value if isinstance(value, str) else ""
