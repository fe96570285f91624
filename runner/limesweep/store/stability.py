"""The stability table of a sweep, or of any slice of it."""

import json
from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.records import Record
from limesweep.settings import GRID_KEYS
from limesweep.store.connection import Database
from limesweep.store.groups import Group, split_rows
from limesweep.store.interrupts import QueryThreads
from limesweep.store.slice_columns import SweepColumns
from limesweep.store.slices import select_rows, select_settings
from limesweep.store.views import view_query

# As many as the pool keeps connections. More threads than cores share a few settings out evenly.
THREADS = 5
_LAST_KEYS = ("kernel_width", "num_samples")
_ORDER = (*(key for key in GRID_KEYS if key not in ("kernel_multiplier", *_LAST_KEYS)), *_LAST_KEYS)


def stability_table(
    database: Database, sweep: str, k: int, where: Sequence[str] = (), by: str | None = None
) -> list[Record]:
    """Rows of `setting_stability`, each with its scored pairs' `pair_jaccards`: (seed_a, seed_b, mean).

    `by` a row attribute or a feature gives a row for each setting and `group`. `by` an option sorts by it.
    """
    setting_ids, groups = database.read(_choose, sweep, k, where, by)
    if not setting_ids:
        return []
    sliced = groups[0].positions is not None
    view = view_query(
        "setting_stability", postgres=database.is_postgres, sliced=sliced, with_pair_jaccards=True
    )
    query = sa.text(f"SELECT * FROM ({view}) AS stability WHERE k = :k AND setting_id IN :settings")
    query = query.bindparams(sa.bindparam("settings", expanding=True), k=int(k))
    threads = QueryThreads(THREADS)

    def measure(connection: sa.Connection, settings: list[int], group: Group) -> list[Record]:
        parameters: Record = {"settings": settings}
        if database.is_postgres:
            # Statistics taken early in a run would have it read the whole table for each pair.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        if sliced:
            positions = json.dumps(group.positions)
            parameters["positions"] = f"{{{positions[1:-1]}}}" if database.is_postgres else positions
        with threads.watching(connection.connection.driver_connection):
            return [_record(row, group) for row in connection.execute(query, parameters).mappings()]

    # Enough parts to keep the threads busy to the end, but few, since each one is planned anew.
    n_parts = min(len(setting_ids), -(-2 * THREADS // len(groups)))
    parts = [setting_ids[start::n_parts] for start in range(n_parts)]
    found = threads.run([partial(database.read, measure, part, group) for group in groups for part in parts])
    place = {setting_id: index for index, setting_id in enumerate(setting_ids)}
    return sorted((record for part in found for record in part), key=lambda row: place[row["setting_id"]])


def _choose(
    connection: sa.Connection, sweep: str, k: int, where: Sequence[str], by: str | None
) -> tuple[list[int], list[Group]]:
    """The settings to measure, in the table's order, and the groups of rows to measure each on."""
    columns = SweepColumns(connection, sweep)
    longest = columns.longest_list
    if k < 1 or 0 < longest < k:
        limit = f"from 1 to {longest}, the length of the sweep's longest list" if longest else "1 or more"
        raise InputError(f"k is {k}, but must be {limit}")
    by_column = None if by is None else columns.find(by)
    settings = select_settings(connection, columns, where)
    positions = select_rows(connection, columns, where)
    groups, order = [Group(None, positions)], _ORDER
    if by_column and by_column.of_setting:
        order = (by_column.name, *order)
    elif by_column:
        groups = split_rows(connection, columns, by_column, positions)
    settings.sort(key=lambda setting: [setting[key] for key in order])
    return [setting["setting_id"] for setting in settings] if longest else [], groups


def _record(row: sa.RowMapping, group: Group) -> Record:
    record = dict(row)
    for key in ("complete", "sample_around_instance"):
        record[key] = bool(record[key])
    pairs = [pair.split() for pair in (record.pop("pair_jaccards") or "").split(",") if pair]
    if group.label is not None:
        record["group"] = group.label
    record["pair_jaccards"] = sorted(
        (int(seed_a), int(seed_b), float(mean)) for seed_a, seed_b, mean in pairs
    )
    return record
