"""A model's output for a row must not depend on the rest of its batch."""

import numpy as np
import pandas as pd
import pytest

from limesweep.errors import InputError
from limesweep.problem.request import request_from_objects
from models.trial_data import RANDOM, TABLE, built


@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.x + (pd.factorize(t.kind)[0] == 1),
        lambda t: t.x - t.x.mean(),
        lambda t: t.gappy.fillna(t.gappy.median()),
        lambda t: t.x.sort_values(),
        lambda t: t.x + RANDOM.normal(0, 0.01, len(t)),
        # Only the rare category is affected, and only where no "a" is in its batch.
        lambda t: t.x + ((t.kind == "b") & (t.kind.astype(str).min() != "b") & (t.x > 1)),
    ],
)
def test_a_function_whose_rows_affect_each_other_is_refused(function):
    with pytest.raises(InputError, match="depends on the other rows in its batch"):
        built(function)


def test_get_dummies_makes_the_same_columns_of_every_batch():
    def score(table):
        dummies = pd.get_dummies(table[["x", "kind"]], drop_first=True)
        return dummies.reindex(columns=["x", "kind_b", "kind_c"], fill_value=0).to_numpy(float) @ [1, 4, 2]

    rows = TABLE[TABLE.kind == "b"]
    request = request_from_objects(score, TABLE, rows, name="m")
    np.testing.assert_allclose(request.build_model().predict(request.dataset.rows)[:, 0], rows.x + 4)
