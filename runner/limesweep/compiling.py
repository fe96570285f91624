"""Compile numeric loops with numba, keeping the machine code on disk wherever that is possible."""

import hashlib
import inspect
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

_log = logging.getLogger(__name__)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit` with these `options` and a cache, which also works where no folder can hold that."""

    def compiled(function: Callable[..., Any]) -> Any:
        if not _would_cache_in_working_folder():
            with suppress(RuntimeError, OSError):  # no folder that numba can write to, or no source
                # numba names its cache after the function, and watches only that function's file.
                function.__qualname__ += f"_{_source_digest(function.__module__)}"
                return njit(cache=True, **options)(function)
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
