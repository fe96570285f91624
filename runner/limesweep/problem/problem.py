"""A prepared model, the rows to explain and the settings: all that a result depends on, besides its seed."""

import pickle
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.errors import InputError, LimesweepError
from limesweep.methods import Functions, method_named, method_of
from limesweep.methods.protocol import PreparedMethod, Rows
from limesweep.models.model import Model
from limesweep.models.user_code import pickle_with_code, portable
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.parts import Data, Key, MethodPart, Part
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.rows import PredictRows, RowOutputs, predict_rows
from limesweep.records import Floats, Predict, Prediction
from limesweep.settings import Seeding, Setting

StoredPredictions = Mapping[int, tuple[str | None, float]]  # each row's label and output, by position


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows that are ready to be explained, in this process or by workers. It never changes.

    Attributes:
        prepared: The model and its training data.
        dataset: The data, with the rows' ids, keys and attributes.
        outputs: All that the model said of the rows, as they were given.
        rows: The rows as methods take them, with the outputs for float64, as which lime passes them.
        label_index: The output that is explained, or None for each row's likeliest class.
        functions: The users' own methods.
        settings: The settings that it can explain under.
    """

    prepared: PreparedModel
    dataset: Dataset
    outputs: RowOutputs
    rows: Rows
    label_index: int | None
    functions: Functions
    settings: tuple[Setting, ...] = ()
    _id: str = field(default_factory=lambda: uuid.uuid4().hex, init=False)
    _methods: dict[MethodPart, PreparedMethod] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        prepared: PreparedModel,
        dataset: Dataset,
        predict: PredictRows,
        *,
        seeding: Seeding,
        label: str | None,
        functions: Functions,
        stored: StoredPredictions,
    ) -> Self:
        """Ask a model about the rows to explain. The problem has no settings yet.

        Args:
            prepared: The model and its training data.
            dataset: Holds the rows.
            predict: Calls the model, perhaps in a worker, and raises ModelError where it fails.
            seeding: Whether each row starts from the seed.
            label: The class to explain, or None for the default.
            functions: The users' own methods.
            stored: What a sweep has stored of the rows, which the model has to match.
        """
        model = prepared.model
        label_index = model.label_index(label)
        # Another command may have added rows since the data was read.
        stored = {position: known for position, known in stored.items() if position < len(dataset.rows)}
        numbers = {name: number for number, name in enumerate(model.classes)}
        stored_labels = {position: numbers.get(str(name), 0) for position, (name, _) in stored.items()}

        outputs = predict_rows(partial(predict, as_given=True), dataset.rows, len(model.classes))
        rows = outputs.to_explain(dataset.rows, seeding, label_index, stored_labels)
        stored_outputs = np.array([output for _, output in stored.values()])
        is_rounded = bool(model.form.real_dtypes)
        fingerprint = replace(prepared.fingerprint, float32=prepared.fingerprint.float32 or is_rounded)
        if gap := fingerprint.excess(rows.outputs[list(stored)], stored_outputs):
            hint = ". Before 0.3, float32 was predicted as float64: use another name" if is_rounded else ""
            raise InputError(
                f"this is another model than the sweep's: its predictions for rows differ by {gap:.3g}{hint}"
            )
        if is_rounded:
            rows = predict_rows(predict, dataset.rows, len(model.classes)).in_place_of(rows)
        if len(rows.errors) == len(rows.values):
            raise LimesweepError(f"the model fails on every row: {rows.errors[0]}")
        return cls(prepared, dataset, outputs, rows, label_index, functions)

    def with_settings(self, settings: Iterable[Setting], predict: Predict) -> Self:
        """A problem that can explain under these `settings` too. One that would fail on every row is refused.

        If one needs the training rows' classes, and the data has none, then `predict` gives them.
        """
        together = tuple(dict.fromkeys([*self.settings, *settings]))
        if together == self.settings:
            return self
        prepared = self.prepared
        for setting in together[len(self.settings) :]:
            method_of(setting).check_feasible(setting, prepared)
        needs_classes = any(method_of(setting).needs_train_classes(setting) for setting in together)
        if needs_classes and prepared.train_classes is None:
            outputs = predict_rows(predict, prepared.train, len(self.model.classes))
            prepared = replace(prepared, train_classes=outputs.likeliest_classes())
        return replace(self, prepared=prepared, settings=together)

    @property
    def model(self) -> Model:
        """The model, with its task, classes and columns."""
        return self.prepared.model

    @property
    def key(self) -> Key:
        """Identifies its parts to a worker, which keeps the model from one of its problems to the next."""
        return Key(self.prepared.key.model, self._id)

    @cached_property
    def in_this_process(self) -> Evaluator:
        """Explains with no worker."""
        return Evaluator(self.prepared.in_this_process, self.part)

    @property
    def own_outputs(self) -> Floats:
        """The explained output for each row as it was given, which is its `prediction`."""
        return self.outputs.of_labels(self.rows.labels)

    def predictions(self) -> list[Prediction]:
        """What the database holds of the model's answer for each row."""
        rows, classes = self.rows, self.model.classes
        explained = list(enumerate(self.own_outputs.tolist()))
        if classes:
            ordered = np.sort(self.outputs.outputs, axis=1)
            margins = (ordered[:, -1] - ordered[:, -2]).tolist()
            labels, likeliest = rows.labels.tolist(), self.outputs.likeliest_classes().tolist()
            predictions = [
                Prediction(at, value, classes[labels[at]], classes[likeliest[at]], margins[at])
                for at, value in explained
            ]
        else:
            predictions = [Prediction(at, value) for at, value in explained]
        for position in rows.errors:
            predictions[position] = Prediction(position)
        return predictions

    def part(self, part: Part) -> Any:
        """The object that `part` stands for."""
        if isinstance(part, MethodPart):
            if part not in self._methods:
                self._methods[part] = self._prepare_method(part, self.functions)
            return self._methods[part]
        return self.rows if part is Data.ROWS else self.prepared.part(part)

    def pack(self, part: Part, *, remote: bool) -> bytes:
        """Pickle `part` for a worker. One that is `remote` cannot import the code beside a spec."""
        if isinstance(part, MethodPart) and part.name in self.functions:
            function = portable(self.functions[part.name], remote)
            return pickle_with_code(self._prepare_method(part, {part.name: function}))
        if isinstance(part, MethodPart) or part is Data.ROWS:
            return pickle.dumps(self.part(part))
        return self.prepared.pack(part, remote=remote)

    def _prepare_method(self, part: MethodPart, functions: Functions) -> PreparedMethod:
        method = method_named(part.name, functions)
        if part.is_oracle:
            return method.prepare_oracle(self.prepared)
        return method.prepare(self.prepared, [each for each in self.settings if each.method == part.name])
