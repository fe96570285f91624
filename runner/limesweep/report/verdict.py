"""The verdict in words. The terminal, the notebook and the HTML report say the same."""

from dataclasses import dataclass, field
from typing import NamedTuple

from limesweep.analysis.grid import gap_from_defaults
from limesweep.analysis.intervals import FEWEST_GROUP_ROWS
from limesweep.analysis.question import is_trivial, longest_list, triviality
from limesweep.analysis.stability import FEWEST_SEEDS, Objection, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import limit_method, method_of
from limesweep.report.check import Check, effect_text, miss_text
from limesweep.report.notebook import card
from limesweep.report.phrases import agreement_text, counted, joined, objections_text, percent, top, wrapped
from limesweep.store.queue.status import Counts
from limesweep.store.validation import read_check

ALIKE_BETWEEN_ROWS = 0.9
GOOD_FIT, FAIR_FIT = 0.7, 0.4  # as a mean R²
_FEW_MEASURED = 50  # rows, as after `faithfulness --where`
_NOT_ENOUGH_YET = {Objection.FEW_SEEDS, Objection.INCOMPLETE}
_CURED_BY_CONVERGING = {Objection.UNSTABLE, Objection.MISSES_TRUTH, Objection.STARVED}


class Finding(NamedTuple):
    """A headline about one setting, with its evidence. `passed` is None where it cannot be told."""

    headline: str
    details: list[str]
    passed: bool | None = None

    @property
    def sentences(self) -> list[str]:
        return [self.headline, *self.details]


@dataclass(frozen=True, repr=False)
class Verdict:
    """The first finding is about the setting in use, if there is one. The next says what to use instead."""

    partial: str | None
    findings: list[Finding]
    cautions: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [sentence for paragraph in self.paragraphs for sentence in paragraph]

    @property
    def paragraphs(self) -> list[list[str]]:
        parts = [[self.partial or ""], *(finding.sentences for finding in self.findings), self.cautions]
        return [part for part in parts if any(part)]

    def __repr__(self) -> str:
        return "\n\n".join("\n".join(map(wrapped, paragraph)) for paragraph in self.paragraphs)

    def _repr_html_(self) -> str:
        cards = [card(self.partial)] if self.partial else []
        cards += [card(each.headline, [" ".join(each.details)], passed=each.passed) for each in self.findings]
        return "".join([*cards, card("Cautions", self.cautions) if self.cautions else ""])


class LatestCheck(NamedTuple):
    check: Check
    checked_at: float
    outdated: str | None  # why it no longer speaks for the sweep


def verdict(report: StabilityReport) -> Verdict:
    partial, featured, in_use = partial_notice(report.summary.counts), report.featured, judge_in_use(report)
    findings = [in_use] if in_use else []
    if featured is None:
        return Verdict(partial, findings or [Finding("There are no explanations to judge yet.", [])])
    cautions = [*_quality_cautions(report.settings), *_column_cautions(report)]
    if obstacle := _obstacle(report, featured):
        said = in_use and obstacle in in_use.details
        return Verdict(partial, findings if said else [*findings, Finding(obstacle, [])], cautions)
    if not (in_use and in_use.passed and report.recommended in (None, report.in_use)):
        findings.append(_recommendation(report, featured, in_use))
    return Verdict(partial, findings, [*_sameness_caution(report, featured), *cautions])


def judge_in_use(report: StabilityReport) -> Finding | None:
    if (line := report.in_use) is None:
        return None
    if obstacle := _obstacle(report, line):
        return Finding(f"The setting in use cannot be judged: {line.setting}.", [obstacle])
    objections = report.objections(line)
    details = [
        f"Its seeds agree on the {top(report.k, line.setting)} at {agreement_text(line.jaccard)}, "
        f"and the whole interval must reach {report.target:g}.",
        objections_text(objections),
        *_evidence(report, line),
    ]
    latest = latest_check(report)
    unverified = latest and latest.check.setting_id == line.setting_id and latest.check.differences
    if unverified:
        details.insert(0, "The latest check could not reproduce its stored explanations.")
    elif line.setting_id not in report.faithfulness and not objections:
        details.append("Whether it is more faithful than chance is not known: `limesweep check` tells.")
    if line is report.recommended and not unverified and len(report.settings) > 1:
        details.append("It is also the recommended setting: the cheapest that qualifies.")
    passed: bool | None = not objections and not unverified
    may_reach = (line.jaccard.high or 1) >= report.target and not unverified
    if (
        may_reach
        and _NOT_ENOUGH_YET & {*objections}
        and {*objections} <= {*_NOT_ENOUGH_YET, Objection.UNSTABLE}
    ):
        passed = None
    outcome = {True: "passes", False: "fails", None: "cannot be judged yet"}[passed]
    return Finding(f"The setting in use {outcome}: {line.setting}.", [*filter(None, details)], passed)


