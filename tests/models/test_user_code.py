import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from limesweep.errors import InputError
from limesweep.models.model import load_model

TABLE = "x,z\n1.5,2\n2.5,3\n"
SPEC = '[model]\nfunction = "scoring:predict"\ntask = "regression"'
SCORING = """
import factors

def predict(table):
    from offsets import OFFSET
    return table.x * factors.FACTOR + OFFSET
"""
SAMPLE = np.array([[10.0, 0.0]])


@pytest.fixture
def scored(study, tmp_path):
    def build(folder, factor):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, code in {
            "scoring": SCORING,
            "factors": f"FACTOR = {factor}",
            "offsets": "OFFSET = 1",
        }.items():
            (tmp_path / folder / f"{name}.py").write_text(code)
        return study(TABLE, SPEC, data="", folder=tmp_path / folder).build_model()

    return build


def test_modules_of_one_name_stay_apart_and_edits_are_read(scored):
    models = [scored("a", 2), scored("b", 3), scored("a", 4)]
    assert [model.predict(SAMPLE).item() for model in models] == [21, 31, 41]
    assert {"scoring", "factors", "offsets"}.isdisjoint(sys.modules)


def test_a_function_is_stored_by_name_and_found_in_the_working_directory(scored, tmp_path, monkeypatch):
    model = scored("a", 2)
    stored = model.stored()
    assert (stored.kind, b"FACTOR" in stored.payload) == ("function", False)
    assert pickle.loads(model.portable(with_module=False)).predict(SAMPLE).item() == 21
    (tmp_path / "a").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="cannot import predict from scoring"):
        load_model(stored, model.columns)
    monkeypatch.chdir(tmp_path / "moved")
    assert load_model(stored, model.columns).predict(SAMPLE).item() == 21


def test_a_worker_needs_none_of_the_users_files(scored, tmp_path):
    portable = scored("a", 2).portable(with_module=True)
    shutil.rmtree(tmp_path / "a")
    code = (
        "import sys, pickle, numpy; print(pickle.load(sys.stdin.buffer).predict(numpy.ones((1, 2))).item())"
    )
    worker = subprocess.run([sys.executable, "-c", code], input=portable, capture_output=True, check=True)
    assert float(worker.stdout) == 3


def test_a_saved_model_brings_its_class_from_beside_the_spec(study, tmp_path):
    (tmp_path / "own.py").write_text(
        "class Doubler:\n    def predict(self, table):\n        return table.x * 2\n"
    )
    save = "import own, pickle; pickle.dump(own.Doubler(), open('m.pkl', 'wb'))"
    subprocess.run([sys.executable, "-c", save], cwd=tmp_path, check=True)
    model = study(TABLE, '[model]\npath = "m.pkl"', data="").build_model()
    stored = model.stored()
    (tmp_path / "own.py").unlink()
    assert load_model(stored, model.columns).predict(SAMPLE).item() == 20
