"""Measuring and storing each row's effect: how far its top k move the model, in the mean over its seeds."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from limesweep.analysis.faithfulness import Faithfulness, summarise_effects
from limesweep.analysis.question import at_most
from limesweep.measurements.faithfulness.changes import DONORS, VALUES_AT_ONCE, RowTrial, output_changes
from limesweep.measurements.measured_sweep import MeasuredSweep
from limesweep.problem.problem import Problem
from limesweep.records import Floats, Ints
from limesweep.store.queries.lists import read_lists
from limesweep.store.validation import Effects, write_faithfulness

MOST_SEEDS = 10
_MOST_ROWS = 1000
_FEWEST_ROWS = 50
_MOST_LISTS = 200_000
_MOST_SAMPLES = 1_000_000  # once _FEWEST_ROWS are measured
# Reasons of one sign should move the output against that sign when they are taken away.
_EXPECTED_SIGNS = {"any": 0, "positive": -1, "negative": 1}


class _RowLists(NamedTuple):
    """One row's top k under every setting and seed. They mostly agree, so each set is scored once."""

    position: int
    sets: Ints  # (sets, k) column numbers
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
    rows = _affordable(_read_rows(sweep, setting_ids, positions, k))
    if not rows:
        return []
    pieces = _pieces(rows, sweep.summary.sweep.n_features)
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
) -> Iterator[_RowLists]:
    """The lists of a sample of the rows, in a fixed random order so that any first few are a fair sample."""
    series = [sweep.summary.series[key][:MOST_SEEDS] for key in setting_ids]
    affordable = max(_MOST_LISTS // sum(map(len, series)), _FEWEST_ROWS)
    sample = at_most(positions, min(affordable, _MOST_ROWS))
    read = list(read_lists(sweep.database, series, sample, k))
    features = np.sort(np.stack([lists.features for lists in read]), axis=1)  # (settings, k, seeds, rows)
    usable = np.stack([lists.usable & (lists.lengths > 0) for lists in read])  # (settings, seeds, rows)
    for place in random.Random(0).sample(range(len(sample)), len(sample)):
        settings, seeds = np.nonzero(usable[:, :, place])
        if len(settings):
            sets, set_of = np.unique(features[settings, :, seeds, place], axis=0, return_inverse=True)
            yield _RowLists(sample[place], sets.astype(np.int64), set_of.ravel(), settings)


def _affordable(rows: Iterator[_RowLists]) -> list[_RowLists]:
    """As many of the first rows as can be scored with a limited number of samples, in order of position."""
    chosen, n_samples = [], 0
    for row in rows:
        chosen.append(row)
        n_samples += row.n_samples
        if len(chosen) >= _FEWEST_ROWS and n_samples > _MOST_SAMPLES:
            break
    return sorted(chosen, key=lambda row: row.position)


def _pieces(rows: Sequence[_RowLists], n_features: int) -> Iterator[list[_RowLists]]:
    """Cut the rows into pieces that take about one call of the model each."""
    piece: list[_RowLists] = []
    n_samples = 0
    for row in rows:
        if piece and (n_samples + row.n_samples) * n_features > VALUES_AT_ONCE:
            yield piece
            piece, n_samples = [], 0
        piece.append(row)
        n_samples += row.n_samples
    yield piece


def _trials(problem: Problem, piece: Sequence[_RowLists]) -> list[RowTrial]:
    """A row's donors and random features depend on its row_id alone, so every slice gives it one effect."""
    train, rows = problem.dataset.train, problem.rows
    trials = []
    for row in piece:
        at = row.position
        generator = np.random.default_rng(problem.dataset.row_ids[at])
        donors = train[generator.choice(len(train), DONORS, replace=len(train) < DONORS)]
        trials.append(
            RowTrial(rows.values[at], rows.labels[at], rows.outputs[at], donors, row.sets, generator)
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
