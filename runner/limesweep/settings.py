"""LIME's options. The grid's keys are declared here, once."""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal, NamedTuple

Discretizer = Literal["none", "quartile", "decile", "entropy"]
Selection = Literal["auto", "none", "highest_weights", "forward_selection", "lasso_path"]
Metric = Literal["euclidean", "manhattan", "cosine", "chebyshev"]
Seeding = Literal["per_row", "sequential"]
Task = Literal["classification", "regression"]
EngineName = Literal["fast", "lime"]

SCREENING_ALPHA = 0.01  # lime's penalty in the fit that finds the highest weights


def default_width(n_features: int) -> float:
    return math.sqrt(n_features) * 0.75


class Draw(NamedTuple):
    """The options that decide the samples. Settings that agree on these share samples and predictions."""

    num_samples: int
    discretizer: Discretizer
    around_row: bool


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One combination of LIME options. The defaults are lime's own."""

    kernel_multiplier: float = 1.0
    kernel_width: float
    num_samples: int = 5000
    discretizer: Discretizer = "quartile"
    feature_selection: Selection = "auto"
    num_features: int = 10
    sample_around_instance: bool = False
    distance_metric: Metric = "euclidean"
    ridge_alpha: float = 1.0

    @property
    def draw(self) -> Draw:
        around_row = self.sample_around_instance and self.discretizer == "none"
        return Draw(self.num_samples, self.discretizer, around_row)

    @property
    def selection(self) -> Selection:
        """The method that `auto` stands for."""
        if self.feature_selection != "auto":
            return self.feature_selection
        return "forward_selection" if self.num_features <= 6 else "highest_weights"

    @property
    def identity(self) -> "Setting":
        """Equal for two settings that differ only in whether the width was given as a multiplier."""
        return replace(self, kernel_multiplier=0.0, kernel_width=float(f"{self.kernel_width:.12g}"))

    def __str__(self) -> str:
        plain = Setting(kernel_width=self.kernel_width)
        changed = [key for key in GRID_KEYS[1:] if getattr(self, key) != getattr(plain, key)]
        options = [f"{key}={getattr(self, key)}" for key in changed]
        return ", ".join([f"kernel_multiplier={self.kernel_multiplier:.4g}", *options])


GRID_KEYS = tuple(field.name for field in fields(Setting))
WIDTH_KEYS = ("kernel_multiplier", "kernel_width")
