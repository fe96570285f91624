"""Short answers to an auditor's three questions, which sum up the overall verdict."""

from collections.abc import Sequence

from limesweep.analysis.grid import SAMPLE_KEYS, varying_options
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.judging.evidence import EXACT, TOO_EARLY, objections_text, obstacle
from limesweep.report.judging.in_use import judge_in_use
from limesweep.report.judging.misleading import misled_advice, misled_sentences
from limesweep.report.judging.robustness import instability_sentences
from limesweep.report.phrases import counted, percent, setting_name
from limesweep.report.verdict import Finding
from limesweep.store.robustness import Figures

_SPOILT = (Objection.EMPTY, Objection.STARVED, Objection.SHORT_LISTS)


def short_answers(report: StabilityReport, line: Stability, robustness: Sequence[Figures]) -> list[Finding]:
    """Whether a setting's reasons stay the same and are right for the row, and what to use.

    Args:
        report: What is known about the sweep.
        line: The setting.
        robustness: Its figures for each source of instability that was measured.
    """
    return [_same(report, line, robustness), _right(report, line), _choice(report)]


def _same(report: StabilityReport, line: Stability, robustness: Sequence[Figures]) -> Finding:
    if why_not := obstacle(report, line):
        return Finding("That cannot be told.", [why_not])
    objections = report.objections(line)
    details = [f"The weights are {EXACT}."] if line.is_exact else _agreement(report, line)
    if Objection.UNSTABLE in objections and (line.jaccard.high or 1) < report.target:
        return Finding("No.", details, passed=False)
    if early := [each for each in objections if each in TOO_EARLY]:
        return Finding("It is too early to say.", [*details, objections_text(early)])
    if Objection.UNSTABLE in objections:
        return Finding("Not surely.", [*details, "Part of its 95% interval is under that."], passed=False)
    if spoilt := [each for each in objections if each in _SPOILT]:
        return Finding("Yes, but that means little.", [*details, objections_text(spoilt)], passed=False)
    if others := instability_sentences(report, robustness):
        return Finding("Yes, between runs.", [*details, *others])
    return Finding("Yes.", details, passed=True)


def _agreement(report: StabilityReport, line: Stability) -> list[str]:
    sentences = []
    if (unanimous := report.lists_of(line).unanimous_share) is not None:
        sentences.append(
            f"Explained {len(report.summary.seeds):,} times, {percent(unanimous)} of rows "
            f"get the same {counted(report.k, 'reason')} every time."
        )
    sentences.append(
        f"On a scale of 0 to 1, two runs agree at {line.jaccard.mean:.3f}. The target is {report.target:g}."
    )
    return sentences


def _right(report: StabilityReport, line: Stability) -> Finding:
    if line.misled is None:
        return Finding("That is not measured.", misled_sentences(report, line))
    share = percent(line.misled.share)
    details = [
        "A row is misled if a reason points the wrong way, or a much larger cause is left out.",
        f"The limit is {100 * report.misled_limit:.4g}%.",
        f"This was measured on {counted(line.misled.n_rows, 'row')}.",
    ]
    if report.misleads(line):
        return Finding(f"No: they mislead {share} of rows.", details, passed=False)
    if Objection.NOT_FAITHFUL in report.objections(line):
        return Finding("No: they move the model no more than random features do.", passed=False)
    headline = (
        f"Yes: they mislead {share} of rows." if line.misled.share else "Yes: no measured row is misled."
    )
    return Finding(headline, details, passed=True)


def _choice(report: StabilityReport) -> Finding:
    in_use, best = report.in_use, report.recommended
    if in_use and judge_in_use(report, in_use).passed:
        return Finding("Keep the setting in use.", [_record(report, in_use)], passed=True)
    if best is None:
        return _no_choice(report)
    ignored = SAMPLE_KEYS if best.is_exact else ()
    options = [key for key in varying_options(report.settings) if key not in ignored]
    name = setting_name(best.setting.get, options)
    if report.misleads(best):
        record = f"The recommended one is {name}. {_record(report, best)}"
        return Finding("No setting here is good enough.", [record, misled_advice(report)], passed=False)
    if best is in_use:
        why = "The setting in use qualifies, but its stored explanations could not be reproduced."
        return Finding("First find out why the check failed.", [why], passed=False)
    details = [_record(report, best), f"In full, it is {best.setting}."]
    return Finding(f"{'Change to' if in_use else 'Use'} {name}.", details, passed=True)


def _no_choice(report: StabilityReport) -> Finding:
    nearest = report.featured
    assert nearest is not None
    if obstacle(report, nearest) or set(report.objections(nearest)) & TOO_EARLY:
        return Finding("That cannot be told yet.", ["The verdict says what is lacking."])
    name = setting_name(nearest.setting.get, varying_options(report.settings))
    details = [f"The nearest miss is {name}. The verdict says why, and what to try."]
    return Finding("No setting here is good enough.", details, passed=False)


def _record(report: StabilityReport, line: Stability) -> str:
    """How a setting that qualifies does."""
    stays = "are the same in every run" if line.is_exact else f"agree between runs at {line.jaccard.mean:.3f}"
    if line.misled is None:
        return f"Its reasons {stays}. Whether they mislead is not measured."
    joint = "but" if report.misleads(line) else "and"
    return f"Its reasons {stays}, {joint} mislead {percent(line.misled.share)} of rows."
