"""Enqueuing all the sweeps of a spec. A study's go side by side, and one that fails stops no other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from limesweep.errors import InputError, LimesweepError, warn
from limesweep.forking import Lock
from limesweep.membership import Membership
from limesweep.models.wrap import FailingModelError
from limesweep.problem.study_request import Requests
from limesweep.running.coordination.failures import concerns_one_sweep
from limesweep.running.enqueue import enqueue, lasting_permission
from limesweep.running.garbage import CycleCollector
from limesweep.running.progress import showing_progress
from limesweep.running.readiness import Assignment
from limesweep.running.resume import continued_dataset
from limesweep.running.screening import WorkerScreen
from limesweep.running.study_trust import trusted_digests, vouched_digest
from limesweep.running.training import fit_in_worker
from limesweep.running.trust import Permission
from limesweep.running.workers.pool import on_all_workers
from limesweep.running.workers.protocol import Worker
from limesweep.spec.complaints import prefixing_errors
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep, check_name_is_free, find_study, find_sweep
from limesweep.text import listed

_QUIET_SECONDS = 3


@dataclass
class AllEnqueued:
    """What became of a spec's requests.

    Attributes:
        name: The study's name, or that of the one sweep.
        is_study: Whether they are a study.
        assignments: The sweeps that are stored, in the spec's order.
        new_jobs: How many of their jobs they did not have before.
        digest: What other commands need for `--trust`, if that is known.
        failures: Why a study's other sweeps could not be enqueued, by their names.
        unasked: The names of the study's stored sweeps that the spec doesn't ask for.
    """

    name: str
    is_study: bool
    assignments: list[Assignment] = field(default_factory=list)
    new_jobs: int = 0
    digest: str | None = None
    failures: dict[str, LimesweepError] = field(default_factory=dict)
    unasked: list[str] = field(default_factory=list)


def enqueue_all(
    database: Database, requests: Requests, workers: Sequence[Worker], trust: str | None, progress: bool
) -> AllEnqueued:
    """Store each request as a new sweep, or add its new jobs to the sweep of its name.

    Args:
        database: Where to store them.
        requests: What the user asks for.
        workers: They call the models and the users' methods, and train a study's models.
        trust: The digests that the user gave with `--trust`.
        progress: Whether to show a study's progress.
    """
    database.read(check_name_is_free, next(iter(requests.sweeps)))
    if requests.is_study:
        return _enqueue_study(database, requests, workers, trust, progress)
    name = requests.name
    stored = database.read(find_sweep, name)
    trust = trusted_digests(database, [stored] if stored else [], trust).get(name, trust)
    enqueued = enqueue(database, requests.sweeps[name](), workers[0], trust)
    assignment = Assignment(enqueued.sweep, Permission(trust=trust), enqueued.problem)
    return AllEnqueued(name, False, [assignment], enqueued.new_jobs, enqueued.digest)


def _enqueue_study(
    database: Database, requests: Requests, workers: Sequence[Worker], trust: str | None, progress: bool
) -> AllEnqueued:
    stored = {sweep.name: sweep for sweep in database.read(find_study, requests.name)}
    _check_continued(database, requests, stored)
    _try_new_models(requests, stored, workers[0])
    trusted = trusted_digests(database, list(stored.values()), trust)
    result = AllEnqueued(
        requests.name, True, unasked=[name for name in stored if name not in requests.sweeps]
    )
    assignments: dict[str, Assignment] = {}
    outputs: dict[str, int] = {}
    lock, cycles = Lock(), CycleCollector()

    def enqueue_one(worker: Worker, name: str) -> None:
        request, own_trust = requests.sweeps[name](), trusted.get(name)
        enqueued = enqueue(database, request, worker, own_trust, partial(fit_in_worker, worker))
        # Its model and data are loaded again when its turn comes, so that they are not all in memory.
        permission = lasting_permission(
            database, enqueued.sweep, enqueued.problem, enqueued.digest or own_trust
        )
        assignments[name] = Assignment(enqueued.sweep, permission)
        outputs[name] = hash(enqueued.problem.prepared.fingerprint.outputs.tobytes())
        with lock:
            result.new_jobs += enqueued.new_jobs

    def enqueue_or_note(worker: Worker, name: str) -> None:
        try:
            enqueue_one(worker, name)
        except LimesweepError as error:
            if not concerns_one_sweep(error):
                raise
            result.failures[name] = error.with_traceback(None)
        with lock:
            cycles.collect_if_due()
            show(len(assignments), len(result.failures), len(requests.sweeps))

    with showing_progress(requests.name, progress, "sweeps enqueued", _QUIET_SECONDS) as show:
        on_all_workers(workers, enqueue_or_note, requests.sweeps)
    result.assignments = [assignments[name] for name in requests.sweeps if name in assignments]
    _warn_of_idle_seeds(outputs)
    own = {each.permission.trust for each in result.assignments if each.permission.trust}
    result.digest = vouched_digest(database, requests.name, own.union(trusted.values()))
    return result


def _warn_of_idle_seeds(outputs: dict[str, int]) -> None:
    """Point out a model whose seeds all give the same `outputs`, which are hashes by the sweeps' names."""
    by_model = defaultdict(list)
    for name, hashed in outputs.items():
        if membership := Membership.of(name):
            by_model[membership.without_seed].append(hashed)
    if idle := sorted(name for name, hashes in by_model.items() if len(hashes) > 1 and len(set(hashes)) == 1):
        warn(
            f"All model seeds give the same model for {listed(idle, 3)}, as its training is not random. "
            "Leave model.seeds out, or set a parameter that samples, such as LightGBM's colsample_bytree."
        )


def _check_continued(database: Database, requests: Requests, stored: dict[str, StoredSweep]) -> None:
    """Refuse a spec that disagrees with any stored sweep, before anything is trained or changed."""
    for name, make_request in requests.sweeps.items():
        if name in stored:
            continued_dataset(database, stored[name], make_request())


def _try_new_models(requests: Requests, stored: dict[str, StoredSweep], worker: Worker) -> None:
    """Refuse a model that doesn't fit its data, before any is trained. One that just fails stops no other."""
    places = {name: Membership.of(name) for name in requests.sweeps if name not in stored}
    one_seed_each = {place.without_seed: name for name, place in places.items() if place}
    for subject, name in one_seed_each.items():
        try:
            with prefixing_errors(f"{subject}: "):
                requests.sweeps[name]().try_model(WorkerScreen(worker))
        except LimesweepError as error:
            is_mistake = isinstance(error, InputError) and not isinstance(error, FailingModelError)
            if is_mistake or not concerns_one_sweep(error):
                raise
