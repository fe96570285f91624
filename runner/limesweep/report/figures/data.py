"""Which settings and rows the figures and the HTML report show, and the further reading that they need."""

from dataclasses import replace
from functools import cached_property

from limesweep.analysis.grid import (
    OTHER_OPTIONS,
    SAMPLE_KEYS,
    cost,
    families,
    gap_from_defaults,
    varying_options,
)
from limesweep.analysis.inspection import RowVerdict, judge_row
from limesweep.analysis.rows import RowStability, median_mass
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import is_limit, method_of
from limesweep.methods.kernel_setting import KernelSetting

_LEAST_STABLE_ROWS, _EXAMPLE_ROWS = 6, 2
_MOST_SIDE_BY_SIDE = 12
_WIDTH = "kernel_multiplier"


class FigureData:
    """The settings and rows of `report` that its figures show.

    Rows are examined under `subject`: the setting in use, else the featured one.
    """

    def __init__(self, report: StabilityReport) -> None:
        assert report.featured is not None
        self.report, self.featured = report, report.featured
        in_use = report.in_use
        self.subject = in_use if in_use and in_use.n_explanations else report.featured
        self._scored = [each for each in report.settings if each.n_explanations]

    @cached_property
    def _planes(self) -> list[list[Stability]]:
        return families(self._scored, _WIDTH, *SAMPLE_KEYS)

    @cached_property
    def plane(self) -> list[Stability]:
        """Settings that differ only in width and samples: those around the one in use, else the most."""

        def preference(plane: list[Stability]) -> tuple[int, ...]:
            return len(plane) > 1, self.report.in_use in plane, len(plane), self.featured in plane

        return max(self._planes, key=preference)

    @property
    def held(self) -> dict[str, object]:
        """The plane's values of the other options that the sweep varied."""
        values = {key: self.plane[0].setting.get(key) for key in varying_options(self._scored, OTHER_OPTIONS)}
        return {key: value for key, value in values.items() if value is not None}

    @cached_property
    def by_width(self) -> list[list[Stability]]:
        """A curve for each sample count of the plane, fewest first. None at all if no width varies."""
        curves = sorted(families(self.plane, _WIDTH), key=lambda curve: cost(curve[0].setting))
        return curves if any(len(curve) > 1 for curve in curves) else []

    @cached_property
    def by_samples(self) -> list[list[Stability]]:
        """A curve for each width of the plane. None at all if no sample count varies."""
        curves = families(self.plane, *SAMPLE_KEYS)
        return curves if any(len(curve) > 1 for curve in curves) else []

    @cached_property
    def limits(self) -> list[Stability]:
        """The settings that the plane's tend to as their samples grow, by width."""
        own = self.plane[0].setting
        if not isinstance(own, KernelSetting):
            return []
        alike = [
            each
            for each in self._scored
            if method_of(each.setting).limit_of == own.method
            and is_limit(each.setting, replace(own, kernel_width=each.setting.get("kernel_width")))
        ]
        return max(families(alike, _WIDTH), key=lambda curve: cost(curve[0].setting), default=[])

    @cached_property
    def widths(self) -> list[Stability]:
        """One of `by_width`: the subject's, else the one with the most samples."""
        curves = [curve for curve in self.by_width if len(curve) > 1]
        for curve in curves:
            if self.subject in curve:
                return curve
        return curves[-1] if curves else []

    @cached_property
    def masses(self) -> list[float | None]:
        """The median neighbour mass at each of `widths`."""
        report, positions = self.report, self.report.positions
        return [
            median_mass(report.database, report.summary, each.setting_id, positions) for each in self.widths
        ]

    @cached_property
    def side_by_side(self) -> list[Stability]:
        """The settings to compare where more than width and samples vary: all, or the best of each kind."""
        if len(self._planes) < 2:
            return []
        if len(self._scored) <= _MOST_SIDE_BY_SIDE:
            return self._scored
        shortfall = self.report.shortfall
        best = sorted((min(plane, key=shortfall) for plane in self._planes), key=shortfall)
        of_each_method = {each.setting.method: each for each in reversed(best)}.values()
        usual = min(self._scored, key=lambda each: gap_from_defaults(each.setting))
        wanted = [self.subject, self.featured, usual, *of_each_method, *best]
        ids = list(dict.fromkeys(each.setting_id for each in wanted))[:_MOST_SIDE_BY_SIDE]
        return [each for each in self._scored if each.setting_id in ids]

    @cached_property
    def rows(self) -> list[RowStability]:
        """The rows that could be scored under the subject, least stable first."""
        return self.report.rows(self.subject)

    @cached_property
    def unstable(self) -> bool:
        """Whether some pair of seeds disagrees on some row."""
        return bool(self.rows) and self.rows[0].jaccard_min != 1

    @cached_property
    def examined(self) -> list[RowVerdict]:
        """The least stable rows or, if all seeds agree on all rows, a few as examples."""
        report, chosen = self.report, [self.subject.setting_id]
        rows = [each for each in self.rows[:_LEAST_STABLE_ROWS] if each.jaccard_min != 1]
        return [
            judge_row(report.database, report.summary, each.row, report.k, chosen)[0]
            for each in rows or self.rows[:_EXAMPLE_ROWS]
        ]

    def role(self, line: Stability) -> str:
        """Whether the setting of `line` is in use, recommended, both or neither, as words for a label."""
        roles = {"in use": self.report.in_use, "recommended": self.report.recommended}
        return ", ".join(name for name, own in roles.items() if own is line)