def latest_check(report: StabilityReport) -> LatestCheck | None:
    if (stored := report.database.read(read_check, report.sweep.id)) is None:
        return None
    check, outdated = Check.from_json(stored.result), None
    if report.sweep.in_use_setting_id not in (None, check.setting_id):
        outdated = "another setting is in use"
    elif stored.revision != report.sweep.revision:
        outdated = "settings, seeds or rows were added"
    elif Objection.INCOMPLETE in check.objections and check.setting_id not in report.summary.unfinished:
        outdated = "its jobs were finished"
    elif (check.k, check.where) == (report.k, list(report.where)) and report.in_use:
        moved = abs((check.jaccard.mean or 0) - (report.in_use.jaccard.mean or 0)) > 1e-9
        outdated = "its pairs of seeds or its chosen rows are others" if moved else None
    return LatestCheck(check, stored.checked_at, outdated)


def group_sentences(report: StabilityReport, line: Stability | None = None) -> list[str]:
    """Whether any group of `line`, by default the report's `group_setting`, differs from the other rows."""
    if is_trivial(report.sweep, report.k):
        return [f"{triviality(report.k)}."]
    if (line := line or report.group_setting) is None or len(line.groups) < 2:
        return ["There are no two groups with a score to compare."]
    if len(report.summary.pairs) < 2:
        return ["Groups cannot be judged on one pair of seeds. Raise `seeds`."]
    judged = {str(each.group): each.gap for each in line.groups if each.gap}
    found = {
        "less": [name for name, gap in judged.items() if gap.high < 0],
        "more": [name for name, gap in judged.items() if gap.low > 0],
    }
    contrasts = [f"{word} stable for {joined(names)}" for word, names in found.items() if names]
    if contrasts:
        sentences = [
            f"At {line.setting}, groups differ by more than chance: "
            f"explanations are {' and '.join(contrasts)} than for the other rows."
        ]
    else:
        sentences = [f"At {line.setting}, the gaps between groups may be chance."] if judged else []
    if small := [str(each.group) for each in line.groups if not each.gap]:
        need = f"A group needs {FEWEST_GROUP_ROWS} scored rows, and so does the rest."
        sentences.append(f"Too few rows to judge: {joined(small)}. {need}")
    return sentences


def partial_notice(counts: Counts) -> str | None:
    if counts.done == counts.total:
        return None
    failed = f", and {counts.failed:,} failed" if counts.failed else ""
    return f"Partial results: {counts.done:,} of {counts.total:,} jobs are done{failed}."


def reference_name(report: StabilityReport) -> str:
    """What goes before "top k"."""
    reference = report.summary.reference
    return "true" if reference and method_of(reference.setting).limit_of else "reference's"


def _obstacle(report: StabilityReport, line: Stability) -> str | None:
    if not line.n_explanations:
        return "It has no explanations yet."
    if not len(report.summary.pairs):
        return "Stability cannot be measured with one seed. Raise `seeds`."
    if line.jaccard.mean is None:
        return "Stability cannot be measured: no row has two explanations that are not empty."
    if is_trivial(report.sweep, report.k):
        return f"{triviality(report.k)}."
    return None


def _recommendation(report: StabilityReport, featured: Stability, in_use: Finding | None) -> Finding:
    goal, agreement = f"a top-{report.k} Jaccard of {report.target:g}", agreement_text(featured.jaccard)
    if report.recommended:
        opening = (
            "Recommended" if not in_use else "Also qualifies" if in_use.passed else "Recommended instead"
        )
        headline = f"{opening}: {featured.setting}, the cheapest setting that reaches {goal}."
        details = [f"Its seeds agree at {agreement}.", *_evidence(report, featured), *_defaults(report)]
        return Finding(headline, details + _passed_over(report) + _converge_advice(report), True)
    headline, details = f"No setting qualifies for {goal}.", []
    if (n_seeds := report.summary.n_paired_seeds) < FEWEST_SEEDS:
        headline = f"No setting can be recommended on {n_seeds} paired seeds: that takes {FEWEST_SEEDS}."
    if featured is not report.in_use:
        objections = [each for each in report.objections(featured) if each != Objection.FEW_SEEDS]
        which = "The only one" if len(report.settings) == 1 else "The nearest miss"
        miss = f"{which} is {featured.setting}, at {agreement}. {objections_text(objections)}"
        details = [miss.rstrip(), *_evidence(report, featured), *_defaults(report)]
    return Finding(headline, details + _advice(report, featured) + _converge_advice(report), False)


def _evidence(report: StabilityReport, line: Stability) -> list[str]:
    found, unanimous = [_truth(report, line)], report.lists_of(line).unanimous_share
    if unanimous is not None:
        found.append(f"All seeds give the same top {report.k} for {percent(unanimous)} of rows.")
    found.append(_fit(line))
    if effects := report.faithfulness.get(line.setting_id):
        outcome = "beat" if effects.above_chance else "do not beat"
        found.append(f"Its reasons {outcome} random features: {effect_text(effects)}.")
        if not effects.above_chance and effects.n_rows < _FEW_MEASURED:
            first = "" if effects.n_rows < len(report.positions) else "add rows to the sweep, and "
            found.append(
                f"That may be for want of rows: {first}run `limesweep faithfulness` on more of them."
            )
    return [*filter(None, found)]


