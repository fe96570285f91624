import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from limesweep.data.objects import encode_objects, with_rows
from limesweep.errors import InputError


@pytest.fixture
def features(loans):
    return loans.drop(columns="y")


@pytest.fixture
def trained(features):
    return encode_objects(features, categorical="zip").select([])


@pytest.mark.parametrize("n_rows", [1, 5, 100])
def test_new_rows_are_encoded_as_a_sweep_encodes_them(features, trained, n_rows):
    rows = features.iloc[7 : 7 + n_rows, ::-1].assign(extra="ignored")
    for given in (rows, rows.assign(city="Atlantis", zip=4)):
        swept = encode_objects(features, given, categorical="zip").select(range(n_rows))
        found = with_rows(trained, given)
        assert np.array_equal(found.rows, swept.rows, equal_nan=True)
        assert (found.columns, found.row_ids, found.row_keys) == (
            swept.columns,
            swept.row_ids,
            swept.row_keys,
        )
        assert (found.columns is trained.columns) == (given is rows)
        assert found.train is trained.train


def test_a_row_may_come_in_any_form(features, trained):
    row = features.iloc[3]
    expected = with_rows(trained, features[3:4]).cells()
    forms = [row, row.to_dict(), row.tolist(), row.to_numpy(), [row.to_dict()], [row.tolist()]]
    for form in [*forms, features[3:4].to_dict("list"), pa.table(features[3:4])]:
        assert with_rows(trained, form).cells() == expected
    assert with_rows(trained, row).row_keys == ["3"]
    assert with_rows(trained, features[:0]).rows.shape == (0, features.shape[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="age"), "missing from the data to explain: 'age'"),
        (lambda rows: rows.assign(age="old"), "Column 'age'"),
        (lambda rows: rows.assign(age=np.inf), "infinite"),
        (lambda rows: pd.concat([rows, rows.age], axis=1), "more than one column"),
        (lambda rows: rows.to_numpy()[:, 1:], "columns"),
    ],
)
def test_rows_that_do_not_fit_are_refused(features, trained, change, message):
    with pytest.raises(InputError, match=message):
        with_rows(trained, change(features[:1]))
