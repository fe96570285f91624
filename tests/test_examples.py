"""Every example plans its jobs, and the commands of the findings run on small copies of them."""

import json
import re
import runpy
import shlex
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest

from commands import invoke, query
from limesweep.problem.request import request_from_spec

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted((ROOT / "examples").glob("*.toml"))
PAGE = (ROOT / "docs" / "background" / "findings.md").read_text(encoding="utf-8")
SMALL_GRIDS = {  # each keeps the values that the page or its script names
    "collapse": {"kernel_multiplier": [0.25, 0.5, 1, 2]},
    "data": {"kernel_multiplier": [0.1, 1], "num_samples": 300},
    "ridge": {"kernel_multiplier": [0.25, 1], "num_samples": 2000, "ridge_alpha": [1e-12, 1e-3, 1, 1e3]},
}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def reduced(spec):
    """The same options, with a tiny model and little of everything else."""
    spec["data"] |= {"features": 12} if "features" in spec["data"] else {}
    spec["model"] = {"params.n_estimators": 3}
    spec["repeat"] |= {"seeds": 3, "rows": 6, "seeding": "per_row"}
    spec["grid"] |= SMALL_GRIDS.get(spec["name"].partition("-")[0], {"num_samples": 300})
    return "\n".join(
        f"{table}.{key} = {json.dumps(value)}"
        for table in ("data", "model", "grid", "repeat")
        for key, value in spec[table].items()
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_plans_jobs_away_from_the_checkout(path, tmp_path):
    invoke("init", "--example", path.stem, "-o", tmp_path / "sweep.toml")
    study = request_from_spec(tmp_path / "sweep.toml")
    assert study.name == path.stem
    assert len(study.plan.settings) > 1
    assert study.plan.pairs
    assert study.plan.row_ids


@pytest.mark.filterwarnings("ignore:Precision loss")  # so few rows can all score the same
def test_the_page_s_commands_and_queries_run(tmp_path, capsys):
    (tmp_path / "examples").mkdir()
    for path in EXAMPLES:
        spec = tomllib.loads(path.read_text(encoding="utf-8"))
        (tmp_path / "examples" / path.name).write_text(reduced(spec))
    commands = [shlex.split(line, comments=True) for line in "".join(blocks("bash")).splitlines()]
    assert {command[0] for command in commands} == {"limesweep", "python"}

    with chdir(tmp_path):
        Path("docs").mkdir()
        for program, *arguments in commands:
            if program == "python":
                script = runpy.run_path(str(ROOT / arguments[0]))
                script["main"]([*arguments[1:], "--examples", "examples", "-j", "1"])
            else:
                invoke(*arguments, *(["-j", 1] if arguments[0] in ("run", "locate") else []))

    assert blocks("sql")
    assert all(query(tmp_path / "limesweep.db", sql) for sql in blocks("sql"))
    headers = re.compile(r"^(\|.*)\n\|---", re.MULTILINE)
    assert headers.findall(capsys.readouterr().out) == headers.findall(PAGE)
    assert {path.name for path in tmp_path.glob("docs/*.png")} == set(re.findall(r"[\w-]+\.png", PAGE))
