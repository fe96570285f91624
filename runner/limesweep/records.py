"""Plain data that passes between the packages."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.settings import Discretizer, EngineName, Seeding, Setting

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

WEIGHT_TOLERANCE = 1e-9  # of the largest weight
FLOAT32_TOLERANCE = 1e-6  # of the largest model output, where the model computes in float32

# Encoded samples (n, features) in; (n, classes) probabilities or (n, 1) values out.
Predict = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Reference:
    setting: Setting
    seed: int
    against_seeds: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    """The jobs that a spec asks for."""

    settings: tuple[Setting, ...]
    seeds: tuple[int, ...]
    pairs: tuple[tuple[int, int], ...]
    row_ids: tuple[int, ...]
    seeding: Seeding
    reference: Reference | None
    in_use: Setting | None = None  # the setting in production. It is among `settings`


@dataclass(frozen=True)
class StoredModel:
    """A model as the database holds it."""

    kind: Literal["lightgbm", "xgboost", "catboost", "pickle", "function"]
    payload: bytes
    description: str  # JSON: task, classes, and the form in which the model takes its input

    @property
    def runs_code(self) -> bool:
        return self.kind not in ("lightgbm", "xgboost", "catboost")

    @property
    def digest(self) -> str:
        """Always computed from the content, so a swapped model cannot keep a trusted digest."""
        parts = (self.kind.encode(), self.payload, self.description.encode())
        return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


class Bin(NamedTuple):
    """A numeric feature's bin: low < value <= high. An open end is None, as are both for missing cells."""

    discretizer: Discretizer
    feature: int
    bin: int
    low: float | None
    high: float | None
    condition: str  # as lime words it
    sampled_as_zero: bool  # its ends are equal, so lime draws 0 instead of its value


class Prediction(NamedTuple):
    """What the model says of the row at `position`. The rest is None if it fails there."""

    position: int
    prediction: float | None = None  # its output for `label`
    label: str | None = None
    predicted_class: str | None = None
    margin: float | None = None


class Quality(IntEnum):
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
    """The ranked lists of one setting and seed, for some rows."""

    positions: Ints  # (rows,) each row's place in the sweep's order
    lengths: Ints  # (rows,) how much of `features` and `weights` is used. 0 under a direction that has none
    features: Ints  # (rows, longest) column numbers by rank
    weights: Floats  # (rows, longest)
    diagnostics: Floats  # (rows, DIAGNOSTICS) NaN where the method has none
    quality: Ints  # (rows,) of Quality
    # Only from a method that knows its own error:
    std_errors: Floats | None = None  # (rows, longest)
    settled: Bools | None = None  # (rows, longest) the entry surely outweighs the next candidate
    samples_used: Ints | None = None  # (rows,)


class Checkpoint(NamedTuple):
    """A sequential explainer's random state just before the row at `position`."""

    position: int
    state: str


@dataclass(frozen=True)
class Batch:
    """Jobs that share their samples: one seed, settings with one draw, and consecutive rows."""

    settings: tuple[Setting, ...]
    seed: int
    positions: range
    checkpoint: Checkpoint | None = None

    @property
    def size(self) -> int:
        return len(self.settings) * len(self.positions)


@dataclass(frozen=True)
class Outcome:
    """What became of a batch. `explanations` and `errors` follow the order of its settings."""

    engine: EngineName
    explanations: list[Explanations]
    errors: list[dict[int, str]]  # by position
    checkpoint: Checkpoint | None = None
    seconds: float = 0.0
    shared_seconds: float = 0.0  # the part of `seconds` that more rows would not have added to
