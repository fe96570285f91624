"""Explaining a sample of rows again under each source and draw, and storing the lists as they come."""

import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limesweep.analysis.robustness import N_DRAWS
from limesweep.forking import Lock
from limesweep.measurements.measured_sweep import MeasuredSweep
from limesweep.measurements.robustness import draws
from limesweep.measurements.robustness.refitting import Refitter
from limesweep.methods import shared_by
from limesweep.methods.protocol import Rows
from limesweep.models.cloning import RefitError
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.problem import Problem
from limesweep.problem.rows import predict_rows
from limesweep.records import Batch, Floats, Outcome
from limesweep.running.progress import Show
from limesweep.running.screening import RowScreen, despite_deaths
from limesweep.running.workers.protocol import Worker
from limesweep.settings import Setting
from limesweep.store.robustness import (
    BACKGROUND,
    NUDGE,
    SEED,
    Draw,
    DrawnList,
    count_drawn_lists,
    write_drawn_lists,
)

_BATCH_ROWS = 25
_SECONDS_BETWEEN_WRITES = 1


class _Changed(NamedTuple):
    """A problem whose rows from position `first` on are the sample's, with one thing changed."""

    problem: Problem
    first: int


class DrawExplainer:
    """Computes the lists that a measurement lacks, on all of a sweep's workers.

    A draw's seed is its number under every source, so the lists of `seed` are those with which the other
    sources' are compared. Each row starts from the seed, and keeps the class that the sweep explains for it.

    Args:
        sweep: The sweep, with its model.
        settings: The settings to explain under, by id.
        samples: For each of those ids, the positions to explain. Each sample is the start of the longest.
        nudge: The size of a nudge, in standard deviations.
        refitter: Trains clones of the model, if `refit` is to be measured.

    Attributes:
        errors: Why some explanations failed. They are not stored, and so are tried again the next time.
    """

    def __init__(
        self,
        sweep: MeasuredSweep,
        settings: Mapping[int, Setting],
        samples: Mapping[int, list[int]],
        nudge: float,
        refitter: Refitter | None,
    ) -> None:
        self.errors: set[str] = set()
        self._sweep, self._settings, self._positions = sweep, settings, max(samples.values(), key=len)
        self._n_rows = {key: len(sample) for key, sample in samples.items()}
        self._nudge, self._refitter = nudge, refitter
        self._problem = replace(sweep.problem, settings=tuple(settings.values()))
        self._values = self._problem.rows.values[self._positions]
        self._with_nudges = self._nudged_problem()
        self._stopped, self._counting = threading.Event(), Lock()
        self._n_done = 0

    def explain(self, sources: Sequence[str], show: Show) -> None:
        """Store the lists that are lacking under these `sources`, and `show` how far that has come."""
        wanted = [Draw.of(source, self._nudge, n) for source in sources for n in range(1, N_DRAWS + 1)]
        lacking = self._lacking(wanted)
        total = sum(self._n_rows[key] for keys in lacking.values() for key in keys)

        def explain_draw(worker: Worker, draw: Draw) -> None:
            for count in self._explain_draw(worker, draw, lacking[draw]):
                with self._counting:
                    self._n_done += count
                    show(self._n_done, 0, total)

        try:
            self._sweep.share("robustness", lacking, explain_draw)
        finally:
            self._stopped.set()  # the threads outlive a Ctrl-C

    def _lacking(self, wanted: list[Draw]) -> dict[Draw, list[int]]:
        """The ids of the settings that lack a list, for each draw in which any does."""
        database, sweep_id = self._sweep.database, self._sweep.summary.sweep.id
        sizes = set(self._n_rows.values())
        stored = {size: database.read(count_drawn_lists, sweep_id, self._positions[:size]) for size in sizes}
        lacking = {
            draw: [key for key, size in self._n_rows.items() if stored[size][key, draw] < size]
            for draw in wanted
        }
        return {draw: keys for draw, keys in lacking.items() if keys}

    def _explain_draw(self, worker: Worker, draw: Draw, setting_ids: list[int]) -> Iterator[int]:
        """Explain a batch at a time, and yield the number of its jobs."""
        try:
            problem, first = self._changed(worker, draw)
        except RefitError as error:  # these rows alone may be the cause, so the other draws go on
            self.errors.add(str(error))
            yield sum(self._n_rows[key] for key in setting_ids)
            return
        before = self._problem.own_outputs[self._positions]
        changes = np.zeros(len(before))
        if draw.source not in (SEED, BACKGROUND):
            changes = abs(problem.own_outputs[first : first + len(before)] - before)
        unwritten: list[DrawnList] = []
        written_at = time.monotonic()
        for keys in self._sharing_samples(setting_ids):
            n_rows = self._n_rows[keys[0]]
            for start in range(0, n_rows, _BATCH_ROWS):
                if self._stopped.is_set():
                    return
                rows = range(first + start, first + min(start + _BATCH_ROWS, n_rows))
                batch = Batch(tuple(self._settings[key] for key in keys), draw.number, rows)
                outcome = despite_deaths(worker.call, problem, Evaluator.explain, batch)
                self.errors.update(error for errors in outcome.errors for error in errors.values())
                unwritten += self._lists(outcome, keys, first, changes)
                if time.monotonic() > written_at + _SECONDS_BETWEEN_WRITES:
                    self._sweep.store(write_drawn_lists, draw, unwritten)
                    unwritten, written_at = [], time.monotonic()
                yield batch.size
        self._sweep.store(write_drawn_lists, draw, unwritten)

    def _sharing_samples(self, setting_ids: list[int]) -> list[list[int]]:
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for key in setting_ids:
            groups[shared_by(self._settings[key]), self._n_rows[key]].append(key)
        return list(groups.values())

    def _lists(self, outcome: Outcome, keys: list[int], first: int, changes: Floats) -> Iterator[DrawnList]:
        for key, lists in zip(keys, outcome.explanations, strict=True):
            parts = (lists.positions - first, lists.quality, lists.features, lists.lengths)
            for place, quality, features, length in zip(*(part.tolist() for part in parts), strict=True):
                change = float(changes[place])
                yield DrawnList(key, self._positions[place], quality, features[:length], change)

    def _changed(self, worker: Worker, draw: Draw) -> _Changed:
        if draw.source in (SEED, NUDGE):
            return _Changed(self._with_nudges, draw.number * len(self._values) if draw.source == NUDGE else 0)
        places = draws.redrawn_places(self._problem.prepared, draw.number)
        prepared = draws.redrawn(self._problem.prepared, places, draw.number)
        if draw.source != BACKGROUND:
            assert self._refitter is not None
            prepared = self._refitter.refit(worker, prepared, places)
        return _Changed(self._problem_of(worker, prepared, self._values), 0)

    def _nudged_problem(self) -> Problem:
        """The rows, and then each draw's nudged ones. As one problem, their methods are prepared once."""
        nudged = draws.nudged(self._problem.dataset, self._positions, self._nudge, N_DRAWS)
        values = np.vstack([self._values, *nudged])
        return self._problem_of(self._sweep.workers[0], self._problem.prepared, values)

    def _problem_of(self, worker: Worker, prepared: PreparedModel, values: Floats) -> Problem:
        """A problem for `values`, which are one or more versions of the sample's rows."""
        labels = np.resize(self._problem.rows.labels[self._positions], len(values))
        predict, n_classes = RowScreen(prepared, worker).predict, len(prepared.model.classes)
        as_given = predict_rows(lambda rows: predict(rows, as_given=True), values, n_classes)
        rows = Rows("per_row", values, labels, as_given.of_labels(labels), as_given.errors)
        if prepared.model.form.real_dtypes:
            rows = predict_rows(predict, values, n_classes).in_place_of(rows)
        return replace(self._problem, prepared=prepared, outputs=as_given, rows=rows)
