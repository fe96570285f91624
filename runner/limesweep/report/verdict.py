"""The verdict in words. The terminal and the HTML report say the same."""

from dataclasses import dataclass

from limesweep.analysis.grid import gap_from_defaults
from limesweep.analysis.question import is_trivial, triviality
from limesweep.analysis.stability import FEWEST_SEEDS, Objection, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.phrases import agreement_text, counted, joined, percent
from limesweep.store.queue.status import Counts
from limesweep.text import printable

ALIKE_BETWEEN_ROWS = 0.9
OBJECTIONS = {
    Objection.INCOMPLETE: "is not complete",
    Objection.EMPTY: "has empty explanations",
    Objection.STARVED: "has starved explanations",
    Objection.SHORT_LISTS: "has lists of fewer than k features",
    Objection.TOO_WIDE: "is wider than lime's default",
    Objection.LOW_R2: "does not reach the R² that was asked for",
    Objection.NOT_FAITHFUL: "is no more faithful than chance",
}


@dataclass(frozen=True)
class Verdict:
    partial: str | None
    headline: str
    details: list[str]
    cautions: list[str]

    @property
    def sentences(self) -> list[str]:
        return [*filter(None, [self.partial]), self.headline, *self.details, *self.cautions]


def verdict(report: StabilityReport) -> Verdict:
    partial, featured = partial_notice(report.summary.counts), report.featured
    if featured is None:
        return Verdict(partial, "There are no explanations to judge yet.", [], [])
    cautions = [*_quality_cautions(report.settings), *_column_cautions(report)]
    if obstacle := _obstacle(report, featured):
        return Verdict(partial, obstacle, [], cautions)
    headline, details = _headline(report, featured), _details(report, featured)
    return Verdict(partial, headline, details, [*_sameness_caution(report), *cautions])


def group_sentences(report: StabilityReport) -> list[str]:
    """For a table that is split into groups: the two extremes under one setting, and whether any differs."""
    if is_trivial(report.sweep, report.k):
        return [f"{triviality(report.k)}."]
    groups = [each for each in report.group_setting.groups if each.n_pairs] if report.group_setting else []
    if len(groups) < 2:
        return ["There are no two groups with a score to compare."]
    groups.sort(key=lambda each: each.jaccard.mean or 0)
    least, most = (
        f"{printable(str(each.group))}, {agreement_text(each.jaccard)} "
        f"on {counted(each.n_rows_min or 0, 'row')}"
        for each in (groups[0], groups[-1])
    )
    contrast = f"At {groups[0].setting}, the least stable group is {least}. The most stable is {most}."
    if differing := [str(each.group) for each in groups if each.gap and each.gap.differs]:
        return [contrast, f"These differ from the other rows by more than chance: {joined(differing)}."]
    judged = any(each.gap for each in groups)
    return [contrast, "The difference may be chance." if judged else "The groups are too small to judge."]


def partial_notice(counts: Counts) -> str | None:
    if counts.done == counts.total:
        return None
    failed = f", and {counts.failed:,} failed" if counts.failed else ""
    return f"Partial results: {counts.done:,} of {counts.total:,} jobs are done{failed}."


def _obstacle(report: StabilityReport, featured: Stability) -> str | None:
    if not len(report.summary.pairs):
        return "Stability cannot be measured with one seed. Add more under [repeat]."
    if featured.jaccard.mean is None:
        return "Stability cannot be measured: no row has two explanations that are not empty."
    if is_trivial(report.sweep, report.k):
        return f"{triviality(report.k)}."
    return None


def _headline(report: StabilityReport, featured: Stability) -> str:
    goal = f"a top-{report.k} Jaccard of {report.target:g}"
    if report.recommended:
        return f"Recommended: {featured.setting}, the cheapest setting that reaches {goal}."
    if (n_seeds := report.summary.n_paired_seeds) < FEWEST_SEEDS:
        return f"No setting can be recommended on {n_seeds} paired seeds: that takes {FEWEST_SEEDS}."
    return f"No setting qualifies for {goal}."


def _details(report: StabilityReport, featured: Stability) -> list[str]:
    lists, objections = (
        report.lists,
        [OBJECTIONS[each] for each in report.objections(featured) if each in OBJECTIONS],
    )
    if report.recommended:
        opening = f"Its seeds agree at {agreement_text(featured.jaccard)}."
    else:
        but = f" It {joined(objections)}." if objections else ""
        opening = f"The nearest miss is {featured.setting}, at {agreement_text(featured.jaccard)}.{but}"
    agreement = []
    if lists.unanimous_share is not None:
        agreement.append(
            f"All seeds give the same top {report.k} for {percent(lists.unanimous_share)} of rows."
        )
    if lists.between_rows_jaccard is not None:
        agreement.append(f"Different rows agree at {lists.between_rows_jaccard:.2f}.")
    details = [opening, *filter(None, [" ".join(agreement)])]
    usual = min(report.settings, key=lambda each: gap_from_defaults(each.setting))
    if usual is not featured and not any(gap_from_defaults(usual.setting)) and usual.jaccard.mean is not None:
        details.append(f"Lime's defaults give {agreement_text(usual.jaccard)}.")
    return details + ([] if report.recommended else _advice(report, featured))


def _advice(report: StabilityReport, featured: Stability) -> list[str]:
    if report.summary.n_paired_seeds < FEWEST_SEEDS:
        return []
    if any(report.objections(setting) == [Objection.TOO_WIDE] for setting in report.settings):
        return ["A kernel wider than lime's default would qualify with --allow-wider, but is less local."]
    if (featured.jaccard.mean or 0) >= report.target and Objection.UNSTABLE in report.objections(featured):
        return ["The nearest miss has a mean at the target, but too wide an interval. Add seeds."]
    return []


def _sameness_caution(report: StabilityReport) -> list[str]:
    if (report.lists.between_rows_jaccard or 0) < ALIKE_BETWEEN_ROWS:
        return []
    return [f"Nearly every row gets the same top {report.k}, so it says little about any one."]


def _quality_cautions(settings: list[Stability]) -> list[str]:
    meanings = {
        "empty": "every weight is zero, so they are not scored",
        "starved": "the kernel is so narrow that all samples together weigh less than the row",
    }
    return [
        f"Some explanations are {quality} in {count:,} of {counted(len(settings), 'setting')}: {meaning}."
        for quality, meaning in meanings.items()
        if (count := sum(bool(getattr(setting, f"{quality}_share")) for setting in settings))
    ]


def _column_cautions(report: StabilityReport) -> list[str]:
    cautions = []
    if constant := report.nearly_constant:
        names = joined([f"{name} (in {percent(share)} of lists)" for name, share in constant.items()])
        cautions.append(
            f"Nearly constant columns, whose weights are noisy, reach the top {report.k}: {names}."
        )
    if flat := report.sampled_as_zero:
        cautions.append(
            f"Lime samples a bin of {joined(flat)} as 0 instead of its value. "
            "Consider listing such columns as categorical."
        )
    return cautions
