"""Asking a model about the rows to explain, so that a row on which it fails costs no other row."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from limesweep.errors import InputError
from limesweep.methods.protocol import Rows
from limesweep.models.muting import muted
from limesweep.problem.predictor import ModelError
from limesweep.records import Floats, Ints, Predict
from limesweep.settings import Seeding

_BLOCK = 4096
_PIECES = 64  # of a block that fails. Halving it would cost a new process for each of many more crashes


class PredictRows(Protocol):
    """Calls a model as `Predictor.predict` does, perhaps in a worker."""

    def __call__(self, samples: Floats, /, as_given: bool = False) -> Floats:
        """Return the outputs for `samples`, which are real rows if `as_given`, or raise a ModelError."""


class RowOutputs(NamedTuple):
    """What a model said of some rows.

    Attributes:
        outputs: As (rows, outputs), and NaN for a row on which it fails.
        errors: Why it fails, by position.
    """

    outputs: Floats
    errors: dict[int, str]

    def likeliest_classes(self) -> Ints:
        """Each row's class with the largest output, or 0 where the model fails."""
        classes: Ints = np.nan_to_num(self.outputs).argmax(axis=1)
        return classes

    def to_explain(
        self, values: Floats, seeding: Seeding, label: int | None, stored_labels: Mapping[int, int]
    ) -> Rows:
        """These rows as a method takes them.

        Args:
            values: The encoded rows.
            seeding: Whether each row starts from the seed.
            label: The output to explain, or None for each row's likeliest class.
            stored_labels: The likeliest classes that a sweep has stored, by position. They prevail, lest
                another host's rounding choose otherwise between two equally likely classes.
        """
        if label is None:
            labels = self.likeliest_classes()
            labels[list(stored_labels)] = list(stored_labels.values())
        else:
            labels = np.full(len(values), label)
        return Rows(seeding, values, labels, self.of_labels(labels), self.errors)

    def of_labels(self, labels: Ints) -> Floats:
        """Each row's output in the column that `labels` gives for it."""
        return self.outputs[np.arange(len(labels)), labels]

    def in_place_of(self, rows: Rows) -> Rows:
        """The same `rows` and labels, with these outputs."""
        return replace(rows, outputs=self.of_labels(rows.labels), errors=self.errors | rows.errors)


def predict_rows(predict: Predict, rows: Floats, n_classes: int) -> RowOutputs:
    """Call a model on blocks of rows, and on ever smaller pieces of a block that fails.

    Args:
        predict: The model. It raises ModelError where it fails.
        rows: The encoded rows.
        n_classes: The number of the model's classes, or 0 for a regression.
    """
    outputs = np.full((len(rows), max(n_classes, 1)), np.nan)
    errors: dict[int, str] = {}

    def fill(positions: range, block_size: int) -> None:
        for first in range(0, len(positions), block_size):
            block = positions[first : first + block_size]
            try:
                outputs[block.start : block.stop] = predict(rows[block.start : block.stop])
            except ModelError as error:
                if len(block) == 1:
                    errors[block.start] = str(error)
                else:
                    fill(block, math.ceil(len(block) / _PIECES))

    with muted():
        fill(range(len(rows)), _BLOCK)
    for position in np.flatnonzero(~np.isfinite(outputs).all(axis=1)).tolist():
        errors.setdefault(position, "the model returned NaN or infinity for this row")
        outputs[position] = np.nan
    return RowOutputs(outputs, errors)


def check_background(predict: Predict, background: Floats, n_classes: int) -> None:
    """Refuse a background with a row on which the model fails, since every explanation would rest on it.

    Args:
        predict: The model. It raises ModelError where it fails.
        background: The encoded rows.
        n_classes: The number of the model's classes, or 0 for a regression.
    """
    for start in range(0, len(background), _BLOCK):
        if errors := predict_rows(predict, background[start : start + _BLOCK], n_classes).errors:
            first = min(errors)
            raise InputError(
                f"data.background: the model fails on its row_id {start + first}: {errors[first]}"
            )
