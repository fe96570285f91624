"""Every example plans its jobs, and the findings are what the product gives.

`scripts/findings.py --check` computes all of the findings' tables. Here it runs on small copies of the specs,
and one cell of each of two tables is computed in full.
"""

import json
import re
import shlex
import tomllib
from contextlib import chdir
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

import limesweep
from commands import invoke, query
from specs import request_from_spec

pytestmark = pytest.mark.usefixtures("reused_workers")

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted((ROOT / "examples").glob("*.toml"))
PAGE = (ROOT / "docs" / "background" / "findings.md").read_text(encoding="utf-8")
SMALL_GRIDS = {  # each keeps the values that the page or its script names
    "collapse": {"kernel_multiplier": [0.25, 0.5, 1, 2]},
    "data": {"kernel_multiplier": [0.1, 1], "num_samples": 300},
    "true": {"num_samples": 300},
    "ridge": {"kernel_multiplier": [0.25, 1], "num_samples": 2000, "ridge_alpha": [1e-12, 1e-3, 1, 1e3]},
}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def reduced(spec):
    """The same options, with a tiny model and little of everything else."""
    spec["model"] = {"params.n_estimators": 3}
    spec["repeat"] |= {"seeds": 3, "rows": 6, "seeding": "per_row"}
    spec["grid"] |= SMALL_GRIDS.get(spec["name"].partition("-")[0], {"num_samples": 300})
    if "reference" in spec:
        spec["reference"]["max_samples"] = 4096
    lines = [f'name = "{spec.pop("name")}"']
    for table, keys in spec.items():
        lines += [f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    return "\n".join(lines)


@pytest.fixture
def findings():
    """The script, as a module."""
    spec = spec_from_file_location("findings", ROOT / "scripts" / "findings.py")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_plans_jobs_away_from_the_checkout(path, tmp_path):
    invoke("init", "--example", path.stem, "-o", tmp_path / "sweep.toml")
    request = request_from_spec(tmp_path / "sweep.toml")
    assert request.name == path.stem
    assert len(request.plan.settings) > 1
    assert request.plan.pairs
    assert request.plan.row_ids


@pytest.mark.filterwarnings("ignore:Precision loss")  # so few rows can all score the same
def test_the_page_s_commands_and_queries_run(tmp_path, capsys, findings):
    findings.DATA_SETS = {name: findings.DATA_SETS[name] for name in ("synthetic-30", "diabetes", "wine")}
    findings.BUILT_IN = ["wine"]
    (tmp_path / "examples").mkdir()
    for path in (path for path in EXAMPLES if path.stem != "methods"):
        spec = tomllib.loads(path.read_text(encoding="utf-8"))
        (tmp_path / "examples" / path.name).write_text(reduced(spec))
    commands = [shlex.split(line, comments=True) for line in "".join(blocks("bash")).splitlines()]
    assert {command[0] for command in commands} == {"limesweep", "python"}

    with chdir(tmp_path):
        Path("docs/background").mkdir(parents=True)
        for program, *arguments in commands:
            if program == "python":
                with pytest.raises(SystemExit, match="lacks these lines"):  # of the small copies
                    findings.main([*arguments[1:], "--examples", "examples", "-j", "1"])
            else:
                invoke(*arguments, *(["-j", 1] if arguments[0] in ("run", "locate") else []))

    assert blocks("sql")
    assert all(query(tmp_path / "limesweep.db", sql) for sql in blocks("sql"))
    headers = re.compile(r"^(\|.*)\n\|---", re.MULTILINE)
    assert (
        headers.findall(capsys.readouterr().out)[1:] == headers.findall(PAGE)[1:]
    )  # the first names samples
    assert {path.name for path in tmp_path.glob("docs/background/*.png")} == set(
        re.findall(r"[\w-]+\.png", PAGE)
    )


def test_the_findings_on_wine_at_lime_s_defaults_are_what_the_product_gives(tmp_path, findings):
    db, specs = tmp_path / "results.db", findings.specs(ROOT / "examples")
    for name in ("true-wine", "data-wine"):
        defaults = re.sub(r"(?m)^(num_samples|kernel_multiplier|discretizer) = .*", "", specs[name])
        findings.run(defaults, db, jobs=1)
    with limesweep.connect(db) as results:
        true_top = findings.true_top(results, "wine")
        pairs = results.sql("SELECT * FROM pair_agreement WHERE sweep = 'data-wine' AND k = 3")
    first, second = re.findall(r"(?m)^\| wine \|.*", PAGE)
    assert first.startswith(f"| wine | {true_top['rows']} | {true_top['5,000 samples']} |")
    assert second.endswith(f"| {findings.with_interval(*limesweep.interval(pairs))} |")
