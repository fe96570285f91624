"""Which explanations mislead, going by their rows' what-ifs. The reason_checks view has the same rule."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.analysis.fair_rows import FairSamples
from limesweep.analysis.intervals import rows_share_interval
from limesweep.records import Bools, Floats
from limesweep.settings import Direction, Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, NOT_DONE, Lists, read_lists
from limesweep.store.queries.slices import Slice
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.sweeps import Feature, StoredSweep
from limesweep.store.validation import WhatIfs, read_floors, read_what_ifs


class Misled(NamedTuple):
    """How many of a setting's explanations mislead, on the rows that have what-ifs.

    Attributes:
        share: The share of those explanations that mislead.
        low: The lower end of its 95% interval, over rows and seeds.
        high: The upper end.
        n_rows: How many rows it rests on.
    """

    share: float
    low: float
    high: float
    n_rows: int


def misleads(
    effects: Floats,
    floors: Floats,
    features: NDArray[np.integer],
    weights: Floats,
    direction: Direction = "any",
) -> tuple[Bools, Bools]:
    """Whether each list points the wrong way, and whether it misses a cause.

    Args:
        effects: The what-ifs, as (rows, features).
        floors: For each row, the size of a what-if that is too small to count.
        features: The top k of each list, as (k, ..., rows), and NO_FEATURE past its end.
        weights: Their weights, or 0 for one that claims no direction.
        direction: The sign of the weights that the lists keep.
    """
    listed = np.where(features == NO_FEATURE, 0, effects[np.arange(len(effects)), features])
    opposed = (-np.sign(weights) * listed).max(axis=0)
    wrong_way = (opposed > floors) & (4 * opposed > abs(effects).max(axis=1))
    # A what-if that is half as large again as every listed one cannot itself be listed.
    largest, largest_listed = sizes(effects, direction).max(axis=1), sizes(listed, direction).max(axis=0)
    return wrong_way, (largest > floors) & (largest > 1.5 * largest_listed)


def fair_what_ifs(database: Database, sweep: StoredSweep, chosen: Slice) -> WhatIfs:
    """The what-ifs in `database` of those rows of `sweep` that are a fair sample of the `chosen` ones."""
    tried = np.array(list(database.read(read_floors, sweep.id)), np.int64)
    fair = FairSamples(sweep.n_rows, chosen.positions).among(tried)
    return database.read(read_what_ifs, sweep, fair.tolist())


def misled_shares(
    database: Database, summary: SweepSummary, chosen: Slice, k: int
) -> Iterator[list[Misled | None]]:
    """For each setting in turn, its share on the chosen rows and then on each group, where that is known.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        chosen: The settings, rows and groups.
        k: How many features of each list are judged.
    """
    what_ifs = fair_what_ifs(database, summary.sweep, chosen)
    if not len(what_ifs.positions):
        for _ in chosen.settings:
            yield [None] * (1 + len(chosen.groups))
        return
    groups = [np.isin(what_ifs.positions, group.positions) for group in chosen.groups]
    series = [summary.series[key] for key in chosen.settings]
    all_lists = read_lists(database, series, what_ifs.positions.tolist(), k, weights=True)
    for setting, lists in zip(chosen.settings.values(), all_lists, strict=True):
        yield judge_lists(lists, setting, summary.features, what_ifs, groups)


def judge_lists(
    lists: Lists,
    setting: Setting,
    features: Sequence[Feature],
    what_ifs: WhatIfs,
    groups: Sequence[Bools] = (),
) -> list[Misled | None]:
    """The share of one setting's lists that mislead, on all of their rows and then on each group.

    Args:
        lists: The top k of each seed, with weights, for the rows of `what_ifs`.
        setting: Their setting.
        features: The sweep's features.
        what_ifs: The rows' what-ifs.
        groups: For each group, which of the rows it has.
    """
    weights = claimed_weights(lists, setting, features)
    _, floors, effects = what_ifs
    wrong_way, missed_cause = misleads(effects, floors, lists.features, weights, setting.direction)
    misled, done = wrong_way | missed_cause, lists.quality != NOT_DONE
    return [_share(misled, done), *(_share(misled[:, rows], done[:, rows]) for rows in groups)]


def claimed_weights(lists: Lists, setting: Setting, features: Sequence[Feature]) -> Floats:
    """The weights of `lists`, with 0 for those of the `features` that claim no direction under `setting`."""
    assert lists.weights is not None
    if setting.get("discretizer") == "none" and setting.direction == "any":
        is_number = np.array([not feature.categorical for feature in features])
        return np.where(is_number[lists.features], 0, lists.weights)  # a slope says nothing of the row
    return lists.weights


def sizes(effects: Floats, direction: Direction) -> Floats:
    """How much each of these `effects` counts for lists of that `direction`."""
    if direction == "any":
        return abs(effects)
    return np.maximum(effects if direction == "positive" else -effects, 0)


def _share(misled: Bools, done: Bools) -> Misled | None:
    """Both arrays are (seeds, rows)."""
    if not done.any():
        return None
    counts, totals = (misled & done).sum(axis=1), done.sum(axis=1)
    share, n_rows = float(counts.sum() / totals.sum()), int(done.any(axis=0).sum())
    by_seed = counts[totals > 0] / totals[totals > 0]
    return Misled(share, *rows_share_interval(share, n_rows, by_seed), n_rows)
