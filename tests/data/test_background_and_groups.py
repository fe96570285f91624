import numpy as np
import pandas as pd
import pytest

from limesweep.data.dataset import Dataset
from limesweep.data.objects import encode_objects
from limesweep.data.own_values import own_conditions
from limesweep.errors import InputError
from limesweep.spec import limits

READY = '[model]\nfunction = "unused:predict"'
TRAIN = pd.DataFrame(
    {"late_1": [0, 2, 1], "city": ["Oslo", "Lima", "Oslo"], "late_2": [1.5, 0, 3], "car": [1, 0, 0], "tv": 0}
)
PURPOSE = {"purpose": ["car", "tv"]}


def background_cells(dataset):
    stored = Dataset.from_blobs(dataset.to_blobs())
    return Dataset(**vars(stored) | {"rows": stored.background}).cells()


def test_a_background_is_matched_by_name_and_may_hold_new_categories(tmp_path):
    others = TRAIN[:2].assign(city=["Rome", None], y=1).iloc[:, ::-1]
    others.to_csv(tmp_path / "others.csv", index=False)
    for background in (others, others[TRAIN.columns].to_numpy(), tmp_path / "others.csv"):
        dataset = encode_objects(TRAIN, background=background, one_hot=PURPOSE).select([0])
        assert background_cells(dataset) == [[0, "Rome", 1.5, "car"], [2, None, 0, "(none)"]]
        assert dataset.fingerprint == encode_objects(TRAIN, one_hot=PURPOSE).select([0]).fingerprint


def test_a_background_file_is_read_as_the_training_file_is(study, tmp_path):
    (tmp_path / "approved.csv").write_text("Opened;Sum\n01/02/1970;1,234\n\n;?\n")
    train = "sum;opened;y\n1,5;13/01/1970;0\n2,5;14/01/1970;1\n"
    data = 'target = "y"\nbackground = "approved.csv"\nmissing = ["?", ""]'
    assert background_cells(study(train, READY, data=data).dataset) == [[1.234, 31], [None, None]]


def test_the_backgrounds_codes_do_not_depend_on_the_rows_to_explain():
    background = TRAIN.assign(city="Rome")
    found = [
        encode_objects(TRAIN, TRAIN.assign(city=city), background=background) for city in ("Bern", "Oslo")
    ]
    assert np.array_equal(*(data.select([0]).background for data in found))


@pytest.mark.parametrize(
    ("background", "message"),
    [
        (TRAIN[:0], "no rows in the background"),
        (pd.DataFrame(), "no rows in the background"),
        (TRAIN.rename(columns={"city": "town"}), "missing from the background: 'city'"),
        (np.zeros((3, 2)), "has 2 columns, where 5"),
        (TRAIN.assign(late_1="often"), "Column 'late_1' of the background"),
        (pd.concat([TRAIN] * 7), "over the limit of 100"),
    ],
)
def test_a_bad_background_is_refused(background, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_VALUES", 100)
    with pytest.raises(InputError, match=f"^data.background: .*{message}"):
        encode_objects(TRAIN, background=background)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("a,b\n", "", "no (data )?rows"),
        ("", "", "empty|no (data )?rows"),
        ("a,c\n1,2\n", "", "missing from .*approved.csv: 'b'"),
        ("1,2\n", 'header = false\ndrop = "c0"', "has 2 columns.* all 3"),
    ],
)
def test_a_bad_background_file_is_refused(study, tmp_path, content, keys, message):
    (tmp_path / "approved.csv").write_text(content)
    train = "7,1,2\n8,3,4\n" if keys else "a,b\n1,2\n3,4\n"
    with pytest.raises(InputError, match=f"^data.background: .*({message})"):
        study(train, READY, data=f'background = "approved.csv"\n{keys}')


@pytest.mark.parametrize("wants", [["purpose", "city"], ["tv", 1, "car"]])
def test_a_group_stands_where_its_first_column_does(wants):
    groups = {"Wants": wants, "Late": ["late_2", "late_1"]}
    dataset = encode_objects(TRAIN, one_hot=PURPOSE, groups=groups).select([0])
    features = Dataset.from_blobs(dataset.to_blobs()).features
    assert (features.names, features.of_column.tolist()) == (("Late", "Wants"), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"A": ["late_1", "city"], "B": ["city"]}, "'A' and 'B' overlap in 'city'"),
        ({"A": ["purpose"], "B": ["car", "tv"]}, "overlap in 'purpose'"),
        ({"A": ["late_1", "late2"]}, "'A' names 'late2', which is not .*'late_2'"),
        ({"A": [9]}, "no column 9"),
        ({"A": []}, "at least one column"),
        ({" ": ["city"]}, "needs a name"),
        ({"city": ["late_1", "late_2"]}, "'city' is already a column's name"),
        ({"A": ["car", "city"]}, "only some dummies"),
        (["late_1", "late_2"], "should be a dictionary"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        encode_objects(TRAIN, one_hot=PURPOSE, groups=groups)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([77.0, -0.0, np.nan, 0.1 + 0.2, 1234567.891], ["77", "0", "missing", "0.3", "1234567.89"]),
        (np.float32([0.1, 3e-9]), ["0.1", "3e-09"]),
        (["a", None], ["a", "missing"]),
        (pd.to_datetime(["2024-01-31 00:00", "2024-01-31 09:41"]), ["2024-01-31", "2024-01-31 09:41:00"]),
        (pd.to_datetime(["2024-01-31", None]).tz_localize("CET"), ["2024-01-31 00:00:00+01:00", "missing"]),
        (pd.to_timedelta(["5 days", "90 min"]), ["5 days", "0 days 01:30:00"]),
    ],
)
def test_a_value_is_written_as_people_write_it(values, texts):
    dataset = encode_objects(pd.DataFrame({"x": values})).select(range(len(texts)))
    codes, conditions = own_conditions(dataset.columns, [0], dataset.rows)
    assert [conditions[code] for code in codes] == [f"x={text}" for text in texts]
