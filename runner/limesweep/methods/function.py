"""A user's own method: a function that gives one weight for each feature."""

import inspect
import json
import mmap
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, fields
from functools import cached_property
from typing import IO, Any

import numpy as np

from limesweep.errors import InputError, describe
from limesweep.forking import off_forking_thread
from limesweep.methods.collect import Collector, finite_outputs, outcome_of
from limesweep.methods.protocol import Method, ModelAndData, PreparedMethod, Rows
from limesweep.records import Batch, Explanations, Floats, Outcome, Predict
from limesweep.settings import FAST_ENGINE, Setting

_MOST_COPIED_BYTES = 2**20  # of training data. More is mapped, and copied only where a function writes


@dataclass(frozen=True, kw_only=True)
class FunctionSetting(Setting):
    """A setting of a user's function.

    Attributes:
        options: The function's own keyword arguments, as JSON with sorted keys.
    """

    options: str | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        return json.loads(self.options) if self.options else {}


@dataclass(frozen=True)
class FunctionMethod(Method[FunctionSetting]):
    """A user's method, called once a job as `function(predict, train, row, *, seed, categorical, **options)`.

    Attributes:
        function: The function, or None where the method is only asked what it declares.
    """

    setting_type = FunctionSetting
    version = 2
    is_built_in = False

    function: Callable[..., Any] | None

    def check(self, setting: FunctionSetting, n_features: int) -> None:
        assert self.function is not None
        try:
            inspect.signature(self.function).bind(0, 0, 0, seed=0, categorical=[], **setting.keywords)
        except TypeError as error:
            raise InputError(
                f"method: {setting.method} cannot be called as function(predict, train, row, *, seed, "
                f"categorical, **options) with the options {setting.keywords}: {error}."
            ) from None

    def is_revised(self, stored: Explanations) -> bool:
        return not stored.weights.all()

    def shared(self, setting: FunctionSetting) -> Hashable:
        return setting.options

    def prepare(self, given: ModelAndData, settings: Sequence[FunctionSetting]) -> PreparedMethod:
        assert self.function is not None
        from limesweep.models.user_code import SpecFunction  # which imports pandas

        statistics = given.statistics
        model_takes_lock = isinstance(given.model.source, SpecFunction)
        return _PreparedFunction(self.function, statistics.train, statistics.categorical, model_takes_lock)


@dataclass(frozen=True)
class _PreparedFunction:
    """Calls the function for each row, and ranks its weights for each setting."""

    function: Callable[..., Any]
    train: Floats
    categorical: list[int]
    # A spec's function needs the lock that is held while the method runs. Another thread would wait for good.
    model_takes_lock: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        started, n_features = time.perf_counter(), self.train.shape[1]
        collectors = [
            Collector(setting, n_features, batch.positions, diagnostics=(), keeps_zeros=False)
            for setting in batch.settings
        ]
        errors = rows.errors_among(batch.positions)
        for position in sorted(set(batch.positions) - errors.keys()):
            try:
                # The model must be called on the thread that holds the lock, so the whole call moves.
                weights = off_forking_thread(
                    copy_context().run,
                    self._weights,
                    batch,
                    rows.values[position],
                    rows.labels[position],
                    predict,
                )
            except (Exception, SystemExit) as error:
                errors[position] = describe(error)
                continue
            order = np.argsort(-np.abs(weights), kind="stable")
            for collector in collectors:
                into = collector.slots(range(position, position + 1))
                into.lengths[0] = length = into.features.shape[1]
                into.features[0], into.weights[0] = order[:length], weights[order[:length]]
                into.largest_outputs[0] = abs(rows.outputs[position])
        return outcome_of(FAST_ENGINE, collectors, errors, None, started)

    def _weights(self, batch: Batch, row: Floats, label: int, predict: Predict) -> Floats:
        from limesweep.models.user_code import IMPORT_STATE

        caller = threading.get_ident()

        def explained_output(samples: Any) -> Floats:
            if self.model_takes_lock and threading.get_ident() != caller:
                raise RuntimeError("a spec's model.function cannot be called from the method's own threads")
            samples = np.atleast_2d(np.asarray(samples, np.float64))
            self._check_samples(samples, row)
            return finite_outputs(predict, samples)[:, label]

        # It gets copies and runs alone, since it may change its arguments or seed a global generator.
        keywords = {"seed": batch.seed, "categorical": list(self.categorical), **batch.settings[0].keywords}
        with IMPORT_STATE:
            given = self.function(explained_output, self._copy_of_train(), row.copy(), **keywords)
        weights = np.asarray(given, np.float64)
        if weights.shape not in (row.shape, (1, len(row))):
            raise ValueError(f"the method returned shape {weights.shape}, not a weight for each feature")
        if not np.isfinite(weights).all():
            raise ValueError("the method returned NaN or infinity")
        return weights.ravel()

    def _copy_of_train(self) -> Floats:
        if self.train.nbytes <= _MOST_COPIED_BYTES:
            return self.train.copy()
        pages = mmap.mmap(self._train_file.fileno(), 0, access=mmap.ACCESS_COPY)
        return np.frombuffer(pages, self.train.dtype).reshape(self.train.shape)

    @cached_property
    def _train_file(self) -> IO[bytes]:
        """A file without a name that holds the training data, in memory where the system allows."""
        in_memory = hasattr(os, "memfd_create")
        file = os.fdopen(os.memfd_create("train"), "w+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        file.write(np.ascontiguousarray(self.train).data)
        file.flush()
        return file

    @cached_property
    def _last_codes(self) -> dict[int, float]:
        return {column: self.train[:, column].max() for column in self.categorical}

    def _check_samples(self, samples: Floats, row: Floats) -> None:
        """The model would get some other category for a code such as 0.4, in silence."""
        if samples.shape[1:] != row.shape:
            raise ValueError(f"predict takes samples of {len(row)} features, not shape {samples.shape}")
        for column, last in self._last_codes.items():
            codes = samples[:, column]
            known = (codes == row[column]) | ((codes % 1 == 0) & (codes >= 0) & (codes <= last))
            if not known.all():
                raise ValueError(f"column {column} holds codes, and {codes[~known][0]} is not one")
