"""A column means the same in every format, and a key settles what is unclear."""

import datetime as dt
import re
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from limesweep.data.files.loading import RowsFile, encode_files
from limesweep.errors import InputError, LimesweepWarning
from limesweep.spec.schema import DataSpec

N = 60
TABLE = pd.DataFrame({"size": np.arange(N) / 4, "city": ["Oslo", "Rome"] * (N // 2), "y": np.arange(N) % 3})


def workbook(table, path):
    book = openpyxl.Workbook()
    for row in [list(table), *table.astype(object).to_numpy().tolist()]:
        book.active.append(row)
    book.save(path)


def csv(table, path):
    table.to_csv(path, index=False)


def json_lines(table, path):
    table.to_json(path, orient="records", lines=True)


def packed_csv(table, path):
    with pa.output_stream(path, "detect") as stream:
        stream.write(table.to_csv(index=False).encode())


WRITERS = {
    "a.csv.zst": packed_csv,
    "a.csv.lz4": packed_csv,
    **{f"a.csv{ending}": csv for ending in ("", ".gz", ".bz2", ".xz", ".zip")},
    "a.xlsx": workbook,
    "a.parquet": pd.DataFrame.to_parquet,
    "a.parquet.gzip": lambda table, path: table.to_parquet(path, compression="gzip"),
    "a.feather": pd.DataFrame.to_feather,
    "a.dta": lambda table, path: table.to_stata(path, write_index=False),
    "a.jsonl": json_lines,
    "a.jsonl.gz": json_lines,
}


@pytest.fixture
def load(tmp_path):
    """Saves a table, or a file's text, and returns all of its rows as a data set."""

    def run(table, name="a.csv", *, ready=False, **keys):
        if isinstance(table, str):
            (tmp_path / name).write_text(table, encoding="utf-8")
        elif table is not None:
            WRITERS[name](table, tmp_path / name)
        known = {}.get if ready else None
        spec = DataSpec(path=name, target="y", **keys)
        data = encode_files(spec, tmp_path, for_training=not ready, known_categories=known)
        return data.select(
            sorted(data.choose("all")) if ready else range(len(data.train) + len(data.choose("all")))
        )

    return run


def first_column(dataset):
    return [row[0] for row in dataset.cells()]


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_and_compression_is_read(load, name):
    assert load(TABLE, name).cells() == TABLE[["size", "city"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xls", b"a,y\n1,0\n", "as a workbook, which its ending stands for"),
        ("a.sav", b"$FL2\xff\x00\x02", "is no text table"),
        ("a.arff", b"@relation a\n", "the format ARFF"),
        ("a.json", b"[]", "the format JSON"),
        ("a.csv.xz", b"a,y\n1,0\n", "as a compressed file"),
    ],
)
def test_another_format_is_not_blamed_on_the_encoding(load, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(None, name)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize(
    ("values", "keys", "expected"),
    [
        ([f"{i}.25" for i in range(N)], {}, [0.25, 1.25]),
        (["01", "02"], {"categorical": "a"}, ["1", "2"]),
        (["01", "02"], {"as_written": "a"}, ["01", "02"]),
        ([" Oslo ", "", "Oslo"], {}, ["Oslo", None]),
        (["13/01/1970", "02/01/1970"], {}, [12, 1]),
        ([" ? ", "x"], {"missing": "?"}, [None, "x"]),
        ([Decimal("-999.00"), Decimal("1.50")], {"missing": -999}, [None, 1.5]),
        ([dt.date(9999, 12, 31), dt.date(1970, 1, 3)], {"missing": "9999-12-31"}, [None, 2]),
        ([dt.datetime(1900, 6, 1), dt.datetime(1970, 1, 3)], {"missing": "1900-06-01"}, [None, 2]),
        ([dt.timedelta(hours=6), dt.timedelta(hours=36)], {}, [0.25, 1.5]),
        ([dt.time(6), dt.time(18), *(dt.time(1, i) for i in range(18))], {}, [0.25, 0.75]),
        (["6:00 AM", "18:00", *(f"1:{i:02}" for i in range(18))], {}, [0.25, 0.75]),
        (["06:00", "18:00"], {}, ["06:00", "18:00"]),
        (["06:00", "36:00"], {"durations": "a"}, [0.25, 1.5]),
        (["1.5 days", "6h 0m"], {"durations": "a"}, [1.5, 0.25]),
        ([1e20, 1.5], {"missing": 1e20}, [None, 1.5]),
        ([45322.5, 20240131], {"dates": "a"}, [19753.5, 19753]),
    ],
)
def test_a_column_means_the_same_in_every_format(load, name, values, keys, expected):
    table = pd.DataFrame({"a": values * (N // len(values)), "y": TABLE.y})
    assert first_column(load(table, name, **keys))[:2] == expected


def test_a_ready_model_keeps_a_typed_files_text(load):
    table = pd.DataFrame({"a": ["01", " x"], "y": 0})
    assert first_column(load(table, "a.parquet", ready=True)) == ["01", " x"]


def test_a_file_with_nulls_needs_no_word_for_one(load):
    dataset = load(pd.DataFrame({"a": ["NA", "EU"] * 2, "y": ["None", "Mild"] * 2}), "a.parquet")
    assert (first_column(dataset)[0], dataset.targets[0]) == ("NA", "None")


def test_sparks_timestamps_do_not_wrap_around(load, tmp_path):
    table = pa.table({"a": [dt.datetime(9999, 12, 31)] * N, "y": TABLE.y})
    parquet.write_table(
        table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert first_column(load(None, "a.parquet"))[0] == 2_932_896


@pytest.mark.parametrize("text", ["1,5 h", "1-2 days", "5m", "5", "45:30"])
def test_a_duration_in_doubt_is_refused(load, text):
    with pytest.raises(InputError, match=f"'{text}' at row_id 1"):
        load(pd.DataFrame({"a": ["1:02:10", text], "y": 0}), durations="a")


def test_a_typed_file_loses_no_column_to_a_repeated_name(load, tmp_path):
    feather.write_feather(pa.table([[1, 2], [3, 4], [0, 1]], names=["a", "a", "y"]), tmp_path / "a.feather")
    with pytest.raises(InputError, match="more than one column named 'a'"):
        load(None, "a.feather")


@pytest.mark.parametrize("gap", [None, 2**60])
def test_large_ids_stay_apart_beside_a_gap(load, tmp_path, gap):
    ids = [2**60 + 1, 2**60 + 2, gap] * 2
    parquet.write_table(pa.table({"a": ids, "key": ids, "y": [0, 1] * 3}), tmp_path / "a.parquet")
    dataset = load(None, "a.parquet", id="key", categorical="a", missing=2**60)
    assert first_column(dataset) == dataset.row_keys == [str(2**60 + 1), str(2**60 + 2), None] * 2


def test_json_integers_of_64_bits_stay_apart(load):
    first = 2**63
    lines = [f'{{"a": {first + i}, "key": {first + i}, "y": {i}}}' for i in range(2)] + ['{"y": 0}']
    dataset = load("\n".join(lines * 2), "a.jsonl", id="key", categorical="a")
    assert first_column(dataset) == dataset.row_keys == [str(first), str(first + 1), None] * 2


def test_measurements_among_many_detection_limits_are_refused_until_a_key_settles_them(load):
    table = pd.DataFrame({"a": ["<3"] * N + [f"{i}.5" for i in range(N)], "y": 1})
    with pytest.raises(InputError, match=r"'<3' at row_id 0.*data\.missing"):
        load(table)
    assert first_column(load(table, missing="<3"))[N - 1 : N + 1] == [None, 0.5]


@pytest.mark.parametrize("pattern", ["{}kg", "5 ft {} in", "{}:30", "19{:02}-Q1"])
def test_many_categories_that_look_like_quantities_are_pointed_out(load, pattern):
    with pytest.warns(LimesweepWarning, match=r"60 categories.*data\.categorical"):
        load(TABLE.assign(size=list(map(pattern.format, range(N)))))


def test_a_new_files_times_and_serials_are_read_as_the_training_files(load, tmp_path):
    dataset = load("a,b,y\n" + "0 days 06:00:00,2024-01-01,0\n" * 5)
    (tmp_path / "new.csv").write_text("a,b\n12:00,45322\n")
    assert RowsFile(tmp_path / "new.csv", {"dates": ["b"]}).into(dataset).cells() == [[0.5, 19753]]


@pytest.mark.parametrize(
    ("above", "below", "message", "keys"),
    [
        ("X1,X2,X3\n", "", "data.header_line = 2 (--header-line 2)", {"header_line": 2}),
        ('# one, two, three\n# "four\n', "", "data.header_line", {"header_line": 3}),
        ("", "How big?,Where?,Answer\n", "'How big?', 'Where?', 'Answer'", {"first_data_line": 3}),
    ],
)
def test_keys_say_where_the_header_and_the_data_are(load, above, below, message, keys):
    header, body = TABLE.to_csv(index=False, lineterminator="\n").split("\n", 1)
    content = f"{above}{header}\n{below}{body}"
    with pytest.raises(InputError, match=re.escape(message)):
        load(content)
    assert load(content, **keys).fingerprint == load(TABLE).fingerprint


@pytest.mark.parametrize("like_training", [True, False])
@pytest.mark.parametrize(
    ("heading", "keys"),
    [
        ("X1,X2,X3\nsize,city,y\n", {"header_line": 2}),
        ("size,city,y\nHow big?,Where?,Answer\n", {"first_data_line": 3}),
    ],
)
def test_line_numbers_cost_a_further_file_no_row(tmp_path, heading, keys, like_training):
    rows = "1.5,Oslo,0\n2.5,Rome,1\n3.5,Rome,1\n"
    (tmp_path / "a.csv").write_text(heading + rows)
    (tmp_path / "b.csv").write_text((heading if like_training else "size,city,y\n") + rows)
    spec = DataSpec(path="a.csv", explain="b.csv", background="b.csv", target="y", **keys)
    data = encode_files(spec, tmp_path, for_training=True)
    dataset = data.select(data.choose("all"))
    assert first_column(dataset) == dataset.background[:, 0].tolist() == [1.5, 2.5, 3.5]


def test_a_backgrounds_misspelt_category_is_named(load, tmp_path):
    (tmp_path / "b.csv").write_text("size,city\n1,OSLO\n")
    with pytest.warns(LimesweepWarning, match="background.*'city=OSLO'"):
        load(TABLE, background="b.csv")
