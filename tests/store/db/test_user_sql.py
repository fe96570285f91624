import _thread
import sqlite3
import threading
from contextlib import closing

import pytest

from limesweep.analysis.stability import StabilityReport
from limesweep.errors import InputError
from limesweep.store.db.migrate import open_database
from limesweep.store.db.user_sql import BATCH_ROWS, stream_query
from limesweep.store.queries import lists
from store.made_up_sweeps import SWEEPS, filled_database

COUNTING = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
ENDLESS = f"{COUNTING} SELECT max(i) AS k, min(i) AS setting_id FROM n"


@pytest.fixture(scope="module")
def database(new_db):
    with closing(filled_database(new_db())) as database:
        yield database


def rows(database, query, parameters=None):
    with stream_query(database, query, parameters) as (_, batches):
        return [row for batch in batches for row in batch]


def test_a_query_reads_the_views(database):
    query = "SELECT sweep, n_pairs AS n FROM setting_stability WHERE setting_id = 1 AND k = 3; -- one row"
    with stream_query(database, query) as (names, batches):
        assert (names, list(batches)) == (["sweep", "n"], [[("bank", 6)]])


def test_a_result_without_rows_still_has_columns(database):
    with stream_query(database, "SELECT row_id FROM explained_rows WHERE row_id < 0") as (names, batches):
        assert (names, list(batches)) == (["row_id"], [])


def test_placeholder_signs_are_text_when_there_are_no_parameters(database):
    assert rows(database, "SELECT '50%', '%s :a ?', '%%', 7 % 4") == [("50%", "%s :a ?", "%%", 3)]


def test_parameters_are_bound(database):
    by_place, by_name = ("%s", "%(name)s") if database.is_postgres else ("?", ":name")
    query = "SELECT count(*) FROM explained_rows WHERE sweep = "
    assert rows(database, query + by_place, ["bank"]) == [(12,)]
    assert rows(database, query + by_name, {"name": "' OR ''='"}) == [(0,)]


def test_decimals_arrive_as_floats(database):
    [(mean,)] = rows(database, "SELECT avg(row_id) FROM explained_rows WHERE sweep = 'fresh'")
    assert (mean, type(mean)) == (96.5, float)


def test_an_endless_result_streams(database):
    with stream_query(database, f"{COUNTING} SELECT i FROM n") as (_, batches):
        assert len(next(batches)) == BATCH_ROWS
        assert next(batches)[0] == (BATCH_ROWS + 1,)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM ls_sweeps",
        "DELETE FROM ls_sweeps RETURNING id",
        "WITH gone AS (DELETE FROM ls_sweeps RETURNING id) SELECT * FROM gone",
        "SELECT 1; DELETE FROM ls_sweeps",
        "SELECT 1; COMMIT; DELETE FROM ls_sweeps",
        "SELECT nextval('ls_sweeps_id_seq')",
        "DROP VIEW jobs",
        "CREATE TEMP TABLE mine (x INTEGER)",
        "SET TRANSACTION READ WRITE",
        "UPDATE sqlite_master SET sql = ''",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA user_version = 3",
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "COPY ls_sweeps TO '{file}'",
        "",
    ],
)
def test_nothing_can_be_written(database, tmp_path, statement):
    with pytest.raises(InputError):
        rows(database, statement.format(file=tmp_path / "copy.db"))
    assert rows(database, "SELECT count(DISTINCT sweep) FROM jobs") == [(len(SWEEPS),)]
    assert list(tmp_path.iterdir()) == []


def test_a_refusal_says_what_is_allowed(database):
    with pytest.raises(InputError, match="only a single query that reads"):
        rows(database, "DELETE FROM ls_sweeps")


def test_an_error_has_the_databases_message_without_the_password(database):
    password = database.address.url.password
    with pytest.raises(InputError, match="no_such") as caught:
        rows(database, f'SELECT * FROM "no_such {password}"')
    assert "DECLARE" not in str(caught.value)
    assert password is None or password not in str(caught.value)


def test_an_error_in_a_later_batch_is_an_input_error(database):
    overflowing = f"abs(CASE WHEN i > {2 * BATCH_ROWS} THEN -9223372036854775807 - 1 ELSE i END)"
    with stream_query(database, f"{COUNTING} SELECT {overflowing} FROM n") as (_, batches):
        assert next(batches)[0] == (1,)
        with pytest.raises(InputError, match=r"overflow|out of range"):
            list(batches)


def test_a_locked_file_is_waited_for(tmp_path):
    with (
        closing(open_database(tmp_path / "locked.db", create=True)) as database,
        closing(sqlite3.connect(database.address.path, check_same_thread=False)) as other,
    ):
        database.close()
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        threading.Timer(0.5, other.close).start()
        assert rows(database, "SELECT count(*) FROM jobs") == [(0,)]


def assert_interruptible(call):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        call()
    assert not any(thread.name.startswith("limesweep-query") for thread in threading.enumerate())


def test_ctrl_c_ends_a_query(database):
    assert_interruptible(lambda: rows(database, ENDLESS))


def test_ctrl_c_ends_the_stability_table(database, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(lists, "_lists", lambda connection, *_, **__: connection.exec_driver_sql(ENDLESS).all())
        assert_interruptible(lambda: StabilityReport(database, "bank", 3).table)
    assert len(StabilityReport(database, "bank", 3).table) == 4
