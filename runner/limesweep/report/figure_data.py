"""The further reading that the figures and the HTML report need, around the featured setting."""

from collections import defaultdict
from functools import cached_property
from statistics import median

from limesweep.analysis.grid import OTHER_OPTIONS
from limesweep.analysis.inspection import judge_row
from limesweep.analysis.stability import StabilityReport
from limesweep.records import Record
from limesweep.store.queries import row_details
from limesweep.store.queries.top_lists import at_most

LEAST_STABLE_ROWS = 6
_MOST_MASSES = 50_000


class FigureData:
    def __init__(self, findings: StabilityReport) -> None:
        assert findings.featured is not None
        self.findings, self.featured = findings, findings.featured
        self._read = findings.database.read

    @cached_property
    def plane(self) -> list[Record]:
        """The settings that differ from the featured one only in width and samples."""
        settings = self.findings.settings
        return [each for each in settings if all(each[key] == self.featured[key] for key in OTHER_OPTIONS)]

    @cached_property
    def widths(self) -> list[Record]:
        """Those that differ only in width, with the median `neighbour_mass` of a sample of their rows."""
        settings = [each for each in self.plane if each["num_samples"] == self.featured["num_samples"]]
        n_series = len(settings) * len(self.findings.outline.seeds)
        row_ids = at_most(list(self._sliced_rows), max(_MOST_MASSES // n_series, 1))
        ids, masses = [setting["setting_id"] for setting in settings], defaultdict(list)
        for fit in self._read(row_details.fits, self.findings.sweep, ids, row_ids):
            masses[fit["setting_id"]].append(fit["neighbour_mass"])
        medians = {key: median(values) for key, values in masses.items()}
        return [setting | {"neighbour_mass": medians.get(setting["setting_id"])} for setting in settings]

    @cached_property
    def rows(self) -> list[Record]:
        """The rows that could be scored under the featured setting, least stable first."""
        rows, findings = self._sliced_rows, self.findings
        row_ids = list(rows) if len(rows) < findings.sweep.n_rows else None
        found = self._read(row_details.row_stability, findings.k, [self.featured["setting_id"]], row_ids)
        scored = [
            rows[each["row_id"]] | each
            for each in found
            if each["jaccard_mean"] is not None and each["row_id"] in rows
        ]
        return sorted(scored, key=lambda row: (round(row["jaccard_mean"], 9), row["row_id"]))

    @cached_property
    def least_stable(self) -> list[Record]:
        """Each with its verdict and `features`. Rows on which every pair agrees are not among them."""
        findings, chosen = self.findings, {self.featured["setting_id"]}
        return [
            row | judge_row(findings.database, findings.outline, row, findings.k, chosen)[0]
            for row in self.rows[:LEAST_STABLE_ROWS]
            if row["jaccard_min"] < 1
        ]

    @cached_property
    def _sliced_rows(self) -> dict[int, Record]:
        rows = self._read(row_details.read_rows, self.findings.sweep)
        return {rows[position]["row_id"]: rows[position] for position in self.findings.positions}
