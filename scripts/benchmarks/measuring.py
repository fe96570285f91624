"""Timing a whole command."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

Rows = Iterator[list[str]]  # of a table


class Effort(NamedTuple):
    runs: int  # of each command that is compared with something. The median counts
    stock_seconds: float  # for which stock lime is timed


THOROUGH, QUICK = Effort(3, 6), Effort(1, 2.5)


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int  # of its largest process, if asked for

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, largest process {self.peak_bytes / 2**20:.0f} MiB"


def limesweep(*arguments: Any, **options: Any) -> Measurement:
    return python("-m", "limesweep", *arguments, **options)


def python(*arguments: Any, memory: bool = False, statuses: tuple[int, ...] = (0,)) -> Measurement:
    peak = 0

    def watch() -> None:
        nonlocal peak
        while process.returncode is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, *(each.memory_info().rss for each in (process, *process.children(recursive=True)))
                )
            time.sleep(0.1)

    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
        )
        if memory:
            threading.Thread(target=watch, daemon=True).start()
        status = process.wait()
        seconds = time.perf_counter() - started
        errors.seek(0)
        text = errors.read()
    # Falling back to stock lime would be right, but not what is being timed.
    if status not in statuses or "differs from stock lime" in text or "Traceback" in text:
        raise SystemExit(f"{arguments} ended with status {status}:\n{text}")
    return Measurement(seconds, peak)
