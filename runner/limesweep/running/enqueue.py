"""From a request to queued jobs. All is checked first, and then written in one transaction."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.data.own_values import own_conditions
from limesweep.methods import method_of
from limesweep.models.cloning import estimator_blobs
from limesweep.models.train import Fitter
from limesweep.problem.functions import store_function
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.problem import Problem
from limesweep.problem.request import SweepRequest
from limesweep.records import StoredModel
from limesweep.running.loading import function_blobs, read_code
from limesweep.running.provenance import library_versions, model_parameters
from limesweep.running.recognition import first_result_blobs
from limesweep.running.resume import continued_problem
from limesweep.running.screening import RowScreen, WorkerScreen, prepare
from limesweep.running.trust import Permission, StoredCode, remember_training, was_trained_here
from limesweep.running.workers.protocol import Worker
from limesweep.settings import Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue import enqueue as store
from limesweep.store.sweeps import StoredSweep


@dataclass(frozen=True)
class Enqueued:
    """What became of a request.

    Attributes:
        sweep: The sweep, with the request's jobs.
        new_jobs: How many of those it did not have before.
        problem: Its model and rows.
        digest: What other commands need for `--trust`. It is given only if code was stored just now, and
            the rest of the sweep's code cannot have been swapped.
    """

    sweep: StoredSweep
    new_jobs: int
    problem: Problem
    digest: str | None


def enqueue(
    database: Database, request: SweepRequest, worker: Worker, trust: str | None, fitter: Fitter | None = None
) -> Enqueued:
    """Store a request as a new sweep, or add its new jobs to the sweep of its name.

    Args:
        database: Where to store it.
        request: What the user asks for.
        worker: Calls the model and the users' methods.
        trust: The digest that the user gave with `--trust`.
        fitter: Fits a new sweep's estimator, if this process is not to.
    """
    while True:
        sweep = database.read(sweeps.find_sweep, request.name)
        if sweep:
            enqueued = _extend_sweep(database, sweep, request, worker, trust)
        else:
            enqueued = _start_sweep(database, request, worker, fitter)
        if enqueued:
            return enqueued
        # Another command enqueued under this name meanwhile, so compare with what it stored.


def lasting_permission(
    database: Database, sweep: StoredSweep, problem: Problem, trust: str | None
) -> Permission:
    """Grounds for loading a sweep later. They hold its model only if the stored one is not known to be that.

    Args:
        database: Holds the sweep.
        sweep: A sweep that has just been enqueued.
        problem: The model and the functions that the user handed over for it.
        trust: The digest that enqueuing it gave, or else the user.
    """
    digest = _extended_digest(read_code(database, sweep), {}, problem, trust)
    return Permission(None if digest else problem.model, digest, problem.functions)


def _start_sweep(
    database: Database, request: SweepRequest, worker: Worker, fitter: Fitter | None
) -> Enqueued | None:
    built = request.build_model(WorkerScreen(worker), fitter)
    prepared = PreparedModel.of(built, request.dataset)
    predict = RowScreen(prepared, worker).predict
    problem = request.new_problem(prepared, predict)
    problem = prepare(problem, request.settings, worker)
    functions, blobs = _new_functions(request, problem, worker, recognised=set())
    model = problem.model.stored()
    blobs |= {"model": model.payload, "probes": prepared.fingerprint.to_bytes()}
    blobs["parameters"] = model_parameters(problem.model).encode()
    blobs |= estimator_blobs(problem.model, model)
    digest = StoredCode(model, functions).digest if model.runs_code or functions else None
    if request.recipe:
        remember_training(model)
    additions = _additions(database, None, request, problem, blobs)
    sweep = _new_sweep(request, problem, model)
    if score := request.score(problem.model, predict):
        sweep = replace(sweep, score_name=score.name, score=score.value, baseline_score=score.baseline)
    written = database.write(store.add_to_sweep, sweep, additions)
    return Enqueued(*written, problem, digest) if written else None


def _extend_sweep(
    database: Database, sweep: StoredSweep, request: SweepRequest, worker: Worker, trust: str | None
) -> Enqueued | None:
    problem, recognised = continued_problem(database, sweep, request, worker, trust)
    plan = request.plan
    database.read(store.check_grown_size, sweep.id, plan.settings, plan.seeds, len(problem.dataset.rows))
    functions, blobs = _new_functions(request, problem, worker, recognised)
    digest = _extended_digest(read_code(database, sweep), functions, problem, trust) if functions else None
    written = database.write(store.add_to_sweep, sweep, _additions(database, sweep, request, problem, blobs))
    return Enqueued(*written, problem, digest) if written else None


def _new_functions(
    request: SweepRequest, problem: Problem, worker: Worker, recognised: set[str]
) -> tuple[dict[str, StoredModel], dict[str, bytes]]:
    """The request's functions that the sweep doesn't know, and the blobs of their code and first results."""
    functions: dict[str, StoredModel] = {}
    blobs: dict[str, bytes] = {}
    one_setting_each = {setting.method: setting for setting in request.settings}
    for name, setting in one_setting_each.items():
        if name in request.functions and name not in recognised:
            blobs |= first_result_blobs(problem, worker, setting, request.plan.seeds[0])
            functions[name] = store_function(name, request.functions[name])
    return functions, blobs | function_blobs(functions.values())


def _extended_digest(
    code: StoredCode, added: dict[str, StoredModel], problem: Problem, trust: str | None
) -> str | None:
    """The digest with functions added, if the code that stays is trusted or is the user's own to the byte."""
    own = {name: store_function(name, function) for name, function in problem.functions.items()}
    kept = {name: function for name, function in code.functions.items() if name not in added}
    functions_are_own = all(own.get(name) == function for name, function in kept.items())
    if code.has_digest(trust) or (functions_are_own and _is_harmless_or_own(code.model, problem)):
        return StoredCode(code.model, kept | added).digest
    return None


