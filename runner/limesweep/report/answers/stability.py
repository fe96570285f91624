"""The answer of `report`: how stable each setting is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from limesweep.analysis.grid import shown_options, varying_options
from limesweep.analysis.misled import Misled
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Agreement, Stability
from limesweep.methods import limit_method
from limesweep.report.answer import Answer, Excerpt, Part
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.judging.cautions import partial_notice
from limesweep.report.judging.groups import group_sentences
from limesweep.report.judging.overall import overall_verdict
from limesweep.report.phrases import clipped, flags, interval_text
from limesweep.report.verdict import Finding, Verdict
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS

FIRST_COLUMNS = (
    *("sweep", "setting_id", *LEADING_KEYS, "k", "n_pairs", "n_rows_min"),
    *("jaccard_mean", "jaccard_low", "jaccard_high", "jaccard_min"),
    *("top1_mean", "top1_low", "top1_high", "top1_min"),
    *("reference_jaccard", "reference_jaccard_low", "reference_jaccard_high"),
    *("reference_top1", "reference_top1_low", "reference_top1_high"),
    *("r2_mean", "neighbour_mass_mean", "starved_share", "empty_share", "complete"),
)
MISLED_COLUMNS = ("misled_share", "misled_low", "misled_high")
_LESSER_FIGURES = ("jaccard_min", "top1_mean", "top1_min", "reference_jaccard", "reference_top1")
_LEAST_NEEDED = ("top1_min", "reference_top1", "jaccard_min", "top1_mean")
_INTERVAL = "jaccard 95%_interval"
_GROUP_WIDTH = 24


def stability_answer(report: StabilityReport, by: Sequence[str], *, judged: bool) -> Answer:
    """A row for each setting, or for each setting and group.

    Args:
        report: What is known about the sweep.
        by: The columns that it is split by.
        judged: Whether the verdict also judges the settings, which reads some of their lists again.
    """
    columns = [*FIRST_COLUMNS, *TRAILING_KEYS]
    figures = [f"{name}_{part}" for name in ("jaccard", report.measure) for part in ("mean", "low", "high")]
    if report.is_grouped:
        columns = [*FIRST_COLUMNS, "group", *TRAILING_KEYS, "gap_low", "gap_high"]
        figures = ["group", *figures, "gap_low", "gap_high"]
    else:
        figures.append("reference_jaccard")
    columns += [f"{report.measure}_{part}" for part in Agreement._fields]
    columns += MISLED_COLUMNS
    figures.append("misled_share")

    verdict = overall_verdict(report) if judged else Verdict(partial=partial_notice(report.summary.counts))
    if report.is_grouped:
        verdict = _group_verdict(report, verdict)
    layout = long_layout = _layout(report, verdict, report.table)
    splits_only_rows = len(report.slice.by_rows) >= len(set(by))
    if report.is_grouped and splits_only_rows and len(report.settings) > 1:
        line = report.group_setting or report.settings[0]
        note = f"This table is for {line.setting}. Change that with --where or --all-settings."
        layout = [*_layout(report, verdict, line.groups), [note]]
    return Answer(
        table=tabulate(columns, map(stability_record, report.table)),
        shown=[*shown_options(report.table), *figures],
        verdict=verdict,
        layout=layout,
        long_layout=long_layout,
    )


def stability_record(line: Stability) -> dict[str, Any]:
    """The values of `line`, by the names of their columns, among its other fields."""
    gap_low, gap_high = line.gap or (None, None)
    record = {
        **vars(line),
        **setting_record(line.setting),
        "reference_jaccard": line.reference_jaccard.mean,
        "reference_jaccard_low": line.reference_jaccard.low,
        "reference_jaccard_high": line.reference_jaccard.high,
        "reference_top1": line.reference_top1.mean,
        "reference_top1_low": line.reference_top1.low,
        "reference_top1_high": line.reference_top1.high,
        "gap_low": gap_low,
        "gap_high": gap_high,
        **misled_record(line.misled),
    }
    for measure, agreement in line.measures.items():
        for part, value in agreement._asdict().items():
            record[f"{measure}_{part}"] = value
    return record


def misled_record(misled: Misled | None) -> dict[str, float | None]:
    """The share in `misled` and its interval, by the names of their columns."""
    figures = (misled.share, misled.low, misled.high) if misled else (None, None, None)
    return dict(zip(MISLED_COLUMNS, figures, strict=True))


def _group_verdict(report: StabilityReport, overall: Verdict) -> Verdict:
    """What the overall verdict says of the setting in use, and then whether the groups differ."""
    findings = []
    if overall.findings and report.in_use:
        first, *others = overall.findings
        findings.append(replace(first, details=[*first.details, *(each.headline for each in others)]))
    headline, *details = group_sentences(report)
    return Verdict([*findings, Finding(headline, details)], overall.partial)


def _layout(report: StabilityReport, verdict: Verdict, lines: Sequence[Stability]) -> list[Part]:
    """What is said of the setting in use and its alternative comes before the table, and the rest after."""
    if not any(line.n_explanations for line in lines):
        return [verdict]
    excerpt = _excerpt(report, lines)
    if report.in_use is None:
        return [excerpt, verdict]
    n_opening = 1 if report.is_grouped else len(verdict.findings)
    opening = Verdict(verdict.findings[:n_opening], verdict.partial)
    closing = Verdict(verdict.findings[n_opening:], cautions=verdict.cautions)
    return [opening, excerpt, closing]


def _excerpt(report: StabilityReport, lines: Sequence[Stability]) -> Excerpt:
    if report.is_grouped:
        options = varying_options(lines)
    else:
        options = sorted(shown_options(lines), key=lambda option: option != report.by)
    columns = {key: [line.setting.get(key) for line in lines] for key in options}
    for heading, cells in _figures(report, lines).items():
        if heading == "jaccard_mean" or any(cell is not None for cell in cells):
            columns[heading] = cells
    notes = [
        flags(line, brief=_has_sampled_reference(report)) for line in lines
    ]  # its six measures need the room
    if any(notes):
        columns["note"] = notes
    marks, legend = _marks(report, lines)
    return Excerpt(columns, _spare(report), marks, legend=legend)


def _figures(report: StabilityReport, lines: Sequence[Stability]) -> dict[str, list[Any]]:
    """The cells under each heading that a terminal may show."""
    figures: dict[str, list[Any]] = {}
    if report.is_grouped:
        figures["group"] = [clipped(str(line.group), _GROUP_WIDTH) for line in lines]
        figures["rows"] = [line.n_rows_min for line in lines]
    figures["jaccard_mean"] = [line.jaccard.mean for line in lines]
    figures[_INTERVAL] = [interval_text(line.jaccard, "-") for line in lines]
    figures["gap to other rows_95% interval"] = [
        f"{line.gap.low:+.3f} to {line.gap.high:+.3f}" if line.gap else None for line in lines
    ]
    records = [stability_record(line) for line in lines]
    for name in _LESSER_FIGURES:
        figures[name] = [record[name] for record in records]
    if not _has_sampled_reference(report):
        figures["misled_share"] = [record["misled_share"] for record in records]
    if report.measure != "jaccard":
        asked = [line.measures[report.measure] for line in lines]
        figures[f"{report.measure}_mean"] = [each.mean for each in asked]
        figures[f"{report.measure}_min"] = [each.min for each in asked]
        figures[f"{report.measure}_95% interval"] = [interval_text(each, "-") for each in asked]
    return figures


def _spare(report: StabilityReport) -> list[str]:
    """The headings that give way in a narrow terminal, in turn."""
    if report.measure != "jaccard":
        lesser = [name for name in _LEAST_NEEDED if not name.startswith(f"{report.measure}_")]
        return [*lesser, "reference_jaccard", "misled_share", _INTERVAL]
    if report.is_grouped:
        return [*_LEAST_NEEDED, "reference_jaccard", _INTERVAL, "misled_share"]
    return [_INTERVAL] if _has_sampled_reference(report) else [*_LEAST_NEEDED, "reference_jaccard"]


def _has_sampled_reference(report: StabilityReport) -> bool:
    """Whether a sampling method is compared with itself. Such a table is read for all six measures."""
    reference = report.summary.reference
    return reference is not None and limit_method(reference.setting.method) is not None


def _marks(report: StabilityReport, lines: Sequence[Stability]) -> tuple[list[str], str]:
    """The signs before each line, for the settings in use and recommended, and their legend."""
    if report.is_grouped or len(lines) == 1:
        return [], ""
    marks, legend = [""] * len(lines), []
    for sign, role, marked in (("*", "in use", report.in_use), (">", "recommended", report.recommended)):
        for place, line in enumerate(lines):
            if line is marked:
                marks[place] += sign
                legend.append(f"{sign} {role}")
    return marks, "   ".join(legend)
