"""The adapter for a plain function, which is also what every other adapter starts from."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, NamedTuple

from limesweep.errors import InputError
from limesweep.records import Floats
from limesweep.settings import Task
from limesweep.text import did_you_mean


class Schema(NamedTuple):
    """What a model remembers of its training columns."""

    n_columns: int | None = None
    names: list[str] | None = None  # None if it was fitted on an array
    # How it reads a category: as "any" table holds it, by its "code" in a `category` dtype, or by its "text".
    reads: Literal["any", "code", "text"] = "any"
    categorical: frozenset[int] = frozenset()
    levels: list[list[Any]] | None = None  # of each `category` column in order; None if not recorded


class TrainingData(NamedTuple):
    table: Floats
    answers: Any
    categorical: list[int]  # the columns that hold codes
    has_gaps: bool  # here or in the rows to explain
    small: bool  # threads would cost more than they save


class Library:
    """All that depends on which library a model is from. It has no state: each method gets the model."""

    package = "function"  # the name to import, and the kind under which its own format is stored
    title = "a function"
    optional = False  # whether it is installed by the extra of its name
    suffixes: tuple[str, ...] = ()  # of files in its own format

    def predictor(self, source: Any) -> Callable[[Any], Any]:
        """From a table to probabilities or values."""
        return source

    def schema(self, source: Any) -> Schema:
        return Schema()

    def task(self, source: Any, asked: Task | None) -> Task | None:
        """The task, if the model or the user says. Refuses a model that cannot be explained."""
        return asked

    def classes(self, source: Any) -> list[Any]:
        """Empty if it knows them only by number."""
        return []

    def is_fitted(self, source: Any) -> bool:
        return True

    def calls_back(self, source: Any) -> bool:
        """Whether it holds a function of the user's that predicting may call."""
        return False

    def is_thread_safe(self, source: Any) -> bool:
        return False

    def copy(self, source: Any) -> Any:
        """One that `restrain` may change."""
        return source

    def restrain(self, source: Any) -> None:
        """Make it predict on one thread, and in silence."""

    def booster(self, source: Any) -> Any:
        """The library's own ensemble, with just the trees that `source` predicts with."""
        raise NotImplementedError

    def to_native(self, source: Any) -> bytes | None:
        """The model in the library's own format, which loads without running code. None if there is none."""
        return None

    def from_native(self, content: bytes) -> Any:
        raise NotImplementedError

    def from_file(self, content: bytes) -> Any:
        """As the object that saved it would predict."""
        return self.from_native(content)

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        """The fitted model. `given` are the parameters that the user set."""
        raise NotImplementedError


def refuse_unknown_params(title: str, given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            raise InputError(f"model.params: {title} has no parameter {key!r}.{did_you_mean(key, known)}")
