"""Surviving a fork, as under a web server. A child has its parent's locks and pools, not its threads."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_renewals: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()
_forking_thread: int | None = None  # in a forked child, the one thread that it began with


def on_fork(**hooks: Callable[[], Any]) -> None:
    """Register `hooks` as `os.register_at_fork` does, on a system that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def renew_after_fork(owner: T, renew: Callable[[T], None]) -> None:
    """Have each forked child call `renew` with `owner`, for as long as that lives."""
    _renewals[owner] = renew


class Lock:
    """The package's only kind of lock. It is re-entrant, and is free in a forked child and in a pickle.

    What it guards must stay usable if its holder stops at any point, as after Ctrl-C.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        renew_after_fork(self, Lock._renew)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_error: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, ()

    def _renew(self) -> None:
        self._lock = _renewed(self._lock)


def off_forking_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` with `arguments`, on a new thread if this one was inherited through a fork.

    GNU OpenMP keeps a pool for each thread, so a model would wait for good for the parent's pool.
    """
    if threading.get_ident() != _forking_thread:
        return function(*arguments)
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, *arguments).result()
    finally:
        pool.shutdown(wait=False)  # Ctrl-C must not wait for a model


def _renewed(lock: Any) -> Any:
    """A lock that the forking thread itself holds stays, since that thread will release it."""
    if not lock.acquire(blocking=False):
        return threading.RLock()
    lock.release()
    return lock


def _renew_cached_properties() -> None:
    """Before Python 3.12, each `cached_property` has a lock that all objects of its class share."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("limesweep.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    for kind in classes:
        for member in vars(kind).values():
            if isinstance(member, cached_property) and "lock" in vars(member):
                vars(member)["lock"] = _renewed(vars(member)["lock"])


def _start_child() -> None:
    global _forking_thread
    _forking_thread = threading.get_ident()
    for owner, renew in list(_renewals.items()):
        renew(owner)
    _renew_cached_properties()


on_fork(after_in_child=_start_child)
