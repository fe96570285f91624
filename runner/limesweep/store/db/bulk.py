"""Inserting and naming many rows, by each database's quickest way."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import sqlalchemy as sa

_BLOCK_ROWS = 10_000
_SQLITE_VARIABLES = 999  # in one statement: the limit of the oldest builds, and as fast as more


def insert_many(
    connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Values must be plain Python ones: SQLite would store a numpy integer as a blob."""
    values = chain.from_iterable(rows)
    while block := list(islice(values, _BLOCK_ROWS * len(columns))):
        _insert(connection, table, columns, block)


def insert_columns(connection: sa.Connection, table: sa.Table, columns: Mapping[str, Sequence[Any]]) -> None:
    values = [None] * sum(map(len, columns.values()))
    for place, column in enumerate(columns.values()):
        values[place :: len(columns)] = column
    _insert(connection, table, list(columns), values)


def _insert(connection: sa.Connection, table: sa.Table, columns: Sequence[str], values: list[Any]) -> None:
    """`values` are the cells of one row after another."""
    width, target = len(columns), '{} ("{}")'.format(table.name, '", "'.join(columns))
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "postgresql":
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for start in range(0, len(values), width):
                copy.write_row(values[start : start + width])
        return
    # Only two lengths of statement, since compiled ones are kept by their text.
    done, one_row = 0, f"({','.join('?' * width)})"
    for n_rows in (_SQLITE_VARIABLES // width, 1):
        size = n_rows * width
        if starts := range(done, len(values) - size + 1, size):
            statement = f"INSERT INTO {target} VALUES {','.join([one_row] * n_rows)}"
            cursor.executemany(statement, (values[start : start + size] for start in starts))
            done = starts[-1] + size


def among(column: sa.ColumnElement[int], numbers: Iterable[int]) -> sa.ColumnElement[bool]:
    """Spelled out, since there may be more numbers than a statement can have parameters."""
    return column.in_(sa.bindparam(None, list(numbers), literal_execute=True))


def insert_records(
    connection: sa.Connection, table: sa.Table, records: Iterable[NamedTuple], **shared: Any
) -> None:
    """Insert records whose fields are columns, adding the `shared` values to each."""
    remaining = iter(records)
    if first := next(remaining, None):
        rows = ((*shared.values(), *record) for record in chain([first], remaining))
        insert_many(connection, table, [*shared, *first._fields], rows)
