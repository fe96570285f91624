import numpy as np
import pandas as pd
import pytest

import limesweep
from limesweep.measurements.faithfulness import effects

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


def test_a_rows_effect_depends_neither_on_the_pieces_nor_on_the_slice(tmp_path, monkeypatch):
    def bent(table):
        return table.to_numpy() @ SLOPES + table.x3 * table.x4

    db, grid = tmp_path / "results.db", {"num_samples": [30, 300], "direction": ["any", "negative"]}
    sweep = limesweep.run(bent, TRAIN, TRAIN[:12], db=db, task="regression", grid=grid, seeds=3, jobs=1)

    def stored():
        with limesweep.connect(db) as results:
            return results.sql("SELECT * FROM faithfulness ORDER BY setting_id, row_id")

    sweep.faithfulness(k=2)
    at_once = stored()
    monkeypatch.setattr(effects, "VALUES_AT_ONCE", 1)  # a piece for each row
    sweep.faithfulness(k=2, where="row_id >= 5")

    assert at_once.row_id.nunique() == 12
    pd.testing.assert_frame_equal(stored(), at_once, rtol=1e-12)


def test_a_model_that_fails_on_the_changed_rows_gets_one_message_and_stores_nothing(tmp_path):
    seen = TRAIN.x0[20:].to_numpy()

    def picky(table):
        """It fails only where an explained row's x7 meets a training row's x0, which lime never draws."""
        return np.where(np.isin(table.x0, seen) & (table.x7 == 9), np.nan, table.to_numpy() @ SLOPES)

    db, grid = tmp_path / "results.db", {"num_samples": 100, "discretizer": "none"}
    rows = TRAIN[:3].assign(x7=9.0)
    sweep = limesweep.run(picky, TRAIN, rows, db=db, task="regression", grid=grid, seeds=2, jobs=1)

    with pytest.raises(limesweep.LimesweepError, match=r"faithfulness cannot be measured: .*NaN"):
        sweep.faithfulness(k=2)
    with limesweep.connect(db) as results:
        assert results.sql("SELECT * FROM faithfulness").empty
