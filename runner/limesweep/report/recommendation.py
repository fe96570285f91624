"""The cheapest setting that meets a target, with the evidence for it."""

from dataclasses import dataclass
from typing import Any

from limesweep.analysis.question import refuse_trivial
from limesweep.analysis.stability import FEWEST_SEEDS, StabilityReport
from limesweep.analysis.table import COLUMNS, Agreement
from limesweep.errors import InputError
from limesweep.report.lime_call import lime_call
from limesweep.report.phrases import agreement_text, percent, wrapped
from limesweep.report.verdict import verdict
from limesweep.settings import METHOD_KEYS

RECOMMENDATION_COLUMNS = (*COLUMNS, "unanimous_share", "between_rows_jaccard", "lime_call", *METHOD_KEYS)


@dataclass(frozen=True, repr=False)
class Recommendation:
    """True if a setting qualifies. `setting` and `nearest_miss` are rows of the stability table, with
    `unanimous_share`, `between_rows_jaccard` and `lime_call`. At most one of them is set.
    """

    setting: dict[str, Any] | None
    nearest_miss: dict[str, Any] | None
    sentences: list[str]

    def __bool__(self) -> bool:
        return self.setting is not None

    def __repr__(self) -> str:
        parts = ["\n".join(wrapped(sentence) for sentence in self.sentences)]
        if shown := self.setting or self.nearest_miss:
            parts.append("\n".join(f"  {name:<32}{value}" for name, value in evidence(shown).items()))
        if self.setting and self.setting["lime_call"]:
            parts.append(self.setting["lime_call"].rstrip())
        return "\n\n".join(parts)


def recommend(report: StabilityReport) -> Recommendation:
    refuse_trivial(report.sweep, report.k)
    if (n_seeds := report.summary.n_paired_seeds) < FEWEST_SEEDS:
        raise InputError(
            f"a recommendation needs {FEWEST_SEEDS} seeds in pairs, and this sweep has {n_seeds}. "
            "Raise `seeds` under [repeat] and run it again"
        )
    row, sentences = featured_row(report), verdict(report).sentences
    return (
        Recommendation(row, None, sentences) if report.recommended else Recommendation(None, row, sentences)
    )


def featured_row(report: StabilityReport) -> dict[str, Any] | None:
    if report.featured is None:
        return None
    return report.featured.columns() | {
        "unanimous_share": report.lists.unanimous_share,
        "between_rows_jaccard": report.lists.between_rows_jaccard,
        "lime_call": lime_call(report.summary, report.featured.setting)
        if report.featured.setting.method == "lime"
        else None,
    }


def evidence(row: dict[str, Any]) -> dict[str, str]:
    """The figures of a `featured_row` that it has, by caption."""
    captions = {
        "jaccard_mean": "Agreement between seeds",
        "jaccard_min": "Least among pairs of seeds",
        "unanimous_share": "Rows on which all seeds agree",
        "between_rows_jaccard": "Agreement between rows",
        "reference_jaccard": "Agreement with the reference",
        "r2_mean": "Mean R² of the local models",
    }
    texts = {key: f"{row[key]:.3f}" for key in captions if row[key] is not None}
    for key, name in (("jaccard_mean", "jaccard"), ("reference_jaccard", "reference_jaccard")):
        if key in texts:
            texts[key] = agreement_text(Agreement(row[key], row[f"{name}_low"], row[f"{name}_high"]))
    if "unanimous_share" in texts:
        texts["unanimous_share"] = percent(row["unanimous_share"])
    return {captions[key]: text for key, text in texts.items()}
