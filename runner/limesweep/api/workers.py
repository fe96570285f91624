"""The workers that a user's options ask for."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import get_args

from limesweep.errors import InputError
from limesweep.running.workers.pool import open_workers
from limesweep.running.workers.protocol import Worker
from limesweep.settings import EngineName


def start_workers(
    jobs: int | None, engine: EngineName, scheduler: str | None
) -> AbstractContextManager[Sequence[Worker]]:
    """Check a user's options, and open the workers that they ask for.

    Args:
        jobs: The number of workers.
        engine: Who is to compute the explanations.
        scheduler: The address of a Dask cluster.
    """
    if engine not in get_args(EngineName):
        raise InputError(f"engine must be 'fast' or 'lime', not {engine!r}")
    return open_workers(jobs, scheduler)
