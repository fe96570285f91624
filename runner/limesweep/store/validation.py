"""What `faithfulness` and `check` found, kept for the views and the report."""

from collections.abc import Mapping
from itertools import groupby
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
    """How far one setting's top k, and as many random features, move the model on some rows.

    Attributes:
        positions: The rows that were measured.
        effect: For each, the mean change of the output when its top k take other values.
        random_effect: The same for as many random features.
    """

    positions: Ints
    effect: Floats
    random_effect: Floats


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
