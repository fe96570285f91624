"""The main function of a local worker process."""

import ctypes
import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing import current_process
from multiprocessing.connection import Connection

import psutil

from limesweep.running.workers.calls import answer, log_into_replies
from limesweep.settings import EngineName

_PR_SET_PDEATHSIG = 1


def serve(pipe: Connection, parent: int, *, warm: EngineName | None, show_output: bool) -> None:
    """Answer requests until killed. Leave Ctrl-C to the parent, and don't outlive it.

    Args:
        pipe: Carries the requests and the replies.
        parent: The id of the process that started this one.
        warm: The engine to load before the first request, if any.
        show_output: Whether what a model prints goes to stderr. Otherwise it is dropped.
    """
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if sys.platform == "linux":  # the thread below cannot run while a model's C code holds the GIL
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()
        # What a model prints must not land among the command's results.
        os.dup2(2 if show_output else os.open(os.devnull, os.O_WRONLY), 1)
        # The model may start processes of its own, as it would anywhere else.
        current_process().daemon = False
        if os.environ.get("PYTHONSAFEPATH") == "limesweep":
            del os.environ["PYTHONSAFEPATH"]
        log_into_replies(logging.DEBUG)
        logging.getLogger("limesweep").propagate = False  # a model may have set up logging of its own
        if warm:
            _warm_up(warm)
            _compile_while_idle(pipe)
        while True:
            pipe.send_bytes(answer(pipe.recv_bytes()))
    finally:
        os._exit(1)  # without a traceback, and without waiting for a model's threads


def _warm_up(engine: EngineName) -> None:
    gc.disable()  # imports make many objects and no garbage
    with suppress(Exception):  # the call that needs the engine reports it
        from limesweep.methods import METHODS

        for method in METHODS.values():
            method.warm_up(engine)
    gc.freeze()
    gc.enable()


def _compile_while_idle(pipe: Connection) -> None:
    """On a first run, compile what the jobs are likely to need, until the command has work."""
    with suppress(Exception):  # the call that needs the kernel reports it
        from limesweep.compiling import compile_upcoming

        while not pipe.poll() and compile_upcoming():
            pass


def _exit_after(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    finally:
        os._exit(1)
