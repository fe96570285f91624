"""What is said of any setting besides its seeds' agreement: whom it misleads, and its faithfulness."""

from collections.abc import Sequence

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.question import is_trivial, triviality
from limesweep.analysis.stability import FEWEST_SEEDS, Objection, StabilityReport
from limesweep.analysis.table import Agreement, Stability
from limesweep.methods import method_of
from limesweep.report.judging.misleading import misled_sentences
from limesweep.report.phrases import agreement_text, counted, joined, percent, reference_top, top
from limesweep.text import formatted

_FEW_MEASURED = 50  # rows, as in a small slice
EXACT = "exact, so no seed can change them"
SEED_FREE = "the very same under every seed"
TOO_EARLY = frozenset({Objection.FEW_SEEDS, Objection.INCOMPLETE})  # more work may lift these
_OBJECTIONS = {
    Objection.FEW_SEEDS: f"has fewer than {FEWEST_SEEDS} seeds in pairs",
    Objection.INCOMPLETE: "is not complete",
    Objection.EMPTY: "has empty explanations",
    Objection.STARVED: "has starved explanations",
    Objection.SHORT_LISTS: "has lists of fewer than k features",
    Objection.TOO_WIDE: "is wider than lime's default",
    Objection.LOW_R2: "does not reach the R² that was asked for",
    Objection.NOT_FAITHFUL: "is no more faithful than chance",
}


def obstacle(report: StabilityReport, line: Stability) -> str | None:
    """Why the stability of `line`, a setting of `report`, cannot be judged. None if it can."""
    if not line.n_explanations:
        return "It has no explanations yet."
    if not len(report.summary.pairs) and not line.is_exact:
        return "Stability cannot be measured with one seed. Raise `seeds`."
    if line.jaccard.mean is None and not line.is_exact:
        return "Stability cannot be measured: no row has two explanations that are not empty."
    if is_trivial(report.sweep, report.k):
        return f"{triviality(report.k)}."
    return None


def objections_text(objections: Sequence[Objection]) -> str:
    """A sentence about those `objections` that are not to a setting's agreement, or nothing."""
    found = [_OBJECTIONS[each] for each in objections if each in _OBJECTIONS]
    return f"It {joined(found)}." if found else ""


def stability_sentence(report: StabilityReport, line: Stability) -> str:
    """Whether the reasons stay the same under `line`, a setting of `report`."""
    if line.is_exact:
        return f"Its weights are {EXACT}."
    if not line.uses_seed:
        return f"Its weights are {SEED_FREE}."
    reach = "must reach" if Objection.UNSTABLE in report.objections(line) else "reaches"
    return (
        f"Its seeds agree on the {top(report.k, line.setting)} at a Jaccard of "
        f"{agreement_text(line.jaccard)}, and the whole interval {reach} {report.target:g}."
    )


def evidence(report: StabilityReport, line: Stability) -> list[str]:
    """A sentence for each thing that `report` knows about `line`, one of its settings."""
    sentences = misled_sentences(report, line)
    if reference := reference_sentence(report, line):
        sentences.append(reference)
    unanimous = report.lists_of(line).unanimous_share
    if unanimous is not None and not line.is_exact:
        sentences.append(f"All seeds give the same top {report.k} for {percent(unanimous)} of rows.")
    return [*sentences, *_faithfulness(report, line)]


def reference_sentence(report: StabilityReport, line: Stability) -> str | None:
    """How often `line` finds the top k of the reference of `report`, if that judges it."""
    reference, share = report.summary.reference, report.reference_share(line)
    if reference is None or share is None:
        return None
    limit_of = method_of(reference.setting).limit_of
    if limit_of and line.setting.method not in (limit_of, reference.setting.method):
        return None  # another method answers another question
    finds = f"It finds {reference_top(report)} in {percent(share)} of its explanations"
    objections = report.objections(line)
    if Objection.MISSES_TRUTH in objections and Objection.UNSTABLE not in objections:
        return f"{finds}, which is too few: {miss_text(line.reference_jaccard, report.target)}."
    whose = "" if report.has_limit(line) else f" The reference is {reference.setting}."
    return f"{finds} (Jaccard {line.reference_jaccard.mean:.3f}).{whose}"


def miss_text(agreement: Agreement, target: float) -> str:
    """The clause that says that a setting's `agreement` with the reference misses `target`."""
    return f"it agrees with the reference at {agreement_text(agreement)}, wholly under {target:g}"


def effect_text(effects: Faithfulness) -> str:
    """The clause that gives a setting's measured `effects`."""
    text = (
        f"on {counted(effects.n_rows, 'row')}, its {top(effects.k, effects.setting)} move the model by "
        f"{formatted(effects.effect, '.3g')} and random features by {formatted(effects.random_effect, '.3g')}"
    )
    low, high = effects.difference_low, effects.difference_high
    if low is not None and high is not None:
        text += f" (95% interval of the difference {formatted(low, '.3g')} to {formatted(high, '.3g')})"
    return text


def _faithfulness(report: StabilityReport, line: Stability) -> list[str]:
    effects = report.faithfulness.get(line.setting_id)
    if effects is None:
        return []
    outcome = "beat" if effects.above_chance else "do not beat"
    sentences = [f"Its reasons {outcome} random features: {effect_text(effects)}."]
    if not effects.above_chance and effects.n_rows < _FEW_MEASURED:
        first = "" if effects.n_rows < len(report.positions) else "add rows to the sweep, and "
        sentences.append(
            f"That may be for want of rows: {first}run `limesweep faithfulness` on more of them."
        )
    return sentences
