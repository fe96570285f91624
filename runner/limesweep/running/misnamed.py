"""Recognising a sweep in which a release before 0.3 gave the model's outputs the wrong classes' names."""

from contextlib import suppress
from functools import partial

import pandas as pd

from limesweep.data.dataset import Dataset
from limesweep.data.encode import Target
from limesweep.errors import InputError
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model, run_trial
from limesweep.models.muting import muted
from limesweep.models.trials.classes import ClassFit
from limesweep.running.screening import WorkerScreen
from limesweep.running.workers.protocol import Worker
from limesweep.store.sweeps import StoredSweep


class MisnamedClassesError(InputError):
    """All of a sweep's results are outdated, since they explain another class than they name."""


def refuse_misnamed_classes(
    sweep: StoredSweep, model: Model, dataset: Dataset, fingerprint: ModelFingerprint, worker: Worker
) -> None:
    """Raise a MisnamedClassesError if a sweep's classes are shown to be in the wrong order.

    Args:
        sweep: The sweep.
        model: Its model, as it was stored.
        dataset: Its data.
        fingerprint: Its stored outputs for the probes.
        worker: Calls the model, if it might crash.
    """
    if model.configuration is not None or sweep.model_recipe or not model.classes:
        return  # since 0.3 the order is checked at the start, and a model that was trained here has it
    screen = WorkerScreen(worker) if model.may_crash else None
    with muted():
        trial = partial(_is_reversed, fingerprint)
        is_misnamed = run_trial(trial, model, screen)
        if not model.description.classes and dataset.train_classes is not None and _names(model, dataset):
            fit = ClassFit(model, dataset.train, dataset.train_classes, screen)
            is_misnamed = fit.shows_unsorted()
    if is_misnamed:
        raise MisnamedClassesError(
            f"sweep {sweep.name!r} is outdated: an earlier release put the names of its classes on the wrong "
            "outputs of the model. That is no damage, but its results explain another class than they name. "
            "Run the sweep under another name"
        )


def _is_reversed(fingerprint: ModelFingerprint, model: Model) -> bool:
    """Whether the stored outputs are the model's backwards, as they were for a binomial GLM."""
    if not model.description.classes or not fingerprint.difference(model.predict):
        return False
    return not fingerprint.difference(lambda probes: model.predict(probes)[:, ::-1])


def _names(model: Model, dataset: Dataset) -> bool:
    """Whether the model's classes are the target's sorted values, of which only a digest was stored."""
    assert dataset.train_classes is not None
    values = [pd.Index(model.classes)]
    with suppress(ValueError):
        values.append(values[0].astype(float))
    return any(Target("", each, dataset.train_classes).digest == dataset.target_digest for each in values)
