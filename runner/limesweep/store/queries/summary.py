"""What a report says about a sweep besides its results. Nothing here reads them."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.records import Ints
from limesweep.settings import STORED_KEYS, Setting
from limesweep.store import tables as t
from limesweep.store.db.bulk import among
from limesweep.store.queries.lists import joined_numbers, split_numbers
from limesweep.store.queue.status import Counts, counts_by_sweep
from limesweep.store.sweeps import Feature, StoredSweep, choose_sweep, setting_of, study_sweeps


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
    return _summaries(connection, [choose_sweep(connection, name)])[0]


def read_study_summaries(connection: sa.Connection, name: str) -> list[SweepSummary]:
    """The plan and progress of each sweep of the study called `name`, by data, model and seed."""
    return _summaries(connection, study_sweeps(connection, name))


def _summaries(connection: sa.Connection, sweeps: Sequence[StoredSweep]) -> list[SweepSummary]:
    """Many sweeps take no more queries than one."""
    ids = [sweep.id for sweep in sweeps]

    def read(table: sa.Table, columns: Iterable[str], *order: str) -> dict[int, list[sa.Row]]:
        return _by_sweep(connection, ids, table, sa.select(*table.c[tuple(columns)]).order_by(*order))

    def distinct(column: sa.Column[Any]) -> dict[int, list[sa.Row]]:
        return _by_sweep(connection, ids, column.table, sa.select(column).distinct().order_by(column))

    counts = counts_by_sweep(connection, ids)
    all_settings = read(t.settings, ("id", "in_grid", *STORED_KEYS), "id")
    all_seeds = read(t.seeds, ("seed", "against_reference"), "seed")
    all_series = read(t.series, ("id", "setting_id", "seed"), "seed")
    features = read(t.features, Feature._fields, "feature")
    queued, depths = distinct(t.queue.c.series_id), distinct(t.faithfulness.c.k)
    sides = sa.select(joined_numbers(t.pairs.c.seed_a), joined_numbers(t.pairs.c.seed_b))
    pairs = _by_sweep(connection, ids, t.pairs, sides.group_by(t.pairs.c.sweep_id))
    parts = sa.select(t.blobs.c.content).where(t.blobs.c.name == "parameters").order_by(t.blobs.c.part)
    parameters = _by_sweep(connection, ids, t.blobs, parts)

    def summary(sweep: StoredSweep) -> SweepSummary:
        settings, its_series = all_settings[sweep.id], all_series[sweep.id]
        grid = {row.id: setting_of(row) for row in settings if row.in_grid}
        seeds = [row.seed for row in all_seeds[sweep.id]]
        series = _grid_series(its_series, grid, set(seeds))
        reference = _reference(sweep, settings, its_series, all_seeds[sweep.id])
        waiting = {row.series_id for row in queued[sweep.id]}
        unfinished = {key for key in grid if not waiting.isdisjoint(series[key])}
        if reference and reference.series_id in waiting:
            unfinished |= {key for key, setting in grid.items() if reference.judges(setting)}
        seeds_a, seeds_b, *_ = pairs[sweep.id][0] if pairs[sweep.id] else (None, None)
        return SweepSummary(
            sweep=sweep,
            counts=counts[sweep.id],
            features=[Feature(*row[:-1]) for row in features[sweep.id]],
            seeds=seeds,
            pairs=np.searchsorted(seeds, np.column_stack([split_numbers(seeds_a), split_numbers(seeds_b)])),
            settings=grid,
            series=series,
            unfinished=frozenset(unfinished),
            reference=reference,
            model_parameters=json.loads(b"".join(row.content for row in parameters[sweep.id]) or "[]"),
            faithfulness_depths=[row.k for row in depths[sweep.id]],
        )

    return [summary(sweep) for sweep in sweeps]


def _by_sweep(
    connection: sa.Connection, ids: Sequence[int], table: sa.FromClause, query: sa.Select
) -> dict[int, list[sa.Row]]:
    """The rows of a query on `table` for each sweep, with the sweep's id as their last column."""
    found: dict[int, list[sa.Row]] = {sweep_id: [] for sweep_id in ids}
    for row in connection.execute(
        query.add_columns(table.c.sweep_id).where(among(table.c.sweep_id, ids))
    ).all():
        found[row[-1]].append(row)
    return found


def _grid_series(rows: list[sa.Row], grid: Collection[int], seeds: Collection[int]) -> dict[int, list[int]]:
    """The ids of the series of each setting in `grid`, in order of seed. References are left out."""
    series: dict[int, list[int]] = {setting_id: [] for setting_id in grid}
    for series_id, setting_id, seed, _ in rows:
        if setting_id in grid and seed in seeds:
            series[setting_id].append(series_id)
    return series


def _reference(
    sweep: StoredSweep, settings: list[sa.Row], series: list[sa.Row], seeds: list[sa.Row]
) -> StoredReference | None:
    if sweep.reference_series_id is None:
        return None
    own = next(row for row in series if row.id == sweep.reference_series_id)
    setting = next(setting_of(row) for row in settings if row.id == own.setting_id)
    against = [place for place, row in enumerate(seeds) if row.against_reference]
    return StoredReference(own.id, setting, own.seed, against)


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
    stored = t.attributes.c
    query = sa.select(stored.attribute).where(stored.sweep_id == sweep_id).distinct()
    return list(connection.scalars(query.order_by(stored.attribute)))


def read_contributions(connection: sa.Connection, sweep_id: int) -> list[Contribution]:
    """Who did the jobs of the sweep with `sweep_id`, the earliest first."""
    runs = t.runs.c
    alike = (runs.host, runs.engine, runs.versions)
    started = sa.func.min(runs.started_at)
    jobs = sa.cast(sa.func.sum(runs.jobs_done), sa.BigInteger)
    query = sa.select(*alike, started, sa.func.max(runs.seen_at), jobs)
    query = query.where(runs.sweep_id == sweep_id, runs.jobs_done > 0).group_by(*alike).order_by(started)
    return [Contribution(*row) for row in connection.execute(query)]
