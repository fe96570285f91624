"""Serving rows with categories that training lacked, as quickly and as exactly as any others.

The trees are converted again with those categories, once for all that the model cannot tell apart. Each
conversion also provides for a gap in every other column, so that scattered gaps need only one.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from limesweep.data.categories import from_json
from limesweep.data.dataset import Column, as_read, text_of
from limesweep.data.series import as_codes
from limesweep.errors import quietly
from limesweep.forking import Lock
from limesweep.methods.protocol import PreparedMethod
from limesweep.models.model import Model
from limesweep.models.probes import N_FIRST, probe_outputs
from limesweep.problem.predictor import Predictor
from limesweep.records import Predict
from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.forest import Forest
from limesweep.trees.scorer import TreeScorer

Names = dict[tuple[int, float], str]  # by column and code

_KEPT = 8  # sets of new categories


class Extension(NamedTuple):
    """The `kernel` and the `method` for some new categories, and `names` that stand for all alike."""

    kernel: Predict
    method: PreparedMethod
    names: Names


def own_names(known: tuple[Column, ...], columns: tuple[Column, ...]) -> Names:
    """A name for each category of `columns` that is not `known`, which no other value has."""
    return {
        (number, code): repr(
            (column.categories[code], column.values[code : code + 1], column.dtype, column.gap_is_none)
        )
        for number, (column, old) in enumerate(zip(columns, known, strict=True))
        if column is not old and column.categories is not None
        for code in range(len(old.categories or ()), len(column.categories))
    }


class Extensions:
    """Extends a model that is on the tree kernel, and keeps the latest extensions. A pickle has none.

    Args:
        predictor: The model.
        known: The columns for which its trees were converted.
        extend_method: Prepares the method for a forest, given the columns that it was converted for.
    """

    def __init__(
        self,
        predictor: Predictor,
        known: tuple[Column, ...],
        extend_method: Callable[[Forest, tuple[Column, ...]], PreparedMethod],
    ) -> None:
        self._predictor, self._known, self._extend_method = predictor, known, extend_method
        self._kept: dict[tuple[Any, ...], Extension | None] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Extensions, (self._predictor, self._known, self._extend_method)

    def get(self, columns: tuple[Column, ...]) -> Extension | None:
        """The extension to these `columns`, or None if the kernel cannot score their new categories."""
        grown = {j: column for j, column in enumerate(columns) if column is not self._known[j]}
        as_none = any(each.gap_is_none and None not in self._known[j].codes for j, each in grown.items())
        widened = tuple(grown.get(j, other) for j, other in enumerate(self._with_gaps[as_none]))
        # A model may refuse a gap in one of the other columns.
        return self._get(widened) or self._get(columns)

    @cached_property
    def _with_gaps(self) -> dict[bool, tuple[Column, ...]]:
        """The known columns with a category for gaps, by whether rows give a gap as None or as NaN."""
        gaps = {True: pd.Series([None], dtype=object), False: pd.Series([np.nan], dtype=object)}
        return {
            is_none: tuple(
                column if column.categories is None or column.dummies else as_codes(column, gap, "", ())[0]
                for column in self._known
            )
            for is_none, gap in gaps.items()
        }

    def _get(self, columns: tuple[Column, ...]) -> Extension | None:
        names = own_names(self._known, columns)
        for number, code in names:
            if self._is_anonymous(columns[number], int(code)):
                names[number, code] = f"any, at {code}, as {columns[number].dtype}"
        key = tuple(names.items())
        with self._lock:
            extension = self._kept.pop(key) if key in self._kept else self._extend(columns, names)
            self._kept[key] = extension  # last, as the latest
            if len(self._kept) > _KEPT:
                del self._kept[next(iter(self._kept))]
        return extension

    def _is_anonymous(self, column: Column, code: int) -> bool:
        """Whether the model knows a category only by its code.

        The kernel's steps and estimators only compare a text with those they hold, or read it as a number.
        """
        if self._predictor.model.form.container == "codes":
            return not column.dummies
        text = (column.categories or ())[code]
        if text is None or column.dummies or column.values[code] != text or text in column.objects:
            return False
        with suppress(ValueError):
            float(text)
            return False
        return as_read(text) not in self._held_texts

    @cached_property
    def _held_texts(self) -> set[str]:
        description = self._predictor.model.description
        held = [
            *description.all_categories,
            *(getattr(part, "missing_values", None) for part in description.parts),
            *(from_json(level) for column in self._known for level in column.levels),
        ]
        return {as_read(text_of(each)) for each in held if each is not None}

    def _extend(self, columns: tuple[Column, ...], names: Names) -> Extension | None:
        self._predictor.check()
        model = replace(self._predictor.model, columns=columns)
        forest = to_forest(model)
        if forest is None or not self._reproduces(kernel := TreeScorer(forest), model, names):
            return None
        return Extension(kernel, self._extend_method(forest, columns), names)

    def _reproduces(self, kernel: Predict, model: Model, names: Names) -> bool:
        """Whether the kernel gives the model's outputs, on probes that together hold each new category."""
        fingerprint = self._predictor.fingerprint
        probes = fingerprint.samples[:N_FIRST]
        samples = np.resize(probes, (max(len(probes), len(names)), probes.shape[1]))
        for place, (number, code) in enumerate(names):
            samples[place :: len(names), number] = code
        with quietly(), np.errstate(all="ignore"):
            outputs = probe_outputs(model.predict, samples)
            return replace(fingerprint, samples=samples, outputs=outputs).reproduced_by(kernel)
