import io
import itertools

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import limesweep
from commands import invoke
from limesweep.analysis.intervals import draws_interval
from limesweep.analysis.robustness import RobustnessOptions
from limesweep.data.dataset import Column, Dataset
from limesweep.measurements.robustness import draws, explaining

_random = np.random.default_rng(0)
TRAIN = pd.DataFrame(_random.normal(size=(60, 5))).add_prefix("x")
TARGET = TRAIN @ [1, 0.9, 0.8, 0.7, 0.6] + _random.normal(size=60)
ROWS = TRAIN[:12] + 0.1
QUICK = {"grid": {"num_samples": 40}, "seeds": 2, "jobs": 1, "progress": False}


def occlusion(predict, train, row, *, seed, categorical):
    """Each feature's effect against the training mean, with a little noise."""
    hidden = np.where(np.eye(len(row)), train.mean(axis=0), row)
    return predict(row) - predict(hidden) + np.random.default_rng(seed).normal(0, 0.05, len(row))


def jaccard(a, b):
    tops = [[set(np.argsort(-abs(row))[:2]) for row in weights] for weights in (a, b)]
    return np.mean([len(x & y) / len(x | y) for x, y in zip(*tops, strict=True)])


def view(db, name="robustness"):
    with limesweep.connect(db) as results:
        return results.sql(f"SELECT * FROM {name}")


def test_figures_are_those_of_a_recomputation_by_hand(db):
    model = LinearRegression().fit(TRAIN, TARGET)
    sweep = limesweep.run(
        model, TRAIN, ROWS, y_train=TARGET, db=db, **QUICK | {"grid": {"method": occlusion}}
    )
    found = sweep.robustness(k=2, nudge=0.2, jobs=1).set_index("source")

    def weights(seed, fitted=model, train=TRAIN, rows=ROWS):
        noise = np.random.default_rng(seed).normal(0, 0.05, 5)
        return (fitted.coef_ * (rows - train.mean()) + noise).to_numpy()

    noise = np.stack([np.random.default_rng([0, row]).normal(size=(10, 5)) for row in range(12)], axis=1)
    scores = {
        "seed": [(jaccard(weights(a), weights(b)), 0) for a, b in itertools.combinations(range(1, 11), 2)]
    }
    for seed in range(1, 11):
        nudged = ROWS + 0.2 * TRAIN.std(ddof=0).to_numpy() * noise[seed - 1]
        nudged = nudged.clip(
            np.minimum(ROWS, TRAIN.min().to_numpy()), np.maximum(ROWS, TRAIN.max().to_numpy())
        )
        places = np.random.default_rng([1, seed]).integers(60, size=60)
        train = TRAIN.iloc[places]
        refit = clone(model).fit(train, TARGET.iloc[places])
        changed = {
            "nudge": (model, TRAIN, nudged),
            "background": (model, train, ROWS),
            "refit": (refit, train, ROWS),
        }
        for source, (fitted, own_train, rows) in changed.items():
            score = jaccard(weights(seed), weights(seed, fitted, own_train, rows))
            scores.setdefault(source, []).append(
                (score, abs(fitted.predict(rows) - model.predict(ROWS)).mean())
            )

    expected = np.array([np.mean(each, axis=0) for each in scores.values()])
    assert list(found.index) == list(scores)
    assert found[["jaccard_mean", "output_change"]].to_numpy() == pytest.approx(expected)
    assert ((found.jaccard_low < found.jaccard_mean) & (found.jaccard_mean < found.jaccard_high)).all()
    stored = view(db).set_index("source").loc[found.index]
    assert list(stored.columns) == list(found.columns)
    assert stored.jaccard_low.tolist() == found.jaccard_low.tolist()


