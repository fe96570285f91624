"""From a request to queued jobs. All is checked first, and then written in one transaction."""

import socket
from dataclasses import dataclass
from functools import partial

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.probes import probe_outputs
from limesweep.problem.request import SweepRequest
from limesweep.records import StoredModel
from limesweep.running.probe_screen import survivable_probes
from limesweep.running.provenance import library_versions
from limesweep.running.resume import continued_subject
from limesweep.running.subject import Subject
from limesweep.running.trust import remember_training
from limesweep.running.workers.pool import Worker
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue import enqueue as store
from limesweep.store.sweeps import StoredSweep


@dataclass(frozen=True)
class Enqueued:
    sweep: StoredSweep
    new_jobs: int
    subject: Subject
    digest: str | None  # for `--trust`. Only of a model stored just now: any other may have been swapped


def enqueue(database: Database, request: SweepRequest, worker: Worker, trust: str | None = None) -> Enqueued:
    while True:
        before = database.read(sweeps.find_sweep, request.name)
        subject = (
            continued_subject(database, before, request, worker, trust)
            if before
            else _new_subject(request, worker)
        )
        change = _Change(database, before, request, subject)
        if written := change.apply():
            return Enqueued(
                *written, subject, change.model.digest if change.model and change.model.runs_code else None
            )
        # Another command enqueued under this name meanwhile, so compare with what it stored.


def _new_subject(request: SweepRequest, worker: Worker) -> Subject:
    model = request.build_model(partial(survivable_probes, worker))
    assert model.probes is not None
    probes = ModelFingerprint(model.probes, probe_outputs(model.predict, model.probes), model.float32)
    return Subject(
        model, request.dataset, probes, worker, seeding=request.plan.seeding, label=request.label, stored={}
    )


class _Change:
    """Prepares everything slow before the transaction, which then only writes."""

    def __init__(
        self, database: Database, before: StoredSweep | None, request: SweepRequest, subject: Subject
    ) -> None:
        self.database, self.before, self.request, self.subject = database, before, request, subject
        plan, dataset = request.plan, subject.dataset
        known = list(database.read(sweeps.read_settings, before.id).values()) if before else []
        if before:
            database.read(store.check_grown_size, before.id, plan.settings, plan.seeds, len(dataset.rows))

        wanted = [*plan.settings, *([plan.reference.setting] if plan.reference else [])]
        subject.prepare(wanted)
        discretizers = {each.discretizer for each in wanted} - {each.discretizer for each in known}
        self.bins = [
            store.Bin(**entry) for name in sorted(discretizers) for entry in subject.statistics.bins(name)
        ]

        first_new = before.n_rows if before else 0
        growing = len(dataset.rows) > first_new
        self.rows = _new_rows(subject, first_new) if growing else []
        self.blobs = dataset.to_blobs() if growing else {}
        self.features: list[store.Feature] = []
        self.model: StoredModel | None = None
        if before:
            self.blobs.pop("train", None)
        else:
            self.features, self.model = _feature_records(dataset), subject.model.stored()
            self.blobs |= {"model": self.model.payload, "probes": subject.probes.to_bytes()}
            if request.recipe:
                remember_training(self.model)

    def apply(self) -> tuple[StoredSweep, int] | None:
        """The sweep and its number of new jobs, or None if the sweep has changed since it was read."""
        given = self.request.dataset
        annotations = store.Annotations(
            given.row_ids, given.row_keys, given.targets, given.target_numbers, attributes={}
        )
        additions = store.Additions(
            plan=self.request.plan,
            spec=self.request.spec_json,
            features=self.features,
            blobs=self.blobs,
            rows=self.rows,
            annotations=annotations,
            bins=self.bins,
        )
        return self.database.write(store.add_to_sweep, self.before or self._description(), additions)

    def _description(self) -> store.NewSweep:
        model, label_index = self.subject.model, self.subject.label_index
        assert self.model is not None
        return store.NewSweep(
            name=self.request.name,
            task=model.task,
            seeding=self.request.plan.seeding,
            label=model.classes[label_index] if model.classes and label_index is not None else None,
            data_fingerprint=self.subject.dataset.fingerprint,
            model_fingerprint=self.model.digest,
            model_name=model.name,
            model_kind=self.model.kind,
            model_description=self.model.description,
            model_recipe=self.request.recipe,
            host=socket.gethostname(),
            versions=library_versions(),
        )


def _new_rows(subject: Subject, first: int) -> list[store.NewRow]:
    dataset = subject.dataset
    rows = zip(dataset.row_ids[first:], subject.predictions()[first:], dataset.cells()[first:], strict=True)
    return [
        store.NewRow(int(row_id), sweeps.Prediction(**predicted), cells) for row_id, predicted, cells in rows
    ]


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
