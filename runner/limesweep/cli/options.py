"""What several commands share: their options, opening a sweep, and showing its answer."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from limesweep.analysis import USUAL_TARGET
from limesweep.cli.endings import say
from limesweep.errors import LimesweepError
from limesweep.settings import FAST_ENGINE, EngineName

if TYPE_CHECKING:
    from limesweep.api.study import Study
    from limesweep.api.sweep import Sweep
    from limesweep.report.answer import Answer
    from limesweep.store.db.connection import Database

Command = Callable[..., Any]

db = click.option(
    "--db",
    metavar="PATH_OR_URL",
    help="A SQLite file or a Postgres URL. [default: LIMESWEEP_DB, else ./limesweep.db]",
)
sweep = click.argument("name", metavar="[SWEEP]", required=False)
sweep_or_study = click.argument("name", metavar="[SWEEP_OR_STUDY]", required=False)
sweep_option = click.option("--sweep", "name", metavar="SWEEP", help="Needed if the database holds several.")
spec = click.argument("spec", type=click.Path(path_type=Path))
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json", "markdown", "latex"]),
    default="table",
    show_default=True,
)
trust = click.option(
    "--trust", metavar="DIGEST", help="Load the stored pickle or function that has this digest."
)
k = click.option("-k", type=int, metavar="K", help="How many top features to compare. [default: 3]")
jaccard = click.option(
    "--jaccard", default=USUAL_TARGET, show_default=True, help="The mean Jaccard to reach."
)
allow_wider = click.option(
    "--allow-wider", is_flag=True, help="Also accept kernels wider than lime's default."
)
where = click.option(
    "--where", metavar="EXPR", multiple=True, help="COLUMN OP VALUE. Repeat it for conditions that all hold."
)
output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .csv, .json, .parquet or .xlsx file.",
)
jobs = click.option("-j", "--jobs", type=int, metavar="N", help="Worker processes. [default: all cores]")


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


def _show_log(ctx: click.Context, _option: click.Parameter, wanted: bool) -> None:
    logger = logging.getLogger("limesweep")
    if wanted and not any(isinstance(handler, _Say) for handler in logger.handlers):
        handler, level = _Say(), logger.level
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        ctx.find_root().call_on_close(lambda: logger.removeHandler(handler))
        ctx.find_root().call_on_close(lambda: logger.setLevel(level))


verbose = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_show_log,
    help="Say what is done and why, and show what the model prints.",
)


def run_options(command: Command) -> Command:
    """Give `command` the options that say who does the jobs: -j, --engine and --scheduler."""
    for option in (
        click.option("--scheduler", metavar="ADDR", help="Run the batches on this Dask cluster."),
        click.option(
            "--engine", type=click.Choice(get_args(EngineName)), default=FAST_ENGINE, show_default=True
        ),
        jobs,
    ):
        command = option(command)
    return command


def opened(location: str | None) -> "Database":
    """The database at `location`, which stays open until the command ends."""
    from limesweep.store.db.migrate import open_database

    database = open_database(location, create=False)
    click.get_current_context().call_on_close(database.close)
    return database


def opened_sweep(database: "Database", name: str | None) -> "Sweep[Answer]":
    """The sweep called `name`, or the only one in `database`. It gives answers, and so needs no pandas."""
    from limesweep.api.sweep import Sweep
    from limesweep.store.sweeps import choose_sweep

    return Sweep(database, database.read(choose_sweep, name).name, lambda answer: answer)


def opened_sweep_or_study(database: "Database", name: str | None) -> "Sweep[Answer] | Study[Answer]":
    """The sweep or the study called `name`, or the only one in `database`."""
    from limesweep.api.study import Study
    from limesweep.store.sweeps import choose_study

    if study := database.read(choose_study, name):
        return Study(database, study, lambda answer: answer)
    return opened_sweep(database, name)


def show(answer: "Answer", output_format: str, *, long: bool = False) -> None:
    """Print an answer, and end the command with status 1 if it has failed.

    Args:
        answer: The answer.
        output_format: The value of --format.
        long: Whether every setting was asked for.
    """
    from limesweep.cli.output.terminal import print_answer

    print_answer(answer, output_format, long=long)
    if answer.verdict.error:
        raise LimesweepError(answer.verdict.error)
    if answer.passed is False:
        click.get_current_context().exit(1)
