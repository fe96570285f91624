"""`status` and `sql`."""

from pathlib import Path

import click

from limesweep.cli import options
from limesweep.cli.endings import say
from limesweep.cli.output.formats import print_rows


@click.command()
@options.sweep_or_study
@options.output_format
@options.db
def status(name: str | None, output_format: str, db: str | None) -> None:
    """Count each sweep's jobs by state, or a study's, with the rate and the time left.

    \b
      limesweep status --format json
    """
    from limesweep.report.answers.status import status_answer

    options.show(status_answer(options.opened(db), name), output_format)


@click.command()
@click.argument("query")
@options.output
@options.output_format
@options.db
def sql(query: str, output: Path | None, output_format: str, db: str | None) -> None:
    """Run a read-only query.

    \b
      limesweep sql "SELECT * FROM setting_stability WHERE k = 3"
      limesweep sql "SELECT * FROM rankings" -o rankings.parquet
    """
    from limesweep.cli.output.exports import exporter
    from limesweep.store.db.user_sql import stream_query

    export = exporter(output) if output else None
    with stream_query(options.opened(db), query) as (columns, chunks):
        if export:
            say(f"Wrote {export(columns, chunks):,} rows to {output}")
        else:
            print_rows(columns, chunks, output_format)


COMMANDS = [status, sql]
