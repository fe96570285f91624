"""Holding the fast engine to stock lime: before a run's first batch, and on stored results."""

import random
import warnings
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from limesweep.errors import InputError, LimesweepWarning
from limesweep.records import Batch, Outcome, Record
from limesweep.running.screening import despite_deaths
from limesweep.running.subject import Subject
from limesweep.running.workers.pool import WorkerDiedError
from limesweep.settings import LIME_KEYS, Draw, Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import done_job
from limesweep.store.queue.status import series_progress
from limesweep.store.sweeps import StoredSweep

_CHECK_ALL_UP_TO = 32


def settings_that_differ(subject: Subject, settings: list[Setting], seed: int) -> set[Setting]:
    """The settings for which the fast engine's first rows are not stock lime's, each with a warning."""
    sample = settings if len(settings) <= _CHECK_ALL_UP_TO else _representatives(settings)
    differences = _differences(subject, sample, seed)
    if differences and len(sample) < len(settings):
        differences = _differences(subject, settings, seed)
    for setting, difference in differences.items():
        message = (
            f"{setting}: the fast engine differs from stock lime ({difference}), so stock lime computes it"
        )
        warnings.warn(message, LimesweepWarning, stacklevel=1)
    return set(differences)


def _representatives(settings: list[Setting]) -> list[Setting]:
    """Every draw, every method and metric under each discretizer, and both ends of each numeric option."""
    chosen = {setting.draw: setting for setting in settings}.values()
    by_method = {(each.discretizer, each.selection, each.distance_metric): each for each in settings}.values()
    ends = [end(settings, key=lambda each: getattr(each, key)) for key in LIME_KEYS for end in (min, max)]
    return list(dict.fromkeys([*chosen, *by_method, *ends]))


def _differences(subject: Subject, settings: Iterable[Setting], seed: int) -> dict[Setting, str]:
    rows = subject.rows
    first = next(position for position in range(len(rows.values)) if position not in rows.errors)
    # A second row shows whether a sequential stream moves on as lime's does.
    positions = range(first, min(first + (2 if rows.seeding == "sequential" else 1), len(rows.values)))
    by_draw: dict[Draw, list[Setting]] = defaultdict(list)
    for setting in settings:
        by_draw[setting.draw].append(setting)
    differences: dict[Setting, str] = {}
    for group in by_draw.values():
        batch = Batch(tuple(group), seed, positions)
        try:
            outcome: Outcome = despite_deaths(subject.worker.call, subject, "explain", batch, "fast")
        except WorkerDiedError:
            continue  # the model crashes on these samples under either engine, and their jobs will say so
        found = subject.audit(batch, outcome.explanations)
        differences |= {setting: each[min(each)] for setting, each in zip(group, found, strict=True) if each}
    return differences


@dataclass(frozen=True)
class Verification:
    checked: int
    differences: list[Record]  # setting_id, seed, row_id, difference

    def __bool__(self) -> bool:
        return not self.differences


def verify(database: Database, sweep: StoredSweep, subject: Subject, count: int) -> Verification:
    """Recompute stored explanations, drawn evenly from across the settings and seeds."""
    series = [each for each in database.read(series_progress, sweep.id) if each.done]
    if not series:
        raise InputError(f"sweep {sweep.name!r} has no explanations to verify yet")
    settings = database.read(sweeps.read_settings, sweep.id)
    subject.prepare(settings.values())
    starts = [0, *accumulate(each.done for each in series)]
    count = min(count, starts[-1])
    differences = []
    for low, high in pairwise(starts[-1] * stratum // count for stratum in range(count + 1)):
        job = random.randrange(low, high)
        number = bisect_right(starts, job) - 1
        chosen = series[number]
        batch, stored = database.read(done_job, chosen, settings[chosen.setting_id], job - starts[number])
        position = batch.positions.start
        [found] = subject.audit(batch, [stored])
        if found:
            job_key = {
                "setting_id": chosen.setting_id,
                "seed": chosen.seed,
                "row_id": int(subject.dataset.row_ids[position]),
            }
            differences.append({**job_key, "difference": found[position]})
    return Verification(count, differences)
