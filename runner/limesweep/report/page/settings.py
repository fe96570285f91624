"""Tables with a line for each of a sweep's settings, or for each two."""

from collections.abc import Collection
from typing import Any

from limesweep.analysis.agreement import score_settings
from limesweep.analysis.grid import cost
from limesweep.analysis.question import at_most
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.answers.faithfulness import faithfulness_answer
from limesweep.report.answers.stability import stability_record
from limesweep.report.figures.data import FigureData
from limesweep.report.page.tables import Cell, Table, option_columns, shaded, table
from limesweep.report.phrases import flags, option_text, setting_name

_OBJECTIONS = {  # those that `flags` doesn't give
    Objection.TRIVIAL: "k takes in every feature",
    Objection.FEW_SEEDS: "too few seeds",
    Objection.UNSTABLE: "not stable",
    Objection.MISSES_TRUTH: "misses lime's limit",
    Objection.SHORT_LISTS: "lists too short",
    Objection.TOO_WIDE: "too wide",
    Objection.LOW_R2: "R² too low",
    Objection.NOT_FAITHFUL: "no better than chance",
}
_MOST_SIDE_BY_SIDE = 5
_MOST_COMPARED = 20_000  # explanations that are read again, to compare settings with each other


def limits(report: StabilityReport) -> dict[str, float]:
    """The limits of `report`, by the names of their columns."""
    return {"jaccard_mean": report.target, "misled_share": report.misled_limit}


def judgement(report: StabilityReport, line: Stability, objections: Collection[Objection]) -> Cell:
    """A few words on the setting of `line`, which has these `objections` by the limits of `report`."""
    if not line.n_explanations:
        return Cell("not run yet")
    if not objections:
        return (
            Cell("stable, but misleads", passed=False)
            if report.misleads(line)
            else Cell("qualifies", passed=True)
        )
    words = _OBJECTIONS
    if (line.jaccard.high or 1) >= report.target:
        words = words | {Objection.UNSTABLE: "not surely stable"}
    found = [text for objection, text in words.items() if objection in objections]
    return Cell(", ".join(filter(None, [*found, flags(line)])))


def all_settings(data: FigureData) -> Table:
    """The stability table of the report in `data`, without its groups."""
    report = data.report
    columns = [*option_columns(report.settings), "jaccard_mean", "misled_share", "verdict"]
    columns += ["top1_mean", f"{report.measure}_mean", "reference_jaccard"]
    if report.r2:
        columns.append("r2_mean")
    return table([_record(data, line) for line in report.settings], columns, limits(report))


def heat_map(data: FigureData) -> list[Table]:
    """The mean Jaccard at each width and sample count in `data`, if both vary."""
    if not data.by_width or not data.by_samples:
        return []
    lines = {(line.setting.get("kernel_multiplier"), cost(line.setting)): line for line in data.plane}
    widths, counts = (sorted(set(axis)) for axis in zip(*lines, strict=True))

    def cell(down: int, across: int) -> Cell | None:
        line = lines.get((widths[down], counts[across]))
        if line is None or line.jaccard.mean is None:
            return None
        note = flags(line) if data.report.objections(line) else "qualifies"
        aside = ", ".join(filter(None, [data.role(line), note]))
        return Cell(f"{line.jaccard.mean:.2f}", aside, shade=line.jaccard.mean)

    return shaded("Width", list(map(option_text, widths)), [f"{n:,.0f} samples" for n in counts], cell)


def fits(data: FigureData) -> Table:
    """The agreement, the R² and the starved share at each of the widths in `data`."""
    records = [_record(data, line) for line in data.widths]
    columns = ["kernel_multiplier", "jaccard_mean", "starved_share", "r2_mean"]
    return table(records, columns, limits(data.report))


def effects(report: StabilityReport) -> Table | None:
    """The answer of `faithfulness`, for the settings of `report` that have been measured."""
    lines = [report.faithfulness[key] for key in report.slice.settings if key in report.faithfulness]
    if not lines:
        return None
    answer = faithfulness_answer(report, lines)
    figures = ["above_chance", "effect", "random_effect", "difference_low", "k", "n_rows"]
    return table(answer.table.records(), [*option_columns(report.settings), *figures], headings={"k": "Top"})


def side_by_side(data: FigureData) -> Table | None:
    """How far the main settings in `data` and each other method's best agree, on a sample of the rows."""
    report = data.report
    best = sorted((line for line in report.settings if line.n_explanations), key=report.shortfall)
    lines = {line.setting_id: line for line in (data.subject, data.featured)}
    for line in best:
        if all(line.setting.method != each.setting.method for each in lines.values()):
            lines[line.setting_id] = line
    settings = {key: line.setting for key, line in list(lines.items())[:_MOST_SIDE_BY_SIDE]}
    if len(settings) < 2:
        return None
    positions = at_most(report.positions, _MOST_COMPARED // (len(settings) * len(report.summary.seeds)))
    options = option_columns(report.settings)
    names = {key: setting_name(setting.get, options) for key, setting in settings.items()}
    records = [
        {
            "pair": f"{names[pair.setting_a]} — {names[pair.setting_b]}",
            "n_rows": pair.n_rows,
            **{f"{measure}_mean": mean for measure, mean in pair.means.items()},
        }
        for pair in score_settings(report.database, report.summary, settings, positions, report.k).pairs
        if settings[pair.setting_a].direction == settings[pair.setting_b].direction
    ]
    headings = {"pair": "Two settings", "jaccard_mean": "Agreement"}
    return (
        table(records, ["pair", "jaccard_mean", "top1_mean", "n_rows"], headings=headings)
        if records
        else None
    )


def _record(data: FigureData, line: Stability) -> dict[str, Any]:
    verdict = judgement(data.report, line, data.report.objections(line))
    return stability_record(line) | {"role": data.role(line), "verdict": verdict}
