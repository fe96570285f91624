"""The main job, through the commands."""

import csv
import io
import json
import re
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

from commands import counts, invoke, query, rankings
from limesweep.cli import limesweep
from limesweep.store import tables
from limesweep.store.db.migrate import open_database

STUDY_COLUMNS = (
    "kernel_multiplier",
    "num_samples",
    "jaccard_mean",
    "jaccard_min",
    "top1_mean",
    "top1_min",
    "reference_jaccard",
    "reference_top1",
)
STUDY = [
    (0.25, 500, 0.335, 0.3225, 0.2917, 0.225, 0.3525, 0.2),
    (0.25, 2000, 0.4, 0.33, 0.3333, 0.325, 0.395, 0.45),
    (0.5, 500, 0.8125, 0.785, 0.9, 0.825, 0.81, 0.875),
    (0.5, 2000, 0.8917, 0.8875, 0.975, 0.95, 0.9125, 0.95),
    (1, 500, 1, 1, 0.9917, 0.975, 1, 1),
    (1, 2000, 1, 1, 1, 1, 1, 1),
    (2, 500, 1, 1, 1, 1, 1, 1),
    (2, 2000, 1, 1, 1, 1, 1, 1),
    (4, 500, 1, 1, 1, 1, 1, 1),
    (4, 2000, 1, 1, 1, 1, 1, 1),
]
WINE = """
name = "wine"
[data]
builtin = "wine"
{data}
[model]
estimator = "lightgbm.LGBMClassifier"
params = {{ n_estimators = {trees} }}
{model}
[grid]
num_samples = 150
kernel_multiplier = {widths}
[repeat]
seeds = {seeds}
rows = {rows}
seeding = "{seeding}"
{reference}
"""


def wine(folder, **changes):
    plain = {
        "data": "",
        "model": "",
        "reference": "",
        "trees": 5,
        "widths": [1],
        "seeds": 2,
        "rows": 3,
        "seeding": "sequential",
    }
    (folder / "wine.toml").write_text(WINE.format(**{**plain, **changes}))
    return folder / "wine.toml"


@pytest.fixture(scope="module")
def study(new_db, tmp_path_factory):
    spec, db = tmp_path_factory.mktemp("study") / "study.toml", new_db()
    invoke("init", "--example", "kernel-width", "-o", spec)
    return db, invoke("run", spec, "--db", db, "-j", 2).stdout


def test_the_study_gives_the_published_table(study):
    table = json.loads(invoke("report", "--db", study[0], "--format", "json").stdout)

    assert [tuple(round(row[column], 4) for column in STUDY_COLUMNS) for row in table] == STUDY


@pytest.mark.parametrize("width", [80, 100])
def test_the_study_prints_all_of_its_cells(study, width):
    output = invoke("report", "--db", study[0], env={"COLUMNS": str(width)}).stdout
    lines = [line.lstrip("> ").split() for line in output.splitlines()[3:13]]

    assert [tuple(float(cell) for cell in line if cell.replace(".", "").isdigit()) for line in lines] == STUDY
    assert max(map(len, output.splitlines())) <= width


def test_the_study_is_complete_and_the_same_as_stock_lime(study):
    db, printed = study
    [status] = json.loads(invoke("status", "--db", db, "--format", "json").stdout)

    assert [status[key] for key in ("sweep", "pending", "running", "done", "failed")] == [
        "kernel-width",
        0,
        0,
        2440,
        0,
    ]
    assert query(db, "SELECT DISTINCT engine FROM explanations") == [{"engine": "fast"}]
    assert max(map(len, printed.splitlines())) <= 100
    assert "All 20" in invoke("verify", "-n", 20, "--db", db).stdout


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ({"sep": ";", "quoting": csv.QUOTE_NONNUMERIC}, ["--target", "y"]),
        ({"header": False, "na_rep": "NA"}, ["--target", "c5", "--no-header"]),
    ],
    ids=["semicolons and quotes", "no header and NA"],
)
def test_a_file_runs_from_init(tmp_path, loans, layout, options):
    file, spec, db = tmp_path / "loans.csv", tmp_path / "sweep.toml", tmp_path / "results.db"
    loans.to_csv(file, index=False, **layout)
    invoke("init", file, *options, "-o", spec)
    spec.write_text(re.sub(r"(?m)^rows = \d+", "rows = 4", spec.read_text()))

    assert "differs" not in invoke("run", spec, "--db", db, "-j", 1).stderr

    assert counts(db).done == counts(db).total > 15 * 5 * 4  # settings, seeds and rows


@pytest.mark.parametrize("seeding", ["per_row", "sequential"])
def test_a_sweep_grown_in_steps_equals_one_run_at_once(tmp_path, db, seeding):
    def new_jobs(**size):
        return int(invoke("enqueue", wine(tmp_path, seeding=seeding, **size), "--db", db).stdout.split()[1])

    invoke("run", wine(tmp_path, seeding=seeding), "--db", db, "-j", 1)
    assert [new_jobs(), new_jobs(rows=5), new_jobs(widths=[0.5]), new_jobs(seeds=3)] == [0, 4, 10, 10]
    (tmp_path / "wine.toml").unlink()
    invoke("work", "--db", db, "-j", 2)

    whole = wine(tmp_path, seeding=seeding, rows=5, widths=[0.5, 1], seeds=3)
    invoke("run", whole, "--db", tmp_path / "whole.db", "-j", 1)
    expected = rankings(tmp_path / "whole.db")
    assert rankings(db) == [{**row, "weight": pytest.approx(row["weight"], rel=1e-14)} for row in expected]


