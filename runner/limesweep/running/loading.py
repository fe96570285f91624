"""Getting a stored sweep's model and data back."""

from limesweep.data.dataset import Dataset
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model, load_model
from limesweep.running.subject import Subject
from limesweep.running.trust import Permission, is_trusted, refusal
from limesweep.running.workers.pool import Worker
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep


def load_subject(database: Database, sweep: StoredSweep, permission: Permission, worker: Worker) -> Subject:
    stored = None if permission.model else database.read(sweeps.read_model, sweep)
    if stored and not is_trusted(stored, permission.trust):
        raise refusal(sweep, stored, permission.trust)
    dataset, probes = read_data(database, sweep)
    model = load_model(stored, dataset.columns) if stored else permission.model
    assert model is not None
    return stored_subject(database, sweep, model, dataset, probes, worker)


def read_data(database: Database, sweep: StoredSweep) -> tuple[Dataset, ModelFingerprint]:
    blobs = database.read(sweeps.read_blobs, sweep.id, "train", "rows", "probes")
    return Dataset.from_blobs(blobs), ModelFingerprint.from_bytes(blobs["probes"])


def stored_subject(
    database: Database,
    sweep: StoredSweep,
    model: Model,
    dataset: Dataset,
    probes: ModelFingerprint,
    worker: Worker,
) -> Subject:
    """With the sweep's seeding and label, and the predictions that `model` has to match."""
    predicted = database.read(sweeps.read_predictions, sweep.id)
    return Subject(model, dataset, probes, worker, seeding=sweep.seeding, label=sweep.label, stored=predicted)
