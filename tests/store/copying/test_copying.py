import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from sklearn.dummy import DummyRegressor

import limesweep
from commands import counts, invoke, query, rankings
from limesweep.errors import DatabaseError, InputError
from limesweep.store import tables as t
from limesweep.store.copying import transfer
from limesweep.store.copying.ownership import ids_in, owner_column
from limesweep.store.db.migrate import open_database
from limesweep.store.queue import leases, runs
from limesweep.store.sweeps import choose_sweep
from store.db.test_upgrades import read, thaw

NAME, SECRET_TEXT, SECRET_NUMBER = "paper/loans/linear", "only in training", 1234.5678
OWNED = [table for table in t.metadata.tables.values() if owner_column(table) is not None]


class Linear(DummyRegressor):
    def predict(self, rows):
        return 8 * rows.a + 4 * rows.b + 2 * rows.c + 0.1 * (rows.city == "Oslo")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A checked sweep of every method, with a reference, a setting in use and checkpoints."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(80, 3)), columns=list("abc"))
    table["city"] = pd.Categorical(["Oslo", "Zürich\t\\N"] * 39 + [SECRET_TEXT, "Lima"])
    table["opened"] = pd.date_range("2024-01-01", periods=80)
    table.loc[70, "c"] = SECRET_NUMBER
    db = str(tmp_path_factory.mktemp("original") / "results.db")
    grid = [{"num_samples": [300, 600]}, {"method": "shapley", "max_samples": 8192}]
    options = {"reference": {"method": "lime", "num_samples": 900}, "in_use": {"method": "shapley"}}
    sweep = limesweep.run(
        Linear().fit(table, table.a),
        table,
        table[:4],
        **{"name": NAME, "db": db, "grid": grid, "seeds": 5, "seeding": "sequential", "jobs": 1, **options},
        background=table[60:75],
        attributes={"sex": list("fmfm")},
    )
    sweep.check(k=1, jobs=1)
    sweep._opened.close()  # which moves its last commits into the file itself
    return db, sweep.digest


def in_database(db, use, *arguments, **keywords):
    with closing(open_database(db, create=False)) as database:
        return database.write(use, *arguments, **keywords)


def contents(db):
    """Every row that belongs to a sweep, with the lists of numbers parsed."""

    def rows(connection, table):
        for row in connection.execute(sa.select(table).order_by(*table.primary_key)).mappings():
            lists = [name for name in ("weights", "std_errors") if isinstance(row.get(name), str)]
            yield {**row, **{name: json.loads(row[name]) for name in lists}, "expires_at": None}

    return in_database(db, lambda connection: {table.name: list(rows(connection, table)) for table in OWNED})


def without_ids(rows):
    return [{key: cell for key, cell in row.items() if not key.startswith("setting_")} for row in rows]


def answer(db, *command):
    return without_ids(json.loads(invoke(*command, "--db", db, "--format", "json").stdout))


def test_no_table_and_no_id_is_left_out():
    assert set(t.metadata.tables.values()) - set(OWNED) == {t.ranks, t.views}
    named_as_ids = [column for table in OWNED for column in table.c if "id" in column.name.split("_")]
    assert {column.name for column in named_as_ids if ids_in(column) is None} == {"row_id"}
    assert {owner_column(table).name for table in OWNED if "id" in table.c} == {"id", "sweep_id"}


def test_every_row_survives_each_way_between_the_databases(original, new_db, tmp_path):
    source, before = original[0], Path(original[0]).read_bytes()
    expected = contents(source)
    for target in (new_db(), new_db(), tmp_path / "back.db"):
        assert limesweep.copy(source, target) == [NAME]
        assert contents(target) == expected
        source = target
    assert Path(original[0]).read_bytes() == before


def test_a_copy_among_other_sweeps_answers_alike_and_needs_trust(original, db, tmp_path):
    source, digest = original
    invoke("copy", source, thaw(db), "paper")
    for command in (["report", NAME], ["agreement", NAME], ["inspect", 2, "--sweep", NAME]):
        assert answer(db, *command) == list(map(pytest.approx, answer(source, *command)))
    stability = f"SELECT * FROM setting_stability WHERE sweep = '{NAME}' AND k = 5 ORDER BY setting_id"
    assert without_ids(query(db, stability)) == list(
        map(pytest.approx, without_ids(query(source, stability)))
    )
    [check] = contents(db)["ls_checks"]
    assert json.loads(check["result"])["setting_id"] == contents(db)["ls_sweeps"][-1]["in_use_setting_id"]
    assert digest in invoke("verify", NAME, "--db", db, status=2).stderr
    invoke("verify", NAME, "-n", 3, "-j", 1, "--trust", digest, "--db", db)


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_an_earlier_release_s_database_is_copied_and_stays_as_it_is(db, tmp_path, revision):
    names = ["ls_version", "ls_sweeps", "ls_results", "ls_queue"]
    before = read(thaw(db, revision), *names)
    limesweep.copy(db, target := tmp_path / "new.db")
    assert read(db, *names) == before
    assert sorted(rankings(target), key=repr) == sorted(rankings(db), key=repr) != []
    assert counts(target) == counts(db)


