"""A file of rows to explain is read as the training file was."""

import io
import re

import pandas as pd
import pytest

from limesweep.data.dataset import Dataset
from limesweep.data.files.loading import RowsFile, encode_files
from limesweep.data.objects import encode_objects, with_rows
from limesweep.errors import InputError, LimesweepWarning
from limesweep.spec.schema import DataSpec

MILLIMETRES = [f"{number}.5 mm" for number in range(20)]


@pytest.fixture(params=["data.explain", "stored", "DataFrame"])
def read(request, tmp_path):
    """The values of a column of new rows, given the training file's, by each way that rows come."""

    def run(trained, new, **keys):
        for name, texts in (("train.csv", trained), ("new.csv", new)):
            (tmp_path / name).write_text("a;b\n" + "".join(f"{text};1\n" for text in texts), encoding="utf-8")
        if request.param == "data.explain":
            data = encode_files(
                DataSpec(path="train.csv", explain="new.csv", **keys), tmp_path, for_training=False
            )
            data.name_new_categories(row_ids := data.choose(None))
            dataset = data.select(row_ids)
        else:
            data = encode_files(DataSpec(path="train.csv", **keys), tmp_path, for_training=False)
            dataset = Dataset.from_blobs(data.select([]).to_blobs())
            if request.param == "stored":
                dataset = RowsFile(tmp_path / "new.csv", keys).into(dataset)
            else:
                dataset = with_rows(dataset, pd.DataFrame({"a": new, "b": 1}))
        return [row[0] for row in dataset.cells()]

    return run


@pytest.mark.parametrize(
    ("trained", "new", "keys", "expected"),
    [
        (["1.234,5", "2"], ["1.234", "2.500"], {}, [1234, 2500]),
        (["1,234.5", "2"], ["1,234", "1.234"], {}, [1234, 1.234]),
        (["0.5", "2"], ["12,5"], {}, [12.5]),
        (["13/01/1970", "02/01/1970"], ["03/01/1970", "1970-01-05"], {}, [2, 4]),
        (["01/13/1970", "01/02/1970"], ["01/03/1970"], {}, [2]),
        (MILLIMETRES, ["3 mm", "4"], {}, [3, 4]),
        (["10%", "20%"], ["5%", "0"], {}, [0.05, 0]),
        (["3+", "1"], ["1", " 3+ ", "NA"], {}, ["1", "3+", None]),
        (["NA", "", "EU"], ["NA", "", "NULL"], {}, ["NA", None, None]),
        (["01234", "99"], ["01234", "N1 9GU"], {"categorical": ["a"]}, ["1234", "N1 9GU"]),
        (["true", "FALSE"], ["TRUE", "0"], {}, ["True", "False"]),
        (["1", "2"], ["-999", "3"], {"missing": [-999]}, [None, 3]),
    ],
)
def test_the_training_files_format_applies(read, trained, new, keys, expected):
    assert read(trained, new, **keys) == expected


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (MILLIMETRES, ["3 cm"], "is in 'cm', and the training data in 'mm'"),
        (["$1", "$2"], ["€1"], "is in '€'"),
        (["10", "20"], ["10%"], "is in '%'"),
        (["10%", "20%"], ["15"], "percentages"),
        (["13/01/1970", "02/01/1970"], ["01/13/1970"], "dates, day first"),
        (["1970-01-13", "1970-01-02"], ["01/02/1970"], "data.day_first"),
        (["1970-01-13", "1970-01-02"], ["45000"], "'45000' at row_id 0"),
        (["1", "2"], ["3", "many"], "'many' at row_id 1"),
    ],
)
def test_what_does_not_fit_that_format_is_refused(read, trained, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(trained, new)


def test_a_category_in_another_letter_case_is_pointed_out(read):
    with pytest.warns(LimesweepWarning, match="training data lacks.*'a=OSLO'"):
        assert read(["Oslo", "Rome"], ["OSLO", "Lima"]) == ["OSLO", "Lima"]


def test_a_file_suits_training_data_from_python(tmp_path):
    train = pd.DataFrame(
        {
            "job": [" Private", "None"],
            "zip": ["01234", "99"],
            "code": [7, 8],
            "flag": [True, False],
            "day": pd.to_datetime(["1970-01-02", "1970-01-20"]),
            "amount": [1.5, 2.5],
        }
    )
    dataset = encode_objects(train, categorical="code").select([0, 1])
    train.assign(key=["007", "008"]).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)

    found = RowsFile(tmp_path / "new.csv", {"id": "key"}).into(dataset)

    assert (found.cells(), found.row_keys) == (dataset.cells(), ["007", "008"])
    assert found.columns is dataset.columns
    with pytest.raises(InputError, match="has 1234, where the training data has '01234'"):
        with_rows(dataset, pd.read_csv(io.StringIO(train.to_csv())))
    with pytest.raises(InputError, match="Column 'day'"):
        with_rows(dataset, train.assign(day=45000))
    with pytest.raises(InputError, match="Column 'day'"):
        with_rows(dataset, train.assign(day="01/02/1970"))
