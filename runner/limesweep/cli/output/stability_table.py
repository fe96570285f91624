"""Tables of settings for a terminal: only the options that vary, in at most 100 columns."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.cells import cell_len

from limesweep.analysis.grid import MAIN_OPTIONS, HasSetting, varying_options
from limesweep.analysis.table import Stability
from limesweep.cli.output.tables import table_lines
from limesweep.report.phrases import WIDTH, clipped, flags, interval_text, option_text

_MEASURES = ("jaccard_mean", "jaccard_min", "top1_mean", "top1_min", "reference_jaccard", "reference_top1")


def stability_lines(records: list[Stability], by: str | None = None) -> Iterator[str]:
    with_reference = any(record.reference_jaccard.mean is not None for record in records)
    measures = [key for key in _MEASURES if with_reference or not key.startswith("reference")]
    measures += [f"{name}_{part}" for name in list(records[0].measures)[2:] for part in ("mean", "min")]
    values = [record.columns() for record in records]
    columns: dict[str, list[Any]] = {key: [each[key] for each in values] for key in measures}
    if any(intervals := [interval_text(record.jaccard, "-") for record in records]):
        columns["jaccard 95%_interval"] = intervals
    if any(notes := [flags(record) for record in records]):
        columns["note"] = notes
    if records[0].group is not None:
        columns = {
            "group": [clipped(str(record.group), 20) for record in records],
            "rows": [record.n_rows_min for record in records],
            **columns,
        }
        return settings_lines(records, varying_options(records), columns)
    return settings_lines(records, sorted(shown_options(records), key=lambda option: option != by), columns)


def shown_options(records: Sequence[HasSetting]) -> list[str]:
    return varying_options(records) or [key for key in MAIN_OPTIONS if getattr(records[0].setting, key)]


def settings_lines(
    records: Sequence[HasSetting], options: list[str], columns: dict[str, list[Any]]
) -> Iterator[str]:
    """Options that don't fit beside `columns` become headings over parts of the table."""
    for n_headings in range(len(options) + 1):
        beside = {
            key: [option_text(getattr(record.setting, key)) for record in records]
            for key in options[n_headings:]
        }
        lines = _lines(beside | columns)
        if max(map(cell_len, lines)) <= WIDTH:
            break
    headings = options[:n_headings]
    header, body = lines[: -len(records)], lines[-len(records) :]
    yield from header
    for values, part in groupby(
        zip(records, body, strict=True),
        lambda row: [option_text(getattr(row[0].setting, key)) for key in headings],
    ):
        yield from (clipped(f"{key} = {value}", WIDTH) for key, value in zip(headings, values, strict=True))
        yield from (line for _, line in part)


def _lines(columns: dict[str, list[Any]]) -> list[str]:
    rows = [["-" if cell is None else cell for cell in row] for row in zip(*columns.values(), strict=True)]
    return list(table_lines(["\n".join(name.rsplit("_", 1)) for name in columns], [rows], ".4f"))
