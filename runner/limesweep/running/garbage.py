"""Freeing the models and data of sweeps that are done with."""

import gc
import time

_SHARE_OF_TIME = 0.03


class CycleCollector:
    """Collects reference cycles now and then.

    A problem and its evaluator refer to each other. Python collects by the number of objects, and so would
    leave hundreds of them, with their large arrays, in memory.
    """

    def __init__(self) -> None:
        self._next_time = time.monotonic() + 2

    def collect_if_due(self) -> None:
        """Collect, unless that has lately had its share of the time."""
        started = time.monotonic()
        if started >= self._next_time:
            cost = time.thread_time()
            gc.collect()
            self._next_time = started + (time.thread_time() - cost) / _SHARE_OF_TIME
