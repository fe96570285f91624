"""Finding, reading and deleting sweeps."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from limesweep.errors import InputError, LimesweepError
from limesweep.membership import Membership
from limesweep.methods import method_named, setting_from_columns
from limesweep.records import Prediction, StoredModel
from limesweep.settings import Seeding, Setting, Task
from limesweep.store import tables as t
from limesweep.store.db.connection import Database, lock_topic
from limesweep.text import is_one_line, listed


class SweepDeletedError(LimesweepError):
    """Another command deleted the sweep that this one was using."""

    def __str__(self) -> str:
        return "the sweep was deleted while it was being worked on"


class ResultsOnlyError(InputError):
    """What was asked for was left out when the sweep was copied."""


@dataclass(frozen=True)
class NewSweep:
    """The columns of ls_sweeps that are set once.

    Attributes:
        name: The sweep's name, which is unique in the database.
        task: The model's task.
        seeding: Whether each row starts from the seed.
        label: The class explained for every row. It is None if that varies, and for a regression.
        data_fingerprint: Tells whether other data is the same.
        model_fingerprint: Tells whether another model is the same.
        model_name: What to call the model.
        model_kind: The form in which the model is stored.
        model_description: The model's classes and columns, as JSON.
        model_recipe: How the model was trained, if limesweep trained it.
        host: The host that created the sweep.
        versions: That host's library versions, as JSON.
        score_name: The measure of the next two, which are None unless limesweep trained the model.
        score: The model's quality on held-out rows.
        baseline_score: That of a constant guess.
    """

    name: str
    task: Task
    seeding: Seeding
    label: str | None
    data_fingerprint: str
    model_fingerprint: str
    model_name: str
    model_kind: Any
    model_description: str
    model_recipe: str | None
    host: str
    versions: str
    score_name: str | None = None
    score: float | None = None
    baseline_score: float | None = None


@dataclass(frozen=True, kw_only=True)
class StoredSweep(NewSweep):
    """A whole row of ls_sweeps.

    Attributes:
        id: Its number, which no later sweep gets.
        spec: The latest spec, as JSON.
        n_rows: The number of explained rows.
        n_features: The number of features.
        longest_list: The length of the longest list stored so far.
        reference_series_id: The series of the current reference, if there is one.
        revision: Grows with each enqueue that adds jobs.
        created_at: When it was created, in seconds since 1970.
        in_use_setting_id: The setting that the spec says is in use, if it names one.
        study: Its study. This and the next three are the parts of its name, and None outside a study.
        data: Its data set's name in the study.
        model: Its model's name in the study.
        model_seed: The seed with which that was trained, if it has one.
    """

    id: int
    spec: str
    n_rows: int
    n_features: int
    longest_list: int
    reference_series_id: int | None
    revision: int
    created_at: float
    in_use_setting_id: int | None
    study: str | None
    data: str | None
    model: str | None
    model_seed: int | None


class Feature(NamedTuple):
    """A feature of a sweep.

    Attributes:
        name: Its name.
        categorical: Whether its values are categories.
        commonest_share: The share of the training rows that hold its commonest value.
    """

    name: str
    categorical: bool
    commonest_share: float


def differs(sweep: StoredSweep, what: str) -> InputError:
    """The error for a `sweep` that cannot be added to, since it has `what`, such as "other data"."""
    return InputError(
        f"sweep {sweep.name!r} exists with {what}. Use another name, or `limesweep delete` it first"
    )


def all_sweeps(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[StoredSweep]:
    """Every sweep in the database that meets the `conditions`, the oldest first."""
    query = sa.select(*(t.sweeps.c[field.name] for field in fields(StoredSweep))).where(*conditions)
    return [StoredSweep(**row._mapping) for row in connection.execute(query.order_by(t.sweeps.c.id))]


def find_sweep(connection: sa.Connection, name: str) -> StoredSweep | None:
    """The sweep called `name`, or None."""
    return next(iter(all_sweeps(connection, _holds(t.sweeps.c.name, name))), None)


def find_study(connection: sa.Connection, name: str) -> list[StoredSweep]:
    """The sweeps of the study called `name`, by data, model and seed. It has none if it doesn't exist."""
    members = all_sweeps(connection, _holds(t.sweeps.c.study, name))
    return sorted(members, key=lambda sweep: (sweep.data, sweep.model, sweep.model_seed or 0, sweep.name))


def _holds(column: sa.Column[str], name: str) -> sa.ColumnElement[bool]:
    """No stored name has a character that the drivers would refuse."""
    return column == name if is_one_line(name) else sa.false()


