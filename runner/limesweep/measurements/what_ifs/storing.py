"""Choosing the rows that get what-ifs, measuring those that have none, and storing them."""

import logging
from collections.abc import Sequence
from math import ceil

import numpy as np

from limesweep.analysis.fair_rows import MOST_ROWS, STEP, fair_sample
from limesweep.errors import LimesweepError
from limesweep.measurements.measured_sweep import MeasuredSweep
from limesweep.measurements.what_ifs import replacing
from limesweep.problem.problem import Problem
from limesweep.records import Ints
from limesweep.running.trust import Permission
from limesweep.running.workers.protocol import Worker
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import read_summary
from limesweep.store.sweeps import StoredSweep, reread
from limesweep.store.validation import WhatIfs, read_floors, write_what_ifs

_ROWS_OF_A_RUN = 200
_MOST_FEATURES = 250  # with more, fewer rows are measured: a row's cost grows as their square
_PIECE_ROWS = 50

_log = logging.getLogger(__name__)


def measure_after_work(
    database: Database,
    sweep: StoredSweep,
    permission: Permission,
    workers: Sequence[Worker],
    problem: Problem | None,
) -> None:
    """Store the what-ifs that a complete sweep lacks. A row is tried once, so this is quick the next time.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        permission: The grounds for loading its model. Without them, nothing is measured.
        workers: The workers that have done its jobs.
        problem: Its model and rows as those workers hold them, if the caller has them.
    """
    sweep = database.read(reread, sweep)
    tried = database.read(read_floors, sweep.id)
    sample = fair_sample(range(sweep.n_rows), _affordable(sweep, _ROWS_OF_A_RUN))
    lacking = [position for position in sample if position not in tried]
    if not lacking:
        return
    summary = database.read(read_summary, sweep.name)
    if problem is not None:
        _measure(MeasuredSweep(database, summary, problem, workers), lacking)
        return
    try:
        measured = MeasuredSweep.load(database, summary, permission, workers)
    except LimesweepError as error:
        _log.info("What-ifs are not measured: %s", error)
    else:
        _measure(measured, lacking)


def measure_what_ifs(sweep: MeasuredSweep, positions: Sequence[int]) -> None:
    """Store what-ifs of `sweep` for a sample of the rows at `positions`, and try those that failed again."""
    stored = sweep.summary.sweep
    floors = sweep.database.read(read_floors, stored.id)
    sample = fair_sample(positions, max(_affordable(stored, MOST_ROWS), STEP))
    _measure(sweep, [position for position in sample if floors.get(position) is None])


def _affordable(sweep: StoredSweep, most: int) -> int:
    return int(most * min(_MOST_FEATURES / sweep.n_features, 1) ** 2)


def _measure(sweep: MeasuredSweep, lacking: list[int]) -> None:
    """Whatever the model does, this raises no error of it: the explanations are good without what-ifs."""
    n_rows = len(sweep.problem.rows.values)  # another command measures the rows that it has added since
    positions = np.array(sorted(position for position in lacking if position < n_rows), np.int64)
    if not len(positions):
        return
    try:
        found = _what_ifs(sweep, positions)
    except LimesweepError as error:
        _log.warning("%s", error)
        unknown = np.full(len(positions), np.nan)
        found = WhatIfs(positions, unknown, unknown[:, None])
    else:
        if n_failed := np.count_nonzero(~found.known):
            _log.warning("The model fails on the what-ifs of %d of %d rows", n_failed, len(positions))
    sweep.store(write_what_ifs, found)


def _what_ifs(sweep: MeasuredSweep, positions: Ints) -> WhatIfs:
    prepared, rows = sweep.problem.prepared, sweep.problem.rows
    background = replacing.background_sample(prepared.background)
    features = replacing.replacements(background, prepared.features.of_column)

    def rows_to_try(piece: Ints) -> replacing.RowsToTry:
        return replacing.RowsToTry(rows.values[piece], rows.labels[piece], features)

    n_pieces = max(ceil(len(positions) / _PIECE_ROWS), min(len(sweep.workers), len(positions)))
    pieces = np.array_split(positions, n_pieces)
    effects = sweep.run("what-ifs", pieces, rows_to_try, replacing.what_ifs_or_nan)
    [floors] = sweep.run("what-ifs", [background], np.asarray, replacing.floors_of_model)
    return WhatIfs(positions, floors[rows.labels[positions]], np.vstack(effects))
