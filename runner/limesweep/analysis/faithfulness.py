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
    """One setting's mean effects over some rows, with a 95% interval for their difference.

    Attributes:
        sweep: The sweep's name.
        setting_id: The setting's id.
        setting: The setting.
        k: How many features of each list were replaced.
        n_rows: How many rows were measured.
        effect: How far that moves the model's output.
        random_effect: How far as many random features move it.
        difference_low: The interval's lower end, or None for a single row.
        difference_high: Its upper end.
    """

    sweep: str
    setting_id: int
    setting: Setting
    k: int
    n_rows: int
    effect: float
    random_effect: float
    difference_low: float | None
    difference_high: float | None

    @property
    def above_chance(self) -> bool:
        """Whether the top k surely move the model more than random features do."""
        return self.difference_low is not None and self.difference_low > 0


def summarise_effects(
    summary: SweepSummary, k: int, effects: Mapping[int, Effects], positions: Sequence[int] | None = None
) -> list[Faithfulness]:
    """A line for each setting that was measured on any of the chosen rows.

    Args:
        summary: The sweep's plan.
        k: The depth at which the effects were measured.
        effects: The effects, by setting id.
        positions: The chosen rows, or None for all.
    """
    lines = []
    for key, measured in effects.items():
        chosen = slice(None) if positions is None else np.isin(measured.positions, positions)
        effect, random_effect = measured.effect[chosen], measured.random_effect[chosen]
        if not len(effect) or key not in summary.settings:
            continue
        low, high = rows_interval(effect - random_effect) or (None, None)
        line = Faithfulness(
            sweep=summary.sweep.name,
            setting_id=key,
            setting=summary.settings[key],
            k=k,
            n_rows=len(effect),
            effect=float(effect.mean()),
            random_effect=float(random_effect.mean()),
            difference_low=low,
            difference_high=high,
        )
        lines.append(line)
    return lines
