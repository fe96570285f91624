"""Creating a sweep and adding to it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from limesweep.membership import Membership
from limesweep.methods import method_of, setting_to_columns, shared_by
from limesweep.records import Bin, Plan, Prediction
from limesweep.settings import STORED_KEYS, Setting
from limesweep.spec.limits import check_sweep_size
from limesweep.store import tables as t
from limesweep.store.db.bulk import among, insert_many, insert_records
from limesweep.store.db.connection import Now, lock_topic
from limesweep.store.queue.leases import JobRange
from limesweep.store.sweeps import (
    Feature,
    NewSweep,
    StoredSweep,
    check_name_is_free,
    choose_sweep,
    find_sweep,
    hold_sweep,
    lock_sweep,
    read_seeds,
    read_settings,
    reread,
)

_PART_BYTES = 2**24

Cell = str | float | None


class NewRow(NamedTuple):
    """A row to explain that the sweep doesn't have yet.

    Attributes:
        row_id: Its place among its file's data rows.
        predicted: Its position in the sweep, and what the model says of it.
        cells: The value of each column.
    """

    row_id: int
    predicted: Prediction
    cells: Sequence[Cell]


class NewColumn(NamedTuple):
    """A column of a new sweep: its `name`, and the number of the `feature` that it is or is part of."""

    name: str
    feature: int


class RowConditions(NamedTuple):
    """The row at `position` in words: the `texts` give each feature's own value, as `utilisation=77`."""

    position: int
    texts: Sequence[str]


class Annotations(NamedTuple):
    """What is known of rows, though no explanation depends on it.

    Attributes:
        row_ids: The rows. Every other sequence follows this one.
        row_keys: The user's own name for each.
        targets: Its true class or value, as text.
        target_numbers: Its true value, for a regression.
        attributes: Columns to slice by that the model never sees, by name.
    """

    row_ids: Sequence[int]
    row_keys: Sequence[str | None]
    targets: Sequence[str | None]
    target_numbers: Sequence[float | None]
    attributes: Mapping[str, Sequence[Cell]]


@dataclass(frozen=True, kw_only=True)
class Additions:
    """All that one enqueue writes. It is prepared first, so that the transaction is short.

    Attributes:
        plan: The settings, seeds, pairs and reference.
        spec: The spec, as JSON.
        features: The features, which are stored only for a new sweep.
        columns: The columns, which are too.
        blobs: The data, the model and the like, by name. Each replaces a stored one.
        rows: The new rows.
        conditions: Those of the rows that lack them, if any setting weighs a row's own values.
        annotations: What is known of new rows and stored ones.
        bins: The bins of the settings that are new. They replace those of the same discretizers.
    """

    plan: Plan
    spec: str
    features: Sequence[Feature]
    columns: Sequence[NewColumn]
    blobs: Mapping[str, bytes]
    rows: Sequence[NewRow]
    conditions: Sequence[RowConditions]
    annotations: Annotations
    bins: Sequence[Bin]


def add_to_sweep(
    connection: sa.Connection, target: NewSweep | StoredSweep, additions: Additions
) -> tuple[StoredSweep, int] | None:
    """Create a sweep or add to one, and queue the jobs that it lacks.

    Args:
        target: A new sweep, or a stored one as it was when the additions were prepared.
        additions: What to write.

    Returns:
        The sweep and its number of new jobs, or None if another command has created or changed it meanwhile.
    """
    lock_sweep(connection, target.name)
    current = find_sweep(connection, target.name)
    if isinstance(target, StoredSweep):
        if current is None or (current.id, current.revision) != (target.id, target.revision):
            return None
        sweep_id = current.id
    else:
        if current is not None:
            return None
        lock_topic(connection, f"study {target.name.partition('/')[0]}")
        check_name_is_free(connection, target.name)
        sweep_id = _create_sweep(connection, target, additions)
    write_blobs(connection, sweep_id, additions.blobs)
    _add_rows(connection, sweep_id, additions.rows, additions.annotations)
    conditions = (
        (sweep_id, row.position, *numbered)
        for row in additions.conditions
        for numbered in enumerate(row.texts)
    )
    insert_many(connection, t.conditions, t.conditions.columns.keys(), conditions)
    _replace_bins(connection, sweep_id, additions.bins)
    new_jobs = _add_plan(connection, choose_sweep(connection, target.name), additions.plan, additions.spec)
    return choose_sweep(connection, target.name), new_jobs


