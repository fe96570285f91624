"""What a second run under the same name takes, corrects and refuses."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import limesweep
from commands import query

TRAIN = np.random.default_rng(0).normal(size=(1000, 5))


def model(samples):
    return samples[:, 0] + 0.5 * samples[:, 1]


def run(db, model=model, **more):
    keys = {"task": "regression", "seeds": 2, "grid": {"num_samples": 2000}, "jobs": 1} | more
    return limesweep.run(model, TRAIN, TRAIN[:3] * 0.1, db=db, **keys)


@pytest.mark.parametrize("n_probes", [None, 64], ids=["by its probes", "by stored explanations"])
def test_an_edit_that_touches_one_input_in_200_is_noticed(tmp_path, n_probes):
    run(db := tmp_path / "results.db")
    if n_probes:  # as few as the first release stored, and none that the edit touches
        with closing(sqlite3.connect(db)) as connection, connection:
            [(blob,)] = connection.execute("SELECT content FROM ls_blobs WHERE name = 'probes'")
            arrays = dict(np.load(io.BytesIO(blob)))
            kept = np.flatnonzero(arrays["samples"][:, 3] < 1)[:n_probes]
            np.savez(fewer := io.BytesIO(), **{name: a[kept] if a.ndim else a for name, a in arrays.items()})
            connection.execute("UPDATE ls_blobs SET content = ? WHERE name = 'probes'", [fewer.getvalue()])

    def edited(samples):
        return model(samples) + 0.01 * ((samples[:, 3] > 1.47) & (samples[:, 4] > 1.47))

    with pytest.raises(limesweep.InputError, match="another model"):
        run(db, edited, seeds=3)


def test_targets_and_attributes_are_added_and_corrected(db):
    run(db, y_explain=[1, 2, 3])
    run(db, y_explain=[1, 5, 3], attributes=pd.DataFrame({"sex": ["f", "m", None]}))

    assert [row["target"] for row in query(db, "SELECT * FROM explained_rows ORDER BY row_id")] == [
        "1",
        "5",
        "3",
    ]
    attributes = query(db, "SELECT value_text FROM row_attributes ORDER BY row_id")
    assert [row["value_text"] for row in attributes] == ["f", "m", None]
