"""Which reasons the rows get, in all and in each group, and whether the groups differ in stability."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from limesweep.analysis.rows import feature_shares
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability, measure_settings
from limesweep.report.answers.stability import stability_record
from limesweep.report.figures.data import FigureData
from limesweep.report.judging.groups import group_sentences
from limesweep.report.page.settings import limits
from limesweep.report.page.tables import Cell, Table, shaded, table
from limesweep.report.phrases import percent
from limesweep.store.queries.slices import Slice, choose_slice
from limesweep.store.queries.summary import read_attribute_names

_MOST_GROUPS, _MOST_ATTRIBUTES, _MOST_FEATURES = 20, 6, 10
_MOST_GROUPED = 300_000  # explanations that are read again, for attributes that were not asked for


class Split(NamedTuple):
    """The rows in groups.

    Attributes:
        by: What divides them.
        sentences: Whether the groups differ.
        stability: A line for each group.
        reasons: How often each group gets each of the commonest reasons.
    """

    by: str
    sentences: list[str]
    stability: Table
    reasons: list[Table]


def reasons(data: FigureData) -> Table:
    """How often the commonest reasons are given, under the subject of `data` and the recommended setting."""
    report = data.report
    shares = {
        f"{data.role(line) or 'explanations'}_share": report.lists_of(line).feature_shares
        for line in (data.subject, report.recommended or data.subject)
    }
    records = [
        {"feature": report.summary.features[number].name}
        | {key: shares[key].get(number, 0) for key in shares}
        for number in _commonest(list(shares.values()))
    ]
    return table(records, ["feature", *shares])


def splits(data: FigureData) -> tuple[list[Split], list[str]]:
    """Split the rows of `data` as was asked and, as far as is quick, by each attribute. Name the rest too.

    The splits share one 5% chance of a false alarm.
    """
    report = data.report
    line, database = report.group_setting, report.database
    if line is None:
        return [], []
    slices = {str(report.by): report.slice} if report.is_grouped else {}
    names = [name for name in database.read(read_attribute_names, report.sweep.id) if name not in slices]
    for name in names[: min(_MOST_ATTRIBUTES, _MOST_GROUPED // line.n_explanations)]:
        chosen = database.read(choose_slice, report.sweep, report.where, f"attribute:{name}")
        if len(chosen.groups) <= _MOST_GROUPS:
            slices[name] = chosen
    found = []
    for by, chosen in slices.items():
        chosen = chosen._replace(settings={line.setting_id: line.setting})
        [split] = measure_settings(database, report.summary, chosen, report.k, n_splits=len(slices))
        by_group = _reasons_by_group(data, chosen) if len(chosen.groups) <= _MOST_GROUPS else []
        found.append(Split(by, group_sentences(report, split), _stability(report, split), by_group))
    return found, [name for name in names if name not in slices]


def _stability(report: StabilityReport, split: Stability) -> Table:
    def verdict(group: Stability) -> Cell | None:
        if split.is_exact:
            return None
        if group.gap is None:
            return Cell("not judged")
        return Cell("differs", passed=False) if group.gap.differs else Cell("may be chance")

    records = [stability_record(group) | {"verdict": verdict(group), "gap": None} for group in split.groups]
    gap = [] if split.is_exact else ["gap", "verdict"]
    columns = ["group", "jaccard_mean", "misled_share", *gap, "n_rows_min"]
    return table(records, columns, limits(report), {"n_rows_min": "Scored rows"})


def _reasons_by_group(data: FigureData, chosen: Slice) -> list[Table]:
    report = data.report
    lists, positions = report.read_lists(data.subject), np.asarray(report.positions)
    shares = [
        feature_shares(lists.part(rows=positions.searchsorted(each.positions))) for each in chosen.groups
    ]
    numbers = _commonest([feature_shares(lists), *shares])

    def cell(down: int, across: int) -> Cell:
        share = shares[across].get(numbers[down], 0)
        return Cell(percent(share), shade=share)

    names = [report.summary.features[number].name for number in numbers]
    headings = [f"{group.label} ({len(group.positions):,})" for group in chosen.groups]
    return shaded("Feature", names, headings, cell)


def _commonest(shares: Sequence[Mapping[int, float]]) -> list[int]:
    """The features with the largest share in any of `shares`, in the order of the first."""
    numbers = sorted({number for own in shares for number in own})
    numbers.sort(key=lambda number: -max(own.get(number, 0) for own in shares))
    return sorted(numbers[:_MOST_FEATURES], key=lambda number: -shares[0].get(number, 0))
