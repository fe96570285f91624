"""Dropping what a model prints, in the calling thread alone."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_lock = threading.Lock()
_threads: Counter[int] = Counter()  # those inside `muted`


class _Stream:
    def __init__(self, original: TextIO) -> None:
        self.original = original

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() in _threads else self.original.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


@contextmanager
def muted() -> Iterator[None]:
    """`redirect_stdout` would swallow other threads' output, and two that overlap would never restore it."""
    thread = Counter([threading.get_ident()])
    with _lock:
        if not _threads:
            sys.stdout, sys.stderr = (stream and _Stream(stream) for stream in (sys.stdout, sys.stderr))
        _threads.update(thread)
    try:
        yield
    finally:
        with _lock:
            _threads.__isub__(thread)
            if not _threads:
                sys.stdout, sys.stderr = (
                    stream.original if isinstance(stream, _Stream) else stream
                    for stream in (sys.stdout, sys.stderr)
                )
