"""How the answers look in a terminal. With CSV or JSON on stdout, the words go to stderr."""

from collections import Counter
from collections.abc import Iterable, Iterator
from textwrap import shorten

import click

from limesweep.analysis.brackets import BRACKET_COLUMNS
from limesweep.analysis.grid import OTHER_OPTIONS, gap_from_defaults, setting_text, varying_options
from limesweep.analysis.inspection import INSPECTION_COLUMNS, Inspection
from limesweep.analysis.measuring import columns_of, triviality
from limesweep.analysis.phrases import clipped, counted, prediction_text, row_text, wrapped
from limesweep.analysis.stability import StabilityReport
from limesweep.cli.output.stability_table import settings_lines, shown_options, stability_lines
from limesweep.cli.output.tables import print_records, table_lines
from limesweep.records import Record
from limesweep.report.verdict import group_sentences, partial_notice, verdict

_MOST_FEATURE_TABLES = 3
_MOST_VERDICTS = 60
_REASON_WIDTH = _NAME_WIDTH = 54


def print_report(findings: StabilityReport, output_format: str) -> None:
    if output_format != "table":
        print_records(findings.table, output_format, columns_of(findings.table))
    elif any(record["r2_mean"] is not None for record in findings.table):
        click.echo("\n".join(stability_lines(findings.table, findings.by)) + "\n")
    if findings.is_grouped:  # the whole verdict would take a second pass over the results
        sentences = [partial_notice(findings.outline.counts), *group_sentences(findings)]
        _print_words(filter(None, sentences), output_format)
    else:
        _print_words(verdict(findings).sentences, output_format)


def print_inspection(inspection: Inspection, output_format: str) -> None:
    if output_format == "table":
        click.echo("\n".join(_inspection_lines(inspection)))
    else:
        print_records(inspection.records, output_format, INSPECTION_COLUMNS)
    if inspection.is_trivial:
        _print_words([f"{triviality(inspection.k)}."], output_format)
    if not all(setting["complete"] for setting in inspection.settings):
        _print_words(["Partial results: some of this row's jobs are not done."], output_format)


def print_brackets(records: list[Record], output_format: str) -> None:
    if output_format != "table":
        print_records(records, output_format, BRACKET_COLUMNS)
        return
    shown = ("multiplier_low", "multiplier_high", "jaccard_at_low", "jaccard_at_high", "crossing")
    columns = {key: [record[key] for record in records] for key in shown}
    options = [*varying_options(records, OTHER_OPTIONS), "num_samples"]
    click.echo("\n".join(settings_lines(records, options, columns)))
    if several := sum(record["n_crossings"] > 1 for record in records):
        others = (
            f"In {counted(several, 'line')}, narrower kernels cross the target too: see `limesweep report`."
        )
        _print_words([others], output_format)


def _print_words(sentences: Iterable[str], output_format: str) -> None:
    for sentence in sentences:
        click.echo(wrapped(sentence), err=output_format != "table")


def _inspection_lines(inspection: Inspection) -> Iterator[str]:
    settings, row = inspection.settings, inspection.row
    yield wrapped(f"{row_text(row)}, top {inspection.k}: {prediction_text(row)}.")
    if len(settings) > _MOST_FEATURE_TABLES:
        tally = Counter(setting["verdict"] for setting in settings).most_common()
        yield f"Of {counted(len(settings), 'setting')}: {', '.join(f'{n:,} {word}' for word, n in tally)}."
        if len(settings) <= _MOST_VERDICTS:
            yield ""
            yield from _verdict_lines(settings)
        yield from _feature_lines(min(settings, key=gap_from_defaults))
        yield "\nFor other settings add, say, --where 'num_samples = 500', or --format csv for all."
    else:
        for setting in settings:
            yield from _feature_lines(setting)


def _verdict_lines(settings: list[Record]) -> Iterator[str]:
    columns = {key: [setting[key] for setting in settings] for key in ("jaccard_mean", "verdict")}
    columns["why"] = [shorten(setting["reason"], _REASON_WIDTH, placeholder=" ...") for setting in settings]
    return settings_lines(settings, shown_options(settings), columns)


def _feature_lines(setting: Record) -> Iterator[str]:
    yield "\n" + wrapped(f"At {setting_text(setting)} it is {setting['verdict']}: {setting['reason']}.")
    keys = ("inclusion_rate", "weight_mean", "weight_sd", "sign_agreement")
    rows = [
        [clipped(each["feature"], _NAME_WIDTH), *(each[key] for key in keys)] for each in setting["features"]
    ]
    if rows:
        yield from table_lines(["feature", *(key.replace("_", "\n") for key in keys)], [rows], "#.3g")
