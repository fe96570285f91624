"""How the answers look in a terminal. With CSV or JSON on stdout, the words go to stderr."""

from collections import Counter
from collections.abc import Iterable, Iterator

import click

from limesweep.analysis.brackets import Bracket
from limesweep.analysis.comparison import (
    Comparison,
)
from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.grid import OTHER_OPTIONS, SAMPLE_KEYS, shown_options, varying_options
from limesweep.analysis.inspection import Inspection, RowVerdict
from limesweep.analysis.question import triviality
from limesweep.analysis.stability import StabilityReport
from limesweep.cli.output.stability_table import settings_lines, stability_lines
from limesweep.cli.output.tables import print_records, table_lines
from limesweep.report.answers.brackets import brackets_table
from limesweep.report.answers.comparison import (
    _FIGURES,
    changed_table,
    comparison_table,
)
from limesweep.report.answers.faithfulness import faithfulness_table
from limesweep.report.answers.stability import stability_table
from limesweep.report.comparison import comparison_verdict, main_lines
from limesweep.report.inspection import inspection_table, reason
from limesweep.report.phrases import (
    clipped,
    counted,
    option_text,
    prediction_text,
    row_text,
    terminal_width,
    wrapped,
)
from limesweep.report.verdict import group_sentences, verdict

_MOST_FEATURE_TABLES = 3
_MOST_VERDICTS = 60
_FIGURES_WIDTH = 44  # beside a feature's name


def print_report(report: StabilityReport, output_format: str, *, all_settings: bool = False) -> None:
    """What is said of the setting in use comes before the table, and the rest after it."""
    judged, records = verdict(report), report.table
    opening = judged.paragraphs[: bool(judged.partial) + len(judged.findings)] if report.in_use else []
    closing = judged.paragraphs[len(opening) :]
    if report.is_grouped:
        partial = [*filter(None, [judged.partial])]
        first, *others = judged.findings
        opening = [[*partial, *first.sentences, *(each.headline for each in others)]] if report.in_use else []
        closing = [([] if opening else partial) + group_sentences(report)]
        if output_format == "table" and not all_settings and len(report.settings) > 1:
            records = list((report.group_setting or report.settings[0]).groups)
            closing.append(
                [f"This table is for {records[0].setting}. Change that with --where or --all-settings."]
            )
    if output_format != "table":
        print_records(stability_table(records, report.measure).records(), output_format)
        _print_parts(map(_paragraph, opening + closing), output_format)
    else:
        table = stability_lines(report, records) if any(each.n_explanations for each in records) else ()
        _print_parts([*map(_paragraph, opening), table, *map(_paragraph, closing)], output_format)


def print_inspection(inspection: Inspection, output_format: str) -> None:
    if output_format == "table":
        click.echo("\n".join(_inspection_lines(inspection)))
    else:
        print_records(inspection_table(inspection), output_format)
    notes = [f"{triviality(inspection.k)}."] * inspection.is_trivial
    if not all(setting.complete for setting in inspection.verdicts):
        notes.append("Partial results: some of this row's jobs are not done.")
    _print_parts([_paragraph(notes)], output_format)


def print_brackets(brackets: list[Bracket], output_format: str) -> None:
    records = brackets_table(brackets).records()
    notes = []
    if several := sum(record["n_crossings"] > 1 for record in records):
        notes.append(
            f"In {counted(several, 'line')}, narrower kernels cross the target too: see `limesweep report`."
        )
    if alone := [bracket for bracket in brackets if len(bracket.widths) == 1]:
        others = f" and for {counted(len(alone) - 1, 'other')}" if len(alone) > 1 else ""
        notes.append(
            f"Only one width is known for {alone[0].setting}{others}. Add a narrower one to the grid."
        )
    if output_format != "table":
        print_records(records, output_format)
        _print_parts([_paragraph(notes)], output_format)
        return
    shown = ("multiplier_low", "multiplier_high", "jaccard_at_low", "jaccard_at_high", "crossing")
    columns = {key.replace("_at_", "_at "): [record[key] for record in records] for key in shown}
    options = varying_options(brackets, (*OTHER_OPTIONS, *SAMPLE_KEYS))
    options += [key for key in SAMPLE_KEYS if not options and records[0][key]]
    _print_parts([settings_lines(brackets, options, columns), _paragraph(notes)], output_format)


