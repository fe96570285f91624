"""Restate an ensemble's splits on bins of the encoded features.

Rounding, recoding and missing-value rules are all settled here, so the kernels know none of them.
"""

from collections import defaultdict

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.trees.convert.columns import Column, Route
from limesweep.trees.convert.ensemble import Ensemble, UnsupportedModelError
from limesweep.trees.convert.scaling import unscale
from limesweep.trees.forest import NONE, Bins, Bools, Nodes

_MAX_SET_BYTES = 1 << 27


def bin_splits(
    ensemble: Ensemble, columns: dict[int, Column], route: Route, feature_count: int
) -> tuple[Bins, Nodes]:
    order = np.argsort(ensemble.column, kind="stable")
    bounds = np.searchsorted(ensemble.column[order], np.arange(ensemble.column_count + 1))
    splits_of = {index: order[bounds[index] : bounds[index + 1]] for index in columns}
    edges = {index: _edges(ensemble, index, column, splits_of[index]) for index, column in columns.items()}
    if scaled := {index: column for index, column in columns.items() if column.line}:
        if not all(
            _is_ordered(ensemble, index, column, splits_of[index]) for index, column in scaled.items()
        ):
            raise UnsupportedModelError("single values of a scaled column are special")
        edges |= unscale(route, feature_count, scaled, edges)
    readers = defaultdict(list)
    for index, column in columns.items():
        readers[column.feature].append(index)

    slot = np.zeros(len(order), np.int32)
    cut = np.full(len(order), NONE, np.int32)
    missing_left = ensemble.missing_left.copy()
    set_offset = np.zeros(len(order), np.int64)
    starts, all_tops, sets, set_bytes = [0], [np.empty(0)], [np.empty(0, bool)], 0
    for number, indices in enumerate(readers.values()):
        tops = np.append(np.unique(np.concatenate([*(edges[index] for index in indices), [np.inf]])), np.nan)
        for index in indices:
            column, splits = columns[index], splits_of[index]
            slot[splits] = number
            if _is_ordered(ensemble, index, column, splits):
                cut[splits] = starts[-1] + np.searchsorted(tops, edges[index])
                missing_left[splits] = _goes_left(ensemble, index, splits, np.array([column.missing]))[:, 0]
                continue
            set_offset[splits] = set_bytes + len(tops) * np.arange(len(splits)) - starts[-1]
            set_bytes += len(tops) * len(splits)
            if set_bytes > _MAX_SET_BYTES:
                raise UnsupportedModelError("too many splits on too many categories")
            sets.append(_goes_left(ensemble, index, splits, column.seen(tops)).ravel())
        all_tops.append(tops)
        starts.append(starts[-1] + len(tops))

    bins = Bins(np.array(list(readers), np.int64), np.array(starts, np.int64), np.concatenate(all_tops))
    left, right = ensemble.left.astype(np.int32), ensemble.right.astype(np.int32)
    return bins, Nodes(left, right, slot, cut, missing_left, set_offset, np.concatenate(sets))


def _is_ordered(ensemble: Ensemble, index: int, column: Column, splits: Ints) -> bool:
    """Whether every split on the column sends the feature's low values left and the others right."""
    return (
        column.by_code is None
        and index not in ensemble.missing_ranges
        and not ensemble.categorical[splits].any()
    )


def _edges(ensemble: Ensemble, index: int, column: Column, splits: Ints) -> Floats:
    """The values just above which a split may decide otherwise; one a split, if ordered."""
    if column.by_code is not None:
        return np.arange(0.5, len(column.by_code) - 1, dtype=np.float64)
    categorical = ensemble.categorical[splits]
    parts = [ensemble.threshold[splits[~categorical]]]
    if categorical.any():
        listed = np.unique(np.concatenate([ensemble.categories[node] for node in splits[categorical]]))
        parts += [np.nextafter(np.append(listed, listed + 1), -np.inf), np.array([ensemble.below_categories])]
    if index in ensemble.missing_ranges:
        low, high = ensemble.missing_ranges[index]
        parts.append(np.array([np.nextafter(low, -np.inf), high]))
    edges = np.concatenate(parts)
    return _before_rounding(edges) if ensemble.float32_input else edges


def _before_rounding(limits: Floats) -> Floats:
    """The largest float64 values that are still within the limits once rounded to float32."""
    nearest = limits.astype(np.float32)
    below = np.where(nearest > limits, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) <= limits, halfway, np.nextafter(halfway, -np.inf))


def _goes_left(ensemble: Ensemble, index: int, splits: Ints, values: Floats) -> Bools:
    """The library's own decision, (splits, values), for values of one column."""
    if ensemble.float32_input:
        values = values.astype(np.float32).astype(np.float64)
    left = values <= ensemble.threshold[splits, None]
    categories = np.where(values > ensemble.below_categories, np.trunc(values), NONE)
    for place in np.flatnonzero(ensemble.categorical[splits]):
        node = splits[place]
        is_listed = (categories[:, None] == ensemble.categories[node]).any(axis=1)
        left[place] = is_listed == ensemble.listed_left[node]
    low, high = ensemble.missing_ranges.get(index, (np.inf, -np.inf))
    missing = np.isnan(values) | ((low <= values) & (values <= high))
    return np.where(missing, ensemble.missing_left[splits, None], left)
