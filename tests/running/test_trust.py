"""Write access to a database must not run code on its workers, and its password must stay secret."""

import pickle
import re
from contextlib import closing
from pathlib import Path

import pytest

from commands import counts, invoke, query
from limesweep.store import tables
from limesweep.store.db.migrate import open_database
from postgres_server import PASSWORD
from projects import Project

SPEC = """
[data]
builtin = "wine"
[model]
{model}
[grid]
num_samples = 100
[repeat]
seeds = {seeds}
rows = 2
"""
FOREST = 'estimator = "sklearn.ensemble.RandomForestClassifier"\nparams = { n_estimators = 5 }'


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def write_spec(folder, model, seeds=2):
    (folder / "wine.toml").write_text(SPEC.format(model=model, seeds=seeds))
    return folder / "wine.toml"


def swap_model(db, payload):
    def swap(connection):
        connection.execute(
            tables.blobs.update().where(tables.blobs.c.name == "model").values(content=payload)
        )
        connection.execute(tables.sweeps.update().values(model_kind="pickle"))

    with closing(open_database(db, create=False)) as database:
        database.write(swap)


def digest_in(result):
    return re.search(r"--trust (\w{64})", result.stderr)[1]


def test_a_stored_pickle_needs_its_digest(tmp_path, db):
    digest = digest_in(invoke("enqueue", write_spec(tmp_path, FOREST), "--db", db))

    assert digest_in(invoke("work", "--db", db, "-j", 1, status=2)) == digest
    assert counts(db).done == 0
    invoke("work", "--db", db, "-j", 1, "--trust", digest)
    invoke("verify", "--db", db, status=2)
    invoke("verify", "--db", db, "--trust", digest)


def test_run_gives_the_digest_that_later_commands_need(tmp_path, db):
    digest = digest_in(invoke("run", write_spec(tmp_path, FOREST), "--db", db, "-j", 1))

    assert digest_in(invoke("verify", "--db", db, status=2)) == digest


@pytest.mark.parametrize("model", [FOREST, ""], ids=["pickled", "lightgbm"])
def test_a_swapped_model_is_never_loaded(tmp_path, db, model):
    spec, mark = write_spec(tmp_path, model), tmp_path / "loaded"
    invoke("run", spec, "--db", db, "-j", 1)
    invoke("enqueue", write_spec(tmp_path, model, seeds=3), "--db", db)
    [sweep] = query(db, "SELECT model_fingerprint FROM ls_sweeps")
    swap_model(db, pickle.dumps(LeavesAMark(mark)))

    for command in ("work", "verify", "locate"):
        assert (
            "swapped" in invoke(command, "--db", db, "--trust", sweep["model_fingerprint"], status=2).stderr
        )
    for command in (["status"], ["report"], ["sql", "SELECT * FROM rankings"]):
        invoke(*command, "--db", db)
    invoke("run", spec, "--db", db, "-j", 1)  # trains the spec's model again instead

    assert counts(db).done == 6
    assert not mark.exists()


def test_a_host_whose_function_gives_other_outputs_is_refused(tmp_path, db):
    project = Project(tmp_path, rows=2)
    digest = digest_in(invoke("enqueue", project.spec, "--db", db))
    project.switch("scale", 0.999)

    assert "probe samples differ" in invoke("work", "--db", db, "-j", 1, "--trust", digest, status=2).stderr
    assert "another model" in invoke("run", project.spec, "--db", db, "-j", 1, status=2).stderr
    assert counts(db).done == 0


def test_a_password_is_neither_shown_nor_stored(tmp_path, postgres):
    db = postgres.new_database()
    in_query = db.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}"
    wrong = "wr0ng-password"
    results = [
        invoke("run", write_spec(tmp_path, ""), "--db", in_query, "-j", 1),
        invoke("report", "--db", db, "--html", tmp_path / "report.html"),
        invoke("sql", "SELECT nonsense", "--db", in_query, status=2),
        invoke("status", "--db", db.replace(PASSWORD, wrong), status=2),
        invoke("status", "--db", postgres.url("absent"), status=2),
        invoke("status", "--db", db.replace(str(postgres.port), "port"), status=2),
        invoke("status", "--db", db.replace(PASSWORD, f"x@{PASSWORD}"), status=2),
        invoke("status", "--db", db.replace("://", ":/"), status=2),
        invoke("status", "--db", f"host=127.0.0.1 password={PASSWORD}", status=2),
        invoke("status", "--db", db.replace(PASSWORD, f"x@{PASSWORD}.invalid?"), status=2),
        invoke("status", "--db", in_query.replace(PASSWORD, f"x@{PASSWORD}.invalid"), status=2),
        invoke("status", db, "--db", db, status=2),
        invoke("run", "wine.toml", in_query, status=2),
        invoke("run", db, "-j", 1, status=2),
        invoke("sql", "SELECT * FROM ls_sweeps, ls_runs", "--db", db),
    ]

    for text in [*(result.output for result in results), (tmp_path / "report.html").read_text()]:
        assert PASSWORD not in text
        assert wrong not in text
