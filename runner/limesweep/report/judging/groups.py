"""Whether some groups of rows have less stable explanations than others, or are misled more."""

from limesweep.analysis.intervals import FEWEST_GROUP_ROWS
from limesweep.analysis.question import is_trivial, triviality
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.judging.evidence import EXACT
from limesweep.report.judging.misleading import misled_groups_sentence
from limesweep.report.phrases import joined


def group_sentences(report: StabilityReport, line: Stability | None = None) -> list[str]:
    """Say whether any group of `line`, by default the `group_setting` of `report`, differs from the rest."""
    if is_trivial(report.sweep, report.k):
        return [f"{triviality(report.k)}."]
    line = line or report.group_setting
    if line is None or len(line.groups) < 2:
        return ["There are no two groups with a score to compare."]
    return [*_stability_sentences(report, line), misled_groups_sentence(report, line)]


def _stability_sentences(report: StabilityReport, line: Stability) -> list[str]:
    if line.is_exact:
        return [f"At {line.setting}, every group's weights are {EXACT}."]
    if len(report.summary.pairs) < 2:
        return ["Groups cannot be judged on one pair of seeds. Raise `seeds`."]
    gaps = {str(each.group): each.gap for each in line.groups if each.gap}
    contrasts = []
    if less := [name for name, gap in gaps.items() if gap.high < 0]:
        contrasts.append(f"less stable for {joined(less)}")
    if more := [name for name, gap in gaps.items() if gap.low > 0]:
        contrasts.append(f"more stable for {joined(more)}")
    sentences = []
    if contrasts:
        sentences.append(
            f"At {line.setting}, groups differ by more than chance: "
            f"explanations are {' and '.join(contrasts)} than for the other rows."
        )
    elif gaps:
        sentences.append(f"At {line.setting}, the gaps between groups may be chance.")
    if small := [str(each.group) for each in line.groups if not each.gap]:
        need = f"A group needs {FEWEST_GROUP_ROWS} scored rows, and so does the rest."
        sentences.append(f"Too few rows to judge: {joined(small)}. {need}")
    return sentences
