"""Prints the tables of docs/background/performance.md as Markdown, a row as each is measured."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import click

from benchmarks import (
    commands,
    converged,
    drop_in,
    ratios,
    scale,
    shapley,
    shapley_trees,
    studies,
    study_report,
)
from benchmarks.measuring import QUICK, THOROUGH, Effort, limesweep
from benchmarks.workloads import DEMANDING, HEADLINE, WIDE, Workload

Measure = Callable[[Effort], Iterable[list[str]]]


class Table(NamedTuple):
    header: list[str]
    parts: dict[str, Measure]


def _ratios(workloads: list[Workload], **others: Measure) -> Table:
    return Table(ratios.HEADER, {each.name: partial(ratios.compare, each) for each in workloads} | others)


def _named(*measures: Measure) -> dict[str, Measure]:
    return {each.__name__.replace("_", "-"): each for each in measures}


def _parts(
    title: str, measure: Callable[..., Iterable[list[str]]], names: Iterable[str]
) -> dict[str, Measure]:
    return {f"{title}-{name}": partial(measure, name) for name in names}


TABLES = {
    "headline": _ratios(HEADLINE, study=ratios.compare_study),
    "demanding": _ratios(DEMANDING),
    "wide": _ratios(WIDE),
    "million": Table(commands.HEADER, _named(commands.commands, commands.exports, study_report.study_report)),
    "scale": Table(scale.HEADER, _named(*scale.MEASURES)),
    "studies": Table(studies.HEADER, _named(*studies.MEASURES)),
    "converged": Table(converged.HEADER, _parts("converged", converged.measure, converged.PARTS)),
    "shapley": Table(shapley.HEADER, _parts("shapley", shapley.measure, shapley.PARTS)),
    "drop-in": Table(
        drop_in.HEADER, {f"drop-in-{name}": partial(drop_in.measure, name) for name in drop_in.MODELS}
    ),
    "exact": Table(shapley_trees.HEADER, _parts("exact", shapley_trees.measure, shapley_trees.PARTS)),
}
_NAMES = [name for title, table in TABLES.items() for name in (title, *table.parts)]


@click.command(epilog="\n\n".join(f"{title}: {', '.join(table.parts)}" for title, table in TABLES.items()))
@click.argument("names", nargs=-1, type=click.Choice(_NAMES), metavar="[NAME]...")
@click.option("--quick", is_flag=True, help="Run each command once, and stock lime for less time.")
@click.option(
    "--csv",
    multiple=True,
    type=click.Path(exists=True),
    help="Add a file, target last, to `converged` or, if that is named, to `shapley`.",
)
def main(names: tuple[str, ...], quick: bool, csv: tuple[str, ...]) -> None:
    """Measure the named tables or parts of them; by default, `headline`. Nothing else should be running."""
    limesweep("compile")
    title, module = (
        ("shapley", shapley) if any("shapley" in name for name in names) else ("converged", converged)
    )
    files = _parts(title, module.measure, csv)
    TABLES[title].parts.update(files)
    asked, failed = {*names, *files} or {"headline"}, []
    for title, (header, parts) in TABLES.items():
        if chosen := [name for name in parts if {name, title} & asked]:
            click.echo(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for name in chosen:
            try:
                for row in parts[name](QUICK if quick else THOROUGH):
                    click.echo(f"| {' | '.join(row)} |")
            except (Exception, SystemExit) as reason:  # the other parts are still worth measuring
                click.echo(f"{name} failed: {type(reason).__name__}: {reason}", err=True)
                failed.append(name)
    if failed:
        raise SystemExit(f"No figures for {', '.join(failed)}")


if __name__ == "__main__":
    main()
