"""Explaining new rows in this process, with no database."""

import inspect
import math
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limesweep.data.dataset import Dataset, input_columns
from limesweep.data.objects import as_rows, check_keys, index_keys, with_rows
from limesweep.errors import InputError, LimesweepError, warn
from limesweep.methods import GRID_KEYS, explainer_method, method_of
from limesweep.models.muting import muted
from limesweep.models.user_code import pickle_with_code
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.problem import Problem
from limesweep.problem.reasons import Entries, Texts, Vocabulary
from limesweep.problem.request import request_from_objects
from limesweep.problem.serving import ServedModel
from limesweep.records import Batch, Quality
from limesweep.running.progress import showing_progress
from limesweep.settings import Discretizer, Setting, Task
from limesweep.spec.complaints import in_python_terms, refuse_unknown_keywords
from limesweep.spec.limits import MAX_FEATURES, MAX_SEED

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_BATCH_ROWS = 256  # at first. A quick method gets more, up to what it explains in a second
_PART_ROWS = 4096
_QUIET_SECONDS = 2  # a call that is served quickly prints nothing
_DOUBTS = {
    Quality.STARVED: "are starved: the kernel is so narrow that all samples together weigh less than the row",
    Quality.EMPTY: "are empty: every weight is zero, so their order means nothing",
}


