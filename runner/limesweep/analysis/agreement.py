"""How far each two settings of a sweep agree, as in the setting_agreement view, over any slice of the rows.

Each seed of one setting meets the next seed of the other. Seeds are independent, so the mean has the same
expectation as that over all pairs of different seeds. Every explanation counts once, and the work grows with
the seeds and not with their square.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from limesweep.analysis.question import choose_k
from limesweep.analysis.scoring import Totals, all_pairs, in_blocks
from limesweep.errors import InputError
from limesweep.records import Ints
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.measures import MEASURES
from limesweep.store.queries.lists import Lists, read_lists
from limesweep.store.queries.slices import choose_slice
from limesweep.store.queries.summary import SweepSummary, read_summary

MOST_SETTINGS = 200
_ENTRIES_AT_ONCE = 300_000  # of all settings' lists, for each thread
_THREADS = 2


@dataclass(frozen=True)
class SettingPair:
    """How far two settings agree.

    Attributes:
        setting_a: The id of one setting.
        setting_b: The id of the other, which is higher.
        n_rows: The rows on which they could be scored.
        means: Each measure's mean over those rows, or None if there are none.
    """

    setting_a: int
    setting_b: int
    n_rows: int
    means: dict[str, float | None]


@dataclass(frozen=True)
class SweepAgreement:
    """How far the chosen settings of a sweep agree.

    Attributes:
        summary: The sweep's plan.
        k: How many features of each list are compared.
        settings: The chosen settings, by id.
        pairs: A line for each two of them.
    """

    summary: SweepSummary
    k: int
    settings: dict[int, Setting]
    pairs: list[SettingPair]


def measure_agreement(
    database: Database, name: str, k: int | None, where: str | Sequence[str]
) -> SweepAgreement:
    """Score each two settings of a sweep by every measure.

    Args:
        database: The sweep's database.
        name: The sweep's name.
        k: How many features of each list are compared, or None for the default.
        where: Conditions that choose settings and rows.
    """
    summary = database.read(read_summary, name)
    k = choose_k(summary, k)
    chosen = database.read(choose_slice, summary.sweep, where)
    settings = {key: setting for key, setting in summary.settings.items() if key in chosen.settings}
    if not 2 <= len(settings) <= MOST_SETTINGS:
        raise InputError(
            f"agreement takes from 2 to {MOST_SETTINGS} settings, and sweep {name!r} has {len(settings):,}"
            f"{' that meet the conditions' if where else ''}. The spec's grid adds some, and --where chooses"
        )
    return score_settings(database, summary, settings, chosen.positions or range(summary.sweep.n_rows), k)


def score_settings(
    database: Database, summary: SweepSummary, settings: dict[int, Setting], positions: Sequence[int], k: int
) -> SweepAgreement:
    """Score each two of some settings by every measure.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        settings: Two or more of its settings, by id.
        positions: The rows' positions, ascending.
        k: How many features of each list are compared.
    """
    ids, pairs = sorted(settings), all_pairs(len(settings))
    series = [summary.series[key] for key in ids]
    totals = _totals(database, series, positions, k, pairs)
    if len(summary.seeds) == 1:  # a method's settings then share their random numbers, and agree too well
        methods = np.array([settings[key].method for key in ids])
        totals.counts[methods[pairs[:, 0]] == methods[pairs[:, 1]]] = 0
    means = {measure: totals.means(measure).tolist() for measure in MEASURES}
    lines = [
        SettingPair(ids[a], ids[b], n_rows, {each: means[each][place] if n_rows else None for each in means})
        for place, ((a, b), n_rows) in enumerate(zip(pairs.tolist(), totals.counts.tolist(), strict=True))
    ]
    return SweepAgreement(summary, k, settings, lines)


def _totals(
    database: Database, series: list[list[int]], positions: Sequence[int], k: int, pairs: Ints
) -> Totals:
    """For each pair of settings, its scored rows and the sums of their means. Rows are read in parts."""
    step = max(_ENTRIES_AT_ONCE // (k * sum(map(len, series))), 1)
    parts = [positions[start : start + step] for start in range(0, len(positions), step)]
    totals = Totals.zeros(len(pairs), MEASURES)
    with ThreadPoolExecutor(_THREADS) as pool:
        for part in pool.map(partial(_totals_of_part, database, series, k, pairs), parts):
            totals.counts[:] += part.counts
            for name, sums in part.sums.items():
                totals.sums[name] += sums
    return totals


def _totals_of_part(
    database: Database, series: list[list[int]], k: int, pairs: Ints, positions: Sequence[int]
) -> Totals:
    lists = _with_next_seeds(list(read_lists(database, series, positions, k, weights=True)))
    totals = Totals.zeros(len(pairs), MEASURES)
    for block, paired in in_blocks(lists, pairs + np.array([0, len(series)])):
        scored = paired.scored.reshape(len(paired.scored), -1, len(positions))
        n_scored = scored.sum(axis=1, keepdims=True, dtype=np.int16)
        totals.counts[block] = np.count_nonzero(n_scored, axis=(1, 2))
        shares = (scored * (1 / np.maximum(n_scored, 1))).reshape(paired.scored.shape)
        for name, measure in MEASURES.items():
            totals.sums[name][block] = np.einsum("pr,pr->p", measure.on_arrays(paired), shares)
    return totals


def _with_next_seeds(settings: list[Lists]) -> Lists:
    """Each setting as one series of all its seeds' lists, and then each again from its second seed on."""
    next_seeds = np.roll(np.arange(len(settings[0].quality)), -1)
    sides = [*settings, *(lists.part(next_seeds) for lists in settings)]
    shape = (len(settings[0].features), len(sides), -1)
    return Lists(
        np.hstack([lists.features for lists in sides]).reshape(shape),
        np.vstack([lists.quality for lists in sides]).reshape(shape[1:]),
        np.hstack([lists.weights for lists in sides if lists.weights is not None]).reshape(shape),
    )
