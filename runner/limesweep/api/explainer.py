"""Explaining new rows in this process, with no database."""

import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from limesweep.data.dataset import Dataset
from limesweep.data.objects import with_rows
from limesweep.errors import InputError, LimesweepError, warn
from limesweep.methods import EXPLAINER_METHOD
from limesweep.models.muting import muted
from limesweep.models.user_code import pickle_with_code
from limesweep.problem.audit import settings_for_stock_lime
from limesweep.problem.evaluator import engine_part
from limesweep.problem.problem import Problem
from limesweep.problem.reasons import Entries, Texts, Vocabulary
from limesweep.problem.request import request_from_objects
from limesweep.records import Batch, Quality
from limesweep.report.progress import showing_progress
from limesweep.settings import Discretizer, EngineName, Setting, Task
from limesweep.spec.limits import MAX_FEATURES, MAX_SEED

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_BATCH_ROWS = 256
_BATCHES_AT_ONCE = 16
_QUIET_SECONDS = 2  # a call that is served quickly prints nothing
_DOUBTS = {
    Quality.STARVED: "are starved: the kernel is so narrow that all samples together weigh less than the row",
    Quality.EMPTY: "are empty: every weight is zero, so their order means nothing",
}


class Explainer:
    """Explains new rows under one setting and seed, exactly as a `per_row` sweep does.

    The keywords are `run`'s about the model and the data, and one value for any key of a grid. The default
    `method` is "converged". An explainer can be pickled, and used from several threads.
    """

    setting: Setting
    seed: int

    def __init__(
        self,
        model: Any,
        X_train: "pd.DataFrame | ArrayLike",
        *,
        seed: int = 1,
        task: Task | None = None,
        label: object = None,
        categorical: Iterable[str | int] | None = None,
        one_hot: Mapping[str, Iterable[str]] | None = None,
        feature_names: Iterable[str] | None = None,
        y_train: "ArrayLike | None" = None,
        options: Mapping[str, Any] | None = None,
        **setting: Any,
    ) -> None:
        if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
            raise InputError(f"seed should be a whole number from 0 to {MAX_SEED}, not {seed!r}.")
        own = {"options": {name: [value] for name, value in options.items()}} if options else {}
        request = request_from_objects(
            model,
            X_train,
            None,
            name="explainer",
            grid={"method": EXPLAINER_METHOD, **setting, **own},
            seeds=1,
            task=task,
            label=label,
            categorical=categorical,
            one_hot=one_hot,
            feature_names=feature_names,
            y_train=y_train,
        )
        if len(request.plan.settings) > 1:
            raise InputError("An Explainer takes one value for each key. To compare several, use `run`.")
        self._prepare(request.new_problem(), request.plan.settings[0], int(seed))

    @classmethod
    def _of(cls, problem: Problem, setting: Setting, seed: int) -> Self:
        explainer = cls.__new__(cls)
        explainer._prepare(problem, setting, seed)
        return explainer

    def explain(
        self, rows: Any, k: int | None = None, jobs: int = 1, *, progress: bool = True
    ) -> pd.DataFrame:
        """A line for each of the first `k` entries of each row's list, or for all of them.

        `rows` is a DataFrame, an array or one row. `jobs` is the number of threads, or -1 for all cores.
        """
        if k is not None and (not isinstance(k, Integral) or k < 1):
            raise InputError(f"k should be a whole number of 1 or more, not {k!r}.")
        dataset = with_rows(self._problem.dataset, rows)
        keys, vocabulary = Texts(dataset.row_keys), self._vocabulary.for_columns(dataset.columns)
        n_rows = len(dataset.rows)
        longest = min(k or MAX_FEATURES, self.setting.longest_list(len(dataset.columns)))
        # Each part of the rows is let go as soon as it has served, since together they outweigh the table.
        dataset = replace(dataset, row_ids=(), row_keys=[], targets=[], target_numbers=[])
        entries = Entries.joined(
            self._entries(dataset, vocabulary, k, jobs, progress), n_rows, n_rows * longest
        )
        del dataset
        return vocabulary.table(entries, keys)

    def _tables(self, dataset: Dataset, k: int | None, jobs: int) -> Iterator[pd.DataFrame]:
        """The same, a part at a time."""
        keys, vocabulary = Texts(dataset.row_keys), self._vocabulary.for_columns(dataset.columns)
        parts = self._entries(dataset, vocabulary, k, jobs, progress=True)
        return (vocabulary.table(part, keys) for part in parts)

    def _prepare(self, problem: Problem, setting: Setting, seed: int) -> None:
        problem.seeding = "per_row"
        problem.prepare([setting])
        self._problem, self.setting, self.seed = problem, setting, seed

        def trial(batch: Batch) -> list[dict[int, str]]:
            with muted():
                return problem.evaluator.audit(batch, problem.explain(batch).explanations)

        differs = settings_for_stock_lime([setting], seed, problem.rows.first_positions(), trial)
        self._engine: EngineName = "lime" if differs else "fast"
        problem.evaluator.get_ready([engine_part(setting, self._engine)])
        statistics = problem.statistics
        name: Discretizer = setting.get("discretizer") or "none"
        binning = ([], None) if name == "none" else (statistics.bins(name), statistics.distribution(name))
        self._vocabulary = Vocabulary(problem.dataset.columns, problem.model.classes, *binning)

    def _entries(
        self, dataset: Dataset, vocabulary: Vocabulary, k: int | None, jobs: int, progress: bool
    ) -> Iterator[Entries]:
        """In order of the rows, and at least one part."""
        if not isinstance(jobs, Integral) or not (jobs == -1 or jobs >= 1):
            raise InputError(f"jobs should be 1 or more, or -1 for all cores, not {jobs!r}.")
        problem = self._problem.with_rows(dataset)
        everything, threads = range(len(problem.rows.values)), (os.cpu_count() or 1) if jobs == -1 else jobs
        size = min(_BATCH_ROWS, -(-len(everything) // threads)) or 1
        batches = [everything[start : start + size] for start in everything[::size]] or [everything]
        qualities = np.zeros(len(everything), np.int8)

        def explain(positions: range) -> Entries:
            outcome = problem.explain(Batch((self.setting,), self.seed, positions), self._engine)
            [lists], [errors] = outcome.explanations, outcome.errors
            if errors:
                raise LimesweepError(f"row_id {min(errors)} cannot be explained: {errors[min(errors)]}")
            qualities[positions.start : positions.stop] = lists.quality
            return vocabulary.entries(lists, problem.rows, k)

        if len(batches) == 1:
            yield explain(batches[0])
        else:
            with ExitStack() as stack:
                pool = ThreadPoolExecutor(threads)
                stack.callback(pool.shutdown, wait=False, cancel_futures=True)
                show = stack.enter_context(showing_progress("explain", progress, "rows", _QUIET_SECONDS))
                for first in range(0, len(batches), _BATCHES_AT_ONCE):
                    group, parts = batches[first : first + _BATCHES_AT_ONCE], []
                    for positions, part in zip(
                        group, (pool.map if threads > 1 else map)(explain, group), strict=True
                    ):
                        parts.append(part)
                        show(positions.stop, 0, len(everything))
                    n_entries = sum(len(part.ranks) for part in parts)
                    yield Entries.joined(iter(parts), sum(map(len, group)), n_entries)
        for quality, doubt in _DOUBTS.items() if qualities.any() else ():
            if len(found := np.flatnonzero(qualities == quality)):
                warn(f"The explanations of {len(found):,} rows, first row_id {found[0]}, {doubt}.")

    def __getstate__(self) -> bytes:
        """With the code of a model or method that is not installed, and without the training rows."""
        return pickle_with_code(
            vars(self) | {"_problem": self._problem.without_data(engine_part(self.setting, self._engine))}
        )

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __repr__(self) -> str:
        return f"Explainer({self._problem.model.name}, {self.setting}, seed={self.seed})"
