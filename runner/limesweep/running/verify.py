"""Computing stored explanations again, to see that they are the same."""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from limesweep.errors import InputError
from limesweep.methods import method_of
from limesweep.methods.comparing import Mismatch
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Explanations
from limesweep.running.screening import despite_deaths, prepare
from limesweep.running.workers.pool import on_all_workers
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import done_job
from limesweep.store.queue.status import Series, series_progress
from limesweep.store.sweeps import StoredSweep, read_versions_behind


@dataclass(frozen=True)
class Recomputed:
    """What came of computing stored explanations again.

    Attributes:
        checked: How many explanations were checked.
        differences: The `setting_id`, `seed`, `row_id` and `difference` of each one that differs.
        outdated: How many others are not counted, since a later version of their method has changed them.
    """

    checked: int
    differences: list[dict[str, Any]]
    outdated: int


class _Job(NamedTuple):
    series: Series
    number: int  # among the series' jobs that are done


def recompute(
    database: Database,
    sweep: StoredSweep,
    problem: Problem,
    workers: Sequence[Worker],
    settings: dict[int, Setting],
    count: int,
    most_seeds: int | None = None,
) -> Recomputed:
    """Compute stored explanations again, drawn evenly from across some settings and their seeds.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        problem: Its model and rows.
        workers: They share the work.
        settings: The settings to draw from, by id.
        count: How many explanations to draw.
        most_seeds: Draw from only so many seeds, if that is given.
    """
    series = [
        each for each in database.read(series_progress, sweep.id) if each.done and each.setting_id in settings
    ]
    if not series:
        raise InputError(f"sweep {sweep.name!r} has no explanations to verify yet")
    problem = prepare(problem, settings.values(), workers[0])
    groups = _groups(_draw_jobs(_of_some_seeds(series, most_seeds), count), settings)
    behind = database.read(read_versions_behind, sweep.id)

    def check(worker: Worker, group: list[_Job]) -> Recomputed:
        return _check_jobs(database, problem, worker, settings, behind, group)

    results = on_all_workers(workers, check, groups)
    return Recomputed(
        checked=sum(result.checked for result in results),
        differences=[difference for result in results for difference in result.differences],
        outdated=sum(result.outdated for result in results),
    )


def recomputed_mismatch(
    worker: Worker, problem: Problem, batch: Batch, stored: Explanations
) -> Mismatch | None:
    """How a stored explanation differs from what is computed now, by its method's oracle if it has one.

    Args:
        worker: Computes it.
        problem: The model and the rows.
        batch: The one job.
        stored: Its stored result.
    """
    try:
        return despite_deaths(worker.call, problem, Evaluator.mismatch, batch, stored)
    except WorkerDiedError as death:
        return Mismatch.failure(death)


def _of_some_seeds(series: list[Series], most_seeds: int | None) -> list[Series]:
    seeds = sorted({each.seed for each in series})
    if most_seeds is None or len(seeds) <= most_seeds:
        return series
    chosen = random.sample(seeds, most_seeds)
    return [each for each in series if each.seed in chosen]


def _draw_jobs(series: list[Series], count: int) -> list[_Job]:
    """One job at random from each of `count` equal stretches of all that are done."""
    starts = [0, *accumulate(each.done for each in series)]
    total = starts[-1]
    count = min(count, total)
    jobs = []
    for low, high in pairwise(total * stretch // count for stretch in range(count + 1)):
        drawn = random.randrange(low, high)
        owner = bisect_right(starts, drawn) - 1
        jobs.append(_Job(series[owner], drawn - starts[owner]))
    return jobs


def _groups(jobs: list[_Job], settings: dict[int, Setting]) -> list[list[_Job]]:
    """A stream's jobs go to one worker, which makes their predictions once. An oracle shares nothing."""
    groups: dict[Hashable, list[_Job]] = defaultdict(list)
    for job in jobs:
        has_oracle = method_of(settings[job.series.setting_id]).oracle is not None
        groups[job if has_oracle else job.series.stream_id].append(job)
    return list(groups.values())


def _check_jobs(
    database: Database,
    problem: Problem,
    worker: Worker,
    settings: dict[int, Setting],
    versions_behind: dict[int, int],
    jobs: list[_Job],
) -> Recomputed:
    checked, differences, outdated = 0, [], 0
    for series, number in jobs:
        batch, stored = database.read(done_job, series, settings[series.setting_id], number)
        if batch.positions.stop > len(problem.rows.values):
            continue  # another command has just added that row
        mismatch = recomputed_mismatch(worker, problem, batch, stored)
        behind = versions_behind.get(series.setting_id, 0)
        if mismatch and behind and (mismatch.is_revised or behind != 1):
            outdated += 1
            continue
        checked += 1
        if mismatch:
            row_id = problem.dataset.row_ids[batch.positions.start]
            job = {"setting_id": series.setting_id, "seed": series.seed, "row_id": row_id}
            differences.append({**job, "difference": mismatch.text})
    return Recomputed(checked, differences, outdated)
