"""Any model behind one interface, and the forms in which it is stored and sent to workers."""

import json
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from limesweep.data.dataset import Column, as_read, input_columns
from limesweep.data.tables import count_rows
from limesweep.errors import InputError, describe, quietly
from limesweep.forking import Lock, off_forking_thread
from limesweep.models.configuration import configured
from limesweep.models.decode import Decoder, InputForm, Objects
from limesweep.models.description import ModelDescription
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.libraries import LIBRARIES, import_problem
from limesweep.models.libraries.base import package_of
from limesweep.models.margins import RawScores, class_margins, raw_scorer
from limesweep.models.muting import muted
from limesweep.models.probes import N_FIRST, probe_outputs
from limesweep.models.user_code import IMPORT_STATE, SpecFunction, pickle_with_code, portable
from limesweep.records import Floats, StoredModel
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed


class ProbeScreen(Protocol):
    """A worker in which a new model is tried, since it might crash its process."""

    def survivable(self, model: "Model", probes: Floats) -> Floats:
        """Return those of the `probes` on which the `model` doesn't crash."""

    def run(self, model: "Model", trial: Callable[["Model"], Any]) -> Any:
        """Return what a `trial` gives for the `model` in the worker, or None if that crashes."""


def run_trial(trial: Callable[["Model"], Any], model: "Model", screen: ProbeScreen | None) -> Any:
    """Return what a `trial` gives for a `model`: by the `screen`, or without one in this process."""
    return screen.run(model, trial) if screen else trial(model)


