"""Progress on stderr: a bar on a terminal, one line in a notebook, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from limesweep.text import printable

_SECONDS_BETWEEN_LINES = 10
_SETTLING_SECONDS = 1  # the first batches are tiny, so their rate says little

Show = Callable[[int, int, int], None]  # given how many are done, how many failed, and the total


@contextmanager
def showing_progress(name: str, wanted: bool, noun: str = "jobs", quiet_seconds: float = 0) -> Iterator[Show]:
    """Give a function that shows how far some work has come.

    Args:
        name: What the work is called.
        wanted: Whether to show anything.
        noun: What is counted.
        quiet_seconds: Nothing is shown for so long, so that quick work prints nothing.
    """
    with ExitStack() as stack:
        yield _Meter(printable(name), noun, quiet_seconds, stack).show if wanted else _show_nothing


def _show_nothing(_done: int, _failed: int, _total: int) -> None:
    pass


class _Meter:
    def __init__(self, name: str, noun: str, quiet_seconds: float, stack: ExitStack) -> None:
        self.name, self.noun, self.stack = name, noun, stack
        self.started = time.monotonic()
        self.first_time = self.next_line = self.started + quiet_seconds
        self.done_at_start: int | None = None
        self.has_moved = False
        self.bar: Any = None

    def show(self, done: int, failed: int, total: int) -> None:
        """Show that `done` and `failed` of the `total` are finished."""
        text = self._text(done, failed, total)
        left = total - done - failed
        now = time.monotonic()
        if now < self.first_time:
            return
        if sys.stderr.isatty():
            self.bar = self.bar or self._start_bar()
            self.bar.update(self.bar.task_ids[0], total=total, completed=total - left, text=text)
        elif "ipykernel" in sys.modules:  # it redraws a line after a carriage return, with no widget
            print(f"\r{self.name}: {text:<80}", end="" if left else "\n", file=sys.stderr, flush=True)
        elif now >= self.next_line or not left:
            print(f"{self.name}: {text}", file=sys.stderr, flush=True)
            self.next_line = now + _SECONDS_BETWEEN_LINES

    def _start_bar(self) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            TextColumn("{task.fields[text]}"),
        )
        bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False)
        bar.add_task(self.name, text="")
        return self.stack.enter_context(bar)

    def _text(self, done: int, failed: int, total: int) -> str:
        if self.done_at_start is None:
            self.done_at_start = done
        left = total - done - failed
        # The time that the workers took to start says nothing about the rate.
        if left and done > self.done_at_start and not self.has_moved:
            self.started, self.done_at_start, self.has_moved = time.monotonic(), done, True
        parts = [f"{done:,}/{total:,} {self.noun}"]
        if failed:
            parts.append(f"{failed:,} failed")
        seconds = time.monotonic() - self.started
        if done > self.done_at_start and (seconds > _SETTLING_SECONDS or not left):
            rate = (done - self.done_at_start) / seconds
            parts.append(f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.2f}/s")
            if left:
                parts.append(f"{timedelta(seconds=round(left / rate))} left")
        return ", ".join(parts)
