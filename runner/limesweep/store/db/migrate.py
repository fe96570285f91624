"""Bringing a database to this release's schema: under a lock, and all or nothing."""

import os
from pathlib import Path

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.folders import shipped_folder
from limesweep.store import tables
from limesweep.store.db.address import Address
from limesweep.store.db.connection import Database, lock_topic
from limesweep.store.db.views import create_views, view_names

VERSION_TABLE = "ls_version"  # not Alembic's default, which the user's own tables may use


def open_database(given: str | os.PathLike[str] | None, *, create: bool) -> Database:
    """The database at a path or URL, up to date. Only `create` makes one where there is none."""
    address = Address.parse(given)
    absent = InputError(f"{address}: no limesweep database here. Start one with `limesweep run SPEC`")
    if address.path and not create and not address.path.exists():
        raise absent
    database = Database(address)
    try:
        revision = database.read(_checked_revision)
        if revision is None and not create:
            raise absent
        if revision != revisions()[-1]:
            database.write(_upgrade)
    except BaseException:
        database.close()
        raise
    return database


def revisions() -> list[str]:
    """Read from the files' names, since importing Alembic would slow every command down."""
    return sorted(path.name.split("_")[0] for path in (_scripts() / "versions").glob("*.py"))


def _scripts() -> Path:
    return shipped_folder("alembic")


def _checked_revision(connection: sa.Connection) -> str | None:
    inspector = sa.inspect(connection)
    present = {name.lower() for name in inspector.get_table_names() + inspector.get_view_names()}
    if VERSION_TABLE not in present:
        if taken := sorted(present & {*tables.metadata.tables, *view_names()}):
            raise InputError(
                f"this database has its own table or view {taken[0]!r}, a name that limesweep needs. "
                "Rename it, or use another database or schema"
            )
        return None
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if revision not in revisions():
        raise InputError(f"this database is from a newer limesweep (schema {revision}). Upgrade to open it")
    return str(revision)


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    lock_topic(connection, "schema")
    if _checked_revision(connection) == revisions()[-1]:
        return  # another process came first
    if connection.dialect.name == "postgresql":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise InputError(f"this database's encoding is {encoding}. Create one with ENCODING 'UTF8'")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    command.upgrade(config, "head")
    create_views(connection)
