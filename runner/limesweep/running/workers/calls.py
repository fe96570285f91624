"""One call of an evaluator in another process: the request, the work, and the reply."""

import logging
import pickle
import threading
import traceback
from collections.abc import Callable
from logging.handlers import QueueHandler
from typing import Any, NamedTuple

import cloudpickle

from limesweep.errors import LimesweepError

_thread = threading.local()  # a Dask worker answers on several threads


class Request(NamedTuple):
    key: str
    method: str
    arguments: tuple[Any, ...]
    parts: dict[str, bytes]

    def pack(self) -> bytes:
        return bytes(cloudpickle.dumps(self))


class MissingPart(BaseException):
    """The call must be repeated with this part. As a BaseException, it is never taken for a model's error."""


def read_reply(reply: bytes) -> Any:
    """Log what the worker logged, and return or raise what it did."""
    value, error, records = pickle.loads(reply)
    for record in records:
        if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
            logger.handle(record)
    if error:
        raise error
    return value


def answer(request: bytes, shipped: Callable[[str, str], bytes | None] = lambda _key, _name: None) -> bytes:
    """Runs in the worker. `shipped` finds a part that came another way than in a request."""
    _thread.records = []
    try:
        key, method, arguments, parts = pickle.loads(request)
        if getattr(_thread, "key", None) != key:
            from limesweep.problem.evaluator import Evaluator, unpack

            def fetch(name: str) -> Any:
                if (packed := _thread.parts.pop(name, None) or shipped(key, name)) is None:
                    raise MissingPart(name)
                return unpack(name, packed)

            _thread.key, _thread.parts, _thread.evaluator = key, {}, Evaluator(fetch)
        _thread.parts.update(parts)
        return _reply(getattr(_thread.evaluator, method)(*arguments), None)
    except (MissingPart, LimesweepError, MemoryError, OSError) as error:
        return _reply(None, error)
    except Exception:  # the caller may be unable to unpickle a stranger's exception
        return _reply(None, RuntimeError(f"in a worker:\n{traceback.format_exc()}"))


def _reply(value: Any, error: BaseException | None) -> bytes:
    return bytes(cloudpickle.dumps((value, error, _thread.records)))


class _ReplyHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        getattr(_thread, "records", []).append(record)


_HANDLER = _ReplyHandler(None)  # type: ignore[arg-type]


def log_into_replies(level: int) -> None:
    """From this level up. The caller's logging then decides what is shown, and where."""
    logger = logging.getLogger("limesweep")
    logger.addHandler(_HANDLER)
    if level < logger.getEffectiveLevel():
        logger.setLevel(level)
