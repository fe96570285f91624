"""Creating a sweep and adding to it. The caller runs all of one enqueue in one transaction."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from limesweep.records import Plan, Record
from limesweep.settings import GRID_KEYS, Draw, Setting
from limesweep.store import tables as t
from limesweep.store.db.bulk import insert_many, insert_records
from limesweep.store.db.connection import now, take_turn
from limesweep.store.queue.leases import pending_range
from limesweep.store.sweeps import StoredSweep, read_seeds, read_settings

_PART_BYTES = 2**24


def create_sweep(connection: sa.Connection, features: list[Record], **columns: Any) -> int:
    counts = {"n_rows": 0, "n_features": len(features), "longest_list": 0, "revision": 0}
    creation = t.sweeps.insert().values(**columns, **counts, created_at=now(connection))
    sweep_id = connection.execute(creation.returning(t.sweeps.c.id)).scalar_one()
    insert_records(connection, t.features, features, sweep_id=sweep_id)
    take_turn(connection, "ranks")
    highest = connection.scalar(sa.select(sa.func.max(t.ranks.c.rank))) or 0
    insert_many(connection, t.ranks, ["rank"], zip(range(highest + 1, len(features) + 1)))
    return int(sweep_id)


def write_blobs(connection: sa.Connection, sweep_id: int, blobs: dict[str, bytes]) -> None:
    connection.execute(t.blobs.delete().where(t.blobs.c.sweep_id == sweep_id, t.blobs.c.name.in_(blobs)))
    for name, content in blobs.items():
        for part, start in enumerate(range(0, len(content), _PART_BYTES)):
            piece = content[start : start + _PART_BYTES]
            connection.execute(
                t.blobs.insert().values(sweep_id=sweep_id, name=name, part=part, content=piece)
            )


def add_rows(
    connection: sa.Connection,
    sweep_id: int,
    rows: list[Record],
    cells: Sequence[Sequence[str | float | None]],
) -> None:
    insert_records(connection, t.rows, rows, sweep_id=sweep_id)
    values = (
        (sweep_id, row["position"], feature, *_text_and_number(cell))
        for row, row_cells in zip(rows, cells, strict=True)
        for feature, cell in enumerate(row_cells)
    )
    insert_many(connection, t.cells, t.cells.columns.keys(), values)
    _update_sweep(connection, sweep_id, n_rows=t.sweeps.c.n_rows + len(rows))


def annotate_rows(
    connection: sa.Connection,
    sweep_id: int,
    row_ids: Sequence[int],
    *,
    row_keys: Sequence[str | None] = (),
    targets: Sequence[str | None] = (),
    target_numbers: Sequence[float | None] = (),
    attributes: Mapping[str, Sequence[str | float | None]],
) -> None:
    """Add or correct what no explanation depends on. Each sequence follows `row_ids`, which are stored.

    Other rows and attributes stay as they are, and so do keys or targets if none at all is given.
    """
    given: dict[str, Sequence[Any]] = {}
    if any(key is not None for key in row_keys):
        given["row_key"] = row_keys
    if any(target is not None for target in targets):
        given |= {"target": targets, "target_number": target_numbers}
    if not given and not attributes:
        return
    rows = t.rows.c
    query = sa.select(rows["row_id", "position", *given]).where(rows.sweep_id == sweep_id)
    stored = {row.row_id: row for row in connection.execute(query)}
    positions = [stored[row_id].position for row_id in row_ids]
    if changes := [
        {"at": stored[row_id].position, **dict(zip(given, values, strict=True))}
        for row_id, *values in zip(row_ids, *given.values(), strict=True)
        if tuple(values) != stored[row_id][2:]
    ]:
        same_row = (rows.sweep_id == sweep_id, rows.position == sa.bindparam("at"))
        connection.execute(t.rows.update().where(*same_row), changes)

    cells = t.attributes.c
    among = cells.position.in_(sa.bindparam("positions", positions, literal_execute=True))
    for name, column in attributes.items():
        connection.execute(
            t.attributes.delete().where(cells.sweep_id == sweep_id, cells.attribute == name, among)
        )
        new = zip(positions, map(_text_and_number, column), strict=True)
        insert_many(connection, t.attributes, cells.keys(), ((sweep_id, name, at, *cell) for at, cell in new))


def _text_and_number(cell: str | float | None) -> tuple[str | None, float | None]:
    if isinstance(cell, str):
        return cell, None
    return None, None if cell is None or cell != cell else float(cell)


def add_bins(connection: sa.Connection, sweep_id: int, bins: Iterable[Record]) -> None:
    insert_records(connection, t.bins, bins, sweep_id=sweep_id)


def adopt_plan(connection: sa.Connection, sweep: StoredSweep, plan: Plan, spec: str) -> int:
    """Add the plan's seeds and settings, and replace the rest. Returns the number of new jobs."""
    seeds = {*read_seeds(connection, sweep.id), *plan.seeds}
    against = set(plan.reference.against_seeds if plan.reference else ())
    for table, rows in (
        (t.seeds, [(sweep.id, seed, seed in against) for seed in seeds]),
        (t.pairs, [(sweep.id, *pair) for pair in plan.pairs]),
    ):
        connection.execute(table.delete().where(table.c.sweep_id == sweep.id))
        insert_many(connection, table, table.columns.keys(), rows)

    new_jobs, reference_series_id = extend_grid(connection, sweep, plan.settings), None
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


