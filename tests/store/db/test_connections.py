"""Reaching a database wherever it is, and however its server is set up."""

import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest
import sqlalchemy as sa

from commands import counts, invoke, query, race
from limesweep.errors import InputError
from limesweep.store.db.address import Address, file_uri
from limesweep.store.db.migrate import open_database
from store.db.test_migrations import FROZEN, execute, names_in


def test_sqlite_commits_reach_the_disk(tmp_path):
    def pragmas(connection):
        return [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("synchronous", "fullfsync")
        ]

    with closing(open_database(tmp_path / "results.db", create=True)) as database:
        assert database.write(pragmas) == [2, 1]
    with closing(sqlite3.connect(tmp_path / "results.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_an_old_sqlite_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
    with pytest.raises(InputError, match=r"needs 3\.37"):
        open_database(tmp_path / "results.db", create=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "text",
    [r"C:\Users\me@firm\x.db", r"\\?\C:\me@firm\x.db", "./12:30@x.db", "sqlite:///me@firm.db", "~x.db"],
)
def test_a_path_is_not_taken_for_a_url(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Address.parse(text).path.name.endswith(".db")


def test_a_url_without_its_scheme_is_not_taken_for_a_path():
    with pytest.raises(InputError, match="given as a URL"):
        Address.parse("u:secret@host/lime")


def test_a_windows_share_is_named_as_sqlite_wants_it():
    assert file_uri(PureWindowsPath(r"C:\a b\x.db")) == "file:///C:/a%20b/x.db"
    uri = file_uri(PureWindowsPath(r"\\server\share\x.db"))
    assert uri == "file:////server/share/x.db"
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):  # and not "invalid uri authority"
        sqlite3.connect(f"{uri}?mode=ro", uri=True)


def test_a_url_may_name_several_hosts(postgres):
    host = f"127.0.0.1:{postgres.port}"
    db = postgres.new_database().replace(host, f"{host},{host}") + "?target_session_attrs=read-write"
    with closing(open_database(db, create=True)) as database:
        assert str(database.address).startswith("postgresql://tester@127.0.0.1,127.0.0.1/db_")
    hosts = Address.parse("postgresql://me@a,[::1]:6/lime").url.query
    assert (hosts["host"], hosts["port"]) == ("a,::1", "5432,6")


def test_a_server_s_own_defaults_change_nothing(postgres):
    name = sa.make_url(db := postgres.new_database()).database
    execute(
        db,
        f"ALTER DATABASE {name} SET default_transaction_isolation = 'serializable'",
        f"ALTER DATABASE {name} SET extra_float_digits = 0",
    )
    race(3, "enqueue", FROZEN / "frozen.toml", "--db", db)

    assert counts(db).pending == 16
    third = "SELECT CAST(1 AS DOUBLE PRECISION) / 3 AS x"
    assert query(db, third) == [{"x": 1 / 3}]
    with closing(open_database(db, create=False)) as database:
        for transaction in (database.read, database.write):
            assert transaction(lambda connection: connection.scalar(sa.text(third))) == 1 / 3


def test_a_table_of_our_name_in_another_schema_is_left_alone(postgres):
    execute(db := postgres.new_database(), "CREATE TABLE jobs AS SELECT 1 AS n", 'CREATE SCHEMA "Lime"')
    in_own_schema = f'{db}?options=-csearch_path="Lime",public'

    invoke("enqueue", FROZEN / "frozen.toml", "--db", in_own_schema)

    assert len(query(in_own_schema, "SELECT state FROM jobs")) == 16
    assert query(in_own_schema, "SELECT * FROM public.jobs") == [{"n": 1}]
    assert names_in(db) == {"jobs"}


def test_a_role_that_may_not_create_tables_is_told_so(postgres):
    execute(
        db := postgres.new_database(),
        "CREATE ROLE guest LOGIN PASSWORD 'no-rights'",
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
    )
    as_guest = sa.make_url(db).set(username="guest", password="no-rights").render_as_string(False)
    with pytest.raises(InputError, match="CREATE privilege"):
        open_database(as_guest, create=True)
