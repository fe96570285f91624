import csv
import errno
import io
import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from rich.cells import cell_len

import limesweep
from commands import invoke, query


def test_json_has_the_views_columns_and_intervals(grid):
    result = invoke("report", "--db", grid.db, "--format", "json")
    reported = {row["setting_id"]: row for row in json.loads(result.stdout)}
    view = query(grid.db, "SELECT * FROM setting_stability WHERE k = 3")
    assert len(reported) == len(view) == 10
    for expected in view:
        row = reported[expected["setting_id"]]
        assert {key: row[key] for key in expected} == pytest.approx(
            expected | {key: bool(expected[key]) for key in ("complete", "sample_around_instance")}
        )
        if row["jaccard_mean"] is None:
            assert row["empty_share"] == 1 and row["jaccard_low"] is None
        else:
            assert row["jaccard_low"] < row["jaccard_mean"] < row["jaccard_high"]
            assert row["top1_low"] <= row["top1_mean"] <= row["top1_high"]
            for mean in ("reference_jaccard", "reference_top1"):
                assert row[f"{mean}_low"] <= row[mean] <= row[f"{mean}_high"]
    assert "No setting qualifies" in result.stderr


def test_a_slice_is_the_same_in_csv_and_in_python(grid):
    where = ["a > -5", "kernel_multiplier = 1"]
    result = invoke(
        "report", "--db", grid.db, "--where", where[0], "--where", where[1], "--by", "=b", "--format", "csv"
    )
    rows, frame = list(csv.DictReader(io.StringIO(result.stdout))), grid.sweep.stability(3, where, "=b")
    assert list(rows[0]) == list(frame.columns)
    assert [float(row["jaccard_low"]) for row in rows] == pytest.approx(frame.jaccard_low.tolist())
    assert frame.groupby("num_samples").n_rows_min.sum().tolist() == [12, 12]
    assert rows[0]["group"].startswith("'=b <= ")
    assert "Too few rows to judge" in result.stderr


@pytest.mark.parametrize("options", [[], ["--by", "num_samples"], ["--by", "maths"], ["--by", "markup"]])
def test_the_terminal_gets_plain_text_in_80_columns(partial, names, options):
    options = [getattr(names, each, each) for each in options]
    output = invoke("report", "--db", partial, "--all-settings", *options, env={"COLUMNS": "80"}).stdout
    assert max(map(len, output.splitlines())) <= 80
    assert "\x1b" not in output
    assert re.search(r"partial ([\w ]+% )?starved", output)
    assert "Partial results: 1,212 of 1,452 jobs are done." in output


def test_run_ends_with_the_verdict_and_names_suspect_columns(single):
    words = " ".join(single.output.split())
    [row] = query(single.db, "SELECT jaccard_mean FROM setting_stability WHERE k = 3")
    assert f"{row['jaccard_mean']:.4f}" in words
    assert "Lime samples a bin of visits as 0" in words
    assert single.output == invoke("report", "--db", single.db).stdout
    assert "Nearly constant" not in invoke("report", "-k", 1, "--db", single.db).stdout
    assert "reach the top 5: rare (in " in invoke("report", "-k", 5, "--db", single.db).stdout


def test_a_list_that_every_row_shares_is_called_out(grid):
    assert "Nearly every row gets the same top 2" in invoke("report", "-k", 2, "--db", grid.db).stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--where", "kernel_multiplier = 0.001"], "no row has two explanations that are not empty"),
        (["-k", 6], "agreement is trivial"),
        (["-k", 6, "--by", "a"], "agreement is trivial"),
    ],
)
def test_what_cannot_be_judged_is_not(grid, options, words, tmp_path):
    assert words in invoke("report", "--db", grid.db, *options, "--html", tmp_path / "report.html").stdout
    assert words in (tmp_path / "report.html").read_text()


