import os
import subprocess
import sys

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
