"""Reading the views row by row: for one row under many settings, or many rows under one."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.records import Record
from limesweep.store import tables as t
from limesweep.store.queries.slice_columns import SweepColumns
from limesweep.store.queries.slices import select_rows, select_settings
from limesweep.store.sweeps import StoredSweep

_LARGEST_ROW_ID = 2**31 - 1


def read_slice(connection: sa.Connection, sweep: StoredSweep, where: Sequence[str]) -> Sequence[int]:
    """The positions of the rows that meet `where`."""
    return select_rows(connection, SweepColumns(connection, sweep.name), where) or range(sweep.n_rows)


def read_chosen_settings(connection: sa.Connection, sweep: StoredSweep, where: Sequence[str]) -> list[Record]:
    columns = SweepColumns(connection, sweep.name)
    if select_rows(connection, columns, where) is not None:
        raise InputError(
            "one row is inspected, so conditions can only be on settings, as in 'num_samples = 500'"
        )
    return select_settings(connection, columns, where)


def read_rows(connection: sa.Connection, sweep: StoredSweep) -> list[Record]:
    """In order of position."""
    query = sa.select(t.rows).where(t.rows.c.sweep_id == sweep.id).order_by(t.rows.c.position)
    return [dict(row) for row in connection.execute(query).mappings()]


def find_row(connection: sa.Connection, sweep: StoredSweep, name: str) -> Record:
    """The row with this row_id, else with this row_key."""
    rows = t.rows.c
    in_sweep = sa.select(t.rows).where(rows.sweep_id == sweep.id).order_by(rows.row_id).limit(5)
    is_number = name.isascii() and name.isdigit() and len(name) <= 10 and int(name) <= _LARGEST_ROW_ID
    for condition in ([rows.row_id == int(name)] if is_number else []) + [rows.row_key == name]:
        found = connection.execute(in_sweep.where(condition)).mappings().all()
        if len(found) == 1:
            return dict(found[0])
        if found:
            ids = ", ".join(str(row["row_id"]) for row in found)
            raise InputError(f"several rows have the key {name!r}, so give a row_id, such as {ids}")
    ids = ", ".join(str(row.row_id) for row in connection.execute(in_sweep))
    raise InputError(
        f"sweep {sweep.name!r} explains no row whose row_id or row_key is {name!r}. "
        f"Its lowest row_ids are {ids}, and the explained_rows view has them all"
    )


def row_stability(
    connection: sa.Connection, k: int, setting_ids: Sequence[int], row_ids: Sequence[int] | None
) -> list[Record]:
    columns = "setting_id, row_id, jaccard_mean, jaccard_min, top1_mean"
    return _read(connection, f"SELECT {columns} FROM row_stability WHERE k = :k", setting_ids, row_ids, k=k)


def feature_stability(
    connection: sa.Connection, k: int, setting_ids: Sequence[int], row_id: int
) -> list[Record]:
    columns = "setting_id, feature, inclusion_rate, weight_mean, weight_variance, sign_agreement"
    query = f"SELECT {columns} FROM feature_stability WHERE k = :k"
    return _read(connection, query, setting_ids, [row_id], k=k)


def fits(
    connection: sa.Connection, sweep: StoredSweep, setting_ids: Sequence[int], row_ids: Sequence[int]
) -> list[Record]:
    """The `quality` and `neighbour_mass` of each explanation, without those of references."""
    query = (
        "SELECT setting_id, quality, neighbour_mass FROM explanations "
        "WHERE seed IN (SELECT seed FROM ls_seeds WHERE sweep_id = :sweep)"
    )
    return _read(connection, query, setting_ids, row_ids, sweep=sweep.id)


def _read(
    connection: sa.Connection,
    query: str,
    setting_ids: Sequence[int],
    row_ids: Sequence[int] | None,
    **parameters: Any,
) -> list[Record]:
    # Spelled out, since a slice can have more rows than a statement can have parameters.
    for column, numbers in (("setting_id", setting_ids), ("row_id", row_ids)):
        if numbers is not None:
            query += f" AND {column} IN ({', '.join(f'{number:d}' for number in numbers)})"
    return [dict(row) for row in connection.execute(sa.text(query), parameters).mappings()]
