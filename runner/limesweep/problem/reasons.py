"""Ranked lists as the table that `Explainer.explain` returns: a line for each entry."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limesweep.data.dataset import Column
from limesweep.methods.distribution import SamplingDistribution
from limesweep.problem.problem import Problem
from limesweep.records import Bin, Bools, Explanations, Floats

COLUMNS = pd.Index(
    [
        *("row_id", "row_key", "label", "prediction", "rank", "feature", "value", "condition"),
        *("weight", "std_error", "settled", "samples_used"),
    ]
)


_MOST_PLAIN_LINES = 1_000_000  # a longer table keeps its text as categories, and its integers narrow


class Entries(NamedTuple):
    """The entries of many lists, end to end. The last three are None unless the method has them."""

    positions: NDArray[np.int32]
    ranks: NDArray[np.int16]
    features: NDArray[np.int16]
    levels: NDArray[np.int32]  # the row's category or bin of that feature, numbered across all features
    values: NDArray[Any]
    weights: Floats
    std_errors: Floats | None
    settled: Bools | None
    samples_used: NDArray[np.int32] | None

    @classmethod
    def joined(cls, parts: Iterator[Self], most: int) -> Self:
        """Of `most` entries or fewer. Each part is copied as it comes, so that none is held twice."""
        first = next(parts)
        if (second := next(parts, None)) is None:
            return first
        whole = [None if column is None else np.empty(most, column.dtype) for column in first]
        end = 0
        for part in chain([first, second], parts):
            start, end = end, end + len(part.positions)
            for column, piece in zip(whole, part, strict=True):
                if column is not None:
                    column[start:end] = piece
        return cls._make(None if column is None else column[:end] for column in whole)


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
        self._names, self._labels = _Texts([column.name for column in columns]), _Texts(classes or [None])
        self._conditions = _Texts([text for own in conditions for text in own])

    def for_columns(self, columns: tuple[Column, ...]) -> "Vocabulary":
        same = columns is self.columns
        return self if same else Vocabulary(columns, self._classes, self._bins, self._distribution)

    def entries(self, lists: Explanations, rows: Floats, k: int | None) -> Entries:
        """The first `k` of each list. `rows` are all of the problem's."""
        index, ranks = np.nonzero(np.arange(lists.features.shape[1])[:k] < lists.lengths[:, None])
        features, own = lists.features[index, ranks], rows[lists.positions]
        codes = self._distribution.codes(own) if self._distribution else np.where(self._categorical, own, 0)
        levels = self._first_level[features] + codes[index, features].astype(np.int64)
        values: NDArray[Any] = own[index, features]
        if self._categorical.any():
            has_text = self._categorical[features] | np.isnan(values)
            values = np.where(has_text, self._categories[levels], values)
        return Entries(
            lists.positions[index].astype(np.int32),
            ranks.astype(np.int16) + 1,
            features.astype(np.int16),
            levels.astype(np.int32),
            values,
            lists.weights[index, ranks],
            None if lists.std_errors is None else lists.std_errors[index, ranks],
            None if lists.settled is None else lists.settled[index, ranks],
            None if lists.samples_used is None else lists.samples_used[index].astype(np.int32),
        )

    def table(self, problem: Problem, entries: Entries) -> pd.DataFrame:
        positions, count = entries.positions, len(entries.positions)
        plain = count <= _MOST_PLAIN_LINES
        first, last = (positions[0], positions[-1] + 1) if count else (0, 0)
        keys = problem.dataset.row_keys[first:last]

        def whole(numbers: NDArray[Any]) -> NDArray[Any]:
            return numbers.astype(np.int64) if plain else numbers

        def unknown(dtype: str) -> Any:
            return pd.array([None], dtype).repeat(count)

        columns = (
            whole(positions),
            _Texts(keys).take(positions - first, plain)
            if any(keys)
            else _NO_KEY.take(np.zeros(count, np.int8), plain),
            self._labels.take(problem.rows.labels[first:last].astype(np.int16)[positions - first], plain),
            problem.rows.outputs[positions],
            whole(entries.ranks),
            self._names.take(entries.features, plain),
            entries.values,
            self._conditions.take(entries.levels, plain),
            entries.weights,
            np.full(count, np.nan) if entries.std_errors is None else entries.std_errors,
            unknown("boolean") if entries.settled is None else entries.settled,
            unknown("Int32") if entries.samples_used is None else whole(entries.samples_used),
        )
        # Going by position spares pandas a look at each text column, which is most of one row's time.
        table = pd.DataFrame(dict(enumerate(columns)), copy=False)
        table.columns = COLUMNS
        return table


class _Texts:
    """Texts by number, in pandas' own type for them, which differs between its versions."""

    def __init__(self, texts: Sequence[str | None]) -> None:
        self._texts = pd.Index(list(texts)).array if any(texts) else np.array(texts, dtype=object)

    def take(self, numbers: NDArray[Any], plain: bool) -> Any:
        return self._texts.take(numbers) if plain else pd.Categorical(self._texts)[numbers]


_NO_KEY = _Texts([None])
