"""How the answers look in a terminal. With CSV or JSON on stdout, the words go to stderr."""

from collections import Counter
from collections.abc import Iterable, Iterator
from textwrap import shorten

import click

from limesweep.analysis.brackets import BRACKET_COLUMNS, Bracket
from limesweep.analysis.comparison import CHANGED_ROW_COLUMNS, COMPARISON_COLUMNS, Comparison
from limesweep.analysis.grid import OTHER_OPTIONS, gap_from_defaults, varying_options
from limesweep.analysis.inspection import Inspection, RowVerdict
from limesweep.analysis.question import triviality
from limesweep.analysis.stability import StabilityReport
from limesweep.cli.output.stability_table import settings_lines, shown_options, stability_lines
from limesweep.cli.output.tables import print_records, table_lines
from limesweep.report.inspection import inspection_table, reason
from limesweep.report.phrases import clipped, counted, prediction_text, row_text, wrapped
from limesweep.report.verdict import group_sentences, partial_notice, verdict

_MOST_FEATURE_TABLES = 3
_MOST_VERDICTS = 60
_REASON_WIDTH = _NAME_WIDTH = 54


def print_report(report: StabilityReport, output_format: str) -> None:
    if output_format != "table":
        print_records([line.columns() for line in report.table], output_format)
    elif any(record.n_explanations for record in report.table):
        click.echo("\n".join(stability_lines(report.table, report.by)) + "\n")
    if report.is_grouped:
        sentences = [partial_notice(report.summary.counts), *group_sentences(report)]
        _print_words(filter(None, sentences), output_format)
    else:
        _print_words(verdict(report).sentences, output_format)


def print_inspection(inspection: Inspection, output_format: str) -> None:
    if output_format == "table":
        click.echo("\n".join(_inspection_lines(inspection)))
    else:
        print_records(inspection_table(inspection), output_format)
    if inspection.is_trivial:
        _print_words([f"{triviality(inspection.k)}."], output_format)
    if not all(setting.complete for setting in inspection.verdicts):
        _print_words(["Partial results: some of this row's jobs are not done."], output_format)


def print_brackets(brackets: list[Bracket], output_format: str) -> None:
    records = [bracket.columns() for bracket in brackets]
    if output_format != "table":
        print_records(records, output_format, BRACKET_COLUMNS)
        return
    shown = ("multiplier_low", "multiplier_high", "jaccard_at_low", "jaccard_at_high", "crossing")
    columns = {key: [record[key] for record in records] for key in shown}
    options = [*varying_options(brackets, (*OTHER_OPTIONS, "max_samples")), "num_samples"]
    click.echo("\n".join(settings_lines(brackets, options, columns)))
    if several := sum(record["n_crossings"] > 1 for record in records):
        others = (
            f"In {counted(several, 'line')}, narrower kernels cross the target too: see `limesweep report`."
        )
        _print_words([others], output_format)


def print_comparison(comparison: Comparison, output_format: str, *, rows: bool) -> None:
    lines = comparison.settings
    if output_format != "table":
        table = comparison.changed_table() if rows else [line.columns() for line in lines]
        print_records(table, output_format, CHANGED_ROW_COLUMNS if rows else COMPARISON_COLUMNS)
    elif rows:
        shown = [*varying_options(lines), "row_id", "row_key", "features_a", "features_b"]
        print_records(comparison.changed_table(), output_format, shown)
    else:
        figures = ("n_rows", "jaccard_between", "jaccard_within_a", "jaccard_within_b", "changed_share")
        columns = {key: [getattr(line, key) for line in lines] for key in figures}
        click.echo("\n".join(settings_lines(lines, shown_options(lines), columns)))
    if not all(line.complete for line in lines):
        _print_words(["Partial results: rows with jobs that are not done are left out."], output_format)


def _print_words(sentences: Iterable[str], output_format: str) -> None:
    for sentence in sentences:
        click.echo(wrapped(sentence), err=output_format != "table")


def _inspection_lines(inspection: Inspection) -> Iterator[str]:
    settings, row = inspection.verdicts, inspection.row
    yield wrapped(f"{row_text(row)}, top {inspection.k}: {prediction_text(row)}.")
    if len(settings) > _MOST_FEATURE_TABLES:
        tally = Counter(setting.diagnosis.verdict for setting in settings).most_common()
        yield f"Of {counted(len(settings), 'setting')}: {', '.join(f'{n:,} {word}' for word, n in tally)}."
        if len(settings) <= _MOST_VERDICTS:
            yield ""
            yield from _verdict_lines(settings)
        yield from _feature_lines(min(settings, key=lambda each: gap_from_defaults(each.setting)))
        yield "\nFor other settings add, say, --where 'num_samples = 500', or --format csv for all."
    else:
        for setting in settings:
            yield from _feature_lines(setting)


def _verdict_lines(settings: list[RowVerdict]) -> Iterator[str]:
    columns: dict[str, list[object]] = {
        "jaccard_mean": [each.stability.jaccard_mean for each in settings],
        "verdict": [each.diagnosis.verdict for each in settings],
    }
    columns["why"] = [shorten(reason(setting), _REASON_WIDTH, placeholder=" ...") for setting in settings]
    return settings_lines(settings, shown_options(settings), columns)


def _feature_lines(setting: RowVerdict) -> Iterator[str]:
    yield "\n" + wrapped(f"At {setting.setting} it is {setting.diagnosis.verdict}: {reason(setting)}.")
    keys = ("inclusion_rate", "weight_mean", "weight_sd", "sign_agreement")
    rows = [
        [clipped(each.feature, _NAME_WIDTH), *(getattr(each, key) for key in keys)]
        for each in setting.evidence.features
    ]
    if rows:
        yield from table_lines(["feature", *(key.replace("_", "\n") for key in keys)], [rows], "#.3g")
