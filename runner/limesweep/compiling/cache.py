"""Where a kernel's machine code is kept between processes."""

import hashlib
import inspect
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_log = logging.getLogger(__name__)


class _GivenFolder(caching.CacheImpl._locator_classes[0]):
    """The folder in NUMBA_CACHE_DIR. A container's image may have filled it, and keep it read-only."""

    def ensure_cache_path(self) -> None:
        """Make the folder if need be."""
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> int:
        """Nothing, since images round files' times, and a kernel's name has a digest of its source."""
        return 0


class _DigestedCode(caching.CompileResultCacheImpl):
    """Stores machine code with its digest, since running damaged code would end the process."""

    _locator_classes = (_GivenFolder, *caching.CacheImpl._locator_classes[1:])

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


class _KeyedFiles(caching.IndexDataCacheFile):
    """Stores code with its key, since the index may name a file with code for other types or processors.

    numba numbers the files, and lists one before writing it. A process may die in between, or race another.
    """

    def save(self, key: Any, data: Any) -> None:
        """Store `data` under `key`."""
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        """What was stored under `key`, or None."""
        own_key, data = super().load(key) or (None, None)
        return data if own_key == key else None


class Cache(caching.FunctionCache):
    """One kernel's cache. Its faults, as after a power cut or on a full disk, only cost a compilation.

    Args:
        function: The kernel's Python function.
    """

    _impl_class = _DigestedCode

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _KeyedFiles(self.cache_path, self._impl.filename_base, stamp)

    @property
    def is_writable(self) -> bool:
        """Whether code that this process compiles can serve others."""
        return os.access(self.cache_path, os.W_OK)

    def has(self, signature: Any) -> bool:
        """Whether the code for a `signature` is listed."""
        with suppress(Exception):  # unpickling a damaged file can raise anything
            key = self._index_key(signature, cpu_target.target_context.codegen())
            return Path(self.cache_path, self._cache_file._load_index()[key]).exists()
        return False

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """Keep other processes from compiling this kernel. Gives False if one of them came first."""
        claimed = True
        with ExitStack() as stack:
            with suppress(ImportError, OSError):  # where files can't be locked, each compiles for itself
                import fcntl

                file = stack.enter_context(
                    Path(self.cache_path, f"{self._impl.filename_base}.lock").open("a")
                )
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    claimed = False
            yield claimed

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The cached function for a `signature` and numba's target `context`, or None."""
        # numba would first import all that it can compile, which is slow. Finished code needs only this.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        """Cache an `entry`, if that is possible."""
        with suppress(Exception):
            super().save_overload(*entry)


def open_cache(function: Callable[..., Any]) -> Cache | None:
    """The cache for a `function`, or None if no folder can hold one."""
    if not _would_cache_in_working_folder():
        with suppress(RuntimeError, OSError):  # no folder that numba can write to, or no source
            # numba names its cache after the function, and watches only that function's file.
            function.__qualname__ += f"_{_source_digest(function.__module__)}"
            return Cache(function)
    _log_lack_of_cache()
    return None


@cache
def _source_digest(name: str) -> str:
    """A digest of the module `name` and, in turn, of those that it imports kernels or constants from."""
    module = sys.modules[name]
    source = Path(inspect.getfile(module)).read_bytes()
    origins = {each.decode() for each in re.findall(rb"(?m)^from ([\w.]+) import", source)}
    if not hasattr(module, "__path__"):  # a package also holds whichever of its modules are loaded
        origins |= {value.__name__ for value in vars(module).values() if inspect.ismodule(value)}
    package = name.partition(".")[0] + "."
    others = [_source_digest(each) for each in sorted(origins - {name}) if each.startswith(package)]
    return hashlib.sha256(source + "".join([numba.__version__, *others]).encode()).hexdigest()[:12]


def _would_cache_in_working_folder() -> bool:
    """With a read-only install and no home, numba makes a folder named `~`, and runs what it finds there."""
    has_home = os.path.expanduser("~") != "~"  # noqa: PTH111
    return not (has_home or os.environ.get("NUMBA_CACHE_DIR") or os.access(Path(__file__).parent, os.W_OK))


@cache
def _log_lack_of_cache() -> None:
    _log.info("Kernels compile at each start. Set NUMBA_CACHE_DIR to a writable folder to keep them.")