def add_settings(connection: sa.Connection, sweep: StoredSweep, settings: Sequence[Setting]) -> StoredSweep:
    """Add `settings` to the grid of `sweep`, with jobs for all its seeds and rows, and read it again."""
    sweep = hold_sweep(connection, sweep)
    check_grown_size(connection, sweep.id, settings, (), sweep.n_rows)
    _extend_grid(connection, sweep, settings)
    return reread(connection, sweep)


def write_versions(
    connection: sa.Connection, sweep: StoredSweep, settings: Mapping[int, Setting], bins: Sequence[Bin]
) -> None:
    """Give some `settings` of `sweep`, by id, their methods' present versions, and the `bins` of those."""
    hold_sweep(connection, sweep)
    marking = t.settings.update().where(t.settings.c.id == sa.bindparam("marked"))
    versions = [{"marked": key, "method_version": method_of(each).version} for key, each in settings.items()]
    connection.execute(marking, versions)
    _replace_bins(connection, sweep.id, bins)


def _replace_bins(connection: sa.Connection, sweep_id: int, bins: Sequence[Bin]) -> None:
    names = {each.discretizer for each in bins}
    connection.execute(t.bins.delete().where(t.bins.c.sweep_id == sweep_id, t.bins.c.discretizer.in_(names)))
    insert_records(connection, t.bins, bins, sweep_id=sweep_id)


def check_grown_size(
    connection: sa.Connection, sweep_id: int, settings: Iterable[Setting], seeds: Iterable[int], n_rows: int
) -> None:
    """Raise an InputError if a sweep would grow too large.

    Args:
        sweep_id: The sweep's id.
        settings: Settings that would join the stored ones.
        seeds: Seeds that would join the stored ones.
        n_rows: The number of rows that it would have in all.
    """
    grid = read_settings(connection, sweep_id, grid_only=True).values()
    n_settings = len({setting.identity for setting in (*grid, *settings)})
    check_sweep_size(n_settings, len({*read_seeds(connection, sweep_id), *seeds}), n_rows)


def _create_sweep(connection: sa.Connection, sweep: NewSweep, additions: Additions) -> int:
    features = additions.features
    counts = {"n_rows": 0, "n_features": len(features), "longest_list": 0, "revision": 0}
    membership = Membership.of(sweep.name)
    values = asdict(sweep) | counts | (membership._asdict() if membership else {})
    creation = t.sweeps.insert().values(**values, spec=additions.spec, created_at=Now())
    sweep_id = connection.execute(creation.returning(t.sweeps.c.id)).scalar_one()
    numbered = ((sweep_id, number, *feature) for number, feature in enumerate(features))
    insert_many(connection, t.features, ["sweep_id", "feature", *Feature._fields], numbered)
    columns = ((sweep_id, number, *column) for number, column in enumerate(additions.columns))
    insert_many(connection, t.columns, t.columns.columns.keys(), columns)
    extend_ranks(connection, len(features))
    return int(sweep_id)


def extend_ranks(connection: sa.Connection, n_features: int) -> None:
    """Give the views every rank and k up to `n_features`."""
    lock_topic(connection, "ranks")
    highest = connection.scalar(sa.select(sa.func.max(t.ranks.c.rank))) or 0
    insert_many(connection, t.ranks, ["rank"], ([rank] for rank in range(highest + 1, n_features + 1)))


def write_blobs(connection: sa.Connection, sweep_id: int, blobs: Mapping[str, bytes]) -> None:
    """Store `blobs` by name for the sweep with `sweep_id`, in place of any with the same names."""
    connection.execute(t.blobs.delete().where(t.blobs.c.sweep_id == sweep_id, t.blobs.c.name.in_(blobs)))
    for name, content in blobs.items():
        for part, start in enumerate(range(0, len(content), _PART_BYTES)):
            piece = memoryview(content)[start : start + _PART_BYTES]
            connection.execute(
                t.blobs.insert().values(sweep_id=sweep_id, name=name, part=part, content=piece)
            )


