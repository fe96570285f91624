"""A setting of the method `converged`."""

from dataclasses import dataclass, field
from typing import ClassVar

from limesweep.methods.kernel_setting import KernelSetting
from limesweep.spec.limits import MAX_SAMPLES


@dataclass(frozen=True, kw_only=True)
class ConvergedSetting(KernelSetting):
    """Those of lime's options that shape its limit.

    Attributes:
        method: Always this method's name.
        max_samples: The number of samples at which a row stops, though its order is not settled.
    """

    always_shown: ClassVar[tuple[str, ...]] = ("method", "kernel_multiplier")

    method: str = "converged"
    max_samples: int = field(default=2**20, metadata={"ge": 64, "le": MAX_SAMPLES})
