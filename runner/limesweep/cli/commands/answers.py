"""The commands that turn results into answers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limesweep.cli import options
from limesweep.cli.endings import say
from limesweep.cli.output.tables import print_records
from limesweep.errors import InputError, LimesweepError

if TYPE_CHECKING:
    from limesweep.store.db.connection import Database

_r2 = click.option("--r2", type=float, metavar="X", help="Also ask for a mean R² of at least X.")
_html = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a self-contained report to this file.",
)
_title = click.option("--title", metavar="TEXT", help="The heading of the --html file.")


@click.command()
@options.sweep
@options.k
@options.where
@click.option(
    "--by",
    metavar="COL",
    multiple=True,
    help="Split the rows by this column. Numbers go by quartile. Repeat it to cross columns.",
)
@click.option("--all-settings", is_flag=True, help="With --by, show the groups of every setting, not of one.")
@click.option("--measure", metavar="NAME", help="Also show this measure of pair_agreement.")
@_html
@_title
@options.target
@_r2
@options.allow_wider
@options.output_format
@options.db
def report(
    name: str | None,
    html: Path | None,
    title: str | None,
    all_settings: bool,
    output_format: str,
    db: str | None,
    **question: Any,
) -> None:
    """Show how stable each setting is, for all rows or any slice.

    Slice by options, by features, or by target, prediction, predicted_class or margin.

    \b
      limesweep report --where "age < 30" --by job
      limesweep report -k 5 --html report.html
    """
    from limesweep.analysis.stability import StabilityReport
    from limesweep.cli.output.answer_text import print_report

    _check_title(html, title)
    answer = StabilityReport(options.opened(db), name, **question)
    if html:
        from limesweep.report.html import write_html

        write_html(answer, html, title)
        say(f"Wrote {html}")
    print_report(
        answer, output_format, all_settings=all_settings or len(answer.slice.by_rows) < len({*question["by"]})
    )


@click.command()
@click.argument("row")
@options.sweep_option
@options.k
@options.where
@options.output_format
@options.db
def inspect(
    row: str, name: str | None, k: int | None, where: tuple[str, ...], output_format: str, db: str | None
) -> None:
    """Show one row's features across seeds, and why they move.

    ROW is a row_id, else a row_key. Under each setting it is stable, noisy, tied, starved or empty.

    \b
      limesweep inspect 17 --where "kernel_multiplier = 1"
    """
    from limesweep.analysis.inspection import inspect_row
    from limesweep.cli.output.answer_text import print_inspection

    print_inspection(inspect_row(options.opened(db), name, row, k, where), output_format)


@click.command()
@options.sweep
@options.k
@options.target
@_r2
@options.allow_wider
@options.where
@options.output_format
@options.db
def recommend(name: str | None, output_format: str, db: str | None, **question: Any) -> None:
    """Name the cheapest setting that is stable, with the Python to paste.

    Its whole 95% interval must reach the target. If no setting qualifies, the status is 1.

    \b
      limesweep recommend -k 3 --jaccard 0.8
    """
    from limesweep.analysis.stability import StabilityReport
    from limesweep.report import recommendation

    answer = recommendation.recommend(StabilityReport(options.opened(db), name, **question))
    if output_format != "table":
        rows = [answer.setting] if answer.setting else []
        print_records(rows, output_format, recommendation.RECOMMENDATION_COLUMNS)
    click.echo(str(answer), err=output_format != "table")
    if not answer:
        click.get_current_context().exit(1)


@click.command()
@options.sweep
@options.k
@options.target
@options.run_options
@options.trust
@options.output_format
@options.db
def locate(
    name: str | None,
    k: int | None,
    target: float,
    trust: str | None,
    output_format: str,
    db: str | None,
    **run_options: Any,
) -> None:
    """Add widths until the one at which stability collapses is known to 5%.

    The new widths are ordinary jobs of the sweep. If no widths cross the target, the status is 1.

    \b
      limesweep locate --jaccard 0.8 -j 4
    """
    from limesweep.api import actions
    from limesweep.cli.output.answer_text import print_brackets
    from limesweep.running.trust import Permission

    found = actions.locate(
        options.opened(db), name, k, target, Permission(trust=trust), actions.RunOptions(**run_options)
    )
    print_brackets(found, output_format)
    if all(bracket.ends is None for bracket in found):
        raise LimesweepError(
            f"the mean Jaccard crosses {target:g} between no two measured widths. "
            "Add narrower or wider ones to the grid, or change --jaccard"
        )


@click.command()
@click.argument("a")
@click.argument("b")
@options.k
@options.where
@click.option("--rows", is_flag=True, help="List the rows that changed, with both lists.")
@_html
@_title
@options.output_format
@options.db
def compare(
    a: str,
    b: str,
    k: int | None,
    where: tuple[str, ...],
    rows: bool,
    html: Path | None,
    title: str | None,
    output_format: str,
    db: str | None,
) -> None:
    """Show whose reasons differ between two sweeps, beyond what seeds explain.

    Rows are matched by row_key, else by row_id, and features by name. --where chooses in sweep A.

    \b
      limesweep compare champion challenger --rows
    """
    from limesweep.analysis.comparison import Comparison
    from limesweep.cli.output.answer_text import print_comparison

    _check_title(html, title)
    database = options.opened(db)
    comparison = Comparison((database, a), (database, b), k, where)
    if html:
        from limesweep.report.html import write_comparison

        write_comparison(comparison, html, title)
        say(f"Wrote {html}")
    print_comparison(comparison, output_format, rows=rows)


def _check_title(html: Path | None, title: str | None) -> None:
    if title is not None and not html:
        raise InputError("--title is the heading of an HTML report, so it needs --html FILE")


def print_closing_report(database: "Database", name: str, output_format: str) -> None:
    from limesweep.analysis.stability import StabilityReport
    from limesweep.cli.output.answer_text import print_report

    print_report(StabilityReport(database, name), output_format)


COMMANDS = [report, inspect, recommend, locate, compare]
