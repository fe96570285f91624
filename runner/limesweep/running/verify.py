"""Checking results: the fast engine before a run's first batch, and stored explanations afterwards."""

import random
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, pairwise
from queue import SimpleQueue
from typing import TypedDict

from limesweep.errors import InputError
from limesweep.methods.lime.audit import audit
from limesweep.problem.audit import FAILS_NOW, settings_for_stock_lime
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Explanations, Outcome
from limesweep.running.screening import GuardedModel, despite_deaths, prepare
from limesweep.running.workers.pool import Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import done_job
from limesweep.store.queue.status import Series, series_progress
from limesweep.store.sweeps import StoredSweep


class Difference(TypedDict):
    setting_id: int
    seed: int
    row_id: int
    difference: str


@dataclass(frozen=True)
class Verification:
    """True if every explanation that was `checked` is the same when computed again."""

    checked: int
    differences: list[Difference]
    only_lime: bool = True  # all were compared with stock lime

    def __bool__(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        oracle = "stock lime's" if self.only_lime else "when computed again (by stock lime, for lime)"
        if self.differences:
            oracle = f"from {oracle}" if self.only_lime else oracle
            return f"{len(self.differences):,} of {self.checked:,} explanations differ {oracle}"
        return f"All {self.checked:,} explanations checked are the same {'as ' * self.only_lime}{oracle}."


def check_fast_engine(
    problem: Problem, worker: Worker, settings: Iterable[Setting], seed: int
) -> set[Setting]:
    """The settings for which its first rows are not stock lime's."""
    rows, predict = problem.rows, GuardedModel(problem, worker).predict

    def trial(batch: Batch) -> list[dict[int, str]]:
        try:
            outcome: Outcome = despite_deaths(worker.call, problem, "explain", batch)
        except WorkerDiedError:  # it would under either engine, as the jobs will say
            return [{} for _ in batch.settings]
        return audit(
            problem.part("stock").explainers,
            batch,
            rows,
            predict,
            outcome.explanations,
            problem.fingerprint.float32,
        )

    return settings_for_stock_lime(settings, seed, rows.first_positions(), trial)


def verify(
    database: Database,
    sweep: StoredSweep,
    problem: Problem,
    workers: Sequence[Worker],
    settings: dict[int, Setting],
    count: int,
    most_seeds: int | None = None,
) -> Verification:
    """Recompute stored explanations, drawn evenly from across these settings and their seeds."""
    series = [
        each for each in database.read(series_progress, sweep.id) if each.done and each.setting_id in settings
    ]
    if not series:
        raise InputError(f"sweep {sweep.name!r} has no explanations to verify yet")
    if most_seeds and len(seeds := sorted({each.seed for each in series})) > most_seeds:
        seeds = random.sample(seeds, most_seeds)
        series = [each for each in series if each.seed in seeds]
    prepare(problem, settings.values(), workers[0])
    starts = [0, *accumulate(each.done for each in series)]
    count = min(count, starts[-1])
    # Stock lime shares nothing. Other methods' jobs go by stream, so that one worker makes its predictions.
    jobs: dict[int, list[tuple[Series, int]]] = {}
    for low, high in pairwise(starts[-1] * stratum // count for stratum in range(count + 1)):
        number = bisect_right(starts, job := random.randrange(low, high)) - 1
        chosen = series[number]
        alone = settings[chosen.setting_id].method == "lime"
        jobs.setdefault(-job - 1 if alone else chosen.stream_id, []).append((chosen, job - starts[number]))

    def recompute(group: list[tuple[Series, int]]) -> list[Difference | None]:
        """An item for each job that was checked."""
        results: list[Difference | None] = []
        worker = idle.get()
        try:
            for chosen, index in group:
                batch, stored = database.read(done_job, chosen, settings[chosen.setting_id], index)
                if batch.positions.stop > len(problem.dataset.rows):
                    continue  # another command has just added that row
                found = recomputed_difference(worker, problem, batch, stored)
                row_id = problem.dataset.row_ids[batch.positions.start]
                results.append(
                    Difference(
                        setting_id=chosen.setting_id, seed=chosen.seed, row_id=row_id, difference=found
                    )
                    if found
                    else None
                )
        finally:
            idle.put(worker)
        return results

    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)
    pool = ThreadPoolExecutor(len(workers))
    try:
        checked = [each for group in pool.map(recompute, jobs.values()) for each in group]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a model
    only_lime = all(setting.method == "lime" for setting in settings.values())
    return Verification(len(checked), list(filter(None, checked)), only_lime)


def recomputed_difference(worker: Worker, problem: Problem, batch: Batch, stored: Explanations) -> str | None:
    try:
        found: str | None = despite_deaths(worker.call, problem, "difference", batch, stored)
    except WorkerDiedError as death:
        return f"{FAILS_NOW}: {death}"
    return found
