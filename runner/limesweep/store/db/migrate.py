"""Bringing a database to this release's tables and views: under a lock, and all or nothing."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from limesweep.errors import InputError, warn
from limesweep.folders import shipped_folder
from limesweep.forking import Lock
from limesweep.store import tables
from limesweep.store.db import views
from limesweep.store.db.address import Address
from limesweep.store.db.connection import Database, DeniedError, lock_topic, names_in
from limesweep.store.db.user_objects import keeping_user_objects

VERSION_TABLE = "ls_version"  # not Alembic's default, which the user's own tables may use
_COPY_STEP_PAGES = 1024
_alembic_in_use = Lock()  # it keeps its connection in module globals


class _Schema(NamedTuple):
    revision: str | None  # None if the database has no limesweep tables
    is_current: bool


def open_database(given: str | os.PathLike[str] | None, *, create: bool) -> Database:
    """Open a database, and bring it up to date.

    Args:
        given: Its path or URL. None stands for LIMESWEEP_DB, or else the default file.
        create: Whether to make a database where there is none.
    """
    database, schema = _open(given, create=create)
    try:
        if schema.is_current:
            return database
        if schema.revision and database.is_read_only:
            return _upgraded_copy(database)
        _make_current(database, schema)
        return database
    except BaseException:
        database.close()
        raise


def open_as_it_is(given: str | os.PathLike[str]) -> tuple[Database, str]:
    """Open the database at the path or URL `given` with no upgrade, and give its schema's number too."""
    database, schema = _open(given, create=False)
    assert schema.revision is not None
    return database, schema.revision


def _open(given: str | os.PathLike[str] | None, *, create: bool) -> tuple[Database, _Schema]:
    address = Address.parse(given)
    absent = InputError(f"{address}: no limesweep database here. Start one with `limesweep run SPEC`")
    if address.path and not create and not address.path.exists():
        raise absent
    database = Database(address)
    try:
        schema = database.read(_read_schema)
        if schema.revision is None and not create:
            raise absent
        return database, schema
    except BaseException:
        database.close()
        raise


def revisions() -> list[str]:
    """The schemas' numbers, in order. They are read from file names, since Alembic is slow to import."""
    return sorted(path.name.split("_")[0] for path in (shipped_folder("alembic") / "versions").glob("*.py"))


def _read_schema(connection: sa.Connection) -> _Schema:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        taken = sorted(names_in(connection) & {*tables.metadata.tables, *views.VIEWS})
        if taken:
            raise InputError(
                f"this database has its own table or view {taken[0]!r}, a name that limesweep needs. "
                "Rename it, or use another database or schema"
            )
        return _Schema(None, False)
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if revision not in revisions():
        raise InputError(f"this database is from a newer limesweep (schema {revision}). Upgrade to open it")
    return _Schema(revision, revision == revisions()[-1] and views.are_current(connection))


def _upgraded_copy(original: Database) -> Database:
    """A database that stands for a read-only SQLite file, and reads a temporary copy that is upgraded."""
    folder = tempfile.mkdtemp(prefix="limesweep-")
    path = Path(folder, "copy.db")
    database = Database(original.address, copy=path)
    weakref.finalize(database, shutil.rmtree, folder, ignore_errors=True)
    original.read(_copy_file, path)
    with closing(Database(Address.parse(path))) as copy:
        copy.write(_upgrade)
    return database


def _copy_file(connection: sa.Connection, path: Path) -> None:
    # A first read fixes the snapshot. Without one, each write by the file's owner would restart the copy.
    connection.exec_driver_sql("PRAGMA schema_version")
    source: Any = connection.connection.driver_connection
    with closing(sqlite3.connect(path)) as target:
        # Python can act on Ctrl-C only while it runs the callback between two steps.
        source.backup(target, pages=_COPY_STEP_PAGES, progress=lambda *_progress: None)


def _make_current(database: Database, schema: _Schema) -> None:
    try:
        notes = database.write(_upgrade)
    except DeniedError as error:
        if schema.revision:
            remedy = "It is from an earlier limesweep. Its owner can upgrade it by running `limesweep status`"
        else:
            remedy = "The first command needs the CREATE privilege on the schema"
        raise InputError(f"{error}. {remedy}") from None
    for note in notes:
        warn(f"{database.address}: {note}")


def _upgrade(connection: sa.Connection) -> list[str]:
    """Update the tables and views, and return what the user should know about their own."""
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
            migrate(connection)
        views.create_views(connection)
    return notes


def _create_tables(connection: sa.Connection) -> None:
    """Create the tables as the migrations would leave them, without the slow import of Alembic."""
    tables.metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{revisions()[-1]}')")


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    """Run the migrations up to `revision`. They make no view."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped_folder("alembic")).replace("%", "%%"))
    with _alembic_in_use:
        command.upgrade(config, revision)
