"""Kills sweeps and studies at random moments, and compares each finished one with an undisturbed run."""

import hashlib
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import click
import psutil

from commands import Command, counts, wait_until
from limesweep.store.db.migrate import open_database
from limesweep.store.db.user_sql import stream_query
from postgres_server import PostgresServer

SPEC = """
[data]
builtin = "synthetic"
[grid]
{grid}
[repeat]
seeds = 10
rows = {rows}
seeding = "{seeding}"
"""
LIME = "kernel_multiplier = [0.25, 0.5, 1, 2, 4]\nnum_samples = [300, 1000]"
BOTH = 'method = ["lime", "converged"]\nkernel_multiplier = [0.5, 1]\nnum_samples = 300\nmax_samples = 16384'
STUDY = """
[[data]]
builtin = "wine"
[[data]]
builtin = "synthetic"
[[model]]
params = {subsample = 0.8, subsample_freq = 1}
seeds = 2
[[model]]
estimator = "sklearn.linear_model.LogisticRegression"
standardize = true
[grid]
kernel_multiplier = [0.5, 1, 2]
num_samples = [300, 1000]
[repeat]
rows = 300
"""
SPECS = {
    "study": STUDY,
    "converged": SPEC.format(grid=BOTH, rows=100, seeding="per_row"),
    "sequential": SPEC.format(grid=LIME, rows=1500, seeding="sequential"),
    "per_row": SPEC.format(grid=LIME, rows=1500, seeding="per_row"),
}
EVERYTHING = """
SELECT w.name, method, kernel_multiplier, num_samples, s.seed, position,
       quality, features, weights, intercept, r2, std_errors, settled, samples_used, attempts
FROM ls_results JOIN ls_series s ON s.id = series_id JOIN ls_settings g ON g.id = setting_id
JOIN ls_sweeps w ON w.id = s.sweep_id
ORDER BY 1, 2, 3, 4, 5, 6
"""


def digest(db: str) -> str:
    """A hash of every result in the database `db`."""
    result = hashlib.sha256()
    with (
        closing(open_database(db, create=False)) as database,
        stream_query(database, EVERYTHING) as (_, chunks),
    ):
        for chunk in chunks:
            result.update(repr(chunk).encode())
    return result.hexdigest()


def disturb(run: Command, db: str, chooser: random.Random, kills: Counter[str]) -> None:
    """Kill a command's processes until it ends: mostly while it works, but also while it starts.

    Args:
        run: The command.
        db: Its database.
        chooser: Chooses the moments and the processes.
        kills: Counts the kills, by the kind of process.
    """
    if chooser.random() < 0.15:
        time.sleep(chooser.uniform(0, 3))
    else:
        done = counts(db).done
        wait_until(lambda: run.poll() is not None or counts(db).done > done)
    while True:
        time.sleep(chooser.uniform(0, 0.5))
        if run.poll() is not None:
            return
        whom = chooser.choice(["group", "parent", "worker"])
        with suppress(psutil.Error, IndexError):
            workers = run.workers()
            if whom == "group":
                run.signal_group(signal.SIGKILL)
            elif whom == "parent":
                run.kill()
            else:
                chooser.choice(workers).kill()
            kills[whom] += 1
        if whom != "worker":
            run.wait()
            return


def soak(new_db: Callable[[], str], folder: Path, wanted: int) -> str:
    """Run sweeps until enough kills have been sent, and return a line about them.

    Args:
        new_db: Gives the address of an empty database.
        folder: Where to write the specs.
        wanted: The number of kills.
    """
    chooser = random.Random(0)
    kills = Counter[str]()
    undisturbed = {}
    sweeps = 0
    while kills.total() < wanted:
        name = list(SPECS)[sweeps % len(SPECS)]
        spec = folder / f"{name}.toml"
        spec.write_text(SPECS[name])
        if name not in undisturbed:
            db = new_db()
            with Command("run", spec, "--db", db, "-j", 2) as run:
                run.finish()
            undisturbed[name] = digest(db)
        db = new_db()
        while True:
            with Command("run", spec, "--db", db, "-j", 2) as run:
                if kills.total() < wanted:
                    disturb(run, db, chooser, kills)
                if run.poll() != -signal.SIGKILL:
                    run.finish()
                    break
        if digest(db) != undisturbed[name] or counts(db).done != counts(db).total:
            raise SystemExit(f"after {kills.total()} kills, a {name} sweep differs from the undisturbed one")
        sweeps += 1
    return f"{kills.total()} kills {dict(kills)} over {sweeps} sweeps, each equal to an undisturbed run"


@click.command()
@click.argument("kills", default=200)
def main(kills: int) -> None:
    """Send KILLS signals on each database."""
    with tempfile.TemporaryDirectory() as name, PostgresServer(durable=True) as server:
        click.echo(f"SQLite: {soak(lambda: tempfile.mkdtemp(dir=name) + '/soak.db', Path(name), kills)}")
        click.echo(f"Postgres: {soak(server.new_database, Path(name), kills)}")


if __name__ == "__main__":
    main()
