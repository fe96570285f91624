"""A row's verdicts in words, and as the table that `inspect` gives."""

from typing import Any

from limesweep.analysis.diagnosis import Cause
from limesweep.analysis.inspection import Inspection, RowVerdict
from limesweep.methods import method_of
from limesweep.report.answer_table import setting_record
from limesweep.report.phrases import joined
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS

_FEATURE_COLUMNS = (
    "feature",
    "inclusion_rate",
    "weight_mean",
    "weight_sd",
    "weight_variance",
    "sign_agreement",
)
INSPECTION_COLUMNS = (
    *("sweep", "setting_id", *LEADING_KEYS, "k", "row_id", "row_key", "n_seeds", "complete"),
    *("jaccard_mean", "jaccard_min", "top1_mean", "verdict", "reason", "samples_needed"),
    *(*_FEATURE_COLUMNS, "tied", *TRAILING_KEYS),
)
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
    diagnosis, qualities, setting = verdict.diagnosis, verdict.evidence.qualities, verdict.setting
    if diagnosis.cause is Cause.QUALITY:
        count = sum(quality.name.lower() == diagnosis.verdict for quality in qualities)
        causes = ["the kernel is too narrow"] * method_of(setting).has_lime_sampling_faults
        causes += ["the model is flat"] * (diagnosis.verdict == "empty")
        return f"in {count} of {len(qualities)} seeds: {', or '.join(causes)}"
    if diagnosis.cause is Cause.TIE and len(diagnosis.features) == 1:
        return f"{joined(diagnosis.features)} is too close to a feature beyond the list to be told from it"
    if diagnosis.cause is Cause.TIE and not method_of(setting).has_std_errors:
        names = joined(diagnosis.features)
        return f"{names} are too close for this method's noise; converged tells whether they really tie"
    if diagnosis.cause is Cause.UNEVEN_LISTS and setting.direction != "any":
        return f"some seeds find fewer {setting.direction} weights than others"
    needed = f"{diagnosis.samples_needed or 0:,}"
    return _REASONS[diagnosis.cause].format(
        n_seeds=len(qualities),
        samples=f"{needed} samples"
        if not method_of(setting).has_std_errors
        else f"{needed} samples (max_samples)",
        features=joined(diagnosis.features),
    )


def inspection_table(inspection: Inspection) -> list[dict[str, Any]]:
    """A line for each setting and feature. A setting with no features still has one."""
    table = []
    for each in inspection.verdicts:
        diagnosis = each.diagnosis
        shared = vars(inspection) | inspection.row._asdict() | each.stability._asdict()
        shared |= setting_record(each.setting) | {"setting_id": each.setting_id, "complete": each.complete}
        shared |= {"n_seeds": len(each.evidence.qualities), "samples_needed": diagnosis.samples_needed}
        shared |= {"verdict": diagnosis.verdict, "reason": reason(each)}
        features = [
            {name: getattr(feature, name) for name in _FEATURE_COLUMNS}
            | {"tied": diagnosis.verdict == "tied" and feature.feature in diagnosis.features}
            for feature in each.evidence.features
        ]
        lines = [shared | feature for feature in features or [{}]]
        table += [{name: line.get(name) for name in INSPECTION_COLUMNS} for line in lines]
    return table
