"""Inserting and naming many rows, by each database's quickest way."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import sqlalchemy as sa

_SQLITE_VARIABLES = 999  # in one statement: the limit of the oldest builds, and as fast as more


def insert_many(
    connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Values must be plain Python ones: SQLite would store a numpy integer as a blob."""
    target = f"{table.name} ({', '.join(map(connection.dialect.identifier_preparer.quote, columns))})"
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "postgresql":
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    one_row = f"({','.join('?' * len(columns))})"
    rows_at_once = _SQLITE_VARIABLES // len(columns)
    statement = f"INSERT INTO {target} VALUES {','.join([one_row] * rows_at_once)}"
    remaining = iter(rows)
    while len(block := list(islice(remaining, rows_at_once))) == rows_at_once:
        cursor.execute(statement, list(chain.from_iterable(block)))
    cursor.executemany(f"INSERT INTO {target} VALUES {one_row}", block)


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
