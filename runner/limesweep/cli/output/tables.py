"""Printing rows as a table, CSV or JSON, a chunk at a time."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any, TextIO

from limesweep.text import formatted, printable

Chunks = Iterable[Sequence[Sequence[Any]]]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def print_records(
    records: Sequence[Mapping[str, Any]], output_format: str, columns: Sequence[str] = ()
) -> None:
    columns = columns or list(records[0] if records else ())
    print_rows(columns, [[[record[column] for column in columns] for record in records]], output_format)


def print_rows(
    columns: Sequence[str], chunks: Chunks, output_format: str, number_format: str = ".8g"
) -> None:
    """`number_format` is for a table. CSV and JSON keep every digit."""
    if output_format == "table":
        sys.stdout.writelines(f"{line}\n" for line in table_lines(columns, chunks, number_format))
    else:
        (write_csv if output_format == "csv" else write_json)(sys.stdout, columns, chunks)


def table_lines(
    columns: Sequence[str], chunks: Chunks, number_format: str = ".8g", gap: int = 2
) -> Iterator[str]:
    """The first chunk sets the widths. A heading may have line breaks. Numbers stand to the right."""
    from rich.cells import cell_len

    def texts(row: Sequence[Any]) -> list[str]:
        return [
            ""
            if cell is None
            else formatted(cell, number_format)
            if isinstance(cell, float)
            else printable(str(cell))
            for cell in row
        ]

    def line(cells: Sequence[str]) -> str:
        padding = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        sides = zip(cells, padding, to_the_left, strict=True)
        return (" " * gap).join(cell + pad if left else pad + cell for cell, pad, left in sides).rstrip()

    remaining = iter(chunks)
    first = next(remaining, [])
    headings = [texts(column.split("\n")) for column in columns]
    height = max(map(len, headings), default=0)
    heading_rows = list(zip(*([""] * (height - len(lines)) + lines for lines in headings), strict=True))
    widths = [max(map(cell_len, cells)) for cells in zip(*heading_rows, *map(texts, first), strict=True)]
    to_the_left = [any(isinstance(row[index], str) for row in first) for index in range(len(columns))]
    yield from map(line, heading_rows)
    yield line(["-" * width for width in widths])
    yield from (line(texts(row)) for row in chain(first, chain.from_iterable(remaining)))


def write_csv(stream: TextIO, columns: Sequence[str], chunks: Chunks) -> None:
    """Column by column, which lets a library spell the numbers, and spells each distinct text once."""
    for chunk in filter(None, chain([[columns] if columns else []], chunks)):
        lines = map(",".join, zip(*map(_csv_cells, zip(*chunk, strict=True)), strict=True))
        # A reader would skip an empty line.
        stream.write("\n".join((line or '""' for line in lines) if len(columns) == 1 else lines) + "\n")


def _csv_cells(cells: Sequence[Any]) -> Iterable[str]:
    import orjson

    types = set(map(type, cells))
    if (
        len(types) == 1 and cells[0] == cells[-1] != 0 and cells.count(cells[0]) == len(cells) > 1
    ):  # as a setting's are
        return list(_csv_cells(cells[:1])) * len(cells)
    types -= {NoneType}
    if types <= {str}:
        return map({cell: _csv_cell(cell) for cell in set(cells)}.__getitem__, cells)
    if types <= {int, float}:
        text = orjson.dumps(cells).decode()[1:-1]  # the shortest that reads back as the same number
        if "n" not in text or text.count("null") == cells.count(None):  # infinity is null too
            return text.replace("null", "").split(",")
    return map(_csv_cell, cells)


def _csv_cell(cell: Any) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = "" if cell is None else str(cell)
    if isinstance(cell, str) and text.startswith(_FORMULA_STARTS):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_json(stream: TextIO, columns: Sequence[str], chunks: Chunks) -> None:
    import orjson

    keys, opening = distinct_names(columns), "["
    for chunk in filter(None, chunks):
        objects = orjson.dumps([dict(zip(keys, row, strict=True)) for row in chunk], default=str)
        stream.write(opening + objects.decode()[1:-1])
        opening = ",\n"
    stream.write("[]\n" if opening == "[" else "]\n")


def distinct_names(columns: Sequence[str]) -> list[str]:
    """A join can repeat a name, and a keyed format would keep only one of the columns."""
    names: list[str] = []
    for column in columns:
        name, copy = column, 1
        while name in names or (copy > 1 and name in columns):
            copy += 1
            name = f"{column}_{copy}"
        names.append(name)
    return names
