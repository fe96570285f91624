"""Compiling every kernel before any sweep needs it."""

from typing import Any

from numba.core.registry import cpu_target

from limesweep.compiling import catalogue
from limesweep.errors import InputError, LimesweepError
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.pool import on_all_workers, open_workers
from limesweep.running.workers.protocol import NoParts, Worker, WorkerDiedError


def compile_all(jobs: int | None) -> tuple[int, str]:
    """Fill the cache, on `jobs` workers. Returns the number of kernels, and their processor's name."""
    entries = catalogue.read("usual") + catalogue.read("others")
    with open_workers(jobs, warm=None) as workers:
        on_all_workers(workers, _compile_in_worker, entries)
    return len(entries), cpu_target.target_context.codegen().magic_tuple()[1]


def _compile_in_worker(worker: Worker, entry: catalogue.Entry) -> None:
    try:
        despite_deaths(worker.call, NoParts(), _compile, entry)
    except WorkerDiedError as death:
        raise LimesweepError(f"Compiling failed, as {death}. Check NUMBA_CPU_NAME, if it is set") from None


def _compile(_nothing: Any, entry: catalogue.Entry) -> None:
    kernel, signature = catalogue.resolve(entry)
    kernel.compile(signature)
    if not kernel.is_cached(signature):
        raise InputError(
            "the compiled code could not be kept. Set NUMBA_CACHE_DIR to a writable folder with room"
        )
