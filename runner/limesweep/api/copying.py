"""Copying sweeps between databases from Python."""

import os
from collections.abc import Sequence
from contextlib import closing

from limesweep.api.sweep import Strings
from limesweep.errors import InputError
from limesweep.membership import Membership
from limesweep.store.copying.sweeps import copy_sweeps
from limesweep.store.db import migrate
from limesweep.store.sweeps import all_sweeps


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


def copied_digests(source: str, target: str, names: Sequence[str], trust: str | None) -> dict[str, str]:
    """What `--trust` must be in the target for each study that has code, since a part has its own digest.

    A digest covers only models that this user trained, and code that is trusted in the source.

    Args:
        source: The database that was copied from.
        target: The one that was copied to.
        names: The names of the sweeps that were copied.
        trust: The digests that are trusted in the source.
    """
    studies = sorted({place.study for place in map(Membership.of, names) if place})
    if not studies:
        return {}
    from limesweep.running.study_trust import trusted_digests, vouched_digest

    origin, revision = migrate.open_as_it_is(source)
    with closing(origin), closing(migrate.open_database(target, create=False)) as destination:
        sweeps = origin.read(all_sweeps) if revision == migrate.revisions()[-1] else []  # none had studies
        trusted = set(trusted_digests(origin, sweeps, trust).values())
        return {study: digest for study in studies if (digest := vouched_digest(destination, study, trusted))}
