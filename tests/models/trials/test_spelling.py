"""A ready model gets a file's categories as it learnt them. The oracle is its prediction on pandas' frame."""

import runpy

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from limesweep.data.dataset import Dataset
from limesweep.data.files.loading import RowsFile
from limesweep.data.objects import encode_objects, with_rows
from limesweep.errors import InputError
from limesweep.models.model import load_model

_random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": _random.normal(size=200).round(3),
        "job": _random.choice([" Private", "  State", "Own\t"], 200),
        "zip": _random.choice(["01234", "00077", "99"], 200),
    }
)
HASHING = """
import zlib
def score(t):
    buckets = t[["job", "zip"]].map(lambda value: zlib.crc32(str(value).encode()) % 16)
    return t.x + buckets.job + buckets.zip
"""


@pytest.fixture
def ready(study, tmp_path):
    """A fitted model or a module's text, as a request and the model's own predict."""

    def read(model, table=TABLE, data=""):
        if isinstance(model, str):
            (tmp_path / "own.py").write_text(model)
            key, predict = 'function = "own:score"', runpy.run_path(tmp_path / "own.py")["score"]
        else:
            joblib.dump(model, tmp_path / "m.joblib")
            key, predict = 'path = "m.joblib"', model.predict
        spec = f'[model]\n{key}\ntask = "regression"\n[repeat]\nrows = "all"'
        return study(table, spec, data=f'categorical = "zip"\n{data}'), predict

    return read


def assert_predicts(request, expected, rows=None):
    dataset = rows or Dataset.from_blobs(request.dataset.to_blobs())
    model = load_model(request.build_model().stored(), dataset.columns)
    np.testing.assert_allclose(model.predict(dataset.rows)[:, 0], expected, atol=1e-7)


def test_a_model_that_answers_to_any_text_is_asked_about(ready):
    with pytest.raises(InputError, match=r"Of 'job', 'zip', list under data\.as_written"):
        ready(HASHING)[0].build_model()


@pytest.mark.parametrize(
    ("listed", "frame"),
    [
        ('["job", "zip"]', TABLE),
        ('"job"', TABLE.astype({"zip": int})),
        ("[]", TABLE.astype({"zip": int}).assign(job=TABLE.job.str.strip())),
    ],
)
def test_as_written_settles_it(ready, listed, frame):
    request, predict = ready(HASHING, data=f"as_written = {listed}")
    assert_predicts(request, predict(frame))


def test_a_tidy_file_needs_no_asking(ready):
    table = TABLE.astype({"zip": int}).assign(job=TABLE.job.str.strip())
    request, predict = ready(HASHING, table)
    assert_predicts(request, predict(table))


@pytest.mark.parametrize(
    ("body", "tidied"),
    [
        ("(t.job == '  State') + 2 * (t.zip == '00077')", []),
        ("(t.job == 'State') + 2 * (t.zip == '00077')", ["job"]),
        ("(t.job == 'Own\\t') + 2 * (t.zip == 77)", ["zip"]),
        ("t.job.map(lambda job: {' Private': 1, '  State': 2, 'Own\\t': 5}[job]) + (t.zip == 77)", ["zip"]),
        ("t.zip.str.startswith('00') + 2 * (t.job == 'State')", ["job"]),
    ],
)
def test_a_model_that_knows_one_spelling_gets_it(ready, body, tidied):
    request, predict = ready(f"def score(t):\n    return t.x + {body}")
    tidy = {"job": TABLE.job.str.strip(), "zip": TABLE.zip.astype(int)}
    assert_predicts(request, predict(TABLE.assign(**{name: tidy[name] for name in tidied})))


def test_a_file_with_a_note_keeps_its_spaces(ready):
    with pytest.warns(match="skipped"):
        request, predict = ready(
            HASHING, TABLE.to_csv(index=False) + "The end\n", 'as_written = ["job", "zip"]'
        )
    assert_predicts(request, predict(TABLE))


def test_a_category_that_only_the_new_rows_have_is_spelt_as_there(ready, tmp_path):
    y = TABLE.x + 3 * (TABLE.job == "  State") + (TABLE.zip == "00077")
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    fitted = catboost.CatBoostRegressor(20, cat_features=["job", "zip"], **quiet).fit(TABLE, y)
    TABLE.to_csv(tmp_path / "new.csv", index=False)
    table = TABLE[TABLE.job != "  State"]
    assert_predicts(ready(fitted, table, 'explain = "new.csv"')[0], fitted.predict(TABLE))
    request, _ = ready(fitted, table)
    for rows in (RowsFile(tmp_path / "new.csv").into(request.dataset), with_rows(request.dataset, TABLE)):
        assert_predicts(request, fitted.predict(TABLE), rows)


@pytest.mark.parametrize("jobs", [["Own", "Own ", "State"], [" NA", " ", None]])
def test_texts_that_a_model_tells_apart_are_not_merged(ready, jobs):
    table = TABLE.assign(job=np.resize(jobs, 200), zip=TABLE.zip.astype(int)).replace({None: np.nan})
    y = table.x + np.resize([0, 2, 5], 200)
    encoder = make_column_transformer((OneHotEncoder(), ["job", "zip"]), remainder="passthrough")
    typed = table.astype({"job": "category", "zip": "category"})
    for model, frame in (
        (make_pipeline(encoder, Ridge()), table),
        (lightgbm.LGBMRegressor(verbose=-1), typed),
    ):
        assert_predicts(ready(model.fit(frame, y), table)[0], model.predict(frame))


def test_a_function_that_tells_two_spellings_apart_is_asked_about(ready):
    table = TABLE.assign(job=np.resize(["Own", "Own ", "State"], 200))
    code = "def score(t):\n    return t.x + (t.job == 'Own') + 3 * (t.job == 'Own ')"
    with pytest.raises(InputError, match="Of 'job', list"):
        ready(code, table)[0].build_model()
    request, predict = ready(code, table, 'as_written = "job"')
    assert_predicts(request, predict(table))


def test_a_file_is_spelt_as_training_data_from_python_is(tmp_path):
    dataset = encode_objects(pd.DataFrame({"job": ["Own", "Own ", " State"], "x": 1.0})).select([])
    (tmp_path / "new.csv").write_text("job,x\nOwn ,1\nOwn,1\nState,1\n Private,1\n")
    found = RowsFile(tmp_path / "new.csv").into(dataset)
    assert [job for job, _ in found.cells()] == ["Own ", "Own", " State", " Private"]