def test_an_interrupted_measurement_resumes_to_the_same_lists(tmp_path, monkeypatch):
    model = lightgbm.LGBMRegressor(n_estimators=3, min_child_samples=5, verbose=-1).fit(TRAIN, TARGET)
    whole, broken = (
        limesweep.run(model, TRAIN, ROWS, y_train=TARGET, db=tmp_path / name, **QUICK)
        for name in ("a.db", "b.db")
    )
    expected = whole.robustness(jobs=2)
    write, writes = explaining.write_drawn_lists, []

    def write_until_ctrl_c(connection, sweep, draw, lists):
        writes.append(draw)
        if len(writes) == 25:
            raise KeyboardInterrupt
        write(connection, sweep, draw, lists)

    monkeypatch.setattr(explaining, "write_drawn_lists", write_until_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        broken.robustness(jobs=1)
    assert view(tmp_path / "b.db").empty

    pd.testing.assert_frame_equal(broken.robustness(jobs=1), expected)
    assert writes[0] not in writes[25:]
    pd.testing.assert_frame_equal(
        *(view(tmp_path / name, "ls_robustness_lists") for name in ("a.db", "b.db"))
    )


def test_neither_a_slice_nor_an_earlier_sweep_speaks_for_the_whole(tmp_path):
    def linear(table):
        return table.sum(axis=1)

    db = tmp_path / "results.db"
    options = {"db": db, "task": "regression", "in_use": {"num_samples": 40}, **QUICK}
    sweep = limesweep.run(linear, TRAIN, ROWS, rows=list(range(8)), **options)

    def is_reported(**where):
        words = " ".join(repr(sweep.stability(verdict=True, **where)).split())
        return "leaves the top 3 of this setting" in words

    found = sweep.robustness(where="row_id < 3", jobs=1)
    assert list(found.source) == ["seed", "nudge", "background"]
    assert "`refit` is left out: the sweep has no target" in repr(found)
    assert view(db).empty
    assert not is_reported()
    assert is_reported(where="row_id < 3")

    sweep.robustness(jobs=1)
    assert list(view(db).n_rows) == [8] * 3
    assert 'id="robustness"' in sweep.html(tmp_path / "report.html").read_text()
    limesweep.run(linear, TRAIN, ROWS, **options)
    assert view(db).empty
    assert not is_reported()


@pytest.mark.parametrize("kind", ["lightgbm", "pipeline", "booster"])
def test_a_stored_model_is_refitted_with_its_own_categories_labels_and_weights(tmp_path, kind):
    table = TRAIN.assign(x4=pd.Categorical(np.where(TRAIN.x4 > 0, "high", "low")))
    target = np.where(TARGET > 0, "yes", "no").astype(object)
    target[0] = "rare"
    if kind == "pipeline":
        encoder = make_column_transformer((OneHotEncoder(), ["x4"]), remainder="passthrough")
        model = make_pipeline(encoder, RandomForestClassifier(3))
    else:
        model = lightgbm.LGBMClassifier(
            n_estimators=3, min_child_samples=5, class_weight={"no": 3}, verbose=-1
        )
    model.fit(table, target)
    db, grid = tmp_path / "results.db", {"method": "shapley", "direction": "positive", "max_samples": 1024}
    about_data = {"y_train": target, "background": table[:20], "groups": {"both": ["x0", "x1"]}}
    given = model.booster_ if kind == "booster" else model
    sweep = limesweep.run(given, table, table[:3], db=db, **about_data, **QUICK | {"grid": grid})

    with limesweep.connect(db) as results:
        found = results.sweep().robustness(k=2, jobs=1, trust=sweep.digest)

    assert not found.n_failed.any()
    if kind == "booster":
        assert "`refit` is left out: the model cannot be cloned" in repr(found)
    else:
        [refit] = found[found.source == "refit"].itertuples()
        assert refit.output_change > 0
        assert pd.isna(refit.note) == (kind == "lightgbm")  # the forest has no random_state


def test_the_command_measures_each_sweep_of_a_study_and_goes_on_past_one_that_fails(tmp_path):
    source, db = tmp_path / "source.db", tmp_path / "results.db"
    model = lightgbm.LGBMRegressor(n_estimators=3, min_child_samples=5, verbose=-1).fit(TRAIN, TARGET)
    limesweep.run(model, TRAIN, ROWS[:3], name="paper/bare/trees", db=source, **QUICK)
    invoke("copy", source, db, "--results-only")
    for data in ("a", "b"):
        limesweep.run(model, TRAIN, ROWS[:3], name=f"paper/{data}/trees", db=db, **QUICK)

    result = invoke("robustness", "paper", "-j", 1, "--format", "csv", "--db", db, status=1)

    found = pd.read_csv(io.StringIO(result.stdout))
    assert list(found.sweep) == ["paper/a/trees"] * 3 + ["paper/b/trees"] * 3
    words = " ".join(result.stderr.split())
    assert "2/3 sweeps, 1 failed" in words
    assert "Of 2 settings in 2 sweeps, the largest source is `seed` in 2." in words
    assert "'paper/bare/trees' is a copy of results only" in words


def test_a_nudge_keeps_whole_numbers_categories_gaps_and_the_range():
    random = np.random.default_rng(0)
    train = np.column_stack(
        [random.normal(0, 3, 500), random.poisson(0.5, 500) * 50, random.integers(0, 9, 500)]
    )
    train[0, :2] = np.nan
    columns = (Column("number"), Column("count"), Column("job", tuple("abcdefghi")))
    dataset = Dataset(columns, train, None, "", train, tuple(range(500)), [], [], [])

    moved = draws.nudged(dataset, range(500), 0.1, 10)

    assert np.isnan(moved[:, 0, :2]).all()
    assert (moved[:, :, 2] == train[:, 2]).all()
    assert (moved[:, 1:, 0] - train[1:, 0]).std() == pytest.approx(0.1 * train[1:, 0].std(), rel=0.05)
    counts = moved[:, 1:, 1]
    assert (counts % 1 == 0).all()
    assert counts.min() == 0
    assert (counts != train[1:, 1]).any()
    np.testing.assert_array_equal(draws.nudged(dataset, [7], 0.1, 10)[:, 0], moved[:, 7])


@pytest.mark.parametrize(("of_draws", "of_rows"), [(0.2, 0.0), (0.0, 0.2), (0.1, 0.1)])
def test_the_interval_covers_the_truth_when_a_draw_sways_all_rows(of_draws, of_rows):
    random, pairs, covered = np.random.default_rng(0), np.arange(20).reshape(2, -1).T, 0
    for _ in range(400):
        chances = 0.7 + random.uniform(-of_draws, of_draws, (10, 1)) + random.uniform(-of_rows, of_rows, 100)
        scores = random.random(chances.shape) < chances
        low, high = draws_interval(pairs, scores.mean(axis=1), scores.mean(axis=0))
        covered += low <= 0.7 <= high
    assert covered >= 0.93 * 400


@pytest.mark.parametrize("bad", [{"nudge": -1}, {"nudge": float("nan")}, {"nudge": "0.1"}, {"rows": 0}])
def test_bad_options_are_refused(bad):
    with pytest.raises(limesweep.InputError, match=f"{next(iter(bad))} must be from"):
        RobustnessOptions(**{"nudge": 0.05, "rows": None, "progress": False} | bad)


def test_the_page_s_first_answer_tells_of_a_source_that_changes_the_reasons(tmp_path):
    model = lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1).fit(TRAIN, TARGET)
    options = QUICK | {"grid": {"method": "shapley"}, "y_train": TARGET, "db": tmp_path / "results.db"}
    sweep = limesweep.run(model, TRAIN, ROWS, **options)
    assert "Yes, between runs" not in sweep.html(tmp_path / "before.html").read_text()
    sweep.robustness(jobs=1)
    page = " ".join(sweep.html(tmp_path / "after.html").read_text().split())
    assert "Yes, between runs" in page and "But after training the model again" in page
