"""Any model behind one interface, and the forms in which it is stored and sent to workers."""

import json
import pickle
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from limesweep.data.dataset import Column, as_read
from limesweep.errors import InputError, describe
from limesweep.models import boosters
from limesweep.models.decode import Decoder, InputForm
from limesweep.models.estimators import is_estimator
from limesweep.models.probes import probe_outputs
from limesweep.models.user_code import ImportedOnArrival, SpecFunction, pickle_with_code
from limesweep.records import Floats, StoredModel
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed


def raw_outputs(source: Any, table: Any) -> Any:
    """Whatever the estimator, booster or function returns, as an array."""
    with warnings.catch_warnings(action="ignore"):
        if boosters.is_booster(source):
            return boosters.booster_outputs(source, table)
        method = getattr(source, "predict_proba", None) or getattr(source, "predict", source)
        try:
            outputs = np.asarray(method(table))
        except SystemExit as ending:  # it would end the command with the model's status, even 0
            raise RuntimeError(f"the model called exit({ending.code!r})") from None
    return outputs.reshape(1, -1) if len(table) == 1 else outputs  # squeeze() drops a lone row's axis


def class_index(name: str, classes: tuple[str, ...], key: str) -> int:
    for spelling in (name, as_read(name)):
        if spelling in classes:
            return classes.index(spelling)
    raise InputError(f"{key}: {name!r} is not a class. The model has {listed(classes)}.")


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    task: Task
    classes: tuple[str, ...]
    float32: bool
    source: Any = field(repr=False)  # an estimator, a booster or a function
    form: InputForm = field(repr=False)
    columns: tuple[Column, ...] = field(repr=False)
    probes: Floats | None = field(default=None, repr=False)  # that it is known to survive

    @property
    def estimator(self) -> Any:
        return self.source if is_estimator(self.source) else None

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.form, self.columns)

    def model_input(self, samples: Floats) -> Any:
        return self._decoder(samples)

    def predict(self, samples: Floats) -> Floats:
        outputs = raw_outputs(self.source, self.model_input(samples))
        if outputs.ndim == 1:
            outputs = outputs[:, None]
        if len(self.classes) == 2 and outputs.shape[1:] == (1,):
            outputs = np.hstack([1 - outputs, outputs])
        if outputs.shape != (expected := (len(samples), len(self.classes) or 1)):
            raise ValueError(f"the model returned shape {outputs.shape} where {expected} was expected")
        return outputs.astype(np.float64)  # a copy, as a model may reuse its buffer

    def label_index(self, label: str | None) -> int | None:
        if self.task == "regression":
            if label is not None:
                raise InputError(
                    f"model.label: a regression has no classes, so {label!r} cannot be explained."
                )
            return 0
        if label is None:
            return 1 if len(self.classes) == 2 else None
        return class_index(label, self.classes, "model.label")

    def stored(self) -> StoredModel:
        facts = {key: getattr(self, key) for key in ("name", "task", "classes", "float32")}
        description = json.dumps(facts | {"form": asdict(self.form)})
        if isinstance(self.source, SpecFunction):
            where = {"function": self.source.reference, "folder": str(self.source.folder.path)}
            return StoredModel("function", json.dumps(where).encode(), description)
        stored = self._in_own_format(description) or StoredModel(
            "pickle", pickle_with_code(self.source), description
        )
        limits.check_limit(len(stored.payload), limits.MAX_MODEL_BYTES, "model", "bytes")
        return stored

    def portable(self, with_module: bool) -> bytes:
        by_name = isinstance(self.source, SpecFunction) and not with_module
        source = ImportedOnArrival(self.source) if by_name else self.source
        return pickle_with_code(replace(self, source=source, probes=None))

    def _in_own_format(self, description: str) -> StoredModel | None:
        library = boosters.library_of(self.source)
        if library is None or (payload := boosters.to_native(self.source)) is None:
            return None
        stored = StoredModel(library, payload, description)
        if self.probes is None:
            return stored if boosters.is_booster(self.source) else None
        before = probe_outputs(self.predict, self.probes)
        after = probe_outputs(load_model(stored, self.columns).predict, self.probes)
        return stored if np.array_equal(before, after, equal_nan=True) else None


def load_model(stored: StoredModel, columns: tuple[Column, ...]) -> Model:
    """Runs code if `stored.runs_code`, so the caller must trust it first."""
    try:
        facts = json.loads(stored.description)
        if not stored.runs_code:
            source = boosters.from_native(stored.kind, stored.payload)
        elif stored.kind == "function":
            where = json.loads(stored.payload)
            source = SpecFunction(where["function"], Path(where["folder"]))
        else:
            source = pickle.loads(stored.payload)
        form = InputForm(**facts["form"])
        classes = tuple(facts["classes"])
        return Model(facts["name"], facts["task"], classes, facts["float32"], source, form, tuple(columns))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The stored model cannot be loaded. {describe(error)}") from error


# Given a model and probes, the probes on which it doesn't crash its process.
ProbeScreen = Callable[[Model, Floats], Floats]
