import importlib
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner
from numba import types

import limesweep
from limesweep import cli, compiling
from limesweep.compiling import catalogue

SCRIPT = """
import logging
from limesweep.compiling import kernel

logging.basicConfig(level="INFO")

@kernel(nogil=True)
def double(number):
    return 2 * number

print(double(21))
"""


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in a folder's place stops root too, which permissions would not
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=os.environ | folders, capture_output=True, text=True
    )
    assert done.stdout == "42\n"
    assert "NUMBA_CACHE_DIR" in done.stderr


def test_a_cached_kernel_follows_a_change_to_another_file(tmp_path):
    package = tmp_path / "loops"
    package.mkdir()
    (package / "helper.py").write_text("from loops.constants import FACTOR\n")
    (package / "main.py").write_text(
        "from loops.helper import FACTOR\n" + SCRIPT.replace("2 * number", "FACTOR * number")
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for factor in (2, 10):
        (package / "constants.py").write_text(f"FACTOR = {factor}\n")
        command = [sys.executable, "-c", "import loops.main"]
        assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"%d\n" % (21 * factor)
    assert len(list(tmp_path.glob("cache/*/*.nbc"))) == 2


def test_a_damaged_cache_is_replaced(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}

    def run():
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment, text=True)

    run()
    [index], [code] = (list(tmp_path.rglob(f"*.{ending}")) for ending in ("nbi", "nbc"))
    whole = code.read_bytes()
    for path, content in ((index, b""), (code, whole[:500] + bytes(500) + whole[1000:])):
        path.write_bytes(content)
        output = run()
        assert output.endswith("42\n")
        assert "data saved" in output
    assert "data saved" not in run()


def test_a_cache_that_was_filled_ahead_is_used_though_read_only_and_with_other_file_times(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    environment |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    (tmp_path / "script.py").write_text(SCRIPT)
    read_only = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/', 'w')"  # also for root
    for before, expected in (("", "data saved"), (read_only, "data loaded")):
        os.utime(tmp_path / "script.py")
        command = [sys.executable, "-c", f"{before}\nimport script"]
        assert expected in subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)


@pytest.fixture
def loops(tmp_path, monkeypatch):
    """A module of two kernels with an empty cache. The catalogue lists the second."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(compiling, "_cache_is_cold", False)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "shared_loops.py").write_text(
        "from limesweep.compiling import kernel\n"
        "@kernel()\ndef double(x): return 2 * x\n"
        "@kernel()\ndef triple(x): return 3 * x\n"
    )
    monkeypatch.setattr(compiling, "_upcoming", iter([["shared_loops:triple", "int64"]]))
    yield importlib.import_module("shared_loops")
    del sys.modules["shared_loops"]


def test_code_for_other_types_is_never_loaded(loops, tmp_path):
    assert (loops.double(1), loops.double(0.5)) == (2, 1)
    for_integers, for_floats = sorted(tmp_path.rglob("*double*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())  # as a writer that died or raced would leave it
    assert importlib.reload(loops).double(0.25) == 0.5


def test_a_process_that_must_wait_for_a_kernel_compiles_another_meanwhile(loops, monkeypatch):
    with ExitStack() as other_process:
        assert other_process.enter_context(loops.double._cache.claim())
        monkeypatch.setattr(compiling.time, "sleep", lambda _: other_process.close())
        assert loops.double(21) == 42
    assert loops.triple.is_cached((types.int64,))


def test_a_frozen_process_does_not_hold_up_the_others_for_good(loops, monkeypatch):
    monkeypatch.setattr(compiling, "_PATIENCE_SECONDS", 0)
    with loops.double._cache.claim():
        assert loops.double(21) == 42


def test_nothing_is_compiled_ahead_until_a_kernel_was_missing(loops):
    assert not compiling.compile_upcoming()
    loops.double(1)
    assert compiling.compile_upcoming()
    assert loops.triple.is_cached((types.int64,))


def test_the_catalogue_has_every_kernel_with_its_present_arguments():
    """If not, run scripts/list_kernels.py."""
    listed = {"_place"}  # it is compiled with the kernel that calls it
    for entry in catalogue.read("usual") + catalogue.read("others"):
        kernel, signature = catalogue.resolve(entry)
        assert list(map(catalogue.describe, signature)) == entry[1:]
        assert len(signature) == kernel.py_func.__code__.co_argcount, entry[0]
        assert all(len(each) == len(each.fields) for each in signature if hasattr(each, "fields")), entry[0]
        listed.add(kernel.__name__)
    sources = "".join(path.read_text("utf-8") for path in Path(limesweep.__file__).parent.rglob("*.py"))
    assert listed == set(re.findall(r"(?m)^@kernel\(.*\ndef (\w+)", sources))


@pytest.mark.usefixtures("new_workers")  # an idle one has its cache folder already
def test_compile_fills_the_cache_or_says_that_it_cannot(tmp_path, monkeypatch):
    [first, *_] = catalogue.read("usual")
    monkeypatch.setattr(catalogue, "read", lambda part: [first] if part == "usual" else [])
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert CliRunner().invoke(cli.limesweep, ["compile", "-j", "1"]).exit_code == 0
    [index] = tmp_path.rglob("*.nbi")

    index.unlink()
    index.mkdir()
    refused = CliRunner().invoke(cli.limesweep, ["compile", "-j", "1"])
    assert refused.exit_code == 2
    assert "NUMBA_CACHE_DIR" in refused.output
