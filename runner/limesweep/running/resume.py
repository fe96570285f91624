"""Checking that a request continues the stored sweep of its name, and joining their rows."""

import json

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.errors import InputError
from limesweep.methods import METHODS
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model, StoredModelError
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.problem import Problem
from limesweep.problem.request import SweepRequest
from limesweep.running.loading import load_stored_model, read_code, read_data, stored_problem
from limesweep.running.recognition import recognise
from limesweep.running.screening import WorkerScreen, prepare
from limesweep.running.trust import was_trained_here
from limesweep.running.versions import update_versions
from limesweep.running.workers.protocol import Worker
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep, differs


def continued_problem(
    database: Database, sweep: StoredSweep, request: SweepRequest, worker: Worker, trust: str | None
) -> tuple[Problem, set[str]]:
    """The problem of a stored sweep with a request's rows added, or an error if the two don't agree.

    Args:
        database: Holds the sweep.
        sweep: The sweep of the request's name.
        request: What the user asks for now.
        worker: Calls the model.
        trust: The digest that the user gave with `--trust`.

    Returns:
        The problem, and the names of the methods whose stored results it reproduces.
    """
    dataset, fingerprint = continued_dataset(database, sweep, request)
    model, is_stored = _same_model(database, sweep, request, fingerprint, worker, trust)
    _check_same_question(database, sweep, request, model)
    prepared = PreparedModel.of(model, dataset, fingerprint)
    problem = stored_problem(database, sweep, prepared, dataset, request.functions, worker)
    problem = prepare(problem, request.settings, worker)
    methods = list(request.functions)
    if not is_stored:  # only an oracle can tell another model's explanation from the other side of a tie
        methods += [name for name, method in METHODS.items() if method.oracle]
    recognised = recognise(database, sweep, problem, worker, methods)
    update_versions(database, sweep, problem, worker)
    return problem, recognised


def continued_dataset(
    database: Database, sweep: StoredSweep, request: SweepRequest
) -> tuple[Dataset, ModelFingerprint]:
    """A sweep's data with a request's rows added, and its model's fingerprint. It loads no model.

    Args:
        database: Holds the sweep.
        sweep: The sweep of the request's name.
        request: What the user asks for now. Other data, another seeding or another recipe is refused.
    """
    if request.plan.seeding != sweep.seeding:
        raise differs(sweep, f"another seeding: {sweep.seeding}, not {request.plan.seeding}")
    stored, fingerprint = read_data(database, sweep)
    dataset = _joined_rows(sweep, stored, request)
    if request.recipe and sweep.model_recipe and request.recipe != sweep.model_recipe:
        raise differs(sweep, f"another model: {sweep.model_recipe}, not {request.recipe}")
    return dataset, fingerprint


def _check_same_question(database: Database, sweep: StoredSweep, request: SweepRequest, model: Model) -> None:
    if model.task != sweep.task:
        raise differs(sweep, f"another task: {sweep.task}, not {model.task}")
    if model.classes != (classes := tuple(json.loads(sweep.model_description)["classes"])):
        raise differs(sweep, f"other classes behind its outputs: {classes}, not {model.classes}")
    if model.label_index(request.label) != model.label_index(sweep.label):
        asked = repr(request.label) if request.label else "the default"
        had = repr(sweep.label) if sweep.label else "the predicted class"
        raise differs(sweep, f"another label: {had}, not {asked}")
    request.adopt(model)
    reference = request.plan.reference
    if reference and reference.seed in database.read(sweeps.read_seeds, sweep.id):
        raise InputError(
            f"reference.seed: {reference.seed} is one of the seeds that sweep {sweep.name!r} already has"
        )


