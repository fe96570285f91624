"""What a reader should know about a sweep, whether or not a setting qualifies."""

from collections.abc import Sequence

from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import SWEEP_METHOD, limit_method
from limesweep.report.phrases import counted, joined, percent
from limesweep.store.queue.status import Counts

_ALIKE_BETWEEN_ROWS = 0.9


def partial_notice(counts: Counts) -> str | None:
    """How many jobs are done, unless `counts` show that all are."""
    if counts.done == counts.total:
        return None
    failed = f", and {counts.failed:,} failed" if counts.failed else ""
    return f"Partial results: {counts.done:,} of {counts.total:,} jobs are done{failed}."


def sameness_cautions(report: StabilityReport, line: Stability) -> list[str]:
    """Warn if `line`, a setting of `report`, gives nearly every row the same reasons."""
    between = report.lists_of(line).between_rows_jaccard
    if between is None or between < _ALIKE_BETWEEN_ROWS:
        return []
    return [
        f"Nearly every row gets the same top {report.k} at {line.setting}, so it says little about "
        f"any one: different rows agree at {between:.2f}."
    ]


def quality_cautions(lines: Sequence[Stability]) -> list[str]:
    """Warn if any of `lines` has empty or starved explanations."""
    settings = counted(len(lines), "setting")
    cautions = []
    if n_empty := sum(bool(line.empty_share) for line in lines):
        cautions.append(
            f"Some explanations are empty in {n_empty:,} of {settings}: "
            "every weight is zero, so they are not scored."
        )
    if n_starved := sum(bool(line.starved_share) for line in lines):
        cautions.append(
            f"Some explanations are starved in {n_starved:,} of {settings}: "
            "the kernel is so narrow that all samples together weigh less than the row."
        )
    return cautions


def column_cautions(report: StabilityReport) -> list[str]:
    """Warn of the columns in `report` that lime samples badly."""
    cautions = []
    if constant := report.nearly_constant:
        names = joined([f"{name} (in {percent(share)} of lists)" for name, share in constant.items()])
        cautions.append(
            f"Nearly constant columns, whose weights are noisy, reach the top {report.k}: {names}."
        )
    if flat := report.sampled_as_zero:
        cautions.append(
            f"Lime samples a bin of {joined(flat)} as 0 instead of its value. List such columns as "
            f'categorical, or use method = "{limit_method(SWEEP_METHOD)}", which draws the value.'
        )
    return cautions
