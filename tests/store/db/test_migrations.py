from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from commands import invoke, query
from limesweep.errors import InputError
from limesweep.store import tables
from limesweep.store.db import migrate, views
from limesweep.store.db.address import Address
from limesweep.store.db.connection import Database

FROZEN = Path(__file__).parents[2] / "frozen"


def execute(db, *statements):
    with closing(Database(Address.parse(db))) as database:
        for statement in statements:
            database.write(lambda connection, sql=statement: connection.exec_driver_sql(sql))


def names_in(db):
    def read(connection):
        return {*sa.inspect(connection).get_table_names(), *sa.inspect(connection).get_view_names()}

    with closing(Database(Address.parse(db))) as database:
        return database.read(read)


def assert_matches_the_tables(db):
    def differences(connection):
        options = {"version_table": migrate.VERSION_TABLE, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == migrate.revisions()[-1]
        for name, table in tables.metadata.tables.items():
            assert [column["name"] for column in sa.inspect(connection).get_columns(name)] == table.c.keys()
        keys = {
            name: sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
            for name in tables.metadata.tables
        }
        assert keys == {
            name: table.primary_key.columns.keys() for name, table in tables.metadata.tables.items()
        }
        return compare_metadata(context, tables.metadata)

    with closing(migrate.open_database(db, create=True)) as database:
        assert database.read(differences) == []


def test_the_migrations_make_the_tables_that_the_code_defines(db):
    with closing(Database(Address.parse(db))) as database:
        database.write(migrate.migrate)

    assert_matches_the_tables(db)


def test_users_own_tables_and_views_are_kept(db):
    execute(
        db,
        "CREATE TABLE alembic_version AS SELECT 'theirs' AS v",
        "CREATE VIEW mine AS SELECT v FROM alembic_version",
    )

    migrate.open_database(db, create=True).close()

    assert query(db, "SELECT v FROM mine") == [{"v": "theirs"}]


def test_a_table_with_the_name_of_a_view_is_refused_and_kept(db):
    execute(db, "CREATE TABLE jobs (title TEXT)")

    with pytest.raises(InputError, match="'jobs'"):
        migrate.open_database(db, create=True)

    assert names_in(db) == {"jobs"}


def test_a_migration_that_fails_leaves_nothing(db, monkeypatch):
    def fail(_connection):
        raise RuntimeError("after the tables")

    monkeypatch.setattr(views, "create_views", fail)
    with pytest.raises(RuntimeError):
        migrate.open_database(db, create=True)

    assert names_in(db) == set()


@pytest.mark.parametrize("command", [["status"], ["run", FROZEN / "frozen.toml", "-j", 1]])
def test_a_database_from_a_newer_release_is_refused_untouched(db, command):
    execute(db, "CREATE TABLE ls_version AS SELECT '9999' AS version_num")
    before = None if "://" in db else Path(db).read_bytes()

    assert "newer limesweep" in invoke(*command, "--db", db, status=2).stderr

    assert names_in(db) == {"ls_version"}
    assert before is None or Path(db).read_bytes() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b\n1,2\n" * 100)

    assert "not a database" in invoke("enqueue", FROZEN / "frozen.toml", "--db", path, status=2).stderr

    assert path.read_text() == "a,b\n1,2\n" * 100
