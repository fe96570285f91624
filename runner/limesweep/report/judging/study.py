"""What a study comes to: do the reasons stay the same, are they right for the row, and what should we use?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from limesweep.analysis.question import is_trivial, triviality
from limesweep.analysis.stability import FEWEST_SEEDS, Objection
from limesweep.analysis.study import DataAndModel, Pooled, StudyReport
from limesweep.analysis.table import Stability
from limesweep.methods import EXPLAINER_METHOD
from limesweep.report.judging.cautions import partial_notice, quality_cautions
from limesweep.report.phrases import counted, joined, percent
from limesweep.report.scores import is_no_better_than_constant
from limesweep.report.verdict import Finding, Verdict

_MOST_CHOICES = 4


def study_verdict(report: StudyReport) -> Verdict:
    """The three findings on the study in `report`, and what else its reader should know."""
    findings = []
    if cells := [cell for cell in report.cells if cell.featured]:
        findings = [_stability(report, cells), _misleading(report, cells), _choice(report, cells)]
    return Verdict(findings, _partial(report), list(_cautions(report)))


def _stability(report: StudyReport, cells: list[DataAndModel]) -> Finding:
    explained = [each for cell in cells for each in cell.settings if each.n_sweeps]
    judged = [each for each in explained if each.line.is_exact or each.line.jaccard.low is not None]
    details = _ranges("The mean is", explained, _jaccard, "{:.2f}".format)
    if n_unjudged := len(explained) - len(judged):
        details.append(
            f"Too few pairs of seeds could be scored to judge {counted(n_unjudged, 'combination')}."
        )
    if not judged:
        return Finding("Whether the reasons stay the same between seeds is not known.", details)
    n_stable = sum(each.is_stable for each in judged)
    top, share = f"top {' or '.join(map(str, report.depths))}", _some(n_stable, len(judged))
    return Finding(
        f"The {top} stay the same between seeds in {share} of data, model and setting.",
        [f"That takes a mean Jaccard of {report.asked.target:g} over the whole 95% interval.", *details],
        passed=_all_or_none(n_stable, len(judged)),
    )


def _jaccard(line: Stability) -> float | None:
    return 1 if line.is_exact else line.jaccard.mean


def _misleading(report: StudyReport, cells: list[DataAndModel]) -> Finding:
    rows = [each for cell in cells for each in cell.settings if each.line.misled]
    if not rows:
        return Finding(
            "How many rows they mislead is not measured: run `limesweep faithfulness` on each sweep."
        )
    n_right = sum(not each.misleads for each in rows)
    return Finding(
        f"They are right for the row in {_some(n_right, len(rows))}.",
        [
            f"That means that they mislead at most {100 * report.asked.misled_limit:.4g}% of rows.",
            *_ranges("They mislead", rows, lambda line: line.misled.share if line.misled else None, percent),
        ],
        passed=_all_or_none(n_right, len(rows)),
    )


def _choice(report: StudyReport, cells: list[DataAndModel]) -> Finding:
    without_scale = _is_scale_left_to_model(cells)
    if everywhere := _good_everywhere(cells, without_scale):
        why = "It is the cheapest setting that is stable and misleads few rows for every data set and model."
        return Finding(f"Use {everywhere}.", [why], passed=True)
    chosen = [(cell, cell.recommended) for cell in cells if cell.recommended]
    served = defaultdict(list)
    for cell, choice in chosen:
        served[_name(choice, without_scale)].append(cell.name)
    commonest = sorted(served, key=lambda setting: -len(served[setting]))
    details = [f"Use {setting} for {joined(served[setting])}." for setting in commonest[:_MOST_CHOICES]]
    if len(commonest) > _MOST_CHOICES:
        details.append("The table marks the choices for the others.")
    if misleading := [cell.name for cell, choice in chosen if choice.misleads]:
        details.append(f"For {joined(misleading)}, every setting that qualifies misleads too many rows.")
    if lacking := [cell for cell in cells if not cell.recommended]:
        details.append(_no_choice(report, lacking))
    if misleading or lacking:
        details += _advice(report)
    if not chosen:
        return Finding("No setting can be recommended.", details, passed=False)
    headline = "What to use depends on the data and the model."
    if len(served) == 1:
        headline = details.pop(0)
    return Finding(headline, details, passed=False if misleading or lacking else None)


def _is_scale_left_to_model(cells: list[DataAndModel]) -> bool:
    """Whether each cell has one scale and they differ, as when the grid names none."""
    scales = [{each.setting.get("scale") for each in cell.settings} - {None} for cell in cells]
    return all(len(own) == 1 for own in scales) and len(set().union(*scales)) > 1


def _name(choice: Pooled, without_scale: bool) -> str:
    """The setting as the grid has it."""
    unset: dict[str, Any] = {"scale": None} if without_scale and choice.setting.get("scale") else {}
    return str(replace(choice.setting, **unset))


def _good_everywhere(cells: list[DataAndModel], without_scale: bool) -> str | None:
    """The cheapest setting that qualifies, and is known to mislead few rows, in every cell."""
    good = [
        {
            _name(each, without_scale): cell.price(each)
            for each in cell.settings
            if each.line.misled and not (each.objections or each.misleads)
        }
        for cell in cells
    ]
    shared = [name for name in good[0] if all(name in own for own in good)]
    return min(shared, key=lambda name: max(own[name] for own in good), default=None)


def _no_choice(report: StudyReport, lacking: list[DataAndModel]) -> str:
    start = f"No setting qualifies for {joined([cell.name for cell in lacking])}"
    shared = frozenset.intersection(*(each.objections for cell in lacking for each in cell.settings))
    if Objection.FEW_SEEDS in shared:
        return f"{start}: that takes at least {FEWEST_SEEDS} seeds in [repeat]."
    if Objection.INCOMPLETE in shared:
        return f"{start} before the jobs are done."
    return f"{start}: `limesweep recommend {lacking[0].sweeps[0].name}` judges one sweep in full."


def _advice(report: StudyReport) -> list[str]:
    settings = [setting for sweep in report.sweeps for setting in sweep.summary.settings.values()]
    if all(setting.method != EXPLAINER_METHOD for setting in settings):
        return [f'Add method = "{EXPLAINER_METHOD}" to the grid: it weighs each row\'s own values.']
    chosen = [cell.recommended for cell in report.cells if cell.recommended]
    if any(each.misleads and each.setting.get("scale") == "margin" for each in chosen):
        return ['Compare scale = "output": what moves the margin most may not be what moves the output most.']
    return []


def _ranges(
    start: str,
    rows: Sequence[Pooled],
    figure: Callable[[Stability], float | None],
    text: Callable[[float], str],
) -> list[str]:
    """A sentence with the least and the largest figure of each method, if there is any."""
    by_method = defaultdict(list)
    for each in rows:
        if (value := figure(each.line)) is not None:
            by_method[each.setting.method].append(value)
    spans = [
        f"{' to '.join(dict.fromkeys([text(min(own)), text(max(own))]))} for {method}"
        for method, own in by_method.items()
    ]
    return [f"{start} {joined(spans)}."] if spans else []


def _distinct(names: Iterable[str]) -> str:
    return joined(list(dict.fromkeys(names)))


def _some(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'combination')}"


def _all_or_none(count: int, total: int) -> bool | None:
    return count == total if count in (0, total) else None


def _partial(report: StudyReport) -> str | None:
    notice = partial_notice(report.counts)
    if notice is None:
        return None
    counts = {each.sweep.name: each.summary.counts for each in report.sweeps}
    if unfinished := [name for name, own in counts.items() if own.left]:
        notice += f" Unfinished: {joined(unfinished)}."
    if failed := [name for name, own in counts.items() if own.failed]:
        notice += f" With failed jobs: {joined(failed)}."
    return notice


def _cautions(report: StudyReport) -> Iterator[str]:
    sweeps = [each.sweep for each in report.sweeps]
    if poor := [sweep.name for sweep in sweeps if is_no_better_than_constant(sweep)]:
        yield f"The model is no better than a constant guess in {joined(poor)}, so its reasons mean little."
    if report.absent:
        yield f"The study has no {joined(report.absent)}. If training failed, `run` gives the cause."
    if report.left_out:
        yield f"--where leaves out {joined(report.left_out)}, where nothing meets it or a column is lacking."
    if single := [cell.model for cell in report.cells for each in cell.settings if each.n_sweeps == 1]:
        yield f"With one model seed, the intervals of {_distinct(single)} are for that trained model alone."
    if trivial := [each for each in report.sweeps if is_trivial(each.sweep, each.k)]:
        yield f"{triviality(trivial[0].k)} for {_distinct(str(each.sweep.data) for each in trivial)}."
    yield from quality_cautions(report.lines)
