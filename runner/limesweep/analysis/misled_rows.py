"""Which rows a setting misleads, and by which feature."""

from typing import NamedTuple

import numpy as np

from limesweep.analysis.misled import claimed_weights, fair_what_ifs, misleads, sizes
from limesweep.records import Floats
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, NOT_DONE, read_lists
from limesweep.store.queries.rows import Row, read_rows
from limesweep.store.queries.slices import Slice
from limesweep.store.queries.summary import SweepSummary


class JudgedRow(NamedTuple):
    """A row that has what-ifs, with one seed's top k: the first that misleads, if any does.

    Attributes:
        row: The row.
        n_misled: How many seeds mislead it.
        n_seeds: How many have explained it.
        seed: That one seed.
        reasons: Its weights by feature number, in their order.
        what_ifs: The row's what-if for each feature.
        opposed: The reason that points the wrong way, if one does.
        missed: The cause that is left out, if one is.
    """

    row: Row
    n_misled: int
    n_seeds: int
    seed: int
    reasons: dict[int, float]
    what_ifs: Floats
    opposed: int | None
    missed: int | None


def judge_rows(
    database: Database, summary: SweepSummary, setting_id: int, chosen: Slice, k: int
) -> list[JudgedRow]:
    """The rows on which a misled share rests: the most often misled first, and then by the largest what-if.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        setting_id: The setting.
        chosen: The rows to speak for.
        k: How many features of each list are judged.
    """
    positions, floors, effects = fair_what_ifs(database, summary.sweep, chosen)
    if not len(positions):
        return []
    setting, rows = summary.settings[setting_id], database.read(read_rows, summary.sweep)
    [lists] = read_lists(database, [summary.series[setting_id]], positions.tolist(), k, weights=True)
    assert lists.weights is not None
    claimed = claimed_weights(lists, setting, summary.features)
    wrong_way, missed_cause = misleads(effects, floors, lists.features, claimed, setting.direction)
    done, causes = lists.quality != NOT_DONE, sizes(effects, setting.direction)
    misled = (wrong_way | missed_cause) & done
    n_misled, n_done = misled.sum(axis=0), done.sum(axis=0)

    judged = []
    for place in np.lexsort((-causes.max(axis=1), -n_misled)).tolist():
        if not n_done[place]:
            continue
        seed = int(np.argmax((misled if n_misled[place] else done)[:, place]))
        features, weights = lists.features[:, seed, place], lists.weights[:, seed, place]
        opposition = -np.sign(claimed[:, seed, place]) * effects[place, features]
        judged.append(
            JudgedRow(
                row=rows[positions[place]],
                n_misled=int(n_misled[place]),
                n_seeds=int(n_done[place]),
                seed=summary.seeds[seed],
                reasons={int(n): float(w) for n, w in zip(features, weights, strict=True) if n != NO_FEATURE},
                what_ifs=effects[place],
                opposed=int(features[opposition.argmax()]) if wrong_way[seed, place] else None,
                missed=int(causes[place].argmax()) if missed_cause[seed, place] else None,
            )
        )
    return judged
