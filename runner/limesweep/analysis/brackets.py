"""Between which two widths the mean Jaccard last crosses a target."""

from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from typing import cast

from limesweep.analysis.grid import families
from limesweep.analysis.table import Stability
from limesweep.methods.kernel_setting import KernelSetting
from limesweep.settings import Setting

_TIGHT = 1.05  # the ratio of two widths that are close enough


@dataclass(frozen=True)
class Bracket:
    """Where settings that differ only in width cross a target.

    Attributes:
        widths: The line of each setting, narrowest first.
        target: The mean Jaccard that they cross.
    """

    widths: list[Stability]
    target: float

    @property
    def setting(self) -> KernelSetting:
        """The narrowest setting, which has the other options of them all."""
        return cast(KernelSetting, self.widths[0].setting)

    @property
    def crossings(self) -> list[tuple[Stability, Stability]]:
        """Each two neighbouring widths of which just one meets the target."""
        return [(a, b) for a, b in pairwise(self.widths) if self._meets(a) != self._meets(b)]

    @property
    def ends(self) -> tuple[Stability, Stability] | None:
        """The widest of the crossings, if there is one."""
        return self.crossings[-1] if self.crossings else None

    @property
    def crossing(self) -> str:
        """How the mean Jaccard passes the target at the last crossing, as the kernel widens."""
        ends_above = self._meets(self.widths[-1])
        if self.ends is None:
            return "always above" if ends_above else "always below"
        return "rising" if ends_above else "falling"

    def next_setting(self, n_features: int) -> Setting | None:
        """The setting halfway between the ends on a log scale, for `n_features`, unless they are close."""
        if self.ends is None:
            return None
        low, high = (end.setting.get("kernel_multiplier") for end in self.ends)
        if high <= low * _TIGHT:
            return None
        middle = float(f"{sqrt(low) * sqrt(high):.4g}")  # short enough to type
        return self.setting.with_multiplier(middle, n_features)

    def _meets(self, line: Stability) -> bool:
        """A setting whose explanations are all empty has no mean, and has collapsed."""
        return (line.jaccard.mean or 0) >= self.target


def brackets(lines: list[Stability], target: float) -> list[Bracket]:
    """A bracket of `target` for each family of `lines` that differ only in their kernel's width."""
    with_width = (line for line in lines if isinstance(line.setting, KernelSetting))
    return [Bracket(widths, target) for widths in families(with_width, "kernel_multiplier")]