class Explainer:
    """Explains new rows under one setting and seed, exactly as a `per_row` sweep does.

    An explainer can be pickled, and used from several threads. For boosted trees and linear classifiers, the
    default weights explain the log-odds. Where probabilities are near 0 or 1, other features may move those
    most: `scale="output"` explains the probability itself.

    Args:
        model: A fitted estimator, or a function from a table to outputs.
        X_train: The training rows.
        seed: The method's seed.
        task: "classification" or "regression", if the model doesn't show which.
        label: The class to explain. By default it is the second of two, or each row's likeliest.
        categorical: The columns of numbers that are categories, by name or position.
        one_hot: For each category that is spelt as 0/1 columns, its name and those columns.
        background: The rows with which `shapley` compares a row. By default, `X_train`.
        groups: For each feature that is made of several columns, its name and those columns.
        feature_names: The names of an array's columns.
        y_train: The training rows' target, to name numbered classes and for the entropy discretizer.
        options: The keyword arguments of your own method.
        setting: One value for any key of a grid. The default `method` is "shapley", or "converged" if a
            key is given that only LIME has.

    Attributes:
        setting: The setting that is used.
        seed: The seed that is used.
        empty_dataset: The model's columns with no rows, into which the rows to explain are encoded.
    """

    setting: Setting
    seed: int
    empty_dataset: Dataset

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
        background: "pd.DataFrame | ArrayLike | os.PathLike[str] | None" = None,
        groups: Mapping[str, Iterable[str | int]] | None = None,
        feature_names: Iterable[str] | None = None,
        y_train: "ArrayLike | None" = None,
        options: Mapping[str, Any] | None = None,
        **setting: Any,
    ) -> None:
        if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
            raise InputError(f"seed should be a whole number from 0 to {MAX_SEED}, not {seed!r}.")
        keywords = [*inspect.signature(Explainer).parameters, *GRID_KEYS]
        grid = {"method": explainer_method(setting), **setting}
        if options:
            grid["options"] = {name: [value] for name, value in options.items()}
        with in_python_terms(keywords):
            refuse_unknown_keywords(setting, keywords)
            request = request_from_objects(
                model,
                X_train,
                None,
                name="explainer",
                grid=grid,
                seeds=1,
                task=task,
                label=label,
                categorical=categorical,
                one_hot=one_hot,
                background=background,
                groups=groups,
                feature_names=feature_names,
                y_train=y_train,
            )
            if len(request.plan.settings) > 1:
                raise InputError("An Explainer takes one value for each key. To compare several, use `run`.")
            prepared = PreparedModel.of(request.build_model(), request.dataset)
            problem = request.new_problem(prepared, prepared.in_this_process.predict)
            self._prepare(problem, request.plan.settings[0], int(seed))

    def explain(
        self, rows: Any, k: int | None = None, jobs: int = 1, *, progress: bool = True
    ) -> pd.DataFrame:
        """A table with a line for each of each row's reasons.

        Args:
            rows: A DataFrame, an array or one row.
            k: How many reasons to keep for each row. By default all are kept.
            jobs: The number of threads, or -1 for all cores.
            progress: Whether a call that takes over two seconds shows its progress.
        """
        _check_k(k)
        dataset, keys = self._encoded(rows)
        vocabulary = self._vocabulary.for_columns(dataset.columns)
        n_rows = len(dataset.rows)
        longest = min(k or MAX_FEATURES, self.setting.longest_list(len(vocabulary.features.names)))
        # Each part of the rows is let go as soon as it has served, since together they outweigh the table.
        parts = self._entries(dataset, vocabulary, k, jobs, progress)
        entries = Entries.joined(parts, n_rows, n_rows * longest)
        del dataset, parts
        return vocabulary.table(entries, keys)

    def explain_in_parts(self, rows: Any, k: int | None = None, jobs: int = 1) -> Iterator[pd.DataFrame]:
        """The table of `explain`, some thousand rows at a time, so that it need never be held whole.

        Args:
            rows: A DataFrame or an array, or a file's rows that are already encoded into `empty_dataset`.
            k: How many reasons to keep for each row, or None for all.
            jobs: The number of threads, or -1 for all cores.
        """
        _check_k(k)
        dataset, keys = self._encoded(rows)
        vocabulary = self._vocabulary.for_columns(dataset.columns)
        for part in self._entries(dataset, vocabulary, k, jobs, progress=True):
            yield vocabulary.table(part, keys)

    def _prepare(self, problem: Problem, setting: Setting, seed: int) -> None:
        problem = problem.with_settings([setting], problem.prepared.in_this_process.predict)
        dataset = problem.dataset
        self.setting, self.seed = setting, seed
        self.empty_dataset = replace(
            _without_row_details(dataset),
            train=dataset.train[:0].copy(),
            train_classes=None,
            target_values=None,
            background=None,
            rows=dataset.rows[:0].copy(),
        )
        self._served = ServedModel.of(problem, setting, seed)
        self._vocabulary = _vocabulary(problem.prepared, setting)

    def _encoded(self, rows: Any) -> tuple[Dataset, Texts | pd.Index]:
        """The encoded rows, and their keys. An index keeps its type, so that the result joins with it."""
        names = [column.name for column in input_columns(self.empty_dataset.columns)]
        check_keys(rows, [*names, *(self.empty_dataset.model_names or ())])
        given, rows = rows, as_rows(rows)
        dataset = rows if isinstance(rows, Dataset) else with_rows(self.empty_dataset, rows, given)
        self._served.check_rows(dataset)
        index = index_keys(rows) if isinstance(rows, pd.DataFrame) else None
        is_text = index is None or index.inferred_type == "string"
        return _without_row_details(dataset), Texts(dataset.row_keys) if is_text else index

    def _entries(
        self, dataset: Dataset, vocabulary: Vocabulary, k: int | None, jobs: int, progress: bool
    ) -> Iterator[Entries]:
        """The rows' entries in order, in at least one part."""
        threads = _count_threads(jobs)
        method, rows, predict, predicted = self._served.inputs(dataset)
        qualities = np.zeros(len(rows.values), np.int8)

        def explain(positions: range) -> Entries:
            with muted():
                outcome = method.explain(Batch((self.setting,), self.seed, positions), rows, predict)
            [lists], [errors] = outcome.explanations, outcome.errors
            if errors:
                raise LimesweepError(f"row_id {min(errors)} cannot be explained: {errors[min(errors)]}")
            qualities[positions.start : positions.stop] = lists.quality
            return vocabulary.entries(lists, predicted, k)

        yield from _in_batches(explain, len(rows.values), threads, progress)
        _warn_of_doubts(qualities)

    def __getstate__(self) -> bytes:
        """The pickle includes the code of a model or a method that is not installed."""
        return pickle_with_code(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __repr__(self) -> str:
        return f"Explainer({self._served.predictor.model.name}, {self.setting}, seed={self.seed})"


def _without_row_details(dataset: Dataset) -> Dataset:
    return replace(dataset, row_ids=(), row_keys=[], targets=[], target_numbers=[], attributes={}, given=None)


def _vocabulary(prepared: PreparedModel, setting: Setting) -> Vocabulary:
    model = prepared.model
    discretizer: Discretizer = setting.get("discretizer") or "none"
    split = method_of(setting).splits_bins
    bins = [] if discretizer == "none" else prepared.statistics.bins(discretizer, split=split)
    return Vocabulary(model.columns, prepared.features, model.classes, setting, bins)


def sweep_explainer(problem: Problem, setting: Setting, seed: int) -> Explainer:
    """An explainer with the model and the data of a sweep's `problem`, under `setting` and `seed`."""
    explainer = Explainer.__new__(Explainer)  # its constructor would wrap and examine the model again
    explainer._prepare(problem, setting, seed)
    return explainer


def _check_k(k: int | None) -> None:
    if k is not None and (not isinstance(k, Integral) or k < 1):
        raise InputError(f"k should be a whole number of 1 or more, not {k!r}.")


def _count_threads(jobs: int) -> int:
    if not isinstance(jobs, Integral) or not (jobs == -1 or jobs >= 1):
        raise InputError(f"jobs should be 1 or more, or -1 for all cores, not {jobs!r}.")
    if jobs == -1:
        return int(joblib.cpu_count())  # which keeps to a container's limit
    return int(jobs)


def _in_batches(
    explain: Callable[[range], Entries], n_rows: int, threads: int, progress: bool
) -> Iterator[Entries]:
    """Explain all rows in order, and give the entries of several batches at a time."""
    everything = range(n_rows)
    size = min(_BATCH_ROWS, math.ceil(n_rows / threads))
    if size == n_rows:
        yield explain(everything)
        return
    part = everything[: min(size * threads, _PART_ROWS)]
    pool = ThreadPoolExecutor(threads)
    try:
        with showing_progress("explain", progress, "rows", _QUIET_SECONDS) as show:
            while part:
                batches = [part[start : start + size] for start in range(0, len(part), size)]
                started, pieces = time.perf_counter(), []
                results = pool.map(explain, batches) if threads > 1 else map(explain, batches)
                for positions, piece in zip(batches, results, strict=True):
                    pieces.append(piece)
                    show(positions.stop, 0, n_rows)
                rows_a_second = len(part) / (time.perf_counter() - started)
                yield Entries.joined(iter(pieces), len(part), sum(len(piece.ranks) for piece in pieces))
                part = everything[part.stop : part.stop + _PART_ROWS]
                size = max(min(size, _BATCH_ROWS), math.ceil(min(rows_a_second, len(part)) / threads))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a model


def _warn_of_doubts(qualities: NDArray[np.int8]) -> None:
    if not qualities.any():
        return
    for quality, doubt in _DOUBTS.items():
        found = np.flatnonzero(qualities == quality)
        if len(found):
            warn(f"The explanations of {len(found):,} rows, first row_id {found[0]}, {doubt}.")
