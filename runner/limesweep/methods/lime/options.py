"""A setting of the method `lime`, in which every one of lime's options has a value."""

from typing import NamedTuple, Self

from limesweep.settings import Discretizer, Metric, Selection, Setting

SCREENING_ALPHA = 0.01  # lime's penalty in the fit that finds the highest weights


class Draw(NamedTuple):
    """The options that decide the samples. Settings that agree on these share samples and predictions."""

    num_samples: int
    discretizer: Discretizer
    around_row: bool


class LimeOptions(NamedTuple):
    kernel_width: float
    num_samples: int
    discretizer: Discretizer
    selection: Selection  # never "auto"
    num_features: int
    around_row: bool
    distance_metric: Metric
    ridge_alpha: float

    @classmethod
    def of(cls, setting: Setting) -> Self:
        return cls(*(getattr(setting, name) for name in cls._fields))

    @property
    def draw(self) -> Draw:
        return Draw(self.num_samples, self.discretizer, self.around_row)
