"""What every kind of worker offers, and what it needs from its caller."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from limesweep.errors import LimesweepError
from limesweep.records import CrashScore

if TYPE_CHECKING:
    from limesweep.problem.parts import Key, Part

MOST_MODELS = 8  # that one command's workers are on at a time

Result = TypeVar("Result")


class Parts(Protocol):
    """A prepared model or a problem, as a worker fetches it: a part at a time."""

    @property
    def key(self) -> "Key | None":
        """Equal only for the same parts, so a new key makes a worker fetch them again. None has no parts."""

    def pack(self, part: "Part", *, remote: bool) -> bytes:
        """Pickle `part` for a worker. One that is `remote` cannot import the code beside a spec."""


class NoParts:
    """For a call that needs no model."""

    key = None

    def pack(self, part: "Part", *, remote: bool) -> bytes:
        """A call that has no key asks for no `part`, whether or not it is `remote`."""
        raise LookupError(part)


class Worker(Protocol):
    """Somewhere to run a model, one call at a time."""

    def call(self, parts: Parts, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run a function in the worker, and return or raise what it does.

        Args:
            parts: A prepared model or a problem.
            function: Its first argument is the worker's Predictor for that model, or its Evaluator for that
                problem.
            arguments: Its further arguments.
        """


class ClusterLostError(LimesweepError):
    """The workers can no longer be reached."""


class WorkerDiedError(Exception):
    """The process ended during a call: it was pre-empted, or the model crashed it.

    Args:
        message: How it ended.
        score: How much that counts against the work that it held.
    """

    def __init__(self, message: str, score: CrashScore = CrashScore.CRASHED) -> None:
        super().__init__(message)
        self.score = score
