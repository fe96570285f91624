"""Whether a setting's top k move the model more than as many random features do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from limesweep.analysis.intervals import rows_interval
from limesweep.settings import Setting
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.validation import Effects


@dataclass(frozen=True)
class Faithfulness:
    """One setting's mean effects over some rows, with a 95% interval for their difference."""

    sweep: str
    setting_id: int
    setting: Setting
    k: int
    n_rows: int
    effect: float
    random_effect: float
    difference_low: float | None  # None for a single row
    difference_high: float | None

    @property
    def above_chance(self) -> bool:
        return self.difference_low is not None and self.difference_low > 0


def summarise_effects(
    summary: SweepSummary, k: int, effects: Mapping[int, Effects], positions: Sequence[int] | None = None
) -> list[Faithfulness]:
    """A line for each setting of `effects`, which is by id, that was measured on any of `positions`."""
    lines = []
    for key, measured in effects.items():
        chosen = slice(None) if positions is None else np.isin(measured.positions, positions)
        effect, random_effect = measured.effect[chosen], measured.random_effect[chosen]
        if len(effect) and key in summary.settings:
            ends = rows_interval(effect - random_effect) or (None, None)
            figures = (len(effect), float(effect.mean()), float(random_effect.mean()))
            lines.append(Faithfulness(summary.sweep.name, key, summary.settings[key], k, *figures, *ends))
    return lines
