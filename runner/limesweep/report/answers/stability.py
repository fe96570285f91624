"""The answer of `report`: how stable each setting is."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.table import Agreement, Stability
from limesweep.report.answer_table import AnswerTable, setting_record, tabulate
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS

FIRST_COLUMNS = (
    *("sweep", "setting_id", *LEADING_KEYS, "k", "n_pairs", "n_rows_min"),
    *("jaccard_mean", "jaccard_low", "jaccard_high", "jaccard_min"),
    *("top1_mean", "top1_low", "top1_high", "top1_min"),
    *("reference_jaccard", "reference_jaccard_low", "reference_jaccard_high"),
    *("reference_top1", "reference_top1_low", "reference_top1_high"),
    *("r2_mean", "neighbour_mass_mean", "starved_share", "empty_share", "complete"),
)


def stability_table(lines: Sequence[Stability], measure: str = "jaccard") -> AnswerTable:
    """A row for each of `lines`, which ends with the figures of `measure` if that is a further one."""
    if any(line.group is not None for line in lines):
        columns = [*FIRST_COLUMNS, "group", *TRAILING_KEYS, "gap_low", "gap_high"]
    else:
        columns = [*FIRST_COLUMNS, *TRAILING_KEYS]
    columns += [f"{measure}_{part}" for part in Agreement._fields]
    return tabulate(columns, map(stability_record, lines))


def stability_record(line: Stability) -> dict[str, Any]:
    """The values of `line`, by the names of their columns."""
    gap_low, gap_high = line.gap or (None, None)
    record = {
        "sweep": line.sweep,
        "setting_id": line.setting_id,
        **setting_record(line.setting),
        "k": line.k,
        "n_pairs": line.n_pairs,
        "n_rows_min": line.n_rows_min,
        "reference_jaccard": line.reference_jaccard.mean,
        "reference_jaccard_low": line.reference_jaccard.low,
        "reference_jaccard_high": line.reference_jaccard.high,
        "reference_top1": line.reference_top1.mean,
        "reference_top1_low": line.reference_top1.low,
        "reference_top1_high": line.reference_top1.high,
        "r2_mean": line.r2_mean,
        "neighbour_mass_mean": line.neighbour_mass_mean,
        "starved_share": line.starved_share,
        "empty_share": line.empty_share,
        "complete": line.complete,
        "group": line.group,
        "gap_low": gap_low,
        "gap_high": gap_high,
    }
    for measure, agreement in line.measures.items():
        for part, value in agreement._asdict().items():
            record[f"{measure}_{part}"] = value
    return record
