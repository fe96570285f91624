"""Runs migrations in the caller's transaction, or on LIMESWEEP_DB for the `alembic` command."""

from alembic import context
from sqlalchemy import Connection

from limesweep.store.db.address import Address
from limesweep.store.db.connection import Database
from limesweep.store.db.migrate import VERSION_TABLE
from limesweep.store.tables import metadata


def migrate(connection: Connection) -> None:
    """Run the migrations that are due, in the transaction of `connection`."""
    context.configure(
        connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        include_name=lambda name, kind, _parents: kind != "table" or str(name).startswith("ls_"),
    )
    context.run_migrations()


if "connection" in context.config.attributes:
    migrate(context.config.attributes["connection"])
else:
    Database(Address.parse(None)).write(migrate)
