"""One call of a function in a worker: the request, the work, and the reply."""

import logging
import pickle
import threading
import traceback
from collections.abc import Callable
from functools import partial
from logging.handlers import QueueHandler
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle

from limesweep.errors import InputError, LimesweepError, describe
from limesweep.running.workers.protocol import MOST_MODELS

if TYPE_CHECKING:
    from limesweep.problem.parts import Key, Part

# Finds a pickled part that came another way than in a request, given its owner's key and the part.
Shipped = Callable[[str, "Part"], bytes | None]


class Request(NamedTuple):
    """A call, as it is sent to a worker.

    Attributes:
        key: Identifies the prepared model or the problem that the function runs against, if it needs one.
        function: The function.
        arguments: Its arguments after the first.
        parts: Pickled parts that the worker has asked for.
    """

    key: "Key | None"
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    parts: "dict[Part, bytes]"

    def pack(self) -> bytes:
        """The bytes that `answer` takes."""
        return bytes(cloudpickle.dumps(self))


class MissingPart(BaseException):
    """The call must be repeated with a part. As a BaseException, it is never taken for a model's error.

    Args:
        owner: The key of the prepared model or the problem that has the part.
        part: The part.
    """

    def __init__(self, owner: str, part: "Part") -> None:
        super().__init__(owner, part)
        self.owner, self.part = owner, part


class _Held(threading.local):
    """What a worker keeps between calls. Each thread has its own, since a Dask worker answers on several."""

    def __init__(self) -> None:
        self.records: list[logging.LogRecord] = []
        self.parts: dict[Part, bytes] = {}  # those that came with the present request
        self._predictors: dict[str, Any] = {}  # by their models' keys, the one used last at the end
        self._evaluators: dict[str, tuple[str, Any]] = {}  # each model's latest, with its problem's key

    def first_argument(self, key: "Key | None", shipped: Shipped | None) -> Any:
        """The Predictor or the Evaluator for `key`. A new one also looks for its parts in `shipped`."""
        # Not above, since a command starts its workers before it imports anything else.
        from limesweep.problem.evaluator import Evaluator
        from limesweep.problem.predictor import Predictor

        if key is None:
            return None
        predictor = self._predictors.pop(key.model, None) or Predictor(
            partial(self._fetch, shipped, key.model)
        )
        self._predictors[key.model] = predictor
        # A local worker stays on one sweep, while a cluster's gets the batches of any that is in progress.
        for old in list(self._predictors)[: -MOST_MODELS if shipped else -1]:
            del self._predictors[old]
            self._evaluators.pop(old, None)
        if key.problem is None:
            return predictor
        if key.model not in self._evaluators or self._evaluators[key.model][0] != key.problem:
            fetch = partial(self._fetch, shipped, key.problem)
            self._evaluators[key.model] = key.problem, Evaluator(predictor, fetch)
        return self._evaluators[key.model][1]

    def _fetch(self, shipped: Shipped | None, owner: str, part: "Part") -> Any:
        packed = self.parts.pop(part, None)
        if packed is None and shipped:
            packed = shipped(owner, part)
        if packed is None:
            raise MissingPart(owner, part)
        try:
            return pickle.loads(packed)  # it comes from the command, never from the database
        except Exception as error:
            raise InputError(f"a worker could not load the {part.description}: {describe(error)}") from None


_held = _Held()


def answer(packed: bytes, shipped: Shipped | None = None) -> bytes:
    """Carry out the `packed` request, in the worker. Parts that it lacks are looked for in `shipped`."""
    _held.records = []
    try:
        request: Request = pickle.loads(packed)
        _held.parts = request.parts
        first = _held.first_argument(request.key, shipped)
        return _reply(request.function(first, *request.arguments), None)
    except (MissingPart, LimesweepError, MemoryError, OSError) as error:
        return _reply(None, error)
    except Exception:  # the caller may be unable to unpickle a stranger's exception
        return _reply(None, RuntimeError(f"in a worker:\n{traceback.format_exc()}"))


def _reply(value: Any, error: BaseException | None) -> bytes:
    return bytes(cloudpickle.dumps((value, error, _held.records)))


def read_reply(reply: bytes) -> Any:
    """Log what a worker's `reply` says that it logged, and return or raise what it did."""
    value, error, records = pickle.loads(reply)
    for record in records:
        logger = logging.getLogger(record.name)
        if logger.isEnabledFor(record.levelno):
            logger.handle(record)
    if error:
        raise error
    return value


class _ReplyHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        _held.records.append(record)


_HANDLER = _ReplyHandler(None)  # type: ignore[arg-type]


def log_into_replies(level: int) -> None:
    """Send records of this `level` and above to the caller, whose logging decides what is shown."""
    logger = logging.getLogger("limesweep")
    logger.addHandler(_HANDLER)
    if level < logger.getEffectiveLevel():
        logger.setLevel(level)
