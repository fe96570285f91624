"""What every kind of worker offers, and what it needs from its caller."""

from typing import Any, Protocol

from limesweep.records import CrashScore


class Parts(Protocol):
    """What an evaluator may fetch: the model, the rows and so on. A new key makes it fetch them again."""

    key: str

    def pack(self, name: str, *, remote: bool) -> bytes: ...


class Worker(Protocol):
    """Somewhere to call an Evaluator method, one call at a time."""

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any: ...


class WorkerDiedError(Exception):
    """The process ended during a call: it was pre-empted, or the model crashed it."""

    def __init__(self, message: str, score: CrashScore = CrashScore.CRASHED) -> None:
        super().__init__(message)
        self.score = score
