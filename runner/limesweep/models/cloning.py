"""Training a clone of a fitted model on other rows."""

import importlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from limesweep.errors import LimesweepError, describe, quietly
from limesweep.models.configuration import configured
from limesweep.models.description import ModelDescription
from limesweep.models.libraries import library_of
from limesweep.models.model import Model
from limesweep.models.muting import muted
from limesweep.records import Floats, StoredModel

ESTIMATOR_BLOB = "estimator"


class RefitError(LimesweepError):
    """A model cannot be trained again. The message is a clause that says why."""


def estimator_blobs(model: Model, stored: StoredModel) -> dict[str, bytes]:
    """What a clone needs and a library's own format lacks: the estimator's class, parameters and labels.

    Args:
        model: A model that was just trained or wrapped.
        stored: The same as the database holds it. A pickle has all of this itself.
    """
    source = model.source
    if stored.runs_code or not hasattr(source, "get_params"):
        return {}
    params = source.get_params()
    # As pairs, since JSON would make text of the keys, such as the classes in `class_weight`.
    tables = {name: list(value.items()) for name, value in params.items() if isinstance(value, dict)}
    about = {
        "name": type(source).__name__,
        "params": {name: value for name, value in params.items() if name not in tables},
        "tables": tables,
        "classes": model.description.classes,
    }
    try:
        return {ESTIMATOR_BLOB: json.dumps(about, default=lambda array: array.tolist()).encode()}
    except AttributeError:  # a parameter is an object, such as the user's own objective
        return {}


def refitted(model: Model, blob: bytes | None, samples: Floats, answers: Any) -> Model:
    """Train a clone of a model on one thread, always to the same result, or raise a RefitError.

    Args:
        model: The fitted model, which is not changed. The clone takes the same kind of table.
        blob: What `estimator_blobs` gave for it, if anything.
        samples: The encoded rows to learn from.
        answers: For each, the target's number or the place of its class in `model.classes`.
    """
    estimator, labels = _unfitted(model, blob)
    if model.classes and labels:
        answers = np.array(labels)[answers]
    categorical = sorted(model.description.schema.categorical)
    try:
        with muted(), quietly(), configured(model.configuration), _global_seed():
            table = model.as_given.model_input(samples)
            library_of(estimator).refit(estimator, table, answers, categorical)
    except (Exception, SystemExit) as error:
        raise RefitError(f"training a clone of the model fails with {describe(error)}") from error
    description = ModelDescription(estimator)
    for part in description.parts:
        library_of(part).restrain(part)
    return replace(model, description=description)


def _unfitted(model: Model, blob: bytes | None) -> tuple[Any, list[Any]]:
    """A clone that is not fitted, and the labels by which it is to know the classes, if it has any."""
    from sklearn.base import clone

    if blob is None and not (hasattr(model.source, "fit") and hasattr(model.source, "get_params")):
        raise RefitError(
            "the model cannot be cloned, as the sweep holds no estimator with `fit` and `get_params`. "
            "Give one, or let a spec train the model, in a new sweep"
        )
    try:
        if blob is None:
            return clone(model.source), model.description.classes
        about = json.loads(blob)
        # No trust was asked for, so the database may only choose among the estimators of the model's library.
        kind = getattr(importlib.import_module(model.description.library.package), about["name"])
        if not isinstance(kind, type) or not hasattr(kind, "fit"):
            raise TypeError(f"{about['name']} is no estimator")
        tables = {name: dict(pairs) for name, pairs in about["tables"].items()}
        return kind(**about["params"], **tables), about["classes"]
    except Exception as error:
        raise RefitError(f"the model cannot be cloned ({describe(error)})") from error


@contextmanager
def _global_seed() -> Iterator[None]:
    """Any part with no `random_state`, however deep inside a model, draws from numpy's global generator."""
    state = np.random.get_state()
    np.random.seed(0)
    try:
        yield
    finally:
        np.random.set_state(state)
