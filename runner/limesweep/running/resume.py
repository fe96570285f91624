"""Checking that a request continues the stored sweep of its name, and joining their rows."""

from functools import partial

from limesweep.data.dataset import Dataset
from limesweep.errors import InputError
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model, load_model
from limesweep.problem.request import SweepRequest
from limesweep.running.loading import read_data, stored_subject
from limesweep.running.probe_screen import survivable_probes
from limesweep.running.subject import Subject
from limesweep.running.trust import is_trusted, refusal, was_trained_here
from limesweep.running.workers.pool import Worker
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep


def continued_subject(
    database: Database, sweep: StoredSweep, request: SweepRequest, worker: Worker, trust: str | None
) -> Subject:
    if request.plan.seeding != sweep.seeding:
        raise _differs(sweep, f"another seeding: {sweep.seeding}, not {request.plan.seeding}")
    stored, probes = read_data(database, sweep)
    dataset = _joined_rows(sweep, stored, request)
    model = _same_model(database, sweep, request, probes, worker, trust)
    if model.task != sweep.task:
        raise _differs(sweep, f"another task: {sweep.task}, not {model.task}")
    if model.label_index(request.label) != model.label_index(sweep.label):
        asked = repr(request.label) if request.label else "the default"
        raise _differs(
            sweep,
            f"another label: {repr(sweep.label) if sweep.label else 'the predicted class'}, not {asked}",
        )
    if (reference := request.plan.reference) and reference.seed in database.read(sweeps.read_seeds, sweep.id):
        raise InputError(
            f"reference.seed: {reference.seed} is one of the seeds that sweep {sweep.name!r} already has"
        )
    return stored_subject(database, sweep, model, dataset, probes, worker)


def _differs(sweep: StoredSweep, what: str) -> InputError:
    return InputError(
        f"sweep {sweep.name!r} exists with {what}. Use another name, or `limesweep delete` it first"
    )


def _joined_rows(sweep: StoredSweep, stored: Dataset, request: SweepRequest) -> Dataset:
    """The stored rows, in their order, and then the request's new ones."""
    if request.dataset.fingerprint != sweep.data_fingerprint:
        raise _differs(sweep, f"other data: {_data_difference(stored, request.dataset)}")
    stored_ids, asked = [int(row_id) for row_id in stored.row_ids], list(request.plan.row_ids)
    if sweep.seeding == "sequential" and stored_ids[: len(asked)] != asked[: len(stored_ids)]:
        raise _differs(sweep, "other rows: under sequential seeding, rows must extend the stored order")
    stored_cells = dict(zip(stored_ids, zip(stored.cells(), stored.row_keys, strict=True), strict=True))
    new_ids = [row_id for row_id in asked if row_id not in stored_cells]
    try:
        given = request.select(stored_ids + new_ids) if new_ids else request.dataset
    except InputError:
        raise _differs(sweep, "other data: some of its rows are not among the rows to explain") from None
    for row_id, *row in zip(given.row_ids, given.cells(), given.row_keys, strict=True):
        if row_id in stored_cells and stored_cells[row_id] != tuple(row):
            raise _differs(sweep, f"other data: row {row_id} to explain has changed")
    return given if new_ids else stored


def _data_difference(stored: Dataset, given: Dataset) -> str:
    names, new_names = ([column.name for column in data.columns] for data in (stored, given))
    if names != new_names:
        changed = sorted(set(names) ^ set(new_names))
        return f"its columns differ in {changed[:10]}" if changed else "its columns are in another order"
    if len(stored.train) != len(given.train):
        return f"{len(stored.train):,} training rows, not {len(given.train):,}"
    for name, old, new in zip(names, stored.train.T, given.train.T, strict=True):
        if old.tobytes() != new.tobytes():
            return f"the training values of column {name!r} differ"
    return "the target, or a column's type or categories, differ"


def _same_model(
    database: Database,
    sweep: StoredSweep,
    request: SweepRequest,
    probes: ModelFingerprint,
    worker: Worker,
    trust: str | None,
) -> Model:
    """The stored model if it was trained here and is safe to load; else the given one, if it matches."""
    untrusted = None
    if request.recipe and sweep.model_recipe:
        if request.recipe != sweep.model_recipe:
            raise _differs(sweep, f"another model: {sweep.model_recipe}, not {request.recipe}")
        stored = database.read(sweeps.read_model, sweep)
        if is_trusted(stored, trust) or was_trained_here(stored):
            return load_model(stored, request.dataset.columns)
        untrusted = refusal(sweep, stored, trust)
    model = request.build_model(partial(survivable_probes, worker))
    assert model.probes is not None
    if difference := probes.among(model.probes).difference(model.predict):
        raise untrusted or _differs(sweep, f"another model: {difference}")
    return model
