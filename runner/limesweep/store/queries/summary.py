"""What a report says about a sweep besides its results. Nothing here reads them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.records import Ints
from limesweep.settings import Setting
from limesweep.store import tables as t
from limesweep.store.queries.lists import joined_numbers, split_numbers
from limesweep.store.queue.status import Counts, count_jobs
from limesweep.store.sweeps import StoredSweep, choose_sweep, read_settings


class Feature(NamedTuple):
    name: str
    categorical: bool
    commonest_share: float  # of the training rows that hold its commonest value


class StoredReference(NamedTuple):
    series_id: int
    setting: Setting
    seed: int
    against: list[int]  # the places in `SweepSummary.seeds` of those that are compared with it

    def judges(self, setting: Setting) -> bool:
        """Lists of different directions answer different questions."""
        return setting.direction == self.setting.direction


class Contribution(NamedTuple):
    """The jobs that one host did with one engine and one set of library versions."""

    host: str
    engine: str
    versions: str  # JSON
    started_at: float
    seen_at: float
    jobs_done: int


@dataclass(frozen=True)
class SweepSummary:
    """A sweep's plan and progress, at one moment."""

    sweep: StoredSweep
    counts: Counts
    features: list[Feature]  # by column number
    seeds: list[int]  # ascending
    pairs: Ints  # (pairs, 2) places in `seeds`
    settings: dict[int, Setting]  # the grid's, by id
    series: dict[int, list[int]]  # each setting's, in the order of `seeds`
    unfinished: frozenset[int]  # the settings with jobs that are not done, their reference's included
    reference: StoredReference | None
    faithfulness_depths: list[int]  # each k at which it was measured

    @cached_property
    def n_paired_seeds(self) -> int:
        return int(np.count_nonzero(np.bincount(self.pairs.ravel())))


def read_summary(connection: sa.Connection, name: str | None) -> SweepSummary:
    sweep = choose_sweep(connection, name)

    def read(table: sa.Table, *columns: str) -> list[sa.Row]:
        query = sa.select(*(table.c[column] for column in columns)).where(table.c.sweep_id == sweep.id)
        return list(connection.execute(query.order_by(table.c[columns[0]])))

    against = {row.seed: row.against_reference for row in read(t.seeds, "seed", "against_reference")}
    seeds, grid = list(against), read_settings(connection, sweep.id, grid_only=True)
    sides = sa.select(joined_numbers(t.pairs.c.seed_a), joined_numbers(t.pairs.c.seed_b))
    pairs = connection.execute(sides.where(t.pairs.c.sweep_id == sweep.id)).one()

    series, reference = defaultdict(list), None
    for seed, series_id, setting_id in read(t.series, "seed", "id", "setting_id"):
        if seed in against:
            series[setting_id].append(series_id)
        if series_id == sweep.reference_series_id:
            compared = [place for place, each in enumerate(seeds) if against[each]]
            setting = read_settings(connection, sweep.id)[setting_id]
            reference = StoredReference(series_id, setting, seed, compared)
    queued = set(
        connection.scalars(sa.select(t.queue.c.series_id).where(t.queue.c.sweep_id == sweep.id).distinct())
    )
    depths = sa.select(t.faithfulness.c.k).where(t.faithfulness.c.sweep_id == sweep.id).distinct()

    def is_unfinished(key: int) -> bool:
        awaits_reference = reference and reference.judges(grid[key]) and reference.series_id in queued
        return bool(awaits_reference) or not queued.isdisjoint(series[key])

    return SweepSummary(
        sweep,
        count_jobs(connection, sweep.id),
        [Feature(*row[1:]) for row in read(t.features, "feature", *Feature._fields)],
        seeds,
        np.searchsorted(seeds, np.column_stack([split_numbers(side) for side in pairs])),
        grid,
        {key: series[key] for key in grid},
        frozenset(key for key in grid if is_unfinished(key)),
        reference,
        list(connection.scalars(depths)),
    )


def features_sampled_as_zero(
    connection: sa.Connection, sweep_id: int, discretizers: Collection[str]
) -> list[int]:
    bins = t.bins.c
    flat = (bins.sweep_id == sweep_id, bins.sampled_as_zero, bins.discretizer.in_(discretizers))
    return list(connection.scalars(sa.select(bins.feature).where(*flat).distinct().order_by(bins.feature)))


def read_attribute_names(connection: sa.Connection, sweep_id: int) -> list[str]:
    name = t.attributes.c.attribute
    query = sa.select(name).where(t.attributes.c.sweep_id == sweep_id).distinct()
    return list(connection.scalars(query.order_by(name)))


def read_contributions(connection: sa.Connection, sweep_id: int) -> list[Contribution]:
    runs = t.runs.c
    alike, started = (runs.host, runs.engine, runs.versions), sa.func.min(runs.started_at)
    jobs = sa.cast(sa.func.sum(runs.jobs_done), sa.BigInteger)
    query = sa.select(*alike, started, sa.func.max(runs.seen_at), jobs)
    query = query.where(runs.sweep_id == sweep_id, runs.jobs_done > 0).group_by(*alike).order_by(started)
    return [Contribution(*row) for row in connection.execute(query)]
