"""Keeping what users have built on our tables and views through an upgrade."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from limesweep.store import tables
from limesweep.store.db.connection import names_in
from limesweep.store.db.views import taken_names, view_names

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
    """Gives a list that ends up with a note on whatever could not be kept as it was."""
    notes: list[str] = []
    postgres = connection.dialect.name == "postgresql"
    with _keeping_privileges(connection) if postgres else _keeping_views(connection, notes):
        yield notes
    for name in sorted(taken_names(connection)):
        notes.append(f"your own {name!r} is kept, so limesweep's view of that name is left out")


@contextmanager
def _keeping_privileges(connection: sa.Connection) -> Iterator[None]:
    """Postgres itself keeps users' views, but a role that could read or work would lack the new tables."""
    before = names_in(connection)
    yield
    renamed = {name for name, table in tables.metadata.tables.items() if table.info.get("was") in before}
    for new in {*tables.metadata.tables, *view_names()} - before - renamed if "ls_cells" in before else ():
        old = "ls_cells" if new in tables.metadata.tables else "row_values"
        for statement in connection.scalars(sa.text(_SAME_RIGHTS), {"new": new, "old": old}).all():
            connection.exec_driver_sql(statement.replace("%", "%%"))


@contextmanager
def _keeping_views(connection: sa.Connection, notes: list[str]) -> Iterator[None]:
    """SQLite alters no table while any view is broken, and drops a view's triggers with it."""
    run = connection.exec_driver_sql
    listing = "SELECT type, name, sql FROM sqlite_master WHERE type IN ('view', 'trigger') ORDER BY type DESC"
    theirs = [row for row in run(listing) if row.name not in view_names()]
    quoted = {row.name: connection.dialect.identifier_preparer.quote_identifier(row.name) for row in theirs}

    def works(name: str) -> bool:
        try:
            run(f"EXPLAIN SELECT * FROM {quoted[name]}").close()
        except sa.exc.OperationalError:
            return False
        return True

    broken = [row.name for row in theirs if row.type == "view" and not works(row.name)]
    for name in broken:
        run(f"DROP VIEW {quoted[name]}")
    yield
    left = {(row.type, row.name) for row in run(listing)}
    for row in theirs:
        if (row.type, row.name) not in left:
            run(row.sql)
    # SQLite reads a view's text anew each time, so columns that ours have gained can upset it.
    for row in theirs:
        joins_by_all_names = re.search(r"\bnatural\b[\w\s]*\bjoin\b", row.sql, re.IGNORECASE)
        if row.type == "view" and row.name not in broken and (joins_by_all_names or not works(row.name)):
            notes.append(
                f"limesweep's views have gained columns, which may upset your view {row.name!r}. "
                "Name its columns with their tables, in place of * or NATURAL JOIN"
            )