def _is_harmless_or_own(stored: StoredModel, problem: Problem) -> bool:
    return not stored.runs_code or was_trained_here(stored.digest) or stored == problem.model.stored()


def _additions(
    database: Database,
    before: StoredSweep | None,
    request: SweepRequest,
    problem: Problem,
    blobs: dict[str, bytes],
) -> store.Additions:
    dataset, given = problem.dataset, request.dataset
    first_new = before.n_rows if before else 0
    stored_settings = list(database.read(sweeps.read_settings, before.id).values()) if before else []
    known = {setting.identity for setting in stored_settings}
    new_settings = [setting for setting in request.settings if setting.identity not in known]
    conditions = []
    if _weigh_own_values(stored_settings):
        conditions = _conditions(dataset, first_new)
    elif _weigh_own_values(request.settings):
        conditions = _conditions(dataset, 0)
    rows = []
    if len(dataset.rows) > first_new:
        described = zip(dataset.row_ids, problem.predictions(), dataset.cells(), strict=True)
        rows = [store.NewRow(*row) for row in islice(described, first_new, None)]
        blobs = blobs | dataset.to_blobs()
        if before:
            del blobs["train"]
    return store.Additions(
        plan=request.plan,
        spec=request.spec_json,
        features=[] if before else _feature_records(dataset),
        columns=[] if before else _column_records(dataset),
        blobs=blobs,
        rows=rows,
        conditions=conditions,
        annotations=store.Annotations(
            given.row_ids, given.row_keys, given.targets, given.target_numbers, given.attributes
        ),
        bins=problem.prepared.statistics.bins_to_store(new_settings),
    )


def _weigh_own_values(settings: Iterable[Setting]) -> bool:
    return any(method_of(setting).weighs_own_value for setting in settings)


def _conditions(dataset: Dataset, first: int) -> list[store.RowConditions]:
    """The conditions of the rows from position `first` on."""
    by_feature = []
    for numbers in dataset.features.columns:
        codes, texts = own_conditions(dataset.columns, numbers, dataset.rows[first:])
        by_feature.append([texts[code] for code in codes.tolist()])
    return [store.RowConditions(*row) for row in enumerate(zip(*by_feature, strict=True), first)]


def _new_sweep(request: SweepRequest, problem: Problem, stored: StoredModel) -> sweeps.NewSweep:
    model, label_index = problem.model, problem.label_index
    return sweeps.NewSweep(
        name=request.name,
        task=model.task,
        seeding=request.plan.seeding,
        label=model.classes[label_index] if model.classes and label_index is not None else None,
        data_fingerprint=problem.dataset.fingerprint,
        model_fingerprint=stored.digest,
        model_name=model.name,
        model_kind=stored.kind,
        model_description=stored.description,
        model_recipe=request.recipe,
        host=socket.gethostname(),
        versions=library_versions(),
    )


def _feature_records(dataset: Dataset) -> list[sweeps.Feature]:
    features = dataset.features
    shares = [np.unique(values, return_counts=True)[1].max() / len(values) for values in dataset.train.T]
    return [
        sweeps.Feature(
            name,
            categorical=all(dataset.columns[number].categories is not None for number in numbers),
            commonest_share=float(min(shares[number] for number in numbers)),
        )
        for name, numbers in zip(features.names, features.columns, strict=True)
    ]


def _column_records(dataset: Dataset) -> list[store.NewColumn]:
    features = dataset.features.of_column.tolist()
    return [
        store.NewColumn(each.name, feature) for each, feature in zip(dataset.columns, features, strict=True)
    ]
