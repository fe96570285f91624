"""Any model behind one interface, and the forms in which it is stored and sent to workers."""

import json
import pickle
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from limesweep.data.dataset import Column, as_read, input_columns
from limesweep.errors import InputError, describe, quietly
from limesweep.models.decode import Decoder, InputForm
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.libraries import (
    FUNCTION,
    LIBRARIES,
    import_problem,
    library_of,
    package_of,
    parts_of,
    runs_own_code,
)
from limesweep.models.libraries.function import Library
from limesweep.models.muting import muted
from limesweep.models.probes import N_FIRST, probe_outputs
from limesweep.models.user_code import IMPORT_STATE, SpecFunction, pickle_with_code, portable
from limesweep.records import Floats, StoredModel
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed


class StoredModelError(InputError):
    """A stored model that this installation cannot load, as when its library has since been upgraded."""


def class_index(name: str, classes: tuple[str, ...], key: str) -> int:
    for spelling in (name, as_read(name)):
        if spelling in classes:
            return classes.index(spelling)
    raise InputError(f"{key}: {name!r} is not a class. The model has {listed(classes)}.")


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model as a function of lime's samples. It can be pickled, and called from many threads."""

    name: str  # the class with its package, or the function
    task: Task
    classes: tuple[str, ...]
    float32: bool
    source: Any = field(repr=False)  # an estimator, a booster or a function
    library: Library = field(repr=False)
    form: InputForm = field(repr=False)
    columns: tuple[Column, ...] = field(repr=False)
    versions: dict[str, str] = field(default_factory=dict)  # of the packages that it is made of
    probes: Floats | None = field(default=None, repr=False)  # that it is known to survive
    _lock: Any = field(default_factory=threading.RLock, init=False, repr=False)

    @property
    def estimator(self) -> Any:
        return None if self.library.package == FUNCTION.package else self.source

    @cached_property
    def may_crash(self) -> bool:
        """Whether it runs code from outside the known libraries, which must first be tried in a worker."""
        return runs_own_code(self.source)

    @cached_property
    def input_features(self) -> list[int]:
        """The feature behind each column of `model_input`. One-hot dummies share theirs."""
        feature = {own.name: j for j, column in enumerate(self.columns) for own in column.dummies or [column]}
        inputs = input_columns(self.columns)
        return [feature[inputs[place].name] for place in self.form.order]

    @cached_property
    def fingerprint(self) -> ModelFingerprint:
        """Only of a model that was just wrapped or trained."""
        assert self.probes is not None
        with muted():
            return ModelFingerprint(self.probes, probe_outputs(self.predict, self.probes), self.float32)

    def model_input(self, samples: Floats) -> Any:
        return self._decoder(samples)

    def call(self, table: Any) -> Any:
        """Whatever the model returns for its own input, as a new array, since it may reuse its buffer."""
        with self._turn, quietly():
            try:
                outputs = np.array(np.asarray(self._predictor(table)))
            except SystemExit as ending:  # it would end the command with the model's status, even 0
                raise RuntimeError(f"the model called exit({ending.code!r})") from None
        return outputs.reshape(1, -1) if len(table) == 1 else outputs  # squeeze() drops a lone row's axis

    def predict(self, samples: Floats) -> Floats:
        if groups := self._decoder.groups(samples):
            return np.vstack([self.predict(samples[rows]) for rows in groups])[np.argsort(np.hstack(groups))]
        outputs = self.call(self._decoder(samples))
        if outputs.ndim == 1:
            outputs = outputs[:, None]
        if len(self.classes) == 2 and outputs.shape[1:] == (1,):
            outputs = np.hstack([1 - outputs, outputs])
        if outputs.shape != (expected := (len(samples), len(self.classes) or 1)):
            raise ValueError(f"the model returned shape {outputs.shape} where {expected} was expected")
        return outputs.astype(np.float64, copy=False)

    def try_out(self, samples: Floats) -> None:
        """Calls it as `probe_outputs` will, only to see whether the process survives."""
        probe_outputs(lambda part: np.zeros((len(part), self.call(self._decoder(part)).ndim)), samples)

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
        facts = {key: getattr(self, key) for key in ("name", "task", "classes", "float32", "versions")}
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
        return pickle.dumps(replace(self, source=portable(self.source, with_module)))

    def __reduce__(self) -> tuple[Any, ...]:
        """So that plain `pickle` takes a lambda or a module beside the spec too. The probes stay behind."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        return _unpickled, (pickle_with_code(values | {"probes": None}),)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.form, self.columns)

    @cached_property
    def _predictor(self) -> Callable[[Any], Any]:
        return self.library.predictor(self.source)

    @cached_property
    def _turn(self) -> AbstractContextManager[Any]:
        if isinstance(self.source, SpecFunction):
            return IMPORT_STATE  # which it takes anyway; with a second lock, two threads could deadlock
        safe = not self.may_crash and all(library_of(p).is_thread_safe(p) for p in parts_of(self.source))
        return nullcontext() if safe else self._lock

    def _in_own_format(self, description: str) -> StoredModel | None:
        exact = package_of(self.source) == self.library.package  # a subclass may predict otherwise
        if not exact or (payload := self.library.to_native(self.source)) is None:
            return None
        stored = StoredModel(cast(Any, self.library.package), payload, description)
        if self.probes is None:
            return None if hasattr(self.source, "fit") else stored
        before = probe_outputs(self.predict, self.probes[:N_FIRST])
        after = probe_outputs(load_model(stored, self.columns).predict, self.probes[:N_FIRST])
        return stored if np.array_equal(before, after, equal_nan=True) else None


# Given a model and probes, the probes on which it doesn't crash its process.
ProbeScreen = Callable[[Model, Floats], Floats]


def _unpickled(content: bytes) -> Model:
    return Model(**pickle.loads(content))


def load_model(stored: StoredModel, columns: tuple[Column, ...]) -> Model:
    """Runs code if `stored.runs_code`, so the caller must trust it first."""
    versions = {}
    try:
        facts = json.loads(stored.description)
        versions = facts.get("versions", {})
        if stored.kind == "pickle":
            source = pickle.loads(stored.payload)
        elif stored.kind == "function":
            where = json.loads(stored.payload)
            source = SpecFunction(where["function"], Path(where["folder"]))
        else:
            source = LIBRARIES[stored.kind].from_native(stored.payload)
        about = (facts["name"], facts["task"], tuple(facts["classes"]), facts["float32"])
        return Model(*about, source, library_of(source), InputForm(**facts["form"]), tuple(columns), versions)
    except InputError:
        raise
    except Exception as error:
        made_with = ", ".join(f"{package} {version}" for package, version in versions.items())
        raise import_problem(error) or StoredModelError(
            f"The stored model cannot be loaded. {describe(error).splitlines()[0]}"
            + (f". It was stored with {made_with}" if versions else "")
        ) from error
