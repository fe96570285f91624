import gzip
import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from limesweep.data.dataset import Dataset
from limesweep.data.files.loading import encode_files
from limesweep.errors import InputError, LimesweepWarning
from limesweep.spec.schema import DataSpec
from specs import request_from_spec

CLEAN = "city,amount,y\nZürich,1234.5,a\nSão Paulo,-0.25,b\nMálaga,,a\nZürich,7,b\n"
CELLS = [["Zürich", 1234.5], ["São Paulo", -0.25], ["Málaga", None], ["Zürich", 7.0]]
READY = '[model]\nfunction = "unused:predict"\n[repeat]\nrows = "all"'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("São Paulo", ' "São Paulo"'),
        CLEAN.replace("Málaga", "\ufeffcity,amount,y\nMálaga"),
        CLEAN + ",,\n , ,\n",
        CLEAN.replace("São Paulo", '"São Paulo"').replace(",,", ",NA,").replace(",", "   "),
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
        ("", "data.csv is empty"),
        ("a,b,y\n", "no rows"),
        ("1,1,y\n1,2,3\n", "more than one column named '1'. If the file has no header"),
        ("a,y\n1,x\n£12,y\n".encode("cp1252"), "Line 3 of data.csv is not UTF-8 text: \\xa312,y"),
        ("性別,y\n男,0\n".encode("cp932"), "data.encoding (--encoding)"),
        ("a,y\n1,0\n2\0,1\n", "Line 3 of data.csv has a NUL"),
        ('a,y\n1,x\n2,"y\n3,x\n4,y\n', "Line 3 of data.csv has a quote that is never closed"),
        ("a b y\n1 2 0\n1 2 0\n3 1\n", "separated by spaces"),
        ("a,b,y\n1,2,5,0\n1,3,5,1\n", "row names"),
        ("a,y\n$10,0\n¥10,1\n€10,1\n", "several units: '$', '€', '¥'"),
        ("a,y\n10%,0\n12%,1\n15,1\n", "'15' at row_id 2"),
        ("a;y\n1.234;0\n950;1\n", "data.decimal"),
        ("a,y\n1/25/66,0\n1/25/71,1\n", "'1/25/66' at row_id 0, whose century"),
        ("a,y\n1.5,0\n2.5,0\n3.5,0\n4.5,0\nc. 5,1\n", "'c. 5' at row_id 4"),
        ("a,y\n1.2.10,0\n1.3.11,1\n", "a date or a version"),
        ("a,y\n" + "".join(f"2023-01-{i + 10},0\n{45000 + i},1\n" for i in range(9)), "'45000' at row_id 1"),
        ("a,y\n" + "".join(f"{i}.5 mm,0\n" for i in range(30)) + "long,1\n", "'long' at row_id 30"),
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


