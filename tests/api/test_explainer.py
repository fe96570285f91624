"""Explaining new rows: the same as a sweep, whatever else is asked."""

import gc
import os
import pickle
import subprocess
import sys
import time
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from lime.lime_tabular import LimeTabularExplainer
from sklearn.tree import DecisionTreeRegressor

import limesweep
from commands import invoke

GRID = [
    {"num_samples": 400, "discretizer": ["quartile", "none"]},
    {"method": "converged", "max_samples": 4096, "direction": ["any", "positive"]},
]
ENTRY = ["row_id", "rank", "feature", "condition", "weight", "std_error", "settled"]


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 4)), columns=["income", "debt", "age", "noise"])
    table["job"] = pd.Categorical(random.choice(["clerk", "farmer", "nurse"], 600))
    score = table.debt - 1.5 * table.income + 0.4 * table.age + (table.job == "farmer")
    table.loc[::11, "debt"] = np.nan
    model = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)
    model.fit(table, np.where(score + random.normal(size=600) > 0, "decline", "grant"))
    new = table[500:512].set_axis([f"a{number}" for number in range(12)])
    new["job"] = new.job.cat.add_categories("pilot").mask(new.index == "a3", "pilot")
    new.loc["a5", "age"] = np.nan  # which training never had
    return model, table[:500], new


@pytest.fixture(scope="module")
def swept(people, tmp_path_factory):
    db = tmp_path_factory.mktemp("explainer") / "results.db"
    in_use = {"method": "converged", "direction": "positive"}
    sweep = limesweep.run(*people, db=db, grid=GRID, in_use=in_use, seeds=[4, 9], label="decline", jobs=1)
    return sweep, db


def stored(db, condition):
    query = f"SELECT {', '.join(ENTRY)} FROM rankings WHERE seed = 4 AND {condition} ORDER BY row_id, rank"
    with limesweep.connect(db) as results:
        return results.sql(query)


def assert_same(reasons, expected):
    assert len(expected) > 0
    for column in ("row_id", "rank", "feature", "condition", "weight"):
        assert reasons[column].tolist() == expected[column].tolist()
    for column in ("std_error", "settled"):
        np.testing.assert_array_equal(
            *(each[column].astype("Float64").fillna(-1) for each in (reasons, expected))
        )


@pytest.mark.parametrize(
    ("keys", "condition"),
    [
        ({"method": "lime", "num_samples": 400}, "method = 'lime' AND discretizer = 'quartile'"),
        ({"method": "lime", "num_samples": 400, "discretizer": "none"}, "discretizer = 'none'"),
        ({"max_samples": 4096, "kernel_multiplier": 1}, "method = 'converged' AND direction = 'any'"),
        ({"method": "converged", "max_samples": 4096, "direction": "positive"}, "direction = 'positive'"),
    ],
)
def test_an_explainer_gives_the_bits_that_a_sweep_stores(people, swept, keys, condition):
    model, train, new = people
    explainer = limesweep.Explainer(model, train, label="decline", seed=4, **keys)

    assert_same(explainer.explain(new), stored(swept[1], condition))


def test_a_row_s_result_depends_on_nothing_else(people):
    model, train, new = people
    explainer = limesweep.Explainer(model, train, max_samples=4096)
    whole = explainer.explain(new).drop(columns="row_id")
    copy = pickle.loads(pickle.dumps(explainer))

    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda key: copy.explain(new.loc[[key], new.columns[::-1]]), new.index))

    pd.testing.assert_frame_equal(pd.concat(alone, ignore_index=True).drop(columns="row_id"), whole)
    shorter = explainer.explain(new, k=2, jobs=3).drop(columns="row_id")
    pd.testing.assert_frame_equal(shorter, whole[whole["rank"] <= 2].reset_index(drop=True))
    assert explainer.explain(new.iloc[0]).weight.tolist() == alone[0].weight.tolist()
    assert list(explainer.explain(new[:0]).columns) == list(alone[0].columns)


def test_a_loaded_explainer_can_be_pickled_again(people):
    model, train, new = people
    explainer = limesweep.Explainer(model, train, max_samples=1024)

    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(explainer))))

    pd.testing.assert_frame_equal(twice.explain(new), explainer.explain(new))


def test_the_table_shows_the_row_in_its_own_words(people):
    model, train, new = people
    reasons = limesweep.Explainer(model, train, label="decline", method="converged").explain(new)

    assert list(reasons.columns) == [
        *("row_id", "row_key", "label", "prediction", "rank", "feature", "value", "condition"),
        *("weight", "std_error", "settled", "samples_used", "scale", "baseline"),
    ]
    entries = reasons.set_index(["row_key", "feature"])
    assert entries.loc[("a3", "job"), ["value", "condition"]].tolist() == ["pilot", "job=pilot"]
    assert entries.loc[("a5", "age"), ["value", "condition"]].tolist() == [None, "age is missing"]
    assert entries.loc[("a1", "income"), "value"] == new.income["a1"]
    np.testing.assert_allclose(reasons.groupby("row_id").prediction.first(), model.predict_proba(new)[:, 0])


