"""Training in a worker, so that a study's models are trained side by side, and a crash fails only one."""

from limesweep.errors import LimesweepError
from limesweep.models.libraries.base import TrainingData
from limesweep.models.train import Fitted, Unfitted, fit_pickled
from limesweep.models.user_code import pickle_with_code
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.protocol import NoParts, Worker, WorkerDiedError


def fit_in_worker(worker: Worker, model: Unfitted, data: TrainingData) -> Fitted:
    """Have the `worker` fit the `model` to the `data`."""
    try:
        return despite_deaths(worker.call, NoParts(), fit_pickled, pickle_with_code(model), data)
    except WorkerDiedError as death:
        raise LimesweepError(f"Training {model.name} failed, as {death}") from None