class StoredModelError(InputError):
    """A stored model that this installation cannot load, as when its library has since been upgraded."""


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model as a function of lime's samples. It can be pickled, and called from many threads.

    Attributes:
        name: The class with its package, or the function.
        task: Whether its outputs are probabilities or a quantity.
        classes: The class behind each output. A regression has none.
        float32: Whether it computes in float32, so that its outputs are compared more loosely.
        description: The estimator, booster or function, and what that says about itself.
        form: The kind of table that it takes.
        columns: The features of the samples.
        versions: The versions of the packages that it was made with.
        probes: The probes that it is known to survive. A loaded or unpickled model has none.
        configuration: How scikit-learn was configured when it was given. Releases before 0.3 stored none.
        objects: The categories that JSON cannot hold. Stored data has only their text.
    """

    name: str
    task: Task
    classes: tuple[str, ...]
    float32: bool
    description: ModelDescription = field(repr=False)
    form: InputForm = field(repr=False)
    columns: tuple[Column, ...] = field(repr=False)
    versions: dict[str, str] = field(default_factory=dict)
    probes: Floats | None = field(default=None, repr=False)
    configuration: dict[str, Any] | None = field(default=None, repr=False)
    objects: Objects = field(default_factory=dict, repr=False)
    _lock: Lock = field(default_factory=Lock, repr=False)  # which a copy shares, as it does the source

    @property
    def source(self) -> Any:
        """The estimator, booster or function."""
        return self.description.source

    @property
    def may_crash(self) -> bool:
        """Whether it runs code from outside the known libraries, which a sweep first tries in a worker."""
        return self.description.runs_own_code

    @property
    def has_margin(self) -> bool:
        """Whether it is boosted trees or a linear classifier, which have a raw score before their link."""
        return self._raw_scorer is not None

    @cached_property
    def as_given(self) -> "Model":
        """The model for rows made of real cells, which it gets in the float32 that the user's data has.

        A Pipeline rounds lime's float64 otherwise, which can move a row across a tree's split. For any other
        data this is the model itself.
        """
        if self.form.as_given or not self.form.real_dtypes:
            return self
        return replace(self, form=replace(self.form, as_given=True))

    @cached_property
    def input_features(self) -> list[int]:
        """The feature behind each column of `model_input`. One-hot dummies share theirs."""
        feature_of = {}
        for j, column in enumerate(self.columns):
            for own in column.dummies or [column]:
                feature_of[own.name] = j
        inputs = input_columns(self.columns)
        return [feature_of[inputs[place].name] for place in self.form.order]

    @cached_property
    def fingerprint(self) -> ModelFingerprint:
        """Its outputs for the probes. Only a model that was just wrapped or trained has probes."""
        assert self.probes is not None
        with muted():
            return ModelFingerprint(self.probes, probe_outputs(self.predict, self.probes), self.float32)

    def model_input(self, samples: Floats) -> Any:
        """Return lime's `samples` as the kind of table that the model was trained on."""
        return self._decoder(samples)

    def call(self, table: Any, margin: bool = False) -> Any:
        """Return whatever the model does, unchecked, and as a new array, since it may reuse its buffer.

        Args:
            table: The model's own kind of input, as from `model_input`.
            margin: Whether to ask for its raw scores.
        """
        return off_forking_thread(copy_context().run, self._call, table, margin)

    def _call(self, table: Any, margin: bool) -> Any:
        predictor = self._raw_scorer if margin else self._predictor
        assert predictor is not None
        with self._turn, quietly(), configured(self.configuration):
            try:
                outputs = np.array(np.asarray(predictor(table)))
            except SystemExit as ending:  # it would end the command with the model's status, even 0
                raise RuntimeError(f"the model called exit({ending.code!r})") from None
        if count_rows(table) == 1:
            return outputs.reshape(1, -1)  # a model's squeeze() drops a lone row's axis
        return outputs

    def numbers(self, table: Any) -> Floats:
        """Return what `call` gives for `table` as floats, with a row for each of the table's."""
        return self.call(table).astype(np.float64).reshape(count_rows(table), -1)

    def predict(self, samples: Floats, margin: bool = False) -> Floats:
        """Return a row for each of lime's `samples`, with a probability for each class or with one value.

        With `margin`, which needs `has_margin`, each output's margin stands in its place.
        """
        if groups := self._decoder.groups(samples):
            by_group = np.vstack([self.predict(samples[rows], margin) for rows in groups])
            return by_group[np.argsort(np.hstack(groups))]
        outputs = self.call(self._decoder(samples), margin)
        if outputs.ndim == 1:
            outputs = outputs[:, None]
        if margin:
            outputs = class_margins(outputs.astype(np.float64), len(self.classes))
        if len(self.classes) == 2 and outputs.shape[1:] == (1,):
            outputs = np.hstack([1 - outputs, outputs])
        expected = (len(samples), len(self.classes) or 1)
        if outputs.shape != expected:
            raise ValueError(f"the model returned shape {outputs.shape} where {expected} was expected")
        return outputs.astype(np.float64, copy=False)

    def try_out(self, samples: Floats) -> None:
        """Call the model on `samples` as `probe_outputs` will, only to see whether the process survives."""

        def call_and_discard(batch: Floats) -> Floats:
            self.call(self._decoder(batch))
            return np.zeros((len(batch), 1))

        probe_outputs(call_and_discard, samples)

    def label_index(self, label: str | None) -> int | None:
        """Return the place of the output to explain, or None for each row's predicted class.

        Args:
            label: The class that the user asked for, if any.
        """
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
        """Return the model as a database holds it: by its name, in its library's own format, or pickled."""
        facts = json.dumps(
            {
                "name": self.name,
                "task": self.task,
                "classes": self.classes,
                "float32": self.float32,
                "versions": self.versions,
                "form": asdict(self.form),
                "configuration": self.configuration,
            }
        )
        if isinstance(self.source, SpecFunction):
            where = {"function": self.source.reference, "folder": str(self.source.folder.path)}
            return StoredModel("function", json.dumps(where).encode(), facts)
        stored = self._in_own_format(facts)
        if stored is None:
            content = (self.source, self.objects) if self.objects else self.source
            stored = StoredModel("pickle", pickle_with_code(content), facts)
        limits.check_limit(len(stored.payload), limits.MAX_MODEL_BYTES, "model", "bytes")
        return stored

    def portable(self, with_module: bool) -> bytes:
        """Return the model pickled for a worker.

        Args:
            with_module: Whether to send the code of a spec's function, for a worker that lacks its files.
        """
        return pickle.dumps(replace(self, description=ModelDescription(portable(self.source, with_module))))

    def __reduce__(self) -> tuple[Any, ...]:
        """Let plain `pickle` take a lambda or a module beside the spec too. The probes stay behind."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        return _unpickled, (pickle_with_code(values | {"probes": None}),)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.form, self.columns, self.objects)

    @cached_property
    def _predictor(self) -> Callable[[Any], Any]:
        return self.description.library.predictor(self.source, self.task)

    @cached_property
    def _raw_scorer(self) -> RawScores | None:
        return raw_scorer(self.source)

    @cached_property
    def _turn(self) -> AbstractContextManager[Any]:
        """What a thread must hold while it calls the model."""
        if isinstance(self.source, SpecFunction):
            return IMPORT_STATE  # which it takes anyway; with a second lock, two threads could deadlock
        return nullcontext() if self.description.is_thread_safe else self._lock

    def _in_own_format(self, facts: str) -> StoredModel | None:
        """The model in its library's own format, if it has one and that gives the same outputs."""
        library = self.description.library
        if package_of(self.source) != library.package:  # a subclass may predict otherwise
            return None
        payload = library.to_native(self.source)
        if payload is None:
            return None
        stored = StoredModel(cast(Any, library.package), payload, facts)
        if self.probes is None:  # with nothing to compare on, only a bare booster is sure to be the same
            return None if hasattr(self.source, "fit") else stored
        before = probe_outputs(self.predict, self.probes[:N_FIRST])
        as_stored = tuple(replace(column, objects={}) for column in self.columns)
        after = probe_outputs(load_model(stored, as_stored).predict, self.probes[:N_FIRST])
        return stored if np.array_equal(before, after, equal_nan=True) else None


