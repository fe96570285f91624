"""Which source moves a setting's reasons most, and what to do about it."""

from collections.abc import Sequence

from limesweep.analysis.robustness import SweepRobustness
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Agreement
from limesweep.report.phrases import agreement_text, counted, joined, top
from limesweep.report.verdict import Finding
from limesweep.store.robustness import BACKGROUND, NUDGE, REFIT, SEED, SOURCES, Figures

_CHANGES = {
    SEED: "another seed",
    NUDGE: "nudging the row's numbers by {nudge:g} standard deviations",
    BACKGROUND: "drawing the training or background rows again",
    REFIT: "training the model again on redrawn rows",
}
_ADVICE = {
    SEED: "Lower the method's own noise first: take more samples, or the setting that `recommend` names.",
    NUDGE: (
        "Rows that are nearly alike get other reasons. If their outputs are nearly alike too, try a method "
        "without bins. Otherwise the model itself jumps, and needs smoothing."
    ),
    BACKGROUND: "The reasons depend on whom a row is compared with. Use more such rows, and fix them.",
    REFIT: (
        "The reasons describe this one fit, and more samples cannot change that. Regularise the model, "
        "train it on more rows or put related columns into `groups`, and `compare` after each retraining."
    ),
}


def largest_source(figures: Sequence[Figures]) -> Figures | None:
    """Those of one setting's `figures` with the least agreement, or None if nothing changes any list."""
    least = min(figures, key=lambda each: each.jaccard_mean)
    return least if least.jaccard_mean < 1 else None


def robustness_finding(report: StabilityReport, figures: Sequence[Figures], subject: str = "") -> Finding:
    """Name the largest source.

    Args:
        report: Has the setting, and the Jaccard that is to be reached.
        figures: One setting's figures for each source.
        subject: What to call the setting, if not by its keys.
    """
    setting = report.summary.settings[figures[0].setting_id]
    reasons = f"the {top(figures[0].k, setting)} of {subject or f'({setting})'}"
    largest = largest_source(figures)
    if largest is None:
        return Finding(f"No source that was measured changes {reasons}.", _limits(figures))
    change = _CHANGES[largest.source].format(nudge=largest.nudge)
    agreement = Agreement(mean=largest.jaccard_mean, low=largest.jaccard_low, high=largest.jaccard_high)
    headline = (
        f"The largest source of instability is `{largest.source}`: {change} leaves {reasons} "
        f"at a mean Jaccard of {agreement_text(agreement)}, on {counted(largest.n_rows, 'row')}."
    )
    others = [each for each in figures if each is not largest]
    details = []
    if largest.output_change:
        details.append(f"It moves a row's output by {largest.output_change:.3g} on average.")
    if others:
        rest = [f"`{each.source}` {each.jaccard_mean:.3f}" for each in others]
        details.append(f"Beside it: {joined(rest)}.")
    near = [each.source for each in others if (each.jaccard_low or 0) <= (largest.jaccard_high or 1)]
    if near:
        details.append(f"By the intervals, {joined([f'`{source}`' for source in near])} may be as large.")
    if (largest.jaccard_low or 0) >= report.target:
        details.append(f"Even so the reasons agree at over {report.target:g}, so nothing needs doing.")
    else:  # other training rows change a method's samples too, so its noise can pass for their effect
        details.append(_ADVICE[SEED if SEED in near and largest.source != NUDGE else largest.source])
    return Finding(headline, [*details, *_limits(figures)])


def instability_sentences(report: StabilityReport, figures: Sequence[Figures]) -> list[str]:
    """What else than the seed, among one setting's `figures`, takes it under the target of `report`."""
    largest = largest_source(figures) if figures else None
    if largest is None or largest.source == SEED or largest.jaccard_mean >= report.target:
        return []
    change = _CHANGES[largest.source].format(nudge=largest.nudge)
    return [f"But after {change}, they agree at only {largest.jaccard_mean:.2f} out of 1."]


def main_finding(measured: SweepRobustness) -> Finding:
    """The finding about the main setting of `measured`, which has some."""
    return robustness_finding(measured.report, measured.by_setting[measured.main_setting_id])


def _limits(figures: Sequence[Figures]) -> list[str]:
    """What the figures don't cover, or cover otherwise than a reader would think."""
    sentences = [each.note for each in figures if each.note]
    if absent := [f"`{source}`" for source in SOURCES if all(each.source != source for each in figures)]:
        sentences.append(f"Not measured: {joined(absent)}.")
    if n_failed := sum(each.n_failed for each in figures):
        sentences.append(f"That leaves out {counted(n_failed, 'explanation')} that failed.")
    return sentences
