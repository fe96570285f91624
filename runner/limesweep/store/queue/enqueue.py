"""Creating a sweep and adding to it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from limesweep.methods import setting_to_columns, shared_by
from limesweep.records import Bin, Plan, Prediction
from limesweep.settings import STORED_KEYS, Seeding, Setting, Task
from limesweep.spec.limits import check_sweep_size
from limesweep.store import tables as t
from limesweep.store.db.bulk import among, insert_many, insert_records
from limesweep.store.db.connection import Now, lock_topic
from limesweep.store.queue.leases import JobRange
from limesweep.store.sweeps import (
    StoredSweep,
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


class NewSweep(NamedTuple):
    """The columns of ls_sweeps that are set once."""

    name: str
    task: Task
    seeding: Seeding
    label: str | None
    data_fingerprint: str
    model_fingerprint: str
    model_name: str
    model_kind: str
    model_description: str
    model_recipe: str | None
    host: str
    versions: str


class Feature(NamedTuple):
    feature: int
    name: str
    categorical: bool
    commonest_share: float


class NewRow(NamedTuple):
    row_id: int
    predicted: Prediction
    cells: Sequence[Cell]


class Annotations(NamedTuple):
    """What is known of rows, though no explanation depends on it. Each sequence follows `row_ids`."""

    row_ids: Sequence[int]
    row_keys: Sequence[str | None]
    targets: Sequence[str | None]
    target_numbers: Sequence[float | None]
    attributes: Mapping[str, Sequence[Cell]]


@dataclass(frozen=True, kw_only=True)
class Additions:
    """All that one enqueue writes. It is prepared first, so that the transaction is short."""

    plan: Plan
    spec: str
    features: Sequence[Feature]  # of a new sweep
    blobs: Mapping[str, bytes]
    rows: Sequence[NewRow]
    annotations: Annotations  # of new rows and stored ones
    bins: Sequence[Bin]


def add_to_sweep(
    connection: sa.Connection, target: NewSweep | StoredSweep, additions: Additions
) -> tuple[StoredSweep, int] | None:
    """The sweep and its number of new jobs, or None if it has been created or changed since it was read."""
    lock_sweep(connection, target.name)
    current = find_sweep(connection, target.name)
    if isinstance(target, NewSweep) and current is None:
        sweep_id = _create_sweep(connection, target, additions)
    elif (
        isinstance(target, StoredSweep)
        and current
        and (current.id, current.revision) == (target.id, target.revision)
    ):
        sweep_id = current.id
    else:
        return None
    write_blobs(connection, sweep_id, additions.blobs)
    _add_rows(connection, sweep_id, additions.rows, additions.annotations)
    insert_records(connection, t.bins, additions.bins, sweep_id=sweep_id)
    new_jobs = _add_plan(connection, choose_sweep(connection, target.name), additions.plan, additions.spec)
    return choose_sweep(connection, target.name), new_jobs


def add_settings(connection: sa.Connection, sweep: StoredSweep, settings: Sequence[Setting]) -> StoredSweep:
    sweep = hold_sweep(connection, sweep)
    check_grown_size(connection, sweep.id, settings, (), sweep.n_rows)
    _extend_grid(connection, sweep, settings)
    return reread(connection, sweep)


def check_grown_size(
    connection: sa.Connection, sweep_id: int, settings: Iterable[Setting], seeds: Iterable[int], n_rows: int
) -> None:
    """`settings` and `seeds` join the stored ones. `n_rows` counts all of the rows."""
    grid = read_settings(connection, sweep_id, grid_only=True).values()
    n_settings = len({setting.identity for setting in (*grid, *settings)})
    check_sweep_size(n_settings, len({*read_seeds(connection, sweep_id), *seeds}), n_rows)


def _create_sweep(connection: sa.Connection, sweep: NewSweep, additions: Additions) -> int:
    features = additions.features
    counts = {"n_rows": 0, "n_features": len(features), "longest_list": 0, "revision": 0}
    creation = t.sweeps.insert().values(**sweep._asdict(), **counts, spec=additions.spec, created_at=Now())
    sweep_id = connection.execute(creation.returning(t.sweeps.c.id)).scalar_one()
    insert_records(connection, t.features, features, sweep_id=sweep_id)
    lock_topic(connection, "ranks")
    highest = connection.scalar(sa.select(sa.func.max(t.ranks.c.rank))) or 0
    insert_many(connection, t.ranks, ["rank"], zip(range(highest + 1, len(features) + 1)))
    return int(sweep_id)


def write_blobs(connection: sa.Connection, sweep_id: int, blobs: Mapping[str, bytes]) -> None:
    connection.execute(t.blobs.delete().where(t.blobs.c.sweep_id == sweep_id, t.blobs.c.name.in_(blobs)))
    for name, content in blobs.items():
        for part, start in enumerate(range(0, len(content), _PART_BYTES)):
            piece = memoryview(content)[start : start + _PART_BYTES]
            connection.execute(
                t.blobs.insert().values(sweep_id=sweep_id, name=name, part=part, content=piece)
            )


def _add_rows(connection: sa.Connection, sweep_id: int, rows: Sequence[NewRow], notes: Annotations) -> None:
    """Stored rows get the annotations too. Keys, targets or attributes that are not given are kept."""
    given: dict[str, Sequence[Any]] = {}
    if any(key is not None for key in notes.row_keys):
        given["row_key"] = notes.row_keys
    if any(target is not None for target in notes.targets):
        given |= {"target": notes.targets, "target_number": notes.target_numbers}
    noted = {row_id: tuple(values) for row_id, *values in zip(notes.row_ids, *given.values(), strict=True)}
    columns, unknown = t.rows.c, (None,) * len(given)

    stored = connection.execute(
        sa.select(*columns["row_id", "position", *given]).where(columns.sweep_id == sweep_id)
    ).all()
    if corrections := [
        {"at": row.position, **dict(zip(given, noted[row.row_id], strict=True))}
        for row in stored
        if noted.get(row.row_id, row[2:]) != row[2:]
    ]:
        same_row = (columns.sweep_id == sweep_id, columns.position == sa.bindparam("at"))
        connection.execute(t.rows.update().where(*same_row), corrections)

    new = ((sweep_id, row.row_id, *row.predicted, *noted.get(row.row_id, unknown)) for row in rows)
    insert_many(connection, t.rows, ["sweep_id", "row_id", *Prediction._fields, *given], new)
    cells = (
        (sweep_id, row.predicted.position, feature, *_text_and_number(cell))
        for row in rows
        for feature, cell in enumerate(row.cells)
    )
    insert_many(connection, t.cells, t.cells.columns.keys(), cells)
    _update_sweep(connection, sweep_id, n_rows=t.sweeps.c.n_rows + len(rows))

    position_of = {row.row_id: row.position for row in stored} | {
        row.row_id: row.predicted.position for row in rows
    }
    for name, column in notes.attributes.items():
        values = {position_of[row_id]: cell for row_id, cell in zip(notes.row_ids, column, strict=True)}
        _set_attribute(connection, sweep_id, name, values)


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
    return None, None if cell is None or cell != cell else float(cell)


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

    new_jobs, reference_series_id = _extend_grid(connection, sweep, plan.settings), None
    if plan.reference:
        [setting_id] = _setting_ids(connection, sweep.id, [plan.reference.setting])
        new_jobs += _fill_series(connection, sweep, [(setting_id, plan.reference.seed)])
        its_series = (t.series.c.setting_id == setting_id, t.series.c.seed == plan.reference.seed)
        reference_series_id = connection.scalar(sa.select(t.series.c.id).where(*its_series))
    [in_use] = _setting_ids(connection, sweep.id, [plan.in_use]) if plan.in_use else [None]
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
    def stored() -> dict[Setting, int]:
        return {setting.identity: key for key, setting in read_settings(connection, sweep_id).items()}

    known = stored()
    new = {
        s.identity: (sweep_id, False, *setting_to_columns(s).values())
        for s in settings
        if s.identity not in known
    }
    insert_many(connection, t.settings, ["sweep_id", "in_grid", *STORED_KEYS], new.values())
    known = stored()
    return [known[setting.identity] for setting in settings]


def _fill_series(connection: sa.Connection, sweep: StoredSweep, wanted: list[tuple[int, int]]) -> int:
    """Queue the rows that each (setting id, seed) doesn't have yet."""
    settings = read_settings(connection, sweep.id)
    shared = {key: shared_by(setting) for key, setting in settings.items()}
    all_series = sa.select(t.series).where(t.series.c.sweep_id == sweep.id).order_by(t.series.c.id)
    existing = {(row.setting_id, row.seed): row.stream_id for row in connection.execute(all_series)}
    streams: dict[tuple[Hashable, int], int] = {
        (shared[key], seed): stream for (key, seed), stream in existing.items()
    }

    if unseen := list(
        dict.fromkeys((shared[key], seed) for key, seed in wanted if (shared[key], seed) not in streams)
    ):
        created = connection.scalars(
            t.streams.insert().returning(t.streams.c.id), [{"sweep_id": sweep.id}] * len(unseen)
        )
        streams.update(zip(unseen, sorted(created), strict=True))
    new_series = (
        (key, seed, streams[shared[key], seed]) for key, seed in wanted if (key, seed) not in existing
    )
    columns = ["sweep_id", "n_rows", "setting_id", "seed", "stream_id"]
    insert_many(connection, t.series, columns, ((sweep.id, 0, *series) for series in new_series))

    chosen = set(wanted)
    behind = connection.execute(all_series.where(t.series.c.n_rows < sweep.n_rows))
    short = [row for row in behind if (row.setting_id, row.seed) in chosen]
    if short:
        ranges = (
            JobRange(sweep.id, row.stream_id, row.id, 0, 0).part(
                sweep, settings[row.setting_id], row.n_rows, sweep.n_rows
            )
            for row in short
        )
        insert_records(connection, t.queue, ranges)
        filled = t.series.update().where(t.series.c.id == sa.bindparam("filled")).values(n_rows=sweep.n_rows)
        connection.execute(filled, [{"filled": row.id} for row in short])
        _update_sweep(connection, sweep.id, revision=t.sweeps.c.revision + 1)
    return sum(sweep.n_rows - row.n_rows for row in short)


def _update_sweep(connection: sa.Connection, sweep_id: int, **values: Any) -> None:
    connection.execute(t.sweeps.update().where(t.sweeps.c.id == sweep_id).values(values))
