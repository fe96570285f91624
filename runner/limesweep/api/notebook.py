"""Running sweeps and opening databases from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from limesweep.api import actions, overview
from limesweep.api.actions import Location, RunOptions
from limesweep.api.frames import frame
from limesweep.api.sweep import Sweep
from limesweep.problem.request import request_from_objects, request_from_spec
from limesweep.running.trust import Permission
from limesweep.settings import EngineName, Seeding, Task
from limesweep.store.db.migrate import open_database
from limesweep.store.db.user_sql import Parameters, stream_query
from limesweep.store.sweeps import choose_sweep

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike


def run(
    model: Any,
    X_train: "pd.DataFrame | ArrayLike",
    X_explain: "pd.DataFrame | ArrayLike | None" = None,
    *,
    name: str = "sweep",
    db: Location = None,
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    seeds: int | Iterable[int] = 10,
    pairs: Literal["all", "disjoint"] | Iterable[Sequence[int]] = "all",
    rows: int | Literal["all"] | Iterable[int] | None = None,
    seeding: Seeding = "per_row",
    reference: Mapping[str, Any] | None = None,
    in_use: Mapping[str, Any] | None = None,
    task: Task | None = None,
    label: object = None,
    categorical: Iterable[str | int] | None = None,
    one_hot: Mapping[str, Iterable[str]] | None = None,
    feature_names: Iterable[str] | None = None,
    y_train: "ArrayLike | None" = None,
    y_explain: "ArrayLike | None" = None,
    row_keys: "ArrayLike | None" = None,
    attributes: "pd.DataFrame | None" = None,
    jobs: int | None = None,
    engine: EngineName = "fast",
    scheduler: str | None = None,
    progress: bool = True,
) -> Sweep:
    """Explain rows under every setting and seed, doing only the jobs that the database doesn't have.

    `model` is a fitted estimator or a function. `grid`, `reference` and `in_use` take the keys of the
    spec's tables of those names, and `seeds`, `pairs`, `rows` and `seeding` are those of `[repeat]`.
    Without `X_explain`, rows of `X_train` are explained. `y_train` is for the entropy discretizer;
    `y_explain`, `row_keys` and `attributes` are for slicing.
    `jobs` is the number of processes: all cores by default.
    """
    database, enqueued = actions.run(
        lambda: request_from_objects(
            model,
            X_train,
            X_explain,
            name=name,
            grid=grid,
            seeds=seeds,
            pairs=pairs,
            rows=rows,
            seeding=seeding,
            reference=reference,
            in_use=in_use,
            task=task,
            label=label,
            categorical=categorical,
            feature_names=feature_names,
            y_train=y_train,
            y_explain=y_explain,
            row_keys=row_keys,
            attributes=attributes,
            one_hot=one_hot,
        ),
        db,
        RunOptions(jobs, engine, scheduler, progress),
    )
    return Sweep(database, enqueued.sweep.name, Permission().widened(enqueued.problem))


def run_spec(
    spec: str | os.PathLike[str],
    *,
    db: Location = None,
    jobs: int | None = None,
    engine: EngineName = "fast",
    scheduler: str | None = None,
    progress: bool = True,
    trust: str | None = None,
) -> Sweep:
    """Run a TOML spec, as `limesweep run` does."""
    run_options = RunOptions(jobs, engine, scheduler, progress)
    database, enqueued = actions.run(lambda: request_from_spec(Path(spec)), db, run_options, trust)
    return Sweep(database, enqueued.sweep.name, Permission().widened(enqueued.problem))


def connect(db: Location = None) -> "Results":
    """Open a database: a SQLite file or a Postgres URL. By default LIMESWEEP_DB, else ./limesweep.db."""
    return Results(db)


class Results:
    """A database of sweeps."""

    def __init__(self, db: Location = None) -> None:
        self._database = open_database(db, create=False)

    def sql(self, query: str, parameters: Parameters = None) -> "pd.DataFrame":
        """The result of a read-only query. Placeholders are `?` on SQLite and `%s` on Postgres."""
        with stream_query(self._database, query, parameters) as (columns, chunks):
            return frame([row for chunk in chunks for row in chunk], columns)

    def status(self) -> "pd.DataFrame":
        return frame(overview.status(self._database), overview.STATUS_COLUMNS)

    def sweep(self, name: str | None = None) -> Sweep:
        """The sweep with this name, which may be left out when there is only one."""
        return Sweep(self._database, self._database.read(choose_sweep, name).name)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Results({str(self._database.address)!r})"
