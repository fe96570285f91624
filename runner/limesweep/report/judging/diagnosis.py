"""Why one row is stable or not under a setting, in words."""

from limesweep.analysis.diagnosis import Cause
from limesweep.analysis.inspection import RowVerdict
from limesweep.methods import EXPLAINER_METHOD, limit_method, method_of
from limesweep.report.phrases import joined

_REASONS = {
    Cause.FEW_SEEDS: "fewer than two seeds have explained it",
    Cause.SHORT_LISTS: "its lists hold fewer than k features: raise num_features",
    Cause.ALL_AGREE: "all {n_seeds} seeds agree",
    Cause.NEARLY_ALL_AGREE: "nearly all {n_seeds} seeds agree",
    Cause.NO_ENTRIES: "no seed finds a feature in that direction",
    Cause.SETTLED: "the gaps between its weights are well beyond their standard errors",
    Cause.SEEN: "{samples} were seen to settle it",
    Cause.ESTIMATED: "about {samples} would settle it",
    Cause.GUESSED: "perhaps {samples} would settle it",
    Cause.NO_SAMPLE_COUNT: "its weights vary between seeds by more than the gaps between them",
    Cause.UNEVEN_LISTS: "some seeds list fewer features than others",
    Cause.NOT_SELECTED: "some seeds don't select {features} at all: raise num_features",
    Cause.TIE: "{features} are so close that more samples are unlikely to separate them",
}


def reason(verdict: RowVerdict) -> str:
    """The clause that says what `verdict` rests on."""
    diagnosis, setting = verdict.diagnosis, verdict.setting
    method, features = method_of(setting), joined(diagnosis.features)
    if diagnosis.cause is Cause.QUALITY:
        return _quality_reason(verdict)
    if diagnosis.cause is Cause.TIE and len(diagnosis.features) == 1:
        return f"{features} is too close to a feature beyond the list to be told from it"
    if diagnosis.cause is Cause.TIE and not method.has_std_errors:
        surer = limit_method(setting.method) or EXPLAINER_METHOD
        return f"{features} are too close for this method's noise; {surer} tells whether they really tie"
    if diagnosis.cause is Cause.UNEVEN_LISTS and setting.direction != "any":
        return f"some seeds find fewer {setting.direction} weights than others"
    samples = f"{diagnosis.samples_needed or 0:,} samples"
    if method.has_std_errors:
        samples += f" ({method.samples_key})"
    n_seeds = len(verdict.evidence.qualities)
    return _REASONS[diagnosis.cause].format(n_seeds=n_seeds, samples=samples, features=features)


def _quality_reason(verdict: RowVerdict) -> str:
    qualities, word = verdict.evidence.qualities, verdict.diagnosis.verdict
    causes = []
    if method_of(verdict.setting).has_lime_sampling_faults:
        causes.append("the kernel is too narrow")
    if word == "empty":
        causes.append("the model is flat")
    count = sum(quality.name.lower() == word for quality in qualities)
    return f"in {count} of {len(qualities)} seeds: {', or '.join(causes)}"
