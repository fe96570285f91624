"""Sizing batches so that each takes about a second, whatever the model and the engine."""

from collections.abc import Hashable

from limesweep.methods import shared_by
from limesweep.records import Batch
from limesweep.settings import Setting

TARGET_SECONDS = 1.0
_MOST_JOBS = 10_000
_MOST_WEIGHTS = 1_000_000


class BatchSizer:
    """Learns from each batch how many jobs of its kind take about a second."""

    def __init__(self, n_features: int, *, settings_share_work: bool) -> None:
        self._most_jobs = min(_MOST_JOBS, _MOST_WEIGHTS // n_features)
        self._settings_share_work = settings_share_work
        self._jobs: dict[Hashable, int] = {}

    def shape(self, setting: Setting, waiting_settings: int) -> tuple[int, int]:
        """How many settings and rows to take. The first batch of its kind is the smallest possible."""
        jobs = self._jobs.get(shared_by(setting), 1)
        settings = waiting_settings if self._settings_share_work else min(waiting_settings, jobs)
        return settings, max(jobs // settings, 1)

    def learn(self, batch: Batch, seconds: float, shared_seconds: float) -> None:
        # Where the shared predictions are slow, a batch should last long enough to be worth them.
        affordable = max(TARGET_SECONDS, shared_seconds) * batch.size / max(seconds - shared_seconds, 1e-6)
        self._jobs[shared_by(batch.settings[0])] = max(1, min(int(affordable), self._most_jobs))
