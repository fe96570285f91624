"""Errors whose message is meant for the user, and the exit status that each one means."""

import warnings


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
    return InputError(f"{feature} needs an extra package. In the limesweep folder: pip install '.[{extra}]'")


def describe(error: BaseException) -> str:
    """Somebody else's exception as a line that can be stored and shown."""
    text = f"{type(error).__name__}: {error}"[:2000]
    return text.encode(errors="replace").decode().replace("\0", "")


def warn(message: str) -> None:
    warnings.warn(message, LimesweepWarning, stacklevel=2)
