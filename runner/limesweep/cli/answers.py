"""The commands that turn results into answers."""

from typing import TYPE_CHECKING

import click

from limesweep.cli.output import print_records
from limesweep.cli.stability_table import stability_lines

if TYPE_CHECKING:
    from limesweep.store.connection import Database


def print_closing_report(database: "Database", name: str, output_format: str) -> None:
    from limesweep.store.stability import stability_table
    from limesweep.store.sweeps import choose_sweep

    k = min(3, database.read(choose_sweep, name).longest_list)
    records = stability_table(database, name, k) if k else []
    for record in records:
        del record["pair_jaccards"]
    if output_format != "table":
        print_records(records, output_format)
    elif records:
        click.echo("\n".join(stability_lines(records)))


COMMANDS: list[click.Command] = []
