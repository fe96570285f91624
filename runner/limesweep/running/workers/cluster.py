"""Workers that run their batches on a Dask cluster."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from limesweep.errors import InputError, describe, missing_extra
from limesweep.forking import Lock
from limesweep.problem.parts import Part
from limesweep.running.workers.calls import MissingPart, Request, answer, log_into_replies, read_reply
from limesweep.running.workers.protocol import MOST_MODELS, ClusterLostError, Parts, WorkerDiedError

try:
    import distributed
    from distributed.client import ClosedClientError
except ImportError:
    raise missing_extra("--scheduler", "dask") from None

_MOST_SHIPMENTS = 8 * MOST_MODELS
_CLIENT_LOG = logging.getLogger("distributed.client")


def _lost(cause: str) -> ClusterLostError:
    return ClusterLostError(f"the Dask scheduler was lost: {cause}")


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise WorkerDiedError("the worker process died") from None
    except (CancelledError, ClosedClientError, OSError) as error:
        raise _lost(describe(error)) from None


class _Shipment(distributed.WorkerPlugin):
    """The scheduler gives a plugin to each worker once, including workers that join later."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed


def _shipment_name(owner: str, part: Part) -> str:
    return f"limesweep-{owner}-{part}"


def _shipped_part(owner: str, part: Part) -> bytes | None:
    shipment = distributed.get_worker().plugins.get(_shipment_name(owner, part))
    return None if shipment is None else bytes(shipment.packed)


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _answer(request: bytes, caller: tuple[str, int], log_level: int) -> bytes:
    if caller != _this_process():  # a cluster of threads shares the caller's own logging
        log_into_replies(log_level)
    return answer(request, _shipped_part)


class Cluster:
    """The Dask cluster at the address `scheduler`. It serves as any number of workers at once."""

    def __init__(self, scheduler: str) -> None:
        try:
            self._client = distributed.Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {describe(error)}") from None
        self._shipped: list[str] = []  # the oldest first
        self._shipping = Lock()
        _CLIENT_LOG.addFilter(self._is_worth_logging)

    def width(self) -> int:
        """How many workers keep the cluster busy."""
        threads: int = sum(self._client.nthreads().values())
        return max(threads, 2)

    def call(self, parts: Parts, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run `function` with `arguments` on one of the cluster's workers, which fetches the `parts`.

        It asks from a thread of its own, since a client that is losing its scheduler may never answer.
        """
        reply: Future[Any] = Future()

        def ask() -> None:
            try:
                reply.set_result(self._call(parts, function, *arguments))
            except BaseException as error:
                reply.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        while wait([reply], timeout=0.25).not_done:
            if self._client.status != "running":
                raise _lost("the connection closed")
        return reply.result()

    def _call(self, parts: Parts, function: Callable[..., Any], *arguments: Any) -> Any:
        request = Request(parts.key, function, arguments, {}).pack()
        log_level = logging.getLogger("limesweep").getEffectiveLevel()
        while True:
            with _translating_errors():
                reply = self._client.submit(_answer, request, _this_process(), log_level, pure=False).result()
            try:
                return read_reply(reply)
            except MissingPart as missing:
                self._ship(parts, missing)

    def close(self) -> None:
        """Remove what was sent to the cluster's workers, and disconnect. The cluster goes on running."""
        with suppress(Exception):  # the scheduler may be gone
            while self._shipped and self._client.status == "running":
                self._client.unregister_worker_plugin(self._shipped.pop())
        with suppress(TimeoutError):
            self._client.close(timeout=2)
        _CLIENT_LOG.removeFilter(self._is_worth_logging)

    def _is_worth_logging(self, record: logging.LogRecord) -> bool:
        """A client that has lost its scheduler logs tracebacks as it closes itself."""
        return self._client.status == "running" or not record.exc_info

    def _ship(self, parts: Parts, missing: MissingPart) -> None:
        name = _shipment_name(missing.owner, missing.part)
        with self._shipping, _translating_errors():
            if name not in self._shipped:
                self._client.register_plugin(_Shipment(parts.pack(missing.part, remote=True)), name=name)
                self._shipped.append(name)
            if len(self._shipped) > _MOST_SHIPMENTS:  # one that is needed again is sent again
                self._client.unregister_worker_plugin(self._shipped.pop(0))
