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
from limesweep.methods.protocol import Rows
from limesweep.records import Bin, Bools, Explanations, Floats

Codes = NDArray[np.signedinteger]  # of distinct texts, and -1 for none

COLUMNS = pd.Index(
    [
        *("row_id", "row_key", "label", "prediction", "rank", "feature", "value", "condition"),
        *("weight", "std_error", "settled", "samples_used"),
    ]
)
_MOST_PLAIN_LINES = 1_000_000  # a longer table keeps its text as categories, and its integers narrow


class Entries(NamedTuple):
    """The lists of consecutive rows, end to end. What the method does not have is None.

    The types are narrow, since a million lists are held beside the rows that they explain.
    """

    # For each row:
    positions: NDArray[np.int32]
    lengths: NDArray[np.int16]
    labels: Codes
    predictions: Floats
    samples_used: NDArray[np.int32] | None
    # For each entry:
    ranks: NDArray[np.signedinteger]
    features: Codes
    conditions: Codes
    values: NDArray[Any]
    weights: Floats
    std_errors: Floats | None
    settled: Bools | None

    @classmethod
    def joined(cls, parts: Iterator[Self], n_rows: int, most_entries: int) -> Self:
        """Each part is copied as it comes, so that none is held twice."""
        first = next(parts)
        if (second := next(parts, None)) is None:
            return first
        by_row = cls._fields.index("ranks")
        whole = {
            number: np.empty(n_rows if number < by_row else most_entries, column.dtype)
            for number, column in enumerate(first)
            if column is not None
        }
        ends = dict.fromkeys(whole, 0)
        for part in chain([first, second], parts):
            for number, column in whole.items():
                piece: Any = part[number]
                column[ends[number] : ends[number] + len(piece)] = piece
                ends[number] += len(piece)
        return cls._make(whole[n][: ends[n]] if n in whole else None for n in range(len(first)))


class Vocabulary:
    """The names, values and conditions of one set of columns under one discretizer."""

    def __init__(
        self,
        columns: tuple[Column, ...],
        classes: Sequence[str],
        bins: Iterable[Bin],
        distribution: SamplingDistribution | None,  # None without a discretizer
    ) -> None:
        self.columns, self._classes = columns, classes
        self._bins, self._distribution = list(bins), distribution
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
        self._names, self._labels = Texts([column.name for column in columns]), Texts(classes or [None])
        self._conditions = Texts([text for own in conditions for text in own])

    def for_columns(self, columns: tuple[Column, ...]) -> "Vocabulary":
        same = columns is self.columns
        return self if same else Vocabulary(columns, self._classes, self._bins, self._distribution)

    def entries(self, lists: Explanations, rows: Rows, k: int | None) -> Entries:
        """The first `k` of each list."""
        index, ranks = np.nonzero(np.arange(lists.features.shape[1])[:k] < lists.lengths[:, None])
        features, own = lists.features[index, ranks], rows.values[lists.positions]
        codes = self._distribution.codes(own) if self._distribution else np.where(self._categorical, own, 0)
        levels = self._first_level[features] + codes[index, features].astype(np.int64)
        values: NDArray[Any] = own[index, features]
        if self._categorical.any():
            has_text = self._categorical[features] | np.isnan(values)
            values = np.where(has_text, self._categories[levels], values)
        return Entries(
            lists.positions.astype(np.int32),
            np.minimum(lists.lengths, k or lists.lengths).astype(np.int16),
            self._labels.codes(rows.labels[lists.positions]),
            rows.outputs[lists.positions],
            None if lists.samples_used is None else lists.samples_used.astype(np.int32),
            (ranks + 1).astype(np.int8 if len(self.columns) < 100 else np.int16),
            self._names.codes(features),
            self._conditions.codes(levels),
            values,
            lists.weights[index, ranks],
            None if lists.std_errors is None else lists.std_errors[index, ranks],
            None if lists.settled is None else lists.settled[index, ranks],
        )

    def table(self, entries: Entries, row_keys: "Texts") -> pd.DataFrame:
        positions, lengths, count = entries.positions, entries.lengths, len(entries.ranks)
        plain = count <= _MOST_PLAIN_LINES
        integer = np.int64 if plain else np.int32

        def unknown(dtype: str) -> Any:
            return pd.array([None], dtype).repeat(count)

        columns = (
            positions.astype(integer, copy=False).repeat(lengths),
            row_keys.column(row_keys.codes(positions), plain).repeat(lengths),
            self._labels.column(entries.labels, plain).repeat(lengths),
            entries.predictions.repeat(lengths),
            entries.ranks.astype(np.int64) if plain else entries.ranks,
            self._names.column(entries.features, plain),
            entries.values,
            self._conditions.column(entries.conditions, plain),
            entries.weights,
            np.full(count, np.nan) if entries.std_errors is None else entries.std_errors,
            unknown("boolean") if entries.settled is None else entries.settled,
            unknown("Int32")
            if entries.samples_used is None
            else entries.samples_used.astype(integer, copy=False).repeat(lengths),
        )
        # Going by position spares pandas a look at each text column, which is most of one row's time.
        table = pd.DataFrame(dict(enumerate(columns)), copy=False)
        table.columns = COLUMNS
        return table


class Texts:
    """Texts by number, in pandas' own type for them, which differs between its versions."""

    def __init__(self, texts: Sequence[str | None]) -> None:
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        self._codes = codes.astype(np.min_scalar_type(-len(distinct) - 2))  # as a Categorical has them
        self._distinct = pd.Index([*distinct, None]).array if len(distinct) else np.array([None])

    def codes(self, numbers: NDArray[np.integer]) -> Codes:
        return self._codes[numbers]

    def column(self, codes: Codes, plain: bool) -> Any:
        return self._distinct.take(codes) if plain else pd.Categorical.from_codes(codes, self._distinct[:-1])
