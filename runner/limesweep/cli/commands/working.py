"""The commands that change a database or run a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limesweep.cli import options
from limesweep.cli.endings import say
from limesweep.errors import InputError, JobsFailedError, LimesweepError
from limesweep.text import listed, printable

if TYPE_CHECKING:
    from limesweep.running.enqueue_all import AllEnqueued


@click.command()
@options.spec
@options.run_options
@options.trust
@options.output_format
@options.db
def run(spec: Path, trust: str | None, output_format: str, db: str | None, **run_options: Any) -> None:
    """Enqueue a spec's jobs, do them, and print the stability table.

    Run it again to resume, or after adding settings, seeds, rows, data sets or models to the spec.

    \b
      limesweep run sweep.toml -j 4
    """
    from limesweep.api.launching import launch, read_requests

    stored = []

    def announce(enqueued: "AllEnqueued") -> None:
        say(_news(enqueued))
        _say_the_rest(enqueued)
        if enqueued.assignments:
            stored.append(enqueued)

    failure = None
    try:
        launch(lambda: read_requests(spec), db, trust=trust, on_enqueued=announce, **run_options)
    except JobsFailedError as error:
        failure = error  # the other jobs' table is still worth seeing
    for enqueued in stored:
        if enqueued.is_study:
            from limesweep.api.study import Study

            answer = Study(options.opened(db), enqueued.name, lambda answer: answer).report()
        else:
            answer = options.opened_sweep(options.opened(db), enqueued.name).stability(verdict=True)
        options.show(answer, output_format)
    if failure:
        raise failure


@click.command()
@options.spec
@options.jobs
@options.trust
@options.db
def enqueue(spec: Path, jobs: int | None, trust: str | None, db: str | None) -> None:
    """Enqueue a spec's jobs for `work`, and say how many are new.

    \b
      limesweep enqueue sweep.toml --db postgresql://me@server/lime
    """
    from limesweep.api.launching import enqueue_requests, read_requests
    from limesweep.api.working import raise_failures

    requests = read_requests(spec)
    _, enqueued = enqueue_requests(requests, db, jobs, progress=True, trust=trust)
    click.echo(printable(_news(enqueued)))
    _say_the_rest(enqueued)
    raise_failures(enqueued.failures, len(requests.sweeps))


@click.command()
@options.sweep_or_study
@click.option("--all", "everything", is_flag=True, help="Do the jobs of every sweep in the database.")
@options.run_options
@options.trust
@options.db
def work(name: str | None, everything: bool, trust: str | None, db: str | None, **run_options: Any) -> None:
    """Do the remaining jobs of a sweep or a study, from the database alone.

    Any number of hosts may work on one Postgres database.

    \b
      limesweep work --db postgresql://me@server/lime
    """
    if everything and name is not None:
        raise click.UsageError("Give a name or --all, and not both.")
    database = options.opened(db)
    if everything:
        from limesweep.api.working import work_on_many
        from limesweep.store.sweeps import all_sweeps

        name = "all sweeps"
        work_on_many(database, name, lambda: database.read(all_sweeps), trust, progress=True, **run_options)
    else:
        chosen = options.opened_sweep_or_study(database, name)
        chosen.work(trust=trust, **run_options)
        name = chosen.name
    say(f"{name}: complete")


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
@options.sweep_or_study
@options.db
def retry(name: str | None, db: str | None) -> None:
    """Requeue the failed jobs of a sweep or a study, for `run` or `work`.

    \b
      limesweep retry && limesweep work
    """
    chosen = options.opened_sweep_or_study(options.opened(db), name)
    click.echo(printable(f"{chosen.name}: {chosen.retry():,} failed jobs requeued"))


@click.command()
@click.argument("name", metavar="SWEEP_OR_STUDY")
@click.option("--yes", is_flag=True, help="Don't ask.")
@options.db
def delete(name: str, yes: bool, db: str | None) -> None:
    """Remove a sweep or a study, with its results, data and models.

    \b
      limesweep delete bank --yes
    """
    from limesweep.api.study import Study
    from limesweep.report.phrases import counted

    chosen = options.opened_sweep_or_study(options.opened(db), name)
    what = f"sweep {name!r}"
    if isinstance(chosen, Study):
        what = f"study {name!r}, its {counted(len(chosen.sweeps), 'sweep')}"
    try:
        confirmed = yes or click.confirm(f"Delete {what} and all of its results?", err=True)
    except click.Abort:
        raise InputError("nothing was deleted. Add --yes to delete without being asked") from None
    if not confirmed:
        raise LimesweepError("nothing was deleted")
    chosen.delete()
    click.echo(printable(f"{name}: deleted"))


def _news(enqueued: "AllEnqueued") -> str:
    from limesweep.report.phrases import counted

    sweeps = f" in {counted(len(enqueued.assignments), 'sweep')}" if enqueued.is_study else ""
    return f"{enqueued.name}: {enqueued.new_jobs} new jobs{sweeps}"


def _say_the_rest(enqueued: "AllEnqueued") -> None:
    from limesweep.report.scores import score_lines

    for line in score_lines(each.sweep for each in enqueued.assignments):
        say(line)
    if enqueued.failures:
        say(f"Warning: {listed(sorted(enqueued.failures), 3)} could not be enqueued. The causes come last.")
    if enqueued.unasked:
        say(
            f"The study also has {listed(enqueued.unasked, 3)}, which the spec doesn't ask for. See `delete`."
        )
    if enqueued.digest:
        subject = "Its models or methods run" if enqueued.is_study else "Its model or a method runs"
        say(f"{subject} code, so other commands need: --trust {enqueued.digest}")


COMMANDS = [run, enqueue, work, verify, retry, delete]
