"""Starting a sweep, from Python objects or a spec.

The slow imports are inside the functions, so that the workers start first and load numba meanwhile.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from limesweep.api.workers import start_workers
from limesweep.api.working import raise_failures, work_and_measure
from limesweep.running.workers.pool import open_workers
from limesweep.settings import EngineName, Seeding, Task

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from limesweep.api.study import Study
    from limesweep.api.sweep import Sweep
    from limesweep.problem.study_request import Requests
    from limesweep.running.enqueue_all import AllEnqueued
    from limesweep.store.db.connection import Database

Location = str | os.PathLike[str] | None

_HOW_TO_RUN = ("db", "jobs", "engine", "scheduler", "progress")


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
        model: A fitted estimator, or a function that returns probabilities or values. It gets the kind of
            table that `X_train` is.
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
        y_train: The training rows' target, to name numbered classes and for the entropy discretizer.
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
    arguments = dict(locals())
    with _python_terms():
        launched = launch(lambda: _request_of(arguments), db, jobs, engine, scheduler, progress)
    return _sweep_of(*launched)


def enqueue(
    model: Any, X_train: "pd.DataFrame | ArrayLike", *more: Any, **keywords: Any
) -> "Sweep[pd.DataFrame]":
    """Store the jobs that `run` would do, for `work` on the sweep or on its study.

    Args:
        model: As for `run`.
        X_train: As for `run`.
        more: `X_explain`, if it is given by position.
        keywords: Those of `run`. `jobs`, `engine`, `scheduler` and `progress` play no part until `work`.

    Returns:
        The sweep. In this process, neither it nor its study needs `trust`.
    """
    arguments = inspect.signature(run).bind(model, X_train, *more, **keywords)
    arguments.apply_defaults()
    with _python_terms():
        requests = _request_of(arguments.arguments)
        database, enqueued = enqueue_requests(requests, arguments.arguments["db"], jobs=1, progress=False)
    from limesweep.api.sweep import Sweep, as_frame
    from limesweep.running.enqueue import lasting_permission
    from limesweep.running.study_trust import remember_handing_over

    [(sweep, _, problem)] = enqueued.assignments
    assert problem is not None
    with closing(database):
        permission = lasting_permission(database, sweep, problem, enqueued.digest)
    remember_handing_over(sweep, permission)
    return Sweep(database, sweep.name, as_frame, permission, enqueued.digest)


def _python_terms() -> AbstractContextManager[None]:
    from limesweep.spec.complaints import in_python_terms

    return in_python_terms(inspect.signature(run).parameters)


def _request_of(arguments: Mapping[str, Any]) -> "Requests":
    """What the `arguments` of `run` ask for."""
    from limesweep.problem.request import request_from_objects
    from limesweep.problem.study_request import Requests

    keywords = {name: value for name, value in arguments.items() if name not in _HOW_TO_RUN}
    tables = [keywords.pop(name) for name in ("model", "X_train", "X_explain")]
    return Requests.of_one(request_from_objects(*tables, **keywords))


def run_spec(
    spec: str | os.PathLike[str],
    *,
    db: Location = None,
    jobs: int | None = None,
    engine: EngineName = "fast",
    scheduler: str | None = None,
    progress: bool = True,
    trust: str | None = None,
) -> "Sweep[pd.DataFrame] | Study[pd.DataFrame]":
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
        The sweep or, if the spec has `[[data]]` or `[[model]]`, the study, once every job is done.
    """
    database, enqueued = launch(lambda: read_requests(spec), db, jobs, engine, scheduler, progress, trust)
    return _study_of(database, enqueued) if enqueued.is_study else _sweep_of(database, enqueued)


def read_requests(spec: str | os.PathLike[str]) -> "Requests":
    """What the TOML file `spec` asks for."""
    from limesweep.problem import study_request

    return study_request.read_requests(Path(spec))


def launch(
    make_requests: Callable[[], "Requests"],
    db: Location,
    jobs: int | None,
    engine: EngineName,
    scheduler: str | None,
    progress: bool = True,
    trust: str | None = None,
    on_enqueued: Callable[["AllEnqueued"], None] | None = None,
) -> tuple["Database", "AllEnqueued"]:
    """Enqueue the jobs of a sweep or a study, do them, and measure what-ifs.

    Args:
        make_requests: Reads the data and checks the requests, once the workers are starting.
        db: The database, which is made if need be.
        jobs: The number of workers.
        engine: Who computes the explanations.
        scheduler: The address of a Dask cluster.
        progress: Whether to show a progress bar.
        trust: The digest of stored code that may be loaded.
        on_enqueued: Is told what was enqueued, before the work begins.
    """
    with start_workers(jobs, engine, scheduler) as workers:
        requests = make_requests()
        from limesweep.running.enqueue_all import enqueue_all
        from limesweep.store.db.migrate import open_database

        with closing(open_database(db, create=True)) as database:
            enqueued = enqueue_all(database, requests, workers, trust, progress)
            if on_enqueued:
                on_enqueued(enqueued)
            failed = work_and_measure(
                database, enqueued.assignments, workers, engine, enqueued.name, progress
            )
    if failed and not enqueued.is_study:
        raise failed[enqueued.name]
    raise_failures(enqueued.failures | failed, len(requests.sweeps))
    return database, enqueued


def enqueue_requests(
    requests: "Requests", db: Location, jobs: int | None, progress: bool, trust: str | None = None
) -> tuple["Database", "AllEnqueued"]:
    """Store jobs without doing them.

    Args:
        requests: The sweeps that are asked for.
        db: The database, which is made if need be.
        jobs: The number of workers that train a study's models.
        progress: Whether to show a study's progress.
        trust: The digest of stored code that may be loaded.
    """
    from limesweep.running.enqueue_all import enqueue_all
    from limesweep.store.db.migrate import open_database

    with open_workers(jobs, warm=None) as workers, closing(open_database(db, create=True)) as database:
        return database, enqueue_all(database, requests, workers, trust, progress)


def _sweep_of(database: "Database", enqueued: "AllEnqueued") -> "Sweep[pd.DataFrame]":
    """The sweep, which needs no `trust` for the code that the user has just handed over."""
    from limesweep.api.sweep import Sweep, as_frame
    from limesweep.running.trust import Permission

    [assignment] = enqueued.assignments
    return Sweep(database, enqueued.name, as_frame, Permission().widened(assignment.problem), enqueued.digest)


def _study_of(database: "Database", enqueued: "AllEnqueued") -> "Study[pd.DataFrame]":
    """The study, whose sweeps need no `trust` in this process."""
    from limesweep.api.study import Study
    from limesweep.api.sweep import as_frame
    from limesweep.running.study_trust import remember_handing_over

    for sweep, permission, _ in enqueued.assignments:
        remember_handing_over(sweep, permission)
    return Study(database, enqueued.name, as_frame, enqueued.digest)
