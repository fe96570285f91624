"""What the answers make of each method, of directions, and of the setting in use."""

from contextlib import closing

import numpy as np
import pytest

import limesweep
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.store.db.migrate import open_database
from limesweep.store.validation import Effects, write_faithfulness

NORMAL = np.random.default_rng(0).normal(size=(1000, 6))
TRAIN = NORMAL / NORMAL.std(axis=0)
WEIGHTS = np.array([-9, 6, -3, 1, 1, 0])


def known_weights(predict, train, row, *, seed, categorical):
    return predict(np.eye(len(row)))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return tmp_path_factory.mktemp("methods") / "results.db"


@pytest.fixture(scope="module")
def sweep(db):
    grid = [
        {"discretizer": "none", "num_samples": 500, "num_features": [1, 3, 6]},
        {"discretizer": "none", "num_samples": 1000, "direction": "negative"},
        {"discretizer": "none", "method": "converged", "max_samples": 8192},
        {"method": known_weights},
    ]
    options = {"grid": grid, "in_use": {"num_samples": 20}, "seeds": 10, "jobs": 1, "progress": False}
    return limesweep.run(
        lambda x: np.asarray(x) @ WEIGHTS, TRAIN, np.ones((12, 6)), task="regression", db=db, **options
    )


@pytest.fixture
def database(sweep, db):
    with closing(open_database(db, create=False)) as database:
        yield database


def objections(database, where, k=3, **question):
    report = StabilityReport(database, None, k, where=where, **question)
    [line] = report.settings
    return report.objections(line)


def test_lists_shorter_than_k_are_not_certified_unless_a_direction_shortens_them(sweep, database):
    assert sweep.stability(3, "num_features = 1").jaccard_mean.tolist() == [1]
    assert Objection.SHORT_LISTS in objections(database, "num_features = 1")
    assert Objection.SHORT_LISTS not in objections(database, "direction = negative", k=4)
    assert sweep.recommend(3).setting["num_features"] == 6
    assert set(sweep.inspect(0, 3, "num_features = 1").verdict) == {"unmeasured"}


def test_a_hidden_runner_up_leaves_doubt_where_rows_share_one_list(sweep, database):
    assert sweep.stability(3, "num_features = 3").jaccard_mean.tolist() == [1]
    assert objections(database, "num_features = 3") == [Objection.UNSTABLE]
    assert objections(database, "num_features = 3", k=2) == []


def test_methods_qualify_alike_and_the_cheapest_wins(sweep):
    assert sweep.recommend().setting["num_samples"] == 500
    assert sweep.recommend(where="method != lime").setting["method"] == "converged"
    function = sweep.recommend(where=["method != lime", "method != converged"]).setting
    assert function["r2_mean"] is function["kernel_width"] is function["lime_call"] is None


def test_a_fit_can_be_asked_for(sweep, database):
    assert objections(database, "method = converged", r2=0.9) == []
    assert objections(database, ["method != lime", "method != converged"], r2=0.1) == [Objection.LOW_R2]
    assert Objection.LOW_R2 in objections(database, "num_features = 1", k=1, r2=0.9)
    with pytest.raises(limesweep.InputError, match="R² target"):
        sweep.recommend(r2=90)


def test_the_setting_in_use_is_judged_even_if_the_conditions_leave_it_out(database):
    report = StabilityReport(database, None, where=["method = converged"])
    assert report.in_use.setting.num_samples == 20
    assert Objection.UNSTABLE in report.objections(report.in_use)
    assert report.recommended.setting.method == "converged"


def test_inspect_names_a_tie_that_the_method_reports(sweep):
    clear, tied = (sweep.inspect(0, k, "method = converged") for k in (3, 4))
    assert set(clear.verdict) == {"stable"}
    assert set(tied.verdict) == {"tied"}
    assert set(tied.feature[tied.tied]) == {"c3", "c4"}
    assert sweep.inspect(0).setting_id.nunique() == 7


def test_a_setting_that_is_not_above_chance_is_never_recommended(database):
    def report(k=3):
        return StabilityReport(database, None, k, where=["method != lime"])

    converged, function = report().settings
    chance = np.random.default_rng(0).uniform(size=12)
    effects = {
        converged.setting_id: Effects(np.arange(12), chance[::-1] + 0.01, chance),
        function.setting_id: Effects(np.arange(12), chance + np.linspace(0.1, 0.3, 12), chance),
    }
    database.write(write_faithfulness, report().sweep, 3, effects)
    try:
        assert report().recommended.setting == report(2).recommended.setting == function.setting
        assert report().objections(converged) == [Objection.NOT_FAITHFUL]
        found = report().faithfulness[function.setting_id]
        assert (found.difference_low, found.difference_high) == pytest.approx((0.1583, 0.2417), abs=1e-4)
    finally:
        database.write(lambda connection: connection.exec_driver_sql("DELETE FROM ls_faithfulness"))
