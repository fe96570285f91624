"""Restate an ensemble's splits on bins of the encoded features.

Rounding, recoding and missing-value rules are all settled here, so the kernels know none of them.
"""

from collections import defaultdict

import numpy as np

from limesweep.records import Bools, Floats, Ints
from limesweep.trees.convert.columns import CategoryValues, Table
from limesweep.trees.convert.ensemble import Ensemble
from limesweep.trees.convert.known import UnsupportedModelError
from limesweep.trees.forest import NONE, Bins, Nodes

_MAX_SET_BYTES = 1 << 27


def bin_splits(ensemble: Ensemble, table: Table) -> tuple[Bins, Nodes]:
    if ensemble.column_count != len(table.sources):
        raise UnsupportedModelError(f"its trees take {ensemble.column_count} of {len(table.sources)} columns")
    return _Binner(ensemble, table).result()


class _Binner:
    """Fills in the nodes of one ensemble, a feature at a time."""

    def __init__(self, ensemble: Ensemble, table: Table) -> None:
        self._ensemble, self._table = ensemble, table
        self._order = np.argsort(ensemble.column, kind="stable")
        self._bounds = np.searchsorted(ensemble.column[self._order], np.arange(ensemble.column_count + 1))
        # Columns on which some split does more than to part the low values from the high ones.
        self._has_lists = np.zeros(ensemble.column_count, bool)
        self._has_lists[ensemble.column[ensemble.categorical]] = True
        self._unordered = self._has_lists | ~np.isnan(ensemble.missing_ranges[:, 0]) | ensemble.zero_is_absent
        left, right = ensemble.left.astype(np.int32), ensemble.right.astype(np.int32)
        slot, start, stop = np.zeros_like(left), np.full_like(left, NONE), np.zeros_like(left)
        self._nodes = Nodes(left, right, slot, start, stop, np.zeros(len(left), np.int64), np.empty(0, bool))
        self._sets, self._set_bytes = [self._nodes.sets], 0

    def result(self) -> tuple[Bins, Nodes]:
        table = self._table
        used = np.flatnonzero(np.diff(self._bounds))
        is_number = table.counts[table.features[used]] == 0
        table.check_numbers(used[is_number])
        categories = table.category_values(used[~is_number])
        columns_of = defaultdict(list)
        for column, feature in zip(used.tolist(), table.features[used].tolist(), strict=True):
            columns_of[feature].append(column)

        starts, tops = [0], [np.empty(0)]
        for slot, (feature, columns) in enumerate(columns_of.items()):
            self._nodes.slot[self._splits_on(*columns)] = slot
            if count := table.counts[feature]:
                tops.append(self._bin_category(np.array(columns), categories, count, starts[-1]))
            else:
                tops.append(self._bin_number(columns, starts[-1]))
            starts.append(starts[-1] + len(tops[-1]))
        bins = Bins(np.array(list(columns_of), np.int64), np.array(starts, np.int64), np.concatenate(tops))
        return bins, self._nodes._replace(sets=np.concatenate(self._sets))

    def _splits_on(self, *columns: int) -> Ints:
        order, bounds = self._order, self._bounds
        return np.concatenate(
            [order[:0], *(order[bounds[column] : bounds[column + 1]] for column in columns)]
        )

    def _bin_number(self, columns: list[int], first_bin: int) -> Floats:
        sources, nodes = self._table.sources, self._nodes
        edges = [sources[column].largest_within(self._edges(column)) for column in columns]
        tops = np.append(np.unique(np.concatenate([*edges, [np.inf]])), np.nan)
        for column, own_edges in zip(columns, edges, strict=True):
            if self._unordered[column]:
                self._add_sets(column, sources[column](tops), first_bin)
                continue
            splits = self._splits_on(column)
            missing_left = _goes_left(self._ensemble, splits, sources[column](tops[None, -1:]))[:, 0]
            nodes.start[splits] = first_bin + np.searchsorted(tops, own_edges) + 1
            nodes.stop[splits] = first_bin + len(tops) - missing_left
        return tops

    def _bin_category(self, columns: Ints, categories: CategoryValues, count: int, first_bin: int) -> Floats:
        # A one-hot column singles out one code, which is a range of one bin. All are handled at once.
        listed = np.diff(categories.starts)
        one_hot = (listed[columns] <= 1) & ~self._has_lists[columns]
        splits, nodes = self._splits_on(*columns[one_hot]), self._nodes
        column = self._ensemble.column[splits]
        usual = categories.usual[column]
        single, code, has_code = usual.copy(), np.zeros_like(column), listed[column] == 1
        entry = categories.starts[column[has_code]]
        single[has_code], code[has_code] = categories.values[entry], categories.codes[entry]
        usual_left, single_left = _goes_left(self._ensemble, splits, np.column_stack([usual, single])).T
        nodes.start[splits] = first_bin + code
        nodes.stop[splits] = first_bin + code + (usual_left != single_left)
        turned = splits[~usual_left]
        nodes.left[turned], nodes.right[turned] = nodes.right[turned], nodes.left[turned]

        for other in columns[~one_hot]:
            self._add_sets(other, np.append(categories.by_code(other, count), np.nan), first_bin)
        return np.append(np.arange(0.5, count - 1), [np.inf, np.nan])

    def _add_sets(self, column: int, values: Floats, first_bin: int) -> None:
        """`values` are the column's, one for each bin. Splits that are alike share a set."""
        ensemble, splits = self._ensemble, self._splits_on(column)
        own_list = np.where(ensemble.categorical[splits], splits, NONE)
        threshold = np.where(ensemble.categorical[splits], 0, ensemble.threshold[splits])
        keys = threshold + 1j * (2 * own_list + ensemble.missing_left[splits])  # a pair that sorts quickly
        _, distinct, number = np.unique(keys, return_index=True, return_inverse=True)
        self._nodes.set_offset[splits] = self._set_bytes + len(values) * number - first_bin
        self._set_bytes += len(values) * len(distinct)
        if self._set_bytes > _MAX_SET_BYTES:
            raise UnsupportedModelError("it has too many different splits on too many categories")
        self._sets.append(_goes_left(ensemble, splits[distinct], values[None]).ravel())

    def _edges(self, column: int) -> Floats:
        """The column's values just above which a split may decide otherwise; one a split, if ordered."""
        ensemble, splits = self._ensemble, self._splits_on(column)
        categorical = ensemble.categorical[splits]
        parts = [ensemble.threshold[splits[~categorical]]]
        if categorical.any():
            listed = np.unique(np.concatenate([ensemble.categories[node] for node in splits[categorical]]))
            parts += [
                np.nextafter(np.append(listed, listed + 1), -np.inf),
                np.array([ensemble.below_categories]),
            ]
        low, high = ensemble.missing_ranges[column]
        if not np.isnan(low):
            parts.append(np.array([np.nextafter(low, -np.inf), high]))
        edges = np.concatenate(parts)
        edges = _before_rounding(edges) if ensemble.float32_input else edges
        return np.append(edges, [np.nextafter(0, -1), 0]) if ensemble.zero_is_absent else edges


