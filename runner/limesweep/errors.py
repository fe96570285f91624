"""Errors and warnings whose message is meant for the user, and the exit status that each error means."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_silenced: ContextVar[set[type] | None] = ContextVar("silenced", default=None)


class LimesweepError(Exception):
    """The work could not be finished, or a check was not met."""

    exit_status = 1


class InputError(LimesweepError, ValueError):
    """Bad input. The message names the cause, and nothing was changed."""

    exit_status = 2


class DatabaseError(LimesweepError):
    """The database refused or lost a transaction. What was committed before is intact."""


class JobsFailedError(LimesweepError):
    """Some jobs failed on every attempt, so the sweep is not complete."""


class LimesweepWarning(UserWarning):
    """Something that the user should know, though the results are right."""


def missing_extra(feature: str, extra: str) -> InputError:
    """Return the error that says how to install an optional package.

    Args:
        feature: What needs it, as the start of a sentence.
        extra: The name of limesweep's extra that has it.
    """
    return InputError(f"{feature} needs an extra package. In the limesweep folder: pip install '.[{extra}]'")


def describe(error: BaseException) -> str:
    """Return the type and message of somebody else's `error`, as text that any database can store."""
    text = f"{type(error).__name__}: {error}"[:2000]
    return text.encode(errors="replace").decode().replace("\0", "")


def warn(message: str) -> None:
    """Give the user a `message`, as a LimesweepWarning."""
    warnings.warn(message, LimesweepWarning, stacklevel=2)


class _MatchesWhileQuiet(type):
    """Python has one list of warning filters for all threads, and tests each with `issubclass`.

    Answering that test is therefore the way to make a filter depend on the thread.
    """

    def __subclasscheck__(cls, category: type) -> bool:
        silenced = _silenced.get()
        if silenced is None or issubclass(category, LimesweepWarning):
            return False
        silenced.add(category)
        return True


class _QuietWarning(Warning, metaclass=_MatchesWhileQuiet):
    """As a filter's category, it matches the warnings of a thread that is inside `quietly`, and no others."""


@contextmanager
def quietly() -> Iterator[set[type]]:
    """Silence libraries' warnings in this thread, and collect their categories.

    `warnings.catch_warnings` swaps the filters of the whole process, so two threads that use it can leave
    every warning ignored for good.
    """
    if warnings.filters[:1] != [("ignore", None, _QuietWarning, None, 0)]:
        warnings.simplefilter("ignore", _QuietWarning)
    silenced: set[type] = set()
    token = _silenced.set(silenced)
    try:
        yield silenced
    finally:
        _silenced.reset(token)
