"""What a report says about a sweep besides its results. Nothing here reads them."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.records import Ints
from limesweep.settings import Setting
from limesweep.store import tables as t
from limesweep.store.queries.lists import joined_numbers, split_numbers
from limesweep.store.queue.status import Counts, count_jobs
from limesweep.store.sweeps import Feature, StoredSweep, choose_sweep, read_prefixed_blobs, read_settings


class StoredReference(NamedTuple):
    """The series with which a sweep's seeds are compared.

    Attributes:
        series_id: Its id.
        setting: Its setting.
        seed: Its seed.
        against: The places in `SweepSummary.seeds` of the seeds that are compared with it.
    """

    series_id: int
    setting: Setting
    seed: int
    against: list[int]

    def judges(self, setting: Setting) -> bool:
        """Whether `setting` is compared with it. Lists of different directions answer different questions."""
        return setting.direction == self.setting.direction


class Contribution(NamedTuple):
    """The jobs that one host did with one engine and one set of library versions.

    Attributes:
        host: The host's name.
        engine: The engine that its runs were asked for.
        versions: The library versions, as JSON.
        started_at: When its first run started, in seconds since 1970.
        seen_at: When its last run was last heard of.
        jobs_done: The number of jobs.
    """

    host: str
    engine: str
    versions: str
    started_at: float
    seen_at: float
    jobs_done: int


@dataclass(frozen=True)
class SweepSummary:
    """A sweep's plan and progress, at one moment.

    Attributes:
        sweep: The sweep.
        counts: How many of its jobs are in each state.
        features: Its features, by column number.
        seeds: Its grid's seeds, ascending.
        pairs: The places in `seeds` of those that are compared, as (pairs, 2).
        settings: Its grid's settings, by id.
        series: The ids of each setting's series, in the order of `seeds`.
        unfinished: The ids of the settings with jobs that are not done, their reference's included.
        reference: Its current reference, if it has one.
        faithfulness_depths: Each k at which faithfulness was measured.
        model_parameters: Each part of its model, written as a call with its parameters, if those are stored.
    """

    sweep: StoredSweep
    counts: Counts
    features: list[Feature]
    seeds: list[int]
    pairs: Ints
    settings: dict[int, Setting]
    series: dict[int, list[int]]
    unfinished: frozenset[int]
    reference: StoredReference | None
    faithfulness_depths: list[int]
    model_parameters: list[str]

    @cached_property
    def n_paired_seeds(self) -> int:
        """How many seeds are in at least one pair."""
        return int(np.count_nonzero(np.bincount(self.pairs.ravel())))


def read_summary(connection: sa.Connection, name: str | None) -> SweepSummary:
    """The plan and progress of the sweep called `name` or, given None, of the only one."""
    sweep = choose_sweep(connection, name)
    grid = read_settings(connection, sweep.id, grid_only=True)
    against_reference = _read_seeds(connection, sweep.id)
    seeds = list(against_reference)
    series = _read_series(connection, sweep.id, grid, set(seeds))
    reference = _read_reference(connection, sweep, against_reference)

    queued = set(_distinct(connection, t.queue.c.series_id, sweep.id))
    unfinished = {key for key in grid if not queued.isdisjoint(series[key])}
    if reference and reference.series_id in queued:
        unfinished |= {key for key, setting in grid.items() if reference.judges(setting)}

    return SweepSummary(
        sweep=sweep,
        counts=count_jobs(connection, sweep.id),
        features=_read_features(connection, sweep.id),
        seeds=seeds,
        pairs=np.searchsorted(seeds, _read_pairs(connection, sweep.id)),
        settings=grid,
        series=series,
        unfinished=frozenset(unfinished),
        reference=reference,
        model_parameters=json.loads(
            read_prefixed_blobs(connection, sweep.id, "parameters").get("parameters", "[]")
        ),
        faithfulness_depths=_distinct(connection, t.faithfulness.c.k, sweep.id),
    )


def _read_features(connection: sa.Connection, sweep_id: int) -> list[Feature]:
    query = sa.select(*t.features.c[Feature._fields]).where(t.features.c.sweep_id == sweep_id)
    return [Feature(*row) for row in connection.execute(query.order_by(t.features.c.feature))]


def _read_seeds(connection: sa.Connection, sweep_id: int) -> dict[int, bool]:
    """Whether each seed is compared with the reference, in ascending order."""
    query = sa.select(t.seeds).where(t.seeds.c.sweep_id == sweep_id).order_by(t.seeds.c.seed)
    return {row.seed: row.against_reference for row in connection.execute(query)}


def _read_pairs(connection: sa.Connection, sweep_id: int) -> Ints:
    """The two seeds of each pair, as (pairs, 2)."""
    query = sa.select(joined_numbers(t.pairs.c.seed_a), joined_numbers(t.pairs.c.seed_b))
    sides = connection.execute(query.where(t.pairs.c.sweep_id == sweep_id)).one()
    return np.column_stack([split_numbers(side) for side in sides])


def _read_series(
    connection: sa.Connection, sweep_id: int, grid: Collection[int], seeds: Collection[int]
) -> dict[int, list[int]]:
    """The ids of the series of each setting in `grid`, in order of seed. References are left out."""
    query = sa.select(*t.series.c["id", "setting_id", "seed"]).where(t.series.c.sweep_id == sweep_id)
    series: dict[int, list[int]] = {setting_id: [] for setting_id in grid}
    for series_id, setting_id, seed in connection.execute(query.order_by(t.series.c.seed)):
        if setting_id in grid and seed in seeds:
            series[setting_id].append(series_id)
    return series


def _read_reference(
    connection: sa.Connection, sweep: StoredSweep, against_reference: dict[int, bool]
) -> StoredReference | None:
    if sweep.reference_series_id is None:
        return None
    series = connection.execute(sa.select(t.series).where(t.series.c.id == sweep.reference_series_id)).one()
    setting = read_settings(connection, sweep.id)[series.setting_id]
    against = [place for place, is_compared in enumerate(against_reference.values()) if is_compared]
    return StoredReference(series.id, setting, series.seed, against)


def _distinct(connection: sa.Connection, column: sa.Column[Any], sweep_id: int) -> list[Any]:
    """The values that one sweep has in `column`, each once and in order."""
    query = sa.select(column).where(column.table.c.sweep_id == sweep_id).distinct()
    return list(connection.scalars(query.order_by(column)))


def features_with_bins(
    connection: sa.Connection, sweep_id: int, discretizers: Collection[str], sampled_as_zero: bool
) -> list[int]:
    """The column numbers of the features that have certain bins.

    Args:
        sweep_id: The sweep's id.
        discretizers: The names of the sets of bins that count.
        sampled_as_zero: Whether only a bin of one value counts, which lime draws as 0.
    """
    bins = t.bins.c
    query = sa.select(bins.feature).where(bins.sweep_id == sweep_id, bins.discretizer.in_(discretizers))
    if sampled_as_zero:
        query = query.where(bins.sampled_as_zero)
    return list(connection.scalars(query.distinct().order_by(bins.feature)))


def read_attribute_names(connection: sa.Connection, sweep_id: int) -> list[str]:
    """The names of the row attributes of the sweep with `sweep_id`, in order."""
    return _distinct(connection, t.attributes.c.attribute, sweep_id)


def read_contributions(connection: sa.Connection, sweep_id: int) -> list[Contribution]:
    """Who did the jobs of the sweep with `sweep_id`, the earliest first."""
    runs = t.runs.c
    alike = (runs.host, runs.engine, runs.versions)
    started = sa.func.min(runs.started_at)
    jobs = sa.cast(sa.func.sum(runs.jobs_done), sa.BigInteger)
    query = sa.select(*alike, started, sa.func.max(runs.seen_at), jobs)
    query = query.where(runs.sweep_id == sweep_id, runs.jobs_done > 0).group_by(*alike).order_by(started)
    return [Contribution(*row) for row in connection.execute(query)]
