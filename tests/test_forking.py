"""A forked child never waits for a thread that only its parent has."""

import os
import pickle
import re
import signal
import threading
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import limesweep
from limesweep.forking import Lock
from limesweep.problem.predictor import Predictor
from projects import Project

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
TRAIN = np.random.default_rng(0).normal(size=(200, 3))


def holds_in_child(question):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(30)
    try:
        os._exit(0 if question() else 1)
    finally:
        os._exit(2)


class Gate:
    """Stops one other thread wherever that calls it, for the length of a block."""

    def __init__(self):
        self.thread, self.reached, self.opened = None, threading.Event(), threading.Event()

    def __call__(self, *_arguments):
        if threading.current_thread() is self.thread:
            self.reached.set()
            self.opened.wait()

    @contextmanager
    def stopping(self, work):
        self.thread = threading.Thread(target=work)
        self.thread.start()
        try:
            assert self.reached.wait(120)
            yield
        finally:
            self.opened.set()
            self.thread.join()


def test_a_child_explains_while_its_parent_is_inside_the_model():
    gate = Gate()

    def model(samples):
        if len(samples) > 1:
            gate()
        return samples[:, 0] * samples[:, 1]

    first, second = (limesweep.Explainer(model, TRAIN, task="regression", max_samples=256) for _ in "ab")
    expected = first.explain(TRAIN[0])
    with gate.stopping(lambda: second.explain(TRAIN[0])):
        assert holds_in_child(lambda: second.explain(TRAIN[0]).equals(expected))


def test_a_child_derives_what_its_parent_was_deriving():
    gate = Gate()
    predictor = Predictor(gate)
    assert isinstance(Predictor.kernel, cached_property)
    with gate.stopping(lambda: predictor.kernel):
        assert holds_in_child(lambda: predictor.kernel is None)


def test_a_child_does_not_wait_for_its_parent_s_openmp_pool(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with threadpool_limits(2, "openmp"):
        trees = HistGradientBoostingRegressor(max_iter=2).fit(TRAIN, TRAIN[:, 0])
        explainer = limesweep.Explainer(lambda x: trees.predict(x), TRAIN, task="regression", max_samples=256)
        expected = explainer.explain(TRAIN[0])
        assert holds_in_child(lambda: explainer.explain(TRAIN[0]).equals(expected))


def test_what_a_model_prints_in_a_child_is_dropped(capfd):
    def model(samples):
        print("predicting", flush=True)
        return samples[:, 0]

    explainer = limesweep.Explainer(model, TRAIN, task="regression", max_samples=256)
    assert holds_in_child(lambda: len(explainer.explain(TRAIN[0])))
    assert "predicting" not in capfd.readouterr().out


def test_a_child_runs_a_user_s_method_on_a_spec_s_function(tmp_path):
    project = Project(tmp_path, rows=1, seeds=1)
    (tmp_path / "mine.py").write_text("def explain(predict, train, row, **_): return row * predict(row)")
    project.spec.write_text(
        project.spec.read_text().split("[grid]")[0] + '[grid]\nmethod = "mine:explain"\n[repeat]\nseeds = 1'
    )
    explainer = limesweep.run_spec(project.spec, db=tmp_path / "results.db", jobs=1).explainer()
    expected = explainer.explain(TRAIN[0])
    assert holds_in_child(lambda: explainer.explain(TRAIN[0]).equals(expected))


def test_the_forking_thread_keeps_its_own_lock():
    lock = Lock()
    with lock:
        assert holds_in_child(lambda: lock.__exit__() is None)
        assert isinstance(pickle.loads(pickle.dumps(lock)), Lock)


def test_the_package_has_no_other_kind_of_lock_or_count_of_cores():
    others = re.compile(r"threading\.R?Lock|os\.cpu_count|ThreadPoolExecutor\(\)")
    sources = Path(limesweep.__file__).parent.rglob("*.py")
    found = {path.name for path in sources if others.search(path.read_text("utf-8"))}
    assert found == {"forking.py", "interruption.py"}  # whose lock is a flag that nobody waits for