def choose_sweep(connection: sa.Connection, name: str | None) -> StoredSweep:
    """The sweep called `name` or, given None, the only one. Otherwise an InputError lists the sweeps."""
    if name is not None and (sweep := find_sweep(connection, name)):
        return sweep
    sweeps = all_sweeps(connection)
    if name is None and len(sweeps) == 1:
        return sweeps[0]
    if study := choose_study(connection, name):
        members = listed([sweep.name for sweep in find_study(connection, study)])
        raise InputError(f"{study!r} is a study, and this takes one of its sweeps: {members}")
    if name is None and sweeps:
        names = listed([sweep.name for sweep in sweeps])
        raise InputError(f"this database holds several sweeps, so name one: {names}")
    raise _absent(f"sweep {name!r}", sweeps)


def choose_study(connection: sa.Connection, name: str | None) -> str | None:
    """The study that a command's argument `name` means, or None if it means a sweep, or nothing.

    Without a name, that is the study to which all of several sweeps belong.
    """
    if name is None:
        studies = connection.scalars(sa.select(t.sweeps.c.study)).all()
        return studies[0] if len(studies) > 1 and len(set(studies)) == 1 else None
    members = find_study(connection, name)
    if members and find_sweep(connection, name):  # an earlier release allowed that
        raise InputError(
            f"{name!r} is both a sweep and the study of {listed([sweep.name for sweep in members])}. "
            f"In Python, connect().sweep({name!r}) and connect().study({name!r}) tell them apart"
        )
    return name if members else None


def study_sweeps(connection: sa.Connection, name: str) -> list[StoredSweep]:
    """The sweeps of the study called `name`, by data, model and seed. An InputError says if there is none."""
    if members := find_study(connection, name):
        return members
    if find_sweep(connection, name):
        raise InputError(f"{name!r} is a sweep, and not a study")
    raise _absent(f"study {name!r}", all_sweeps(connection))


def check_name_is_free(connection: sa.Connection, name: str) -> None:
    """Refuse a new sweep called `name` if a sweep and a study would then have the same name."""
    if find_sweep(connection, name):
        return
    if find_study(connection, name):
        raise InputError(f"{name!r} is a study in this database. Give the sweep another name")
    if (membership := Membership.of(name)) and find_sweep(connection, membership.study):
        raise InputError(f"{membership.study!r} is a sweep in this database. Give the study another name")


def _absent(what: str, sweeps: list[StoredSweep]) -> InputError:
    if not sweeps:
        return InputError("this database holds no sweep. Start one with `limesweep run SPEC`")
    names = dict.fromkeys(sweep.study or sweep.name for sweep in sweeps)
    return InputError(f"there is no {what}. This database holds {listed(list(names))}")


def reread(connection: sa.Connection, sweep: StoredSweep) -> StoredSweep:
    """`sweep` as it is stored now. Raises SweepDeletedError if it is gone."""
    current = find_sweep(connection, sweep.name)
    if current is None or current.id != sweep.id:
        raise SweepDeletedError
    return current


def while_it_exists(database: Database, sweep: StoredSweep) -> Database:
    """`database`, on which any read raises SweepDeletedError once `sweep` is gone."""
    return database.checking(partial(_check_exists, sweep_id=sweep.id))


def _check_exists(connection: sa.Connection, sweep_id: int) -> None:
    if connection.scalar(sa.select(t.sweeps.c.id).where(t.sweeps.c.id == sweep_id)) is None:
        raise SweepDeletedError


def has_model(connection: sa.Connection, sweep_id: int) -> bool:
    """Whether the sweep with `sweep_id` has its model, which a copy of results only lacks."""
    parts = sa.select(t.blobs.c.part).where(t.blobs.c.sweep_id == sweep_id, t.blobs.c.name == "model")
    return connection.scalar(parts.limit(1)) is not None


def read_blobs(connection: sa.Connection, sweep_id: int, *names: str) -> dict[str, bytes]:
    """The content of each of the blobs called `names`, of the sweep with `sweep_id`."""
    parts = sa.select(t.blobs.c.content).where(t.blobs.c.sweep_id == sweep_id).order_by(t.blobs.c.part)
    blobs = {name: b"".join(connection.scalars(parts.where(t.blobs.c.name == name))) for name in names}
    if not all(blobs.values()):
        name = connection.scalar(sa.select(t.sweeps.c.name).where(t.sweeps.c.id == sweep_id))
        if name is None:
            raise SweepDeletedError
        raise ResultsOnlyError(
            f"sweep {name!r} is a copy of results only, and this needs its model or its training data. "
            "Use the database that it came from, or copy it without --results-only"
        )
    return blobs


