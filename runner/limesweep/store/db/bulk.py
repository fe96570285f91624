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
    """Insert rows, a block at a time.

    Args:
        table: The table to add to.
        columns: The names of the columns that the rows have.
        rows: Plain Python values. SQLite would store a numpy integer as a blob.
    """
    values = chain.from_iterable(rows)
    while block := list(islice(values, _BLOCK_ROWS * len(columns))):
        _insert(connection, table, columns, block)


def insert_columns(connection: sa.Connection, table: sa.Table, columns: Mapping[str, Sequence[Any]]) -> None:
    """Insert rows into `table` that are given as `columns` of equal length, by name."""
    values = [None] * sum(map(len, columns.values()))
    for place, column in enumerate(columns.values()):
        values[place :: len(columns)] = column
    _insert(connection, table, list(columns), values)


def insert_blocks(
    connection: sa.Connection, table: sa.Table, blocks: Iterable[Mapping[str, Sequence[Any]]]
) -> None:
    """Insert rows in one stream, so that Postgres stores a block while the next is being made.

    Args:
        table: The table to add to.
        blocks: Each holds all of the table's columns, by name. Making one must not use `connection`.
    """
    if connection.dialect.name != "postgresql":
        for columns in blocks:
            insert_columns(connection, table, columns)
        return
    names = table.c.keys()
    quoted = ", ".join(f'"{name}"' for name in names)
    with connection.connection.cursor().copy(f"COPY {table.name} ({quoted}) FROM STDIN") as copy:
        for columns in blocks:
            for row in zip(*(columns[name] for name in names), strict=True):
                copy.write_row(row)


def _insert(connection: sa.Connection, table: sa.Table, columns: Sequence[str], values: list[Any]) -> None:
    """Insert `values`, which are the cells of one row after another."""
    names = ", ".join(f'"{name}"' for name in columns)
    insert = _copy_to_postgres if connection.dialect.name == "postgresql" else _insert_into_sqlite
    insert(connection.connection.cursor(), f"{table.name} ({names})", len(columns), values)


def _copy_to_postgres(cursor: Any, target: str, width: int, values: list[Any]) -> None:
    with cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for start in range(0, len(values), width):
            copy.write_row(values[start : start + width])


def _insert_into_sqlite(cursor: Any, target: str, width: int, values: list[Any]) -> None:
    """Use full statements, and then one for each row left. SQLite keeps each length that it compiles."""
    one_row = f"({','.join('?' * width)})"
    done = 0
    for n_rows in (_SQLITE_VARIABLES // width, 1):
        size = n_rows * width
        starts = range(done, len(values) - size + 1, size)
        if starts:
            statement = f"INSERT INTO {target} VALUES {','.join([one_row] * n_rows)}"
            cursor.executemany(statement, (values[start : start + size] for start in starts))
            done = starts[-1] + size


def among(column: sa.ColumnElement[int], numbers: Iterable[int]) -> sa.ColumnElement[bool]:
    """Whether `column` is one of `numbers`, which may be more than a statement can have parameters."""
    return column.in_(sa.bindparam(None, list(numbers), literal_execute=True))


def insert_records(
    connection: sa.Connection, table: sa.Table, records: Iterable[NamedTuple], **shared: Any
) -> None:
    """Insert named tuples.

    Args:
        table: The table to add to.
        records: Tuples of one type, whose fields are columns.
        **shared: Further columns, with the value that every row gets.
    """
    remaining = iter(records)
    first = next(remaining, None)
    if first is not None:
        rows = ((*shared.values(), *record) for record in chain([first], remaining))
        insert_many(connection, table, [*shared, *first._fields], rows)
