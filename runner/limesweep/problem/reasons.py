"""Ranked lists as the table that `Explainer.explain` returns: a line for each entry."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from limesweep.data.dataset import Column
from limesweep.methods.distribution import SamplingDistribution
from limesweep.problem.problem import Problem
from limesweep.records import Bin, Bools, Explanations, Floats, Ints

COLUMNS = pd.Index(
    [
        *("row_id", "row_key", "label", "prediction", "rank", "feature", "value", "condition"),
        *("weight", "std_error", "settled", "samples_used"),
    ]
)


class Entries(NamedTuple):
    """The entries of many lists, end to end. The last three are empty unless the method has them."""

    positions: Ints
    ranks: Ints
    features: Ints
    levels: Ints  # the row's category or bin of that feature, else 0
    weights: Floats
    std_errors: Floats
    settled: Bools
    samples_used: Ints

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Vocabulary:
    """The names, values and conditions of one set of columns under one discretizer."""

    def __init__(
        self,
        columns: tuple[Column, ...],
        classes: Sequence[str],
        bins: Iterable[Bin],
        distribution: SamplingDistribution | None,  # None without a discretizer
    ) -> None:
        self.columns, self._classes, self._bins, self._distribution = (
            columns,
            classes,
            list(bins),
            distribution,
        )
        binned = defaultdict(list)
        for each in self._bins:
            binned[each.feature].append(each.condition)
        conditions = [
            [f"{column.name}={'missing' if text is None else text}" for text in column.categories]
            if column.categories is not None
            else binned.get(number, [column.name])
            for number, column in enumerate(columns)
        ]
        values = [
            column.categories or [None] * len(own) for column, own in zip(columns, conditions, strict=True)
        ]
        self._first_level = np.cumsum([0, *map(len, conditions)])
        self._categorical = np.array([column.categories is not None for column in columns])
        self._categories = np.array([value for own in values for value in own], dtype=object)
        self._names, self._labels = _texts([column.name for column in columns]), _texts(classes)
        self._conditions = _texts([text for own in conditions for text in own])

    def for_columns(self, columns: tuple[Column, ...]) -> "Vocabulary":
        same = columns is self.columns
        return self if same else Vocabulary(columns, self._classes, self._bins, self._distribution)

    def entries(self, lists: Explanations, rows: Floats, k: int | None) -> Entries:
        """The first `k` of each list. `rows` are all of the problem's."""
        index, ranks = np.nonzero(np.arange(lists.features.shape[1])[:k] < lists.lengths[:, None])
        features, own = lists.features[index, ranks], rows[lists.positions]
        codes = self._distribution.codes(own) if self._distribution else np.where(self._categorical, own, 0)
        errors: Any = (np.empty(0), np.empty(0, bool), np.empty(0, np.int64))
        if lists.std_errors is not None and lists.settled is not None and lists.samples_used is not None:
            errors = (lists.std_errors[index, ranks], lists.settled[index, ranks], lists.samples_used[index])
        levels = codes[index, features].astype(np.int64)
        return Entries(
            lists.positions[index], ranks + 1, features, levels, lists.weights[index, ranks], *errors
        )

    def table(self, problem: Problem, entries: Entries) -> pd.DataFrame:
        positions, features, count = entries.positions, entries.features, len(entries.positions)
        levels = self._first_level[features] + entries.levels
        values: Any = problem.rows.values[positions, features]
        if self._categorical.any():
            has_text = self._categorical[features] | np.isnan(values)
            values = np.where(has_text, self._categories[levels], values)
        errors: Any = entries[-3:]
        if len(entries.std_errors) < count:
            unknown = np.ones(count, bool)
            flags, counts = pd.arrays.BooleanArray, pd.arrays.IntegerArray
            errors = (
                np.full(count, np.nan),
                flags(~unknown, unknown),
                counts(np.zeros(count, int), unknown.copy()),
            )
        first, last = (positions[0], positions[-1] + 1) if count else (0, 0)
        keys = problem.dataset.row_keys[first:last]
        columns = (
            positions,
            _texts(keys).take(positions - first) if any(keys) else np.full(count, None),
            self._labels.take(problem.rows.labels[positions]) if self._classes else np.full(count, None),
            problem.rows.outputs[positions],
            entries.ranks,
            self._names.take(features),
            values,
            self._conditions.take(levels),
            entries.weights,
            *errors,
        )
        # Going by position spares pandas a look at each text column, which is most of one row's time.
        table = pd.DataFrame(dict(enumerate(columns)), copy=False)
        table.columns = COLUMNS
        return table


def _texts(texts: Sequence[str | None]) -> Any:
    """In pandas' own type for text, which differs between its versions."""
    return pd.Index(list(texts)).array
