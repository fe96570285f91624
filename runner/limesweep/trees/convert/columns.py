"""How each column of the table that an estimator receives follows from one encoded feature."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from limesweep.models.model import Model
from limesweep.records import Bools, Floats, Ints
from limesweep.trees.convert.known import UnsupportedModelError

# On numbers, an operation must never turn the order of two round. It may do anything with NaN.
Operation = Callable[[Floats], Floats]

_CHECKED_ROWS = 32
_CHUNK_CELLS = 1 << 22


class Source(NamedTuple):
    """The feature behind a column. A number passes through `operations`; a category's value is looked up."""

    feature: int
    operations: tuple[Operation, ...] = ()

    def then(self, *operations: Operation) -> "Source":
        return Source(self.feature, self.operations + operations)

    def __call__(self, values: Floats) -> Floats:
        for operation in self.operations:
            values = operation(values)
        return values

    def largest_within(self, limits: Floats) -> Floats:
        """For each limit on the column, the feature's largest value that stays within it, or -inf.

        A sample can lie exactly on a threshold, so inverting the arithmetic would not do. This bisects
        all 2**64 floats instead.
        """
        if not self.operations:
            return limits
        limits, places = np.unique(limits, return_inverse=True)
        low, high = (_in_order(np.full(len(limits), end).view(np.int64)) for end in (-np.inf, np.inf))
        high += 1
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # the mean, without overflow
            within = self(_in_order(middle).view(np.float64)) <= limits
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return _in_order(low).view(np.float64)[places]


class CategoryValues(NamedTuple):
    """What the columns that come from categories hold. A one-hot column takes one entry, not one a code."""

    usual: Floats  # (columns,) the value for every code that is not listed
    starts: Ints  # (columns + 1,) column c lists `codes[starts[c]:starts[c + 1]]`
    codes: Ints
    values: Floats

    def by_code(self, column: int, count: int) -> Floats:
        listed = slice(self.starts[column], self.starts[column + 1])
        values = np.full(count, self.usual[column])
        values[self.codes[listed]] = self.values[listed]
        return values


@dataclass(frozen=True)
class Table:
    """The input of a step or an estimator. Each of its columns is a function of one feature alone."""

    build: Callable[[Floats], Any]  # from encoded samples, by the libraries' own code
    example: Any  # two rows, which show the container, its labels and its width
    sources: list[Source]
    counts: Ints  # (features,) a category's number of codes; 0 for a number
    dates: frozenset[int]  # features that are rounded on the way, so that no split on them is known
    # The features in which some part of the model refuses NaN. All tables of a model share this set.
    never_missing: set[int] = field(default_factory=set)

    @staticmethod
    def given_to(model: Model) -> "Table":
        counts = np.array([len(column.categories or ()) for column in model.columns])
        dates = (j for j, column in enumerate(model.columns) if not counts[j] and column.dtype != "float64")
        example = model.model_input(np.zeros((2, len(counts))))
        return Table(
            model.model_input, example, list(map(Source, model.input_features)), counts, frozenset(dates)
        )

    def then(self, step: Callable[[Any], Any], sources: list[Source] | None = None) -> "Table":
        """The table after a step that gives columns from these `sources`, by default the same as before."""
        sources = self.sources if sources is None else sources
        example = step(self.example)
        if example.shape[1] != len(sources):
            raise UnsupportedModelError(f"a step gives {example.shape[1]} columns, not {len(sources)}")
        return replace(
            self, build=lambda samples: step(self.build(samples)), example=example, sources=sources
        )

    @property
    def is_sparse(self) -> bool:
        return bool(issparse(self.example))

    @cached_property
    def features(self) -> Ints:
        return np.array([source.feature for source in self.sources], np.int64)

    def note_if_nan_is_refused(self, take: Callable[[Any], Any]) -> None:
        """`take` is a step's or an estimator's method, which refuses NaN in every column or in none."""
        numbers = (source for source in self.sources if not self.counts[source.feature])
        exposed = {source.feature for source in numbers if np.isnan(source(np.array(np.nan)))}
        sample = np.zeros((1, len(self.counts)))
        sample[0, list(exposed - self.never_missing)] = np.nan
        try:
            take(self.build(sample))
        except ValueError:
            self.never_missing.update(exposed)

    def category_values(self, columns: Ints) -> CategoryValues:
        """Found by sending every code of every category through the steps."""
        counts = np.zeros(len(self.sources), np.int64)
        counts[columns] = self.counts[self.features[columns]]
        usual = np.zeros(len(counts))
        step = max(3, _CHUNK_CELLS // (len(self.counts) + (0 if self.is_sparse else len(counts))))
        entries = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for start in range(0, counts.max(), step):
            rows = np.arange(start, min(start + step, max(counts.max(), 3)))
            numbers = _as_numbers(self.build((rows[:, None] % np.maximum(self.counts, 1)).astype(np.float64)))
            if self.is_sparse:
                found = numbers.tocoo()
                row, column, value = found.row, found.col, found.data
            else:
                usual = usual if start else np.median(numbers[:3], axis=0)
                row, column = np.nonzero(~_same(numbers, usual))
                value = numbers[row, column]
            wanted = rows[row] < counts[column]
            entries.append((column[wanted], rows[row[wanted]], value[wanted]))
        column, codes, values = map(np.concatenate, zip(*entries, strict=True))
        order = np.argsort(column)
        starts = np.searchsorted(column[order], np.arange(len(counts) + 1))
        return CategoryValues(usual, starts, codes[order], values[order])

    def check_numbers(self, columns: Ints) -> None:
        """Guard against a version of a library whose arithmetic is not what was read from its steps."""
        if self.dates.intersection(self.features[columns].tolist()):
            raise UnsupportedModelError("its trees split on a date or a duration")
        if not any(self.sources[column].operations for column in columns):
            return
        samples = np.zeros((_CHECKED_ROWS, len(self.counts)))
        numeric = self.features[columns]
        magnitudes = 10.0 ** (np.arange(_CHECKED_ROWS)[:, None] % 12 - 4)
        samples[:, numeric] = np.random.default_rng(0).normal(size=(_CHECKED_ROWS, len(numeric))) * magnitudes
        self._compare(samples, columns)
        samples[:, numeric] = np.nan
        samples[:, list(self.never_missing)] = 0
        self._compare(samples, columns)

    def _compare(self, samples: Floats, columns: Ints) -> None:
        numbers = _as_numbers(self.build(samples))[:, columns]
        read = np.column_stack(
            [self.sources[column](samples[:, self.features[column]]) for column in columns]
        )
        if not _same(numbers.toarray() if self.is_sparse else numbers, read).all():
            raise UnsupportedModelError("a step computes otherwise than the tree kernel expects")


def _as_numbers(table: Any) -> Any:
    if isinstance(table, pd.DataFrame):
        return table.to_numpy(dtype=np.float64, na_value=np.nan)
    return table.tocsr().astype(np.float64) if issparse(table) else np.asarray(table, dtype=np.float64)


def _same(first: Floats, second: Floats) -> Bools:
    return (first == second) | (np.isnan(first) & np.isnan(second))


def _in_order(bits: Ints) -> Ints:
    """From the bits of floats to integers that sort as the floats do, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
