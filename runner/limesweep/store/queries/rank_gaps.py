"""How safely a top k holds in the rows on which all seeds agree, read from the weights of a few rows."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import sqlalchemy as sa

from limesweep.store.db.views import slice_parameters, view_query
from limesweep.store.queries.top_lists import at_most

MOST_ROWS = 20


class RankGap(NamedTuple):
    """Of a row's last weight in the top k over its next, which is 0 if the list ends there."""

    top: frozenset[str]
    n_seeds: int
    mean: float
    sd: float


class RankGaps(NamedTuple):
    n_rows: int  # that were read
    unanimous: list[RankGap]


def read_rank_gaps(
    connection: sa.Connection, setting_ids: list[int], k: int, positions: Sequence[int]
) -> dict[int, dict[int, RankGaps]]:
    """By setting, and then by depth: k and 1."""
    postgres, sample = connection.dialect.name == "postgresql", at_most(positions, MOST_ROWS)
    query = sa.text(view_query("queries/leads", postgres=postgres, sliced=True))
    query = query.bindparams(sa.bindparam("settings", setting_ids, expanding=True), k=k)
    found = defaultdict(list)
    for setting_id, depth, top, n, mean, mean_square in connection.execute(
        query, slice_parameters(sample, postgres=postgres)
    ):
        sd = sqrt(max(mean_square - mean**2, 0) * n / (n - 1))
        found[setting_id, depth].append(RankGap(frozenset(top), n, mean, sd))
    return {key: {depth: RankGaps(len(sample), found[key, depth]) for depth in (1, k)} for key in setting_ids}
