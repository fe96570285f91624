"""The columns that a sweep can be sliced by: options, attributes of its rows, and features."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.settings import GRID_KEYS
from limesweep.store import tables
from limesweep.store.sweeps import choose_sweep
from limesweep.text import nearest

FEATURE_PREFIX = "feature:"
ROW_ATTRIBUTES = ("row_id", "row_key", "target", "prediction", "predicted_class", "margin")

Kind = Literal["number", "text", "boolean"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    value: sa.ColumnElement[Any]  # of ls_settings, or else of ls_rows
    of_setting: bool = False


class SweepColumns:
    """One sweep's columns. A feature that shares a name with another column needs `feature:` before it."""

    def __init__(self, connection: sa.Connection, sweep: str) -> None:
        features = tables.features.c
        found = choose_sweep(connection, sweep)
        self.sweep_id = found.id
        self._features = {
            feature.name: feature
            for feature in connection.execute(
                sa.select(features.name, features.feature, features.categorical).where(
                    features.sweep_id == found.id
                )
            )
        }
        options = {"setting_id": tables.settings.c.id} | {key: tables.settings.c[key] for key in GRID_KEYS}
        attributes = {name: tables.rows.c[name] for name in ROW_ATTRIBUTES}
        if found.task == "regression":
            attributes["target"] = tables.rows.c.target_number
        self._built_in = {
            name: Column(name, _kind(value), value, name in options)
            for name, value in (options | attributes).items()
        }

    def get(self, name: str) -> Column | None:
        plain = unquoted(name)
        if plain in self._built_in:
            return self._built_in[plain]
        bare = plain.removeprefix(FEATURE_PREFIX)
        # A feature's own name may have the spaces, quotes or prefix that are otherwise taken off.
        spellings = (bare, unquoted(bare), name, name.strip(), plain)
        return next((self._feature(each) for each in spellings if each in self._features), None)

    def find(self, name: str) -> Column:
        if column := self.get(name):
            return column
        known = [*self._built_in, *self._features]
        name = name.strip()
        if name.startswith(FEATURE_PREFIX):
            known = [FEATURE_PREFIX + feature for feature in self._features]
        closest = nearest(unquoted(name), known, cutoff=0)
        raise InputError(f"there is no column {name!r} to slice by. The nearest is {closest!r}")

    def _feature(self, name: str) -> Column:
        feature, cells, rows = self._features[name], tables.cells.c, tables.rows.c
        stored = cells.value_text if feature.categorical else cells.value_number
        cell = sa.select(stored).where(
            cells.sweep_id == rows.sweep_id, cells.position == rows.position, cells.feature == feature.feature
        )
        return Column(name, _kind(stored), cell.scalar_subquery())


def unquoted(text: str) -> str:
    """`text` without the spaces and the one pair of quotes around it."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if number == number else None


def natural_order(text: str) -> tuple[bool, float, str]:
    """Sorts categories that are numbers by their value, and before the others."""
    number = as_number(text)
    return number is None, number or 0.0, text


def _kind(stored: sa.Column[Any]) -> Kind:
    if isinstance(stored.type, sa.Boolean):
        return "boolean"
    return "text" if isinstance(stored.type, sa.Text) else "number"
