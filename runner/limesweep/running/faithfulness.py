"""Measuring, and storing, how far each setting's top k move the model."""

import random
from collections.abc import Sequence

import numpy as np

from limesweep.analysis.faithfulness import Faithfulness, summarise_effects
from limesweep.analysis.question import at_most
from limesweep.errors import LimesweepError
from limesweep.problem.faithfulness import DONORS, output_changes
from limesweep.problem.problem import Problem
from limesweep.records import Ints
from limesweep.running.screening import quickest_predict
from limesweep.running.workers.pool import Worker, WorkerDiedError
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import read_lists
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.validation import Effects, write_faithfulness

MOST_SEEDS = 10
MOST_ROWS, FEWEST_ROWS = 1000, 50
_MOST_LISTS = 200_000
_MOST_SAMPLES = 1_000_000  # once FEWEST_ROWS are measured


def measure_faithfulness(
    database: Database,
    summary: SweepSummary,
    problem: Problem,
    worker: Worker,
    setting_ids: Sequence[int],
    positions: Sequence[int],
    k: int,
) -> list[Faithfulness]:
    """A row's effect is the mean over its seeds' lists. Empty lists, and those with no entry, don't count."""
    series = [summary.series[key][:MOST_SEEDS] for key in setting_ids]
    affordable = max(_MOST_LISTS // sum(map(len, series)), FEWEST_ROWS)
    sample = at_most(positions, min(affordable, MOST_ROWS))
    read = list(read_lists(database, series, sample, k))
    features = np.sort(np.stack([lists.features for lists in read]), axis=1)  # (settings, k, seeds, rows)
    usable = np.stack([lists.usable & (lists.lengths > 0) for lists in read])

    # Settings and seeds mostly agree, so each row's distinct sets are scored once.
    sets: list[tuple[int, Ints]] = []
    places, which, n_samples = [], [], 0
    for place in random.Random(0).sample(range(len(sample)), len(sample)):
        if len(sets) >= FEWEST_ROWS and n_samples > _MOST_SAMPLES:
            break
        if len(lists := features[..., place].transpose(0, 2, 1)[usable[..., place]]):
            distinct, inverse = np.unique(lists, axis=0, return_inverse=True)
            sets.append((sample[place], distinct.astype(np.int64)))
            places.append(place)
            which.append(inverse.ravel())
            n_samples += (len(distinct) + 1) * DONORS
    if not sets:
        return []

    try:
        changes = output_changes(problem, quickest_predict(problem, worker), sets)
    except (ValueError, LimesweepError, WorkerDiedError) as error:
        raise LimesweepError(f"faithfulness cannot be measured: {error}") from error
    # Reasons of one sign should move the output against that sign when they are taken away.
    signs = np.array(
        [{"any": 0, "positive": -1, "negative": 1}[summary.settings[key].direction] for key in setting_ids]
    )
    means = np.full((2, len(setting_ids), len(sample)), np.nan)  # the effect, and the random one
    for place, (_, its_sets), chosen, change in zip(places, sets, which, changes, strict=True):
        owners = np.nonzero(usable[..., place])[0]
        counts = np.bincount(owners, minlength=len(setting_ids))
        at_random = change.at_random[:, (its_sets >= 0).sum(axis=1)]
        for mean, (sizes, values) in zip(
            means, (change.of_sets[:, chosen], at_random[:, chosen]), strict=True
        ):
            totals = np.bincount(owners, np.where(signs[owners], signs[owners] * values, sizes), len(counts))
            mean[counts > 0, place] = totals[counts > 0] / counts[counts > 0]
    effects = {
        key: Effects(np.array(sample)[measured], *means[:, number, measured])
        for number, key in enumerate(setting_ids)
        if (measured := ~np.isnan(means[0, number])).any()
    }
    database.write(write_faithfulness, summary.sweep, k, effects)
    return summarise_effects(summary, k, effects)
