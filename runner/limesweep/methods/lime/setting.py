"""A setting of the method `lime`."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, cast

from limesweep.methods.kernel_setting import KernelSetting
from limesweep.records import Batch
from limesweep.settings import Discretizer
from limesweep.spec.limits import MAX_SAMPLES

SCREENING_ALPHA = 0.01  # lime's penalty in the fit that finds the highest weights


class Draw(NamedTuple):
    """The options that decide the samples. Settings that agree on these share samples and predictions.

    Attributes:
        num_samples: How many are drawn.
        discretizer: The bins from which numbers are drawn.
        around_row: Whether numbers are drawn around the row.
    """

    num_samples: int
    discretizer: Discretizer
    around_row: bool


@dataclass(frozen=True, kw_only=True)
class LimeSetting(KernelSetting):
    """A value for each of stock lime's options.

    Attributes:
        method: Always this method's name.
        num_samples: The size of the neighbourhood, which includes the row.
        ridge_alpha: The penalty of the local model.
    """

    always_shown: ClassVar[tuple[str, ...]] = ("method", "kernel_multiplier", "num_samples")

    method: str = "lime"
    num_samples: int = field(default=5000, metadata={"ge": 2, "le": MAX_SAMPLES})
    ridge_alpha: float = field(default=1.0, metadata={"gt": 0})

    @property
    def draw(self) -> Draw:
        """The options that decide this setting's samples."""
        return Draw(self.num_samples, self.discretizer, self.around_row)


def lime_settings(batch: Batch) -> tuple[LimeSetting, ...]:
    """The settings of `batch`, which was given to this method and so has only its own."""
    return cast(tuple[LimeSetting, ...], batch.settings)
