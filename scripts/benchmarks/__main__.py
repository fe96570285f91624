"""Prints the tables of docs/background/performance.md, a line as each is measured."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click

from benchmarks import ratios, scale
from benchmarks.measuring import limesweep
from benchmarks.workloads import HEADLINE, WIDE, Workload, prepare

Measure = Callable[[], Iterable[list[str]]]


def _ratios(workloads: list[Workload]) -> dict[str, Measure]:
    return {each.name: partial(map, ratios.compare, [each]) for each in workloads}


SUITES: dict[str, tuple[list[str], dict[str, Measure]]] = {
    "headline": (ratios.HEADER, {**_ratios(HEADLINE), "study": lambda: [ratios.compare_study()]}),
    "wide": (ratios.HEADER, _ratios(WIDE)),
    "scale": (
        scale.HEADER,
        {
            each.__name__: each
            for each in (scale.commands, scale.growth, scale.extremes, scale.postgres_ceiling)
        },
    ),
}


@click.command()
@click.argument("suite", type=click.Choice(list(SUITES)), default="headline")
@click.argument("names", nargs=-1)
def main(suite: str, names: tuple[str, ...]) -> None:
    """Run a suite, or only the named parts of it. Nothing else should be running."""
    header, measures = SUITES[suite]
    if unknown := set(names) - set(measures):
        raise click.BadParameter(f"{sorted(unknown)}: choose from {', '.join(measures)}")
    _warm_numba_cache()
    click.echo(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in names or measures:
        for line in measures[name]():
            click.echo(f"| {' | '.join(line)} |")


def _warm_numba_cache() -> None:
    grid = {"discretizer": ["none", "quartile"], "num_features": [3, 10], "num_samples": 100}
    with tempfile.TemporaryDirectory() as name:
        limesweep(
            "run",
            prepare(Workload("warm", rows=2, seeds=2, grid=grid), Path(name)),
            "--db",
            f"{name}/warm.db",
        )


if __name__ == "__main__":
    main()
