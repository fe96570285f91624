"""How a command ends when something goes wrong: one message, no traceback, and the right status."""

import errno
import re
import warnings
from functools import partial
from typing import Any

import click

from limesweep.cli.interruption import Interruption
from limesweep.errors import LimesweepError, LimesweepWarning
from limesweep.text import printable

_RESUMABLE = ("run", "work", "locate")
_PASSWORD = re.compile(r"(:/+[^\s:/]*:)\S+(?=@)|(password=)[^\s&]+")


class HandlingGroup(click.Group):
    """A group of commands that turns errors, warnings and signals into messages and statuses."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as the program, which may take charge of the process's signals."""
        interruption = Interruption()
        try:
            interruption.listen()
            return super().__call__(*arguments, obj=interruption, **options)
        except BaseException:
            interruption.may_raise = False
            if interruption.signal:  # a library may have turned the KeyboardInterrupt into another error
                raise SystemExit(interruption.announce()) from None
            raise

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command of `ctx`, and end it with one message if it fails."""
        interruption = ctx.ensure_object(Interruption)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", LimesweepWarning)
                warnings.showwarning = partial(_show_warning, set())
                return super().invoke(ctx)
        except click.UsageError as error:
            error.message = _without_passwords(error.message)  # type: ignore[misc]
            raise
        except KeyboardInterrupt:
            ctx.exit(interruption.announce())
        except (LimesweepError, MemoryError, OSError) as error:
            if interruption.signal or getattr(error, "errno", None) == errno.EPIPE:
                raise  # Click ends a broken pipe quietly, as in `| head`
            message, status = _ending(error)
            if "libomp.dylib" in message and "brew install" not in message:
                message += "\nOn macOS, the tree libraries need OpenMP: brew install libomp"
            say(f"Error: {message}")
            ctx.exit(status)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Find the command that `args` name, and note in `ctx` whether it can be resumed."""
        if args[0] in _RESUMABLE:
            advice = " What is done is saved: run the same command again to resume."
            ctx.ensure_object(Interruption).advice = advice
        return super().resolve_command(ctx, args)


def say(message: str) -> None:
    """Show the user `message` on stderr, without any password or control character."""
    click.echo("\n".join(map(printable, _without_passwords(message).split("\n"))), err=True)


def _ending(error: LimesweepError | MemoryError | OSError) -> tuple[str, int]:
    if isinstance(error, LimesweepError):
        return str(error), error.exit_status
    if isinstance(error, MemoryError):
        return "out of memory. Try fewer workers (-j), samples or features", 1
    return str(error), 1 if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO) else 2


def _without_passwords(message: str) -> str:
    """A URL given without `--db` is taken for a sweep or a spec, whose name a message would repeat."""
    return _PASSWORD.sub(r"\1\2***", message)


def _show_warning(shown: set[str], message: Warning | str, *_where: Any, **_options: Any) -> None:
    """Python forgets what it has shown whenever a library changes a filter, and a study repeats itself."""
    if str(message) not in shown:
        shown.add(str(message))
        say(f"Warning: {message}")
