"""What a method of explaining declares, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from limesweep.records import Batch, Explanations, Floats, Ints, Outcome, Predict
from limesweep.settings import EngineName, Seeding, Setting, Task

if TYPE_CHECKING:
    from limesweep.data.dataset import Column
    from limesweep.data.features import Features
    from limesweep.methods.comparing import Mismatch
    from limesweep.methods.snippets import SweepFacts
    from limesweep.methods.statistics import LimeStatistics
    from limesweep.models.model import Model
    from limesweep.models.outline import Outline
    from limesweep.trees.forest import Forest

OwnSetting = TypeVar("OwnSetting", bound=Setting)


@dataclass(frozen=True)
class Rows:
    """The rows to explain, with what the model said of them. Everything is by position.

    Attributes:
        seeding: Whether each row starts from the seed, or from where the row before it stopped.
        values: The encoded rows, as (rows, features).
        labels: For each row, the column of the model's output that is explained.
        outputs: That output, for each row itself.
        errors: The rows on which the model fails. Their jobs fail without calling it again.
        new_categories: By column and code, the categories whose code may stand for another in the next rows.
    """

    seeding: Seeding
    values: Floats
    labels: Ints
    outputs: Floats
    errors: dict[int, str]
    new_categories: dict[tuple[int, float], str] = field(default_factory=dict)

    @cached_property
    def have_gaps(self) -> bool:
        """Whether any cell is missing."""
        return bool(np.isnan(self.values).any())

    def first_positions(self) -> range:
        """The first row that the model answers, and a second to show that a sequential stream moves on."""
        first = next(position for position in range(len(self.values)) if position not in self.errors)
        count = 2 if self.seeding == "sequential" else 1
        return range(first, min(first + count, len(self.values)))

    def errors_among(self, positions: range) -> dict[int, str]:
        """The model's errors for the rows at `positions`."""
        return {position: error for position, error in self.errors.items() if position in positions}


class ModelAndData(Protocol):
    """What a method may read while it prepares. Each part is made when it is first asked for."""

    @property
    def model(self) -> "Model":
        """The model, with its task, classes and columns."""

    @property
    def checked_forest(self) -> "Forest | None":
        """The model's trees, if the tree kernel gives the model's outputs with them."""

    @property
    def background(self) -> Floats:
        """The encoded rows with which a row is compared."""

    @property
    def features(self) -> "Features":
        """The features that lists name, and the columns of each."""

    @property
    def statistics(self) -> "LimeStatistics":
        """The training data, and what lime learns from it."""


class PreparedMethod(Protocol):
    """A method that is prepared for one model and data set.

    It is pickled for workers, and several threads may call it at once. It may keep predictions from one
    call to the next, which must change no result and must not be pickled.
    """

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        """Compute the jobs of `batch`, whose positions are among `rows`, calling the model by `predict`."""


class Oracle(PreparedMethod, Protocol):
    """Another package's code for a method. It judges our own results, and can compute them in our place."""

    def audit(
        self, batch: Batch, rows: Rows, predict: Predict, explanations: list[Explanations], float32: bool
    ) -> list[dict[int, "Mismatch"]]:
        """For each of the batch's settings, the positions at which the oracle's whole list differs, and how.

        Args:
            batch: The jobs to compute again.
            rows: The rows that its positions refer to.
            predict: The model itself.
            explanations: Our own results, one for each of the batch's settings.
            float32: Whether the model computes in single precision, which allows more rounding.
        """


