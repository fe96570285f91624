"""Getting a stored sweep's model and data back."""

from limesweep.data.dataset import Dataset
from limesweep.models.fingerprint import Probes
from limesweep.models.model import Model, load_model
from limesweep.running.subject import Subject
from limesweep.running.trust import Permission, is_trusted, refusal
from limesweep.running.workers.pool import Lane
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep


def load_subject(database: Database, sweep: StoredSweep, permission: Permission, lane: Lane) -> Subject:
    stored = None if permission.model else database.read(sweeps.read_model, sweep)
    if stored and not is_trusted(stored, permission.trust):
        raise refusal(sweep, stored, permission.trust)
    dataset, probes = read_data(database, sweep)
    model = load_model(stored, dataset.columns) if stored else permission.model
    assert model is not None
    return stored_subject(database, sweep, model, dataset, probes, lane)


def read_data(database: Database, sweep: StoredSweep) -> tuple[Dataset, Probes]:
    blobs = database.read(sweeps.read_blobs, sweep.id, "train", "rows", "probes")
    return Dataset.from_blobs(blobs), Probes.from_bytes(blobs["probes"])


def stored_subject(
    database: Database, sweep: StoredSweep, model: Model, dataset: Dataset, probes: Probes, lane: Lane
) -> Subject:
    """With the sweep's seeding and label, and the predictions that `model` has to match."""
    predicted = database.read(sweeps.read_predictions, sweep.id)
    return Subject(model, dataset, probes, lane, seeding=sweep.seeding, label=sweep.label, stored=predicted)
