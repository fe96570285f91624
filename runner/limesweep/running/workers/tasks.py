"""The functions that run in a worker process. Importing this file loads nothing heavy."""

import ctypes
import math
import os
import signal
import sys
import threading
import time
from typing import Any

_PR_SET_PDEATHSIG = 1
_local = threading.local()  # a Dask worker runs tasks on several threads


class MissingPartError(Exception):
    """The worker has not been sent this part yet."""


def run_task(key: str, sent: dict[str, bytes] | None, method: str, *arguments: Any) -> Any:
    """Call a method of the evaluator for `key`. `sent` adds to its parts, and is None on Dask.

    The reply may be a MissingPartError, and the call must then be repeated with that part.
    """
    from limesweep.problem.evaluator import Evaluator, unpack

    if getattr(_local, "key", None) != key:
        _local.key, _local.parts = key, {}
        _local.bench = Evaluator(lambda name: unpack(name, _packed(name)))
    _local.on_dask = sent is None
    _local.parts.update(sent or {})
    try:
        return getattr(_local.bench, method)(*arguments)
    except MissingPartError as missing:
        return missing  # a request, which Dask would log as a failure if it were raised


def plugin_name(key: str, part: str) -> str:
    return f"limesweep-{key}-{part}"


def _packed(name: str) -> bytes:
    if _local.on_dask:
        from distributed import get_worker

        if plugin := get_worker().plugins.get(plugin_name(_local.key, name)):
            return bytes(plugin.packed)
    elif name in _local.parts:
        return bytes(_local.parts.pop(name))
    raise MissingPartError(name)


def start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and don't outlive it."""
    from joblib.externals.loky import process_executor

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky would take a large model for a leak, and replace the process each time that it had loaded it.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    if sys.platform == "linux":  # the thread below cannot run while a model's C code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    os.dup2(2, 1)  # whatever a model prints must not land among the command's results
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def warm_up() -> None:
    """Load numba while the parent is busy with its own imports."""
    import gc

    gc.disable()
    from limesweep.methods.lime.fast import load_kernels

    load_kernels()
    gc.freeze()
    gc.enable()


def _exit_after(parent: int) -> None:
    import psutil

    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    finally:
        os._exit(1)
