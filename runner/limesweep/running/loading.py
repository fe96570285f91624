"""Getting a stored sweep back as a Problem."""

import json
from collections.abc import Iterable

from limesweep.data.dataset import Dataset
from limesweep.methods import Functions, method_of
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model, StoredModelError, load_model
from limesweep.problem.functions import load_function
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.problem import Problem
from limesweep.records import StoredModel
from limesweep.running.misnamed import refuse_misnamed_classes
from limesweep.running.screening import RowScreen, prepare
from limesweep.running.trust import Permission, StoredCode
from limesweep.running.workers.protocol import Worker
from limesweep.settings import Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep

_FUNCTION_BLOB = "method "  # and then its name


def load_problem(
    database: Database,
    sweep: StoredSweep,
    permission: Permission,
    settings: Iterable[Setting],
    worker: Worker,
) -> Problem:
    """A stored sweep's model and rows, ready to be explained.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        permission: The code that the user has handed over, and the grounds for loading any other.
        settings: The settings to get ready for. Only their functions are loaded.
        worker: Calls the model, if it might crash.
    """
    settings = list(settings)
    model, functions = permission.model, dict(permission.functions)
    lacking = lacking_functions(settings, functions)
    dataset, fingerprint = read_data(database, sweep)
    if model is None or lacking:
        code = read_code(database, sweep)
        if refusal := code.refusal(sweep, permission.trust, model is None, lacking):
            raise refusal
        if model is None:
            model = load_stored_model(sweep, code.model, dataset)
            refuse_misnamed_classes(sweep, model, dataset, fingerprint, worker)
        functions |= {name: load_function(code.functions[name]) for name in lacking}
    prepared = PreparedModel.of(model, dataset, fingerprint)
    return prepare(stored_problem(database, sweep, prepared, dataset, functions, worker), settings, worker)


def stored_problem(
    database: Database,
    sweep: StoredSweep,
    prepared: PreparedModel,
    dataset: Dataset,
    functions: Functions,
    worker: Worker,
) -> Problem:
    """A problem with a sweep's seeding and label. The model has to match the sweep's stored predictions.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        prepared: The model.
        dataset: The sweep's rows, and any that are about to be added.
        functions: The users' own methods.
        worker: Calls the model, if it might crash.
    """
    return Problem.of(
        prepared,
        dataset,
        RowScreen(prepared, worker).predict,
        seeding=sweep.seeding,
        label=sweep.label,
        functions=functions,
        stored=database.read(sweeps.read_predictions, sweep.id),
    )


def lacking_functions(settings: Iterable[Setting], functions: Functions) -> set[str]:
    """The names of the users' methods that `settings` need, and that are not among `functions`."""
    return {setting.method for setting in settings if not method_of(setting).is_built_in} - functions.keys()


def read_data(database: Database, sweep: StoredSweep) -> tuple[Dataset, ModelFingerprint]:
    """The data of `sweep` in `database`, and its model's outputs for the probes."""
    blobs = database.read(sweeps.read_blobs, sweep.id, "train", "rows", "probes")
    return Dataset.from_blobs(blobs), ModelFingerprint.from_bytes(blobs["probes"])


def read_code(database: Database, sweep: StoredSweep) -> StoredCode:
    """The model and the functions of `sweep` as `database` holds them. Nothing is run."""
    return StoredCode(database.read(sweeps.read_model, sweep), read_functions(database, sweep))


def read_functions(database: Database, sweep: StoredSweep) -> dict[str, StoredModel]:
    """The users' own methods of `sweep` as `database` holds them, by name."""
    functions = {}
    for blob, content in database.read(sweeps.read_prefixed_blobs, sweep.id, _FUNCTION_BLOB).items():
        name = blob.removeprefix(_FUNCTION_BLOB)
        kind, _, payload = content.partition(b" ")
        functions[name] = StoredModel("function" if kind == b"function" else "pickle", payload, name)
    return functions


def function_blobs(functions: Iterable[StoredModel]) -> dict[str, bytes]:
    """The blobs from which `read_code` gets these `functions` back."""
    return {_FUNCTION_BLOB + each.description: each.kind.encode() + b" " + each.payload for each in functions}


def load_stored_model(sweep: StoredSweep, stored: StoredModel, dataset: Dataset) -> Model:
    """Load a model that the caller trusts. If that fails, the error names the versions that made it.

    Args:
        sweep: The model's sweep.
        stored: The model as the database holds it.
        dataset: Has the model's columns.
    """
    try:
        return load_model(stored, dataset.columns)
    except StoredModelError as error:
        versions = ", ".join(f"{name} {number}" for name, number in json.loads(sweep.versions).items())
        raise StoredModelError(
            f"{error}\nThe sweep was made with {versions}. Install those, or give the model again with `run`."
        ) from error
