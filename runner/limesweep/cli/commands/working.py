"""The commands that change a database or run a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limesweep.cli import options
from limesweep.cli.endings import say
from limesweep.errors import InputError, JobsFailedError, LimesweepError
from limesweep.text import printable

if TYPE_CHECKING:
    from limesweep.running.enqueue import Enqueued


@click.command()
@options.spec
@options.run_options
@options.trust
@options.output_format
@options.db
def run(spec: Path, trust: str | None, output_format: str, db: str | None, **run_options: Any) -> None:
    """Enqueue a spec's jobs, do them, and print the stability table.

    Run it again to resume, or after adding settings, seeds or rows to the spec.

    \b
      limesweep run sweep.toml -j 4
    """
    from limesweep.api.launching import launch, read_request

    names = []

    def announce(enqueued: "Enqueued") -> None:
        say(_news(enqueued))
        _say_digest(enqueued)
        names.append(enqueued.sweep.name)

    failure = None
    try:
        launch(lambda: read_request(spec), db, trust=trust, on_enqueued=announce, **run_options)
    except JobsFailedError as error:
        failure = error  # the other jobs' table is still worth seeing
    sweep = options.opened_sweep(options.opened(db), names[0])
    options.show(sweep.stability(verdict=True), output_format)
    if failure:
        raise failure


@click.command()
@options.spec
@options.trust
@options.db
def enqueue(spec: Path, trust: str | None, db: str | None) -> None:
    """Enqueue a spec's jobs for `work`, and say how many are new.

    \b
      limesweep enqueue sweep.toml --db postgresql://me@server/lime
    """
    from limesweep.api.launching import enqueue_request, read_request

    enqueued = enqueue_request(read_request(spec), db, trust)
    click.echo(printable(_news(enqueued)))
    _say_digest(enqueued)


@click.command()
@options.sweep
@options.run_options
@options.trust
@options.db
def work(name: str | None, trust: str | None, db: str | None, **run_options: Any) -> None:
    """Do a sweep's remaining jobs, from the database alone.

    Any number of hosts may work on one Postgres database.

    \b
      limesweep work --db postgresql://me@server/lime
    """
    sweep = options.opened_sweep(options.opened(db), name)
    sweep.work(trust=trust, **run_options)
    say(f"{sweep.name}: complete")


@click.command()
@options.sweep
@click.option("-n", "count", default=50, show_default=True, help="How many explanations to recompute.")
@options.jobs
@options.trust
@options.output_format
@options.db
def verify(
    name: str | None, count: int, jobs: int | None, trust: str | None, output_format: str, db: str | None
) -> None:
    """Recompute stored explanations (lime's with stock lime), and compare.

    Lists those that differ, and then exits with status 1.

    \b
      limesweep verify -n 200
    """
    sweep = options.opened_sweep(options.opened(db), name)
    options.show(sweep.verify(count, jobs=jobs, trust=trust), output_format)


@click.command()
@options.sweep
@options.db
def retry(name: str | None, db: str | None) -> None:
    """Requeue a sweep's failed jobs, for `run` or `work`.

    \b
      limesweep retry && limesweep work
    """
    sweep = options.opened_sweep(options.opened(db), name)
    click.echo(printable(f"{sweep.name}: {sweep.retry():,} failed jobs requeued"))


@click.command()
@click.argument("name", metavar="SWEEP")
@click.option("--yes", is_flag=True, help="Don't ask.")
@options.db
def delete(name: str, yes: bool, db: str | None) -> None:
    """Remove a sweep, with its results, data and model.

    \b
      limesweep delete bank --yes
    """
    sweep = options.opened_sweep(options.opened(db), name)
    try:
        confirmed = yes or click.confirm(f"Delete sweep {name!r} and all of its results?", err=True)
    except click.Abort:
        raise InputError("nothing was deleted. Add --yes to delete without being asked") from None
    if not confirmed:
        raise LimesweepError("nothing was deleted")
    sweep.delete()
    click.echo(printable(f"{name}: deleted"))


def _say_digest(enqueued: "Enqueued") -> None:
    if enqueued.digest:
        say(f"Its model or a method runs code, so other commands need: --trust {enqueued.digest}")


def _news(enqueued: "Enqueued") -> str:
    return f"{enqueued.sweep.name}: {enqueued.new_jobs} new jobs"


COMMANDS = [run, enqueue, work, verify, retry, delete]
