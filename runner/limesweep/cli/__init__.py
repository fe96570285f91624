"""The `limesweep` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import gc
import io
import sys

import click

from limesweep.cli import options
from limesweep.cli.commands import answers, copying, explaining, reading, starting, working
from limesweep.cli.endings import HandlingGroup


@click.group(cls=HandlingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="limesweep")
@options.verbose
def limesweep() -> None:
    """Find out whether LIME explanations change from run to run, and get ones that don't.

    \b
      limesweep init data.csv --target y
      limesweep run sweep.toml
      limesweep report --html report.html
      limesweep explain new_rows.csv -k 4
    """


for module in (starting, working, reading, answers, explaining, copying):
    for command in module.COMMANDS:
        limesweep.add_command(options.verbose(command))


def main() -> None:
    """Run the command line, as the program."""
    # The libraries' millions of long-lived objects would be scanned over and over: at start-up and at exit.
    gc.set_threshold(500_000, 10, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets every character. A terminal gets escapes for those that it cannot show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        limesweep(prog_name="limesweep")
    finally:
        gc.freeze()
