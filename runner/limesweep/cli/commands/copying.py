"""`copy`: moving sweeps between databases."""

import click

from limesweep.cli.endings import say
from limesweep.text import printable


@click.command()
@click.argument("source")
@click.argument("target")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--results-only", is_flag=True, help="Leave out the model, and training and background rows.")
@click.option("--trust", metavar="DIGEST", help="A study's digest, to get that of the part which is copied.")
def copy(source: str, target: str, names: tuple[str, ...], results_only: bool, trust: str | None) -> None:
    """Copy sweeps or studies to another database, finished or not.

    SOURCE and TARGET are SQLite files or Postgres URLs. Without a NAME, every sweep is copied.
    If a name is taken in TARGET, nothing is.

    \b
      limesweep copy host1.db all.db
      limesweep copy postgresql://me@server/lime paper.db paper --results-only
    """
    from limesweep.api import copying

    copied = copying.copy(source, target, names, results_only=results_only)
    for name in sorted(copied):
        click.echo(printable(f"{name}: copied"))
    if not results_only:
        for study, digest in copying.copied_digests(source, target, copied, trust).items():
            say(f"{study} runs code, so commands on the copy need: --trust {digest}")


COMMANDS = [copy]
