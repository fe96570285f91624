import numpy as np
import pandas as pd
import pytest

import limesweep

pytestmark = pytest.mark.usefixtures("reused_workers")

TRAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 8))).add_prefix("x")
SLOPES = np.array([4, 2, 1, 0, 0, 0, 0, 0.0])


def test_effects_are_those_of_a_linear_model(db):
    def linear(table):
        return table.to_numpy() @ SLOPES

    rows = pd.DataFrame(1.0, range(40), TRAIN.columns)  # every feature raises the output by its slope
    grid = {"method": "converged", "max_samples": 1024, "direction": ["any", "positive"]}
    sweep = limesweep.run(linear, TRAIN, rows, db=db, task="regression", grid=grid, seeds=2, jobs=1)

    found = sweep.faithfulness(k=2).set_index("direction")

    assert found.effect["any"] == pytest.approx(np.abs(6 - TRAIN[["x0", "x1"]] @ SLOPES[:2]).mean(), rel=0.03)
    assert found.effect["positive"] == pytest.approx(6, rel=0.04)
    assert found.random_effect["positive"] == pytest.approx(7 * 2 / 8, rel=0.1)
    assert (found.difference_low > 0).all()
    with limesweep.connect(db) as results:
        by_row = results.sql("SELECT effect FROM faithfulness WHERE direction = 'any' AND k = 2")
    assert len(by_row) == 40
    assert by_row.effect.mean() == pytest.approx(found.effect["any"])
