"""Plain data that passes between the packages."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.settings import EngineName, Seeding, Setting

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

WEIGHT_TOLERANCE = 1e-9  # of the largest weight
FLOAT32_TOLERANCE = 1e-6  # of the largest model output, where the model computes in float32

# Encoded samples (n, features) in; (n, classes) probabilities or (n, 1) values out.
Predict = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Reference:
    """The explanations with which a sweep's others are compared.

    Attributes:
        setting: Their setting.
        seed: Their seed, which the grid doesn't use.
        against_seeds: The grid's seeds that are compared with them.
    """

    setting: Setting
    seed: int
    against_seeds: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    """The jobs that a spec asks for: one for each setting, seed and row.

    Attributes:
        settings: The grid's settings.
        seeds: The seeds that each of them gets.
        pairs: The seeds that are compared with each other.
        row_ids: The rows to explain, in order.
        seeding: Whether each row starts from the seed, or from where the row before it stopped.
        reference: One more setting and seed, with which the others are compared.
        in_use: The setting in production, which is among `settings`.
    """

    settings: tuple[Setting, ...]
    seeds: tuple[int, ...]
    pairs: tuple[tuple[int, int], ...]
    row_ids: tuple[int, ...]
    seeding: Seeding
    reference: Reference | None
    in_use: Setting | None = None


@dataclass(frozen=True)
class StoredModel:
    """A model, or a user's method, as the database holds it.

    Attributes:
        kind: The format of the payload.
        payload: A library's own file, a pickle, or where a function is found.
        description: For a model, JSON with its task, classes and form of input. For a method, its name.
    """

    kind: Literal["lightgbm", "xgboost", "catboost", "pickle", "function"]
    payload: bytes
    description: str

    @property
    def runs_code(self) -> bool:
        """Whether loading it can run any code, so that it must be trusted first."""
        return self.kind not in ("lightgbm", "xgboost", "catboost")

    @property
    def digest(self) -> str:
        """A hash that is always computed from the content, so a swapped model cannot keep a trusted one."""
        parts = (self.kind.encode(), self.payload, self.description.encode())
        return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


class Bin(NamedTuple):
    """A numeric feature's bin, which holds the values with low < value <= high.

    Attributes:
        discretizer: The name of its set of bins, which is or begins with that of the discretizer.
        feature: The feature's column number.
        bin: Its number among that feature's bins.
        low: Its lower end. An open end is None, as are both ends of the bin for missing cells.
        high: Its upper end.
        condition: The bin in words.
        sampled_as_zero: Whether its ends are equal, so that lime draws 0 instead of its value.
    """

    discretizer: str
    feature: int
    bin: int
    low: float | None
    high: float | None
    condition: str
    sampled_as_zero: bool


class Prediction(NamedTuple):
    """What the model says of a row. All but the position is None if the model fails on it.

    Attributes:
        position: The row's place in the sweep's order.
        prediction: The model's output for the class that is explained, or its value.
        label: The class that is explained.
        predicted_class: The likeliest class.
        margin: By how much that class is likelier than the next.
    """

    position: int
    prediction: float | None = None
    label: str | None = None
    predicted_class: str | None = None
    margin: float | None = None


class Quality(IntEnum):
    """Whether an explanation means anything.

    It is starved if all samples together weigh less than the row, and empty if every weight is zero.
    """

    OK = 0
    STARVED = 1
    EMPTY = 2

    def __str__(self) -> str:
        return self.name.lower()


class CrashScore(IntEnum):
    """How much a process's death counts against the work that it held."""

    KILLED = 1  # from outside: pre-emption, unless it keeps happening, as when memory runs out
    CRASHED = 8


DIAGNOSTICS = ("intercept", "r2", "local_prediction", "neighbour_mass", "effective_samples")


@dataclass(frozen=True)
class Explanations:
    """The ranked lists of one setting and seed, for some rows.

    Those from `std_errors` to `ran_out` come only from a method that has standard errors.

    Attributes:
        positions: (rows,) Each row's place in the sweep's order.
        lengths: (rows,) How many entries each list has. A direction can leave none.
        features: (rows, longest) Column numbers, by rank.
        weights: (rows, longest) Their signed weights.
        diagnostics: (rows, DIAGNOSTICS) NaN where the method has none.
        quality: (rows,) Each list's Quality.
        std_errors: (rows, longest) The weights' standard errors.
        settled: (rows, longest) Whether each entry surely outweighs the next candidate.
        samples_used: (rows,) How many samples each row took.
        ran_out: (rows,) Whether the row stopped for lack of samples, with a feature still in doubt.
        revised: (rows,) Whether the method's previous version may have given another result. Not stored.
    """

    positions: Ints
    lengths: Ints
    features: Ints
    weights: Floats
    diagnostics: Floats
    quality: Ints
    std_errors: Floats | None = None
    settled: Bools | None = None
    samples_used: Ints | None = None
    ran_out: Bools | None = None
    revised: Bools | None = None


class Checkpoint(NamedTuple):
    """A sequential explainer's random `state`, as JSON, just before the row at `position`."""

    position: int
    state: str


@dataclass(frozen=True)
class Batch:
    """Jobs that share their samples.

    Attributes:
        settings: Settings of one method, which says that they can share.
        seed: Their one seed.
        positions: The places of consecutive rows in the sweep's order.
        checkpoint: Under sequential seeding, the latest known random state before those rows.
    """

    settings: tuple[Setting, ...]
    seed: int
    positions: range
    checkpoint: Checkpoint | None = None

    @property
    def size(self) -> int:
        """The number of its jobs."""
        return len(self.settings) * len(self.positions)


@dataclass(frozen=True)
class Outcome:
    """What became of a batch.

    Attributes:
        engine: Whether our own code computed it, or the method's oracle.
        explanations: For each of the batch's settings, the lists of the rows that have no error.
        errors: For each of them, the other rows' errors by position.
        checkpoint: Under sequential seeding, the random state after the last row.
        seconds: How long it took.
        shared_seconds: The part of that time to which more rows would not have added.
    """

    engine: EngineName
    explanations: list[Explanations]
    errors: list[dict[int, str]]
    checkpoint: Checkpoint | None = None
    seconds: float = 0.0
    shared_seconds: float = 0.0
