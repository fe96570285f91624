"""The cheapest setting that meets a target, with the evidence for it."""

from dataclasses import dataclass

from limesweep.analysis.measuring import COLUMNS, refuse_trivial
from limesweep.analysis.phrases import agreement_text, percent, wrapped
from limesweep.analysis.stability import FEWEST_SEEDS, StabilityReport
from limesweep.errors import InputError
from limesweep.records import Record
from limesweep.report.lime_call import lime_call
from limesweep.report.verdict import verdict

RECOMMENDATION_COLUMNS = (*COLUMNS, "unanimous_share", "between_rows_jaccard", "lime_call")


@dataclass(frozen=True, repr=False)
class Recommendation:
    """True if a setting qualifies. `setting` and `nearest_miss` are rows of the stability table, with
    `unanimous_share`, `between_rows_jaccard` and `lime_call`. At most one of them is set.
    """

    setting: Record | None
    nearest_miss: Record | None
    sentences: list[str]

    def __bool__(self) -> bool:
        return self.setting is not None

    def __repr__(self) -> str:
        parts = ["\n".join(wrapped(sentence) for sentence in self.sentences)]
        if shown := self.setting or self.nearest_miss:
            parts.append("\n".join(f"  {name:<32}{value}" for name, value in evidence(shown).items()))
        if self.setting:
            parts.append(self.setting["lime_call"].rstrip())
        return "\n\n".join(parts)


def recommend(findings: StabilityReport) -> Recommendation:
    refuse_trivial(findings.sweep, findings.k)
    if (n_seeds := findings.outline.n_paired_seeds) < FEWEST_SEEDS:
        raise InputError(
            f"a recommendation needs {FEWEST_SEEDS} seeds in pairs, and this sweep has {n_seeds}. "
            "Raise `seeds` under [repeat] and run it again"
        )
    row, sentences = featured_row(findings), verdict(findings).sentences
    return (
        Recommendation(row, None, sentences) if findings.recommended else Recommendation(None, row, sentences)
    )


def featured_row(findings: StabilityReport) -> Record | None:
    if findings.featured is None:
        return None
    return findings.featured | {
        "unanimous_share": findings.lists.unanimous_share,
        "between_rows_jaccard": findings.lists.between_rows_jaccard,
        "lime_call": lime_call(findings.outline, findings.featured),
    }


def evidence(row: Record) -> dict[str, str]:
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
    texts |= {key: agreement_text(row, key) for key in ("jaccard_mean", "reference_jaccard") if key in texts}
    if "unanimous_share" in texts:
        texts["unanimous_share"] = percent(row["unanimous_share"])
    return {captions[key]: text for key, text in texts.items()}
