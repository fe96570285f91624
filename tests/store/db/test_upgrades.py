"""Databases that earlier releases wrote, from tests/frozen."""

import gzip
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from commands import counts, invoke, query, rankings
from limesweep.errors import InputError, LimesweepWarning
from limesweep.store.db import migrate, views
from store.db.test_migrations import FROZEN, assert_matches_the_tables, execute


def thaw(db, revision="0001"):
    if "://" in str(db):
        with psycopg.connect(db) as connection:
            connection.execute(gzip.decompress((FROZEN / f"{revision}.sql.gz").read_bytes()))
    else:
        Path(db).write_bytes(gzip.decompress((FROZEN / f"{revision}.db.gz").read_bytes()))
    return db


def read(db, *names):
    """The columns and rows of these tables or views, by a client that upgrades nothing."""
    found = {}
    with closing(psycopg.connect(db) if "://" in str(db) else sqlite3.connect(db)) as connection:
        for name in names:
            cursor = connection.execute(f"SELECT * FROM {name}")
            found[name] = [column[0] for column in cursor.description], sorted(cursor.fetchall(), key=repr)
    return found


def released_views(db):
    postgres = "information_schema.views WHERE table_schema = 'public'"
    [(columns, rows)] = read(db, postgres if "://" in str(db) else "sqlite_master").values()
    names = {row[columns.index("table_name" if "://" in str(db) else "name")] for row in rows}
    return [name for name in views.VIEWS if name in names]


def assert_kept(before, after):
    """Each has its old columns first, with their old values."""
    for name, (columns, rows) in before.items():
        assert after[name][0][: len(columns)] == columns, name
        assert sorted((row[: len(columns)] for row in after[name][1]), key=repr) == rows, name


def upgrade(db):
    migrate.open_database(db, create=False).close()


@pytest.mark.parametrize("revision", migrate.revisions())
def test_every_released_schema_keeps_its_values_resumes_and_verifies(db, revision):
    names = [*released_views(thaw(db, revision)), "ls_results", "ls_settings", "ls_blobs", "ls_sweeps"]
    before = read(db, *names)
    assert len(names) >= 20

    assert_matches_the_tables(db)

    assert_kept(before, read(db, *names))
    done = rankings(db)
    assert counts(db).done == counts(db).pending > 0
    invoke("work", "--db", db, "-j", 1)
    spec = FROZEN / ("frozen.toml" if revision == "0001" else f"{revision}.toml")
    assert "0 new jobs" in invoke("enqueue", spec, "--db", db).stdout
    finished = rankings(db)
    assert len(query(db, "SELECT seed FROM explanations")) == counts(db).total == counts(db).done
    assert all(row in finished for row in done)
    invoke("verify", "--db", db)


def test_what_users_built_on_our_views_is_kept(db):
    execute(
        thaw(db),
        "CREATE TABLE notes AS SELECT setting_id, 'fine' AS note FROM setting_stability WHERE k = 1",
        "CREATE VIEW mine AS SELECT note, jaccard_mean FROM setting_stability JOIN notes USING (setting_id)",
        "CREATE VIEW on_mine AS SELECT count(*) AS n FROM mine",
        "CREATE VIEW everything AS SELECT * FROM rankings",
        "CREATE VIEW hosts AS SELECT host, state FROM ls_workers AS w JOIN ls_queue ON worker_id = w.id",
        "CREATE VIEW faithfulness AS SELECT r2 FROM explanations",
        "CREATE INDEX by_fit ON ls_results (r2)",
    )
    before = read(db, "notes", "mine", "on_mine", "everything", "hosts", "faithfulness")

    with pytest.warns(LimesweepWarning, match="your own 'faithfulness' is kept"):
        upgrade(db)

    assert_kept(before, read(db, *before))
    execute(db, "DROP INDEX by_fit", "UPDATE ls_views SET digest = 'older'")
    with pytest.warns(LimesweepWarning, match="'faithfulness'"):
        upgrade(db)
    assert read(db, "faithfulness")["faithfulness"] == before["faithfulness"]


@pytest.mark.parametrize("defensive", [False, True])
def test_sqlite_keeps_triggers_broken_views_and_rows_that_refer_to_ours(tmp_path, monkeypatch, defensive):
    execute(
        db := str(thaw(tmp_path / "old.db")),
        "CREATE TABLE notes (setting_id REFERENCES ls_settings ON DELETE CASCADE)",
        "INSERT INTO notes VALUES (1)",
        "CREATE VIEW broken AS SELECT * FROM gone, jobs",
        "CREATE VIEW joined AS SELECT weight, r2 FROM rankings NATURAL JOIN explanations",
        "CREATE TRIGGER noting INSTEAD OF DELETE ON jobs BEGIN INSERT INTO notes VALUES (old.seed); END",
        "CREATE INDEX by_fit ON ls_results (r2)",
        "UPDATE sqlite_sequence SET seq = 70 WHERE name = 'ls_settings'",
    )
    theirs = "(SELECT name, sql FROM sqlite_master WHERE name IN ('broken', 'noting', 'by_fit'))"
    before = read(db, "notes", "ls_results", theirs, "sqlite_sequence WHERE name = 'ls_settings'")
    if defensive:  # which ignores this pragma

        def connect(*arguments, real=sqlite3.connect, **options):
            connection = real(*arguments, **options)
            connection.set_authorizer(
                lambda _, name, *__: sqlite3.SQLITE_IGNORE if name == "writable_schema" else sqlite3.SQLITE_OK
            )
            return connection

        monkeypatch.setattr(sqlite3, "connect", connect)

    with pytest.warns(LimesweepWarning, match="may upset your view 'joined'"):
        upgrade(db)

    assert_kept(before, read(db, *before))
    execute(db, "UPDATE ls_results SET r2 = NULL", "UPDATE ls_settings SET num_samples = NULL")
    assert read(db, "pragma_integrity_check")["pragma_integrity_check"][1] == [("ok",)]


