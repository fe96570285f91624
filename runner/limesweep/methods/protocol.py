"""What a method of explaining declares, and what it is given."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from limesweep.records import Batch, Floats, Ints, Outcome, Predict
from limesweep.settings import Seeding, Setting

if TYPE_CHECKING:
    from limesweep.methods.statistics import LimeStatistics


@dataclass(frozen=True)
class Rows:
    """The rows to explain, with what the model said of them. Everything is by position."""

    seeding: Seeding
    values: Floats  # (rows, features)
    labels: Ints  # (rows,) the model's output that is explained
    outputs: Floats  # (rows,) that output, for the row itself
    errors: dict[int, str]  # rows on which the model fails. Their jobs fail without calling it again

    @cached_property
    def have_gaps(self) -> bool:
        return bool(np.isnan(self.values).any())

    def first_positions(self) -> range:
        """The first row that the model answers, and a second to show that a sequential stream moves on."""
        first = next(position for position in range(len(self.values)) if position not in self.errors)
        return range(first, min(first + (2 if self.seeding == "sequential" else 1), len(self.values)))

    def errors_among(self, positions: range) -> dict[int, str]:
        return {position: error for position, error in self.errors.items() if position in positions}


class Engine(Protocol):
    """A method that is prepared for one data set.

    It is pickled for workers, and several threads may call it at once. It may keep predictions from one
    call to the next, which must change no result and must not be pickled.
    """

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome: ...


class Method(Protocol):
    """A way of explaining. Its module imports nothing heavy, since commands that only read ask it too."""

    @property
    def defaults(self) -> Mapping[str, object]:
        """The grid keys that it uses, besides `method`, `direction` and `num_features`."""

    def check(self, setting: Setting, n_features: int) -> None:
        """Raises an InputError, which starts with the key, for a setting that it cannot compute."""

    def shared(self, setting: Setting) -> Hashable:
        """Equal for settings that can share their samples and predictions, and so a batch."""

    def cost(self, setting: Setting) -> float:
        """The most samples that one explanation may take."""

    def prepare(self, statistics: "LimeStatistics", settings: Sequence[Setting]) -> Engine: ...
