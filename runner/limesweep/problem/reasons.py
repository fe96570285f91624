"""Ranked lists as the table that `Explainer.explain` returns: a line for each entry."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limesweep.data.dataset import Column
from limesweep.data.features import Features
from limesweep.data.own_values import own_conditions, value_texts
from limesweep.methods import method_of
from limesweep.methods.collect import INTERCEPT
from limesweep.methods.protocol import Rows
from limesweep.records import Bin, Bools, Explanations, Floats, Ints
from limesweep.settings import Setting

Codes = NDArray[np.signedinteger]  # of distinct texts, and -1 for none

COLUMNS = pd.Index(
    [
        *("row_id", "row_key", "label", "prediction", "rank", "feature", "value", "condition"),
        *("weight", "std_error", "settled", "samples_used", "scale", "baseline"),
    ]
)
_FIELDS_BY_ROW = ("positions", "lengths", "labels", "predictions", "samples_used", "baselines")
_TEXT = pd.Index([""]).dtype  # it differs between pandas' versions
_MOST_PLAIN_LINES = 1_000_000  # a longer table keeps its text as categories, and its integers narrow


class Entries(NamedTuple):
    """The lists of consecutive rows, end to end. What the method does not have is None.

    The types are narrow, since a million lists are held beside the rows that they explain.

    Attributes:
        positions: For each row, its place among the rows to explain.
        lengths: For each row, the number of its entries.
        labels: For each row, the code of the explained class.
        predictions: For each row, the model's output for that class.
        samples_used: For each row, the samples that it took.
        baselines: For each row, the background's mean output.
        ranks: For each entry, its rank from 1.
        features: For each entry, the code of its feature's name.
        conditions: For each entry, the code of its condition, if that is one of a fixed few.
        own_conditions: Otherwise the conditions themselves, in pieces.
        values: For each entry, the row's value.
        weights: For each entry, its weight.
        std_errors: For each entry, the weight's standard error.
        settled: For each entry, whether its rank is settled.
    """

    positions: NDArray[np.int32]
    lengths: NDArray[np.int16]
    labels: Codes
    predictions: Floats
    samples_used: NDArray[np.int32] | None
    baselines: Floats | None
    ranks: NDArray[np.signedinteger]
    features: Codes
    conditions: Codes | None
    own_conditions: "list[pd.Series[str]]"
    values: NDArray[Any]
    weights: Floats
    std_errors: Floats | None
    settled: Bools | None

    @classmethod
    def joined(cls, parts: Iterator[Self], n_rows: int, most_entries: int) -> Self:
        """Several parts as one. Each is copied as it comes, so that none is held twice.

        Args:
            parts: At least one part.
            n_rows: The number of their rows.
            most_entries: The most entries that they can have together.
        """
        first = next(parts)
        second = next(parts, None)
        if second is None:
            return first
        whole = {
            name: np.empty(n_rows if name in _FIELDS_BY_ROW else most_entries, column.dtype)
            for name, column in first._asdict().items()
            if isinstance(column, np.ndarray)
        }
        ends, own_conditions = dict.fromkeys(whole, 0), []
        for part in chain([first, second], parts):
            own_conditions += part.own_conditions
            for name, column in whole.items():
                piece = getattr(part, name)
                column[ends[name] : ends[name] + len(piece)] = piece
                ends[name] += len(piece)
        filled: dict[str, Any] = {name: column[: ends[name]] for name, column in whole.items()}
        return first._replace(**filled, own_conditions=own_conditions)


class Vocabulary:
    """The names, values and conditions of one set of columns under one setting.

    Args:
        columns: The encoded columns.
        features: The features that lists name.
        classes: The model's classes, of which a regression has none.
        setting: The setting of the lists.
        bins: The numeric features' bins, of which there are none without a discretizer.
    """

    def __init__(
        self,
        columns: tuple[Column, ...],
        features: Features,
        classes: Sequence[str],
        setting: Setting,
        bins: Sequence[Bin],
    ) -> None:
        self.features, self._weighs_own_value = features, method_of(setting).weighs_own_value
        self._first_columns = np.array([own[0] for own in features.columns])
        self._is_group = np.array([len(own) > 1 for own in features.columns])
        self._categorical = np.array([column.categories is not None for column in columns])
        times = ("datetime", "timedelta")
        self._times = [
            j for j, own in enumerate(columns) if own.categories is None and own.dtype.startswith(times)
        ]
        self._names, self._labels = Texts(features.names), Texts(classes or [None])
        self._scales = Texts([setting.get("scale")])
        self._binned: dict[int, list[str]] = defaultdict(list)
        self._tops = np.full((len(columns), max((each.bin for each in bins), default=0)), np.inf)
        for each in bins:
            self._binned[each.feature].append(each.condition)
            if each.high is not None:
                self._tops[each.feature, each.bin] = each.high
        self._word_levels(columns)

    def _word_levels(self, columns: tuple[Column, ...]) -> None:
        """A level is a category, a bin, or the whole of a number that has no bins."""
        conditions: list[list[str]] = []
        values: list[Sequence[str | None]] = []
        for number, column in enumerate(columns):
            if column.categories is None:
                conditions.append(self._binned.get(number, [column.name]))
                values.append([None] * len(conditions[-1]))
            else:
                shown = ["missing" if text is None else text for text in column.categories]
                conditions.append([f"{column.name}={text}" for text in shown])
                values.append(column.categories)
        self.columns, self._first_level = columns, np.cumsum([0, *map(len, conditions)])
        self._categories = np.array([value for own in values for value in own], dtype=object)
        if not self._weighs_own_value:
            self._conditions = Texts([text for own in conditions for text in own])

    def for_columns(self, columns: tuple[Column, ...]) -> "Vocabulary":
        """A vocabulary with the same bins for `columns`, which may have gained categories."""
        if columns is self.columns:
            return self
        extended = copy.copy(self)
        extended._word_levels(columns)
        return extended

    def entries(self, lists: Explanations, rows: Rows, k: int | None) -> Entries:
        """The first `k` entries, or all, of each of the `lists`, whose positions are among `rows`."""
        lengths = lists.lengths if k is None else np.minimum(lists.lengths, k)
        index, ranks = np.nonzero(np.arange(lists.features.shape[1]) < lengths[:, None])
        features, own = lists.features[index, ranks], rows.values[lists.positions]
        columns = self._first_columns[features]
        values: NDArray[Any] = own[index, columns]
        levels = self._levels(columns, values)
        if self._categorical.any() or self._times:
            has_text = self._categorical[columns] | np.isnan(values)
            values = np.where(has_text, self._categories[levels], values)
            for number in self._times:
                dated = (columns == number) & ~has_text
                values[dated] = value_texts(self.columns[number], values[dated].tolist())
        own_conditions = []
        if self._weighs_own_value:
            texts = self._own_conditions(own, index, features)
            own_conditions.append(pd.Series(texts, dtype=_TEXT))  # which may be far smaller than objects
            if self._is_group.any():
                values = np.where(self._is_group[features], texts, values)
        return Entries(
            lists.positions.astype(np.int32),
            lengths.astype(np.int16),
            self._labels.codes(rows.labels[lists.positions]),
            rows.outputs[lists.positions],
            None if lists.samples_used is None else lists.samples_used.astype(np.int32),
            lists.diagnostics[:, INTERCEPT].copy() if self._weighs_own_value else None,
            (ranks + 1).astype(np.int8 if len(self.columns) < 100 else np.int16),
            self._names.codes(features),
            None if own_conditions else self._conditions.codes(levels),
            own_conditions,
            values,
            lists.weights[index, ranks],
            None if lists.std_errors is None else lists.std_errors[index, ranks],
            None if lists.settled is None else lists.settled[index, ranks],
        )

    def _levels(self, columns: Ints, values: Floats) -> Ints:
        """The level of each of `values` in its own one of `columns`. That of a missing number is the last."""
        bins = (values[:, None] > self._tops[columns]).sum(axis=1)
        levels = self._first_level[columns] + np.where(self._categorical[columns], values, bins).astype(
            np.int64
        )
        return np.where(np.isnan(values), self._first_level[columns + 1] - 1, levels)

    def _own_conditions(self, rows: Floats, index: Ints, features: Ints) -> NDArray[np.object_]:
        """For each entry, its feature's value in words. `index` has each entry's place among `rows`."""
        conditions = np.empty(len(index), object)
        for feature in np.unique(features).tolist():
            listing = features == feature
            codes, texts = own_conditions(self.columns, self.features.columns[feature], rows[index[listing]])
            conditions[listing] = np.array(texts, object)[codes]
        return conditions

    def table(self, entries: Entries, row_keys: "Texts | pd.Index") -> pd.DataFrame:
        """The table of these `entries`, with the columns COLUMNS. `row_keys` are by position."""
        positions, lengths, count = entries.positions, entries.lengths, len(entries.ranks)
        plain = count <= _MOST_PLAIN_LINES
        integer = np.int64 if plain else np.int32

        settled = _missing("boolean", count) if entries.settled is None else entries.settled
        if entries.samples_used is None:
            samples_used = _missing("Int32", count)
        else:
            samples_used = entries.samples_used.astype(integer, copy=False).repeat(lengths)
        if entries.conditions is None:
            pieces = entries.own_conditions
            conditions = (pd.concat(pieces) if len(pieces) > 1 else pieces[0]).array
        else:
            conditions = self._conditions.column(entries.conditions, plain)
        if isinstance(row_keys, Texts):
            keys = row_keys.column(row_keys.codes(positions), plain)
        else:
            keys = row_keys.array.take(positions)
        columns = (
            positions.astype(integer, copy=False).repeat(lengths),
            keys.repeat(lengths),
            self._labels.column(entries.labels, plain).repeat(lengths),
            entries.predictions.repeat(lengths),
            entries.ranks.astype(np.int64) if plain else entries.ranks,
            self._names.column(entries.features, plain),
            entries.values,
            conditions,
            entries.weights,
            np.full(count, np.nan) if entries.std_errors is None else entries.std_errors,
            settled,
            samples_used,
            self._scales.column(self._scales.codes(np.zeros(count, np.int8)), plain),
            np.full(count, np.nan) if entries.baselines is None else entries.baselines.repeat(lengths),
        )
        # Going by position spares pandas a look at each text column, which is most of one row's time.
        table = pd.DataFrame(dict(enumerate(columns)), copy=False)
        table.columns = COLUMNS
        return table


def _missing(dtype: str, count: int) -> Any:
    return pd.array([None], dtype).repeat(count)


class Texts:
    """The `texts` by number, in pandas' own type for them, which differs between its versions."""

    def __init__(self, texts: Sequence[str | None]) -> None:
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        self._codes = codes.astype(np.min_scalar_type(-len(distinct) - 2))  # as a Categorical has them
        self._distinct = pd.Index([*distinct, None]).array if len(distinct) else np.array([None])

    def codes(self, numbers: NDArray[np.integer]) -> Codes:
        """The codes of the texts with these `numbers`. Equal texts have one code."""
        return self._codes[numbers]

    def column(self, codes: Codes, plain: bool) -> Any:
        """The texts with these `codes`, as text if `plain` and else as categories."""
        return self._distinct.take(codes) if plain else pd.Categorical.from_codes(codes, self._distinct[:-1])