def print_faithfulness(lines: list[Faithfulness], output_format: str) -> None:
    words = [
        f"In {sum(line.above_chance for line in lines):,} of {counted(len(lines), 'setting')}, "
        f"the top {lines[0].k} move the model more than random features do."
    ]
    if not all(line.above_chance for line in lines):
        words.append("A setting that is not above chance will not be recommended.")
    if output_format != "table":
        print_records(faithfulness_table(lines).records(), output_format)
        _print_parts([_paragraph(words)], output_format)
        return
    columns: dict[str, list[object]] = {
        "rows": [line.n_rows for line in lines],
        **{
            key: [getattr(line, key) for line in lines]
            for key in ("effect", "random_effect", "difference_low", "difference_high")
        },
        "above_chance": ["yes" if line.above_chance else "no" for line in lines],
    }
    table = settings_lines(lines, shown_options(lines), columns, ["difference_high", "rows"])
    _print_parts([table, _paragraph(words)], output_format)


def print_comparison(comparison: Comparison, output_format: str, *, rows: bool) -> None:
    lines, words = comparison.settings, map(_paragraph, comparison_verdict(comparison).paragraphs)
    table = changed_table(comparison) if rows else comparison_table(comparison)
    if output_format != "table":
        print_records(table.records(), output_format, table.columns)
        _print_parts(words, output_format)
    elif rows:
        _print_parts([*words, _changed_lines(comparison)], output_format)
    else:
        columns = {
            key.replace("within_", "within ").removeprefix("n_"): [getattr(line, key) for line in lines]
            for key in _FIGURES
        }
        _print_parts([*words, settings_lines(lines, shown_options(lines), columns)], output_format)


def _paragraph(sentences: Iterable[str]) -> list[str]:
    return [wrapped(sentence) for sentence in sentences]


def _print_parts(parts: Iterable[Iterable[str]], output_format: str) -> None:
    if text := "\n\n".join(filter(None, map("\n".join, parts))):
        click.echo(text, err=output_format != "table")


def _changed_lines(comparison: Comparison) -> Iterator[str]:
    shown = main_lines(comparison)
    for line in shown:
        if changed := comparison.changed_rows(line):
            yield wrapped(f"At {line.setting}:")
        for row in changed:
            yield wrapped(row_text(row.a))
            yield wrapped(f"  A: {', '.join(row.features_a) or 'none'}")
            yield wrapped(f"  B: {', '.join(row.features_b) or 'none'}")
    if len(shown) < len(comparison.settings):
        yield "\n" + wrapped("Choose another setting with --where, or add --format csv for all.")


def _inspection_lines(inspection: Inspection) -> Iterator[str]:
    settings, row = inspection.verdicts, inspection.row
    yield wrapped(f"{row_text(row)}, top {inspection.k}: {prediction_text(row)}.")
    if len(settings) > _MOST_FEATURE_TABLES:
        yield from _feature_lines(inspection, inspection.usual)
        tally = Counter(setting.diagnosis.verdict for setting in settings).most_common()
        counts = ", ".join(f"{n:,} {word}" for word, n in tally)
        yield "\n" + wrapped(f"Of {counted(len(settings), 'setting')}: {counts}.")
        if len(settings) <= _MOST_VERDICTS:
            yield from _verdict_lines(settings)
        yield "\n" + wrapped("For another setting's features add --where, or --format csv for all.")
    else:
        for setting in sorted(settings, key=lambda each: each.setting_id != inspection.in_use_setting_id):
            yield from _feature_lines(inspection, setting)


def _verdict_lines(settings: list[RowVerdict]) -> Iterator[str]:
    columns: dict[str, list[object]] = {
        "jaccard_mean": [each.stability.jaccard_mean for each in settings],
        "verdict": [each.diagnosis.verdict for each in settings],
        "samples_needed": [option_text(each.diagnosis.samples_needed) for each in settings],
    }
    return settings_lines(settings, shown_options(settings), columns)


def _feature_lines(inspection: Inspection, line: RowVerdict) -> Iterator[str]:
    in_use = "the setting in use, " if line.setting_id == inspection.in_use_setting_id else ""
    yield "\n" + wrapped(f"At {in_use}{line.setting}, it is {line.diagnosis.verdict}: {reason(line)}.")
    keys, room = ("inclusion_rate", "weight_mean", "weight_sd", "sign_agreement"), terminal_width()
    rows = [
        [clipped(each.feature, max(room - _FIGURES_WIDTH, 12)), *(getattr(each, key) for key in keys)]
        for each in line.evidence.features
    ]
    if rows:
        yield from table_lines(["feature", *(key.replace("_", "\n") for key in keys)], [rows], "#.3g")
