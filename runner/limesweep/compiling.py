"""Compile numeric loops with numba, keeping the machine code on disk wherever that is possible."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

logger = logging.getLogger(__name__)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit(cache=True, **options)`, which also works where no folder can hold the cache."""

    def compiled(function: Callable[..., Any]) -> Any:
        if not _would_cache_in_working_folder():
            with suppress(RuntimeError):  # numba found no folder that it can write to
                return njit(cache=True, **options)(function)
        _log_lack_of_cache()
        return njit(**options)(function)

    return compiled


def _would_cache_in_working_folder() -> bool:
    """With a read-only install and no home, numba makes a folder named `~`, and runs what it finds there."""
    has_home = os.path.expanduser("~") != "~"  # noqa: PTH111
    return not (has_home or os.environ.get("NUMBA_CACHE_DIR") or os.access(Path(__file__).parent, os.W_OK))


@cache
def _log_lack_of_cache() -> None:
    logger.info("Kernels compile at each start. Set NUMBA_CACHE_DIR to a writable folder to keep them.")
