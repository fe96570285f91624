"""What a reader should know about a sweep, whether or not a setting qualifies."""

from collections.abc import Sequence

from limesweep.analysis.grid import families, gap_from_defaults, width_gap
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import SWEEP_METHOD, limit_method
from limesweep.report.phrases import counted, joined, option_text, percent
from limesweep.store.queue.status import Counts

_ALIKE_BETWEEN_ROWS = 0.9
_COLLAPSE = 0.1  # of the Jaccard, below that of the width nearest the default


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
    cautions = []
    for quality, shares, meaning in (
        ("empty", [line.empty_share for line in lines], "every weight is zero, so they are not scored"),
        (
            "starved",
            [line.starved_share for line in lines],
            "the kernel is so narrow that all samples together weigh less than the row",
        ),
    ):
        if found := sorted(share for share in shares if share):
            span = " to ".join(dict.fromkeys([percent(found[0]), percent(found[-1])]))
            cautions.append(
                f"In {len(found):,} of {counted(len(lines), 'setting')}, "
                f"{span} of the explanations are {quality}: {meaning}."
            )
    return cautions


def collapse_cautions(lines: Sequence[Stability]) -> list[str]:
    """Say at which width stability collapses, among those of `lines` that are nearest lime's defaults."""
    scored = [line for line in lines if line.jaccard.mean is not None]
    curves = [family for family in families(scored, "kernel_multiplier") if len(family) > 1]
    if not curves:
        return []
    curve = min(curves, key=lambda family: min(gap_from_defaults(line.setting) for line in family))
    usual = min(curve, key=lambda line: width_gap(line.setting))
    for narrow in reversed(curve[: curve.index(usual)]):
        fall = (usual.jaccard.mean or 0) - (narrow.jaccard.mean or 0)
        if fall > _COLLAPSE and (narrow.jaccard.high or 1) < (usual.jaccard.low or 0):
            width = option_text(narrow.setting.get("kernel_multiplier"))
            return [
                f"Stability collapses at {width} times the default width: seeds agree at "
                f"{narrow.jaccard.mean:.2f} there, against {usual.jaccard.mean:.2f} at {usual.setting}."
            ]
    return []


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
    if unseen := report.in_one_bin:
        cautions.append(
            f"Lime cannot tell the commonest value of {joined(unseen)} from any lower one, however much that "
            f'matters. List such columns as categorical, or use method = "{limit_method(SWEEP_METHOD)}".'
        )
    return cautions
