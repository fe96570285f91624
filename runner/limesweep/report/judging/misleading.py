"""How many rows a setting's reasons mislead, and what to do about it."""

from math import ceil, floor

from limesweep.analysis.misled import Misled
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import EXPLAINER_METHOD
from limesweep.report.phrases import counted, percent, top
from limesweep.settings import Setting


def misled_text(misled: Misled, limit: float, k: int, setting: Setting) -> str:
    """The clause that gives the `misled` share of the top `k` under `setting`, against its `limit`."""
    share, most = percent(misled.share), f"{100 * limit:.4g}%"
    is_over = misled.share > limit
    if is_over and share == most:
        share = f"just over {share}"
    interval = f"{floor(100 * misled.low)}% to {ceil(100 * misled.high)}%"
    return (
        f"its {top(k, setting)} mislead {share} of rows (95% interval {interval}, on "
        f"{counted(misled.n_rows, 'row')}), which is {'over' if is_over else 'within'} the limit of {most}"
    )


def misled_sentences(report: StabilityReport, line: Stability) -> list[str]:
    """How many rows are misled by `line`, a setting of `report`, or how to find that out."""
    if line.misled is None:
        where = " with the same --where" if report.slice.positions else ""
        return [f"How many rows its reasons mislead is not known: `limesweep faithfulness`{where} tells."]
    text = misled_text(line.misled, report.misled_limit, report.k, line.setting)
    sentences = [f"I{text[1:]}."]
    if report.misleads(line):
        sentences.append("For those rows, a reason points the wrong way or a much larger cause is left out.")
    return sentences


def misled_advice(report: StabilityReport) -> str:
    """What to try when every setting that qualifies in `report` misleads too many rows."""
    if all(setting.method != EXPLAINER_METHOD for setting in report.summary.settings.values()):
        return (
            f'Add method = "{EXPLAINER_METHOD}" to the grid and run it again: '
            "it weighs each row's own values."
        )
    within = [line for line in report.settings if line.misled and not report.misleads(line)]
    if within:
        nearest = min(within, key=report.shortfall)
        return f"{nearest.setting} misleads few enough rows, but does not qualify."
    if all(line.setting.method != EXPLAINER_METHOD for line in report.settings):
        return f'Compare it with method = "{EXPLAINER_METHOD}", which --where leaves out.'
    return "No setting is within the limit. Give more reasons (-k), or add `groups` for related columns."
