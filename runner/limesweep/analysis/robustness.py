"""How far each source moves a setting's reasons, from the lists of its draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from limesweep.analysis.intervals import draws_interval
from limesweep.analysis.scoring import all_pairs, by_pair, by_row
from limesweep.analysis.stability import StabilityReport
from limesweep.errors import InputError
from limesweep.store.queries.lists import NOT_DONE
from limesweep.store.robustness import NUDGE, SEED, SOURCES, Draw, Figures, read_drawn_lists, read_robustness

N_DRAWS = 10
_ROWS = range(10, 10_001)  # fewer could not speak for a sweep
_LARGEST_NUDGE = 10


@dataclass(frozen=True)
class RobustnessOptions:
    """How robustness is to be measured. A bad value is an InputError.

    Attributes:
        nudge: The size of a nudge, in standard deviations.
        rows: How many rows to measure at most, or None for a number that suits each setting.
        progress: Whether to show a progress bar.
    """

    nudge: float
    rows: int | None
    progress: bool

    def __post_init__(self) -> None:
        if not isinstance(self.nudge, Real) or not 0 <= float(self.nudge) <= _LARGEST_NUDGE:
            raise InputError(
                f"nudge must be from 0 to {_LARGEST_NUDGE} standard deviations, not {self.nudge!r}"
            )
        if self.rows is not None and not (isinstance(self.rows, Integral) and self.rows in _ROWS):
            raise InputError(f"rows must be from {_ROWS[0]} to {_ROWS[-1]:,}, not {self.rows!r}")


@dataclass(frozen=True)
class SweepRobustness:
    """What is stored of a sweep's robustness, on the rows that a report is about.

    Attributes:
        report: Has the sweep, its settings and those rows.
        by_setting: For the id of each setting that was measured, the figures of each source in turn.
        cautions: What went wrong or was left out, if it was measured just now.
    """

    report: StabilityReport
    by_setting: dict[int, list[Figures]]
    cautions: Sequence[str] = ()

    @property
    def main_setting_id(self) -> int:
        """The setting to put into words: the one in use, else the report's featured one, else the first."""
        in_use = self.report.sweep.in_use_setting_id
        if in_use is not None and in_use in self.by_setting:
            return in_use
        featured = self.report.featured if len(self.by_setting) > 1 else None
        if featured and featured.setting_id in self.by_setting:
            return featured.setting_id
        return next(iter(self.by_setting))


def stored_robustness(report: StabilityReport, cautions: Sequence[str] = ()) -> SweepRobustness:
    """The `stored_figures` of the settings that `report` is about, with these `cautions`."""
    stored = stored_figures(report)
    return SweepRobustness(
        report, {key: stored[key] for key in report.slice.settings if key in stored}, cautions
    )


def stored_figures(report: StabilityReport) -> dict[int, list[Figures]]:
    """By setting id, the figures for the very rows of `report`, at its k or else the nearest."""
    stored = report.database.read(read_robustness, report.sweep.id, report.positions)
    stored.sort(key=lambda each: (abs(each.k - report.k), -each.k, SOURCES.index(each.source)))
    by_setting: dict[int, list[Figures]] = {}
    for each in stored:
        own = by_setting.setdefault(each.setting_id, [])
        if not own or own[0].k == each.k:
            own.append(each)
    return by_setting


def summarise_draws(
    report: StabilityReport, setting_id: int, positions: Sequence[int], sources: Sequence[str], nudge: float
) -> Iterator[Figures]:
    """The figures of each source that has any lists to compare.

    Every two seeds are compared. Under another source, a draw is compared with the sweep's own rows and
    model under the same seed.

    Args:
        report: Has the sweep and k.
        setting_id: The setting's id.
        positions: The rows that were explained in every draw.
        sources: The sources, of which `seed` is one.
        nudge: The size of the nudges.
    """
    read = {
        source: report.database.read(
            read_drawn_lists,
            report.sweep.id,
            setting_id,
            Draw.of(source, nudge, N_DRAWS),
            positions,
            report.k,
        )
        for source in sources
    }
    unchanged, _ = read[SEED]
    for source, (own, changes) in read.items():
        if source == SEED:
            lists, pairs = own, all_pairs(N_DRAWS)
        else:
            lists, pairs = unchanged.then(own), np.arange(2 * N_DRAWS).reshape(2, -1).T
        of_pairs, of_rows = by_pair(lists, pairs), by_row(lists, pairs)
        mean = of_pairs.overall_jaccard()
        if mean is None:
            continue
        low, high = draws_interval(pairs, of_pairs.means(), of_rows.means()) or (None, None)
        is_done = own.quality != NOT_DONE
        yield Figures(
            setting_id=setting_id,
            source=source,
            k=report.k,
            nudge=float(nudge) if source == NUDGE else None,
            n_rows=int(np.count_nonzero(of_rows.counts)),
            n_draws=int(is_done.any(axis=1).sum()),
            jaccard_mean=mean,
            jaccard_low=low,
            jaccard_high=high,
            output_change=float(changes[is_done].mean()),
            n_failed=int(np.count_nonzero(~is_done)),
        )
