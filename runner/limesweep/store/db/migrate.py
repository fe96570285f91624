"""Bringing a database to this release's tables and views: under a lock, and all or nothing."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from limesweep.errors import InputError, warn
from limesweep.folders import shipped_folder
from limesweep.store import tables
from limesweep.store.db import views
from limesweep.store.db.address import Address
from limesweep.store.db.connection import Database, DeniedError, lock_topic, names_in
from limesweep.store.db.user_objects import keeping_user_objects

VERSION_TABLE = "ls_version"  # not Alembic's default, which the user's own tables may use
_alembic_in_use = threading.Lock()  # it keeps its connection in module globals


class _Schema(NamedTuple):
    revision: str | None  # None if the database has no limesweep tables
    is_current: bool


def open_database(given: str | os.PathLike[str] | None, *, create: bool) -> Database:
    """The database at a path or URL, up to date. Only `create` makes one where there is none."""
    address = Address.parse(given)
    absent = InputError(f"{address}: no limesweep database here. Start one with `limesweep run SPEC`")
    if address.path and not create and not address.path.exists():
        raise absent
    database = Database(address)
    try:
        schema = database.read(_read_schema)
        if schema.revision is None and not create:
            raise absent
        if not schema.is_current:
            _make_current(database, schema)
    except BaseException:
        database.close()
        raise
    return database


def revisions() -> list[str]:
    """Read from the files' names, since importing Alembic would slow every command down."""
    return sorted(path.name.split("_")[0] for path in (_scripts() / "versions").glob("*.py"))


def _scripts() -> Path:
    return shipped_folder("alembic")


def _read_schema(connection: sa.Connection) -> _Schema:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        if taken := sorted(names_in(connection) & {*tables.metadata.tables, *views.view_names()}):
            raise InputError(
                f"this database has its own table or view {taken[0]!r}, a name that limesweep needs. "
                "Rename it, or use another database or schema"
            )
        return _Schema(None, False)
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if revision not in revisions():
        raise InputError(f"this database is from a newer limesweep (schema {revision}). Upgrade to open it")
    return _Schema(revision, revision == revisions()[-1] and views.are_current(connection))


def _make_current(database: Database, schema: _Schema) -> None:
    if schema.revision and database.is_read_only:
        database.preamble = database.read(_stand_ins)
        return
    try:
        notes = database.write(_upgrade)
    except DeniedError as error:
        remedy = (
            "It is from an earlier limesweep. Its owner can upgrade it by running `limesweep status`"
            if schema.revision
            else "The first command needs the CREATE privilege on the schema"
        )
        raise InputError(f"{error}. {remedy}") from None
    for note in notes:
        warn(f"{database.address}: {note}")


def _upgrade(connection: sa.Connection) -> list[str]:
    """Returns what the user should know about their own tables and views."""
    lock_topic(connection, "schema")
    schema = _read_schema(connection)
    if schema.is_current:
        return []  # another process came first
    if connection.dialect.name == "postgresql":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise InputError(f"this database's encoding is {encoding}. Create one with ENCODING 'UTF8'")
        # New tables join the old ones, whichever schema is first on this role's path.
        connection.exec_driver_sql(
            "SELECT set_config('search_path', relnamespace::regnamespace::text, true) "
            f"FROM pg_class WHERE oid = to_regclass('{VERSION_TABLE}')"
        )
    with keeping_user_objects(connection) as notes:
        if schema.revision is None:
            _create_tables(connection)
        elif schema.revision != revisions()[-1]:
            _migrate(connection)
        views.create_views(connection)
    return notes


def _create_tables(connection: sa.Connection) -> None:
    """As the migrations would leave them, without the time that importing Alembic takes."""
    tables.metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{revisions()[-1]}')")


def _migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    with _alembic_in_use:
        command.upgrade(config, "head")


def _stand_ins(connection: sa.Connection) -> list[str]:
    """Statements that make an older, read-only SQLite file look upgraded to one connection."""
    present, statements = names_in(connection), []
    for name, table in tables.metadata.tables.items():
        source = name if name in present else table.info.get("was")
        stored = set(connection.exec_driver_sql("SELECT name FROM pragma_table_info(?)", (source,)).scalars())
        if source == name and stored >= set(table.c.keys()):
            continue
        columns = ", ".join(f'{_stand_in(column, stored)} AS "{column.name}"' for column in table.c)
        rows = f"FROM main.{source}" if stored else "WHERE FALSE"
        statements.append(f"CREATE TEMP VIEW {name} AS SELECT {columns} {rows}")
    return statements + [
        f"CREATE TEMP VIEW {name} AS\n{query}" for name, query in views.own_views(connection).items()
    ]


def _stand_in(column: sa.Column[object], stored: set[str]) -> str:
    for name in (column.name, column.info.get("was")):
        if name in stored:
            return f'"{name}"'
    return f"'{column.server_default.arg}'" if isinstance(column.server_default, sa.DefaultClause) else "NULL"