@pytest.mark.parametrize(
    "texts",
    [
        ("1/15/1970 6:00 PM", "1/16/1970 12:00 AM"),
        ("1/15/70 18:00", "1/16/70 0:00"),
        ("15.01.1970 18:00:00", "16.01.1970"),
        ("1970/1/15 18:00", "1970/1/16"),
        ("1970年1月15日 18:00", "1970.1.16"),
        ("15.01.70 18:00", "16.01.70"),
        ('"Jan 15, 1970 18:00"', "16 January 1970"),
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


def test_a_named_encoding_is_used_unless_the_file_marks_its_own(study):
    for encoding in ("cp1252", "utf-8-sig"):
        assert (
            study(CLEAN.encode(encoding), READY, data='target = "y"\nencoding = "cp1252"').dataset.cells()
            == CELLS
        )
    with pytest.raises(InputError, match=r"data\.encoding should be a text encoding"):
        study(CLEAN, READY, data='encoding = "base64"')


def test_a_zip_of_one_table_is_read(study):
    def packed(*names):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name in names:
                archive.writestr(name, CLEAN)
        return content.getvalue()

    assert study(packed("a.csv", "__MACOSX/._a.csv"), READY, file="data.zip").dataset.cells() == CELLS
    with pytest.raises(InputError, match=r"'a\.csv', 'b\.csv'"):
        study(packed("a.csv", "b.csv"), READY, file="data.zip")


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_the_row_names_of_r_are_keys(study, separator):
    content = '"a"|"y"\n"Fiat 128"|1.5|0\n"Valiant"|2.5|1\n'.replace("|", separator)
    with pytest.warns(LimesweepWarning, match="row name"):
        dataset = study(content, READY).dataset
    assert (dataset.cells(), dataset.row_keys) == ([[1.5], [2.5]], ["Fiat 128", "Valiant"])


def test_repeated_names_are_numbered_as_in_pandas(study):
    content = "a,a,a.1,y\n1,2,3,0\n4,5,6,1\n"
    with pytest.warns(LimesweepWarning, match="repeats"):
        names = [column.name for column in study(content, READY).dataset.columns]
    assert names == list(pd.read_csv(io.StringIO(content)))[:3]


def test_versions_are_text(study):
    assert study("a,y\n1.13.20,0\n1.2.10,1\n", READY).dataset.cells() == [["1.13.20"], ["1.2.10"]]


def test_serial_numbers_under_the_name_of_a_date_are_pointed_out(study):
    with pytest.warns(LimesweepWarning, match="serial numbers"):
        assert study("start_date,y\n45000,0\n45001,1\n", READY).dataset.cells() == [[45000], [45001]]


@pytest.mark.parametrize(
    ("texts", "keys", "expected"),
    [
        (["NA", "EU"], "", [None, "EU"]),
        (["NA", "None", "", "EU"], "", ["NA", "None", None, "EU"]),
        (["NA", "", "1"], "", [None, None, 1.0]),
        (["NA", "?", "", "EU"], 'missing = ["?"]', ["NA", None, None, "EU"]),
        (["-999", "-999.0", "NA", "none given", "1"], 'missing = [-999, "none given"]', [*[None] * 4, 1.0]),
    ],
)
def test_which_words_mean_missing(study, texts, keys, expected):
    content = "a,y\n" + "".join(f"{text},0\n" for text in texts)
    assert study(content, READY, data=f'target = "y"\n{keys}').dataset.cells() == [
        [cell] for cell in expected
    ]


def test_a_ready_model_decides_which_words_are_categories(tmp_path):
    (tmp_path / "d.csv").write_text("a,b\nNA,NA\nEU,None\nEU,x\n")
    known = {"a": {"NA", "EU"}, "b": {"x"}}
    data = encode_files(DataSpec(path="d.csv"), tmp_path, for_training=False, known_categories=known.get)
    assert data.select([0, 1]).cells() == [["NA", None], ["EU", None]]


def test_a_class_called_none_needs_the_missing_words_listed(study):
    content = "a,y\n1,None\n2,Mild\n3,NA\n4,Mild\n"
    with pytest.raises(InputError, match=r"data\.missing"):
        study(content)
    assert study(content, data='target = "y"\nmissing = []').select([0, 2]).targets == ["None", "NA"]


def test_blobs_that_list_a_columns_fields_by_position_load_with_their_fingerprint(study):
    blobs = study(CLEAN, READY).dataset.to_blobs()
    arrays = dict(np.load(io.BytesIO(blobs["rows"])))
    about = json.loads(arrays["about"].tobytes())
    del about["attributes"]
    about["columns"] = [list(column.values())[:6] for column in about["columns"]]
    np.savez(rows := io.BytesIO(), **arrays | {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)})

    loaded = Dataset.from_blobs(blobs | {"rows": rows.getvalue()})

    assert loaded.cells() == CELLS
    assert loaded.fingerprint == "3165323c7a8936c3788ad5ac79b001a8f4356693f663df395eebabe3fe382e62"
