"""What `faithfulness` and `check` found, kept for the views and the report."""

from collections.abc import Mapping
from itertools import groupby, repeat
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from limesweep.records import Floats, Ints
from limesweep.store import tables as t
from limesweep.store.db.bulk import among, insert_many
from limesweep.store.db.connection import Now
from limesweep.store.sweeps import StoredSweep, hold_sweep


class Effects(NamedTuple):
    """How far one setting's top k, and as many random features, move the model on some rows."""

    positions: Ints
    effect: Floats
    random_effect: Floats


class StoredCheck(NamedTuple):
    result: str  # JSON
    revision: int  # the sweep's, when it was checked
    checked_at: float


def write_faithfulness(
    connection: sa.Connection, sweep: StoredSweep, k: int, effects: Mapping[int, Effects]
) -> None:
    """`effects` is by setting id. It replaces what was stored for the same rows, and other rows stay."""
    hold_sweep(connection, sweep)
    stored = t.faithfulness.c
    for setting_id, measured in effects.items():
        same = (stored.sweep_id == sweep.id, stored.setting_id == setting_id, stored.k == k)
        connection.execute(
            t.faithfulness.delete().where(*same, among(stored.position, measured.positions.tolist()))
        )
        constants = map(repeat, (sweep.id, setting_id, k))
        rows = zip(*constants, *(column.tolist() for column in measured), strict=False)
        insert_many(connection, t.faithfulness, stored.keys(), rows)


def read_faithfulness(connection: sa.Connection, sweep_id: int, k: int) -> dict[int, Effects]:
    """By setting id, for the settings that were measured at this k. Rows are in order of position."""
    stored = t.faithfulness.c
    query = sa.select(stored.setting_id, stored.position, stored.effect, stored.random_effect)
    query = query.where(stored.sweep_id == sweep_id, stored.k == k)
    rows = connection.execute(query.order_by(stored.setting_id, stored.position))
    return {
        setting_id: Effects(*map(np.array, list(zip(*its_rows, strict=True))[1:]))
        for setting_id, its_rows in groupby(rows, itemgetter(0))
    }


def write_check(connection: sa.Connection, sweep: StoredSweep, result: str) -> None:
    """Replace the sweep's stored check. `sweep` is as it was read before checking."""
    hold_sweep(connection, sweep)
    connection.execute(t.checks.delete().where(t.checks.c.sweep_id == sweep.id))
    values = {"result": result, "revision": sweep.revision, "checked_at": Now()}
    connection.execute(t.checks.insert().values(sweep_id=sweep.id, **values))


def read_check(connection: sa.Connection, sweep_id: int) -> StoredCheck | None:
    query = sa.select(*t.checks.c[StoredCheck._fields]).where(t.checks.c.sweep_id == sweep_id)
    row = connection.execute(query).first()
    return StoredCheck(*row) if row else None
