"""A setting of the method `shapley`."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from limesweep.settings import Setting
from limesweep.spec.limits import MAX_SAMPLES

Scale = Literal["output", "margin"]


@dataclass(frozen=True, kw_only=True)
class ShapleySetting(Setting):
    """What the Shapley values are of, and how long they may be sampled.

    Attributes:
        method: Always this method's name.
        max_samples: The number of samples at which a row stops, though its order is not settled.
        scale: Whether the output is explained, or the raw score before the link. It is None only until the
            model is known.
    """

    always_shown: ClassVar[tuple[str, ...]] = ("method", "scale")

    method: str = "shapley"
    max_samples: int = field(default=2**19, metadata={"ge": 64, "le": MAX_SAMPLES})
    scale: Scale | None = None
