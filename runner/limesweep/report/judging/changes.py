"""What a comparison of two sweeps comes to, in words."""

from dataclasses import replace

from limesweep.analysis.changes import FALSE_ALARMS, FEW_SEEDS_FALSE_ALARMS, FEWEST_SEEDS
from limesweep.analysis.comparison import MOST_SEEDS, Comparison, SettingComparison
from limesweep.analysis.grid import gap_from_defaults
from limesweep.analysis.question import is_trivial, triviality
from limesweep.report.phrases import counted, joined, percent, top
from limesweep.report.verdict import Finding, Verdict
from limesweep.text import listed

_ENOUGH_SEEDS = 5  # in each sweep, for the lower rate of false alarms
_CLEARER = 0.02  # in the seeds' Jaccard: another setting is then worth a finding of its own


def main_lines(comparison: Comparison) -> list[SettingComparison]:
    """The settings of `comparison` that its verdict is about.

    They are the one in use in A, and the most stable one if it shows changes that the other's noise hides.
    """

    def stability(line: SettingComparison) -> float:
        return min(line.jaccard_within_a or 0, line.jaccard_within_b or 0)

    scored = [line for line in comparison.settings if line.jaccard_between is not None]
    in_use = [line for line in scored if line.setting_id_a == comparison.a.sweep.in_use_setting_id]
    if not scored:
        return []
    clearest = min(scored, key=lambda line: (-round(stability(line), 2), gap_from_defaults(line.setting)))
    if in_use and stability(clearest) <= stability(in_use[0]) + _CLEARER:
        return in_use
    return [*in_use, clearest]


def over_limit(comparison: Comparison, max_changed: float) -> list[SettingComparison]:
    """The settings of `comparison` under which a larger share of rows than `max_changed` changed."""
    return [line for line in comparison.settings if (line.changed_share or 0) > max_changed]


def comparison_verdict(comparison: Comparison, max_changed: float | None = None) -> Verdict:
    """Say whose reasons changed in `comparison`, and whether that is more than the share `max_changed`."""
    partial = None
    if not all(line.complete for line in comparison.settings):
        partial = "Partial results: rows with jobs that are not done are left out."
    main = main_lines(comparison)
    findings = [_finding(comparison, line) for line in main]
    if main and (main[-1].changed_share or 0) > (main[0].changed_share or 0):
        findings = [_believed(findings[1]), _hidden_by_noise(findings[0])]
    if all(is_trivial(each.sweep, comparison.k) for each in (comparison.a, comparison.b)):
        findings = [Finding(f"{triviality(comparison.k)}.")]
    nothing = Finding("No row has explanations in both sweeps that could be compared.")
    findings = findings or [nothing]
    if max_changed is not None:
        findings.append(_limit_finding(comparison, max_changed))
    return Verdict(findings, partial, _cautions(comparison))


def _believed(clearest: Finding) -> Finding:
    advice = "Believe this count: the less noise a setting has, the fewer real changes it hides."
    return replace(clearest, details=[advice, *clearest.details])


def _hidden_by_noise(in_use: Finding) -> Finding:
    headline = "The setting in use is too noisy to show every change."
    return Finding(headline, in_use.sentences)


def _limit_finding(comparison: Comparison, max_changed: float) -> Finding:
    limit = f"{100 * max_changed:g}% of rows"
    if over := over_limit(comparison, max_changed):
        worst = max(over, key=lambda line: line.changed_share or 0)
        where = f"{counted(len(over), 'setting')}, most at {worst.setting}"
        return Finding(f"More than {limit} changed under {where}.", passed=False)
    return Finding(f"Under no setting did more than {limit} change.", passed=True)


def _finding(comparison: Comparison, line: SettingComparison) -> Finding:
    a, b, reasons = comparison.a.sweep, comparison.b.sweep, top(comparison.k, line.setting)
    at = f"the most stable setting, {line.setting}" if len(comparison.settings) > 1 else str(line.setting)
    if line.setting_id_a == a.in_use_setting_id:
        at = f"the setting in use, {line.setting}"
    names = ("A", "B") if a.name == b.name else (a.name, b.name)
    within = [
        f"{value:.3f} within {name}"
        for name, value in zip(names, (line.jaccard_within_a, line.jaccard_within_b), strict=True)
        if value is not None
    ]
    seeds = f", where seeds agree at {joined(within)}" if within else ""
    details = [f"The two sweeps agree at {line.jaccard_between:.3f}{seeds}."]
    if line.changed_share is None:
        return Finding(
            f"At {at}, telling which rows changed takes {FEWEST_SEEDS} seeds in each sweep.", details
        )
    count = len(line.changes.places)
    if not count:
        return Finding(f"At {at}, no row's {reasons} changed by more than seeds explain.", details)
    rows = f"{count:,} of {counted(line.n_rows, 'row')} ({percent(line.changed_share)})"
    if line.n_reversed:
        details.append(f"A reason's sign reversed in {counted(line.n_reversed, 'row')}.")
    details.append(f"Seeds alone would flag at most about {percent(false_alarms(comparison))} of rows.")
    return Finding(f"At {at}, the {reasons} of {rows} changed by more than seeds explain.", details)


def false_alarms(comparison: Comparison) -> float:
    """The chance, at most, that `comparison` flags a row which has not changed."""
    n_seeds = min(len(comparison.a.seeds), len(comparison.b.seeds))
    return FALSE_ALARMS if n_seeds >= _ENOUGH_SEEDS else FEW_SEEDS_FALSE_ALARMS


def _cautions(comparison: Comparison) -> list[str]:
    cautions, both = [], (comparison.a, comparison.b)
    if count := sum(a.label != b.label for a, b in comparison.rows):
        cautions.append(f"The sweeps explain different classes for {counted(count, 'row')}.")
    if count := int((~comparison.same_values).sum()):
        matched = counted(len(comparison.rows), "matched row")
        cautions.append(
            f"The sweeps hold different values for {count:,} of {matched}, "
            f"in {listed(comparison.differing_values)}. Their reasons may differ for that cause alone."
        )
    if comparison.matched_by == "row_id":
        cautions.append("Rows are matched by row_id. If they stand in another order, give both sweeps an id.")
    if not comparison.where and len(comparison.rows) < max(each.sweep.n_rows for each in both):
        sizes = joined([f"{each.sweep.n_rows:,} in {each.sweep.name}" for each in both])
        cautions.append(f"Only the {counted(len(comparison.rows), 'row')} in both are compared, of {sizes}.")
    for own, other in (both, both[::-1]):
        shared = {each.name for each in other.features}
        if names := [each.name for each in own.features if each.name not in shared]:
            cautions.append(f"Only {own.sweep.name} has {joined(names)}.")
    if any(len(each.seeds) > MOST_SEEDS for each in both):
        cautions.append(f"Each sweep's lowest {MOST_SEEDS} seeds are read.")
    return cautions