def test_a_sweep_with_two_features_and_one_seed_from_enqueue_to_failure(tmp_path):
    (tmp_path / "data.csv").write_text("x,z\n" + "".join(f"{n},{n * n % 7}\n" for n in range(40)))
    (tmp_path / "small_only.py").write_text(
        "def predict(frame):\n    assert len(frame) != 333\n    return frame.x + frame.z\n"
    )
    (spec := tmp_path / "sweep.toml").write_text(
        '[data]\npath = "data.csv"\n[model]\nfunction = "small_only:predict"\ntask = "regression"\n'
        '[grid]\nnum_samples = [50, 333]\n[repeat]\nseeds = 1\nrows = 1\nseeding = "sequential"'
    )
    db, html = ("--db", tmp_path / "results.db"), ("--html", tmp_path / "report.html")
    invoke("enqueue", spec, *db)
    assert "no explanations to judge" in invoke("report", *db, *html).stdout
    enqueued = json.loads(invoke("report", *db, "--format", "json").stdout)
    assert [row["complete"] for row in enqueued] == [False, False]
    with limesweep.connect(db[1]) as results:
        assert not results.sweep().stability().complete.all()
        assert results.sweep().figures() == {}
        row_id = results.sql("SELECT row_id FROM explained_rows").row_id[0]
    assert "unmeasured" in invoke("inspect", row_id, *db).stdout

    output = invoke("run", spec, *db, "-j", 1, "--engine", "lime", status=1).stdout
    assert "1 of 2 jobs are done, and 1 failed" in output
    assert "cannot be measured with one seed" in output
    assert invoke("report", *db, *html).stdout == output
    assert "needs 5 seeds" in invoke("recommend", "-k", 1, *db, status=2).stderr
    assert "one seed" in invoke("locate", "-k", 1, "-j", 1, *db, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["report", "-k", 0], "from 1 to 6"),
        (["report", "-k", 7], "from 1 to 6"),
        (["report", "--by", "visit"], "'visits'"),
        (["report", "--jaccard", "nan"], "at most 1"),
        (["report", "--html", "no/such/folder.html"], "no folder"),
        (["report", "--html", "DB"], "is the database"),
        (["recommend", "-k", 6], "trivial"),
        (["recommend", "--jaccard", 90], "at most 1"),
        (["inspect", "9" * 30], "explains no row"),
        (["inspect", "ROW", "-k", 7], "from 1 to 6"),
        (["inspect", "ROW", "--where", "a > 0"], "only be on settings"),
        (["locate", "--jaccard", 0], "above 0"),
    ],
)
def test_bad_input_gets_one_message(grid_file, arguments, words):
    filled = [{"DB": grid_file.db, "ROW": grid_file.row_id}.get(each, each) for each in arguments]
    result = invoke(*filled, "--db", grid_file.db, status=2)
    assert words in result.stderr
    assert not result.stdout


def test_reading_imports_nothing_slow(grid_file):
    commands = [["report"], ["inspect", str(grid_file.row_id)], ["recommend", "-k", "2"]]
    script = f"""
import sys
from limesweep.cli import limesweep
for command in {commands}:
    limesweep([*command, "--db", {grid_file.db!r}], standalone_mode=False)
print({{"sklearn", "lime", "numba", "pandas", "matplotlib", "scipy.stats"}} & set(sys.modules))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "set()"


def test_long_names_fit_the_terminal_and_a_carriage_return_stays_in_its_cell(tmp_path):
    name, db = "年齢 " * 40, tmp_path / "results.db"
    data = pd.DataFrame({name: range(20), "kind": ["x\r=1+1", "long " * 30] * 10})
    question = {"grid": {"num_samples": 100}, "seeds": 2, "task": "regression"}
    limesweep.run(lambda rows: rows[name], data, data[:4], db=db, jobs=1, progress=False, **question)
    for command in (["inspect", 0], ["report", "--by", "kind"], ["report", "--by", name]):
        assert max(map(cell_len, invoke(*command, "-k", 1, "--db", db).stdout.splitlines())) <= 100
    invoke(
        "sql",
        "SELECT value_text FROM row_values WHERE value_text LIKE 'x%'",
        "-o",
        tmp_path / "x.csv",
        "--db",
        db,
    )
    with (tmp_path / "x.csv").open(newline="") as stream:
        assert list(csv.reader(stream))[1:] == [["x\r=1+1"]] * 2


def test_a_full_disk_leaves_the_earlier_page(grid, tmp_path, monkeypatch):
    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    (page := tmp_path / "report.html").write_text("earlier")
    monkeypatch.setattr(type(page), "write_text", fill_the_disk)
    assert "No space" in invoke("report", "--db", grid.db, "--html", page, status=1).stderr
    assert page.read_text() == "earlier"
