"""The manual's examples run and print what it shows, and it leaves no command, key or view out."""

import inspect
import io
import os
import re
import shlex
from contextlib import chdir, closing, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from pydantic import BaseModel

import limesweep
from commands import invoke
from limesweep import cli
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.problem import experiment
from limesweep.problem.reasons import COLUMNS as REASON_COLUMNS
from limesweep.spec import template
from limesweep.store.db.migrate import open_database

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def blocks(text, language):
    return [code for kind, code in FENCE.findall(text) if kind == language]


def unmentioned(names, text):
    quoted = " ".join(re.findall(r"`([^`\n]+)`", text))
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", quoted)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, on a machine with one core."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def few_walks(monkeypatch):
    """No page shows a sampled Shapley value, and they are most of the work in the spec that `init` writes."""
    monkeypatch.setattr(template, "_SPEC", re.sub(r"max_samples = \d+", "max_samples = 2048", template._SPEC))


@pytest.fixture
def few_samples(monkeypatch, few_walks):
    monkeypatch.setitem(ConvergedSetting.__init__.__kwdefaults__, "max_samples", 2**16)


@pytest.fixture
def reader(folder, few_samples):
    """What the examples assume: bank.csv and new.csv in the working folder, and a model with its data."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.integers(18, 60, 300), "job": pd.Categorical(rng.choice(["a", "b"], 300))}
    )
    table[["balance", "duration", "calls", "loans"]] = rng.normal(size=(300, 4))
    target = (table.balance * 3 + table.duration * 2 + table.age / 10 + rng.normal(size=300) > 4).astype(int)
    table.assign(y=target).to_csv("bank.csv", index=False)
    table[-2:].to_csv("new.csv", index=False)
    model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(table[:200], target[:200])
    return {"model": model, "X_train": table[:200], "X_test": table[200:]}


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    """The names that the README's examples leave behind, from which other pages go on."""
    names = {"__name__": "__main__"}
    with chdir(tmp_path_factory.mktemp("readme")), patch.dict(os.environ, LOKY_MAX_CPU_COUNT="1"):
        run_examples(page("README.md"), names)
    return names


def run_examples(text, names):
    """Each `text` block must be a part of what the example before it printed. `...` leaves lines out.

    `bash` blocks need a server or minutes, and the SQL has tests of its own.
    """
    printed = None
    for language, code in FENCE.findall(text):
        if language == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        elif language == "sh":
            printed = "".join(map(run_command, re.findall("^limesweep .*", code, re.MULTILINE)))
        elif language == "text":
            for shown in code.split("..."):
                assert is_part(words(shown), words(printed)), f"The example now prints:\n{printed}"
    assert printed is not None


def run_command(line):
    command, may_fail, _ = line.partition("||")
    result = CliRunner().invoke(cli.limesweep, shlex.split(command, comments=True)[1:])
    assert result.exit_code in ((0, 1) if may_fail else (0,)), f"{line}\n{result.output}"
    return result.output


def words(text):
    found = re.findall(r"(-?\d+\.\d+)|(\w+)", text)
    return [float(number) if number else word for number, word in found]


def is_part(shown, printed):
    """A last digit may differ on another processor."""
    expected = pytest.approx(shown, abs=0.011)
    return any(printed[at : at + len(shown)] == expected for at in range(len(printed)))


@pytest.mark.parametrize(
    "name", ["tutorial", "background/converged", "background/shapley", "how-to/replace-lime"]
)
def test_examples_that_stand_alone(folder, few_walks, name):
    run_examples(page(f"docs/{name}.md"), {})


@pytest.mark.parametrize("name", ["procedure", "serve", "methods"])
def test_examples_that_go_on_from_the_readme(folder, readme, name):
    readme["X_test"][-2:].to_csv("new.csv", index=False)
    run_examples(page(f"docs/how-to/{name}.md"), dict(readme))


@pytest.mark.parametrize("name", ["how-to/studies", "reference/python", "reference/commands"])
def test_examples_for_the_reader_s_own_data(reader, name):
    run_examples(page(f"docs/{name}.md"), reader)


def test_the_examples_of_validating(folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = page("docs/how-to/validate.md")
    Path("champion.toml").write_text(blocks(text, "toml")[0])
    run_examples(text, {})
    assert Path("validation.html").exists()


def test_the_examples_of_answers_run(reader):
    grid = [{"kernel_multiplier": [0.1, 1]}, {"method": "converged", "kernel_multiplier": 0.5}]
    keys = [f"customer-{1000 + number}" for number in range(50)]
    sweep = limesweep.run(
        reader["model"], reader["X_train"], reader["X_test"][:50], grid=grid, row_keys=keys, jobs=1
    )
    run_examples(page("docs/reference/answers.md").replace("-j 4", "-j 1"), {"sweep": sweep})
    assert Path("report.html").exists()
    run_examples(page("docs/reference/slices.md"), {})


def test_the_example_of_a_spec_enqueues(reader):
    Path("sweep.toml").write_text(blocks(page("docs/reference/spec.md"), "toml")[0])
    assert "5400 new jobs" in invoke("enqueue", "sweep.toml").stdout


def test_every_command_and_option_is_documented():
    commands = cli.limesweep.commands
    parameters = [parameter for command in commands.values() for parameter in command.params]
    options = {flag for each in parameters for flag in each.opts + each.secondary_opts if flag[0] == "-"}
    assert unmentioned([*commands, *options], page("docs/reference/commands.md")) == []


def test_every_key_of_the_spec_is_documented():
    tables = [
        each for each in vars(experiment).values() if inspect.isclass(each) and issubclass(each, BaseModel)
    ]
    keys = {key for table in tables for key in table.model_fields} - {"name"}
    assert len(keys) > 30
    assert unmentioned(keys, page("docs/reference/spec.md")) == []


def test_the_python_api_is_documented():
    text = page("docs/reference/python.md")
    arguments = [inspect.signature(each).parameters for each in (limesweep.run, limesweep.Explainer)]
    assert unmentioned([*limesweep.__all__, *arguments[0], *arguments[1], *REASON_COLUMNS], text) == []

    written = {(name, re.sub(r"=[^,]*", "", given)) for name, given in re.findall(r"`(\w+)\((.*?)\)`", text)}
    functions = [limesweep.run_spec, limesweep.connect, limesweep.interval, limesweep.plot]
    for kind in (limesweep.Sweep, limesweep.Results, limesweep.Explainer):
        functions += [member for name, member in vars(kind).items() if name[0] != "_"]
    for function in functions:
        parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
        bare = inspect.Signature([inspect.Parameter(each.name, each.kind) for each in parameters])
        assert (function.__name__, str(bare)[1:-1]) in written


def test_the_readme_lists_every_page():
    assert [
        path for path in PAGES[1:] if f"({path.relative_to(ROOT).as_posix()})" not in page("README.md")
    ] == []


def test_every_view_and_column_is_documented(tmp_path):
    def names(connection):
        views = [name for name in sa.inspect(connection).get_view_names() if not name.startswith("ls_")]
        return {
            *views,
            *(column["name"] for view in views for column in sa.inspect(connection).get_columns(view)),
        }

    with closing(open_database(tmp_path / "results.db", create=True)) as database:
        assert unmentioned(database.read(names), page("docs/reference/views.md")) == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
