"""The weights that a setting's seeds give to the features of one row."""

from statistics import fmean
from typing import NamedTuple

from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, read_lists
from limesweep.store.queries.rows import Row, read_conditions
from limesweep.store.queries.summary import SweepSummary


class SeedWeights(NamedTuple):
    """One feature of one row, across the seeds.

    Attributes:
        condition: How the setting words the feature, as in "age <= 33.00".
        weights: Its weight in each list that has it.
        n_in_top: How many seeds put it in the top k.
        n_seeds: How many seeds have a list that is not empty.
    """

    condition: str
    weights: list[float]
    n_in_top: int
    n_seeds: int

    @property
    def mean(self) -> float | None:
        """Its mean weight, or None if some list lacks it, since the others would overstate it."""
        return fmean(self.weights) if len(self.weights) == self.n_seeds else None


def seed_weights(
    database: Database, summary: SweepSummary, setting_id: int, row: Row, k: int
) -> list[SeedWeights]:
    """The features that any seed puts in a row's top k, with those that most seeds do first.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        setting_id: The setting.
        row: The row.
        k: How many of each list's features count as its top.
    """
    depth = max(summary.sweep.longest_list, k)
    [lists] = read_lists(database, [summary.series[setting_id]], [row.position], depth, weights=True)
    assert lists.weights is not None
    features, weights = lists.features[:, lists.usable], lists.weights[:, lists.usable]
    conditions = database.read(read_conditions, setting_id, row)
    found = []
    for number in set(features[:k].ravel().tolist()) - {NO_FEATURE}:
        name, listed = summary.features[number].name, features == number
        n_in_top, n_seeds = int(listed[:k].sum()), features.shape[1]
        found.append(SeedWeights(conditions.get(name) or name, weights[listed].tolist(), n_in_top, n_seeds))
    return sorted(found, key=lambda each: (-each.n_in_top, -abs(fmean(each.weights)), each.condition))
