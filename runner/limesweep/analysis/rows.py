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
from limesweep.analysis.scoring import all_pairs, by_row, least_by_row, unanimous
from limesweep.records import Ints
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, Lists, read_masses
from limesweep.store.queries.rows import Row
from limesweep.store.queries.summary import SweepSummary

_MOST_COUPLES = 1_000  # of different rows: their mean's standard error is then under 0.016
_MOST_MASSES = 5_000


class RowStability(NamedTuple):
    """How far the seeds agree on one row, as in the row_stability view.

    The figures are None if no pair of seeds could be scored.

    Attributes:
        row: The explained row.
        jaccard_mean: The mean Jaccard of its top k over the pairs of seeds.
        jaccard_min: The lowest of those.
        top1_mean: The share of pairs that have the same first feature.
    """

    row: Row
    jaccard_mean: float | None
    jaccard_min: float | None
    top1_mean: float | None


@dataclass(frozen=True)
class ListSummary:
    """What the lists of one setting have in common.

    Attributes:
        unanimous_share: The share of rows on which every seed gives the same top k.
        between_rows_jaccard: The mean Jaccard between the lists of different rows.
        feature_shares: The share of lists that hold each feature, by column number.
    """

    unanimous_share: float | None
    between_rows_jaccard: float | None
    feature_shares: dict[int, float]


def row_stabilities(lists: Lists, pairs: Ints, rows: Sequence[Row]) -> list[RowStability]:
    """Score each row over the pairs of seeds.

    Args:
        lists: One setting's lists.
        pairs: The places of each pair's two seeds in `lists`.
        rows: The rows of `lists`, in their order.
    """
    totals = by_row(lists, pairs, ("jaccard", "top1"))
    figures = np.column_stack([totals.means(), least_by_row(lists, pairs), totals.means("top1")]).tolist()
    return [
        RowStability(row, None, None, None) if isnan(mean) else RowStability(row, mean, least, top1)
        for row, (mean, least, top1) in zip(rows, figures, strict=True)
    ]


def summarise_lists(lists: Lists, *, complete: bool) -> ListSummary:
    """Summarise one setting's `lists`. Rows count as unanimous only once its jobs are `complete`."""
    # A row to which a direction leaves no entries has no top k to agree on.
    agreed = unanimous(lists, len(lists.features))[lists.lengths.any(axis=0)]
    can_agree = complete and len(lists.quality) > 1 and agreed.size > 0
    return ListSummary(
        unanimous_share=float(agreed.mean()) if can_agree else None,
        between_rows_jaccard=_between_rows(lists),
        feature_shares=feature_shares(lists),
    )


def feature_shares(lists: Lists) -> dict[int, float]:
    """The share of `lists` that hold each feature, by column number. Empty ones don't count."""
    listed = lists.features[:, lists.usable]
    counts = np.bincount(listed[listed != NO_FEATURE]).tolist()
    return {feature: count / listed.shape[1] for feature, count in enumerate(counts) if count}


def matching_share(lists: Lists, series: Sequence[int], reference: Lists) -> float | None:
    """The share of lists that hold the same features as the reference's, or None if none can be scored.

    Args:
        lists: One setting's lists.
        series: The places in `lists` of the seeds that are compared with the reference.
        reference: The reference's lists for the same rows.
    """
    same = np.all(np.sort(lists.features, axis=0) == np.sort(reference.features, axis=0), axis=0)
    scored = (lists.usable & reference.usable & (lists.lengths + reference.lengths > 0))[list(series)]
    return float(same[list(series)][scored].mean()) if scored.any() else None


def median_mass(
    database: Database, summary: SweepSummary, setting_id: int, positions: Sequence[int]
) -> float | None:
    """The median `neighbour_mass` of a sample of a setting's explanations, if they have one.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        setting_id: The setting.
        positions: The rows to sample from.
    """
    sample = at_most(positions, _MOST_MASSES // len(summary.seeds))
    masses = database.read(read_masses, summary.series[setting_id], sample)
    return median(masses) if masses else None


def _between_rows(lists: Lists) -> float | None:
    """The mean Jaccard of two rows, under two seeds since rows that share a draw share its noise."""
    n_seeds, n_rows = lists.quality.shape
    if n_rows < 2:
        return None
    draw = random.Random(0).sample
    if n_rows * (n_rows - 1) <= _MOST_COUPLES:
        rows = np.array(list(permutations(range(n_rows), 2))).T
    else:
        rows = np.array([draw(range(n_rows), 2) for _ in range(_MOST_COUPLES)]).T
    seeds = (np.arange(rows.shape[1]) + np.array([[0], [1]])) % n_seeds
    couples = Lists(lists.features[:, seeds, rows], lists.quality[seeds, rows])
    return by_row(couples, all_pairs(2)).overall_jaccard()
