"""Keeping what users have built on our tables and views through an upgrade."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from limesweep.store import tables
from limesweep.store.db.connection import POSTGRES_RELATIONS
from limesweep.store.db.views import VIEWS, taken_names

# Gives a new table or view the owner and the privileges of an old one.
_SAME_RIGHTS = """
    SELECT format('GRANT %s ON %I TO %s', privilege_type, CAST(:new AS text),
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(:old)
    UNION ALL
    SELECT format('ALTER TABLE %I OWNER TO %s', CAST(:new AS text), relowner::regrole)
    FROM pg_class WHERE oid = to_regclass(:old)
"""


@contextmanager
def keeping_user_objects(connection: sa.Connection) -> Iterator[list[str]]:
    """Keep users' views, triggers and privileges through the upgrade that this encloses.

    Yields:
        A list that ends up with a note on whatever could not be kept as it was.
    """
    notes: list[str] = []
    postgres = connection.dialect.name == "postgresql"
    with _keeping_privileges(connection) if postgres else _keeping_views(connection, notes):
        yield notes
    for name in sorted(taken_names(connection)):
        notes.append(f"your own {name!r} is kept, so limesweep's view of that name is left out")


@contextmanager
def _keeping_privileges(connection: sa.Connection) -> Iterator[None]:
    """Give new Postgres tables and views the rights of the old, so that every role can do what it could."""
    before = _relation_names(connection)
    yield
    if tables.cells.name not in before.values():
        return  # the database is new
    for oid, name in _relation_names(connection).items():
        if oid in before:  # even if it has been renamed
            continue
        if name in tables.metadata.tables:
            _copy_rights(connection, tables.cells.name, name)
        elif name in VIEWS:
            _copy_rights(connection, "row_values", name)


def _relation_names(connection: sa.Connection) -> dict[int, str]:
    found = connection.exec_driver_sql(f"SELECT oid, relname FROM {POSTGRES_RELATIONS}")
    return {row.oid: row.relname for row in found}


def _copy_rights(connection: sa.Connection, old: str, new: str) -> None:
    for statement in connection.scalars(sa.text(_SAME_RIGHTS), {"new": new, "old": old}).all():
        connection.exec_driver_sql(statement.replace("%", "%%"))


@contextmanager
def _keeping_views(connection: sa.Connection, notes: list[str]) -> Iterator[None]:
    """Put back the user's SQLite views and triggers that the upgrade has to drop.

    SQLite alters no table while any view is broken, and drops a view's triggers with it.
    """
    theirs = [each for each in _views_and_triggers(connection) if each.name not in VIEWS]
    their_views = [each for each in theirs if each.type == "view"]
    broken = [view.name for view in their_views if not _works(connection, view.name)]
    for name in broken:
        connection.exec_driver_sql(f"DROP VIEW {_quoted(connection, name)}")
    yield
    left = {(each.type, each.name) for each in _views_and_triggers(connection)}
    for each in theirs:
        if (each.type, each.name) not in left:
            connection.exec_driver_sql(each.sql)
    # SQLite reads a view's text anew each time, so columns that ours have gained can upset it.
    for view in their_views:
        joins_by_all_names = re.search(r"\bnatural\b[\w\s]*\bjoin\b", view.sql, re.IGNORECASE)
        if view.name not in broken and (joins_by_all_names or not _works(connection, view.name)):
            notes.append(
                f"limesweep's views have gained columns, which may upset your view {view.name!r}. "
                "Name its columns with their tables, in place of * or NATURAL JOIN"
            )


def _views_and_triggers(connection: sa.Connection) -> list[sa.Row]:
    """The type, name and SQL of each, with the views first, since a trigger may be on one."""
    query = "SELECT type, name, sql FROM sqlite_master WHERE type IN ('view', 'trigger') ORDER BY type DESC"
    return list(connection.exec_driver_sql(query))


def _works(connection: sa.Connection, view: str) -> bool:
    try:
        connection.exec_driver_sql(f"EXPLAIN SELECT * FROM {_quoted(connection, view)}").close()
    except sa.exc.OperationalError:
        return False
    return True


def _quoted(connection: sa.Connection, name: str) -> str:
    return connection.dialect.identifier_preparer.quote_identifier(name)
