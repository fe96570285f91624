"""How a command ends when something goes wrong: one message, no traceback, and the right status."""

import errno
import signal
import threading
import warnings
from types import FrameType
from typing import Any

import click

from limesweep.errors import LimesweepError, LimesweepWarning
from limesweep.text import printable

_RESUMABLE = ("run", "work", "locate")


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which is how schedulers pre-empt a job."""


class HandlingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, _terminate)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", LimesweepWarning)
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except LimesweepError as error:
            say(f"Error: {error}")
            ctx.exit(error.exit_status)
        except MemoryError:
            say("Error: out of memory. Try fewer workers (-j), samples or features")
            ctx.exit(1)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # as in `| head`, which Click ends quietly
            say(f"Error: {error}")
            ctx.exit(1 if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EIO) else 2)
        except KeyboardInterrupt as interrupt:
            resume = " What is done is saved: run the same command again to resume."
            say(f"\nInterrupted.{resume if ctx.invoked_subcommand in _RESUMABLE else ''}")
            ctx.exit(128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT))


def say(message: str) -> None:
    """A message for the user, on stderr."""
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def _terminate(_signal: int, _frame: FrameType | None) -> None:
    raise _Terminated


def _show_warning(message: Warning | str, *_where: Any, **_options: Any) -> None:
    say(f"Warning: {message}")
