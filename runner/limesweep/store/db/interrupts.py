"""Running long queries so that Ctrl-C stops them."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")


class QueryThreads:
    """Runs queries on up to `count` threads while the caller waits.

    Python handles no signal on a thread in which SQLite is computing.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._busy: set[Any] = set()

    @contextmanager
    def watching(self, driver: Any) -> Iterator[None]:
        """Mark the connection `driver` as one whose query is to be cancelled if `run` is interrupted."""
        self._busy.add(driver)
        try:
            yield
        finally:
            self._busy.discard(driver)

    def run(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """The results of `calls`, in order. An error or Ctrl-C cancels those that have not ended."""
        with ThreadPoolExecutor(self._count, "limesweep-query") as pool:
            futures = []
            try:
                for call in calls:
                    futures.append(pool.submit(call))
                for future in futures:
                    # On Windows, a wait without a timeout cannot be interrupted.
                    while wait([future], timeout=0.1).not_done:
                        pass
                    future.result()  # raises at once, and not after the other calls
                return [future.result() for future in futures]
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                # Repeated, since a request to cancel is lost if it comes just before its query.
                while running := [future for future in futures if not future.done()]:
                    self._cancel_queries()
                    wait(running, timeout=0.05)
                raise

    def _cancel_queries(self) -> None:
        for driver in self._busy.copy():
            with suppress(Exception):  # the connection may just have closed
                if isinstance(driver, sqlite3.Connection):
                    driver.interrupt()
                else:
                    driver.cancel_safe()
