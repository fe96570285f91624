"""Writing the rows of some sweeps into another database, under new ids."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from limesweep.data.dataset import explained_rows_only
from limesweep.store import tables as t
from limesweep.store.copying.ownership import SWEEPS, ids_in, owner_column, table_named_by
from limesweep.store.db.bulk import among, insert_blocks
from limesweep.store.db.connection import Database
from limesweep.store.queue.enqueue import write_blobs

_BLOCK_ROWS = 250  # few enough to wait in a socket's buffer, so that a server need not pause
_OWNERS_AT_ONCE = 200

_Rows = Sequence[Sequence[Any]]


class Transfer:
    """One copy of some sweeps, within a snapshot of the source and a transaction of the target.

    Args:
        source: The database that is read.
        reading: A connection to it. Where that is `writing` too, SQLite copies most rows by itself.
        tables: The source's tables, as `reading` names them. The target has the same.
        writing: A connection to the target.
        results_only: Whether to leave out the model and the training data, which then never reach the target.
    """

    def __init__(
        self,
        source: Database,
        reading: sa.Connection,
        tables: sa.MetaData,
        writing: sa.Connection,
        *,
        results_only: bool,
    ) -> None:
        self._source = source
        self._reading = reading
        self._tables = [table for table in tables.tables.values() if owner_column(table) is not None]
        self._writing = writing
        self._results_only = results_only
        self._new_ids: dict[str, dict[int, int]] = {}  # by table, and by the id in the source

    def copy(self, sweep_ids: Sequence[int]) -> list[int]:
        """Copy the sweeps with the ascending `sweep_ids`, and give their ids in the target."""
        self._number(SWEEPS, sweep_ids)
        for table in self._tables:
            if "id" in table.c and table.name != SWEEPS:
                blocks = self._blocks(table, [table.c.id])
                self._number(table.name, [row[0] for rows in blocks for row in rows])
        for table in self._tables:
            if self._results_only and table.name == t.blobs.name:
                self._copy_explained_rows(table)
            else:
                self._copy_rows(table)
        return list(self._new_ids[SWEEPS].values())

    def _number(self, table: str, ids: Sequence[int]) -> None:
        """Take an id in the target for each of the ascending `ids`, so that their order is kept."""
        if self._writing.dialect.name == "postgresql":
            taking = f"SELECT nextval(pg_get_serial_sequence('{table}', 'id')) FROM generate_series(1, %s)"
            new: Sequence[int] = sorted(self._writing.exec_driver_sql(taking, (len(ids),)).scalars())
        else:
            highest = "SELECT seq FROM main.sqlite_sequence WHERE name = ?"
            first = (self._writing.exec_driver_sql(highest, (table,)).scalar() or 0) + 1
            new = range(first, first + len(ids))
        self._new_ids[table] = dict(zip(ids, new, strict=True))

    def _copy_explained_rows(self, blobs: sa.Table) -> None:
        """All other blobs are left out, whatever they hold."""
        query = sa.select(blobs.c.content).where(blobs.c.name == "rows").order_by(blobs.c.part)
        for old, new in self._new_ids[SWEEPS].items():
            parts = self._read(query.where(blobs.c.sweep_id == old), 1)
            blob = b"".join(part[0] for [part] in parts)
            write_blobs(self._writing, new, {"rows": explained_rows_only(blob)})

    def _copy_rows(self, table: sa.Table) -> None:
        changes = {column.name: change for column in table.c if (change := self._change_of(column))}
        if self._reading is self._writing and len(changes) == 1:
            self._copy_within_sqlite(table)
            return
        names = table.c.keys()

        def changed(rows: _Rows) -> dict[str, Sequence[Any]]:
            columns: dict[str, Sequence[Any]] = dict(zip(names, zip(*rows, strict=True), strict=True))
            for name, change in changes.items():
                columns[name] = list(map(change, columns[name]))
            return columns

        # Until its stream is closed, the source cannot roll back.
        with closing(self._blocks(table, list(map(self._as_the_target_takes, table.c)))) as blocks:
            insert_blocks(self._writing, table, map(changed, blocks))

    def _copy_within_sqlite(self, table: sa.Table) -> None:
        """Copy a table in which only the owner's id changes. This is several times as fast."""
        owner, new_ids = self._owners(table)
        names = ", ".join(f'"{column.name}"' for column in table.c)
        values = ", ".join("?2" if column is owner else f'"{column.name}"' for column in table.c)
        rows = f"SELECT {values} FROM {table.fullname} WHERE {owner.name} = ?1"
        for ids in new_ids.items():  # a statement each, between which Python can act on Ctrl-C
            self._writing.connection.cursor().execute(f"INSERT INTO main.{table.name} ({names}) {rows}", ids)

    def _change_of(self, column: sa.Column[Any]) -> Callable[[Any], Any] | None:
        """What gives the target's value from the source's, if the two may differ."""
        if table := ids_in(column):
            return self._new_ids[table].get
        if (column.table.name, column.name) == (t.checks.name, "result"):
            return self._with_new_ids
        if self._results_only and column.name == t.sweeps.c.model_description.name:
            return _without_form
        return None

    def _with_new_ids(self, text: str) -> str:
        members = json.loads(text)
        for key in members:
            if table := table_named_by(key):
                members[key] = self._new_ids[table].get(members[key])
        return json.dumps(members)

    def _as_the_target_takes(self, column: sa.Column[Any]) -> sa.ColumnElement[Any]:
        """A list of numbers passes as text, of which only the spelling changes."""
        if not isinstance(column.type.dialect_impl(postgresql.dialect()), sa.ARRAY):
            return column
        to_postgres = self._writing.dialect.name == "postgresql"
        if self._source.is_postgres:
            return sa.cast(column if to_postgres else sa.func.to_json(column), sa.Text)
        return sa.func.replace(sa.func.replace(column, "[", "{"), "]", "}") if to_postgres else column

    def _owners(self, table: sa.Table) -> tuple[sa.Column[int], dict[int, int]]:
        """The column that says whose each row is, and the new ids of those owners that are copied."""
        owner = owner_column(table)
        assert owner is not None
        return owner, self._new_ids[ids_in(owner) or ""]

    def _blocks(self, table: sa.Table, columns: Sequence[Any]) -> Generator[_Rows, None, None]:
        """The copied sweeps' rows of a table, a few at a time, and each sweep's in order."""
        owner, new_ids = self._owners(table)
        ids = list(new_ids)
        holds_blobs = any(isinstance(column.type, sa.LargeBinary) for column in table.c)
        query = sa.select(*columns).order_by(*table.primary_key)
        for start in range(0, len(ids), _OWNERS_AT_ONCE):
            some = among(owner, ids[start : start + _OWNERS_AT_ONCE])
            yield from self._read(query.where(some), 1 if holds_blobs else _BLOCK_ROWS)

    def _read(self, query: sa.Select, n_rows: int) -> Iterator[_Rows]:
        """Postgres sends rows in binary, and prepares the next block while this one is written."""
        dialect = self._reading.dialect
        sql = str(query.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
        try:
            with closing(self._reading.connection.cursor()) as cursor:
                found = cursor.stream(sql, binary=True) if self._source.is_postgres else cursor.execute(sql)
                with closing(found):
                    while rows := list(islice(found, n_rows)):
                        yield rows
        except dialect.loaded_dbapi.Error as error:  # which would otherwise be taken for the target's
            raise self._source.explain(error) from None


def _without_form(description: str) -> str:
    """The form of a model's input names the categories of all training rows."""
    return json.dumps({key: value for key, value in json.loads(description).items() if key != "form"})
