"""Compile numeric loops with numba, keeping the machine code on disk wherever that is possible."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit

logger = logging.getLogger(__name__)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit(cache=True, **options)`, which also works where no folder can hold the cache."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # numba found no folder that it can write to
            _log_lack_of_cache()
            return njit(**options)(function)

    return compiled


@cache
def _log_lack_of_cache() -> None:
    logger.info(
        "Kernels compile at each start. Set NUMBA_CACHE_DIR to a writable folder to keep them."
    )
