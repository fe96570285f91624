import os
import stat

import pytest

from commands import invoke
from limesweep.cli.output.exports import exporter
from limesweep.writing import replacing


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "page.html").write_text("old")

    def fail_halfway():
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=r"No space.*page\.html"):
        fail_halfway()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.parquet", "out.xlsx", "sweep.toml"])
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path, name):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / name).symlink_to(real)
    if name == "sweep.toml":
        invoke("init", "--example", "kernel-width", "-o", link, "--force")
    else:
        exporter(link)(["a"], [[(1,)]])

    assert link.is_symlink()
    assert real.stat().st_size
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
