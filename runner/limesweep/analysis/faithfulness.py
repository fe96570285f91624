"""Whether a setting's top k move the model more than as many random features do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from limesweep.analysis.fair_rows import FairSamples
from limesweep.analysis.intervals import rows_interval
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import read_lists
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.validation import Effects, read_faithfulness

MOST_SEEDS = 10  # whose lists are measured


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


def stored_faithfulness(
    database: Database, summary: SweepSummary, k: int, positions: Sequence[int] | None
) -> list[Faithfulness]:
    """A line for each setting whose stored effects hold a fair sample of the chosen rows, as they are now.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        k: The depth at which the effects were measured.
        positions: The chosen rows, or None for all.
    """
    stored = database.read(read_faithfulness, summary.sweep.id, k)
    keys = [key for key in stored if key in summary.settings]
    samples = FairSamples(summary.sweep.n_rows, positions)
    candidates = samples.candidates
    series = [summary.series[key][:MOST_SEEDS] for key in keys]
    fair = {}
    for key, lists in zip(keys, read_lists(database, series, candidates.tolist(), 1), strict=True):
        measured = stored[key].positions
        without_list = candidates[~(lists.usable & (lists.lengths > 0)).any(axis=0)]  # nothing to measure
        chosen = np.isin(measured, samples.among(np.union1d(measured, without_list)))
        fair[key] = Effects(measured[chosen], stored[key].effect[chosen], stored[key].random_effect[chosen])
    return summarise_effects(summary, k, fair)


def summarise_effects(summary: SweepSummary, k: int, effects: Mapping[int, Effects]) -> list[Faithfulness]:
    """A line for each setting that has `effects` at depth `k`, by its id in `summary`."""
    lines = []
    for key, measured in effects.items():
        _, effect, random_effect = measured
        if not len(effect):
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
