"""From a request to queued jobs. All is checked first, and then written in one transaction."""

import socket
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.problem.functions import store_function
from limesweep.problem.problem import Problem
from limesweep.problem.request import SweepRequest
from limesweep.records import StoredModel
from limesweep.running.loading import function_blobs, read_code
from limesweep.running.provenance import library_versions
from limesweep.running.recognition import fingerprint_blobs
from limesweep.running.resume import continued_problem
from limesweep.running.screening import prepare, survivable_probes
from limesweep.running.trust import StoredCode, remember_training, was_trained_here
from limesweep.running.workers.pool import Worker
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue import enqueue as store
from limesweep.store.sweeps import StoredSweep


@dataclass(frozen=True)
class Enqueued:
    sweep: StoredSweep
    new_jobs: int
    problem: Problem
    digest: str | None  # for `--trust`, if code was stored just now and the rest cannot have been swapped


def enqueue(database: Database, request: SweepRequest, worker: Worker, trust: str | None = None) -> Enqueued:
    plan = request.plan
    settings = [*plan.settings, *([plan.reference.setting] if plan.reference else [])]
    while True:
        before = database.read(sweeps.find_sweep, request.name)
        if before:
            problem, recognised = continued_problem(database, before, request, worker, trust)
            database.read(
                store.check_grown_size, before.id, plan.settings, plan.seeds, len(problem.dataset.rows)
            )
        else:
            problem, recognised = request.new_problem(partial(survivable_probes, worker)), set()
        prepare(problem, settings, worker)
        blobs: dict[str, bytes] = {}
        functions, digest = {}, None
        for name, setting in {each.method: each for each in settings}.items():
            if name in request.functions.keys() - recognised:
                blobs |= fingerprint_blobs(problem, worker, setting, plan.seeds[0])
                functions[name] = store_function(name, request.functions[name])
        blobs |= function_blobs(functions.values())
        if before:
            target: StoredSweep | store.NewSweep = before
            if functions:
                digest = _extended_digest(read_code(database, before), functions, problem, trust)
        else:
            model = problem.model.stored()
            target = _new_sweep(request, problem, model)
            blobs |= {"model": model.payload, "probes": problem.fingerprint.to_bytes()}
            digest = StoredCode(model, functions).digest if model.runs_code or functions else None
            if request.recipe:
                remember_training(model)
        additions = _additions(database, before, request, problem, blobs)
        if written := database.write(store.add_to_sweep, target, additions):
            return Enqueued(*written, problem, digest)
        # Another command enqueued under this name meanwhile, so compare with what it stored.


def _extended_digest(
    code: StoredCode, added: dict[str, StoredModel], problem: Problem, trust: str | None
) -> str | None:
    """Only if the code that stays is trusted, or is the user's own to the byte."""
    own = {name: store_function(name, function) for name, function in problem.functions.items()}
    kept = {name: function for name, function in code.functions.items() if name not in added}
    if code.has_digest(trust) or (
        all(own.get(name) == function for name, function in kept.items())
        and (not code.model.runs_code or was_trained_here(code.model) or code.model == problem.model.stored())
    ):
        return StoredCode(code.model, kept | added).digest
    return None


def _additions(
    database: Database,
    before: StoredSweep | None,
    request: SweepRequest,
    problem: Problem,
    blobs: dict[str, bytes],
) -> store.Additions:
    dataset, given, first_new = problem.dataset, request.dataset, before.n_rows if before else 0
    known = database.read(sweeps.read_settings, before.id).values() if before else ()
    discretizers = {each.get("discretizer") for each in problem.settings} - {
        each.get("discretizer") for each in known
    }
    rows = []
    if len(dataset.rows) > first_new:
        described = zip(dataset.row_ids, problem.predictions(), dataset.cells(), strict=True)
        rows = [store.NewRow(*row) for row in islice(described, first_new, None)]
        blobs = blobs | {
            name: blob for name, blob in dataset.to_blobs().items() if name != "train" or not before
        }
    return store.Additions(
        plan=request.plan,
        spec=request.spec_json,
        features=[] if before else _feature_records(dataset),
        blobs=blobs,
        rows=rows,
        annotations=store.Annotations(
            given.row_ids, given.row_keys, given.targets, given.target_numbers, given.attributes
        ),
        bins=[each for name in sorted(filter(None, discretizers)) for each in problem.statistics.bins(name)],
    )


def _new_sweep(request: SweepRequest, problem: Problem, stored: StoredModel) -> store.NewSweep:
    model, label_index = problem.model, problem.label_index
    return store.NewSweep(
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


def _feature_records(dataset: Dataset) -> list[store.Feature]:
    return [
        store.Feature(
            number,
            column.name,
            categorical=column.categories is not None,
            commonest_share=float(np.unique(values, return_counts=True)[1].max() / len(values)),
        )
        for number, (column, values) in enumerate(zip(dataset.columns, dataset.train.T, strict=True))
    ]
