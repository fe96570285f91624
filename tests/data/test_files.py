import gzip
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from commands import invoke
from limesweep.data.dataset import Dataset
from limesweep.data.template import spec_for_data
from limesweep.errors import InputError, LimesweepWarning
from limesweep.problem.request import request_from_spec

CLEAN = "city,amount,y\nZürich,1234.5,a\nSão Paulo,-0.25,b\nMálaga,,a\nZürich,7,b\n"
CELLS = [["Zürich", 1234.5], ["São Paulo", -0.25], ["Málaga", None], ["Zürich", 7.0]]
READY = '[model]\nfunction = "unused:predict"\n[repeat]\nrows = "all"'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €").replace("-0.25", "(0,25)"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "−25%").replace(",,", ",#DIV/0!,"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        CLEAN.replace("Málaga", "city,amount,y\nMálaga"),
        CLEAN.replace("ü", "u\u0308", 1),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(study, content):
    assert study(content, READY).dataset.cells() == CELLS


@pytest.mark.parametrize(
    "content",
    [
        "Loans of 2024\n\n" + CLEAN,
        "Loans,,\n" + CLEAN + "Source: the bank\n",
        CLEAN + "Total,1241.25,\n",
        CLEAN.replace("y\n", "y\n,[EUR],\n"),
    ],
)
def test_titles_units_and_totals_are_skipped_aloud(study, content):
    with pytest.warns(LimesweepWarning, match="skipped"):
        assert study(content, READY).dataset.cells() == CELLS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv"),
        ("a,b,y\n", "no rows"),
        ("a,a,y\n1,2,3\n", "more than one column named 'a'"),
        ("a,b,y1\n1,2,3\n", "no column 'y'. Did you mean 'y1'"),
        ("1,2,3\n4,5,6\n", "data.header = false"),
        ("a,b,y\n1,2,0\n1,2,3,1\n1,2,0\n", "Line 3"),
        ("a,b,y\n1,2,0\n1,inf,1\n", "'b' of data.csv has an infinite or impossibly large value at row_id 1"),
        ("a;y\n1,234;0\n2,500;1\n", "data.decimal"),
        ("a,y\n01/02/2024,0\n03/04/2024,1\n", "data.day_first"),
        ("a,y\n" + "".join(f"{i}.5,0\n" for i in range(30)) + "about 7,1\n", "'about 7' at row_id 30"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(study, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        study(content, READY)


def test_keys_settle_what_is_ambiguous(study):
    data = 'decimal = ","\nday_first = true'
    cells = study("a;b\n1,234;02/01/1970\n2,500;03/01/1970\n", READY, data=data).dataset.cells()
    assert cells == [[1.234, 1.0], [2.5, 2.0]]


def test_floats_are_read_exactly(study):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=500) * 10.0 ** random.integers(-30, 30, 500), "y": 1})
    assert study(frame, READY).dataset.rows[:, 0].tolist() == frame.x.tolist()


def test_every_format_gives_the_same_data(study, loans):
    table = loans.round(3).assign(opened=pd.date_range("2020-01-01", periods=len(loans), freq="7h"))
    found = [study(table, file=f"data.{ending}").dataset for ending in ("csv", "tsv", "xlsx", "parquet")]
    assert len({dataset.fingerprint for dataset in found}) == 1
    assert all(dataset.cells() == found[0].cells() for dataset in found)
    changed = table.assign(y=table.y.replace("yes", "yea"))
    assert study(changed).dataset.fingerprint != found[0].fingerprint


def test_nul_cannot_be_stored(study, loans):
    with pytest.raises(InputError, match=r"Column 'city'.*NUL"):
        study(loans.replace("Oslo", "Os\0lo"), file="data.parquet")


def test_the_split_is_scikit_learns(study, loans):
    found = study(loans, '[repeat]\nrows = "all"', data='target = "y"\ntest_size = 0.25\nsplit_seed = 4')
    train, test = train_test_split(loans, test_size=0.25, random_state=4)
    assert found.plan.row_ids == tuple(test.index)
    assert found.dataset.train[:, 1].tolist() == train.age.tolist()
    assert found.select([7, 2]).targets == [loans.y[7], loans.y[2]]


def test_unseen_categories_come_last_and_change_nothing_stored(study, tmp_path):
    def dataset(rows):
        (tmp_path / "new.csv").write_text("key,size,none\n" + rows)
        data = 'target = "y"\nexplain = "new.csv"\nid = "key"'
        return study("size,none,y\n3+,,0\n1,,1\n,,0\n", data=data).dataset

    usual, novel = dataset("007,1,\n"), dataset("007,0,5\n")
    assert [column.categories for column in novel.columns] == [("1", "3+", None, "0"), (None, "5")]
    assert (usual.cells(), usual.row_keys, usual.targets) == ([["1", None]], ["007"], [None])
    assert usual.fingerprint == novel.fingerprint
    assert np.array_equal(usual.train, novel.train)


