"""What was measured with the model, and what `check` found, kept for the views and the report."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.records import Bools, Floats, Ints
from limesweep.store import tables as t
from limesweep.store.db.bulk import among, insert_many
from limesweep.store.db.connection import Now
from limesweep.store.sweeps import StoredSweep, hold_sweep


class Effects(NamedTuple):
    """How far one setting's top k, and as many random features, move the model on some rows.

    Attributes:
        positions: The rows that were measured.
        effect: For each, the mean change of the output when its top k take other values.
        random_effect: The same for as many random features.
    """

    positions: Ints
    effect: Floats
    random_effect: Floats


class WhatIfs(NamedTuple):
    """What each feature alone does to the output of some rows.

    Attributes:
        positions: The rows.
        floors: For each, the size of a what-if that is too small to count.
        effects: Their what-ifs, as (rows, features).
    """

    positions: Ints
    floors: Floats
    effects: Floats

    @property
    def known(self) -> Bools:
        """Whether the model answered all that it was asked for each row."""
        known: Bools = np.isfinite(self.floors) & np.isfinite(self.effects).all(axis=1)
        return known

    def part(self, rows: Bools) -> "WhatIfs":
        """Those of the `rows` that are marked."""
        return WhatIfs(self.positions[rows], self.floors[rows], self.effects[rows])


class StoredCheck(NamedTuple):
    """A sweep's latest check.

    Attributes:
        result: What it found, as JSON.
        revision: The sweep's revision when it was checked.
        checked_at: When that was, in seconds since 1970.
    """

    result: str
    revision: int
    checked_at: float


def write_faithfulness(
    connection: sa.Connection, sweep: StoredSweep, k: int, effects: Mapping[int, Effects]
) -> None:
    """Store effects in place of those of the same setting, k and row. Other rows keep theirs.

    Args:
        sweep: The sweep that was measured.
        k: The depth of the lists that were measured.
        effects: The effects, by setting id.
    """
    hold_sweep(connection, sweep)
    for setting_id, measured in effects.items():
        keys = {"sweep_id": sweep.id, "setting_id": setting_id, "k": k}
        figures = {"effect": measured.effect, "random_effect": measured.random_effect}
        _replace_rows(connection, t.faithfulness, keys, measured.positions, figures)


def _replace_rows(
    connection: sa.Connection,
    table: sa.Table,
    keys: Mapping[str, int],
    positions: Ints,
    figures: Mapping[str, Floats],
) -> None:
    """Put `figures`, by column, in place of what a measurement's table holds for `keys` and `positions`."""
    same_keys = [table.c[name] == value for name, value in keys.items()]
    connection.execute(table.delete().where(*same_keys, among(table.c.position, positions.tolist())))
    columns = [positions.tolist(), *(values.tolist() for values in figures.values())]
    rows = ((*keys.values(), *row) for row in zip(*columns, strict=True))
    insert_many(connection, table, [*keys, "position", *figures], rows)


def read_faithfulness(connection: sa.Connection, sweep_id: int, k: int) -> dict[int, Effects]:
    """The effects at depth `k` of the sweep with `sweep_id`, by setting id and in order of position."""
    stored = t.faithfulness.c
    query = sa.select(stored.setting_id, stored.position, stored.effect, stored.random_effect)
    query = query.where(stored.sweep_id == sweep_id, stored.k == k)
    rows = connection.execute(query.order_by(stored.setting_id, stored.position))
    found = {}
    for setting_id, its_rows in groupby(rows, itemgetter(0)):
        _, positions, effect, random_effect = zip(*its_rows, strict=True)
        found[setting_id] = Effects(np.array(positions), np.array(effect), np.array(random_effect))
    return found


