"""The keys that define a LIME explanation, however many samples estimate it."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

from limesweep.errors import InputError
from limesweep.settings import Discretizer, Setting, Task

Selection = Literal["auto", "none", "highest_weights", "forward_selection", "lasso_path"]
Metric = Literal["euclidean", "manhattan", "cosine", "chebyshev"]

_WIDTH_BOUNDS = {"ge": 1e-100, "le": 1e100}  # lime squares the width
_MOST_FOR_FORWARD_SELECTION = 6  # features, as lime decides under "auto"


def default_width(n_features: int) -> float:
    """Lime's own kernel width for a table with `n_features`."""
    return math.sqrt(n_features) * 0.75


@dataclass(frozen=True, kw_only=True)
class KernelSetting(Setting):
    """A setting of a method that weighs samples by a kernel around the row. The defaults are stock lime's.

    Attributes:
        kernel_multiplier: The width, as a multiple of lime's default.
        kernel_width: The width itself. It is 0 until `completed` has derived it from the multiplier.
        discretizer: How numbers are cut into bins.
        feature_selection: How the list's features are chosen.
        sample_around_instance: Whether numbers are drawn around the row, and not around their mean.
        distance_metric: The distance that the kernel turns into a weight.
    """

    never_shown: ClassVar[tuple[str, ...]] = ("kernel_width",)

    kernel_multiplier: float = field(default=1.0, metadata=_WIDTH_BOUNDS)
    kernel_width: float = field(default=0.0, metadata=_WIDTH_BOUNDS)
    discretizer: Discretizer = "quartile"
    feature_selection: Selection = "auto"
    sample_around_instance: bool = False
    distance_metric: Metric = "euclidean"

    @property
    def around_row(self) -> bool:
        """Whether numbers are drawn around the row. With a discretizer, lime ignores the option."""
        return self.sample_around_instance and self.discretizer == "none"

    @property
    def selection(self) -> Selection:
        """The feature selection, with "auto" replaced by the one that it stands for."""
        if self.feature_selection != "auto":
            return self.feature_selection
        return "forward_selection" if self.num_features <= _MOST_FOR_FORWARD_SELECTION else "highest_weights"

    @property
    def limit(self) -> tuple[object, ...]:
        """Equal for settings that give the same explanation once their samples are without end."""
        fit = (self.selection, self.num_features, self.direction)
        return (self.identity.kernel_width, self.distance_metric, self.discretizer, self.around_row, *fit)

    @property
    def identity(self) -> Self:
        # A width and its multiplier give each other only up to rounding.
        return replace(self, kernel_multiplier=0.0, kernel_width=float(f"{self.kernel_width:.12g}"))

    def completed(self, n_features: int) -> Self:
        if self.kernel_width:
            return replace(self, kernel_multiplier=self.kernel_width / default_width(n_features))
        return self.with_multiplier(self.kernel_multiplier, n_features)

    def with_multiplier(self, multiplier: float, n_features: int) -> Self:
        """This setting at `multiplier` times the default width for `n_features`."""
        return replace(
            self, kernel_multiplier=multiplier, kernel_width=multiplier * default_width(n_features)
        )

    def usual_length(self, n_features: int) -> int:
        return n_features if self.selection == "none" else super().usual_length(n_features)

    def longest_list(self, n_features: int) -> int:
        # A lasso path that never starts gives every feature, whatever `num_features` says.
        return n_features if self.selection == "lasso_path" else self.usual_length(n_features)


def check_discretizer(setting: KernelSetting, task: Task) -> None:
    """Raise an InputError if the discretizer of `setting` cannot be fitted for this `task`."""
    if task == "regression" and setting.discretizer == "entropy":
        raise InputError('discretizer: "entropy" needs classes, and this is a regression.')