def read_prefixed_blobs(connection: sa.Connection, sweep_id: int, prefix: str) -> dict[str, bytes]:
    """The blobs of the sweep with `sweep_id` whose names start with `prefix`, by their whole names."""
    names = connection.scalars(sa.select(t.blobs.c.name).where(t.blobs.c.sweep_id == sweep_id).distinct())
    return read_blobs(connection, sweep_id, *(name for name in names if name.startswith(prefix)))


def read_model(connection: sa.Connection, sweep: StoredSweep) -> StoredModel:
    """The model of `sweep` as it is stored. Nothing of it is loaded or run."""
    content = read_blobs(connection, sweep.id, "model")["model"]
    return StoredModel(sweep.model_kind, content, sweep.model_description)


def read_settings(connection: sa.Connection, sweep_id: int, *, grid_only: bool = False) -> dict[int, Setting]:
    """The settings of the sweep with `sweep_id`, by id. `grid_only` leaves out those outside its grid."""
    query = sa.select(t.settings).where(t.settings.c.sweep_id == sweep_id).order_by(t.settings.c.id)
    if grid_only:
        query = query.where(t.settings.c.in_grid)
    return {row.id: setting_of(row) for row in connection.execute(query)}


def read_versions_behind(connection: sa.Connection, sweep_id: int) -> dict[int, int]:
    """How many versions behind its method each setting of `sweep_id` is, by id, unless that is 0."""
    query = sa.select(*t.settings.c["id", "method", "method_version"]).where(
        t.settings.c.sweep_id == sweep_id
    )
    gaps = {key: method_named(method).version - version for key, method, version in connection.execute(query)}
    return {key: gap for key, gap in gaps.items() if gap}


def setting_of(row: Any) -> Setting:
    """The setting in `row`, which has the columns of ls_settings."""
    return setting_from_columns(row._mapping)


def read_seeds(connection: sa.Connection, sweep_id: int) -> list[int]:
    """The seeds that the grid gets in the sweep with `sweep_id`, ascending."""
    query = sa.select(t.seeds.c.seed).where(t.seeds.c.sweep_id == sweep_id)
    return list(connection.scalars(query.order_by(t.seeds.c.seed)))


def read_predictions(connection: sa.Connection, sweep_id: int) -> dict[int, tuple[str | None, float]]:
    """The explained class and its output by position, for the predicted rows of the sweep with `sweep_id`."""
    query = sa.select(t.rows.c.position, t.rows.c.label, t.rows.c.prediction)
    found = connection.execute(query.where(t.rows.c.sweep_id == sweep_id, t.rows.c.prediction.is_not(None)))
    return {row.position: (row.label, row.prediction) for row in found}


def fill_in_predictions(connection: sa.Connection, sweep_id: int, rows: Iterable[Prediction]) -> None:
    """Store predictions for `rows` of the sweep with `sweep_id` on which the model had failed before."""
    for row in rows:
        same_row = (t.rows.c.sweep_id == sweep_id, t.rows.c.position == row.position)
        connection.execute(t.rows.update().where(*same_row).values(row._asdict()))


def lock_sweep(connection: sa.Connection, name: str) -> None:
    """Hold off any other enqueue or delete of the sweep called `name` until the transaction ends."""
    lock_topic(connection, f"sweep {name}")


def hold_sweep(connection: sa.Connection, sweep: StoredSweep) -> StoredSweep:
    """Lock `sweep`, which must still be there, and read it again."""
    lock_sweep(connection, sweep.name)
    return reread(connection, sweep)


def delete_sweep(connection: sa.Connection, sweep: StoredSweep) -> None:
    """Delete `sweep`, with its data, model, jobs and results."""
    lock_sweep(connection, sweep.name)
    # Every lease and commit holds its run's row, so once these are gone nothing more is written.
    connection.execute(t.runs.delete().where(t.runs.c.sweep_id == sweep.id))
    for table, column, owner in ((t.results, "series_id", t.series), (t.checkpoints, "stream_id", t.streams)):
        owned = sa.select(owner.c.id).where(owner.c.sweep_id == sweep.id)
        connection.execute(table.delete().where(table.c[column].in_(owned)))
    for table in t.metadata.tables.values():
        if "sweep_id" in table.c:
            connection.execute(table.delete().where(table.c.sweep_id == sweep.id))
    connection.execute(t.sweeps.delete().where(t.sweeps.c.id == sweep.id))


def delete_study(connection: sa.Connection, name: str) -> None:
    """Delete every sweep of the study called `name`."""
    for sweep in study_sweeps(connection, name):
        delete_sweep(connection, sweep)
