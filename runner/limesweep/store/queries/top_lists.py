"""What one setting's top-k lists have in common. Large sweeps are sampled, so these are quick at any size."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import sqlalchemy as sa

from limesweep.records import Quality
from limesweep.store import tables as t
from limesweep.store.db.views import view_query

MOST_EXPLANATIONS = 10_000
MOST_COUPLES = 1_000  # of different rows: their mean's standard error is then under 0.016


@dataclass(frozen=True)
class TopLists:
    n_rows: int  # that were read
    unanimous_share: float | None  # of rows on which every seed gives the same set
    between_rows_jaccard: float | None
    feature_shares: dict[int, float]  # of the lists that hold each feature, by column number


def top_lists(connection: sa.Connection, setting_id: int, k: int, positions: Sequence[int]) -> TopLists:
    grid_series = sa.text("SELECT series_id FROM ls_grid_series WHERE setting_id = :setting ORDER BY seed")
    series = list(connection.scalars(grid_series, {"setting": setting_id}))
    sample = at_most(positions, max(MOST_EXPLANATIONS // len(series), 1))

    def ask(query: str, **variables: Any) -> float | None:
        postgres = connection.dialect.name == "postgresql"
        sql = sa.text(view_query(f"queries/{query}", postgres=postgres, **variables))
        return connection.scalar(sql, {"k": k})

    couples = _couples(series, positions)
    unanimous = ask("unanimous_rows", series=series, positions=sample) if len(series) > 1 else None
    return TopLists(
        n_rows=len(sample),
        unanimous_share=None if unanimous is None else unanimous / len(sample),
        between_rows_jaccard=ask("between_rows", couples=couples) if couples else None,
        feature_shares=_feature_shares(connection, series, sample, k),
    )


def at_most(items: Sequence[int], count: int) -> list[int]:
    """All of `items` or, if there are more than `count`, always the same sample of them."""
    return sorted(random.Random(0).sample(items, count) if len(items) > count else items)


def _couples(series: list[int], positions: Sequence[int]) -> list[tuple[int, int, int, int]]:
    """Two different rows under two different seeds, since rows that share a draw also share its noise."""
    draw = random.Random(0).sample
    rows: list[Sequence[int]]
    if len(positions) * (len(positions) - 1) <= MOST_COUPLES:
        rows = list(permutations(positions, 2))
    else:
        rows = [draw(positions, 2) for _ in range(MOST_COUPLES)]
    return [
        (series[turn % len(series)], first, series[(turn + 1) % len(series)], second)
        for turn, (first, second) in enumerate(rows)
    ]


def _feature_shares(
    connection: sa.Connection, series: list[int], positions: list[int], k: int
) -> dict[int, float]:
    results = t.results.c
    query = sa.select(sa.func.substr(results.features, 1, k)).where(
        results.series_id.in_(series), results.position.in_(positions), results.quality != int(Quality.EMPTY)
    )
    lists = connection.scalars(query).all()
    counts = Counter("".join(lists))
    return {ord(code) - t.FIRST_FEATURE_CHARACTER: count / len(lists) for code, count in counts.items()}
