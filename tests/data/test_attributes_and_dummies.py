import numpy as np
import pandas as pd
import pytest

from limesweep.data.dataset import NO_DUMMY, Dataset, input_columns, input_samples
from limesweep.data.objects import encode_objects, with_rows
from limesweep.errors import InputError

READY = '[model]\nfunction = "unused:predict"\n[repeat]\nrows = "all"'
DUMMIES = pd.DataFrame({"car": [1, 0, 0], "age": [30.0, 40.0, 50.0], "tv": [False, True, False]})
PURPOSE = {"purpose": ["tv", "car"]}


def test_dummies_are_one_category_and_can_be_restored(study):
    from_file = study(DUMMIES, READY, data='one_hot = { purpose = ["tv", "car"] }').dataset
    for dataset in (from_file, encode_objects(DUMMIES, one_hot=PURPOSE).select([0, 1, 2])):
        columns = Dataset.from_blobs(dataset.to_blobs()).columns
        assert dataset.cells() == [["car", 30], ["tv", 40], [NO_DUMMY, 50]]
        assert [(own.name, own.dtype) for own in input_columns(columns)] == list(DUMMIES.dtypes.items())
        assert np.array_equal(input_samples(columns, dataset.rows), DUMMIES.to_numpy(float))
        for rows in (DUMMIES, DUMMIES.to_numpy(float), pd.concat([DUMMIES] * 30)):
            assert with_rows(dataset, rows).cells()[:3] == dataset.cells()


@pytest.mark.parametrize(
    ("rows", "one_hot", "message"),
    [
        (DUMMIES.assign(tv=True), PURPOSE, "'tv' and 'car' are both 1 at row_id 0"),
        (DUMMIES.assign(car=[1, np.nan, 0]), PURPOSE, "should hold 0 or 1, but has nan at row_id 1"),
        (DUMMIES, {"age": ["tv", "car"]}, "a name that no feature has"),
        (DUMMIES, {"a": ["tv"], "b": ["tv"]}, "more than once"),
        (DUMMIES, {"a": ["boat"]}, "no column 'boat'"),
    ],
)
def test_what_is_not_one_category_is_refused(rows, one_hot, message):
    with pytest.raises(InputError, match=message):
        with_rows(encode_objects(DUMMIES, one_hot=one_hot).select([]), rows)


def test_attributes_go_with_the_rows_and_leave_the_fingerprint(study):
    table = pd.DataFrame({"x": [1.5, 2.5], "sex": ["f", None], "age": [np.nan, 40]})
    found = [
        study(table, READY, data='attributes = ["sex", "age"]').select([1, 0]),
        encode_objects(table[["x"]], attributes=table[["sex", "age"]]).select([1, 0]),
        encode_objects(table[["x"]], table, attributes=["sex", "age"]).select([1, 0]),
        encode_objects(table, attributes=["sex", "age"]).select([1, 0]),
    ]
    for dataset in found:
        assert Dataset.from_blobs(dataset.to_blobs()).attributes == {"sex": [None, "f"], "age": [40, None]}
        assert dataset.fingerprint == encode_objects(table[["x"]]).select([]).fingerprint


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (pd.DataFrame({"sex": ["f"]}), "a row for each of 3"),
        (pd.DataFrame({"sex": list("fmf")}, index=[2, 0, 1]), "another order"),
        (DUMMIES[["age"]], "'age' is a feature"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(attributes, message):
    with pytest.raises(InputError, match=message):
        encode_objects(DUMMIES, attributes=attributes)
