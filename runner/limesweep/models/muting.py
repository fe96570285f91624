"""Dropping what a model prints, in the calling thread alone."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from limesweep.forking import Lock, on_fork

_lock = Lock()
_muted_threads: list[int] = []  # a thread is listed once for each `muted` block that it is in
_is_muted = ContextVar("is_muted", default=False)  # which follows a call that moves to another thread


class _Stream:
    """Stands in for a standard stream, and drops what the muted threads write."""

    def __init__(self, original: TextIO) -> None:
        self.original = original

    def write(self, text: str) -> int:
        """Write the `text`, unless the calling thread is muted."""
        if _is_muted.get():
            return len(text)
        return self.original.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


@contextmanager
def muted() -> Iterator[None]:
    """Drop what this thread prints.

    `redirect_stdout` would swallow other threads' output, and two that overlap would never restore it.
    """
    thread = threading.get_ident()
    with _lock:
        if not _muted_threads:
            sys.stdout, sys.stderr = _filtered(sys.stdout), _filtered(sys.stderr)
        _muted_threads.append(thread)
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)
        with _lock:
            _muted_threads.remove(thread)
            if not _muted_threads:
                sys.stdout, sys.stderr = _restored(sys.stdout), _restored(sys.stderr)


def _forget_other_threads() -> None:
    """A forked child lacks them, and would give their numbers to new threads."""
    _muted_threads[:] = [thread for thread in _muted_threads if thread == threading.get_ident()]


on_fork(after_in_child=_forget_other_threads)


def _filtered(stream: TextIO | None) -> Any:
    """A program without a console has None for its streams."""
    return None if stream is None else _Stream(stream)


def _restored(stream: Any) -> Any:
    """Somebody else may have replaced the stream meanwhile, and theirs stays."""
    return stream.original if isinstance(stream, _Stream) else stream
