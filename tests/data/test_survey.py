import ntpath
import tomllib

import numpy as np
import pandas as pd
import pytest

from commands import invoke
from limesweep.spec import template
from specs import request_from_spec


@pytest.fixture
def init(tmp_path):
    """Returns the spec's text and what the command said."""

    def run(table, *options, **saving):
        table.to_csv(tmp_path / "my loans.csv", **{"index": False} | saving)
        output = tmp_path / "specs" / "sweep.toml"
        output.parent.mkdir()
        result = invoke("init", str(tmp_path / "my loans.csv"), "--target", "y", "-o", str(output), *options)
        return output.read_text(encoding="utf-8"), result.stdout + result.stderr

    return run


def test_init_drops_ids_and_keeps_text_as_text(init, tmp_path, loans):
    awkward = 'note "\\\n[grid]\x7f'
    table = loans.assign(loan_id=np.arange(300)[::-1] * 7, **{awkward: [f"call no {i}" for i in range(300)]})
    text, said = init(table)
    assert tomllib.loads(text)["data"] == {
        "path": "../my loans.csv",
        "target": "y",
        "drop": ["loan_id", awkward],
    }
    assert "an id" in said
    assert tomllib.loads(text.replace("# id =", "id ="))["data"]["id"] == "loan_id"
    assert "free text" in said
    assert len(request_from_spec(tmp_path / "specs" / "sweep.toml").plan.settings) == 18


@pytest.mark.parametrize(
    ("index", "label", "dropped"),
    [
        (np.arange(300) % 100, "", ["Unnamed: 0"]),
        (np.arange(300)[::-1] * 2, "row.names", ["row.names"]),
        (np.delete(np.arange(301), 30), "X", ["X"]),
        (np.arange(300) % 24, "hour", []),
    ],
)
def test_init_drops_an_index(init, loans, index, label, dropped):
    text, _ = init(loans.set_axis(index), index=True, index_label=label)
    assert tomllib.loads(text)["data"].get("drop", []) == dropped


def test_init_records_the_encoding(init, tmp_path, loans):
    init(loans.assign(city="東京"), "--encoding", "cp932", encoding="cp932")
    assert "東京" in request_from_spec(tmp_path / "specs" / "sweep.toml").dataset.cells()[0]


def test_init_records_how_the_file_is_read(init, tmp_path, loans):
    table = loans.assign(opened=np.arange(300) % 9 + 45_000)
    table.columns = pd.MultiIndex.from_tuples([(f"X{j}", name) for j, name in enumerate(table)])
    init(table, "--header-line", "2", "--dates", "opened")
    assert request_from_spec(tmp_path / "specs" / "sweep.toml").dataset.columns[-1].is_date


def test_init_does_not_call_quantities_an_id(init, loans):
    _, said = init(loans.assign(load=[f"{i}kg" for i in range(300)]))
    assert "'0kg', '1kg' look like quantities" in said
    assert "an id" not in said


def test_init_suggests_one_hot_for_dummies_only(init, loans):
    table = pd.get_dummies(loans, columns=["zip"]).assign(has_car=loans.owner, has_boat=loans.age > 30)
    text, said = init(table)
    assert "one_hot" in said
    assert "one_hot" not in tomllib.loads(text)["data"]
    suggested = tomllib.loads(text.replace("# one_hot", "one_hot"))["data"]["one_hot"]
    assert suggested == {"zip": ["zip_9", "zip_10", "zip_200"]}


def test_an_unknown_example_lists_the_known():
    assert "kernel-width" in invoke("init", "--example", "../pyproject", status=2).stderr


def test_init_writes_the_whole_path_of_a_file_on_another_drive(init, tmp_path, loans, monkeypatch):
    monkeypatch.setattr(template, "relpath", lambda *_: ntpath.relpath("D:/loans.csv", "C:/specs"))
    text, _ = init(loans)
    assert tomllib.loads(text)["data"]["path"] == (tmp_path / "my loans.csv").resolve().as_posix()
