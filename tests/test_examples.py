"""Every example prints what it did, and the findings are what the product gives.

`scripts/findings.py --check` computes all of the findings. Here the examples run as small copies, whose
output is kept in printed/, and the page's figures for lime on wine are computed in full.
"""

import json
import re
import shlex
import shutil
import tomllib
from contextlib import chdir
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

import limesweep
from commands import invoke
from limesweep.api.launching import read_requests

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


def listed(tables):
    return tables if isinstance(tables, list) else [tables]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write(spec, path):
    path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in spec.items()))
    return path


def read(name):
    return tomllib.loads((ROOT / "examples" / f"{name}.toml").read_text(encoding="utf-8"))


def reduced(spec):
    """The same options, with tiny models and little of everything else."""
    if isinstance(spec["data"], list):
        kept = ("diabetes", "wine") if spec["name"] == "data-sets" else ("wine",)
        spec["data"] = [each for each in spec["data"] if each["builtin"] in kept]
    for model in listed(spec.setdefault("model", {})):
        if not model.get("standardize"):
            model["params"] = model.get("params", {}) | {"n_estimators": 3}
    spec["repeat"] |= {"seeds": 4, "rows": 6, "seeding": "per_row"}
    for grid in [*listed(spec["grid"]), spec.get("reference", {"method": []})]:
        methods = listed(grid.get("method", "lime"))
        if "lime" in methods:
            grid |= SMALL_GRIDS.get(spec["name"].partition("-")[0], {"num_samples": 300})
        if {"converged", "shapley"} & {*methods}:
            grid["max_samples"] = 4096
        if "options" in grid:
            grid["options"] = {"nsamples": 40, "background": 2}
    return spec


def words(text):
    return [
        float(word) if re.fullmatch(r"\d\.\d+", word) else word
        for word in re.split(r"(\d\.\d+)|\s+", text)
        if word
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Small copies of the examples, beside the database that the tests share."""
    folder = tmp_path_factory.mktemp("findings")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for path in EXAMPLES:
        write(reduced(read(path.stem)), folder / "examples" / path.name)
    return folder


@pytest.fixture
def findings():
    """The script, as a module."""
    spec = spec_from_file_location("findings", ROOT / "scripts" / "findings.py")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_prints_what_it_did(path, folder, tmp_path):
    invoke("init", "--example", path.stem, "-o", tmp_path / path.name)
    assert read_requests(tmp_path / path.name).name == path.stem  # in full, and away from the checkout
    printed = invoke("run", folder / "examples" / path.name, "--db", folder / "limesweep.db", "-j", 1).stdout
    kept, new = ROOT / "tests" / "printed" / f"{path.stem}.txt", folder / f"{path.stem}.txt"
    new.write_text(printed, encoding="utf-8")
    assert words(printed) == pytest.approx(words(kept.read_text(encoding="utf-8")), abs=0.011), f"see {new}"


@pytest.mark.filterwarnings("ignore:Precision loss")  # so few rows can all score the same
def test_the_page_s_commands_run(folder, capsys, findings):
    commands = [shlex.split(line, comments=True) for line in "".join(blocks("bash")).splitlines()]
    assert {command[0] for command in commands} == {"limesweep", "python"}

    with chdir(folder):
        Path("docs/background").mkdir(parents=True)
        for program, *arguments in commands:
            if program == "python":
                with pytest.raises(SystemExit, match="out of date"):  # by the small copies
                    findings.main([*arguments[1:], "--examples", "examples", "-j", "1"])
            else:
                invoke(*arguments, *(["-j", 1] if arguments[0] in ("run", "locate", "robustness") else []))

    headers = re.compile(r"^(\|.*)\n\|---", re.MULTILINE)
    assert (
        headers.findall(capsys.readouterr().out)[:2] == headers.findall(PAGE)[:2]
    )  # the third names samples
    assert {path.name for path in folder.glob("docs/background/*.png")} == set(
        re.findall(r"[\w-]+\.png", PAGE)
    )


def test_the_findings_on_wine_at_lime_s_defaults_are_what_the_product_gives(tmp_path, findings):
    db = tmp_path / "results.db"
    for name in ("misled", "true-top"):
        spec = read(name) | {"data": [{"builtin": "wine"}], "grid": {}}
        limesweep.run_spec(write(spec, tmp_path / f"{name}.toml"), db=db, jobs=1)
    with limesweep.connect(db) as results:
        [misled], true_top = findings.misled(results), findings.true_top(results, "true-top/wine/lightgbm")
    first, second = re.findall(r"(?m)^\| wine \|.*", PAGE)
    assert first.startswith(f"| wine | {misled['lime']} |")
    assert second.startswith(f"| wine | {true_top['rows']} | {true_top['5,000 samples']} |")
