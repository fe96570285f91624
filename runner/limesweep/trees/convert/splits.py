"""Restate an ensemble's splits on bins of the encoded features.

Rounding, recoding and missing-value rules are all settled here, so the kernels know none of them.
"""

from collections import defaultdict

import numpy as np

from limesweep.records import Bools, Floats, Ints
from limesweep.trees.convert.ensemble import Ensemble
from limesweep.trees.convert.inputs import CategoryValues, InputTable
from limesweep.trees.convert.known import UnsupportedModelError
from limesweep.trees.forest import NONE, Bins, Nodes

_MAX_SET_BYTES = 1 << 27


def bin_splits(ensemble: Ensemble, table: InputTable) -> tuple[Bins, Nodes]:
    """Return the bins of the features, and the nodes with their splits on those bins.

    Args:
        ensemble: Trees that split on the columns of `table`.
        table: How those columns follow from the features.
    """
    if ensemble.column_count != len(table.origins):
        raise UnsupportedModelError(f"its trees take {ensemble.column_count} of {len(table.origins)} columns")
    return _Binner(ensemble, table).result()


class _Binner:
    """Fills in the nodes of one ensemble, a feature at a time."""

    def __init__(self, ensemble: Ensemble, table: InputTable) -> None:
        self._ensemble, self._table = ensemble, table
        self._order = np.argsort(ensemble.column, kind="stable")
        self._bounds = np.searchsorted(ensemble.column[self._order], np.arange(ensemble.column_count + 1))
        # Columns on which some split does more than to part the low values from the high ones.
        self._has_lists = np.zeros(ensemble.column_count, bool)
        self._has_lists[ensemble.column[ensemble.categorical]] = True
        self._unordered = self._has_lists | ~np.isnan(ensemble.missing_ranges[:, 0]) | ensemble.zero_is_absent
        count = len(ensemble.left)
        self._nodes = Nodes(
            left=ensemble.left.astype(np.int32),
            right=ensemble.right.astype(np.int32),
            slot=np.zeros(count, np.int32),
            start=np.full(count, NONE, np.int32),
            stop=np.zeros(count, np.int32),
            set_offset=np.zeros(count, np.int64),
            sets=np.empty(0, bool),
        )
        self._sets = [self._nodes.sets]
        self._set_bytes = 0

    def result(self) -> tuple[Bins, Nodes]:
        """Return the bins and the finished nodes."""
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
        """The nodes that split on any of these columns."""
        splits = [self._order[self._bounds[column] : self._bounds[column + 1]] for column in columns]
        return np.concatenate(splits) if splits else np.empty(0, np.int64)

    def _bin_number(self, columns: list[int], first_bin: int) -> Floats:
        """Restate the splits on the columns of one numeric feature, and return the tops of its bins."""
        origins, nodes = self._table.origins, self._nodes
        edges = [origins[column].largest_within(self._edges(column)) for column in columns]
        tops = np.append(np.unique(np.concatenate([*edges, [np.inf]])), np.nan)
        for column, own_edges in zip(columns, edges, strict=True):
            if self._unordered[column]:
                self._add_sets(column, origins[column](tops), first_bin)
                continue
            splits = self._splits_on(column)
            missing_left = _goes_left(self._ensemble, splits, origins[column](tops[None, -1:]))[:, 0]
            nodes.start[splits] = first_bin + np.searchsorted(tops, own_edges) + 1
            nodes.stop[splits] = first_bin + len(tops) - missing_left
        return tops

    def _bin_category(self, columns: Ints, categories: CategoryValues, count: int, first_bin: int) -> Floats:
        """Restate the splits on the columns of one categorical feature, and return the tops of its bins."""
        n_listed = np.diff(categories.starts)[columns]
        one_hot = (n_listed <= 1) & ~self._has_lists[columns]
        self._add_single_codes(self._splits_on(*columns[one_hot]), categories, first_bin)
        for other in columns[~one_hot]:
            self._add_sets(other, np.append(categories.by_code(other, count), np.nan), first_bin)
        return np.append(np.arange(0.5, count - 1), [np.inf, np.nan])

    def _add_single_codes(self, splits: Ints, categories: CategoryValues, first_bin: int) -> None:
        """A split on a one-hot column singles out one code, which is a range of one bin, or of none."""
        nodes, column = self._nodes, self._ensemble.column[splits]
        has_code = categories.starts[column + 1] > categories.starts[column]
        entry = categories.starts[column[has_code]]
        code = np.zeros_like(column)
        code[has_code] = categories.codes[entry]
        usual = categories.usual[column]
        single = usual.copy()
        single[has_code] = categories.values[entry]
        usual_left, single_left = _goes_left(self._ensemble, splits, np.column_stack([usual, single])).T
        nodes.start[splits] = first_bin + code
        nodes.stop[splits] = first_bin + code + (usual_left != single_left)
        turned = splits[~usual_left]  # the range must be what goes right
        nodes.left[turned], nodes.right[turned] = nodes.right[turned], nodes.left[turned]

    def _add_sets(self, column: int, values: Floats, first_bin: int) -> None:
        """Restate a column's splits as sets of bins, given its value in each bin. Like splits share a set."""
        ensemble, splits = self._ensemble, self._splits_on(column)
        own_list = np.where(ensemble.categorical[splits], splits, NONE)
        threshold = np.where(ensemble.categorical[splits], 0, ensemble.threshold[splits])
        # np.unique sorts complex numbers far faster than rows, so each split's traits are packed into one.
        keys = threshold + 1j * (2 * own_list + ensemble.missing_left[splits])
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
        if ensemble.float32_input:
            edges = _before_rounding(edges)
        if ensemble.zero_is_absent:
            edges = np.append(edges, [np.nextafter(0, -1), 0])
        return edges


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
    has_list = ensemble.categorical[splits]
    if has_list.any():
        left[has_list] = _goes_left_by_list(ensemble, splits[has_list], values[0])
    low, high = ensemble.missing_ranges[ensemble.column[splits]].T[:, :, None]
    missing = np.isnan(values) | ((low <= values) & (values <= high))
    return np.where(missing, ensemble.missing_left[splits, None], left)


def _goes_left_by_list(ensemble: Ensemble, splits: Ints, values: Floats) -> Bools:
    """The decisions of splits that list categories, with a row for each split and a column for each value."""
    lists = [ensemble.categories[node] for node in splits.tolist()]
    known, places = np.unique(np.concatenate(lists), return_inverse=True)
    is_listed = np.zeros((len(lists), len(known) + 1), bool)  # the last place is for any other value
    is_listed[np.repeat(np.arange(len(lists)), list(map(len, lists))), places] = True
    categories = np.where(values > ensemble.below_categories, np.trunc(values), NONE)
    codes = np.where(np.isin(categories, known), np.searchsorted(known, categories), len(known))
    return is_listed[:, codes] == ensemble.listed_left[splits, None]
