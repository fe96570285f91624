"""What every library's adapter provides. The base class is itself the adapter for a plain function."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, NamedTuple

from limesweep.errors import InputError
from limesweep.records import Floats
from limesweep.settings import Task
from limesweep.text import did_you_mean


class Schema(NamedTuple):
    """What an estimator remembers of its training columns.

    Attributes:
        n_columns: How many it takes, if it says.
        names: Their names, or None if it was fitted on an array.
        reads: How it reads a category: as "any" table holds it, by its "code" in a `category` dtype, or by
            its "text". Only boosters read codes or text.
        categorical: The places of the columns that it takes as categories.
        levels: The categories of each `category` column in order, or None if it has not recorded them.
        constant: The name of a column of ones, which its predictor adds to a table that lacks it.
    """

    n_columns: int | None = None
    names: list[str] | None = None
    reads: Literal["any", "code", "text"] = "any"
    categorical: frozenset[int] = frozenset()
    levels: list[list[Any]] | None = None
    constant: str | None = None


class TrainingData(NamedTuple):
    """What an estimator is fitted on.

    Attributes:
        table: The training rows, as numbers and category codes.
        answers: The target's numbers, or the codes of its classes.
        categorical: The places of the columns that hold codes.
        has_gaps: Whether a number is missing, here or in the rows to explain.
        small: Whether threads would cost more than they save.
        standardize: Whether to scale the numbers for an estimator that is not trees.
    """

    table: Floats
    answers: Any
    categorical: list[int]
    has_gaps: bool
    small: bool
    standardize: bool = False


class Library:
    """All that depends on which library a model is from. It has no state: each method gets the model.

    Attributes:
        package: The name to import, and the kind under which its own format is stored.
        title: Its name in messages.
        optional: Whether it is installed only by the extra of its name.
        suffixes: The endings of files in its own format.
        rounds_keys: For a booster, the names of the parameter that counts its rounds.
    """

    package = "function"
    title = "a function"
    optional = False
    suffixes: tuple[str, ...] = ()
    rounds_keys: tuple[str, ...] = ()

    def predictor(self, source: Any, task: Task) -> Callable[[Any], Any]:
        """Return the function from a table to the model `source`'s probabilities or values, by `task`."""
        return source

    def schema(self, source: Any) -> Schema:
        """Return what the fitted model `source` remembers of its training columns."""
        return Schema()

    def task(self, source: Any, asked: Task | None) -> Task | None:
        """Return the task, if the model or the user says. Refuse a model that cannot be explained.

        Args:
            source: The model, which need not be fitted.
            asked: The task that the user gave, if any.
        """
        return asked

    def classes(self, source: Any) -> list[Any]:
        """Return the classes of the fitted model `source`, or nothing if it knows them only by number."""
        return []

    def is_one_vs_all(self, source: Any) -> bool:
        """Return whether `source` gives each row one class, by probabilities that need not add up to 1."""
        return False

    def is_fitted(self, source: Any) -> bool:
        """Return False if `source`, a model or a part of one, is known not to be fitted."""
        return True

    def calls_back(self, source: Any) -> bool:
        """Return whether the model or part `source` holds a user's function that predicting may call."""
        return False

    def is_thread_safe(self, source: Any) -> bool:
        """Return whether several threads may predict with the model or part `source` at once."""
        return False

    def copy(self, source: Any) -> Any:
        """Return the user's model `source` as one that `restrain` may change without changing theirs."""
        return source

    def restrain(self, source: Any) -> None:
        """Change the model or part `source` so that it predicts on one thread, and in silence."""

    def booster(self, source: Any) -> Any:
        """Return the library's own ensemble, with just the trees that the model `source` predicts with."""
        raise NotImplementedError

    def to_native(self, source: Any) -> bytes | None:
        """Return the model `source` in the library's own format, if any, which loads without running code."""
        return None

    def from_native(self, content: bytes) -> Any:
        """Load a model from the `content` that `to_native` gave."""
        raise NotImplementedError

    def from_file(self, content: bytes) -> Any:
        """Load the `content` of a user's file as a model that predicts as the one that saved it did."""
        return self.from_native(content)

    def check_params(self, estimator: Any, given: Collection[str]) -> None:
        """Refuse a new `estimator`'s bad parameters without training it. The user has set those `given`."""

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        """Train an estimator, and return the model, which may have steps in front of it.

        Args:
            estimator: A new estimator. It is changed in place.
            given: The names of the parameters that the user set.
            data: What it is to learn from.
        """
        raise NotImplementedError

    def refit(self, estimator: Any, table: Any, answers: Any, categorical: list[int]) -> None:
        """Train the clone of a fitted estimator, on one thread and with no file or other host.

        Args:
            estimator: The clone. It is changed in place.
            table: The rows to learn from, as the fitted one takes them.
            answers: Their numbers or labels.
            categorical: The places of the columns that the fitted one takes as categories.
        """
        raise NotImplementedError


def package_of(thing: object) -> str:
    """Return the name of the top-level package that defines the class of a `thing`."""
    return type(thing).__module__.partition(".")[0]


def refuse_unknown_params(title: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a key of `model.params` that the estimator doesn't take.

    Args:
        title: The estimator's name in the message.
        given: The keys that the user set.
        known: The keys that it takes.
    """
    for key in given:
        if key not in known:
            raise InputError(f"model.params: {title} has no parameter {key!r}.{did_you_mean(key, known)}")
