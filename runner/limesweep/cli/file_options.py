"""The options that say how a data file is read. Each stands for the key of [data] with its name."""

from typing import Any

import click

from limesweep.cli.options import Command

_LINE = click.IntRange(min=1)
_OPTIONS = (
    click.option("--header/--no-header", default=None, help="Without one, the columns are c0, c1, ..."),
    click.option("--header-line", type=_LINE, metavar="N", help="The line that names the columns, from 1."),
    click.option("--first-data-line", type=_LINE, metavar="N", help="The line of the first row, from 1."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet."),
    click.option("--encoding", metavar="NAME", help="The encoding, such as cp1252, if it is not UTF-8."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--day-first/--month-first", default=None, help="The order of day and month in dates."),
    click.option("--dates", multiple=True, metavar="COL", help="A column whose numbers are dates."),
)


def about_file(command: Command) -> Command:
    """Give `command` the options."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given_keys(values: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of [data] that the options' `values` set."""
    from limesweep.errors import InputError
    from limesweep.spec.schema import text_encoding

    if values["encoding"] is not None:
        try:
            text_encoding(values["encoding"])
        except ValueError as error:
            raise InputError(f"--encoding {error}.") from None
    values = values | {"dates": list(values["dates"]) or None}
    if values["header_line"] and values["header"] is None:
        values["header"] = True
    return {key: value for key, value in values.items() if value is not None}