def write_what_ifs(connection: sa.Connection, sweep: StoredSweep, found: WhatIfs) -> None:
    """Store what was `found` for rows of `sweep`, unless another command has measured them meanwhile."""
    hold_sweep(connection, sweep)
    stored = read_floors(connection, sweep.id)
    is_new = np.array([stored.get(position) is None for position in found.positions.tolist()])
    floors = np.where(found.known, found.floors, np.array(None))
    keys = {"sweep_id": sweep.id}
    _replace_rows(connection, t.what_if_rows, keys, found.positions[is_new], {"effect_floor": floors[is_new]})
    kept = is_new & found.known
    rows = (
        (sweep.id, position, feature, effect)
        for position, effects in zip(
            found.positions[kept].tolist(), found.effects[kept].tolist(), strict=True
        )
        for feature, effect in enumerate(effects)
    )
    insert_many(connection, t.what_ifs, ["sweep_id", "position", "feature", "effect"], rows)


def read_floors(connection: sa.Connection, sweep_id: int) -> dict[int, float | None]:
    """The floor of each tried row of the sweep with `sweep_id`, by position. None if the model failed."""
    stored = t.what_if_rows.c
    query = sa.select(stored.position, stored.effect_floor).where(stored.sweep_id == sweep_id)
    return {row.position: row.effect_floor for row in connection.execute(query)}


def read_what_ifs(connection: sa.Connection, sweep: StoredSweep, positions: Sequence[int]) -> WhatIfs:
    """The what-ifs of `sweep` for those of the ascending `positions` that have them."""
    floors, stored = read_floors(connection, sweep.id), t.what_ifs.c
    known = [position for position in positions if floors.get(position) is not None]
    query = sa.select(stored.effect).where(stored.sweep_id == sweep.id, among(stored.position, known))
    effects = connection.scalars(query.order_by(stored.position, stored.feature)).all()
    return WhatIfs(
        np.array(known, np.int64),
        np.array([floors[position] for position in known]),
        np.reshape(effects, (len(known), sweep.n_features)),
    )


def read_all_what_ifs(connection: sa.Connection, sweeps: Sequence[StoredSweep]) -> list[WhatIfs]:
    """The what-ifs of every tried row of each of `sweeps`. A row on which the model failed has NaN."""
    ids, rows, stored = [sweep.id for sweep in sweeps], t.what_if_rows.c, t.what_ifs.c
    query = sa.select(rows.sweep_id, rows.position, rows.effect_floor).where(among(rows.sweep_id, ids))
    found = connection.execute(query.order_by(rows.sweep_id, rows.position))
    owners, positions, floors = np.array([tuple(row) for row in found.all()], float).reshape(-1, 3).T
    in_order = sa.select(stored.effect).order_by(stored.sweep_id, stored.position, stored.feature)
    flat = np.array(connection.scalars(in_order.where(among(stored.sweep_id, ids))).all())
    by_id, start = {}, 0
    for sweep in sorted(sweeps, key=lambda sweep: sweep.id):
        own = owners == sweep.id
        known = ~np.isnan(floors[own])
        effects = np.full((len(known), sweep.n_features), np.nan)
        stop = start + known.sum() * sweep.n_features
        effects[known] = flat[start:stop].reshape(-1, sweep.n_features)
        by_id[sweep.id], start = WhatIfs(positions[own].astype(np.int64), floors[own], effects), stop
    return [by_id[sweep_id] for sweep_id in ids]


def write_check(connection: sa.Connection, sweep: StoredSweep, result: str) -> None:
    """Make the JSON `result` the stored check of `sweep`, as that was read before checking."""
    hold_sweep(connection, sweep)
    connection.execute(t.checks.delete().where(t.checks.c.sweep_id == sweep.id))
    values = {"result": result, "revision": sweep.revision, "checked_at": Now()}
    connection.execute(t.checks.insert().values(sweep_id=sweep.id, **values))


def read_check(connection: sa.Connection, sweep_id: int) -> StoredCheck | None:
    """The latest check of the sweep with `sweep_id`, if it has one."""
    query = sa.select(*t.checks.c[StoredCheck._fields]).where(t.checks.c.sweep_id == sweep_id)
    row = connection.execute(query).first()
    return StoredCheck(*row) if row else None
