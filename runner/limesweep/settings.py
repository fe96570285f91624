"""Settings. The grid's keys are declared here, once."""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal

Discretizer = Literal["none", "quartile", "decile", "entropy"]
Selection = Literal["auto", "none", "highest_weights", "forward_selection", "lasso_path"]
Metric = Literal["euclidean", "manhattan", "cosine", "chebyshev"]
Direction = Literal["any", "positive", "negative"]
Seeding = Literal["per_row", "sequential"]
Task = Literal["classification", "regression"]
EngineName = Literal["fast", "lime"]

DEFAULT_MAX_SAMPLES = 2**20


def default_width(n_features: int) -> float:
    return math.sqrt(n_features) * 0.75


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One way of explaining: a method and its options. The defaults are stock lime's.

    A key that the method does not use is None.
    """

    kernel_multiplier: float | None = 1.0
    kernel_width: float | None
    num_samples: int | None = 5000
    discretizer: Discretizer | None = "quartile"
    feature_selection: Selection | None = "auto"
    num_features: int = 10
    sample_around_instance: bool | None = False
    distance_metric: Metric | None = "euclidean"
    ridge_alpha: float | None = 1.0
    method: str = "lime"  # or "converged", or a user's "module:function"
    max_samples: int | None = None
    direction: Direction = "any"
    options: str | None = None  # a function's own, as JSON with sorted keys

    @property
    def around_row(self) -> bool:
        """Whether numbers are drawn around the row. With a discretizer, lime ignores the option."""
        return bool(self.sample_around_instance) and self.discretizer == "none"

    @property
    def selection(self) -> Selection | None:
        """The method that `auto` stands for."""
        if self.feature_selection != "auto":
            return self.feature_selection
        return "forward_selection" if self.num_features <= 6 else "highest_weights"

    def longest_list(self, n_features: int) -> int:
        """A lasso path that never starts gives every feature, whatever `num_features` says."""
        return n_features if self.selection in ("none", "lasso_path") else min(self.num_features, n_features)

    @property
    def identity(self) -> "Setting":
        """Equal for two settings that differ only in whether the width was given as a multiplier."""
        width = self.kernel_width and float(f"{self.kernel_width:.12g}")
        return replace(self, kernel_multiplier=None, kernel_width=width)

    def __str__(self) -> str:
        """The width and the samples, and whichever other keys are not lime's defaults."""
        always = ("kernel_multiplier", "num_samples")
        values = {key: getattr(self, key) for key in ("method", *GRID_KEYS) if key != "kernel_width"}
        shown = {
            key: f"{value:.4g}" if isinstance(value, float) else value
            for key, value in values.items()
            if value is not None and (key in always or value != getattr(Setting, key))
        }
        if self.max_samples == DEFAULT_MAX_SAMPLES:
            del shown["max_samples"]
        return ", ".join(f"{key}={value}" for key, value in shown.items())


GRID_KEYS = tuple(field.name for field in fields(Setting))
# Views have lime's keys first and the methods' last, since a released view's columns keep their places.
LIME_KEYS, METHOD_KEYS = GRID_KEYS[:9], GRID_KEYS[9:]
WIDTH_KEYS = ("kernel_multiplier", "kernel_width")
