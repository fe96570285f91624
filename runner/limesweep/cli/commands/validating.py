"""The commands that put a finished sweep to use: `explain`, `faithfulness` and `check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limesweep.cli import options
from limesweep.cli.endings import say
from limesweep.cli.output.tables import print_records, print_rows
from limesweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = ("row_id", "row_key", "label", "prediction", "rank", "condition", "weight", "std_error", "settled")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.sweep_option
@click.option(
    "-k",
    type=click.IntRange(min=1),
    metavar="K",
    help="How many entries to keep for each row. [default: all]",
)
@options.where
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .csv, .json, .parquet or .xlsx file.",
)
@click.option("-j", "--jobs", default=-1, metavar="N", help="Threads. [default: all cores]")
@click.option("--id", metavar="COL", help="The column to show as row_key. [default: the spec's]")
@click.option("--header/--no-header", default=None, help="Whether FILE has one. [default: the spec's]")
@click.option("--encoding", metavar="NAME", help="FILE's, if it is not UTF-8. [default: the spec's]")
@click.option("--decimal", type=click.Choice([".", ","]), help="As data.decimal.")
@click.option("--day-first/--month-first", default=None, help="As data.day_first.")
@options.trust
@options.output_format
@options.db
def explain(
    file: Path,
    name: str | None,
    k: int | None,
    where: tuple[str, ...],
    output: Path | None,
    jobs: int,
    trust: str | None,
    output_format: str,
    db: str | None,
    **about_file: Any,
) -> None:
    """Explain the rows of a file with a sweep's model. Nothing is stored.

    It uses the one setting that --where leaves, else the setting in use, else the recommended one.

    \b
      limesweep explain applicants.csv -k 4 -o reasons.csv
    """
    from limesweep.api import validating
    from limesweep.cli.output.exports import exporter
    from limesweep.data.files.loading import RowsFile
    from limesweep.methods import method_of
    from limesweep.problem.reasons import COLUMNS
    from limesweep.running.trust import Permission

    export = exporter(output) if output else None
    if output and output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"{output} is the file to explain. Name another file for the explanations")
    database, sweep = options.opened_sweep(db, name)
    keys = json.loads(sweep.spec).get("data", {}) | {key: v for key, v in about_file.items() if v is not None}
    rows = RowsFile(file, keys)  # before the model's libraries are loaded, since reading takes most memory
    explainer = validating.explainer(database, sweep.name, where, Permission(trust=trust))
    dataset = rows.into(explainer.empty_dataset)
    if about_file["id"] and not any(dataset.row_keys):
        raise InputError(f"--id: {file.name} has no values in a column {about_file['id']!r}")
    columns = list(COLUMNS)
    if not export and output_format == "table":
        lacking = {"row_key": not any(dataset.row_keys), "label": sweep.task == "regression"}
        lacking |= dict.fromkeys(("std_error", "settled"), not method_of(explainer.setting).has_std_errors)
        columns = [column for column in _SHOWN if not lacking.get(column)]
    one_type = bool(output and output.suffix.lower() == ".parquet")
    chunks = (_rows(table[columns], one_type) for table in explainer.explain_in_parts(dataset, k, jobs))
    if export:
        say(f"Wrote {export(columns, chunks):,} entries for {len(dataset.rows):,} rows to {output}")
    else:
        print_rows(columns, chunks, output_format, number_format=".3g")


def _rows(table: "pd.DataFrame", one_type: bool) -> list[tuple[Any, ...]]:
    """With `one_type`, a column of values that holds categories holds its numbers as text too."""
    from limesweep.data.dataset import text_of

    cells = {name: column.to_numpy(object, na_value=None).tolist() for name, column in table.items()}
    if one_type and table["value"].dtype.kind != "f":
        cells["value"] = [None if value is None else text_of(value) for value in cells["value"]]
    return list(zip(*cells.values(), strict=True))


@click.command()
@options.sweep
@options.k
@options.where
@options.trust
@options.output_format
@options.db
def faithfulness(
    name: str | None,
    k: int | None,
    where: tuple[str, ...],
    trust: str | None,
    output_format: str,
    db: str | None,
) -> None:
    """Measure whether each setting's top features move the model more than random ones do.

    The result is stored, and a setting that is not above chance is never recommended.

    \b
      limesweep faithfulness -k 4 --where "method = converged"
    """
    from limesweep.api import validating
    from limesweep.cli.output.answer_text import print_faithfulness
    from limesweep.running.trust import Permission

    lines = validating.faithfulness(options.opened(db), name, k, where, Permission(trust=trust))
    print_faithfulness(lines, output_format)


@click.command()
@options.sweep
@options.k
@options.target
@options.where
@options.allow_wider
@options.jobs
@options.trust
@options.output_format
@options.db
def check(name: str | None, trust: str | None, output_format: str, db: str | None, **question: Any) -> None:
    """The gate for CI: is the setting in use stable, verified, and more faithful than chance?

    The status is 0 if so, and 1 if not. The result is stored for the report.

    \b
      limesweep check -k 4 --jaccard 0.95
    """
    from limesweep.api import validating
    from limesweep.running.trust import Permission

    result = validating.check(options.opened(db), name, permission=Permission(trust=trust), **question)
    if output_format != "table":
        print_records([result.columns()], output_format)
    click.echo(str(result), err=output_format != "table")
    if not result:
        click.get_current_context().exit(1)


COMMANDS = [explain, faithfulness, check]
