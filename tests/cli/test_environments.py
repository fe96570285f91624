"""Places that are unlike a developer's terminal: containers, pools, odd folders and other systems."""

import logging
import os
import subprocess
import sys
import textwrap

import pytest

from commands import invoke
from limesweep.errors import InputError

SPEC = """
[data]
path = "loans.csv"
target = "y"
[model]
estimator = "sklearn.linear_model.LogisticRegression"
[grid]
num_samples = 100
[repeat]
seeds = 2
rows = 8
"""
NO_ACCOUNT = """
import pwd
def getpwuid(uid):
    raise KeyError(uid)
pwd.getpwuid = getpwuid
"""
PLAIN_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def folder(tmp_path, loans):
    """A user's working folder, with scripts that are named like Python's own modules."""
    (folder := tmp_path / "work").mkdir()
    loans.to_csv(folder / "loans.csv", index=False)
    (folder / "sweep.toml").write_text(SPEC)
    for name in ("random", "signal", "json"):
        (folder / f"{name}.py").write_text(f"open('{name} ran', 'w')")
    return folder


def python(folder, *arguments, env=None):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    assert list(folder.glob("* ran")) == []
    return done.stdout


def test_a_container_with_no_home_no_account_and_an_ascii_locale(folder):
    (folder.parent / "sitecustomize.py").write_text(NO_ACCOUNT)
    env = {name: value for name, value in os.environ.items() if name != "HOME" and "XDG_" not in name}
    env |= PLAIN_LOCALE | {"PYTHONPATH": os.pathsep.join([str(folder.parent), *sys.path[1:]])}

    python(folder, "-m", "limesweep", "run", "sweep.toml", "-j", "1", env=env)
    python(folder, "-m", "limesweep", "report", "--html", "report.html", env=env)
    printed = python(folder, "-m", "limesweep", "sql", "SELECT * FROM row_values", "--format", "csv", env=env)

    assert "Zürich" in printed.decode("utf-8")
    assert not (folder / "~").exists()


def test_a_read_only_install_with_no_home_keeps_no_code_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # even root cannot make a folder of that name now
    (tmp_path / "loops.py").write_text("from limesweep.compiling import kernel\none = kernel()(lambda: 1)")
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)

    read_only = "import os; os.access = lambda *_: False"
    python(tmp_path, "-c", f"{NO_ACCOUNT}\n{read_only}\nimport loops; assert loops.one() == 1")

    assert not (tmp_path / "~").exists()


def test_a_script_runs_sweeps_from_threads_inside_a_daemonic_pool(folder):
    script = """
        import multiprocessing, os, warnings
        from concurrent.futures import ThreadPoolExecutor

        def sweep(number):
            import limesweep
            return limesweep.run_spec("sweep.toml", db=f"{number}.db", jobs=1).status()["done"]

        def in_pool():
            before = os.environ.get("PYTHONSAFEPATH")
            with ThreadPoolExecutor(2) as threads:
                assert list(threads.map(sweep, range(2))) == [16, 16]
            assert multiprocessing.current_process().daemon
            assert os.environ.get("PYTHONSAFEPATH") == before
            assert ("ignore", None, Warning, None, 0) not in warnings.filters

        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                pool.apply(in_pool)
    """
    (path := folder.parent / "script.py").write_text(textwrap.dedent(script))
    python(folder, path)


def test_a_worker_ends_with_its_parent_on_a_system_that_sends_no_signal_for_it(tmp_path):
    script = """
        import multiprocessing, os, sys
        from limesweep.running.workers.child import serve
        near, far = multiprocessing.Pipe()
        parent = os.getpid()
        if not os.fork():
            sys.platform = "darwin"
            serve(far, parent, warm=False, show_output=True)
    """
    # The worker holds both ends of its pipe, and this returns only once it has let go of stderr.
    python(tmp_path, "-c", textwrap.dedent(script))


def test_a_missing_openmp_library_on_macos_gets_its_remedy(monkeypatch):
    def fail(*_arguments, **_options):
        raise OSError("dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib")

    monkeypatch.setattr("limesweep.store.db.migrate.open_database", fail)
    assert "brew install libomp" in invoke("status", status=2).stderr


def test_verbose_shows_the_log_once_wherever_it_is_given(monkeypatch):
    def log(*_arguments, **_options):
        logging.getLogger("limesweep.store").info("opening postgresql://me:secret@server/db")
        raise InputError("no database")

    monkeypatch.setattr("limesweep.store.db.migrate.open_database", log)
    for arguments in (["-v", "status"], ["status", "-v"], ["-v", "status", "--verbose"], ["status"]):
        shown = invoke(*arguments, status=2).stderr
        assert shown.count("opening postgresql://me:***@server/db") == (len(arguments) > 1)