def class_index(name: str, classes: tuple[str, ...], key: str) -> int:
    """Return the place of a class that the user has named, or refuse the name.

    Args:
        name: The class as the user spelt it.
        classes: The model's classes.
        key: The spec's key under which it was given, for the message.
    """
    for spelling in (name, as_read(name)):
        if spelling in classes:
            return classes.index(spelling)
    raise InputError(f"{key}: {name!r} is not a class. The model has {listed(classes)}.")


def load_model(stored: StoredModel, columns: tuple[Column, ...]) -> Model:
    """Load a model from a database. This runs code if `stored.runs_code`, so the caller must trust it first.

    Args:
        stored: What `Model.stored` gave, in this release or an earlier one.
        columns: The features of the sweep's data.
    """
    versions = {}
    try:
        facts = json.loads(stored.description)
        versions = facts.get("versions", {})
        source, objects = _load_source(stored)
        return Model(
            name=facts["name"],
            task=facts["task"],
            classes=tuple(facts["classes"]),
            float32=facts["float32"],
            description=ModelDescription(source),
            form=InputForm.from_json(facts["form"]),
            columns=tuple(columns),
            versions=versions,
            configuration=facts.get("configuration"),
            objects=objects,
        )
    except InputError:
        raise
    except Exception as error:
        message = f"The stored model cannot be loaded. {describe(error).splitlines()[0]}"
        if versions:
            made_with = ", ".join(f"{package} {version}" for package, version in versions.items())
            message += f". It was stored with {made_with}"
        raise import_problem(error) or StoredModelError(message) from error


def _load_source(stored: StoredModel) -> tuple[Any, Objects]:
    if stored.kind == "pickle":
        content = pickle.loads(stored.payload)
        return content if type(content) is tuple else (content, {})
    if stored.kind == "function":
        where = json.loads(stored.payload)
        return SpecFunction(where["function"], Path(where["folder"])), {}
    return LIBRARIES[stored.kind].from_native(stored.payload), {}


def _unpickled(content: bytes) -> Model:
    return Model(**pickle.loads(content))
