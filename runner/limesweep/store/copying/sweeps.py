"""Copying sweeps: all or nothing, from one snapshot, and with no change to the source."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.membership import Membership
from limesweep.store import tables as t
from limesweep.store.copying.ownership import SWEEPS
from limesweep.store.copying.transfer import Transfer
from limesweep.store.db import migrate
from limesweep.store.db.address import Address
from limesweep.store.db.bulk import among
from limesweep.store.db.connection import Database, names_in
from limesweep.store.queue.enqueue import extend_ranks
from limesweep.store.sweeps import all_sweeps, lock_sweep
from limesweep.text import listed

Location = str | os.PathLike[str]


def copy_sweeps(source: Location, target: Location, names: Sequence[str], *, results_only: bool) -> list[str]:
    """Copy sweeps, and give their names.

    Args:
        source: The path or URL of a database of any release. It is not upgraded.
        target: The path or URL of another, which is created or upgraded if need be.
        names: Sweeps and studies. If there is none, every sweep is copied.
        results_only: Whether to leave out the model and the training data.
    """
    Address.parse(target)  # a mistake in it is found before any waiting
    with _readable(source, names) as origin:
        origin.read(_chosen, t.metadata, names)  # and one in the names before a target is created
        with closing(migrate.open_database(target, create=True)) as destination:
            copy = _Copy(origin, names, results_only=results_only)
            if origin.is_postgres or destination.is_postgres or origin.is_read_only:
                return origin.read(lambda reading: destination.write(copy.write, reading, t.metadata))
            return destination.write(copy.write_attached)


@contextmanager
def _readable(source: Location, names: Sequence[str]) -> Iterator[Database]:
    """The source or, if it is of an earlier release, an upgraded temporary copy of the chosen sweeps."""
    database, revision = migrate.open_as_it_is(source)
    with ExitStack() as stack:
        stack.callback(database.close)
        if revision == migrate.revisions()[-1]:
            yield database
            return
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="limesweep-")), "copy.db")
        with closing(Database(Address.parse(path))) as old:
            old.write(migrate.migrate, revision)
            database.read(_copy_old_tables, database, old, names)
        yield stack.enter_context(closing(migrate.open_database(path, create=False)))


def _copy_old_tables(
    reading: sa.Connection, source: Database, target: Database, names: Sequence[str]
) -> None:
    tables, ours = sa.MetaData(), target.read(names_in)
    tables.reflect(reading, only=lambda name, _tables: name in ours)
    ids = list(_chosen(reading, tables, names))
    target.write(lambda writing: Transfer(source, reading, tables, writing, results_only=False).copy(ids))


class _Copy:
    """The target's transaction, which is safe to repeat."""

    def __init__(self, source: Database, names: Sequence[str], *, results_only: bool) -> None:
        self._source = source
        self._names = names
        self._results_only = results_only
        self._new_ids: list[int] = []

    def write_attached(self, writing: sa.Connection) -> list[str]:
        """Copy between two SQLite files, through the one connection `writing`."""
        writing.detach()  # so that it is closed afterwards, and no later transaction locks the source
        writing.exec_driver_sql("ATTACH DATABASE ? AS source", (str(self._source.file),))
        tables = sa.MetaData()
        for table in t.metadata.tables.values():
            table.to_metadata(tables, schema="source")
        return self.write(writing, writing, tables)

    def write(self, writing: sa.Connection, reading: sa.Connection, tables: sa.MetaData) -> list[str]:
        """Copy to `writing` from the `tables` of `reading`, and give the sweeps' names."""
        chosen = _chosen(reading, tables, self._names)
        names = list(chosen.values())
        for name in sorted(names):
            lock_sweep(writing, name)
        present = {sweep.name: sweep.id for sweep in all_sweeps(writing)}
        if [present.get(name) for name in names] == self._new_ids:  # the reply to the commit was lost
            return names
        _check_free(names, list(present))
        transfer = Transfer(self._source, reading, tables, writing, results_only=self._results_only)
        new_ids = transfer.copy(list(chosen))
        _end_leases(writing, new_ids)
        extend_ranks(writing, writing.execute(sa.select(sa.func.max(t.sweeps.c.n_features))).scalar_one())
        self._new_ids = new_ids
        return names


def _chosen(connection: sa.Connection, tables: sa.MetaData, names: Sequence[str]) -> dict[int, str]:
    """The names of the sweeps that `names` mean, by ascending id."""
    [sweeps] = [table for table in tables.tables.values() if table.name == SWEEPS]
    found = connection.execute(sa.select(sweeps.c.id, sweeps.c.name).order_by(sweeps.c.id)).all()
    if not found:
        raise InputError("the source holds no sweep")
    known = dict.fromkeys(each for row in found for each in (_study(row.name), row.name) if each)
    if absent := [name for name in names if name not in known]:
        raise InputError(f"the source has no sweep or study {listed(absent)}. It holds {listed(known)}")
    wanted = set(names or known)
    return {row.id: row.name for row in found if wanted & {row.name, _study(row.name)}}


def _study(name: str) -> str | None:
    place = Membership.of(name)
    return place.study if place else None


def _check_free(names: Sequence[str], present: Sequence[str]) -> None:
    """Sweeps may join a study, but no name may mean both a sweep and a study."""
    taken = {*present, *map(_study, present)}.intersection(names)
    taken |= set(present).intersection(map(_study, names))
    if taken:
        raise InputError(
            f"the target already has {listed(sorted(taken, key=str))}, so nothing was copied. "
            "Name only the other sweeps, or `limesweep delete` these in the target first"
        )


def _end_leases(connection: sa.Connection, sweep_ids: Sequence[int]) -> None:
    """No run works on a copy, so the jobs that were leased wait again."""
    leased = t.queue.update().where(among(t.queue.c.sweep_id, sweep_ids), t.queue.c.state == "running")
    connection.execute(leased.values(state="pending", run_id=None, worker=None))
    connection.execute(t.runs.update().where(among(t.runs.c.sweep_id, sweep_ids)).values(expires_at=0))
