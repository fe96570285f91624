"""Sizing batches so that each takes about a second, whatever the model and the engine."""

from collections.abc import Hashable

from limesweep.methods import shared_by
from limesweep.records import Batch
from limesweep.settings import Setting

_TARGET_SECONDS = 1.0
_MOST_JOBS = 10_000
_MOST_WEIGHTS = 1_000_000


class BatchSizer:
    """Learns from each batch how many jobs of its kind take about a second.

    Args:
        n_features: The number of features, which limits how many results a batch may hold.
        settings_share_work: Whether a stream's settings cost little more together than one does alone.
    """

    def __init__(self, n_features: int, *, settings_share_work: bool) -> None:
        self._most_jobs = min(_MOST_JOBS, _MOST_WEIGHTS // n_features)
        self._settings_share_work = settings_share_work
        self._jobs: dict[Hashable, int] = {}

    def shape(self, setting: Setting, waiting_settings: int) -> tuple[int, int]:
        """How many settings and rows to take from a stream on which `waiting_settings` like `setting` wait.

        The first batch of its kind is the smallest possible.
        """
        jobs = self._jobs.get(shared_by(setting), 1)
        settings = waiting_settings if self._settings_share_work else min(waiting_settings, jobs)
        return settings, max(jobs // settings, 1)

    def learn(self, batch: Batch, seconds: float, shared_seconds: float) -> None:
        """Size the next batches like this one by the time that it took.

        Args:
            batch: A batch that was computed.
            seconds: The time that it took in all.
            shared_seconds: The part of that time which does not grow with its number of jobs.
        """
        # Where the shared predictions are slow, a batch should last long enough to be worth them.
        wanted_seconds = max(_TARGET_SECONDS, shared_seconds)
        affordable = wanted_seconds * batch.size / max(seconds - shared_seconds, 1e-6)
        self._jobs[shared_by(batch.settings[0])] = max(1, min(int(affordable), self._most_jobs))
