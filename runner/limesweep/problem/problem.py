"""A model, its data and the rows to explain: all that a result depends on, besides its setting and seed."""

import copy
import pickle
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.errors import InputError, LimesweepError
from limesweep.methods import SWEEP_METHOD, Functions, method_named
from limesweep.methods.protocol import Rows
from limesweep.methods.statistics import LimeStatistics
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model
from limesweep.models.muting import muted
from limesweep.models.user_code import pickle_with_code, portable
from limesweep.problem.evaluator import Evaluator
from limesweep.records import Batch, Floats, Outcome, Prediction
from limesweep.settings import EngineName, Seeding, Setting
from limesweep.trees.convert.model import to_forest
from limesweep.trees.forest import Forest

TryPredict = Callable[[Floats], Floats | str]  # the model's outputs, or its error

_BLOCK = 4096
_SPLIT = 64  # a block that fails is cut this many ways, since a crash costs a new process


class Problem:
    """Explains in this process, with no database and no worker.

    `prepare` it for some settings, and then `explain` batches. A worker does the same with an Evaluator
    of its own, which asks for each part through `pack`.
    """

    rows: Rows

    def __init__(
        self,
        model: Model,
        dataset: Dataset,
        fingerprint: ModelFingerprint | None = None,  # a stored one, which the model has to match
        *,
        seeding: Seeding = "per_row",
        label: str | None = None,
        functions: Functions | None = None,
        stored: Mapping[int, tuple[str | None, float]] | None = None,  # labels and predictions, by position
    ) -> None:
        # Rows that joined a sweep later may have brought categories of their own.
        self.model = replace(model, columns=dataset.columns)
        self.dataset, self.functions = dataset, dict(functions or {})
        self.fingerprint, self._model_is_checked = fingerprint or model.fingerprint, fingerprint is None
        self.seeding, self.label_index = seeding, model.label_index(label)
        self.settings: list[Setting] = []
        self._stored = {at: known for at, known in (stored or {}).items() if at < len(dataset.rows)}
        self._parts: dict[str, Any] = {}
        self._renew()

    def prepare(self, settings: Iterable[Setting], try_predict: TryPredict | None = None) -> None:
        """Get ready for these settings too. `try_predict` stands in for a model that might crash."""
        try_predict = try_predict or self.evaluator.predict
        if not hasattr(self, "rows"):
            self._predict_rows(try_predict)
            if len(self.rows.errors) == len(self.rows.values):
                raise LimesweepError(f"the model fails on every row: {self.rows.errors[0]}")
        known = set(self.settings)
        if new := [setting for setting in settings if setting not in known]:
            if self.statistics.classes is None and any(each.get("discretizer") == "entropy" for each in new):
                outputs, _ = self._screen(try_predict, self.dataset.train)
                self.statistics.classes = np.nan_to_num(outputs).argmax(axis=1)
            self.settings += dict.fromkeys(new)
            self._parts = {}
            if known:
                self._renew()

    def explain(self, batch: Batch, engine: EngineName = "fast") -> Outcome:
        with muted():
            return self.evaluator.explain(batch, engine, self.rows if self._borrows_evaluator else None)

    def with_rows(self, dataset: Dataset) -> Self:
        """The same prepared problem for other rows. It shares what the engines have computed."""
        other = copy.copy(self)
        other.dataset, other._stored = dataset, {}
        if dataset.columns is self.dataset.columns:
            other.evaluator, other._borrows_evaluator = self.evaluator, True
            other._predict_rows(partial(self.evaluator.predict, quickest=True))
            return other
        # The rows have new categories, which the model's input and its trees must be told of.
        other.model = replace(self.model, columns=dataset.columns)
        for name in ("forest", "_trees"):
            vars(other).pop(name, None)
        other._renew()
        other._predict_rows(other.evaluator.predict)
        return other

    def without_data(self, engine_part: str) -> Self:
        """For `with_rows` alone: only an engine that reads the training rows keeps them."""
        other, dataset = copy.copy(self), self.dataset
        vars(other).pop("statistics")
        other._model_is_checked = False  # on the host that it goes to
        other._parts = {engine_part: self.part(engine_part)}
        none: Any = dict.fromkeys(("row_ids", "row_keys", "targets", "target_numbers"), ())
        other.dataset = replace(
            dataset, train=dataset.train[:0], train_classes=None, rows=dataset.rows[:0], attributes={}, **none
        )
        other._stored = {}
        other._predict_rows(self.evaluator.predict)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "evaluator"}

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.part, model_is_checked=self._model_is_checked)

    def predictions(self) -> list[Prediction]:
        outputs, classes = self._outputs, self.model.classes
        explained = list(enumerate(self.rows.outputs.tolist()))
        if not classes:
            return [Prediction(at, None if at in self.rows.errors else value) for at, value in explained]
        ordered = np.sort(outputs, axis=1)
        margins, labels = (ordered[:, -1] - ordered[:, -2]).tolist(), self.rows.labels.tolist()
        best = np.nan_to_num(outputs).argmax(axis=1).tolist()
        return [
            Prediction(at)
            if at in self.rows.errors
            else Prediction(at, value, classes[labels[at]], classes[best[at]], margins[at])
            for at, value in explained
        ]

    def part(self, name: str) -> Any:
        """What an Evaluator may ask for."""
        if name in ("model", "fingerprint", "rows"):
            return getattr(self, name)
        if name == "trees":
            return self._trees
        if name not in self._parts:
            self._parts[name] = self._engine(name, self.functions)
        return self._parts[name]

    def pack(self, name: str, *, remote: bool) -> bytes:
        if name == "model":
            return self.model.portable(remote)
        if (method := name.removeprefix("method ")) in self.functions:
            return pickle_with_code(self._engine(name, {method: portable(self.functions[method], remote)}))
        return pickle.dumps(self.part(name))

    @cached_property
    def forest(self) -> Forest | None:
        return to_forest(self.model)

    @property
    def background(self) -> Floats:
        return self.dataset.train

    @cached_property
    def statistics(self) -> LimeStatistics:
        columns = self.dataset.columns
        return LimeStatistics(
            task=self.model.task,
            names=[column.name for column in columns],
            categorical=[number for number, column in enumerate(columns) if column.categories is not None],
            train=self.dataset.train,
            classes=self.dataset.train_classes,
        )

    def _renew(self) -> None:
        """A new key makes workers fetch their parts again."""
        self.key, self._borrows_evaluator = uuid.uuid4().hex, False
        vars(self).pop("evaluator", None)

    def _engine(self, name: str, functions: Functions) -> Any:
        if name == "stock":
            return method_named(SWEEP_METHOD).prepare_oracle(self)
        method = name.removeprefix("method ")
        settings = [setting for setting in self.settings if setting.method == method]
        return method_named(method, functions).prepare(self, settings)

    @cached_property
    def _trees(self) -> tuple[Forest, ModelFingerprint] | None:
        """The forest, and outputs for it to reproduce: of the probes, and of any category that they lack."""
        if self.forest is None:
            return None
        probes = self.fingerprint.samples
        lacking = {
            number: np.setdiff1d(np.arange(len(column.categories)), probes[:, number])
            for number, column in enumerate(self.dataset.columns)
            if column.categories is not None
        }
        further = np.resize(probes, (max(map(len, lacking.values()), default=0), probes.shape[1]))
        for number, codes in lacking.items():
            further[: len(codes), number] = codes
        samples = np.vstack([probes, further])
        outputs = np.vstack([self.fingerprint.outputs, self._screen(self.evaluator.predict, further)[0]])
        answered = np.isfinite(outputs).all(axis=1)
        return self.forest, replace(self.fingerprint, samples=samples[answered], outputs=outputs[answered])

    def _predict_rows(self, try_predict: TryPredict) -> None:
        outputs, errors = self._screen(try_predict, self.dataset.rows)
        if self.label_index is not None:
            labels = np.full(len(outputs), self.label_index)
        else:
            labels = np.nan_to_num(outputs).argmax(axis=1)
            # Between two equally likely classes, another host's rounding must not change the choice.
            index = {name: number for number, name in enumerate(self.model.classes)}
            labels[list(self._stored)] = [index.get(str(label), 0) for label, _ in self._stored.values()]
        explained = outputs[np.arange(len(labels)), labels]
        if self._stored:
            before = np.array([prediction for _, prediction in self._stored.values()])
            if gap := self.fingerprint.excess(explained[list(self._stored)], before):
                raise InputError(
                    f"this is another model than the sweep's: its predictions for rows differ by {gap:.3g}"
                )
        self._outputs, self.rows = outputs, Rows(self.seeding, self.dataset.rows, labels, explained, errors)

    def _screen(self, try_predict: TryPredict, rows: Floats) -> tuple[Floats, dict[int, str]]:
        """The outputs of each row, NaN where there are none, and the errors by position."""
        outputs = np.full((len(rows), max(len(self.model.classes), 1)), np.nan)
        errors: dict[int, str] = {}
        blocks = _cut(range(len(rows)), _BLOCK)
        while blocks:
            block = blocks.pop()
            with muted():
                result = try_predict(rows[block.start : block.stop])
            if not isinstance(result, str):
                outputs[block.start : block.stop] = result
            elif len(block) > 1:
                blocks += _cut(block, -(-len(block) // _SPLIT))
            else:
                errors[block.start] = result
        for position in np.flatnonzero(~np.isfinite(outputs).all(axis=1)).tolist():
            errors.setdefault(position, "the model returned NaN or infinity for this row")
            outputs[position] = np.nan
        return outputs, errors


def _cut(whole: range, size: int) -> list[range]:
    """Last piece first, for a stack."""
    return [whole[start : start + size] for start in reversed(range(0, len(whole), size))]
