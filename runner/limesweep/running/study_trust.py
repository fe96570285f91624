"""Trust in many sweeps at once: one digest for a study's code, and what this process has handed over."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

from limesweep.errors import InputError
from limesweep.records import StoredModel
from limesweep.running.loading import read_functions
from limesweep.running.readiness import Assignment
from limesweep.running.trust import Permission, joint_digest, tidied, was_trained_here
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep, find_study, has_model
from limesweep.text import listed

_handed_over: dict[tuple[str, str, float], Permission] = {}


def remember_handing_over(sweep: StoredSweep, permission: Permission) -> None:
    """Note the `permission` that the user gave by enqueuing `sweep`, for later work in this process."""
    _handed_over[_identity(sweep)] = permission


def handed_over(sweep: StoredSweep) -> Permission:
    """What `remember_handing_over` has noted of `sweep`, if anything."""
    return _handed_over.get(_identity(sweep), Permission())


def _identity(sweep: StoredSweep) -> tuple[str, str, float]:
    return sweep.name, sweep.model_fingerprint, sweep.created_at


def trusted_digests(database: Database, sweeps: Sequence[StoredSweep], trust: str | None) -> dict[str, str]:
    """The digest of each sweep's own code, by its name, for those that the user trusts.

    The code is held to that digest when it is loaded.

    Args:
        database: Holds the sweeps.
        sweeps: The sweeps.
        trust: The digests of sweeps or of studies, with commas between them.
    """
    if not trust:
        return {}
    given = set(map(tidied, trust.split(",")))
    trusted: dict[str, str] = {}
    for claimed in _claimed_by_group(database, sweeps).values():
        is_whole = _study_digest(claimed.values()) in given
        trusted |= {name: digest for name, digest in claimed.items() if is_whole or digest in given}
    return trusted


def refuse_untrusted(database: Database, assignments: Iterable[Assignment]) -> None:
    """Raise an InputError if any of the `assignments` needs code from `database` that nobody vouches for."""
    doubtful = [
        sweep
        for sweep, permission, _ in assignments
        if permission.model is None
        and _claimed_digest(database, sweep) not in (None, permission.trust)
        and database.read(has_model, sweep.id)
    ]
    if doubtful:
        digests = [
            _study_digest(claimed.values()) if claimed.keys() != {name} else claimed[name]
            for name, claimed in _claimed_by_group(database, doubtful).items()
        ]
        raise InputError(
            f"the models or methods of {listed([sweep.name for sweep in doubtful], 3)} load a pickle or "
            "import a function, which can run any code. If `run`, `enqueue` or `copy` gave you this, "
            f"add --trust {','.join(digests)}"
        )


def vouched_digest(database: Database, study: str, own: Collection[str]) -> str | None:
    """What other commands need for `--trust`, or None if a study has no code of the user's own.

    Args:
        database: Holds the study.
        study: Its name.
        own: The digests that are known to be the user's own, or trusted. If the study has any other code,
            the result lists these, and doesn't cover that.
    """
    claimed = _claimed(database, database.read(find_study, study)).values()
    vouched = [digest for digest in claimed if digest in own or was_trained_here(digest)]
    if vouched and len(vouched) == len(claimed):
        return _study_digest(claimed)
    return ",".join(dict.fromkeys(vouched)) or None


def _claimed_by_group(database: Database, sweeps: Iterable[StoredSweep]) -> dict[str, dict[str, str]]:
    """The digests of the whole study of each sweep, or of the sweep alone, by the name of either."""
    groups = {sweep.study or sweep.name: sweep for sweep in sweeps}
    return {
        name: _claimed(database, database.read(find_study, name) if sweep.study else [sweep])
        for name, sweep in groups.items()
    }


def _claimed(database: Database, sweeps: Iterable[StoredSweep]) -> dict[str, str]:
    return {sweep.name: digest for sweep in sweeps if (digest := _claimed_digest(database, sweep))}


def _claimed_digest(database: Database, sweep: StoredSweep) -> str | None:
    """What the database says that a sweep's code has as its digest, or None if it has no code."""
    functions = read_functions(database, sweep)
    if functions or StoredModel(sweep.model_kind, b"", "").runs_code:
        return joint_digest(sweep.model_fingerprint, functions.values())
    return None


def _study_digest(digests: Iterable[str]) -> str:
    return hashlib.sha256(repr(["study", *sorted(digests)]).encode()).hexdigest()
