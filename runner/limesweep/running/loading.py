"""Getting a stored sweep back as a Problem."""

import json
from collections.abc import Iterable

from limesweep.data.dataset import Dataset
from limesweep.methods import METHODS, Functions
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model, StoredModelError, load_model
from limesweep.problem.functions import load_function
from limesweep.problem.problem import Problem
from limesweep.records import StoredModel
from limesweep.running.trust import Permission, StoredCode
from limesweep.settings import Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep

FUNCTION_BLOB = "method "  # and then its name


def load_problem(
    database: Database, sweep: StoredSweep, permission: Permission, settings: Iterable[Setting]
) -> Problem:
    """With the functions that these settings need."""
    model, functions = permission.model, dict(permission.functions)
    methods = {setting.method for setting in settings} - METHODS.keys() - functions.keys()
    code = read_code(database, sweep) if model is None or methods else None
    if code and (refusal := code.refusal(sweep, permission.trust, model is None, methods)):
        raise refusal
    dataset, fingerprint = read_data(database, sweep)
    if code:
        model = model or load_stored_model(sweep, code.model, dataset)
        functions |= {name: load_function(code.functions[name]) for name in methods}
    assert model is not None
    return stored_problem(database, sweep, model, dataset, fingerprint, functions)


def read_code(database: Database, sweep: StoredSweep) -> StoredCode:
    functions = {}
    for blob, content in database.read(sweeps.read_prefixed_blobs, sweep.id, FUNCTION_BLOB).items():
        name, (kind, _, payload) = blob.removeprefix(FUNCTION_BLOB), content.partition(b" ")
        functions[name] = StoredModel("function" if kind == b"function" else "pickle", payload, name)
    return StoredCode(database.read(sweeps.read_model, sweep), functions)


def function_blobs(functions: Iterable[StoredModel]) -> dict[str, bytes]:
    return {
        FUNCTION_BLOB + each.description: b"%s %s" % (each.kind.encode(), each.payload) for each in functions
    }


def load_stored_model(sweep: StoredSweep, stored: StoredModel, dataset: Dataset) -> Model:
    try:
        return load_model(stored, dataset.columns)
    except StoredModelError as error:
        versions = ", ".join(f"{name} {number}" for name, number in json.loads(sweep.versions).items())
        raise StoredModelError(
            f"{error}\nThe sweep was made with {versions}. Install those, or give the model again with `run`."
        ) from error


def read_data(database: Database, sweep: StoredSweep) -> tuple[Dataset, ModelFingerprint]:
    blobs = database.read(sweeps.read_blobs, sweep.id, "train", "rows", "probes")
    return Dataset.from_blobs(blobs), ModelFingerprint.from_bytes(blobs["probes"])


def stored_problem(
    database: Database,
    sweep: StoredSweep,
    model: Model,
    dataset: Dataset,
    fingerprint: ModelFingerprint,
    functions: Functions,
) -> Problem:
    """With the sweep's seeding and label, and the predictions that `model` has to match."""
    stored = database.read(sweeps.read_predictions, sweep.id)
    return Problem(
        model,
        dataset,
        fingerprint,
        seeding=sweep.seeding,
        label=sweep.label,
        functions=functions,
        stored=stored,
    )
