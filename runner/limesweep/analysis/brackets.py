"""Between which two widths the mean Jaccard last crosses a target."""

from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

from limesweep.analysis.grid import OTHER_OPTIONS, families
from limesweep.records import Record
from limesweep.settings import Setting, default_width

TIGHT = 1.05
_KEPT_OPTIONS = (*OTHER_OPTIONS, "num_samples")
_ENDS = {"multiplier": "kernel_multiplier", "width": "kernel_width", "jaccard_at": "jaccard_mean"}
BRACKET_COLUMNS = (
    *("sweep", *_KEPT_OPTIONS, "k"),
    *(f"{name}_{side}" for name in _ENDS for side in ("low", "high")),
    *("crossing", "n_crossings"),
)


@dataclass(frozen=True)
class Bracket:
    widths: list[Record]  # settings that differ only in width, narrowest first
    target: float

    @property
    def crossings(self) -> list[tuple[Record, Record]]:
        return [(a, b) for a, b in pairwise(self.widths) if self._meets(a) != self._meets(b)]

    @property
    def ends(self) -> tuple[Record, Record] | None:
        return self.crossings[-1] if self.crossings else None

    def next_setting(self, n_features: int) -> Setting | None:
        """Halfway between the ends on a log scale, unless they are close enough."""
        if self.ends is None:
            return None
        low, high = (end["kernel_multiplier"] for end in self.ends)
        if high <= low * TIGHT:
            return None
        middle = float(f"{sqrt(low) * sqrt(high):.4g}")  # short enough to type
        options = {key: self.widths[0][key] for key in _KEPT_OPTIONS}
        return Setting(kernel_multiplier=middle, kernel_width=middle * default_width(n_features), **options)

    @property
    def record(self) -> Record:
        ends, ends_above = self.ends, self._meets(self.widths[-1])
        record = {column: self.widths[0].get(column) for column in BRACKET_COLUMNS}
        record["n_crossings"] = len(self.crossings)
        if ends is None:
            return record | {"crossing": "always above" if ends_above else "always below"}
        for side, end in zip(("low", "high"), ends, strict=True):
            record |= {f"{name}_{side}": end[key] for name, key in _ENDS.items()}
        return record | {"crossing": "rising" if ends_above else "falling"}

    def _meets(self, setting: Record) -> bool:
        """A setting whose explanations are all empty has no mean, and has collapsed."""
        return (setting["jaccard_mean"] or 0) >= self.target


def brackets(settings: list[Record], target: float) -> list[Bracket]:
    return [Bracket(widths, target) for widths in families(settings, "kernel_multiplier")]