def test_the_latest_reference_replaces_the_earlier_one_and_no_result_is_deleted(tmp_path):
    db = tmp_path / "results.db"
    invoke("run", wine(tmp_path, reference="[reference]\nseed = 50"), "--db", db, "-j", 1)
    assert query(db, "SELECT count(*) AS n FROM reference_agreement WHERE k = 1") == [{"n": 2}]

    invoke("enqueue", wine(tmp_path), "--db", db)

    assert query(db, "SELECT * FROM reference_agreement") == []
    assert counts(db).done == 9


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"data": "split_seed = 1"}, "other data"),
        ({"trees": 6}, "another model"),
        ({"model": "label = 1"}, "another label"),
        ({"seeding": "per_row"}, "another seeding"),
        ({"rows": [0, 1]}, "extend the stored order"),
        ({"seeds": [7], "reference": "[reference]\nseed = 1"}, "reference.seed"),
    ],
)
def test_something_else_under_the_same_name_is_refused(tmp_path, change, complaint):
    invoke("enqueue", wine(tmp_path), "--db", db := tmp_path / "results.db")

    assert complaint in invoke("enqueue", wine(tmp_path, **change), "--db", db, status=2).stderr

    assert counts(db).total == 6


def test_verify_finds_a_changed_weight(tmp_path):
    invoke("run", wine(tmp_path), "--db", db := tmp_path / "results.db", "-j", 1)
    change = (
        "UPDATE ls_results SET weights = json_set(weights, '$[0]', 9) WHERE series_id = 1 AND position = 2"
    )
    open_database(db, create=False).write(lambda connection: connection.exec_driver_sql(change))

    [difference] = json.loads(invoke("verify", "--db", db, "--format", "json", status=1).stdout)

    assert "weight differs" in difference["difference"]


def test_delete_asks_first_and_removes_only_that_sweep(tmp_path, db):
    spec = wine(tmp_path)
    invoke("run", spec, "--db", db, "-j", 1)
    spec.write_text(spec.read_text().replace('name = "wine"', 'name = "kept"'))
    invoke("run", spec, "--db", db, "-j", 1)
    assert "several sweeps" in invoke("retry", "--db", db, status=2).stderr

    invoke("delete", "wine", "--db", db, input="n\n", status=1)
    invoke("delete", "wine", "--db", db, "--yes")

    assert query(db, "SELECT sweep, count(*) AS n FROM explanations GROUP BY sweep") == [
        {"sweep": "kept", "n": 6}
    ]
    assert query(db, f"SELECT count(*) AS n FROM {tables.results.name}") == [{"n": 6}]


@pytest.mark.parametrize(
    "arguments",
    [
        ["status"],
        ["work"],
        ["run", "absent.toml"],
        ["init"],
        ["init", "absent.csv", "--target", "y"],
        ["run", "x", "-j", 0],
    ],
)
def test_bad_input_gets_one_message_and_creates_nothing(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)

    assert invoke(*arguments, status=2).stderr.count("\n") == 1

    assert list(tmp_path.iterdir()) == []


def test_init_keeps_an_edited_spec(tmp_path):
    (spec := tmp_path / "sweep.toml").write_text("mine")

    assert "--force" in invoke("init", "--example", "kernel-width", "-o", spec, status=2).stderr

    assert spec.read_text() == "mine"


def test_text_stays_text_in_every_format(study, tmp_path):
    sql = "SELECT '=1+1' AS \"@x\", -1.5 AS n, 'a\x1b[2Jb' AS t, NULL AS n"
    exact = {"@x": "=1+1", "n": -1.5, "t": "a\x1b[2Jb", "n_2": None}
    for ending in ("csv", "json", "parquet", "xlsx"):
        invoke("sql", sql, "--db", study[0], "-o", tmp_path / f"out.{ending}")

    printed = invoke("sql", sql, "--db", study[0], "--format", "csv").stdout
    assert printed == (tmp_path / "out.csv").read_text()
    assert [row[:2] for row in csv.reader(io.StringIO(printed))] == [["'@x", "n"], ["'=1+1", "-1.5"]]
    assert json.loads((tmp_path / "out.json").read_text()) == [exact]
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("records") == [exact]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "\x1b" not in invoke("sql", sql, "--db", study[0], color=True).stdout


def test_a_long_export_may_start_with_nulls(study, tmp_path):
    sql = "SELECT CASE WHEN seed > 5 THEN weight END AS w FROM rankings ORDER BY seed"

    invoke("sql", sql, "--db", study[0], "-o", tmp_path / "out.parquet")

    column = pd.read_parquet(tmp_path / "out.parquet").w
    assert (len(column), column.count()) == (24_400, 4400)


def test_help_and_reading_commands_import_no_model_library(study):
    code = (
        "import sys; from limesweep.cli import limesweep\n"
        "limesweep(['--help'], standalone_mode=False); assert 'numpy' not in sys.modules\n"
        "for name in ('status', 'report'): limesweep([name, '--db', sys.argv[1]], standalone_mode=False)\n"
        "assert not {'sklearn', 'lightgbm', 'numba', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, study[0]], capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize("name", limesweep.commands)
def test_each_command_s_help_has_an_example(name):
    assert f"  limesweep {name}" in invoke(name, "--help").stdout.split("\n", 1)[1]