def _before_rounding(limits: Floats) -> Floats:
    """The largest float64 values that are still within the limits once rounded to float32."""
    nearest = limits.astype(np.float32)
    below = np.where(nearest > limits, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) <= limits, halfway, np.nextafter(halfway, -np.inf))


def _goes_left(ensemble: Ensemble, splits: Ints, values: Floats) -> Bools:
    """The libraries' decisions. `values` has one row, or a row for each split if none lists categories."""
    if ensemble.zero_is_absent:
        values = np.where(values == 0, np.nan, values)
    if ensemble.float32_input:
        values = values.astype(np.float32).astype(np.float64)
    left = values <= ensemble.threshold[splits, None]
    if len(with_lists := np.flatnonzero(ensemble.categorical[splits])):
        lists = [ensemble.categories[node] for node in splits[with_lists].tolist()]
        known, places = np.unique(np.concatenate(lists), return_inverse=True)
        is_listed = np.zeros((len(lists), len(known) + 1), bool)  # the last place is for any other value
        is_listed[np.repeat(np.arange(len(lists)), list(map(len, lists))), places] = True
        categories = np.where(values[0] > ensemble.below_categories, np.trunc(values[0]), NONE)
        codes = np.where(np.isin(categories, known), np.searchsorted(known, categories), len(known))
        left[with_lists] = is_listed[:, codes] == ensemble.listed_left[splits[with_lists], None]
    low, high = ensemble.missing_ranges[ensemble.column[splits]].T[:, :, None]
    missing = np.isnan(values) | ((low <= values) & (values <= high))
    return np.where(missing, ensemble.missing_left[splits, None], left)
