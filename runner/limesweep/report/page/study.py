"""The tables of a study's page."""

from limesweep.analysis.study import StudyReport
from limesweep.report.answers.stability import stability_record
from limesweep.report.page.settings import judgement, limits
from limesweep.report.page.tables import Cell, Table, option_columns, table
from limesweep.report.phrases import setting_name
from limesweep.report.scores import score_note


def models(report: StudyReport) -> Table:
    """A line for each data set and model of `report`, with its held-out score and the setting to use."""
    options = option_columns(report.lines)
    records = [
        {
            "data_and_model": cell.name,
            "recommended": setting_name(cell.recommended.setting.get, options)
            if cell.recommended
            else "none",
            "score": Cell(f"{cell.score:z.3f}", cell.score_name or "") if cell.score is not None else None,
            "baseline_score": None if cell.baseline_score is None else f"{cell.baseline_score:z.3f}",
            "model_seeds": len(cell.sweeps),
            "note": Cell(score_note(cell.sweeps) or "", passed=False),
        }
        for cell in report.cells
    ]
    columns = ["data_and_model", "recommended", "score", "baseline_score", "model_seeds", "note"]
    return table(records, columns, headings={"score": "Held-out score"})


def data_sets(report: StudyReport) -> dict[str, dict[str, Table]]:
    """The settings of `report`, by data set and model."""
    columns = [*option_columns(report.lines), "jaccard_mean", "misled_share", "verdict"]
    columns += [f"{report.asked.measure}_mean", "reference_jaccard"]
    tables: dict[str, dict[str, Table]] = {}
    for cell in report.cells:
        records = [
            stability_record(each.line)
            | {
                "role": "recommended" if each is cell.recommended else "",
                "verdict": judgement(report.asked, each.line, each.objections),
            }
            for each in cell.settings
        ]
        tables.setdefault(cell.data, {})[cell.model] = table(records, columns, limits(report.asked))
    return tables
