"""Starting a sweep, from Python objects or a spec.

The slow imports are inside the functions, so that the workers start first and load numba meanwhile.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from limesweep.api.workers import start_workers
from limesweep.running.workers.local import LocalWorker
from limesweep.settings import EngineName, Seeding, Task

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from limesweep.api.sweep import Sweep
    from limesweep.problem.request import SweepRequest
    from limesweep.running.enqueue import Enqueued
    from limesweep.store.db.connection import Database

Location = str | os.PathLike[str] | None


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
    background: "pd.DataFrame | ArrayLike | os.PathLike[str] | None" = None,
    groups: Mapping[str, Iterable[str | int]] | None = None,
    feature_names: Iterable[str] | None = None,
    y_train: "ArrayLike | None" = None,
    y_explain: "ArrayLike | None" = None,
    row_keys: "ArrayLike | None" = None,
    attributes: "pd.DataFrame | None" = None,
    jobs: int | None = None,
    engine: EngineName = "fast",
    scheduler: str | None = None,
    progress: bool = True,
) -> "Sweep[pd.DataFrame]":
    """Explain rows under every setting and seed, doing only the jobs that the database doesn't have.

    Args:
        model: A fitted estimator, or a function that returns probabilities or values. A function gets a
            DataFrame if `X_train` is one, and else an array.
        X_train: The training data, from which the methods take their statistics.
        X_explain: The rows to explain, or a single row. By default, 100 rows of `X_train`.
        name: The sweep's name. A sweep that has it already is resumed or extended.
        db: A SQLite file or a Postgres URL. By default LIMESWEEP_DB, else ./limesweep.db.
        grid: A value or a list of values for each grid key, as in a spec's `[grid]`. Every combination is a
            setting. It may be a list of such grids. By default, the one setting is stock lime's.
        seeds: How many seeds to use, counting from 1, or the seeds themselves.
        pairs: Which seeds are compared: "all" pairs, "disjoint" ones, or those that are listed.
        rows: How many of the rows to explain, or "all", or their positions.
        seeding: "per_row" starts each row from the seed. "sequential" takes one explainer through all rows.
        reference: The keys of a setting with which all others are compared.
        in_use: The keys of the setting in production, which verdicts begin with and `check` judges.
        task: "classification" or "regression", if the model doesn't show which.
        label: The class to explain. By default the second of two, and of more each row's predicted class.
        categorical: The names or positions of numeric columns that are codes.
        one_hot: The dummy columns that make up each category, as `{"city": ["city_Oslo", "city_Rome"]}`.
        background: The rows with which `shapley` and what-ifs compare a row. By default, `X_train`.
        groups: Columns that are swapped together as one feature, as `{"Late": ["late_1", "late_2"]}`.
        feature_names: The names of an array's columns.
        y_train: The classes on which the entropy discretizer bins. By default, the predicted classes.
        y_explain: The true targets of the rows of `X_explain`, to slice by.
        row_keys: A name for each of those rows. By default, a DataFrame's own index.
        attributes: Further columns for those rows, to slice by. The model doesn't see them.
        jobs: The number of worker processes. By default, all cores.
        engine: "fast", or "lime" to have stock lime compute its own explanations. The results are the same.
        scheduler: The address of a Dask cluster that does the jobs.
        progress: Whether to show a progress bar.

    Returns:
        The sweep, once every job is done.

    Raises:
        InputError: An argument is bad, or the sweep of that name has other data or another model.
        JobsFailedError: Some jobs failed. The others' results are stored.
    """

    from limesweep.spec.complaints import in_python_terms

    def make_request() -> "SweepRequest":
        from limesweep.problem.request import request_from_objects

        return request_from_objects(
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
            background=background,
            groups=groups,
        )

    with in_python_terms(inspect.signature(run).parameters):
        return _finished(*launch(make_request, db, jobs, engine, scheduler, progress))


def run_spec(
    spec: str | os.PathLike[str],
    *,
    db: Location = None,
    jobs: int | None = None,
    engine: EngineName = "fast",
    scheduler: str | None = None,
    progress: bool = True,
    trust: str | None = None,
) -> "Sweep[pd.DataFrame]":
    """Run a TOML spec, as `limesweep run` does.

    Args:
        spec: The spec's file.
        db: A SQLite file or a Postgres URL. By default LIMESWEEP_DB, else ./limesweep.db.
        jobs: The number of worker processes. By default, all cores.
        engine: "fast", or "lime" to have stock lime compute its own explanations.
        scheduler: The address of a Dask cluster that does the jobs.
        progress: Whether to show a progress bar.
        trust: The digest of a stored pickle or function that may be loaded.

    Returns:
        The sweep, once every job is done.
    """
    return _finished(*launch(lambda: read_request(spec), db, jobs, engine, scheduler, progress, trust))


def read_request(spec: str | os.PathLike[str]) -> "SweepRequest":
    """What the TOML file `spec` asks for."""
    from limesweep.problem.request import request_from_spec

    return request_from_spec(Path(spec))


def launch(
    make_request: Callable[[], "SweepRequest"],
    db: Location,
    jobs: int | None,
    engine: EngineName,
    scheduler: str | None,
    progress: bool = True,
    trust: str | None = None,
    on_enqueued: Callable[["Enqueued"], None] | None = None,
) -> tuple["Database", "Enqueued"]:
    """Enqueue a request's jobs, do them, and measure what-ifs.

    Args:
        make_request: Reads the data and checks the request, once the workers are starting.
        db: The database, which is made if need be.
        jobs: The number of workers.
        engine: Who computes the explanations.
        scheduler: The address of a Dask cluster.
        progress: Whether to show a progress bar.
        trust: The digest of stored code that may be loaded.
        on_enqueued: Is told what was enqueued, before the work begins.
    """
    with start_workers(jobs, engine, scheduler) as workers:
        request = make_request()
        from limesweep.measurements.what_ifs.storing import measure_after_work
        from limesweep.running.enqueue import enqueue
        from limesweep.running.trust import Permission
        from limesweep.running.work import work
        from limesweep.store.db.migrate import open_database
        from limesweep.store.sweeps import while_it_exists

        with closing(open_database(db, create=True)) as database:
            enqueued = enqueue(database, request, workers[0], trust)
            if on_enqueued:
                on_enqueued(enqueued)
            permission = Permission(trust=trust)
            checked = while_it_exists(database, enqueued.sweep)
            problem = work(
                checked,
                enqueued.sweep,
                permission,
                workers,
                engine,
                progress=progress,
                problem=enqueued.problem,
            )
            measure_after_work(checked, enqueued.sweep, permission, workers, problem)
    return database, enqueued


def enqueue_request(request: "SweepRequest", db: Location, trust: str | None = None) -> "Enqueued":
    """Store jobs without doing them.

    Args:
        request: The sweep that is asked for.
        db: The database, which is made if need be.
        trust: The digest of stored code that may be loaded.
    """
    from limesweep.running.enqueue import enqueue
    from limesweep.store.db.migrate import open_database

    with closing(open_database(db, create=True)) as database, closing(LocalWorker()) as worker:
        return enqueue(database, request, worker, trust)


def _finished(database: "Database", enqueued: "Enqueued") -> "Sweep[pd.DataFrame]":
    """The sweep, which needs no `trust` for the code that the user has just handed over."""
    from limesweep.api.sweep import Sweep, as_frame
    from limesweep.running.trust import Permission

    return Sweep(
        database, enqueued.sweep.name, as_frame, Permission().widened(enqueued.problem), enqueued.digest
    )
