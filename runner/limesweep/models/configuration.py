"""scikit-learn's configuration, which each thread has for itself, and on which a model's output depends."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any


def current_configuration() -> dict[str, Any]:
    """Return the settings that this thread has changed."""
    if "sklearn" not in sys.modules:
        return {}
    import sklearn

    return {key: value for key, value in sklearn.get_config().items() if value != _defaults()[key]}


def configured(changes: dict[str, Any] | None) -> AbstractContextManager[Any]:
    """Return a block in which this thread has a model's configuration.

    Args:
        changes: What `current_configuration` gave. With None, the thread's own configuration stays.
    """
    if changes is None or (not changes and "sklearn" not in sys.modules):
        return nullcontext()
    import sklearn

    return sklearn.config_context(**{key: changes.get(key, usual) for key, usual in _defaults().items()})


@cache
def _defaults() -> dict[str, Any]:
    import sklearn

    with ThreadPoolExecutor(1) as new_thread:
        return new_thread.submit(sklearn.get_config).result()
