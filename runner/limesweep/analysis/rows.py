"""One setting's rows: how stable each is, and what their lists have in common."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from math import isnan
from statistics import median
from typing import NamedTuple

import numpy as np

from limesweep.analysis.question import at_most
from limesweep.analysis.scoring import by_row, least_by_row, unanimous
from limesweep.records import Ints
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, Lists, read_masses
from limesweep.store.queries.rows import Row
from limesweep.store.queries.summary import SweepSummary

_MOST_COUPLES = 1_000  # of different rows: their mean's standard error is then under 0.016
_MOST_MASSES = 5_000


class RowStability(NamedTuple):
    """As in the row_stability view. The figures are None if no pair of seeds could be scored."""

    row: Row
    jaccard_mean: float | None
    jaccard_min: float | None
    top1_mean: float | None


@dataclass(frozen=True)
class ListSummary:
    unanimous_share: float | None  # of rows on which every seed gives the same top k
    between_rows_jaccard: float | None
    feature_shares: dict[int, float]  # of the lists that hold each feature, by column number


def row_stabilities(lists: Lists, pairs: Ints, rows: Sequence[Row]) -> list[RowStability]:
    totals = by_row(lists, pairs, ("jaccard", "top1"))
    figures = np.column_stack([totals.means(), least_by_row(lists, pairs), totals.means("top1")]).tolist()
    return [
        RowStability(row, None, None, None) if isnan(each[0]) else RowStability(row, *each)
        for row, each in zip(rows, figures, strict=True)
    ]


def summarise_lists(lists: Lists, *, complete: bool) -> ListSummary:
    listed, with_entries = lists.features[:, lists.usable], lists.lengths.any(axis=0)
    counts = np.bincount(listed[listed != NO_FEATURE]).tolist()
    # A row to which a direction leaves no entries has no top k to agree on.
    agreed = unanimous(lists, len(lists.features))[with_entries]
    return ListSummary(
        unanimous_share=float(agreed.mean()) if complete and len(lists.quality) > 1 and agreed.size else None,
        between_rows_jaccard=_between_rows(lists),
        feature_shares={feature: count / listed.shape[1] for feature, count in enumerate(counts) if count},
    )


def matching_share(lists: Lists, series: Sequence[int], reference: Lists) -> float | None:
    """Of the scored lists of some series, those that hold the same features as the reference's."""
    same = np.all(np.sort(lists.features, axis=0) == np.sort(reference.features, axis=0), axis=0)
    scored = (lists.usable & reference.usable & (lists.lengths + reference.lengths > 0))[list(series)]
    return float(same[list(series)][scored].mean()) if scored.any() else None


def median_mass(
    database: Database, summary: SweepSummary, setting_id: int, positions: Sequence[int]
) -> float | None:
    """The median `neighbour_mass` of a sample of a setting's explanations."""
    sample = at_most(positions, _MOST_MASSES // len(summary.seeds))
    masses = database.read(read_masses, summary.series[setting_id], sample)
    return median(masses) if masses else None


def _between_rows(lists: Lists) -> float | None:
    """Two different rows under two different seeds, since rows that share a draw also share its noise."""
    n_seeds, n_rows = lists.quality.shape
    if n_rows < 2:
        return None
    draw = random.Random(0).sample
    if n_rows * (n_rows - 1) <= _MOST_COUPLES:
        rows = np.array(list(permutations(range(n_rows), 2))).T
    else:
        rows = np.array([draw(range(n_rows), 2) for _ in range(_MOST_COUPLES)]).T
    seeds = (np.arange(rows.shape[1]) + np.array([[0], [1]])) % n_seeds
    totals = by_row(Lists(lists.features[:, seeds, rows], lists.quality[seeds, rows]), np.array([[0, 1]]))
    return float(np.nanmean(totals.means())) if totals.counts.any() else None
