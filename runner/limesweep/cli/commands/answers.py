"""The commands that answer a question about a sweep. Each hands its options to a method of `Sweep`."""

from pathlib import Path
from typing import Any

import click

from limesweep.analysis import USUAL_MISLED, USUAL_NUDGE
from limesweep.cli import options
from limesweep.cli.endings import say
from limesweep.errors import InputError
from limesweep.text import listed

_r2 = click.option("--r2", type=float, metavar="X", help="Also ask for a mean R² of at least X.")
_misled = click.option(
    "--misled", default=USUAL_MISLED, show_default=True, help="The largest share of rows that may be misled."
)
_html = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a self-contained report to this file.",
)
_measure = click.option("--measure", metavar="NAME", help="Also show this measure of pair_agreement.")
_title = click.option("--title", metavar="TEXT", help="The heading of the --html file.")


@click.command()
@options.sweep_or_study
@options.k
@options.where
@click.option(
    "--by",
    metavar="COL",
    multiple=True,
    help="Split the rows by this column. Numbers go by quartile. Repeat it to cross columns.",
)
@click.option("--all-settings", is_flag=True, help="With --by or a large study, show every setting.")
@_measure
@_html
@_title
@options.jaccard
@_r2
@_misled
@options.allow_wider
@options.output_format
@options.db
def report(
    name: str | None,
    by: tuple[str, ...],
    r2: float | None,
    all_settings: bool,
    html: Path | None,
    title: str | None,
    output_format: str,
    db: str | None,
    **arguments: Any,
) -> None:
    """Show how stable each setting is, for all rows or any slice.

    Slice by options, by features, or by target, prediction, predicted_class or margin.
    A study has a row for each data set, model and setting, pooled over the model seeds.

    \b
      limesweep report --where "age < 30" --by job
      limesweep report -k 5 --html report.html
    """
    from limesweep.api.study import Study

    _check_title(html, title)
    asked = options.opened_sweep_or_study(options.opened(db), name)
    if not isinstance(asked, Study):
        answer = asked.stability(by=by, r2=r2, verdict=True, html=html, title=title, **arguments)
    elif by or r2 is not None:
        names = listed([sweep.name for sweep in asked.sweeps])
        raise InputError(
            f"{asked.name!r} is a study, and {'--by' if by else '--r2'} takes one of its sweeps: {names}"
        )
    else:
        answer = asked.report(html=html, title=title, **arguments)
    if html:
        say(f"Wrote {html}")
    options.show(answer, output_format, long=all_settings)


@click.command()
@click.argument("row")
@options.sweep_option
@options.k
@options.where
@options.output_format
@options.db
def inspect(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """Show one row's features across seeds, and why they move, beside its what-ifs.

    ROW is a row_id, else a row_key. Under each setting it is stable, noisy, tied, starved or empty.

    \b
      limesweep inspect 17 --where "kernel_multiplier = 1"
    """
    sweep = options.opened_sweep(options.opened(db), name)
    options.show(sweep.inspect(**arguments), output_format)


@click.command()
@options.sweep
@options.k
@options.jaccard
@_r2
@_misled
@options.allow_wider
@options.where
@options.output_format
@options.db
def recommend(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """Name the cheapest setting that is stable, with the Python to paste.

    Its whole 95% interval must reach the target, and those that mislead few rows come first.
    If no setting qualifies, the status is 1.

    \b
      limesweep recommend -k 3 --jaccard 0.8
    """
    sweep = options.opened_sweep(options.opened(db), name)
    options.show(sweep.recommend(**arguments), output_format)


@click.command()
@options.sweep
@options.k
@options.jaccard
@options.run_options
@options.trust
@options.output_format
@options.db
def locate(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """Add widths until the one at which stability collapses is known to 5%.

    The new widths are ordinary jobs of the sweep. If no widths cross the target, the status is 1.

    \b
      limesweep locate --jaccard 0.8 -j 4
    """
    sweep = options.opened_sweep(options.opened(db), name)
    options.show(sweep.locate(**arguments), output_format)


@click.command()
@click.argument("a")
@click.argument("b")
@options.k
@options.where
@click.option("--rows", is_flag=True, help="List the rows that changed, with both lists.")
@_measure
@click.option("--max-changed", type=float, metavar="X", help="Exit with 1 if a larger share of rows changed.")
@_html
@_title
@options.output_format
@options.db
def compare(
    a: str, b: str, html: Path | None, title: str | None, output_format: str, db: str | None, **arguments: Any
) -> None:
    """Show whose reasons differ between two sweeps, beyond what seeds explain.

    Rows are matched by row_key, else by row_id, and features by name. --where chooses in sweep A.
    A reason whose sign reverses has changed.

    \b
      limesweep compare champion challenger --rows
    """
    _check_title(html, title)
    database = options.opened(db)
    sweep, other = options.opened_sweep(database, a), options.opened_sweep(database, b)
    answer = sweep.compare(other, html=html, title=title, **arguments)
    if html:
        say(f"Wrote {html}")
    options.show(answer, output_format)


@click.command()
@options.sweep
@options.k
@options.where
@options.output_format
@options.db
def agreement(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """Show how far each two settings or methods agree, between different seeds.

    For a study, it has the rows of each of its sweeps.

    \b
      limesweep agreement -k 5 --where "age < 30"
    """
    asked = options.opened_sweep_or_study(options.opened(db), name)
    options.show(asked.agreement(**arguments), output_format)


@click.command()
@options.sweep
@options.k
@options.where
@_misled
@options.trust
@options.output_format
@options.db
def faithfulness(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """Measure how many rows each setting misleads, and whether its reasons beat random ones.

    The result is stored, and a setting that is not above chance is never recommended.

    \b
      limesweep faithfulness -k 4 --where "method = converged"
    """
    sweep = options.opened_sweep(options.opened(db), name)
    options.show(sweep.faithfulness(**arguments), output_format)


@click.command()
@options.sweep
@options.k
@options.where
@click.option(
    "--nudge", default=USUAL_NUDGE, show_default=True, help="The noise on a row, in standard deviations."
)
@click.option(
    "--rows", type=int, metavar="N", help="Rows to measure. [default: 100, or 20 for sampled shapley]"
)
@options.jobs
@options.trust
@options.output_format
@options.db
def robustness(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """Measure what moves the reasons most: the seed, a nudge, other training rows or a refit.

    The result is stored for the report, and the same command resumes after an interruption.
    For a study, it has the rows of each of its sweeps.

    \b
      limesweep robustness -k 4 --where "method = converged"
    """
    asked = options.opened_sweep_or_study(options.opened(db), name)
    options.show(asked.robustness(**arguments), output_format)


@click.command()
@options.sweep
@options.k
@options.jaccard
@options.where
@_misled
@options.allow_wider
@options.jobs
@options.trust
@options.output_format
@options.db
def check(name: str | None, output_format: str, db: str | None, **arguments: Any) -> None:
    """The gate for CI: is the setting in use stable, verified and faithful?

    It is faithful if it beats chance and misleads few rows. The status is 0 if all hold, and 1 if not.
    The result is stored for the report.

    \b
      limesweep check -k 4 --jaccard 0.95
    """
    sweep = options.opened_sweep(options.opened(db), name)
    options.show(sweep.check(**arguments), output_format)


def _check_title(html: Path | None, title: str | None) -> None:
    if title is not None and not html:
        raise InputError("--title is the heading of an HTML report, so it needs --html FILE")


COMMANDS = [report, inspect, recommend, locate, compare, agreement, faithfulness, robustness, check]
