"""The stability table for a terminal: only the options that vary, in at most 100 columns."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from limesweep.cli.output import table_lines
from limesweep.settings import GRID_KEYS
from limesweep.text import printable

WIDTH = 100
_MEASURES = ("jaccard_mean", "jaccard_min", "top1_mean", "top1_min", "reference_jaccard", "reference_top1")
_LAST_OPTIONS = ("kernel_multiplier", "num_samples")


def stability_lines(records: list[dict[str, Any]]) -> Iterator[str]:
    """Options that don't fit as columns become headings over parts of the table."""
    others = [key for key in GRID_KEYS if key not in (*_LAST_OPTIONS, "kernel_width")]
    varying = [key for key in (*others, *_LAST_OPTIONS) if len({record[key] for record in records}) > 1]
    columns = (varying or list(_LAST_OPTIONS)) + (["group"] if "group" in records[0] else [])
    headings: list[str] = []
    while max(map(len, lines := _lines(records, columns))) > WIDTH and len(columns) > 1:
        headings.append(columns.pop(0))
    header, body = lines[: -len(records)], lines[-len(records) :]
    yield from header
    for values, part in groupby(
        zip(records, body, strict=True), lambda row: [row[0][key] for key in headings]
    ):
        yield from (printable(f"{key} = {value}") for key, value in zip(headings, values, strict=True))
        yield from (line for _, line in part)


def _lines(records: list[dict[str, Any]], options: list[str]) -> list[str]:
    with_reference = any(record["reference_jaccard"] is not None for record in records)
    measures = [key for key in _MEASURES if with_reference or not key.startswith("reference")]
    rows = [
        [
            *(_option(record[key]) for key in options),
            *(_measure(record[key]) for key in measures),
            _flags(record),
        ]
        for record in records
    ]
    names = [*options, *measures, "note"]
    shown = len(names) - (not any(row[-1] for row in rows))
    headings = [name.replace("_", "\n") for name in names[:shown]]
    return list(table_lines(headings, [[row[:shown] for row in rows]], ".4f"))


def _option(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _measure(value: float | None) -> float | str:
    return "-" if value is None else value


def _flags(record: dict[str, Any]) -> str:
    flags = {
        "partial": not record["complete"],
        "empty": record["empty_share"],
        "starved": record["starved_share"],
    }
    return " ".join(word for word, raised in flags.items() if raised)