class Method(ABC, Generic[OwnSetting]):
    """A way of explaining: all that the rest of limesweep asks about it.

    A subclass sets the attributes that differ from these defaults. Its module imports nothing heavy, since
    the commands that only read ask it too.

    Attributes:
        setting_type: Its subclass of `Setting`, which declares its own grid keys.
        version: Grows by one with each release that changes any of its results. It then marks as `revised`
            every result that the change may have touched, so that all others are known to be the same.
        is_built_in: False for a user's function, whose code must be stored, trusted and recognised.
        follows_seeding: Whether it honours sequential seeding. Otherwise each row starts from the seed.
        has_std_errors: Whether it gives standard errors, and says which ranks are settled.
        samples_key: The grid key that sets or limits the number of its samples, if it has one.
        oracle: The name of the package whose results it must equal, if there is one.
        limit_of: The name of the method that tends to this one as its samples grow, if there is one.
        takes_groups: Whether it can explain several columns as one feature.
        weighs_own_value: Whether it weighs the row's own value and not its bin, so that is the `condition`.
        splits_bins: Whether it cuts below a dominant value that lime leaves in one bin with all lower ones.
        has_lime_sampling_faults: Whether it draws a bin of one value as 0, leaves a dominant value in one bin
            with those below it, and gives noisy weights to nearly constant columns.
    """

    setting_type: type[OwnSetting]
    version: ClassVar[int] = 1
    is_built_in: ClassVar[bool] = True
    follows_seeding: ClassVar[bool] = False
    has_std_errors: ClassVar[bool] = False
    samples_key: ClassVar[str | None] = None
    oracle: ClassVar[str | None] = None
    limit_of: ClassVar[str | None] = None
    takes_groups: ClassVar[bool] = False
    weighs_own_value: ClassVar[bool] = False
    splits_bins: ClassVar[bool] = False
    has_lime_sampling_faults: ClassVar[bool] = False

    @abstractmethod
    def shared(self, setting: OwnSetting) -> Hashable:
        """A value that is equal for `setting` and the others that can share its samples, and so a batch."""

    @abstractmethod
    def prepare(self, given: ModelAndData, settings: Sequence[OwnSetting]) -> PreparedMethod:
        """Learn from the model and the data, in `given`, all that is needed to explain under `settings`."""

    def for_new_categories(
        self, prepared: PreparedMethod, forest: "Forest", columns: "tuple[Column, ...]"
    ) -> PreparedMethod:
        """What explains in place of `prepared`, where `columns` gain categories that `forest` knows."""
        return prepared

    def prepare_oracle(self, given: ModelAndData) -> Oracle:
        """Prepare its oracle for the model and the data in `given`. Only a method that has one is asked."""
        raise NotImplementedError

    def representatives(self, settings: Sequence[OwnSetting]) -> list[OwnSetting]:
        """Those of many `settings` on which the fast engine is tried against the oracle before a run."""
        return list(settings)

    def warm_up(self, engine: EngineName) -> None:
        """Load the code that it needs under `engine`. A new worker does so before its first call."""

    def needs_train_classes(self, setting: OwnSetting) -> bool:
        """Whether `setting` needs the training rows' classes. The model gives them if the data has none."""
        return False

    def oracle_snippet(self, setting: OwnSetting, sweep: "SweepFacts") -> str | None:
        """Python to paste, with which its oracle explains a row of `sweep` under `setting`, if it can."""
        return None

    def check(self, setting: OwnSetting, n_features: int) -> None:
        """Raise an InputError that starts with the key, if `setting` cannot be computed for `n_features`."""

    def for_model(self, setting: OwnSetting, model: "Outline") -> OwnSetting:
        """`setting` with the keys filled in that follow from `model`. An InputError starts with a key."""
        return setting

    def check_suits(self, setting: OwnSetting, task: Task, n_classes: int) -> None:
        """Raise an InputError that starts with the key, if `setting` doesn't suit the model.

        Args:
            setting: The setting to check.
            task: The model's task.
            n_classes: The number of its classes. It is 0 for a regression, and before the model is trained.
        """

    def check_feasible(self, setting: OwnSetting, given: ModelAndData) -> None:
        """Raise an InputError if under `setting` every row would fail, for the model and data in `given`."""

    def is_revised(self, stored: Explanations) -> bool | None:
        """Whether this version changes a `stored` result of the last, or None if only computing tells."""
        return None

    def samples(self, setting: OwnSetting) -> int | None:
        """The most samples that one explanation may take under `setting`, or None if that is not known."""
        return setting.get(self.samples_key) if self.samples_key else None
