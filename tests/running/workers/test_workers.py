"""A local worker, made to misbehave by code that runs as it unpickles a request."""

import logging
import operator
import os
import signal
from contextlib import closing
from types import SimpleNamespace

import pytest

from limesweep.problem.parts import Key
from limesweep.records import CrashScore
from limesweep.running.workers.local import LocalWorker
from limesweep.running.workers.protocol import WorkerDiedError

FIND_PIPE = """
import os, signal, sys, time
frame = sys._getframe()
while "pipe" not in frame.f_locals:
    frame = frame.f_back
pipe = frame.f_locals["pipe"].fileno()
"""
HALF_A_REPLY = "os.write(pipe, (1000).to_bytes(4) + b'half')"


class Code:
    def __init__(self, text):
        self.text = text

    def __reduce__(self):
        return exec, (self.text, {})


def run_in(worker, code):
    return worker.call(SimpleNamespace(key=Key("none")), operator.is_, Code(code))


@pytest.fixture
def worker(monkeypatch, new_workers):
    monkeypatch.setenv("LIMESWEEP_LEASE_SECONDS", "1")
    with closing(LocalWorker()) as worker:
        yield worker


@pytest.mark.parametrize(
    ("code", "ending", "score"),
    [
        ("os.abort()", "SIGABRT", CrashScore.CRASHED),
        (f"{HALF_A_REPLY}; os._exit(7)", "status 7", CrashScore.CRASHED),
        (f"{HALF_A_REPLY}; os.kill(os.getpid(), signal.SIGSTOP)", "SIGKILL", CrashScore.KILLED),
        # The forked process holds the pipe open until the parent hangs up.
        (f"{HALF_A_REPLY}; os.fork() or os.read(pipe, 1); os._exit(7)", "status 7", CrashScore.CRASHED),
    ],
    ids=["abort", "half a reply", "frozen in a reply", "leaves a fork"],
)
def test_a_death_is_noticed_and_named(worker, code, ending, score):
    with pytest.raises(WorkerDiedError, match=ending) as death:
        run_in(worker, FIND_PIPE + code)
    assert death.value.score == score


def test_an_interrupted_call_leaves_no_reply_for_the_next(worker):
    with pytest.raises(KeyboardInterrupt):
        run_in(worker, f"import os, time; os.kill({os.getpid()}, {signal.SIGINT:d}); time.sleep(5); 1 / 0")
    with pytest.raises(RuntimeError, match="NameError"):
        run_in(worker, "second_call")


def test_a_worker_s_log_follows_the_caller_s_logging(worker, caplog):
    code = "import logging; log = logging.getLogger('limesweep.x'); log.info('%s rows', 3); log.debug('no')"
    caplog.set_level(logging.INFO, "limesweep")
    caplog.handler.setLevel(logging.DEBUG)
    run_in(worker, code)
    assert caplog.record_tuples == [("limesweep.x", logging.INFO, "3 rows")]


@pytest.mark.parametrize(("level", "shown"), [(logging.WARNING, ""), (logging.INFO, "1/1 [====]\n")])
def test_what_a_model_prints_is_shown_only_with_the_log(worker, caplog, capfd, level, shown):
    caplog.set_level(level, "limesweep")
    run_in(worker, "print('1/1 [====]')")
    assert capfd.readouterr() == ("", shown)


def test_a_model_may_start_processes_in_the_usual_environment(worker):
    code = """if True:
        import multiprocessing, os
        (child := multiprocessing.get_context("fork").Process()).start()
        child.join()
        raise OSError(f"{child.exitcode} {os.environ.get('PYTHONSAFEPATH')}")
    """
    with pytest.raises(OSError, match=f"0 {os.environ.get('PYTHONSAFEPATH')}"):
        run_in(worker, code)