def _add_rows(connection: sa.Connection, sweep_id: int, rows: Sequence[NewRow], notes: Annotations) -> None:
    """Insert new rows, and annotate stored ones too. Keys, targets or attributes not given are kept."""
    given: dict[str, Sequence[Any]] = {}
    if any(key is not None for key in notes.row_keys):
        given["row_key"] = notes.row_keys
    if any(target is not None for target in notes.targets):
        given |= {"target": notes.targets, "target_number": notes.target_numbers}
    noted = {row_id: tuple(values) for row_id, *values in zip(notes.row_ids, *given.values(), strict=True)}

    positions = _annotate_stored_rows(connection, sweep_id, list(given), noted)
    _insert_rows(connection, sweep_id, rows, list(given), noted)
    positions |= {row.row_id: row.predicted.position for row in rows}
    for name, column in notes.attributes.items():
        values = {positions[row_id]: cell for row_id, cell in zip(notes.row_ids, column, strict=True)}
        _set_attribute(connection, sweep_id, name, values)


def _annotate_stored_rows(
    connection: sa.Connection, sweep_id: int, names: list[str], noted: dict[int, tuple[Any, ...]]
) -> dict[int, int]:
    """Set the columns `names` to the values `noted` by row id. Returns every stored row's position by id."""
    columns = t.rows.c
    query = sa.select(*columns["row_id", "position", *names]).where(columns.sweep_id == sweep_id)
    positions = {}
    corrections = []
    for row_id, position, *stored in connection.execute(query):
        positions[row_id] = position
        if row_id in noted and noted[row_id] != tuple(stored):
            corrections.append({"at": position, **dict(zip(names, noted[row_id], strict=True))})
    if corrections:
        same_row = (columns.sweep_id == sweep_id, columns.position == sa.bindparam("at"))
        connection.execute(t.rows.update().where(*same_row), corrections)
    return positions


def _insert_rows(
    connection: sa.Connection,
    sweep_id: int,
    rows: Sequence[NewRow],
    names: list[str],
    noted: dict[int, tuple[Any, ...]],
) -> None:
    """Insert rows and their cells, with the values `noted` by row id in the columns `names`."""
    unknown = (None,) * len(names)
    new = ((sweep_id, row.row_id, *row.predicted, *noted.get(row.row_id, unknown)) for row in rows)
    insert_many(connection, t.rows, ["sweep_id", "row_id", *Prediction._fields, *names], new)
    cells = (
        (sweep_id, row.predicted.position, feature, *_text_and_number(cell))
        for row in rows
        for feature, cell in enumerate(row.cells)
    )
    insert_many(connection, t.cells, t.cells.columns.keys(), cells)
    _update_sweep(connection, sweep_id, n_rows=t.sweeps.c.n_rows + len(rows))


def _set_attribute(connection: sa.Connection, sweep_id: int, name: str, values: dict[int, Cell]) -> None:
    columns = t.attributes.c
    connection.execute(
        t.attributes.delete().where(
            columns.sweep_id == sweep_id, columns.attribute == name, among(columns.position, values)
        )
    )
    rows = ((sweep_id, name, position, *_text_and_number(cell)) for position, cell in values.items())
    insert_many(connection, t.attributes, columns.keys(), rows)


def _text_and_number(cell: Cell) -> tuple[str | None, float | None]:
    if isinstance(cell, str):
        return cell, None
    if cell is None or math.isnan(cell):
        return None, None
    return None, float(cell)


def _add_plan(connection: sa.Connection, sweep: StoredSweep, plan: Plan, spec: str) -> int:
    """Add the plan's seeds and settings, and replace the rest. Returns the number of new jobs."""
    seeds = {*read_seeds(connection, sweep.id), *plan.seeds}
    against = set(plan.reference.against_seeds if plan.reference else ())
    for table, rows in (
        (t.seeds, [(sweep.id, seed, seed in against) for seed in seeds]),
        (t.pairs, [(sweep.id, *pair) for pair in plan.pairs]),
    ):
        connection.execute(table.delete().where(table.c.sweep_id == sweep.id))
        insert_many(connection, table, table.columns.keys(), rows)

    new_jobs = _extend_grid(connection, sweep, plan.settings)
    reference_series_id = None
    if plan.reference:
        [setting_id] = _setting_ids(connection, sweep.id, [plan.reference.setting])
        new_jobs += _fill_series(connection, sweep, [(setting_id, plan.reference.seed)])
        its_series = (t.series.c.setting_id == setting_id, t.series.c.seed == plan.reference.seed)
        reference_series_id = connection.scalar(sa.select(t.series.c.id).where(*its_series))
    in_use = None
    if plan.in_use:
        [in_use] = _setting_ids(connection, sweep.id, [plan.in_use])
    _update_sweep(
        connection, sweep.id, spec=spec, reference_series_id=reference_series_id, in_use_setting_id=in_use
    )
    return new_jobs


