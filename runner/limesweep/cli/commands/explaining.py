"""`explain`: the reasons for the rows of a new file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limesweep.cli import file_options, options
from limesweep.cli.endings import say
from limesweep.cli.output.formats import DOCUMENT_FORMATS, print_rows
from limesweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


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
@options.output
@click.option("-j", "--jobs", default=-1, metavar="N", help="Threads. [default: all cores]")
@click.option("--id", metavar="COL", help="The column to show as row_key. [default: the spec's]")
@file_options.about_file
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
    from limesweep.cli.output.exports import exporter
    from limesweep.data.files.loading import NO_LINE_NUMBERS, RowsFile
    from limesweep.methods import method_of
    from limesweep.problem.reasons import COLUMNS
    from limesweep.store.sweeps import choose_sweep

    export = exporter(output) if output else None
    if output and output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"{output} is the file to explain. Name another file for the explanations")
    database = options.opened(db)
    sweep = database.read(choose_sweep, name)
    keys = json.loads(sweep.spec).get("data", {})
    keys |= NO_LINE_NUMBERS  # the training file's lines are not this one's
    keys |= file_options.given_keys(about_file)
    rows = RowsFile(file, keys)  # before the model's libraries are loaded, since reading takes most memory
    explainer = options.opened_sweep(database, sweep.name).explainer(where, trust=trust)
    dataset = rows.into(explainer.empty_dataset)
    if about_file["id"] and not any(dataset.row_keys):
        raise InputError(f"--id: {file.name} has no values in a column {about_file['id']!r}")
    columns = list(COLUMNS)
    if not export and output_format in ("table", *DOCUMENT_FORMATS):
        columns = ["row_id"]
        if any(dataset.row_keys):
            columns.append("row_key")
        if sweep.task == "classification":
            columns.append("label")
        columns += ["prediction", "rank", "condition", "weight"]
        if method_of(explainer.setting).has_std_errors:
            columns += ["std_error", "settled"]
    as_chunk = _arrow_table if output and output.suffix.lower() == ".parquet" else _rows
    chunks = (as_chunk(table[columns]) for table in explainer.explain_in_parts(dataset, k, jobs))
    if export:
        say(f"Wrote {export(columns, chunks):,} entries for {len(dataset.rows):,} rows to {output}")
    else:
        print_rows(columns, chunks, output_format, number_format=".3g")


def _rows(table: "pd.DataFrame") -> list[tuple[Any, ...]]:
    cells = (column.to_numpy(object, na_value=None).tolist() for _, column in table.items())
    return list(zip(*cells, strict=True))


def _arrow_table(table: "pd.DataFrame") -> Any:
    """The table with one type for each column. Numbers that share `value` with categories become text."""
    import pyarrow as pa

    from limesweep.data.dataset import text_of

    if table["value"].dtype.kind != "f":
        table = table.assign(value=table["value"].map(text_of, na_action="ignore"))
    texts = dict.fromkeys(table.select_dtypes("category"), object)  # only the longest parts have these
    return pa.Table.from_pandas(table.astype(texts), preserve_index=False, nthreads=1)


COMMANDS = [explain]
