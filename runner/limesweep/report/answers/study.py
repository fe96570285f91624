"""The answer of `report` for a study: a row for each data set, model and setting."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.grid import shown_options
from limesweep.analysis.study import DataAndModel, Pooled, StudyReport
from limesweep.analysis.table import Agreement
from limesweep.report.answer import Answer, Excerpt, Part
from limesweep.report.answer_table import tabulate
from limesweep.report.answers.stability import MISLED_COLUMNS, stability_record
from limesweep.report.judging.study import study_verdict
from limesweep.report.phrases import clipped, flags, interval_text
from limesweep.report.scores import score_note
from limesweep.settings import STORED_KEYS

_COLUMNS = (
    *("study", "data", "model", *STORED_KEYS, "k", "n_sweeps"),
    *(f"{measure}_{part}" for measure in ("jaccard", "top1") for part in Agreement._fields),
    *("reference_jaccard", "reference_jaccard_low", "reference_jaccard_high", *MISLED_COLUMNS),
    *("score_name", "score", "baseline_score"),
    *("starved_share", "empty_share", "complete", "recommended", "note"),
)
_MOST_LINES = 100  # in a terminal, unless every setting is asked for
_NAME_WIDTH = 24
_INTERVAL = "95%_interval"

_Row = tuple[DataAndModel, Pooled]


def study_answer(report: StudyReport) -> Answer:
    """The table and the verdict of the study in `report`."""
    measure, options = report.asked.measure, shown_options(report.lines)
    rows = [(cell, each) for cell in report.cells for each in cell.settings]
    columns = [*_COLUMNS, *(f"{measure}_{part}" for part in Agreement._fields)]
    table = tabulate(columns, [_record(report, *row) for row in rows])
    figures = dict.fromkeys(
        f"{name}_{part}" for name in ("jaccard", measure) for part in ("mean", "low", "high")
    )
    depth = ["k"] if len(report.depths) > 1 else []
    shown = ["data", "model", *options, *depth, *figures, "reference_jaccard", *MISLED_COLUMNS]

    verdict = study_verdict(report)
    scores = [_scores(report.cells)] if any(cell.score is not None for cell in report.cells) else []
    layout: list[Part] = [*scores, verdict]
    long_layout = layout
    if featured := [(cell, cell.featured) for cell in report.cells if cell.featured]:
        layout = long_layout = [*scores, _excerpt(rows, options, measure), verdict]
        if len(rows) > max(_MOST_LINES, len(report.cells)):
            caption = (
                f"Each model's recommended or else steadiest setting. --all-settings shows all {len(rows):,}."
            )
            layout = [*scores, _excerpt(featured, options, measure, caption), verdict]
    return Answer(
        table=table,
        shown=[*shown, "score", "baseline_score", "note"],
        verdict=verdict,
        layout=layout,
        long_layout=long_layout,
    )


def _record(report: StudyReport, cell: DataAndModel, pooled: Pooled) -> dict[str, Any]:
    return stability_record(pooled.line) | {
        "study": report.name,
        "data": cell.data,
        "model": cell.model,
        "n_sweeps": pooled.n_sweeps,
        "score_name": cell.score_name,
        "score": cell.score,
        "baseline_score": cell.baseline_score,
        "recommended": pooled is cell.recommended,
        "note": ", ".join(filter(None, [flags(pooled.line), score_note(cell.sweeps)])) or None,
    }


def _names(cells: Sequence[DataAndModel]) -> dict[str, list[Any]]:
    return {
        "data": [clipped(cell.data, _NAME_WIDTH) for cell in cells],
        "model": [clipped(cell.model, _NAME_WIDTH) for cell in cells],
    }


def _scores(cells: list[DataAndModel]) -> Excerpt:
    columns: dict[str, list[Any]] = {
        **_names(cells),
        "model_seeds": [len(cell.sweeps) for cell in cells],
        "held_out": [cell.score_name for cell in cells],
        "score": [cell.score for cell in cells],
        "constant_guess": [cell.baseline_score for cell in cells],
    }
    if any(notes := [score_note(cell.sweeps) for cell in cells]):
        columns["note"] = notes
    return Excerpt(columns, spare=["model_seeds", "held_out"], number_format="z.3f")


def _excerpt(rows: Sequence[_Row], options: list[str], measure: str, caption: str = "") -> Excerpt:
    lines = [each.line for _, each in rows]
    columns = _names([cell for cell, _ in rows])
    columns |= {key: [line.setting.get(key) for line in lines] for key in options}
    figures: dict[str, list[Any]] = {}
    for name in dict.fromkeys(["jaccard", measure]):
        figures[f"{name}_mean"] = [line.measures[name].mean for line in lines]
        figures[f"{name}_{_INTERVAL}"] = [interval_text(line.measures[name], "-") for line in lines]
    figures["reference_jaccard"] = [line.reference_jaccard.mean for line in lines]
    figures["misled_share"] = [line.misled.share if line.misled else None for line in lines]
    figures["note"] = [flags(line, brief=True) or None for line in lines]
    columns |= {name: cells for name, cells in figures.items() if any(cell is not None for cell in cells)}
    marks = [">" if each is cell.recommended else "" for cell, each in rows]
    spare = dict.fromkeys(["reference_jaccard", f"jaccard_{_INTERVAL}", f"{measure}_{_INTERVAL}"])
    return Excerpt(columns, list(spare), marks, caption, "> recommended" if any(marks) else "", ".3f")
