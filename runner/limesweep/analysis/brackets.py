"""Between which two widths the mean Jaccard last crosses a target."""

from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from typing import Any, cast

from limesweep.analysis.grid import OTHER_OPTIONS, families, setting_columns
from limesweep.analysis.table import Stability
from limesweep.methods.kernel_setting import KernelSetting
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS, Setting

TIGHT = 1.05
BRACKET_COLUMNS = (
    *("sweep", *(key for key in OTHER_OPTIONS if key in LEADING_KEYS), "num_samples", "k"),
    *(f"{name}_{side}" for name in ("multiplier", "width", "jaccard_at") for side in ("low", "high")),
    *("crossing", "n_crossings", *TRAILING_KEYS),
)


@dataclass(frozen=True)
class Bracket:
    """Where settings that differ only in width cross a target."""

    widths: list[Stability]  # narrowest first
    target: float

    @property
    def setting(self) -> KernelSetting:
        return cast(KernelSetting, self.widths[0].setting)

    @property
    def crossings(self) -> list[tuple[Stability, Stability]]:
        return [(a, b) for a, b in pairwise(self.widths) if self._meets(a) != self._meets(b)]

    @property
    def ends(self) -> tuple[Stability, Stability] | None:
        return self.crossings[-1] if self.crossings else None

    def next_setting(self, n_features: int) -> Setting | None:
        """Halfway between the ends on a log scale, unless they are close enough."""
        if self.ends is None:
            return None
        low, high = (end.setting.get("kernel_multiplier") for end in self.ends)
        if high <= low * TIGHT:
            return None
        middle = float(f"{sqrt(low) * sqrt(high):.4g}")  # short enough to type
        return self.setting.with_multiplier(middle, n_features)

    def columns(self) -> dict[str, Any]:
        first, ends_above = self.widths[0], self._meets(self.widths[-1])
        falling, rising = ("falling", "rising") if self.ends else ("always below", "always above")
        values = setting_columns(self.setting) | {"sweep": first.sweep, "k": first.k}
        values |= {"crossing": rising if ends_above else falling, "n_crossings": len(self.crossings)}
        for side, end in zip(("low", "high"), self.ends or (), strict=False):
            values[f"multiplier_{side}"] = end.setting.get("kernel_multiplier")
            values[f"width_{side}"] = end.setting.get("kernel_width")
            values[f"jaccard_at_{side}"] = end.jaccard.mean
        return {column: values.get(column) for column in BRACKET_COLUMNS}

    def _meets(self, line: Stability) -> bool:
        """A setting whose explanations are all empty has no mean, and has collapsed."""
        return (line.jaccard.mean or 0) >= self.target


def brackets(lines: list[Stability], target: float) -> list[Bracket]:
    """One for each combination of the other options. A method with no kernel has none."""
    with_width = (line for line in lines if isinstance(line.setting, KernelSetting))
    return [Bracket(widths, target) for widths in families(with_width, "kernel_multiplier")]