def test_a_copy_is_one_snapshot_of_a_run_and_resumes(original, db, tmp_path, monkeypatch):
    source = thaw(tmp_path / "running.db")
    sweep = in_database(source, choose_sweep, None)
    who = {"host": "", "machine": "", "pid": 0, "process_started": 0, "engine": "fast", "versions": "{}"}
    token = leases.Token(in_database(source, runs.register, 3600, sweep_id=sweep.id, **who), 0)
    in_database(source, leases.claim, sweep, token, lambda _setting, waiting: (waiting, 1))
    before, copy_rows = counts(source), transfer.Transfer._copy_rows

    def finish_meanwhile(self, table):
        if table.name == t.results.name:  # after the queue has been copied
            in_database(source, runs.leave, sweep.id, token.run_id)
            invoke("work", "--db", source, "-j", 1)
        copy_rows(self, table)

    limesweep.copy(original[0], db)
    limesweep.connect(db).sweep().delete()  # its ids stay taken
    monkeypatch.setattr(transfer.Transfer, "_copy_rows", finish_meanwhile)
    limesweep.copy(source, db)
    assert before.running > 0
    assert (counts(db).pending, counts(db).running, counts(db).done) == (before.left, 0, before.done)
    invoke("work", "--db", db, "-j", 1)
    assert rankings(db) == rankings(source)


def test_a_copy_is_all_or_nothing(original, db, tmp_path, monkeypatch):
    limesweep.copy(original[0], source := thaw(tmp_path / "two.db"))
    limesweep.copy(source, db, NAME)
    before = contents(db)
    assert f"already has {NAME!r}" in invoke("copy", source, db, status=2).stderr
    assert "already has" in invoke("copy", db, db, status=2).stderr
    with closing(sqlite3.connect(source)) as connection, connection:
        connection.execute("UPDATE ls_sweeps SET name = 'paper' WHERE study IS NULL")
        connection.execute("UPDATE ls_sweeps SET name = 'other' WHERE study IS NOT NULL")
    assert "already has 'paper'" in invoke("copy", source, db, status=2).stderr

    def fail(*_arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr("limesweep.store.copying.sweeps.extend_ranks", fail)
    with pytest.raises(DatabaseError, match="No space"):
        limesweep.copy(source, db, "other")
    assert contents(db) == before


def test_a_copy_that_fails_amid_a_table_leaves_nothing(original, new_db, monkeypatch):
    limesweep.copy(original[0], source := new_db())
    insert_blocks = transfer.insert_blocks

    def only_the_first(blocks):
        yield next(blocks)
        raise OSError("No space left on device")

    def insert(connection, table, blocks):
        insert_blocks(connection, table, only_the_first(blocks) if table is t.results else blocks)

    monkeypatch.setattr(transfer, "_BLOCK_ROWS", 2)
    monkeypatch.setattr(transfer, "insert_blocks", insert)
    monkeypatch.setattr("limesweep.store.db.connection._is_read_only", lambda path: str(path) == source)
    with pytest.raises(DatabaseError, match="No space"):
        limesweep.copy(source, target := new_db())
    assert not any(contents(target).values())


def test_a_mistake_creates_no_database(original, tmp_path):
    target = tmp_path / "new.db"
    for source, names, message in [
        (original[0], ["paper", "pape"], "no sweep or study 'pape'. It holds 'paper'"),
        (tmp_path / "absent.db", [], "no limesweep database here"),
        ("", [], "both a source and a target"),
    ]:
        with pytest.raises(InputError, match=message):
            limesweep.copy(source, target, names)
    assert list(tmp_path.iterdir()) == []


def test_results_only_hold_no_training_value_and_answer_without_the_model(original, tmp_path):
    (source, digest), target = original, tmp_path / "results.db"
    invoke("copy", source, target, "--results-only")
    for secret in (SECRET_TEXT.encode(), np.float64(SECRET_NUMBER).tobytes(), b"sklearn.dummy"):
        assert secret in Path(source).read_bytes()
        assert secret not in target.read_bytes()
    where = ["--where", "opened < 2024-01-04", "--where", "city = Oslo"]
    for command in (["report", *where], ["agreement"], ["inspect", 1], ["status"], ["compare", NAME, NAME]):
        assert answer(target, *command) == answer(source, *command)
    copied, whole = (limesweep.connect(each).sweep() for each in (target, source))
    assert (copied.compare(whole).changed_share == 0).all()
    assert "results only" in str(copied.recommend(k=1, jaccard=0.1))
    assert "results only" in copied.html(tmp_path / "report.html", k=1, jaccard=0.1).read_text()
    (rows := tmp_path / "rows.csv").write_text("a,b,c,city,opened\n1,2,3,Oslo,2024-01-01\n")
    for command in (["verify"], ["check"], ["faithfulness"], ["locate", "-j", 1], ["explain", rows]):
        refusal = invoke(*command, "--trust", digest, "--db", target, status=2).stderr
        assert "copy of results only" in " ".join(refusal.split())


def test_results_only_are_not_resumed(tmp_path):
    limesweep.copy(db := thaw(tmp_path / "whole.db"), target := tmp_path / "results.db", results_only=True)
    assert rankings(target) == rankings(db)
    for command in (["work"], ["run", Path(__file__).parents[2] / "frozen" / "frozen.toml"]):
        assert "results only" in invoke(*command, "-j", 1, "--db", target, status=2).stderr