def test_blobs_round_trip(study, loans):
    dataset = study(loans, data='target = "y"\ncategorical = "zip"').dataset
    loaded = Dataset.from_blobs(dataset.to_blobs())
    assert dataset.columns[3].categories == ("9", "10", "200")
    for key in ("columns", "fingerprint", "row_ids", "row_keys", "targets", "target_numbers"):
        assert getattr(loaded, key) == getattr(dataset, key)
    assert loaded.cells() == dataset.cells()


def test_init_drops_ids_and_keeps_text_as_text(tmp_path, loans):
    awkward = 'note "\\\n[grid]\x7f'
    table = loans.assign(loan_id=np.arange(300)[::-1] * 7, **{awkward: [f"call no {i}" for i in range(300)]})
    table.to_csv(tmp_path / "my loans.csv", index=False)
    output = tmp_path / "specs" / "sweep.toml"
    output.parent.mkdir()
    text, notes = spec_for_data(tmp_path / "my loans.csv", "y", header=True, output=output)
    assert tomllib.loads(text)["data"] == {
        "path": "../my loans.csv",
        "target": "y",
        "drop": ["loan_id", awkward],
    }
    assert ["an id" in notes[0], "free text" in notes[1]] == [True, True]
    output.write_text(text, encoding="utf-8")
    assert len(request_from_spec(output).plan.settings) == 15


def test_an_unknown_example_lists_the_known():
    assert "kernel-width" in invoke("init", "--example", "../pyproject", status=2).stderr


@pytest.mark.parametrize(
    ("name", "target", "n_features", "n_text", "n_classes"),
    [
        ("bank", "y", 16, 9, 2),
        ("german", "c20", 20, 13, 2),
        ("penguins", "species", 7, 2, 3),
        ("winequality-red", "quality", 11, 0, 6),
    ],
)
def test_public_files_run_from_init(tmp_path, name, target, n_features, n_text, n_classes):
    path = Path(__file__).parents[3] / "shared" / "data" / f"{name}.csv"
    if not path.exists():
        pytest.skip(f"the public data set {path.name} is not beside the checkout")
    output = tmp_path / "sweep.toml"
    output.write_text(spec_for_data(path, target, header=name != "german", output=output)[0])
    found = request_from_spec(output)
    columns = found.dataset.columns
    assert (len(columns), sum(column.holds_text for column in columns)) == (n_features, n_text)
    assert found.build_model().predict(found.dataset.rows).shape == (100, n_classes)


@pytest.mark.parametrize(
    "texts",
    [
        ("1/15/1970 6:00 PM", "1/16/1970 12:00 AM"),
        ("1/15/70 18:00", "1/16/70 0:00"),
        ("15.01.1970 18:00:00", "16.01.1970"),
        ("15 Jan 1970 19:00 +01:00", "16 Jan 1970"),
    ],
)
def test_times_of_day_as_spreadsheets_write_them(study, texts):
    content = "a,y\n" + "".join(f"{text},0\n" for text in (*texts, ""))
    assert study(content, READY).dataset.cells() == [[14.75], [15.0], [None]]


@pytest.mark.parametrize("codes", [("001", "01"), ("1.1", "1.10"), (str(2**60 + 1), str(2**60 + 2))])
def test_codes_that_are_one_number_stay_two_categories(study, codes):
    content = "a,y\n" + "".join(f"{code},0\n" for code in (*codes, ""))
    made = study(content, READY, data='target = "y"\ncategorical = "a"')
    assert made.dataset.columns[0].categories == (*codes, None)


def test_a_packed_file_with_a_long_cell_and_a_nearly_empty_last_row(study):
    content = f"a,b,y\n{'x' * 200_000},1,0\nz,2,1\n,3,\n"
    made = study(gzip.compress(content.encode()), READY, file="data.csv.gz", data='drop = ["a", "y"]')
    assert made.dataset.cells() == [[1.0], [2.0], [3.0]]


def test_letter_case_in_a_header_does_not_matter(tmp_path):
    (tmp_path / "train.csv").write_text("Zip,Amount,Notes,Y\n1,2.5,x,a\n2,3.5,y,b\n")
    (tmp_path / "new.csv").write_text("KEY,ZIP,amount\nk7,2,4.5\n")
    keys = 'target = "y"\nid = "key"\ndrop = ["notes"]\ncategorical = ["zip"]'
    (tmp_path / "s.toml").write_text(f'[data]\npath = "train.csv"\nexplain = "new.csv"\n{keys}')

    dataset = request_from_spec(tmp_path / "s.toml").dataset

    assert [column.name for column in dataset.columns] == ["Zip", "Amount"]
    assert (dataset.cells(), dataset.row_keys) == ([["2", 4.5]], ["k7"])


def test_measurements_with_a_unit_are_numbers_and_mixed_units_are_refused(study):
    lines = [f"{number}.5 mm,{36 + number % 2 * 24} months,{'ab'[number % 2]}" for number in range(20)]
    content = "\n".join(["length,term,y", *lines])

    assert study(content, READY).dataset.cells()[3] == [3.5, "60 months"]
    with pytest.raises(InputError, match="several units"):
        study(content.replace("7.5 mm", "7.5 cm"), READY)
