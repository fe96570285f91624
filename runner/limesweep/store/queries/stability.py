"""The stability table of a sweep, or of any slice of it."""

from collections.abc import Callable, Sequence
from functools import partial

import sqlalchemy as sa

from limesweep.records import Record
from limesweep.settings import LIME_KEYS
from limesweep.store.db.connection import Database
from limesweep.store.db.interrupts import QueryThreads
from limesweep.store.db.views import slice_parameters, view_query
from limesweep.store.queries.groups import Group, split_rows
from limesweep.store.queries.rank_gaps import read_rank_gaps
from limesweep.store.queries.slice_columns import SweepColumns
from limesweep.store.queries.slices import select_rows, select_settings
from limesweep.store.sweeps import choose_sweep

# As many as the pool keeps connections. More threads than cores share a few settings out evenly.
THREADS = 5
_LAST_KEYS = ("kernel_width", "num_samples")
_ORDER = (*(key for key in LIME_KEYS if key not in ("kernel_multiplier", *_LAST_KEYS)), *_LAST_KEYS)


def stability_table(
    database: Database,
    name: str,
    k: int,
    where: Sequence[str] = (),
    by: str | None = None,
    condense: Callable[[Record], Record] = dict,
) -> list[Record]:
    """Rows of `setting_stability`, each with what its intervals are made from.

    `pair_jaccards` and `pair_top1s` hold (seed_a, seed_b, mean), `reference_jaccards` and `reference_top1s`
    hold (seed, mean), and `leads` is by depth, for a sweep whose rows share their draws.
    `by` a row attribute or a feature gives a row for each setting and `group`. `by` an option sorts by it.
    Each row goes through `condense` as it is read, since all settings' pairs together can fill the memory.
    """
    sweep = database.read(choose_sweep, name)
    setting_ids, groups = database.read(_choose, name, where, by)
    postgres, sliced = database.is_postgres, groups[0].positions is not None
    query = sa.text(view_query("setting_stability", postgres=postgres, sliced=sliced, in_report=True))
    query = query.bindparams(sa.bindparam("settings", expanding=True), k=k)
    threads = QueryThreads(THREADS)

    def measure(connection: sa.Connection, settings: list[int], group: Group) -> list[Record]:
        if postgres:
            # Statistics taken early in a run would have it read the whole table for each pair.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        parameters = slice_parameters(group.positions, postgres=postgres) if group.positions else {}
        with threads.watching(connection.connection.driver_connection):
            rows = connection.execute(query, {"settings": settings, **parameters}).mappings().all()
            leads = {}
            if sweep.seeding == "per_row":
                leads = read_rank_gaps(connection, settings, k, group.positions or range(sweep.n_rows))
        return [condense(_record(row, group) | {"leads": leads.get(row["setting_id"], {})}) for row in rows]

    # Enough parts to keep the threads busy to the end, but few, since each one is planned anew.
    n_parts = min(len(setting_ids), -(-2 * THREADS // len(groups)))
    parts = [setting_ids[start::n_parts] for start in range(n_parts)]
    found = threads.run([partial(database.read, measure, part, group) for group in groups for part in parts])
    place = {setting_id: index for index, setting_id in enumerate(setting_ids)}
    return sorted((record for part in found for record in part), key=lambda row: place[row["setting_id"]])


def _choose(
    connection: sa.Connection, sweep: str, where: Sequence[str], by: str | None
) -> tuple[list[int], list[Group]]:
    """The settings to measure, in the table's order, and the groups of rows to measure each on."""
    columns = SweepColumns(connection, sweep)
    by_column = None if by is None else columns.find(by)
    settings = select_settings(connection, columns, where)
    positions = select_rows(connection, columns, where)
    groups, order = [Group(None, positions)], _ORDER
    if by_column and by_column.of_setting:
        order = (by_column.name, *order)
    elif by_column:
        groups = split_rows(connection, columns, by_column, positions)
    settings.sort(key=lambda setting: [setting[key] for key in order])
    return [setting["setting_id"] for setting in settings], groups


def _record(row: sa.RowMapping, group: Group) -> Record:
    record = dict(row)
    for key in ("complete", "sample_around_instance"):
        record[key] = bool(record[key])
    for key in ("pair_jaccards", "pair_top1s", "reference_jaccards", "reference_top1s"):
        entries = (entry.split() for entry in (record[key] or "").split(",") if entry)
        record[key] = sorted((*map(int, seeds), float(mean)) for *seeds, mean in entries)
    if group.label is not None:
        record["group"] = group.label
    return record