def test_a_long_table_holds_the_same_in_less_room(people, monkeypatch):
    model, train, new = people
    explainer, rows = limesweep.Explainer(model, train, method="lime", num_samples=50), pd.concat([new] * 400)
    plain = explainer.explain(rows)
    monkeypatch.setattr("limesweep.problem.reasons._MOST_PLAIN_LINES", 0)

    compact = explainer.explain(rows)

    assert compact.pop("scale").isna().all()
    assert plain.pop("scale").isna().all()
    pd.testing.assert_frame_equal(compact.astype(plain.dtypes), plain)
    assert compact.memory_usage(deep=True).sum() < 0.7 * plain.memory_usage(deep=True).sum()


def test_batches_that_grow_cover_each_row_once(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(500, 4))
    explainer = limesweep.Explainer(DecisionTreeRegressor(max_depth=4).fit(rows, rows.sum(axis=1)), rows)
    monkeypatch.setattr("limesweep.api.explainer._BATCH_ROWS", 500)
    at_once = explainer.explain(rows)
    monkeypatch.setattr("limesweep.api.explainer._BATCH_ROWS", 7)
    monkeypatch.setattr("limesweep.api.explainer._PART_ROWS", 100)

    for jobs in (1, 3, 20):
        pd.testing.assert_frame_equal(explainer.explain(rows, jobs=jobs), at_once, check_exact=True)


def test_a_long_table_takes_little_more_to_make_than_to_hold(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(40_000, 15))
    explainer = limesweep.Explainer(
        lambda samples: samples.sum(axis=1), rows[:500], task="regression", method="lime", num_samples=16
    )
    monkeypatch.setattr("limesweep.problem.reasons._MOST_PLAIN_LINES", 0)
    monkeypatch.setattr("limesweep.api.explainer._PART_ROWS", 512)

    tracemalloc.start()
    try:
        reasons = explainer.explain(rows, progress=False)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert held < 71 * len(reasons)
    assert peak < 1.3 * held


def test_with_lime_it_is_stock_lime():
    train = np.random.default_rng(0).normal(size=(300, 5))

    def model(samples):
        return np.sin(samples[:, 0]) + samples[:, 1] * samples[:, 2]

    explainer = limesweep.Explainer(model, train, method="lime", num_samples=300, task="regression", seed=7)
    stock = LimeTabularExplainer(
        train, mode="regression", feature_names=[f"c{j}" for j in range(5)], random_state=7
    )

    reasons = explainer.explain(train[3])
    conditions, weights = zip(
        *stock.explain_instance(train[3], model, num_samples=300).as_list(), strict=True
    )
    assert tuple(reasons.condition) == conditions
    np.testing.assert_allclose(reasons.weight, weights, atol=1e-10)


def test_a_pickle_holds_neither_samples_nor_training_rows():
    train = np.random.default_rng(0).normal(size=(50_000, 6))
    explainer = limesweep.Explainer(
        lambda samples: np.sin(samples).sum(axis=1), train, task="regression", method="converged"
    )
    before = pickle.dumps(explainer)
    explainer.explain(train[:20])

    assert len(pickle.dumps(explainer)) == pytest.approx(len(before), rel=0.01)
    assert len(before) < train.nbytes / 4
    assert not any(row.tobytes() in before for row in train[::50])


