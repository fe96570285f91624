"""Tables of settings for a terminal: only the options that vary, and as many figures as fit."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import Any

from rich.cells import cell_len

from limesweep.analysis.grid import HasSetting, shown_options, varying_options
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.cli.output.tables import table_lines
from limesweep.methods import SWEEP_METHOD
from limesweep.report.answers.stability import stability_record
from limesweep.report.phrases import clipped, flags, interval_text, option_text, terminal_width, wrapped

_INTERVAL = "jaccard 95%_interval"
_LEAST_NEEDED = ("top1_min", "reference_top1", "jaccard_min", "top1_mean")
_LAST_RESORT = ["reference_jaccard", _INTERVAL]  # beside groups, or a measure that was asked for
_GROUP_WIDTH = 24


def stability_lines(report: StabilityReport, records: list[Stability]) -> Iterator[str]:
    grouped, values = report.is_grouped, [stability_record(record) for record in records]
    measures = ["jaccard_min", "top1_mean", "top1_min", "reference_jaccard", "reference_top1"]
    asked = [] if report.measure == "jaccard" else [f"{report.measure}_{part}" for part in ("mean", "min")]
    columns: dict[str, list[Any]] = {
        "group": [record.group and clipped(record.group, _GROUP_WIDTH) for record in records],
        "rows": [record.n_rows_min if grouped else None for record in records],
        "jaccard_mean": [record.jaccard.mean for record in records],
        _INTERVAL: [interval_text(record.jaccard, "-") for record in records],
        "gap to other rows_95% interval": [
            each.gap and "{:+.3f} to {:+.3f}".format(*each.gap) for each in records
        ],
        **{key: [each[key] for each in values] for key in (*measures, *asked)},
    }
    spare = [key for key in _LEAST_NEEDED if key not in asked]
    if grouped or asked:
        spare += _LAST_RESORT
    elif report.summary.reference and report.summary.reference.setting.method == SWEEP_METHOD:
        spare = [_INTERVAL]  # a study of lime against itself is read for all six measures
    if asked:
        intervals = [interval_text(record.measures[report.measure], "-") for record in records]
        columns[f"{report.measure}_95% interval"] = intervals
    columns["note"] = [flags(record) or None for record in records]
    columns = {key: cells for key, cells in columns.items() if key == "jaccard_mean" or set(cells) != {None}}
    columns |= {"note": [cell or "" for cell in columns["note"]]} if "note" in columns else {}
    if grouped:
        yield from settings_lines(records, varying_options(records), columns, spare)
        return
    roles = {"*": ("in use", report.in_use), ">": ("recommended", report.recommended)}
    marks = ["".join(mark for mark, (_, line) in roles.items() if line is record) for record in records]
    options = sorted(shown_options(records), key=lambda option: option != report.by)
    with_marks = any(marks) and len(records) > 1
    yield from settings_lines(records, options, columns, spare, marks if with_marks else ())
    if with_marks:
        yield "   ".join(f"{mark} {role}" for mark, (role, _) in roles.items() if mark in "".join(marks))


def settings_lines(
    records: Sequence[HasSetting],
    options: list[str],
    columns: dict[str, list[Any]],
    spare: Sequence[str] = (),
    marks: Sequence[str] = (),
) -> Iterator[str]:
    """To fit, `spare` columns are left out in turn, the rest close up, and then options become headings."""
    cells = {key: [option_text(record.setting.get(key)) for record in records] for key in options}
    every = cells | columns
    indent = max(map(len, marks), default=-1) + 1
    widths = {key: max(map(cell_len, _lines({key: own}))) for key, own in every.items()}
    for n_headings, gap, n_spared in product(range(len(options) + 1), (2, 1), range(len(spare) + 1)):
        headings = options[:n_headings]
        kept = [key for key in every if key not in (*headings, *spare[:n_spared])]
        if sum(widths[key] + gap for key in kept) - gap + indent <= terminal_width():
            break
    lines = _lines({key: every[key] for key in kept}, gap)
    lines = [
        mark.ljust(indent) + line
        for mark, line in zip([*[""] * (len(lines) - len(marks)), *marks], lines, strict=True)
    ]
    yield from lines[: -len(records)]
    for values, part in groupby(range(len(records)), lambda at: [cells[key][at] for key in headings]):
        if named := [f"{key} = {value}" for key, value in zip(headings, values, strict=True) if value != "-"]:
            yield wrapped(", ".join(named) + ":")
        yield from (lines[at - len(records)] for at in part)


def _lines(columns: dict[str, list[Any]], gap: int = 2) -> list[str]:
    rows = [["-" if cell is None else cell for cell in row] for row in zip(*columns.values(), strict=True)]
    return list(table_lines([name.replace("_", "\n") for name in columns], [rows], ".4f", gap))
