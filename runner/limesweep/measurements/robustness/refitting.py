"""Training a sweep's model again on its stored training rows and target."""

import uuid
from dataclasses import replace
from typing import Any

import numpy as np

from limesweep.data.dataset import Dataset, text_of
from limesweep.measurements.measured_sweep import MeasuredSweep
from limesweep.models.cloning import ESTIMATOR_BLOB, RefitError, refitted
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model
from limesweep.problem.parts import Key
from limesweep.problem.predictor import Predictor
from limesweep.problem.prepared import PreparedModel
from limesweep.records import Floats, Ints
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.store.sweeps import read_prefixed_blobs


class Refitter:
    """Trains clones of one sweep's model. Making one raises a RefitError if there is no usable target.

    Args:
        sweep: The sweep, with its model.
    """

    def __init__(self, sweep: MeasuredSweep) -> None:
        self._prepared = sweep.problem.prepared
        self._answers = _answers(sweep.problem.dataset, sweep.problem.model)
        blobs = sweep.database.read(read_prefixed_blobs, sweep.summary.sweep.id, ESTIMATOR_BLOB)
        self._blob = blobs.get(ESTIMATOR_BLOB)

    def gives_the_model(self, worker: Worker) -> bool:
        """Whether a clone that a `worker` trains on the sweep's own rows has the model's very outputs."""
        fingerprint = self._prepared.fingerprint
        clone = self.refit(worker, self._prepared, np.arange(len(self._answers)))
        return not fingerprint.excess(clone.fingerprint.outputs, fingerprint.outputs)

    def refit(self, worker: Worker, redrawn: PreparedModel, places: Ints) -> PreparedModel:
        """Train a clone, or raise a RefitError.

        Args:
            worker: Trains it.
            redrawn: The prepared model in which the clone takes the model's place.
            places: The places of the training rows to learn from. Those with no target are left out.
        """
        places = places[~np.isnan(self._answers[places])]
        answers = self._answers[places].astype(np.int64 if redrawn.model.classes else np.float64)
        arguments = self._blob, self._prepared.train[places], answers
        try:
            model, fingerprint = despite_deaths(worker.call, self._prepared, _train_clone, *arguments)
        except WorkerDiedError as death:
            raise RefitError(f"training a clone of the model fails, as {death}") from None
        if not np.isfinite(fingerprint.outputs).any():
            raise RefitError("a clone of the model fails on every probe sample")
        return replace(redrawn, model=model, fingerprint=fingerprint, key=Key(uuid.uuid4().hex))


def _train_clone(
    predictor: Predictor, blob: bytes | None, samples: Floats, answers: Any
) -> tuple[Model, ModelFingerprint]:
    clone = replace(refitted(predictor.model, blob, samples, answers), probes=predictor.fingerprint.samples)
    return clone, clone.fingerprint


def _answers(dataset: Dataset, model: Model) -> Floats:
    """Each training row's number, or the place of its class among the model's. A missing target is NaN."""
    if dataset.train_classes is None:
        raise RefitError("the sweep has no target. Give data.target (in Python, y_train) in a new sweep")
    values = dataset.target_values
    if values is None:
        raise RefitError("a sweep from before release 0.3 did not store its target. Run it under a new name")
    if model.classes:
        places = {name: place for place, name in enumerate(model.classes)}
        if set(map(text_of, values)) != places.keys():
            raise RefitError("the target's values are not the model's classes")
        values = np.array([places[text_of(value)] for value in values])
    elif values.dtype.kind != "f":
        raise RefitError("the model predicts a quantity, and the target holds no numbers")
    answers: Floats = np.append(values, np.nan)[dataset.train_classes]
    return answers
