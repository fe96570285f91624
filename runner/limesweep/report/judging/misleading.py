"""How many rows a setting's reasons mislead, and what to do about it."""

from math import ceil, floor

from limesweep.analysis.misled import Misled
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import EXPLAINER_METHOD
from limesweep.report.phrases import counted, percent, top
from limesweep.settings import Setting
from limesweep.text import printable


def misled_text(misled: Misled, limit: float, k: int, setting: Setting) -> str:
    """The clause that gives the `misled` share of the top `k` under `setting`, against its `limit`."""
    share, most = percent(misled.share), f"{100 * limit:.4g}%"
    is_over = misled.share > limit
    if is_over and share == most:
        share = f"just over {share}"
    hint = ' (try scale = "output")' if is_over and setting.get("scale") == "margin" else ""
    return (
        f"its {top(k, setting)} mislead {share} of rows ({_interval_text(misled)}), "
        f"which is {'over' if is_over else 'within'} the limit of {most}{hint}"
    )


def misled_sentences(report: StabilityReport, line: Stability) -> list[str]:
    """How many rows are misled by `line`, a setting of `report`, or how to find that out."""
    if line.misled is None:
        where = " with the same --where" if report.slice.positions else ""
        return [f"How many rows its reasons mislead is not measured: run `limesweep faithfulness`{where}."]
    text = misled_text(line.misled, report.misled_limit, report.k, line.setting)
    sentences = [f"I{text[1:]}."]
    if report.misleads(line):
        sentences.append("For those rows, a reason points the wrong way or a much larger cause is left out.")
    return sentences


def misled_groups_sentence(report: StabilityReport, line: Stability) -> str:
    """Which groups of `line`, a setting of `report`, are misled least and most."""
    known = [(group.misled, str(group.group)) for group in line.groups if group.misled]
    if line.misled is None or not known:
        return misled_sentences(report, line)[0]
    sentence = f"Its {top(report.k, line.setting)} mislead {percent(line.misled.share)} of rows"
    ranked = sorted(known, key=lambda each: each[0].share)
    if ranked[0][0].share == ranked[-1][0].share:
        return f"{sentence}."
    least, most = (
        f"{percent(misled.share)} for {printable(name)} ({_interval_text(misled)})"
        for misled, name in (ranked[0], ranked[-1])
    )
    return f"{sentence}, from {least} to {most}."


def misled_advice(report: StabilityReport) -> str:
    """What to try when every setting that qualifies in `report` misleads too many rows."""
    if all(setting.method != EXPLAINER_METHOD for setting in report.summary.settings.values()):
        return (
            f'Add method = "{EXPLAINER_METHOD}" to the grid and run it again: '
            "it weighs each row's own values."
        )
    scales = {setting.get("scale") for setting in report.summary.settings.values()}
    if "margin" in scales and "output" not in scales:
        return (
            f'Add method = "{EXPLAINER_METHOD}" with scale = "output" to the grid and run it again: '
            "what moves the margin most may not be what moves the output most."
        )
    within = [line for line in report.settings if line.misled and not report.misleads(line)]
    if within:
        nearest = min(within, key=report.shortfall)
        return f"{nearest.setting} misleads few enough rows, but does not qualify."
    if all(line.setting.method != EXPLAINER_METHOD for line in report.settings):
        return f'Compare it with method = "{EXPLAINER_METHOD}", which --where leaves out.'
    return "No setting is within the limit. Give more reasons (-k), or add `groups` for related columns."


def _interval_text(misled: Misled) -> str:
    low, high = floor(100 * misled.low), ceil(100 * misled.high)
    return f"95% interval {low}% to {high}%, on {counted(misled.n_rows, 'row')}"
