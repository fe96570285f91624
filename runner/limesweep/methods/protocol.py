"""The rows to explain, with what the model said of them."""

from dataclasses import dataclass

from limesweep.records import Floats, Ints
from limesweep.settings import Seeding


@dataclass(frozen=True)
class Rows:
    """Everything is by position."""

    seeding: Seeding
    values: Floats  # (rows, features)
    labels: Ints  # (rows,) the model's output that is explained
    outputs: Floats  # (rows,) that output, for the row itself
    errors: dict[int, str]  # rows on which the model fails. Their jobs fail without calling it again
