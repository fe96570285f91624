"""Measuring and storing each row's effect: how far its top k move the model, in the mean over its seeds."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from limesweep.analysis.fair_rows import MOST_ROWS, STEP, fair_sample
from limesweep.analysis.faithfulness import MOST_SEEDS, Faithfulness, summarise_effects
from limesweep.measurements.faithfulness.changes import DONORS, VALUES_AT_ONCE, RowTrial, output_changes
from limesweep.measurements.measured_sweep import MeasuredSweep
from limesweep.problem.problem import Problem
from limesweep.records import Floats, Ints
from limesweep.store.queries.lists import read_lists
from limesweep.store.validation import Effects, write_faithfulness

_MOST_LISTS = 200_000
_MOST_SAMPLES = 1_000_000  # after which no further step of rows is begun
# Reasons of one sign should move the output against that sign when they are taken away.
_EXPECTED_SIGNS = {"any": 0, "positive": -1, "negative": 1}


class _RowLists(NamedTuple):
    """One row's top k under every setting and seed. They mostly agree, so each set is scored once."""

    position: int
    sets: Ints  # (sets, k) features
    set_of: Ints  # for each list, its place in `sets`
    setting_of: Ints  # for each list, its setting's place among those that are measured

    @property
    def n_samples(self) -> int:
        """About how many samples it takes to score the sets and the random features."""
        return (len(self.sets) + 1) * DONORS


def measure_faithfulness(
    sweep: MeasuredSweep, setting_ids: Sequence[int], positions: Sequence[int], k: int
) -> list[Faithfulness]:
    """Measure and store the effects, and give a line for each setting that has any.

    Empty lists, and those with no entry, don't count.

    Args:
        sweep: The sweep, with its model.
        setting_ids: The settings to measure.
        positions: The rows to measure. A sample is taken if they are many.
        k: How many features of each list are replaced.
    """
    rows = _read_rows(sweep, setting_ids, positions, k)
    if not rows:
        return []
    pieces = _pieces(rows, sweep.problem.rows.values.shape[1])
    results = sweep.run("faithfulness", pieces, partial(_trials, sweep.problem), output_changes)
    changes = [each for result in results for each in result]

    signs = np.array([_EXPECTED_SIGNS[sweep.summary.settings[key].direction] for key in setting_ids])
    both = list(zip(rows, changes, strict=True))
    effect = np.array([_by_setting(row, change.of_sets, signs) for row, change in both])  # (rows, settings)
    random_effect = np.array([_by_setting(row, change.at_random, signs) for row, change in both])
    row_positions = np.array([row.position for row in rows])
    effects = {}
    for number, key in enumerate(setting_ids):
        known = ~np.isnan(effect[:, number])
        if known.any():
            effects[key] = Effects(row_positions[known], effect[known, number], random_effect[known, number])
    sweep.store(write_faithfulness, k, effects)
    return summarise_effects(sweep.summary, k, effects)


def _read_rows(
    sweep: MeasuredSweep, setting_ids: Sequence[int], positions: Sequence[int], k: int
) -> list[_RowLists]:
    """The lists of as large a fair sample of the rows as a limited number of samples can score."""
    series = [sweep.summary.series[key][:MOST_SEEDS] for key in setting_ids]
    affordable = max(_MOST_LISTS // sum(map(len, series)), STEP)
    sample = fair_sample(positions, min(affordable, MOST_ROWS))
    ascending = sorted(sample)
    read = list(read_lists(sweep.database, series, ascending, k))
    features = np.sort(np.stack([lists.features for lists in read]), axis=1)  # (settings, k, seeds, rows)
    usable = np.stack([lists.usable & (lists.lengths > 0) for lists in read])  # (settings, seeds, rows)
    rows: list[_RowLists] = []
    for number, place in enumerate(np.searchsorted(ascending, sample)):
        if number % STEP == 0 and sum(row.n_samples for row in rows) > _MOST_SAMPLES:
            break
        settings, seeds = np.nonzero(usable[:, :, place])
        if len(settings):
            sets, set_of = np.unique(features[settings, :, seeds, place], axis=0, return_inverse=True)
            rows.append(_RowLists(ascending[place], sets.astype(np.int64), set_of.ravel(), settings))
    return sorted(rows, key=lambda row: row.position)


def _pieces(rows: Sequence[_RowLists], n_columns: int) -> Iterator[list[_RowLists]]:
    """Cut the rows into pieces that take about one call of the model each."""
    piece: list[_RowLists] = []
    n_samples = 0
    for row in rows:
        if piece and (n_samples + row.n_samples) * n_columns > VALUES_AT_ONCE:
            yield piece
            piece, n_samples = [], 0
        piece.append(row)
        n_samples += row.n_samples
    yield piece


def _trials(problem: Problem, piece: Sequence[_RowLists]) -> list[RowTrial]:
    """A row's donors and random features depend on its row_id alone, so every slice gives it one effect."""
    background, rows, outputs = problem.prepared.background, problem.rows, problem.own_outputs
    of_column = problem.prepared.features.of_column
    trials = []
    for row in piece:
        at = row.position
        generator = np.random.default_rng(problem.dataset.row_ids[at])
        donors = background[generator.choice(len(background), DONORS, replace=len(background) < DONORS)]
        trials.append(
            RowTrial(rows.values[at], rows.labels[at], outputs[at], donors, of_column, row.sets, generator)
        )
    return trials


def _by_setting(row: _RowLists, changes: Floats, signs: Ints) -> Floats:
    """Each setting's mean effect over its lists of a row, or NaN if it has none."""
    sizes, values = changes[row.set_of].T
    expected = signs[row.setting_of]
    effects = np.where(expected == 0, sizes, expected * values)
    totals = np.bincount(row.setting_of, effects, minlength=len(signs))
    counts = np.bincount(row.setting_of, minlength=len(signs))
    return totals / np.where(counts > 0, counts, np.nan)
