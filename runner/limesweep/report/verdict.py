"""The findings in words. The terminal and the HTML report say the same."""

from dataclasses import dataclass

from limesweep.analysis.grid import gap_from_defaults, hides_runner_up, setting_text
from limesweep.analysis.measuring import is_trivial, triviality
from limesweep.analysis.phrases import agreement_text, counted, joined, percent
from limesweep.analysis.stability import FEWEST_SEEDS, TOO_WIDE, StabilityReport
from limesweep.records import Record
from limesweep.store.queue.status import Counts
from limesweep.text import printable

ALIKE_BETWEEN_ROWS = 0.9


@dataclass(frozen=True)
class Verdict:
    partial: str | None
    headline: str
    details: list[str]
    cautions: list[str]

    @property
    def sentences(self) -> list[str]:
        return [*filter(None, [self.partial]), self.headline, *self.details, *self.cautions]


def verdict(findings: StabilityReport) -> Verdict:
    partial, featured = partial_notice(findings.outline.counts), findings.featured
    if featured is None:
        return Verdict(partial, "There are no explanations to judge yet.", [], [])
    cautions = [*_quality_cautions(findings.settings), *_column_cautions(findings)]
    if obstacle := _obstacle(findings, featured):
        return Verdict(partial, obstacle, [], cautions)
    headline, details = _headline(findings, featured), _details(findings, featured)
    return Verdict(partial, headline, details, [*_sameness_caution(findings, featured), *cautions])


def group_sentences(findings: StabilityReport) -> list[str]:
    """For a table that is split into groups: the two extremes, at the setting nearest lime's defaults."""
    if is_trivial(findings.sweep, findings.k):
        return [f"{triviality(findings.k)}."]
    scored = [record for record in findings.table if record["jaccard_mean"] is not None]
    usual = min(scored, key=gap_from_defaults, default=None)
    groups = [record for record in scored if usual and record["setting_id"] == usual["setting_id"]]
    if len(groups) < 2:
        return ["There are no two groups with a score to compare."]
    groups.sort(key=lambda record: record["jaccard_mean"])
    least, most = (
        f"{printable(group['group'])}, {agreement_text(group)} on {counted(group['n_rows_min'], 'row')}"
        for group in (groups[0], groups[-1])
    )
    contrast = f"At {setting_text(groups[0])}, the least stable group is {least}. The most stable is {most}."
    apart = (groups[0]["jaccard_high"] or 1) < (groups[-1]["jaccard_low"] or 0)
    return [contrast] if apart else [contrast, "The difference may be chance."]


def partial_notice(counts: Counts) -> str | None:
    if counts.done == counts.total:
        return None
    failed = f", and {counts.failed:,} failed" if counts.failed else ""
    return f"Partial results: {counts.done:,} of {counts.total:,} jobs are done{failed}."


def _obstacle(findings: StabilityReport, featured: Record) -> str | None:
    if not findings.outline.n_pairs:
        return "Stability cannot be measured with one seed. Add more under [repeat]."
    if featured["jaccard_mean"] is None:
        return "Stability cannot be measured: no row has two explanations that are not empty."
    if is_trivial(findings.sweep, findings.k):
        return f"{triviality(findings.k)}."
    return None


def _headline(findings: StabilityReport, featured: Record) -> str:
    goal = f"a top-{findings.k} Jaccard of {findings.target:g}"
    if findings.recommended:
        return f"Recommended: {setting_text(featured)}, the cheapest setting that reaches {goal}."
    if (n_seeds := findings.outline.n_paired_seeds) < FEWEST_SEEDS:
        return f"No setting can be recommended on {n_seeds} paired seeds: that takes {FEWEST_SEEDS}."
    return f"No setting qualifies for {goal}."


def _details(findings: StabilityReport, featured: Record) -> list[str]:
    lists, objections = findings.lists, findings.objections(featured)
    if findings.recommended:
        opening = f"Its seeds agree at {agreement_text(featured)}."
    else:
        but = f" It {joined(objections)}." if objections else ""
        opening = f"The nearest miss is {setting_text(featured)}, at {agreement_text(featured)}.{but}"
    agreement = []
    if lists.unanimous_share is not None:
        agreement.append(
            f"All seeds give the same top {findings.k} for {percent(lists.unanimous_share)} of rows."
        )
    if lists.between_rows_jaccard is not None:
        agreement.append(f"Different rows agree at {lists.between_rows_jaccard:.2f}.")
    details = [opening, *filter(None, [" ".join(agreement)])]
    usual = min(findings.settings, key=gap_from_defaults)
    if usual is not featured and not any(gap_from_defaults(usual)) and usual["jaccard_mean"] is not None:
        details.append(f"Lime's defaults give {agreement_text(usual)}.")
    return details + ([] if findings.recommended else _advice(findings, featured))


def _advice(findings: StabilityReport, featured: Record) -> list[str]:
    if findings.outline.n_paired_seeds < FEWEST_SEEDS:
        return []
    if any(
        findings.reaches_target(setting) and findings.objections(setting) == [TOO_WIDE]
        for setting in findings.settings
    ):
        return ["A kernel wider than lime's default would qualify with --allow-wider, but is less local."]
    if featured["jaccard_mean"] >= findings.target and not findings.reaches_target(featured):
        return ["The nearest miss has a mean at the target, but too wide an interval. Add seeds."]
    return []


def _sameness_caution(findings: StabilityReport, featured: Record) -> list[str]:
    if (findings.lists.between_rows_jaccard or 0) < ALIKE_BETWEEN_ROWS:
        return []
    caution = f"Nearly every row gets the same top {findings.k}, so it says little about any one."
    if findings.sweep.seeding == "per_row" and hides_runner_up(featured, findings.k):
        caution += (
            " A rare seed could change all rows at once, which the interval can foresee only if"
            f" num_features is above {findings.k}."
        )
    return [caution]


def _quality_cautions(settings: list[Record]) -> list[str]:
    meanings = {
        "empty": "every weight is zero, so they are not scored",
        "starved": "the kernel is so narrow that all samples together weigh less than the row",
    }
    return [
        f"Some explanations are {quality} in {count:,} of {counted(len(settings), 'setting')}: {meaning}."
        for quality, meaning in meanings.items()
        if (count := sum(bool(setting[f"{quality}_share"]) for setting in settings))
    ]


def _column_cautions(findings: StabilityReport) -> list[str]:
    cautions = []
    if constant := findings.nearly_constant:
        names = joined([f"{name} (in {percent(share)} of lists)" for name, share in constant.items()])
        cautions.append(
            f"Nearly constant columns, whose weights are noisy, reach the top {findings.k}: {names}."
        )
    if flat := findings.sampled_as_zero:
        cautions.append(
            f"Lime samples a bin of {joined(flat)} as 0 instead of its value. "
            "Consider listing such columns as categorical."
        )
    return cautions
