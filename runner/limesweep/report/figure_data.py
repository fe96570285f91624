"""The further reading that the figures and the HTML report need, around the featured setting."""

from functools import cached_property

from limesweep.analysis.grid import SAMPLE_KEYS, families
from limesweep.analysis.inspection import RowVerdict, judge_row
from limesweep.analysis.rows import RowStability, median_mass
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability

LEAST_STABLE_ROWS = 6


class FigureData:
    def __init__(self, report: StabilityReport) -> None:
        assert report.featured is not None
        self.report, self.featured = report, report.featured

    @cached_property
    def plane(self) -> list[Stability]:
        """The settings that differ from the featured one only in width and samples."""
        return self._family("kernel_multiplier", *SAMPLE_KEYS)

    @cached_property
    def widths(self) -> list[Stability]:
        """Those that differ only in width."""
        return self._family("kernel_multiplier")

    @cached_property
    def masses(self) -> list[float | None]:
        """The median neighbour mass at each of `widths`."""
        report, positions = self.report, self.report.positions
        return [
            median_mass(report.database, report.summary, each.setting_id, positions) for each in self.widths
        ]

    @cached_property
    def rows(self) -> list[RowStability]:
        return self.report.rows(self.featured)

    @cached_property
    def least_stable(self) -> list[RowVerdict]:
        """Rows on which every pair agrees are not among them."""
        report, chosen = self.report, [self.featured.setting_id]
        return [
            judge_row(report.database, report.summary, each.row, report.k, chosen)[0]
            for each in self.rows[:LEAST_STABLE_ROWS]
            if each.jaccard_min != 1
        ]

    def _family(self, *keys: str) -> list[Stability]:
        return next(each for each in families(self.report.settings, *keys) if self.featured in each)
