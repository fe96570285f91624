"""Progress on stderr: a bar on a terminal or in a notebook, plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from limesweep.store.queue.status import Counts
from limesweep.text import printable

_SECONDS_BETWEEN_LINES = 10
_SETTLING_SECONDS = 1  # the first batches are tiny, so their rate says little


@contextmanager
def showing_progress(name: str, wanted: bool) -> Iterator[Callable[[Counts], None]]:
    meter = _Meter(printable(name))
    if not wanted:
        yield lambda counts: None
    elif sys.stderr.isatty():
        yield from meter.bar()
    else:
        yield meter.rewrite_line if "ipykernel" in sys.modules else meter.line


class _Meter:
    def __init__(self, name: str) -> None:
        self.name, self.started, self.next_line = name, time.monotonic(), 0.0
        self.done_at_start: int | None = None

    def line(self, counts: Counts) -> None:
        text = self._text(counts)
        if time.monotonic() >= self.next_line or not counts.left:
            print(f"{self.name}: {text}", file=sys.stderr, flush=True)
            self.next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    def rewrite_line(self, counts: Counts) -> None:
        """Notebooks redraw a line after a carriage return, with no widget extension."""
        print(
            f"\r{self.name}: {self._text(counts):<80}",
            end="" if counts.left else "\n",
            file=sys.stderr,
            flush=True,
        )

    def bar(self) -> Iterator[Callable[[Counts], None]]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            TextColumn("{task.fields[text]}"),
        )
        with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
            task = bar.add_task(self.name, text="")
            yield lambda counts: bar.update(
                task, total=counts.total, completed=counts.total - counts.left, text=self._text(counts)
            )

    def _text(self, counts: Counts) -> str:
        if self.done_at_start is None:
            self.done_at_start = counts.done
        parts = [f"{counts.done:,}/{counts.total:,} jobs"]
        if counts.failed:
            parts.append(f"{counts.failed:,} failed")
        seconds = time.monotonic() - self.started
        if counts.done > self.done_at_start and (seconds > _SETTLING_SECONDS or not counts.left):
            rate = (counts.done - self.done_at_start) / seconds
            parts.append(f"{rate:,.{0 if rate >= 10 else 2}f}/s")
            if counts.left:
                parts.append(f"{timedelta(seconds=round(counts.left / rate))} left")
        return ", ".join(parts)
