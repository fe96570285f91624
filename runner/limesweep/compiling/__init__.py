"""Compile numeric loops with numba, keeping the machine code on disk wherever that is possible."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from limesweep.compiling import catalogue
from limesweep.compiling.cache import Cache, open_cache
from limesweep.forking import on_fork

_PATIENCE_SECONDS = 30  # with another process that is compiling, since it may be frozen
_TICK_SECONDS = 0.02

# A fork waits for a thread that is compiling, or else its child could never compile.
on_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock.release,
)

_upcoming = iter(catalogue.read("usual"))
_cache_is_cold = False


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit` with these `options` and a cache, which also works where no folder can hold that."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = Kernel(function, {}, {"nopython": True, "no_cfunc_wrapper": True} | options)
        if cache := open_cache(function):
            dispatcher._cache = cache
        return dispatcher

    return compiled


def inner(*, allocates: bool = False, **options: Any) -> Any:
    """Let kernels call a function, which compiles sooner than a kernel would.

    Args:
        allocates: Whether it makes or returns an array. If not, it needs no code to count references.
        options: Those of numba's `njit`.
    """
    return register_jitable(no_cfunc_wrapper=True, _nrt=allocates, **options)


class Kernel(CPUDispatcher):
    """A compiled function. Of the processes that share a cache, only one compiles it."""

    def compile(self, signature: Any) -> Any:
        """Load or compile the code for a `signature`. While another process is at it, compile others."""
        is_nested = global_compiler_lock.is_locked()  # others would inherit the outer kernel's options
        with global_compiler_lock:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not self.try_to_compile(signature) and time.monotonic() < deadline:
                if is_nested or not compile_upcoming():
                    time.sleep(_TICK_SECONDS)
            return super().compile(signature)

    def is_cached(self, signature: Any) -> bool:
        """Whether other processes can load the code for a `signature`."""
        return isinstance(self._cache, Cache) and self._cache.has(signature)

    @global_compiler_lock
    def try_to_compile(self, signature: Any) -> bool:
        """Cache the code for a `signature`, unless that is done. False if another process is at it."""
        global _cache_is_cold
        cache = self._cache
        if not isinstance(cache, Cache) or signature in self.overloads or cache.has(signature):
            return True
        _cache_is_cold |= cache.is_writable
        with cache.claim() as claimed:
            if claimed:
                with _no_garbage_collection():
                    super().compile(signature)
            return claimed


@global_compiler_lock
def compile_upcoming() -> bool:
    """Compile a kernel that a first run is likely to need. False if none is left, or this is no first run."""
    entry = next(_upcoming, None) if _cache_is_cold else None
    if entry:
        function, signature = catalogue.resolve(entry)
        function.try_to_compile(signature)
    return entry is not None


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """The compiler makes so many objects that scanning them would be an eighth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
