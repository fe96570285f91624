"""A model with its training data, and what follows from the two. No row to explain plays a part."""

import pickle
import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.data.features import Features
from limesweep.methods.statistics import LimeStatistics
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model
from limesweep.problem.parts import Data, Key, Part
from limesweep.problem.predictor import ConvertedTrees, Predictor
from limesweep.problem.rows import predict_rows
from limesweep.records import Floats, Ints
from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.forest import Forest


@dataclass(frozen=True, eq=False)
class PreparedModel:
    """What methods prepare from, and what workers call. It never changes, and derives each part once.

    Attributes:
        model: The model.
        fingerprint: The outputs that it must give on every host.
        is_checked: Whether the fingerprint was taken from this very model, and not read from a database.
        train: The encoded training rows.
        train_classes: Their classes, if they are known.
        background: The encoded rows with which a row is compared.
        features: The features that lists name.
        key: Identifies the model, its fingerprint and its trees to a worker.
    """

    model: Model
    fingerprint: ModelFingerprint
    is_checked: bool
    train: Floats
    train_classes: Ints | None
    background: Floats
    features: Features
    key: Key = field(default_factory=lambda: Key(uuid.uuid4().hex))

    @classmethod
    def of(cls, model: Model, dataset: Dataset, stored_fingerprint: ModelFingerprint | None = None) -> Self:
        """Prepare a model.

        Args:
            model: The model.
            dataset: Its training rows and columns, which may have more categories than the model has seen.
            stored_fingerprint: A sweep's fingerprint, if the model has to match one.
        """
        return cls(
            model=replace(model, columns=dataset.columns),
            fingerprint=stored_fingerprint or model.fingerprint,
            is_checked=stored_fingerprint is None,
            train=dataset.train,
            train_classes=dataset.train_classes,
            background=dataset.train if dataset.background is None else dataset.background,
            features=dataset.features,
        )

    @cached_property
    def forest(self) -> Forest | None:
        """The model's trees, if the tree kernel can score it."""
        return to_forest(self.model)

    @property
    def checked_forest(self) -> Forest | None:
        """The model's trees, if the tree kernel gives the model's outputs for real rows with them."""
        predictor = self.in_this_process
        return self.forest if predictor.kernel and not predictor.rounds_real_rows else None

    @cached_property
    def statistics(self) -> LimeStatistics:
        """The training data, and what lime learns from it."""
        columns = self.model.columns
        return LimeStatistics(
            task=self.model.task,
            names=[column.name for column in columns],
            categorical=[number for number, column in enumerate(columns) if column.categories is not None],
            train=self.train,
            classes=self.train_classes,
            dtypes=[column.dtype for column in columns],
        )

    @cached_property
    def in_this_process(self) -> Predictor:
        """Calls the model with no worker."""
        return Predictor(self.part, is_checked=self.is_checked)

    def part(self, part: Part) -> Any:
        """The object that `part` stands for."""
        match part:
            case Data.MODEL:
                return self.model
            case Data.FINGERPRINT:
                return self.fingerprint
            case Data.TREES:
                return self._trees
        raise LookupError(f"a prepared model has no {part}")

    def pack(self, part: Part, *, remote: bool) -> bytes:
        """Pickle `part` for a worker. One that is `remote` cannot import the code beside a spec."""
        if part is Data.MODEL:
            return self.model.portable(remote)
        return pickle.dumps(self.part(part))

    @cached_property
    def _trees(self) -> ConvertedTrees | None:
        if self.forest is None:
            return None
        further = self._probes_of_further_categories()
        further_outputs, _ = predict_rows(self.in_this_process.predict, further, len(self.model.classes))
        samples = np.vstack([self.fingerprint.samples, further])
        outputs = np.vstack([self.fingerprint.outputs, further_outputs])
        answered = np.isfinite(outputs).all(axis=1)
        expected = replace(self.fingerprint, samples=samples[answered], outputs=outputs[answered])
        return ConvertedTrees(self.forest, expected, not self.model.form.real_dtypes)

    def _probes_of_further_categories(self) -> Floats:
        """Copies of probes that between them hold each category that no probe has."""
        probes = self.fingerprint.samples
        lacking = {
            number: np.setdiff1d(np.arange(len(column.categories)), probes[:, number])
            for number, column in enumerate(self.model.columns)
            if column.categories is not None
        }
        count = max((len(codes) for codes in lacking.values()), default=0)
        further = np.resize(probes, (count, probes.shape[1]))
        for number, codes in lacking.items():
            further[: len(codes), number] = codes
        return further
