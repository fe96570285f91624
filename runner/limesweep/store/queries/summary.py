"""What a report says about a sweep besides its results. Nothing here reads them."""

from dataclasses import dataclass

import sqlalchemy as sa

from limesweep.records import Record
from limesweep.store import tables as t
from limesweep.store.queue.status import Counts, count_jobs
from limesweep.store.sweeps import StoredSweep, choose_sweep, read_seeds, setting_of


@dataclass(frozen=True)
class SweepSummary:
    sweep: StoredSweep
    counts: Counts
    seeds: list[int]
    n_pairs: int
    n_paired_seeds: int
    features: list[Record]  # rows of ls_features, by column number


def read_summary(connection: sa.Connection, name: str | None) -> SweepSummary:
    sweep = choose_sweep(connection, name)
    its_pairs = t.pairs.c.sweep_id == sweep.id
    paired = sa.union(*(sa.select(t.pairs.c[side]).where(its_pairs) for side in ("seed_a", "seed_b")))
    features = sa.select(t.features).where(t.features.c.sweep_id == sweep.id).order_by(t.features.c.feature)
    return SweepSummary(
        sweep,
        count_jobs(connection, sweep.id),
        read_seeds(connection, sweep.id),
        connection.execute(sa.select(sa.func.count()).where(its_pairs)).scalar_one(),
        len(connection.execute(paired).all()),
        [dict(row) for row in connection.execute(features).mappings()],
    )


def features_sampled_as_zero(connection: sa.Connection, sweep_id: int, discretizers: set[str]) -> list[int]:
    bins = t.bins.c
    flat = (bins.sweep_id == sweep_id, bins.sampled_as_zero, bins.discretizer.in_(discretizers))
    return list(connection.scalars(sa.select(bins.feature).where(*flat).distinct().order_by(bins.feature)))


def describe_reference(connection: sa.Connection, sweep: StoredSweep) -> str | None:
    query = sa.select(t.settings, t.series.c.seed).where(
        t.series.c.id == sweep.reference_series_id, t.settings.c.id == t.series.c.setting_id
    )
    found = connection.execute(query).first()
    return f"{setting_of(found)}, seed {found.seed}" if found else None


def read_crews(connection: sa.Connection, sweep_id: int) -> list[Record]:
    """Who did the jobs: a row for each host, engine and set of library versions."""
    runs = t.runs.c
    alike = (runs.host, runs.engine, runs.versions)
    started = sa.func.min(runs.started_at).label("started_at")
    query = sa.select(
        *alike,
        started,
        sa.func.max(runs.seen_at).label("seen_at"),
        sa.cast(sa.func.sum(runs.jobs_done), sa.BigInteger).label("jobs_done"),
    ).where(runs.sweep_id == sweep_id, runs.jobs_done > 0)
    return [dict(row) for row in connection.execute(query.group_by(*alike).order_by(started)).mappings()]
