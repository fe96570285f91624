"""How long a lease lasts, and how to tell sooner that its holder is dead."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from limesweep.errors import InputError


def lease_seconds() -> float:
    """How long a run keeps its jobs without a heartbeat. LIMESWEEP_LEASE_SECONDS can change that."""
    text = os.environ.get("LIMESWEEP_LEASE_SECONDS", "30")
    with suppress(ValueError):
        if 1 <= float(text) <= 86400:
            return float(text)
    raise InputError(f"LIMESWEEP_LEASE_SECONDS must be a number from 1 to 86400, not {text!r}")


def this_machine() -> str:
    """A text that is equal for processes that see each other's ids, as containers of one name may not."""
    marks = [socket.gethostname()]
    with suppress(OSError):
        marks += [
            Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return " ".join(marks)


def is_running(pid: int, started: float) -> bool:
    """Whether the process with the id `pid`, which began at the time `started`, is still alive."""
    try:
        process = psutil.Process(pid)
        # The id may have been given to another process since.
        return abs(process.create_time() - started) < 2 and bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
