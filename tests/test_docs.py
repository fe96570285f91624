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
from limesweep.spec import schema as spec
from limesweep.store.db.migrate import open_database

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def unmentioned(names, text):
    quoted = " ".join(re.findall(r"`([^`\n]+)`", text))
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", quoted)]


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """What the examples assume: bank.csv in the working folder, and a model with its data."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.integers(18, 60, 300), "job": pd.Categorical(rng.choice(["a", "b"], 300))}
    )
    table[["balance", "duration", "calls", "loans"]] = rng.normal(size=(300, 4))
    target = table.balance * 3 + table.duration * 2 + table.age / 10 + rng.normal(size=300) > 4
    table.assign(y=target).to_csv("bank.csv", index=False)
    model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(table[:200], target[:200])
    return {"model": model, "X_train": table[:200], "X_test": table[200:]}


def run_examples(text, names):
    """Shell examples in `bash` blocks need a cluster, and the cookbook's SQL has a test of its own."""
    for code in blocks(text, "python"):
        exec(code, names)
    for line in "".join(blocks(text, "sh")).splitlines():
        if line.startswith("limesweep "):
            command, may_fail, _ = line.partition("||")
            result = CliRunner().invoke(cli.limesweep, shlex.split(command, comments=True)[1:])
            assert result.exit_code in ((0, 1) if may_fail else (0,)), f"{line}\n{result.output}"


@pytest.mark.parametrize(
    "name",
    ["README.md", "docs/how-to/procedure.md", "docs/reference/python.md", "docs/reference/commands.md"],
)
def test_examples_run(reader, name):
    assert blocks(page(name), "python") or blocks(page(name), "sh")
    run_examples(page(name), reader)


def test_the_examples_of_answers_run(reader):
    grid = {"kernel_multiplier": [0.1, 1], "num_samples": 5000}
    keys = [f"customer-{1000 + number}" for number in range(50)]
    sweep = limesweep.run(
        reader["model"], reader["X_train"], reader["X_test"][:50], grid=grid, row_keys=keys, jobs=1
    )
    run_examples(page("docs/reference/answers.md").replace("-j 4", "-j 1"), {"sweep": sweep})
    assert Path("report.html").exists()


def test_the_example_of_a_spec_enqueues(reader):
    Path("sweep.toml").write_text(blocks(page("docs/reference/spec.md"), "toml")[0])
    assert "5400 new jobs" in invoke("enqueue", "sweep.toml").stdout


def test_every_command_and_option_is_documented():
    commands = cli.limesweep.commands
    options = {
        flag for each in commands.values() for option in each.params for flag in option.opts if flag[0] == "-"
    }
    assert unmentioned([*commands, *options], page("docs/reference/commands.md")) == []


def test_every_key_of_the_spec_is_documented():
    tables = [each for each in vars(spec).values() if inspect.isclass(each) and issubclass(each, BaseModel)]
    keys = {key for table in tables for key in table.model_fields} - {"name"}
    assert len(keys) > 30
    assert unmentioned(keys, page("docs/reference/spec.md")) == []


def test_the_python_api_is_documented():
    methods = [name for kind in (limesweep.Sweep, limesweep.Results) for name in vars(kind) if name[0] != "_"]
    names = [*limesweep.__all__, *methods, *inspect.signature(limesweep.run).parameters]
    assert unmentioned(names, page("docs/reference/python.md")) == []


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