def _extend_grid(connection: sa.Connection, sweep: StoredSweep, settings: Sequence[Setting]) -> int:
    """Add settings, and give every setting of the grid all of the sweep's seeds and rows."""
    ids = _setting_ids(connection, sweep.id, settings)
    joining = t.settings.update().where(t.settings.c.id == sa.bindparam("joining")).values(in_grid=True)
    connection.execute(joining, [{"joining": setting_id} for setting_id in ids])
    grid = read_settings(connection, sweep.id, grid_only=True)
    wanted = [(setting_id, seed) for seed in read_seeds(connection, sweep.id) for setting_id in grid]
    return _fill_series(connection, sweep, wanted)


def _setting_ids(connection: sa.Connection, sweep_id: int, settings: Sequence[Setting]) -> list[int]:
    """The id of each setting. One that is new is stored, outside the grid."""

    def stored() -> dict[Setting, int]:
        return {setting.identity: key for key, setting in read_settings(connection, sweep_id).items()}

    known = stored()
    new = {
        setting.identity: (sweep_id, False, method_of(setting).version, *setting_to_columns(setting).values())
        for setting in settings
        if setting.identity not in known
    }
    insert_many(connection, t.settings, ["sweep_id", "in_grid", "method_version", *STORED_KEYS], new.values())
    known = stored()
    return [known[setting.identity] for setting in settings]


def _fill_series(connection: sa.Connection, sweep: StoredSweep, wanted: list[tuple[int, int]]) -> int:
    """Queue the rows that each (setting id, seed) doesn't have yet. Returns the number of new jobs."""
    settings = read_settings(connection, sweep.id)
    _create_series(connection, sweep.id, settings, wanted)

    chosen = set(wanted)
    behind = connection.execute(_series_of(sweep.id).where(t.series.c.n_rows < sweep.n_rows))
    short = [series for series in behind if (series.setting_id, series.seed) in chosen]
    if not short:
        return 0
    ranges = []
    for series in short:
        jobs = JobRange(sweep.id, series.stream_id, series.id, series.n_rows, sweep.n_rows)
        ranges.append(jobs.part(sweep, settings[series.setting_id], jobs.start, jobs.stop))
    insert_records(connection, t.queue, ranges)
    filled = t.series.update().where(t.series.c.id == sa.bindparam("filled")).values(n_rows=sweep.n_rows)
    connection.execute(filled, [{"filled": series.id} for series in short])
    _update_sweep(connection, sweep.id, revision=t.sweeps.c.revision + 1)
    return sum(jobs.stop - jobs.start for jobs in ranges)


def _create_series(
    connection: sa.Connection, sweep_id: int, settings: dict[int, Setting], wanted: list[tuple[int, int]]
) -> None:
    """Give each new (setting id, seed) a series without rows, on the stream whose samples it can share."""
    shared = {key: shared_by(setting) for key, setting in settings.items()}
    stored = {(row.setting_id, row.seed): row.stream_id for row in connection.execute(_series_of(sweep_id))}
    streams = {(shared[key], seed): stream_id for (key, seed), stream_id in stored.items()}
    new = [(key, seed) for key, seed in wanted if (key, seed) not in stored]

    needed = dict.fromkeys((shared[key], seed) for key, seed in new)
    missing = [stream for stream in needed if stream not in streams]
    if missing:
        creation = t.streams.insert().returning(t.streams.c.id)
        ids = connection.scalars(creation, [{"sweep_id": sweep_id}] * len(missing))
        streams.update(zip(missing, sorted(ids), strict=True))
    rows = ((sweep_id, key, seed, streams[shared[key], seed], 0) for key, seed in new)
    insert_many(connection, t.series, ["sweep_id", "setting_id", "seed", "stream_id", "n_rows"], rows)


def _series_of(sweep_id: int) -> sa.Select:
    return sa.select(t.series).where(t.series.c.sweep_id == sweep_id).order_by(t.series.c.id)


def _update_sweep(connection: sa.Connection, sweep_id: int, **values: Any) -> None:
    connection.execute(t.sweeps.update().where(t.sweeps.c.id == sweep_id).values(values))