def test_it_needs_no_database_and_no_process(tmp_path):
    script = """if True:
        import sys, numpy, psutil, limesweep
        train = numpy.random.default_rng(0).normal(size=(100, 3))
        limesweep.Explainer(lambda x: x[:, 0] * 3, train, max_samples=256).explain(train[0])
        assert "sqlalchemy" not in sys.modules and not psutil.Process().children()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kernel_multiplier": [1, 2]}, "one value"),
        ({"kernel_widht": 1}, "kernel_width"),
        ({"distance_metric": "cosine"}, "distance_metric"),
        ({"scale": "logit"}, "scale"),
        ({"method": "converge"}, "Did you mean 'converged'"),
        ({"seed": -1}, "seed"),
        ({"random_state": 0}, "Did you mean .seed."),
        ({"seeds": 3}, "Did you mean .seed."),
        ({"mode": "regression"}, "mode is task=\\."),
        ({"label": "maybe"}, "^label: .maybe. is not a class"),
    ],
)
def test_bad_settings_are_refused(people, keys, message):
    with pytest.raises(limesweep.InputError, match=message):
        limesweep.Explainer(*people[:2], **keys)


def test_nothing_doubtful_is_served_in_silence():
    train = np.random.default_rng(0).normal(size=(200, 3))

    def model(samples):
        return np.where(samples[:, 0] > 100, np.nan, 1.5)

    explainer = limesweep.Explainer(model, train, task="regression", max_samples=256)
    with pytest.warns(limesweep.LimesweepWarning, match="2 rows.*empty"):
        explainer.explain(train[:2])
    with pytest.raises(limesweep.LimesweepError, match=r"row_id 1 .*NaN"):
        explainer.explain(np.array([[0, 0, 0], [200.0, 0, 0]]))
    with pytest.raises(limesweep.InputError, match="k should"):
        explainer.explain(train[0], k=0)


def test_a_sweep_serves_the_setting_that_is_left_else_the_one_in_use(people, swept, capsys):
    (sweep, db), new = swept, people[2]

    assert_same(sweep.explain(new), stored(db, "direction = 'positive'"))
    assert "the setting in use, method=converged" in capsys.readouterr().err
    assert_same(sweep.explainer(where="discretizer = none").explain(new), stored(db, "discretizer = 'none'"))
    with pytest.raises(limesweep.InputError, match="none is in use and none can be recommended"):
        sweep.explainer(where="method = lime")


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_the_command_explains_a_file(people, swept, tmp_path, ending):
    people[2].rename_axis("key").to_csv(tmp_path / "new.csv", sep=";")
    output = tmp_path / f"reasons{ending}"

    result = invoke("explain", tmp_path / "new.csv", "--db", swept[1], "-k", 2, "--id", "key", "-o", output)

    if ending == ".csv":  # where a condition that starts with a minus is kept from being a formula
        written = pd.read_csv(output, converters={"weight": float, "std_error": float})
        written["condition"] = written.condition.str.removeprefix("'")
    else:
        written = pd.read_parquet(output)
    assert_same(written, stored(swept[1], "direction = 'positive' AND rank <= 2"))
    assert written.row_key.tolist() == [f"a{row_id}" for row_id in written.row_id]
    assert "the setting in use" in result.stderr


def arrays_in(pickled):
    """Every array that loading a pickle makes, however deeply it is nested."""
    seen, waiting = set(), [pickle.loads(pickled)]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType | types.FunctionType):
            seen.add(id(item))
            waiting += gc.get_referents(item)
            if isinstance(item, np.ndarray):
                yield item


@pytest.mark.parametrize("keys", [{"method": "converged"}, {"method": "lime", "num_samples": 50}])
def test_nothing_in_a_pickle_is_near_a_training_row(keys):
    train = np.random.default_rng(0).normal(size=(200, 8))
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(train, train[:, 0] > 0)
    pickled = pickle.dumps(limesweep.Explainer(model, train, **keys))

    tables = [each for each in arrays_in(pickled) if each.dtype.kind == "f" and each.shape[1:] == (8,)]
    assert np.abs(np.vstack(tables)[:, None] - train).max(axis=2).min() > 0.1


def test_a_loaded_explainer_refuses_a_model_that_answers_otherwise(monkeypatch):
    train = np.random.default_rng(0).normal(size=(100, 3))
    explainer = limesweep.Explainer(
        lambda x: x[:, 0] * len(os.environ.get("SLOPE", "1")), train, task="regression"
    )
    pickled = pickle.dumps(explainer)
    monkeypatch.setenv("SLOPE", "22")
    with pytest.raises(limesweep.InputError, match="on this host"):
        pickle.loads(pickled).explain(train[0])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 2**60 + 1]),
        pd.Index([0, 1], name="customer"),
        pd.to_datetime(["2024-01-01", "2024-02-01"], utc=True),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]),
    ],
)
def test_row_keys_join_with_the_index(people, index):
    model, train, _ = people
    explainer = limesweep.Explainer(model, train, method="lime", num_samples=50)
    rows = train[:2].set_axis(index)
    pd.testing.assert_index_equal(
        pd.Index(explainer.explain(rows, k=1).row_key), index.to_flat_index(), check_names=False
    )
    assert explainer.explain(rows.iloc[1], k=1).row_key.tolist() == [index[1]]


@pytest.mark.filterwarnings("ignore::limesweep.LimesweepWarning")
def test_threads_take_turns_on_a_model_also_with_new_categories():
    train = pd.DataFrame({"x": np.arange(40.0), "job": ["clerk", "nurse"] * 20})
    inside, overlaps = [], []

    def model(frame):
        inside.append(1)
        time.sleep(0.002)
        overlaps.append(len(inside))
        inside.pop()
        return frame.x * (frame.job == "clerk")

    explainer = limesweep.Explainer(model, train, task="regression", method="lime", num_samples=50)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: explainer.explain({"x": 1.0, "job": job}), "abcdefgh"))
    assert max(overlaps) == 1
