"""Copying sweeps between databases from Python."""

import os

from limesweep.api.sweep import Strings
from limesweep.errors import InputError
from limesweep.store.copying.sweeps import copy_sweeps


def copy(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    names: Strings = (),
    *,
    results_only: bool = False,
) -> list[str]:
    """Copy sweeps or studies to another database, finished or not, and all or nothing.

    Args:
        source: A SQLite file or a Postgres URL. It is never changed.
        target: Another, which is created if need be. A name that is taken there is refused.
        names: The name of a sweep or a study, or a list of them. By default, every sweep.
        results_only: Whether to leave out the model, and the training and background rows. Such a copy can
            be read, but not resumed.

    Returns:
        The names of the sweeps that were copied.
    """
    if not source or not target:  # elsewhere, that would stand for the default database
        raise InputError("a copy needs both a source and a target, each a SQLite file or a Postgres URL")
    listed = [names] if isinstance(names, str) else list(names)
    return copy_sweeps(source, target, listed, results_only=results_only)
