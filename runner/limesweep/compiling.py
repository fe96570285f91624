"""Compile numeric loops with numba, keeping the machine code on disk wherever that is possible."""

import hashlib
import inspect
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import caching, serialize
from numba.core.compiler_lock import global_compiler_lock

from limesweep.forking import on_fork

_log = logging.getLogger(__name__)

# A fork waits for a thread that is compiling, or else its child could never compile.
on_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock.release,
)


class _DigestedCode(caching.CompileResultCacheImpl):
    """Stores machine code with its digest, since running damaged code would end the process."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        """What is stored of a `compiled` function."""
        content = serialize.dumps(super().reduce(compiled))
        return content, hashlib.sha256(content).digest()

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        """The function that was `stored`, for numba's target `context`."""
        content, digest = stored
        if hashlib.sha256(content).digest() != digest:
            raise ValueError("the cached code is damaged")
        return super().rebuild(context, pickle.loads(content))


class _Cache(caching.FunctionCache):
    """A cache whose faults, as after a power cut or on a full disk, only cost a compilation."""

    _impl_class = _DigestedCode

    def load_overload(self, *key: Any) -> Any:
        """The cached function for a `key`, or None."""
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        """Cache an `entry`, if that is possible."""
        with suppress(Exception):
            super().save_overload(*entry)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit` with these `options` and a cache, which also works where no folder can hold that."""

    def compiled(function: Callable[..., Any]) -> Any:
        if not _would_cache_in_working_folder():
            with suppress(RuntimeError, OSError):  # no folder that numba can write to, or no source
                # numba names its cache after the function, and watches only that function's file.
                function.__qualname__ += f"_{_source_digest(function.__module__)}"
                dispatcher = njit(cache=True, **options)(function)
                dispatcher._cache = _Cache(function)  # a numba that ignores this keeps its own cache
                return dispatcher
        _log_lack_of_cache()
        return njit(**options)(function)

    return compiled


@cache
def _source_digest(name: str) -> str:
    """A digest of the module `name` and, in turn, of those that it imports kernels or constants from."""
    module = sys.modules[name]
    source = Path(inspect.getfile(module)).read_bytes()
    origins = {each.decode() for each in re.findall(rb"(?m)^from ([\w.]+) import", source)}
    if not hasattr(module, "__path__"):  # a package also holds whichever of its modules are loaded
        origins |= {value.__name__ for value in vars(module).values() if inspect.ismodule(value)}
    package = name.partition(".")[0] + "."
    others = [_source_digest(each) for each in sorted(origins) if each.startswith(package)]
    return hashlib.sha256(source + "".join(others).encode()).hexdigest()[:12]


def _would_cache_in_working_folder() -> bool:
    """With a read-only install and no home, numba makes a folder named `~`, and runs what it finds there."""
    has_home = os.path.expanduser("~") != "~"  # noqa: PTH111
    return not (has_home or os.environ.get("NUMBA_CACHE_DIR") or os.access(Path(__file__).parent, os.W_OK))


@cache
def _log_lack_of_cache() -> None:
    _log.info("Kernels compile at each start. Set NUMBA_CACHE_DIR to a writable folder to keep them.")