def _joined_rows(sweep: StoredSweep, stored: Dataset, request: SweepRequest) -> Dataset:
    """The stored rows, in their order, and then the request's new ones."""
    if request.dataset.fingerprint != sweep.data_fingerprint:
        raise differs(sweep, f"other data: {_data_difference(stored, request.dataset)}")
    if difference := _background_difference(stored, request.dataset):
        raise differs(sweep, f"another background: {difference}")
    if stored.groups != request.dataset.groups:
        raise differs(
            sweep, f"other groups: {stored.groups or 'none'}, not {request.dataset.groups or 'none'}"
        )
    stored_ids, asked = [int(row_id) for row_id in stored.row_ids], list(request.plan.row_ids)
    if sweep.seeding == "sequential" and stored_ids[: len(asked)] != asked[: len(stored_ids)]:
        raise differs(sweep, "other rows: under sequential seeding, rows must extend the stored order")
    stored_cells = dict(zip(stored_ids, stored.cells(), strict=True))
    new_ids = [row_id for row_id in asked if row_id not in stored_cells]
    try:
        given = request.select(stored_ids + new_ids) if new_ids else request.dataset
    except InputError:
        raise differs(sweep, "other data: some of its rows are not among the rows to explain") from None
    for row_id, row in zip(given.row_ids, given.cells(), strict=True):
        if row_id in stored_cells and stored_cells[row_id] != row:
            raise differs(sweep, f"other data: row {row_id} to explain has changed")
    return given if new_ids else stored


def _data_difference(stored: Dataset, given: Dataset) -> str:
    names, new_names = ([column.name for column in data.columns] for data in (stored, given))
    if names != new_names:
        changed = sorted(set(names) ^ set(new_names))
        return f"its columns differ in {changed[:10]}" if changed else "its columns are in another order"
    for old_column, column in zip(stored.columns, given.columns, strict=True):
        if (old_column.categories is None) != (column.categories is None):
            was, now = ("categories" if each.categories else "numbers" for each in (old_column, column))
            return f"column {column.name!r} held {was} there, and holds {now} here"
    if len(stored.train) != len(given.train):
        return f"{len(stored.train):,} training rows, not {len(given.train):,}"
    for name, old, new in zip(names, stored.train.T, given.train.T, strict=True):
        if old.tobytes() != new.tobytes():
            return f"the training values of column {name!r} differ"
    return "the target, or a column's type or categories, differ"


def _background_difference(stored: Dataset, given: Dataset) -> str | None:
    if stored.background is None and given.background is None:
        return None
    old, new = (data.train if data.background is None else data.background for data in (stored, given))
    if len(old) != len(new):
        return f"{len(old):,} rows, not {len(new):,}"
    for was, now, old_values, new_values in zip(stored.columns, given.columns, old.T, new.T, strict=True):
        is_same = np.array_equal(old_values, new_values, equal_nan=True)
        if is_same and was.categories and now.categories:  # equal codes may be other new categories
            n_used = int(old_values.max()) + 1
            is_same = was.categories[:n_used] == now.categories[:n_used]
        if not is_same:
            return f"the values of column {was.name!r} differ"
    return None


def _same_model(
    database: Database,
    sweep: StoredSweep,
    request: SweepRequest,
    fingerprint: ModelFingerprint,
    worker: Worker,
    trust: str | None,
) -> tuple[Model, bool]:
    """The sweep's model, and whether it is the stored one.

    That is used if limesweep trained it and may load it. Otherwise the request's has to give its outputs.
    """
    obstacle: InputError | None = None
    if request.recipe and sweep.model_recipe:
        code = read_code(database, sweep)
        obstacle = None if was_trained_here(code.model.digest) else code.refusal(sweep, trust)
        if obstacle is None:
            try:
                return load_stored_model(sweep, code.model, request.dataset), True
            except StoredModelError as error:
                obstacle = error  # newer libraries cannot load it, but may train the same model
    model = request.build_model(WorkerScreen(worker))
    assert model.probes is not None
    if difference := fingerprint.among(model.probes).difference(model.predict):
        raise obstacle or differs(sweep, f"another model: {difference}")
    return model, False
