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
from limesweep.trees.origins import Origin

_CHECKED_ROWS = 32
_CHUNK_CELLS = 1 << 22
_ROWS_FOR_USUAL = 3  # a one-hot column has its usual value for two of any three codes


class CategoryValues(NamedTuple):
    """What the columns that come from categories hold. A one-hot column takes one entry, not one a code.

    Attributes:
        usual: Each column's value for every code that it does not list.
        starts: Column c lists `codes[starts[c]:starts[c + 1]]`.
        codes: The listed codes of all columns.
        values: The column's value for each of `codes`.
    """

    usual: Floats
    starts: Ints
    codes: Ints
    values: Floats

    def by_code(self, column: int, count: int) -> Floats:
        """Return the value of a `column` for each of its feature's `count` codes."""
        listed = slice(self.starts[column], self.starts[column + 1])
        values = np.full(count, self.usual[column])
        values[self.codes[listed]] = self.values[listed]
        return values


@dataclass(frozen=True)
class InputTable:
    """The input of a step or an estimator. Each of its columns is a function of one feature alone.

    Attributes:
        build: Makes the table from encoded samples, by the libraries' own code.
        example: Two rows, which show the container, its labels and its width.
        origins: The feature behind each column.
        counts: Each feature's number of codes, or 0 for a number.
        dates: The features that are rounded on the way, so that no split on them is known.
        never_missing: The features in which some part of the model refuses NaN. Its tables share this set.
    """

    build: Callable[[Floats], Any]
    example: Any
    origins: list[Origin]
    counts: Ints
    dates: frozenset[int]
    never_missing: set[int] = field(default_factory=set)

    @staticmethod
    def given_to(model: Model) -> "InputTable":
        """Return the table that a whole `model` receives."""
        counts = np.array([len(column.categories or ()) for column in model.columns])
        dates = [j for j, column in enumerate(model.columns) if not counts[j] and column.dtype != "float64"]
        return InputTable(
            build=model.model_input,
            example=model.model_input(np.zeros((2, len(counts)))),
            origins=[Origin(feature) for feature in model.input_features],
            counts=counts,
            dates=frozenset(dates),
        )

    def then(self, step: Callable[[Any], Any], origins: list[Origin] | None = None) -> "InputTable":
        """Return the table after a step.

        Args:
            step: Turns this table into the next.
            origins: Those of the columns that it gives, by default the same as before.
        """
        if origins is None:
            origins = self.origins
        example = step(self.example)
        if example.shape[1] != len(origins):
            raise UnsupportedModelError(f"a step gives {example.shape[1]} columns, not {len(origins)}")
        return replace(
            self, build=lambda samples: step(self.build(samples)), example=example, origins=origins
        )

    @property
    def is_sparse(self) -> bool:
        """Whether it is a sparse matrix, whose zeros some libraries treat otherwise."""
        return bool(issparse(self.example))

    @cached_property
    def features(self) -> Ints:
        """The place of the feature behind each column."""
        return np.array([origin.feature for origin in self.origins], np.int64)

    def note_if_nan_is_refused(self, take: Callable[[Any], Any]) -> None:
        """Add to `never_missing` the features whose NaN reaches this table, if its receiver refuses NaN.

        Args:
            take: A step's or an estimator's method, which refuses NaN in every column or in none.
        """
        numbers = (origin for origin in self.origins if not self.counts[origin.feature])
        exposed = {origin.feature for origin in numbers if np.isnan(origin(np.array(np.nan)))}
        sample = np.zeros((1, len(self.counts)))
        sample[0, list(exposed - self.never_missing)] = np.nan
        try:
            take(self.build(sample))
        except ValueError:
            self.never_missing.update(exposed)

    def category_values(self, columns: Ints) -> CategoryValues:
        """Return what some `columns` hold, by sending every code of every category through the steps."""
        counts = np.zeros(len(self.origins), np.int64)  # the codes wanted of each column
        counts[columns] = self.counts[self.features[columns]]
        usual = np.zeros(len(counts))
        cells_in_a_row = len(self.counts) if self.is_sparse else len(self.counts) + len(counts)
        chunk = max(_ROWS_FOR_USUAL, _CHUNK_CELLS // cells_in_a_row)
        end = max(counts.max(), _ROWS_FOR_USUAL)
        entries = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for start in range(0, counts.max(), chunk):
            # Each row has one code in every category, which starts again at 0 past its last.
            codes = np.arange(start, min(start + chunk, end))
            samples = codes[:, None] % np.maximum(self.counts, 1)
            numbers = _as_numbers(self.build(samples.astype(np.float64)))
            if start == 0 and not self.is_sparse:
                usual = np.median(numbers[:_ROWS_FOR_USUAL], axis=0)
            row, column, value = _unusual_cells(numbers, usual)
            wanted = codes[row] < counts[column]
            entries.append((column[wanted], codes[row[wanted]], value[wanted]))
        column, codes, values = map(np.concatenate, zip(*entries, strict=True))
        order = np.argsort(column)
        starts = np.searchsorted(column[order], np.arange(len(counts) + 1))
        return CategoryValues(usual, starts, codes[order], values[order])

    def check_numbers(self, columns: Ints) -> None:
        """Refuse numeric `columns` that this version of a library computes otherwise than was read."""
        if self.dates.intersection(self.features[columns].tolist()):
            raise UnsupportedModelError("its trees split on a date or a duration")
        if not any(self.origins[column].operations for column in columns):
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
            [self.origins[column](samples[:, self.features[column]]) for column in columns]
        )
        if not _same(numbers.toarray() if self.is_sparse else numbers, read).all():
            raise UnsupportedModelError("a step computes otherwise than the tree kernel expects")


def _as_numbers(table: Any) -> Any:
    if isinstance(table, pd.DataFrame):
        return table.to_numpy(dtype=np.float64, na_value=np.nan)
    return table.tocsr().astype(np.float64) if issparse(table) else np.asarray(table, dtype=np.float64)


def _unusual_cells(numbers: Any, usual: Floats) -> tuple[Ints, Ints, Floats]:
    """The row, column and value of each cell that is not its column's usual one, 0 in a sparse matrix."""
    if issparse(numbers):
        found = numbers.tocoo()
        return found.row, found.col, found.data
    row, column = np.nonzero(~_same(numbers, usual))
    return row, column, numbers[row, column]


def _same(first: Floats, second: Floats) -> Bools:
    return (first == second) | (np.isnan(first) & np.isnan(second))