def _truth(report: StabilityReport, line: Stability) -> str | None:
    reference, share = report.summary.reference, report.reference_share(line)
    if reference is None or share is None:
        return None
    finds = f"It finds the {reference_name(report)} top {report.k} in {percent(share)} of its explanations"
    if (
        Objection.MISSES_TRUTH in (objections := report.objections(line))
        and Objection.UNSTABLE not in objections
    ):
        return f"{finds}, which is too few: {miss_text(line, report.target)}."
    whose = "" if report.has_truth(line) else f" The reference is {reference.setting}."
    return f"{finds} (Jaccard {line.reference_jaccard.mean:.3f}).{whose}"


def _passed_over(report: StabilityReport) -> list[str]:
    """Why settings that the table shows as stable are not recommended."""
    if (line := report.stable_but_wrong) is None:
        return []
    found = [f"Stable, but passed over: {line.setting}. {_truth(report, line)}"] * (line is not report.in_use)
    lime = (each for each in report.settings if limit_method(each.setting.method))
    if any(not report.objections(each) and not report.has_truth(each) for each in lime):
        found.append("Lime may miss the true reasons at its other stable settings too, so they come last.")
    return found


def _fit(line: Stability) -> str | None:
    if (r2 := line.r2_mean) is None or line.starved_share or line.empty_share:
        return None  # a starved model fits its one row perfectly
    how = "well" if r2 >= GOOD_FIT else "moderately" if r2 >= FAIR_FIT else "poorly"
    return (
        f"Its local models fit {how}: they account for {percent(max(r2, 0))} of how the model's output "
        f"varies near a row (R²={r2:.2f})."
    )


def _defaults(report: StabilityReport) -> list[str]:
    usual = min(report.settings, key=lambda each: gap_from_defaults(each.setting))
    said = usual is report.featured or report.in_use
    if said or any(gap_from_defaults(usual.setting)) or usual.jaccard.mean is None:
        return []
    share = report.reference_share(usual)
    truth = f", and find the {reference_name(report)} top {report.k} in {percent(share or 0)} of explanations"
    return [f"Lime's defaults give {agreement_text(usual.jaccard)}{'' if share is None else truth}."]


def _advice(report: StabilityReport, featured: Stability) -> list[str]:
    objections, setting = report.objections(featured), featured.setting
    if Objection.FEW_SEEDS in objections or Objection.INCOMPLETE in objections:
        return []
    if any(report.objections(each) == [Objection.TOO_WIDE] for each in report.settings):
        return ["A kernel wider than lime's default would qualify with --allow-wider, but is less local."]
    if Objection.NOT_FAITHFUL in objections:
        return ["The model may turn on features that act together. Try a narrower kernel, or another method."]
    if Objection.SHORT_LISTS in objections:
        return ["Raise num_features, or choose a smaller k."]
    if Objection.UNSTABLE not in objections or Objection.MISSES_TRUTH in objections:
        return []
    if (featured.jaccard.mean or 0) >= report.target:
        longer = ", or raise num_features above k" if longest_list(report.sweep, setting) <= report.k else ""
        return [f"Its mean is at the target, but its interval is too wide. Add seeds{longer}."]
    if method_of(setting).has_std_errors:
        return ["Features tie at that rank, or max_samples is too low: `limesweep inspect ROW` tells which."]
    return []


def _converge_advice(report: StabilityReport) -> list[str]:
    if any(method_of(each).limit_of for each in report.summary.settings.values()):
        return []
    lime = [set(report.objections(each)) for each in report.settings if limit_method(each.setting.method)]
    # One whose only fault lies elsewhere, as in an unfinished run, shows that lime may do.
    hopeless = all(each & {*_CURED_BY_CONVERGING, Objection.EMPTY, Objection.TOO_WIDE} for each in lime)
    if not hopeless or not any(each & _CURED_BY_CONVERGING for each in lime):
        return []
    return [
        'Add method = "converged" to the grid and run it again: it gives the explanation that '
        "lime tends to as its samples grow, without lime's noise."
    ]


def _sameness_caution(report: StabilityReport, featured: Stability) -> list[str]:
    if ((between := report.lists.between_rows_jaccard) or 0) < ALIKE_BETWEEN_ROWS:
        return []
    return [
        f"Nearly every row gets the same top {report.k} at {featured.setting}, so it says little about "
        f"any one: different rows agree at {between:.2f}."
    ]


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
            'List such columns as categorical, or use method = "converged", which draws the value.'
        )
    return cautions
