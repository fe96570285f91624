"""The manual's examples run, and it leaves no command, key or view out."""

import inspect
import re
import shlex
from contextlib import closing
from pathlib import Path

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
from limesweep.store.db.migrate import open_database

pytestmark = pytest.mark.usefixtures("reused_workers")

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
def few_samples(monkeypatch):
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


def run_examples(text, names, languages=("python", "sh")):
    """In the page's order. `bash` blocks need a server, and the cookbook's SQL has a test of its own."""
    examples = [(language, code) for language, code in FENCE.findall(text) if language in languages]
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, names)
        for line in re.findall("^limesweep .*", code, re.MULTILINE) if language == "sh" else ():
            command, may_fail, _ = line.partition("||")
            result = CliRunner().invoke(cli.limesweep, shlex.split(command, comments=True)[1:])
            assert result.exit_code in ((0, 1) if may_fail else (0,)), f"{line}\n{result.output}"


@pytest.mark.parametrize("name", ["README.md", "docs/background/converged.md", "docs/background/shapley.md"])
def test_an_example_prints_what_it_shows(folder, capsys, name):
    def words(text):
        return [float(word) if re.fullmatch(r"-?\d\.\d+", word) else word for word in text.split()]

    run_examples(page(name), {}, ["python"])
    [shown] = blocks(page(name), "text")
    assert words(capsys.readouterr().out) == pytest.approx(words(shown), abs=0.011)


def test_the_readme_s_commands_run(reader):
    run_examples(page("README.md"), reader, ["sh"])


@pytest.mark.parametrize(
    "name",
    [
        "tutorial",
        "how-to/procedure",
        "how-to/replace-lime",
        "how-to/serve",
        "how-to/methods",
        "how-to/studies",
        "reference/python",
        "reference/commands",
    ],
)
def test_examples_run(reader, name):
    run_examples(page(f"docs/{name}.md"), {"__name__": "__main__", **reader})


def test_the_examples_of_validating_run(folder, few_samples):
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
