"""The answer of `robustness`: how far each source moves each setting's reasons."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from limesweep.analysis.grid import shown_options
from limesweep.analysis.robustness import SweepRobustness
from limesweep.report.answer import Answer, Excerpt
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.judging.robustness import largest_source, main_finding, robustness_finding
from limesweep.report.phrases import counted, joined
from limesweep.report.verdict import Finding, Verdict
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS, Setting
from limesweep.store.robustness import SOURCES, Figures

_FIGURES = ("jaccard_mean", "jaccard_low", "jaccard_high", "output_change")
_COLUMNS = (
    *("sweep", "setting_id", *LEADING_KEYS, "k", "source", "nudge", "n_rows", "n_draws"),
    *(*_FIGURES, "n_failed", "note", *TRAILING_KEYS),
)


class _Line(NamedTuple):
    sweep: SweepRobustness
    setting: Setting
    figures: list[Figures]


def robustness_answer(sweeps: Sequence[SweepRobustness], failures: Sequence[str] = ()) -> Answer:
    """A row for each setting and source.

    Args:
        sweeps: What is stored of one sweep, or of each of a study's. Some setting has been measured.
        failures: Why others of the study's sweeps could not be measured.
    """
    lines = [
        _Line(sweep, sweep.report.slice.settings[key], figures)
        for sweep in sweeps
        for key, figures in sweep.by_setting.items()
    ]
    table = tabulate(_COLUMNS, [_record(line, each) for line in lines for each in line.figures])
    names = [*(["sweep"] if len(sweeps) > 1 else []), *shown_options(lines)]
    shown = [*names, "source", *_FIGURES]
    cautions = list(dict.fromkeys(caution for sweep in sweeps for caution in sweep.cautions))
    verdict = Verdict(_findings(sweeps, lines), cautions=cautions, error="\n".join(failures) or None)
    if len(lines) == 1:
        excerpt = Excerpt(table.pick(["source", *_FIGURES]), number_format=".3f")
    else:
        excerpt = _side_by_side(lines, names)
    return Answer(table=table, shown=shown, verdict=verdict, layout=[excerpt, verdict])


def _record(line: _Line, figures: Figures) -> dict[str, Any]:
    return {"sweep": line.sweep.report.sweep.name, **setting_record(line.setting), **figures._asdict()}


def _side_by_side(lines: Sequence[_Line], names: Sequence[str]) -> Excerpt:
    """A line for each setting, with a column for each source."""
    records = [_record(line, line.figures[0]) for line in lines]
    columns = {name: [record[name] for record in records] for name in names}
    means = [{each.source: each.jaccard_mean for each in line.figures} for line in lines]
    for source in SOURCES:
        if any(source in own for own in means):
            columns[source] = [own.get(source) for own in means]
    return Excerpt(
        columns,
        caption="The mean Jaccard when one thing changes:",
        legend="--format csv has the intervals and output_change.",
        number_format=".3f",
    )


def _findings(sweeps: Sequence[SweepRobustness], lines: Sequence[_Line]) -> list[Finding]:
    """One sweep's main setting and then all settings, or a study's settings and then its least robust."""
    counts = Counter(largest.source for line in lines if (largest := largest_source(line.figures)))
    shares = joined([f"`{source}` in {count:,}" for source, count in counts.most_common()])
    of_all = f"Of {counted(len(lines), 'setting')}"
    if len(sweeps) == 1:
        main = main_finding(sweeps[0])
        return (
            [main, Finding(f"{of_all}, the largest source is {shares}.")] if counts and lines[1:] else [main]
        )
    worst = min(lines, key=lambda line: min(each.jaccard_mean for each in line.figures))
    report = worst.sweep.report
    finding = robustness_finding(report, worst.figures, f"({worst.setting}) in {report.sweep.name}")
    if not counts:
        return [finding]
    headline = f"{of_all} in {counted(len(sweeps), 'sweep')}, the largest source is {shares}."
    return [Finding(headline, ["The least robust of them follows."]), finding]