def test_a_kill_during_the_upgrade_loses_nothing(db):
    before = read(thaw(db), *released_views(db), "ls_version", "ls_workers", "ls_results")
    script = """if True:
        import os, sys, sqlalchemy as sa, alembic.command, limesweep.store.db.migrate as migrate

        for words in sys.stdin:
            if not os.fork():
                die = lambda *event: words.strip() in event[2] and os.kill(os.getpid(), 9)
                sa.event.listen(sa.Engine, "after_cursor_execute", die)
                migrate.open_database(sys.argv[1], create=False)
                os._exit(0)
            print(os.wait()[1], flush=True)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, db], **pipes) as upgrader:
        for words in ("RENAME COLUMN lane", "UPDATE ls_version", "VIEW rankings AS", "INSERT INTO ls_views"):
            print(words, file=upgrader.stdin, flush=True)
            assert int(upgrader.stdout.readline()) == signal.SIGKILL
            assert read(db, *before) == before

    upgrade(db)
    assert counts(db).done == 8


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT id FROM ls_workers",  # begins every lease, commit and delete
        "UPDATE ls_queue SET worker_id = NULL, lane = NULL",
        "UPDATE ls_queue SET crashes = 0",  # is written by every enqueue and retry
    ],
)
def test_a_command_of_the_first_release_that_is_still_running_cannot_write(db, statement):
    execute(thaw(db), statement)
    upgrade(db)
    with pytest.raises(Exception, match=r"no such|does not exist"):
        execute(db, statement)


def test_views_follow_their_templates_but_a_later_releases_are_left(db):
    upgrade(thaw(db))
    execute(db, "DROP VIEW row_values", "UPDATE ls_views SET digest = 'other', release = '10.0'")
    upgrade(db)
    assert "row_values" not in released_views(db)

    execute(db, "UPDATE ls_views SET release = '0.0.9'")
    upgrade(db)
    assert released_views(db) == list(views.VIEWS)


@pytest.mark.parametrize(
    ("revision", "protected", "upgraded"),
    [("0001", "old.db", False), ("0002", ".", False), ("0001", ".", True)],
)
def test_a_read_only_file_answers_and_is_left_as_it_is(
    tmp_path, tmp_path_factory, monkeypatch, revision, protected, upgraded
):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    writable = thaw(tmp_path_factory.mktemp("copy") / "new.db", revision)
    execute(db := thaw(tmp_path / "old.db", revision), "SELECT 'turns on the write-ahead log'")
    if upgraded:
        upgrade(db)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / protected).chmod(0o555)
    questions = [
        ["report"],
        ["status"],
        ["sql", "SELECT * FROM rankings"],
        ["sql", "SELECT * FROM faithfulness"],
    ]
    script = (
        "import json, sys; from commands import invoke; db = ['--db', sys.argv[1]]; "
        f"answers = [invoke(*words, '--format', 'json', *db).stdout for words in {questions}]; "
        "print(json.dumps([answers, invoke('retry', *db, status=2).stderr]))"
    )
    # Root ignores permissions, unless it gives that right up.
    plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    output = subprocess.check_output([*plain, sys.executable, "-c", script, db], cwd=FROZEN.parent)

    answers, refusal = json.loads(output)
    assert answers == [invoke(*words, "--format", "json", "--db", writable).stdout for words in questions]
    assert "read-only" in refusal
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
    assert list(temporary.rglob("copy.db*")) == []


def test_a_postgres_role_that_could_read_still_can_once_the_owner_has_upgraded(postgres):
    execute(
        db := thaw(postgres.new_database()),
        "CREATE ROLE reader LOGIN PASSWORD 'only-reads'",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader",
        "CREATE SCHEMA tester",  # first on the owner's path from now on
    )
    as_reader = sa.make_url(db).set(username="reader", password="only-reads").render_as_string(False)
    with pytest.raises(InputError, match="Its owner can upgrade it"):
        upgrade(as_reader)

    upgrade(db)

    assert query(as_reader, "SELECT * FROM faithfulness, row_attributes, ls_checks") == []
    assert json.loads(invoke("report", "--format", "json", "--db", as_reader).stdout)


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_a_sweep_without_what_ifs_says_how_to_measure_them(tmp_path, revision):
    def verdict():
        return " ".join(invoke("report", "-k", 1, "--db", db).stdout.split())

    db = thaw(tmp_path / "results.db", revision)
    assert "is not measured: run `limesweep faithfulness`" in verdict()
    invoke("faithfulness", "-k", 1, "--db", db)
    assert "% of rows (95% interval" in verdict()