def extend_grid(connection: sa.Connection, sweep: StoredSweep, settings: Sequence[Setting]) -> int:
    """Add settings, and give every setting of the grid all of the sweep's seeds and rows."""
    ids = _setting_ids(connection, sweep.id, settings)
    joining = t.settings.update().where(t.settings.c.id == sa.bindparam("joining")).values(in_grid=True)
    connection.execute(joining, [{"joining": setting_id} for setting_id in ids])
    _update_sweep(connection, sweep.id, revision=t.sweeps.c.revision + 1)
    grid = read_settings(connection, sweep.id, grid_only=True)
    wanted = [(setting_id, seed) for seed in read_seeds(connection, sweep.id) for setting_id in grid]
    return _fill_series(connection, sweep, wanted)


def _setting_ids(connection: sa.Connection, sweep_id: int, settings: Sequence[Setting]) -> list[int]:
    def stored() -> dict[Setting, int]:
        return {setting.identity: key for key, setting in read_settings(connection, sweep_id).items()}

    known = stored()
    new = {
        s.identity: {key: getattr(s, key) for key in GRID_KEYS} for s in settings if s.identity not in known
    }
    insert_records(connection, t.settings, new.values(), sweep_id=sweep_id, in_grid=False)
    known = stored()
    return [known[setting.identity] for setting in settings]


def _fill_series(connection: sa.Connection, sweep: StoredSweep, wanted: list[tuple[int, int]]) -> int:
    """Queue the rows that each (setting id, seed) doesn't have yet."""
    draws = {key: setting.draw for key, setting in read_settings(connection, sweep.id).items()}
    all_series = sa.select(t.series).where(t.series.c.sweep_id == sweep.id).order_by(t.series.c.id)
    existing = {(row.setting_id, row.seed): row.stream_id for row in connection.execute(all_series)}
    streams: dict[tuple[Draw, int], int] = {
        (draws[key], seed): stream for (key, seed), stream in existing.items()
    }

    if unseen := list(
        dict.fromkeys((draws[key], seed) for key, seed in wanted if (draws[key], seed) not in streams)
    ):
        created = connection.scalars(
            t.streams.insert().returning(t.streams.c.id), [{"sweep_id": sweep.id}] * len(unseen)
        )
        streams.update(zip(unseen, sorted(created), strict=True))
    new_series = (
        (key, seed, streams[draws[key], seed]) for key, seed in wanted if (key, seed) not in existing
    )
    columns = ["sweep_id", "n_rows", "setting_id", "seed", "stream_id"]
    insert_many(connection, t.series, columns, ((sweep.id, 0, *series) for series in new_series))

    chosen = set(wanted)
    behind = connection.execute(all_series.where(t.series.c.n_rows < sweep.n_rows))
    short = [row for row in behind if (row.setting_id, row.seed) in chosen]
    if short:
        ranges = (pending_range(sweep, row.stream_id, row.id, row.n_rows, sweep.n_rows) for row in short)
        insert_records(connection, t.queue, ranges)
        filled = t.series.update().where(t.series.c.id == sa.bindparam("filled")).values(n_rows=sweep.n_rows)
        connection.execute(filled, [{"filled": row.id} for row in short])
    return sum(sweep.n_rows - row.n_rows for row in short)


def _update_sweep(connection: sa.Connection, sweep_id: int, **values: Any) -> None:
    connection.execute(t.sweeps.update().where(t.sweeps.c.id == sweep_id).values(values))
